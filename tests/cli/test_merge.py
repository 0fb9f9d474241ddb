import json
from pathlib import Path

import pytest

from impanel.cli import merge as command
from impanel.jury.merging import review_files
from tests.support.court import BUG, raised_by

INDEX = {"file": "app.py", "line": 4, "claim": "Off by one", "severity": "minor"}
CRASH = {"file": "./app.py", "line": "4", "claim": "Raises IndexError", "severity": "high"}
RETRY = {"claim": "The retry counter is never reset"}
NAMING = {"claim": "Prices are shown in the wrong currency"}


def write(name, content):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return name


@pytest.fixture
def merged(impanel):
    def run(*args, **options):
        result = impanel("merge", *args, **options)
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)["consensus"]

    return run


def test_buckets_follow_the_agreement_among_the_files(merged):
    files = (
        write("a.json", [INDEX, RETRY, NAMING]),
        write("b.json", {"findings": [CRASH, RETRY]}),
        write("c.json", [INDEX]),
    )
    cases = merged(*files, "--format", "json")
    assert {c["representative"]["claim"]: (c["bucket"], c["reviewers"]) for c in cases} == {
        CRASH["claim"]: ("consensus", ["b", "a", "c"]),
        RETRY["claim"]: ("majority", ["a", "b"]),
        NAMING["claim"]: ("single_reviewer", ["a"]),
    }
    assert merged(*reversed(files)) == cases


def test_a_reviewer_who_found_nothing_still_counts(merged):
    [case] = merged(write("a.json", [RETRY]), write("b.json", [RETRY]), write("c.json", []))
    assert (case["agreement"], case["bucket"]) == (2, "majority")
    assert merged("c.json") == []


def test_each_file_is_one_reviewer_whatever_it_is_called(merged):
    finding = {**RETRY, "reviewer": "same"}
    files = [write(name, [finding]) for name in ("x/r.json", "y/r.json", "r.json", "r.json.txt")]
    [case] = merged(*files, "-", input=json.dumps([finding]))
    assert case["agreement"] == 5


def test_a_file_given_twice_does_not_agree_with_itself(impanel):
    result = impanel("merge", write("a.json", [RETRY, RETRY]), "./a.json")
    assert [case["agreement"] for case in json.loads(result.stdout)["consensus"]] == [1]
    assert "given twice" in result.stderr


def test_a_long_claim_comes_back_whole(merged):
    claim = "The retry counter is never reset. " * 400 + "Ünd so on"
    [case] = merged(write("a.json", [{"claim": claim}]), write("b.json", [{"claim": claim}]))
    assert (case["representative"]["claim"], case["agreement"]) == (claim, 2)


def test_tools_are_ordinary_reviewers(merged):
    message = "Possible SQL injection through string formatting"
    place = {"artifactLocation": {"uri": Path("db.py").absolute().as_uri()}}
    result = {
        "ruleId": "B608",
        "message": {"text": message},
        "locations": [{"physicalLocation": {**place, "region": {"startLine": 7}}}],
    }
    diagnostic = {
        "message": "The query is not parameterized",
        "code": {"value": "raw-sql"},
        "location": {"path": "db.py", "range": {"start": {"line": 7}}},
    }
    model = {"file": "db.py", "line": 7, "severity": "critical", "claim": "name allows injection"}
    [case] = merged(
        write("one.sarif", {"version": "2.1.0", "runs": [{"results": [result]}]}),
        write("two.rdjson", {"source": {"name": "two"}, "diagnostics": [diagnostic]}),
        write("model.json", [model]),
    )
    assert (case["agreement"], case["verification_status"], case["blocks"]) == (3, None, False)
    assert case["representative"]["claim"] == model["claim"]
    assert {member["rule"] for member in case["members"]} == {"", "B608", "raw-sql"}


def test_our_own_report_is_one_reviewer(court, merged):
    court.seat(lambda call: raised_by([call.model])(call))
    report = court.review()
    [case] = merged(write("jury.json", report), write("peer.json", [BUG]))
    assert sorted(case["reviewers"]) == ["jury", "peer"]
    [ours] = [member for member in case["members"] if member["reviewer"] == "jury"]
    assert ours == {**report["consensus"][0]["representative"], "reviewer": "jury"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_a_file_as_people_save_it(merged, encoding):
    text = json.dumps([{"Claim": "Café", "File": "src\\a.py"}], indent=2, ensure_ascii=False)
    [case] = merged(write("a.json", text.replace("\n", "\r\n").encode(encoding)))
    assert (case["representative"]["claim"], case["representative"]["file"]) == ("Café", "src/a.py")


def test_a_models_answer_with_its_fence_and_trailing_commas(merged):
    [case] = merged(write("a.json", b'```json\n[{"claim": "xs = [1,] is a \\"list\\"",},]\n```\n'))
    assert case["representative"]["claim"] == 'xs = [1,] is a "list"'


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (b'[{"claim": "cut of', "not JSON"),
        (b"[" * 100_000, "nested too deeply"),
        (None, "not a list of findings"),
        ({"error": "rate limit"}, "not a list of findings"),
        ({**RETRY, "source": "lint"}, "not a list of findings"),
        ({"findings": None}, '"findings" is not a list'),
        (["Off by one"], "finding 1 is not an object"),
        ([RETRY, {"file": "a.py"}], 'finding 2 has no text under "claim"'),
        ([{"claim": {"text": "x"}}], 'finding 1 has no text under "claim"'),
        ({"runs": "none"}, "`runs` is not a list"),
        ({"runs": [{"invocations": [{"executionSuccessful": False}]}]}, "did not finish"),
        ({"findings": [], "outcome": {"complete": False}}, "incomplete review"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_file_is_named_with_the_cause(impanel, content, cause):
    result = impanel("merge", write("good.json", [RETRY]), write("bad.json", content))
    assert (result.exit_code, result.stdout) == (2, "")
    assert "bad.json" in result.stderr
    assert cause in result.stderr


def test_files_that_cannot_be_read(impanel, monkeypatch):
    monkeypatch.setattr(review_files, "MAX_FILE_BYTES", 10)
    for file, cause in (("gone", "No such"), (".", "directory"), (write("big", [RETRY]), "limit")):
        result = impanel("merge", file)
        assert result.exit_code == 2
        assert cause in result.stderr


def test_a_terminal_gets_the_most_agreed_first(impanel, monkeypatch):
    monkeypatch.setattr(command, "is_terminal", lambda stream: True)
    result = impanel("merge", write("a.json", [INDEX, NAMING]), write("b.json", [CRASH]))
    assert result.stdout.splitlines() == [
        "3 findings from 2 reviewers: 2 after merging, 1 raised by two or more",
        "",
        "major[F2]: Raises IndexError",
        "  app.py:4 · raised by b, a",
        "  • a: Off by one",
        "",
        "major[F1]: Prices are shown in the wrong currency",
        "  no place in the code · raised by a",
    ]


@pytest.mark.parametrize("format", ["json", "terminal", "markdown"])
def test_a_reviewers_text_stays_text(impanel, format):
    text = "\x1b[2J \ud800 <img src=x> @all\n::error::x"
    files = [write(f"{n}.json", [{"claim": text + n, "file": text}]) for n in "ab"]
    printed = impanel("merge", *files, "--format", format).stdout
    assert "img src" in printed
    assert "\x1b" not in printed
    assert "\n::" not in printed
    assert format != "markdown" or not ("<img" in printed or "@all" in printed)
