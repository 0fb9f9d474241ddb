"""One defect is one finding, with a place in each file that must change."""

import json

import pytest

from impanel.report import FORMATS
from tests.support.scripted_model import Reply, agreeable

CALLS = {name: f"def pay_{name}(order):\n    return charge(order.dollars)\n" for name in "xy"}
SIGNATURE = {"file": "pay.py", "line": 1, "quote": "def charge(cents):"}
IN_X, IN_Y = ({"file": f"{it}.py", "line": 2, "quote": "charge(order.dollars)"} for it in "xy")
CLAIM = {"severity": "major", "claim": "`charge()` now takes cents, and is still given dollars"}


@pytest.fixture
def court(court):
    files = {f"{name}.py": text for name, text in CALLS.items()}
    court.repo.commit(files | {"pay.py": "def charge(dollars):\n    return dollars\n"})
    court.repo.commit({"pay.py": "def charge(cents):\n    return cents / 100\n"})
    return court


def seat(court, said, later=None, tables=""):
    def script(call):
        if later and (answer := later(call)):
            return Reply(json.dumps(answer))
        return agreeable(call, said.get(call.model, []))

    court.seat(script, 'context.mode = "repo"', tables=tables)


def places(report):
    return [[(it["file"], it["line"]) for it in found["places"]] for found in report["findings"]]


def test_a_juror_names_further_places_and_the_verifier_sees_each(court, impanel):
    seat(court, {"a": [CLAIM | SIGNATURE | {"places": [IN_X, IN_Y | {"line": 90}]}]})
    assert places(court.review()) == [[("pay.py", 1), ("x.py", 2), ("y.py", 2)]]
    assert all(f"def pay_{name}" in court.sent("verify") for name in "xy")
    assert "Also at: y.py:2" in court.sent("verify")
    assert court.sent("verify").count("-def charge(dollars):") == 1
    assert "y.py:2: charge(order.dollars)" in impanel("replay", "--format", "terminal").stdout
    assert all(
        "y.py:2" in impanel("replay", "--format", it).stdout for it in FORMATS if it != "json"
    )
    (result,) = json.loads(impanel("replay", "--format", "sarif").stdout)["runs"][0]["results"]
    assert len(result["relatedLocations"]) == 2


@pytest.mark.parametrize(
    "finding",
    [
        SIGNATURE | {"places": [SIGNATURE, IN_X]},
        SIGNATURE | {"places": ["x.py:2", 7, None, {"file": "nowhere.py"}]},
        {"places": [SIGNATURE, IN_X]},
        {"file": "nowhere.py", "places": [SIGNATURE, IN_X]},
    ],
)
def test_places_as_models_really_give_them(court, finding):
    seat(court, {"a": [CLAIM | finding]})
    assert places(court.review()) == [[("pay.py", 1), ("x.py", 2)]]


def test_jurors_who_start_from_different_ends_agree(court):
    said = {"a": [CLAIM | SIGNATURE | {"places": [IN_X]}], "b": [CLAIM | IN_X], "c": [CLAIM | IN_Y]}
    seat(court, said)
    report = court.review()
    assert sorted(*places(report)) == [("pay.py", 1), ("x.py", 2), ("y.py", 2)]
    assert (report["findings"][0]["agreement"], court.asked("debate")) == (3, [])


def test_the_same_words_without_a_name_of_code_stay_apart(court):
    vague = {"severity": "major", "claim": "The amount is not checked"}
    seat(court, {"a": [vague | IN_X, vague | IN_Y]})
    assert places(court.review()) == [[("x.py", 2)], [("y.py", 2)]]


TWO = [CLAIM | SIGNATURE, IN_X | {"severity": "major", "claim": "A hundredth is paid"}]


def test_the_debate_joins_findings_across_files(court):
    def later(call):
        votes = [
            {"id": "F1", "stance": "agree"},
            {"id": "F2", "stance": "agree", "duplicate_of": "F1"},
        ]
        return call.phase == "debate" and {"votes": votes}

    seat(court, {"a": TWO}, later)
    assert places(court.review()) == [[("pay.py", 1), ("x.py", 2)]]


@pytest.mark.parametrize(("status", "count"), [("verified", 1), ("needs_human_decision", 2)])
def test_a_verifier_joins_only_what_it_verified(court, status, count):
    def later(call):
        verdicts = [
            {"id": "F1", "status": "verified"},
            {"id": "F2", "status": status, "duplicate_of": "F1"},
        ]
        return call.phase == "verify" and {"verdicts": verdicts}

    seat(court, dict.fromkeys("abc", TWO), later)
    assert len(court.review()["findings"]) == count


def test_a_finding_blocks_by_the_strictest_of_its_places(court):
    minor = CLAIM | SIGNATURE | {"severity": "minor", "places": [IN_X]}
    seat(court, {"a": [minor]}, tables='[[path]]\nmatch = ["x.py"]\nfail_on = ["minor"]\n')
    assert court.exit_code() == 1


def test_a_finding_in_an_untouched_file_is_judged_with_the_change(court):
    seat(court, {"a": [CLAIM | IN_X | {"origin": "pre_existing"}]})
    court.review()
    for phase in ("debate", "verify"):
        assert "-def charge(dollars):" in court.sent(phase)
        assert "Said to be older than the change." in court.sent(phase)


def test_a_raised_finding_blocks_by_the_strictest_of_its_places(court):
    def later(call):
        verdicts = [{"id": "F1", "status": "verified", "severity": "minor"}]
        return call.phase == "verify" and {"verdicts": verdicts}

    nit = CLAIM | SIGNATURE | {"severity": "nit", "places": [IN_X]}
    seat(court, {"a": [nit]}, later, '[[path]]\nmatch = ["x.py"]\nfail_on = ["minor"]\n')
    assert court.exit_code() == 1


@pytest.mark.parametrize("first", ["major", "critical"])
@pytest.mark.parametrize("second_by", ["a", "c"])
def test_joining_duplicates_loses_no_blocking_rating(court, first, second_by):
    """Every juror rates one of the two as blocking, so the verifier cannot lower them."""

    def later(call):
        own = second_by == "a" and call.model == "c"
        votes = [
            {"id": "F1", "stance": "agree", "severity": "nit" if own else "major"},
            {"id": "F2", "stance": "agree", "severity": "major", "duplicate_of": "F1"},
        ]
        verdicts = [{"id": "F1", "status": "verified", "severity": "nit"}]
        return {"debate": {"votes": votes}, "verify": {"verdicts": verdicts}}.get(call.phase)

    said = {"a": [TWO[0] | {"severity": first}], "c": []}
    said[second_by].append(TWO[1] | {"severity": "major" if second_by == "a" else "minor"})
    seat(court, said, later)
    report = court.review("--ci")
    assert (len(report["findings"]), report["outcome"]["exit_code"]) == (1, 1)


@pytest.mark.parametrize("format", ["json", "terminal", "markdown"])
def test_reports_with_places_can_be_merged(court, impanel, tmp_path, format):
    seat(court, {"a": [CLAIM | SIGNATURE | {"places": [IN_X]}]})
    (ours := tmp_path / "ours.json").write_text(court.run().stdout)
    elsewhere = IN_Y | {"file": str(court.repo.path / "y.py")}
    (theirs := tmp_path / "theirs.json").write_text(
        json.dumps([CLAIM | IN_X | {"places": [elsewhere]}])
    )
    merged = impanel("merge", "--format", format, str(ours), str(theirs))
    assert merged.exit_code == 0 and str(court.repo.path) not in merged.stdout
    if format == "json":
        (case,) = json.loads(merged.stdout)["consensus"]
        assert sorted(it["file"] for it in case["places"]) == ["pay.py", "x.py", "y.py"]
    else:
        assert "2 findings from 2 reviewers: 1 after merging" in merged.stdout
        assert all(place in merged.stdout for place in ("pay.py:1", "x.py:2", "y.py:2"))


@pytest.mark.parametrize(("mode", "shown"), [("repo", True), ("diff-only", False)])
def test_the_verifier_sees_the_code_that_the_evidence_cites(court, mode, shown):
    found = CLAIM | SIGNATURE | {"evidence": "See y.py:1-2, gone.py:3 and x.py:999."}
    court.seat(
        lambda call: agreeable(call, [found]), f'context.mode = "{mode}"\ncontext.budget = 0'
    )
    court.review()
    assert ("def pay_y" in court.sent("verify")) == shown
    assert "def pay_x" not in court.sent("verify")


def test_evidence_may_cite_a_changed_file_without_its_folder(court):
    filler = "".join(f"A{n} = {n}\n" for n in range(99))
    court.repo.commit({"lib/core.py": f"FAR = 1\n{filler}"})
    court.repo.commit({"lib/core.py": f"FAR = 1\n{filler}b = FAR / 0\n"})
    found = {"severity": "major", "file": "lib/core.py", "quote": "b = FAR / 0", "claim": "Zero"}
    cited = found | {"evidence": "See core.py:1."}
    court.seat(lambda call: agreeable(call, [cited]), 'context.mode = "repo"\ncontext.budget = 0')
    court.review()
    assert "FAR = 1" in court.sent("verify")
