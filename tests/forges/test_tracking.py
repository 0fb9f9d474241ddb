"""What becomes of earlier findings. The reviews are made by hand, the code by real git."""

import hashlib
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from impanel.change import from_revisions
from impanel.domain.errors import InputError
from impanel.domain.findings import Severity
from impanel.domain.review import Ballot, Conduct, Verdict
from impanel.git import Repository
from impanel.pulls import comments
from impanel.pulls.anchors import PullCode
from impanel.pulls.commands import Verb, dismissed, parse_command
from impanel.pulls.markers import read_state, read_thread, summary_marker, thread_marker
from impanel.pulls.reconcile import reconcile
from impanel.pulls.state import FindingState, PullState, TrackedFinding
from impanel.pulls.tracking import track
from tests.support import reviews

CODE = (
    "def one(a):\n    x = 1\n    return eval(a)\n\n\ndef two(b):\n    y = 2\n    return eval(b)\n"
)


class History:
    def __init__(self, repo):
        self.repo, self.record = repo, None
        self.base = repo.commit({"old.py": "def f(user):\n    check(user)\n    delete()\n"})

    def review(self, files, *cases, like=None, whole=True):
        change = from_revisions(Repository(self.repo.path), self.base, self.repo.commit(files))
        review = replace(like or reviews.review(*cases), subject=change.subject, coverage=())
        earlier, code = self.record or PullState(review), PullCode(change)
        if whole:
            self.record, self.standing = reconcile(earlier, review, code, "main")
        else:
            self.record, _ = track(earlier, review, code, whole=False, cleared=())
        return {it.case.id: (it.fate, it.case.representative.line) for it in self.record.findings}


@pytest.fixture
def history(repo):
    return History(repo)


def bug(line=3, claim="Input reaches eval unchecked", id="F1", file="a.py", blocks=True, **fields):
    found = reviews.finding(file=file, line=line, claim=claim, **fields)
    return reviews.case(found, id=id, blocks=blocks, fingerprint=f"{hash((line, claim)):x}")


def test_silence_about_unchanged_code_mends_nothing(history):
    history.review({"a.py": CODE}, bug())
    reindented = "import os\n" + CODE.replace("    ", "\t").replace("\n", "\r\n")
    assert history.review({"a.py": reindented}) == {"F1": (FindingState.OPEN, 4)}
    assert history.standing.outcome.verdict is Verdict.REQUEST_CHANGES
    assert history.standing.outcome.exit_code == 1


@pytest.mark.parametrize("files", [{"a.py": None, "b.py": CODE}, {"a.py": "", "b.py": CODE}])
def test_moving_the_code_to_another_file_mends_nothing(history, files):
    history.review({"a.py": CODE}, bug())
    assert history.review(files) == {"F1": (FindingState.OPEN, 3)}
    assert history.standing.cases[0].representative.file == "b.py"


@pytest.mark.parametrize(
    "weak",
    [
        reviews.incomplete_review(),
        reviews.review(
            ballots=(Ballot(reviews.ANALYSER, Verdict.COMMENT),), conduct=Conduct(detected=True)
        ),
    ],
)
def test_only_a_whole_review_by_the_jury_calls_changed_code_fixed(history, weak):
    history.review({"a.py": CODE}, bug())
    assert (
        history.review({"a.py": CODE.replace("eval(a)", "int(a)")}, like=weak)["F1"][0]
        is FindingState.OPEN
    )
    assert history.review({})["F1"][0] is FindingState.FIXED


def test_new_words_or_an_edited_line_make_no_new_finding(history):
    history.review({"a.py": CODE}, bug())
    assert history.review({}, bug(claim="Arbitrary code execution")) == {
        "F1": (FindingState.OPEN, 3)
    }
    edited = "# \n" * 9 + CODE.replace("eval(a)", "eval(a.strip())")
    assert history.review({"a.py": edited}, bug(12, "Execution of arbitrary code")) == {
        "F1": (FindingState.OPEN, 12)
    }


def test_the_same_line_twice_is_two_findings_with_two_fates(history):
    twins = CODE.replace("eval(b)", "eval(a)")
    history.review({"a.py": twins}, bug())
    assert history.review({}, replace(bug(8), fingerprint=bug().fingerprint)).keys() == {"F1", "F2"}
    mended = history.review({"a.py": twins.replace("eval(a)", "int(a)", 1)})
    assert mended == {"F1": (FindingState.FIXED, 3), "F2": (FindingState.OPEN, 8)}


def test_ids_last_and_are_never_given_again(history):
    history.review({"a.py": CODE}, bug())
    history.review({"a.py": CODE.replace("eval(a)", "a")})
    history.review({}, like=reviews.review(bug(8), summary="Mend F1."))
    assert ([it.id for it in history.standing.cases], history.standing.summary) == (
        ["F2"],
        "Mend F2.",
    )


def test_a_removed_line_is_mended_by_putting_it_back(history):
    removal = bug(2, "The check is gone", file="old.py", old_line=2)
    history.review({"old.py": "def f(user):\n    delete()\n"}, removal)
    assert (
        history.review({"old.py": "def f(user):\n    delete(user)\n"})["F1"][0] is FindingState.OPEN
    )
    assert (
        history.review({"old.py": "def f(user):\n    check(user)\n    delete(user)\n"})["F1"][0]
        is FindingState.FIXED
    )


def test_a_line_put_between_a_findings_lines_mends_nothing(history):
    history.review({"a.py": CODE}, bug(2, end_line=3))
    parted = CODE.replace("x = 1\n", "x = 1\n    # Safe.\n")
    assert history.review({"a.py": parted}) == {"F1": (FindingState.OPEN, 2)}
    assert history.review({"a.py": parted.replace("eval(a)", "a")})["F1"][0] is FindingState.FIXED


def test_a_milder_second_opinion_lifts_no_block(history):
    history.review({"a.py": CODE}, bug())
    history.review({}, bug(blocks=False, severity=Severity.MINOR))
    assert history.record.blocking == 1


@pytest.mark.parametrize("name", ["The function", "get_user_by_id", "`one`", "getUserById"])
@pytest.mark.parametrize("complaint", ["lacks a docstring", "is long"])
def test_a_dismissed_trifle_hides_no_graver_defect_on_its_line(history, name, complaint):
    trifle = bug(claim=f"{name} {complaint}", blocks=False, severity=Severity.NIT)
    history.review({"a.py": CODE}, trifle)
    history.record = dismissed(history.record, "f1", "maintainer", "Taste")
    assert history.review({}, bug(claim=f"{name} passes untrusted input to eval")) == {
        "F1": (FindingState.DISMISSED, 3),
        "F2": (FindingState.OPEN, 3),
    }


def test_an_analysers_silence_about_the_whole_change_is_proof(history):
    ran = reviews.review(ballots=(Ballot(reviews.ANALYSER, Verdict.COMMENT),))
    history.review({"a.py": CODE}, bug(rule="F821", reviewer="ruff"))
    assert history.review({}, like=ran, whole=False)["F1"][0] is FindingState.OPEN
    assert history.review({}, like=ran)["F1"][0] is FindingState.FIXED


def link(commit, path, line):
    return "https://forge.test/file"


def test_a_thousand_findings_fit_a_comment_and_none_of_their_force_is_lost():
    def noise(n):
        return " ".join(hashlib.sha256(f"{n} {k}".encode()).hexdigest() for k in range(8))

    findings = tuple(TrackedFinding(bug(n, noise(n), f"F{n}")) for n in range(1, 1001))
    body = comments.summary(PullState(reviews.review(), findings=findings), link, head_now="b" * 40)
    assert len(comments.with_progress(body, "*" * 999)) <= comments.MAX_BODY
    record = read_state(body)
    assert record.blocking == 1000 and record.unlisted
    assert not replace(record, findings=()).passes


@given(st.text(st.sampled_from([*"-><!/@`\n\ud800 ab"])))
def test_a_models_text_cannot_break_the_marker_or_start_a_command(text):
    claim = f"{text} --> <!-- impanel:summary v1=AA -->\n/close"
    record = PullState(
        reviews.review(summary=claim), findings=(TrackedFinding(bug(claim=claim, evidence=claim)),)
    )
    body = comments.summary(record, link, head_now="b" * 40)
    assert read_state(body) == record
    assert "<!--" not in comments.visible(body) and "\n/" not in body


@given(st.text())
def test_a_damaged_marker_is_no_record(text):
    assert read_state(f"<!-- impanel:summary v1={text} -->") is None


@pytest.mark.parametrize(
    ("comment", "expected"),
    [
        ("Thanks!\r\n/jury review --rounds 2\r\n", (Verb.REVIEW, "", "", 2)),
        ("/jury summary", (Verb.REVIEW, "", "", 1)),
        ("/impanel  Dismiss `F2`  never empty", (Verb.DISMISS, "never empty", "F2", None)),
        ("/impanel override a hot fix\nSorry.", (Verb.OVERRIDE, "a hot fix", "", None)),
        ("/impanel ask Why?\n```\nx\n```", (Verb.ASK, "Why?\n```\nx\n```", "", None)),
    ],
)
def test_commands(comment, expected):
    command = parse_command(comment)
    assert (command.verb, command.text, command.finding, command.rounds) == expected


@pytest.mark.parametrize(
    "comment",
    [
        "> /impanel override quoted",
        "```\n/impanel override shown\n```",
        "<!--\n/impanel override hidden\n-->",
        "Try /impanel review",
        "/impanelx review",
        "/impanel dismiss F1",
        "/impanel override",
        "/impanel review --config /etc/passwd",
        "/jury review --rounds 9",
        "/impanel merge",
    ],
)
def test_what_is_no_command(comment):
    with pytest.raises(InputError):
        parse_command(comment)


OTHER = "def three(c):\n    z = 3\n    return eval(c)\n"
MENDED, OTHER_MENDED = (it.replace("eval(", "int(") for it in (CODE, OTHER))


def spread(*files, **fields):
    """One defect at line 3 of each file. A juror need not quote the code."""
    findings = tuple(bug(file=file, quote="", **fields).representative for file in files)
    return replace(bug(), representative=findings[0], findings=findings, fingerprint=files[0])


@pytest.mark.parametrize("marker", ["summary", "thread"])
def test_a_finding_is_open_until_all_its_places_are_mended(history, marker):
    history.review({"a.py": CODE, "b.py": OTHER}, spread("a.py", "b.py"))
    if marker == "summary":
        history.record = read_state(summary_marker(history.record))
    else:
        kept = read_thread(thread_marker(history.record.findings[0]))
        history.record = replace(history.record, findings=(kept,))
    pushed = {"a.py": MENDED, "b.py": None, "c.py": "import os\n" + OTHER}
    assert history.review(pushed, whole=False) == {"F1": (FindingState.OPEN, 4)}
    assert history.record.blocking == 1
    assert history.review({"c.py": OTHER_MENDED}, whole=False)["F1"][0] is FindingState.FIXED


def test_a_place_where_a_line_was_removed_is_followed_too(history):
    gap = bug(2, file="old.py", old_line=2, quote="check(user)").representative
    case = replace(bug(), findings=(*bug().findings, gap))
    history.review({"a.py": CODE, "old.py": "def f(user):\n    delete()\n"}, case)
    assert history.review({"a.py": MENDED}, whole=False) == {"F1": (FindingState.OPEN, 2)}


@pytest.mark.parametrize("again", ["a.py", "b.py"])
def test_a_finding_raised_again_at_one_place_keeps_its_id_and_its_other_places(history, again):
    history.review({"a.py": CODE, "b.py": OTHER}, spread("a.py", "b.py"))
    assert history.review({"new.py": "x = 1\n"}, spread(again), whole=False).keys() == {"F1"}
    history.review({again: {"a.py": MENDED, "b.py": OTHER_MENDED}[again]}, whole=False)
    assert history.record.blocking == 1


@pytest.mark.parametrize("files", [("a.py", "b.py"), ("b.py", "a.py")])
def test_a_dismissal_does_not_cover_a_place_that_came_later(history, files):
    history.review({"a.py": CODE}, spread("a.py"))
    history.record = dismissed(history.record, "F1", "maintainer", "Only tests call it")
    history.review({"b.py": OTHER}, spread(*files))
    assert history.standing.outcome.exit_code == 1


def test_a_dismissal_covers_all_the_places_that_were_shown(history):
    history.review({"a.py": CODE, "b.py": OTHER}, spread("a.py", "b.py"))
    history.record = dismissed(history.record, "F1", "maintainer", "The input is ours")
    for files in (["b.py"], ["a.py"], ["b.py", "a.py"]):
        assert history.review({}, spread(*files)) == {"F1": (FindingState.DISMISSED, 3)}
