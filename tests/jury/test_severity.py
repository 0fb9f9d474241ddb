"""Who may change a finding's severity, and what the report says of it."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from impanel.config import CiConfig, JuryConfig
from impanel.domain.findings import Case, Finding, Ruling, Severity, Stance, Status, Vote
from impanel.jury.verdict import judge
from impanel.report import FORMATS
from tests.support.court import BUG
from tests.support.scripted_model import Reply, agreeable

WHY = "No caller passes a list that matters."


def rating(raised, votes=None, ruled=None, status="verified"):
    """A script from each juror's severity in the review, its vote's fields, and the ruling's."""

    def script(call):
        if call.phase == "review":
            mine = [BUG | {"severity": raised[call.model]}] if call.model in raised else []
            return agreeable(call, mine)
        if call.phase == "debate":
            vote = {"id": "F1", "stance": "agree", "reason": WHY} | (votes or {}).get(
                call.model, {}
            )
            return Reply(json.dumps({"votes": [vote]}))
        if call.phase == "verify":
            ruling = {"id": "F1", "status": status, "reasoning": WHY, "severity": ruled}
            return Reply(json.dumps({"verdicts": [ruling]}))
        return Reply(json.dumps({"verdict": "COMMENT", "summary": "Look."}))

    return script


def result(court, *flags):
    report = court.review("--ci", *flags)
    return report["outcome"]["exit_code"], report["findings"][0]["severity"]


def test_a_verifier_lowers_a_finding_and_the_report_says_why(court, impanel):
    court.seat(rating({"a": "major"}, ruled="nit"))
    report = court.review("--ci")
    (finding,) = report["findings"]
    assert (report["outcome"]["exit_code"], finding["severity"]) == (0, "nit")
    assert finding["severity_change"] == {"raised_as": "major", "by": "b", "reason": WHY}
    for format in sorted({*FORMATS} - {"json"}):
        shown = impanel("replay", "--format", format).stdout
        assert "Lowered from major to nit by b: No caller" in " ".join(shown.split())


@pytest.mark.parametrize(
    ("raised", "votes", "expected"),
    [
        (dict.fromkeys("abc", "major"), {}, (1, "major")),
        ({"a": "critical", "b": "major", "c": "major"}, {}, (1, "critical")),
        ({"a": "major"}, {it: {"severity": "major"} for it in "bc"}, (1, "major")),
        ({"a": "major", "b": "nit", "c": "nit"}, {}, (0, "nit")),
        ({"a": "major", "b": "major"}, {}, (0, "nit")),
    ],
)
def test_one_verifier_cannot_lower_what_all_rated_as_blocking(court, raised, votes, expected):
    court.seat(rating(raised, votes, ruled="nit"))
    assert result(court) == expected


def test_a_refused_lowering_is_shown(court):
    court.seat(rating(dict.fromkeys("abc", "major"), ruled="nit"))
    assert "a would lower it to nit, but cannot" in court.run("--format", "markdown").stdout


def test_a_lowering_within_the_gate_needs_no_more_authority(court):
    court.seat(rating(dict.fromkeys("abc", "critical"), ruled="major"))
    assert result(court) == (1, "major")


def test_a_verifier_that_cannot_dismiss_cannot_lower(court):
    court.seat(rating({"a": "major"}, ruled="nit"), "ci.ignore_unverified = false")
    assert result(court) == (1, "major")


@pytest.mark.parametrize(
    ("status", "expected"), [("verified", (1, "major")), ("needs_human_decision", (0, "minor"))]
)
def test_only_a_verified_finding_is_raised(court, status, expected):
    court.seat(rating({"a": "minor"}, ruled="major", status=status))
    assert result(court) == expected


@pytest.mark.parametrize("word", ["", None, "unchanged", 3])
def test_a_word_that_is_no_severity_changes_nothing(court, word):
    court.seat(rating({"a": "minor"}, ruled=word))
    assert result(court) == (0, "minor")


@pytest.mark.parametrize(
    ("lowering", "flags", "expected"),
    [
        ("bc", ["--no-verify"], (0, "nit")),
        ("b", ["--no-verify"], (1, "major")),
        ("bc", [], (1, "major")),
    ],
)
def test_votes_lower_only_where_they_could_dismiss(court, lowering, flags, expected):
    court.seat(rating({"a": "major"}, {juror: {"severity": "nit"} for juror in lowering}))
    assert result(court, *flags) == expected


def test_the_verifier_sees_the_objections_without_names(court):
    votes = {"b": {"severity": "nit"}, "c": {"stance": "disagree", "reason": "It is dead code."}}
    court.seat(rating({"a": "major"}, votes))
    court.review()
    assert f"In the debate, agree as nit: {WHY}" in court.sent("verify")
    assert "In the debate, disagree: It is dead code." in court.sent("verify")


severities = st.sampled_from(Severity)
PANEL = ("a", "b", "c")


@given(
    st.dictionaries(st.sampled_from(PANEL), severities, min_size=1),
    st.dictionaries(st.sampled_from(PANEL), st.none() | severities),
    severities,
    st.booleans(),
)
def test_a_lowering_passes_only_what_a_dismissal_or_another_juror_would(
    raised, voted, ruled, ignore_unverified
):
    findings = [Finding(it, "a.py", "Wrong", reviewer=juror) for juror, it in raised.items()]
    findings.sort(key=lambda it: it.severity.rank)
    votes = tuple(Vote("F1", juror, Stance.AGREE, severity=it) for juror, it in voted.items())
    config = JuryConfig(ci=CiConfig(ignore_unverified=ignore_unverified))

    def blocks(status, severity=None):
        ruling = Ruling("F1", "a", status, severity=severity)
        return judge(Case("F1", findings[0], tuple(findings), votes, ruling), config, PANEL).blocks

    if blocks(Status.VERIFIED) and not blocks(Status.VERIFIED, ruled):
        ratings = raised | {juror: it for juror, it in voted.items() if it}
        milder = any(it not in config.failing("a.py") for it in ratings.values())
        assert ignore_unverified and (milder or not blocks(Status.UNSUPPORTED))


def test_an_author_who_grows_unsure_has_not_rated_it_lower(court):
    court.seat(
        rating(
            dict.fromkeys("ab", "major"),
            {"a": {"stance": "unsure", "severity": "major"}, "c": {"severity": "major"}},
            ruled="nit",
        ),
        "rounds = 3",
    )
    assert result(court) == (1, "major")
