"""An analyser's guess can be overruled; what it proves cannot."""

import pytest

from tests.support.court import raised_by
from tests.support.scripted_model import Reply

ANALYSERS = '\n[[agent]]\nname = "analysers"\nvendor = "analyser"\n'


@pytest.fixture
def renamed(court):
    """A commit that renames a function and forgets its caller."""
    court.repo.commit({"use.py": "from items import first\n\nprint(first(the_callers_list))\n"})
    court.repo.commit({"items.py": "def head(items):\n    return items[0]\n"})
    return court


@pytest.mark.parametrize(("status", "code"), [("verified", 1), ("unsupported", 0)])
def test_a_verifier_rules_on_a_heuristic_with_the_use_and_the_change(renamed, status, code):
    renamed.seat(raised_by("", status=status), tables=ANALYSERS)
    assert renamed.exit_code("--context-mode", "repo") == code
    assert "from items import first" in renamed.sent("verify")
    assert "-def first(items):" in renamed.sent("verify")


def test_a_failed_verifier_does_not_lift_the_block(renamed):
    clean = raised_by("")
    renamed.seat(
        lambda call: Reply(status=400) if call.phase == "verify" else clean(call), tables=ANALYSERS
    )
    assert renamed.exit_code() == 1


def test_code_that_the_mode_withholds_is_not_shown_to_the_verifier(renamed):
    renamed.seat(raised_by("", status="unsupported"), tables=ANALYSERS)
    assert renamed.exit_code("--context-mode", "diff-only") == 0
    assert "-def first(items):" in renamed.sent("verify")
    assert "import first" not in renamed.sent() and "the_callers_list" not in renamed.sent()


def test_what_is_certain_blocks_unheard(court):
    court.repo.commit({"broken.py": "def f(:\n"})
    court.seat(raised_by("", status="unsupported"), tables=ANALYSERS)
    assert court.exit_code() == 1
    assert court.asked("verify") == []


def test_the_report_names_a_file_that_the_analysers_skipped(court):
    court.repo.commit({"deep.js": "[" * 10_000})
    court.config.write_text(ANALYSERS)
    report = court.review("--ci")
    assert (report["outcome"]["exit_code"], report["findings"]) == (0, [])
    assert [note for note in report["notes"] if "skipped" in note and "deep.js" in note]
