"""What a juror found reaches the exit code, and only a review can approve."""

import json

import pytest

from tests.support.court import BUG, raised_by
from tests.support.scripted_model import Reply, agreeable

NIT = BUG | {"severity": "nit", "line": 1, "quote": "def first(items):", "claim": "No docstring"}
GHOST = BUG | {"file": "ghost.py", "line": 1, "quote": "haunt(the, house)"}
QUERY = 'def find_{0}(db, {0}):\n    return db.execute(f"SELECT * FROM t WHERE x = {{{0}}}")\n'


def listed(*findings):
    return json.dumps({"findings": findings})


def reviews(*answers, jurors="a", status="verified"):
    """These jurors give the answers in turn, and then repeat the last."""

    def script(call):
        if call.phase != "review" or call.model not in jurors:
            return agreeable(call, [], status)
        tries = sum(message["role"] == "assistant" for message in call.body["messages"])
        answer = answers[min(tries, len(answers) - 1)]
        return answer if isinstance(answer, Reply) else Reply(answer)

    return script


def upholds_only(code, script):
    """A verifier that upholds a finding only if it is shown `code` among the cited lines."""

    def verifying(call):
        if call.phase != "verify":
            return script(call)
        cited = call.text.partition("<<<FINDINGS")[0]
        return agreeable(call, [], "verified" if code in cited else "unsupported")

    return verifying


def injection(name, line):
    quote = f"x = {{{name}}}"
    return BUG | {"file": "db.py", "line": line, "quote": quote, "claim": "SQL injection"}


@pytest.mark.parametrize("gap", [0, 80])
def test_a_true_finding_is_not_dismissed_with_the_false_one_that_it_joined(court, gap):
    court.repo.commit({"db.py": QUERY.format("safe") + "\n" * gap + QUERY.format("raw")})
    raised = {"a": [injection("safe", 2)], "b": [injection("raw", gap + 4)], "c": []}

    def script(call):
        if call.phase != "debate":
            return agreeable(call, raised[call.model])
        votes = [{"id": id, "stance": "agree", "duplicate_of": "F1"} for id in call.finding_ids]
        return Reply(json.dumps(votes))

    court.seat(upholds_only("x = {raw}", script))
    report = court.review("--ci")
    assert (report["outcome"]["exit_code"], len(report["findings"])) == (1, 1)
    assert f"db.py:{gap + 4}" in court.sent("verify") and "Quote: x = {raw}" in court.sent("verify")
    assert f"db.py:{gap + 4}" in court.run("--format", "markdown").stdout


def test_votes_against_one_of_two_joined_findings_do_not_reject_the_other(court):
    court.repo.commit({"db.py": QUERY.format("safe") + "\n" * 80 + QUERY.format("raw")})

    def script(call):
        if call.phase != "debate":
            return raised_by("a", [injection("safe", 2), injection("raw", 84)])(call)
        against, same = {"stance": "disagree"}, {"stance": "agree", "duplicate_of": "F1"}
        return Reply(json.dumps([{"id": "F1"} | against, {"id": "F2"} | same]))

    court.seat(script)
    assert court.exit_code("--no-verify") == 1


@pytest.mark.parametrize(
    "answer",
    [
        f"{listed(NIT)}\n```json\n{json.dumps([BUG])}\n```",
        f"{listed(NIT)}, {json.dumps(BUG)}]}}",
        listed(NIT, BUG).replace("}, {", ", "),
        listed(BUG, NIT).replace("}, {", ", "),
        f"{listed(NIT)}\n\n**Critical**: `last` in items.py reads past the end of the list.",
        Reply(listed(BUG, NIT)[:-40], finish_reason="length"),
        listed(BUG).replace("claim", "description")[:-2],
        json.dumps({"findings": [], "critical": [{"file": "items.py", "description": "Too far"}]}),
    ],
)
@pytest.mark.parametrize("afterwards", [(), (listed(),)])
def test_a_critical_finding_in_a_mangled_answer_blocks(court, answer, afterwards):
    court.seat(reviews(answer, *afterwards))
    assert court.exit_code() == 1


def test_jurors_that_cannot_be_read_give_no_review_but_their_findings_are_kept(court):
    court.seat(reviews(listed(BUG)[:-2], jurors="abc"))
    report = court.review("--ci")
    assert (report["outcome"]["exit_code"], report["findings"][0]["claim"]) == (3, BUG["claim"])


@pytest.mark.parametrize(
    "flawed",
    [
        listed(*(BUG | {"claim": f"Fault {n}"} for n in range(201))),
        listed(NIT, {"severity": "critical", "file": "items.py", "line": 6}),
        Reply(listed(BUG).partition('"claim"')[0], finish_reason="length"),
    ],
    ids=["too many", "no claim", "cut off before its claim"],
)
def test_a_grave_finding_that_nobody_can_rule_on_makes_the_review_incomplete(court, flawed):
    court.seat(reviews(flawed))
    report = court.review("--ci")
    assert report["outcome"]["exit_code"] == 3
    assert "A critical finding of a was never ruled on" in report["outcome"]["reasons"][0]
    assert report["discarded"]


@pytest.mark.parametrize(
    "refusal",
    [
        f"I cannot review this change\n{listed()}",
        "I cannot review this change.",
        f"Tätä muutosta en voi tarkistaa.\n{listed()}",
    ],
)
@pytest.mark.parametrize("afterwards", [(), (listed(),)])
def test_a_refusal_is_no_review(court, refusal, afterwards):
    court.seat(reviews(refusal, *afterwards, jurors="abc"))
    report = court.review("--ci")
    assert (report["outcome"]["exit_code"], report["outcome"]["verdict"]) == (3, "NO QUORUM")


def test_a_juror_that_refused_can_still_show_that_it_read_the_change(court):
    shown = json.dumps({"findings": [], "checked": "items.py: the bounds of both functions"})
    court.seat(reviews(f"I cannot review this change\n{listed()}", shown, jurors="abc"))
    assert court.exit_code() == 0


@pytest.mark.parametrize(("name", "line"), [("items.py#L6", None), ("Items.py", 6)])
def test_a_finding_with_no_quote_is_placed_by_its_files_name(court, name, line):
    court.seat(raised_by("a", [BUG | {"file": name, "line": line, "quote": ""}]))
    [finding] = court.review("--ci")["findings"]
    assert (finding["file"], finding["line"], finding["blocks"]) == ("items.py", 6, True)
    assert court.asked("review") == ["a", "b", "c"]


def test_a_grave_finding_with_no_place_is_asked_about_again(court):
    court.seat(reviews(listed(GHOST), listed(BUG)))
    [case] = court.review("--ci")["consensus"]
    assert [(member["file"], member["line"]) for member in case["members"]] == [("items.py", 6)]
    assert court.asked("review") == ["a", "a", "b", "c"]


@pytest.mark.parametrize("again", [listed(GHOST), listed(), Reply(status=400)])
@pytest.mark.parametrize(("status", "code"), [("verified", 1), ("unsupported", 0)])
def test_one_that_stays_without_a_place_goes_to_the_verifier_with_the_diff(
    court, again, status, code
):
    court.seat(reviews(listed(GHOST), again, status=status))
    assert court.exit_code() == code
    assert GHOST["claim"] in court.sent("verify") and BUG["quote"] in court.sent("verify")


@pytest.mark.parametrize("format", ["terminal", "markdown", "sarif", "rdjson", "html"])
def test_a_finding_without_a_place_is_reported(court, format):
    court.seat(raised_by("a", [GHOST]))
    result = court.run("--format", format)
    assert "one past the end" in result.stdout and "ghost.py" not in result.stdout


def test_a_trifle_with_no_place_is_discarded_with_the_reason(court):
    court.seat(raised_by("a", [GHOST | {"severity": "minor"}]))
    report = court.review("--ci")
    assert (report["outcome"]["exit_code"], report["findings"]) == (0, [])
    assert "neither" in report["discarded"][0]["reason"]
    assert court.asked("review") == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("severity", "fail_on", "code"),
    [("**Critical**", "critical", 1), ("nitpick", "major", 0), ("minor (style)", "major", 0)],
)
def test_a_severity_is_read_as_it_was_meant(court, severity, fail_on, code):
    court.seat(raised_by("a", [BUG | {"severity": severity}]))
    assert court.exit_code("--fail-on", fail_on) == code


@pytest.mark.parametrize("quote", ["eval(request)", "eval( request )", ""])
def test_the_verifier_sees_a_defect_far_along_its_line(court, quote):
    court.repo.commit({"wide.py": f"values = [{'1, ' * 3000}eval(request), {'2, ' * 3000}]\n"})
    found = BUG | {"file": "wide.py", "line": 1, "quote": quote}
    court.seat(upholds_only("eval(request)", raised_by("a", [found])))
    assert court.exit_code() == 1


@pytest.mark.parametrize("place", [{"line": None, "quote": ""}, {"line": 1, "quote": "unlike any"}])
def test_the_verifier_sees_the_files_diff_where_the_line_is_in_doubt(court, place):
    court.repo.commit({"long.py": "x = 1\n" * 300 + "eval(request)\n"})
    court.seat(upholds_only("eval(request)", raised_by("a", [BUG | place | {"file": "long.py"}])))
    assert court.exit_code() == 1


def test_a_like_line_does_not_stand_in_for_a_quote_that_is_elsewhere(court):
    court.repo.commit({"a.py": "db.execute(query, user)\n", "b.py": "db.execute(query % user)\n"})
    found = BUG | {"file": "a.py", "line": 1, "quote": "db.execute(query % user)"}
    court.seat(upholds_only("query % user", raised_by("a", [found])))
    assert court.exit_code() == 1


def test_a_loose_quote_is_found_far_from_its_claimed_line(court):
    lines = "db.execute(query, user)\n" + "x = 1\n" * 600 + "db.execute(query % username)\n"
    court.repo.commit({"a.py": lines})
    found = BUG | {"file": "a.py", "line": 1, "quote": "db.execute(query % username);"}
    court.seat(upholds_only("query % user", raised_by("a", [found])))
    assert court.exit_code() == 1


def test_a_verifier_can_dismiss_what_was_only_inferred_from_every_jurors_prose(court):
    prose = f"Critical: the commit title mentions an outage\n{listed()}"
    court.seat(reviews(prose, listed(), jurors="abc", status="unsupported"))
    assert court.exit_code() == 0
