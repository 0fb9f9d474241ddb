import json
from dataclasses import replace

import pytest

from impanel.domain.calls import Usage
from impanel.domain.phases import Phase
from impanel.domain.review import Ballot, Conduct, SeatKind
from impanel.report import Detail, Options, consensus, metadata, render, to_json
from tests.support import reviews

# The keys that ai-jury 1.28 writes, by their place and the type of their values.
FINDING = {
    int: "line",
    str: "severity file claim evidence suggested_fix confidence reviewer origin",
}
RECORD = "name role vendor model model_source verdict scope testing error abstention_cause"
AI_JURY = {
    "": {str: "schema_version verdict", list: "findings consensus reviewers verdicts"},
    "findings.0": FINDING,
    "consensus.0": {int: "agreement", list: "reviewers", str: "bucket verification_status origin"},
    "consensus.0.representative": FINDING,
    "verdicts.0": {int: "line", str: "file claim status reasoning"},
    "excluded_files.0": {str: "path reason"},
    "classification": {
        int: "review_effort",
        str: "risk_level",
        bool: "security_sensitive needs_human_attention",
    },
    "reviewers.0": {
        str: RECORD,
        bool: "chaired scope_substantive round1_ok counts_as_review",
        list: "findings",
        int: "verified_count",
        float: "duration_s",
    },
    "reviewers.-1": {
        str: f"{RECORD} agent",
        bool: "ballot_counted scope_substantive counts_as_review",
        int: "reviews_supplied",
    },
    "metadata": {
        int: "schema_version rounds_executed redaction_count seed",
        str: "decision stop_reason context_mode config_hash cost_signal",
        bool: "from_cache budget_exhausted verify_enabled redact_secrets",
        list: "skipped retried",
        dict: "classification",
        float: "total_wall_clock_s",
        type(None): "vote",
    },
    "metadata.agents.0": {
        str: "name vendor status review_status",
        float: "duration_s",
        int: "attempts",
        type(None): "error_code",
    },
    "metadata.panel": {
        int: "configured effective vendors abstained failed ballots reviews_supplied "
        "insubstantial adapter_failed",
        bool: "short chair_ballot zero_config_fallback",
        str: "chair",
    },
    "metadata.economics": {int: "total_tokens_est local_free_slots", float: "total_cost_usd_est"},
    "metadata.economics.breakdown.0": {
        str: "agent vendor",
        int: "tokens_est",
        float: "cost_usd_est",
        bool: "is_local_free",
    },
    "metadata.routing": {
        str: "mode risk reason escalation_reason",
        list: "panel benched",
        bool: "escalated",
        type(None): "anchor",
    },
    "metadata.execution": {
        int: "retries max_rounds",
        bool: "early_stop",
        type(None): "total_timeout phase_timeout",
    },
}


def report(review, format="json", **options):
    return json.loads(render(review, format, Options(**options)))


@pytest.mark.parametrize("place", AI_JURY)
def test_every_key_of_ai_jury_is_there_with_its_type(place):
    value = report(reviews.full_review())
    for step in filter(None, place.split(".")):
        value = value[int(step) if isinstance(value, list) else step]
    expected = {key: kind for kind, keys in AI_JURY[place].items() for key in keys.split()}
    assert {key: type(value[key]) for key in expected} == expected


def test_our_keys():
    full = report(reviews.full_review())
    assert full["run_id"] == "run-1"
    outcome = {"verdict": "REQUEST CHANGES", "complete": True, "exit_code": 1, "reasons": []}
    assert full["outcome"] == outcome
    assert full["coverage"][0] == {"path": reviews.PATH, "status": "reviewed", "reason": None}
    assert full["discarded"][0]["finding"]["file"] == "ghost.py"
    assert full["governance"]["tool_calls"][1]["decision"] == "deny"
    first = full["findings"][0]
    assert (first["id"], first["blocks"], first["agreement"]) == ("F1", True, 3)
    assert (first["votes"][0]["stance"], first["replacement"]["end_line"]) == ("agree", 4)
    assert first["fingerprint"] == reviews.case().fingerprint


def test_a_rejected_case_is_in_the_consensus_but_is_no_finding():
    review = reviews.full_review()
    full = report(review)
    assert [finding["id"] for finding in full["findings"]] == ["F1", "F2"]
    assert [case["bucket"] for case in full["consensus"]] == ["consensus", "disputed", "rejected"]
    assert [seat["findings"] for seat in full["reviewers"][:3]] == [[0], [0, 1], []]
    assert full["consensus"] == json.loads(to_json(consensus(review.cases)))


def test_cost_is_broken_down_and_leaves_out_what_was_paid_before():
    calls = (
        reviews.call("gpt", Phase.VERIFY),
        reviews.call("gpt", Phase.REVIEW, error="cut off"),
        reviews.call("gpt", Phase.REVIEW),
        reviews.call("claude", Phase.REVIEW, reused=True),
    )
    cost = report(reviews.review(calls=calls))["cost"]
    assert (cost["usd"], cost["input_tokens"], cost["cached_tokens"]) == (0.0153, 3600, 1200)
    assert [(row["juror"], row["phase"], row["usd"]) for row in cost["breakdown"]] == [
        ("claude", "review", 0.0),
        ("gpt", "review", 0.0102),
        ("gpt", "verify", 0.0051),
    ]


def test_an_unknown_price_is_null_and_no_call_is_zero():
    unknown = reviews.review(calls=(reviews.call("gpt", Phase.REVIEW, usage=Usage(9, 9)),))
    assert (report(unknown)["cost"]["usd"], report(unknown)["cost"]["unpriced"]) == (None, ["gpt"])
    assert report(reviews.empty_review())["cost"]["usd"] == 0


@pytest.mark.parametrize("format", ["json", "markdown", "terminal", "sarif", "keel-reviews"])
def test_a_scripted_report_does_not_depend_on_timing(format):
    review = reviews.full_review()
    seats = [replace(seat, kind=SeatKind.SCRIPTED) for seat in reviews.SEATS]
    first = replace(review, ballots=tuple(Ballot(seat, review.outcome.verdict) for seat in seats))
    second = replace(
        first,
        calls=tuple(replace(call, seconds=99) for call in reversed(first.calls)),
        conduct=replace(first.conduct, seconds=99, started_at="2030-01-01T00:00:00+00:00"),
    )
    assert render(first, format) == render(second, format)


def test_failed_jurors_abstain_and_count_for_nothing():
    failed = report(reviews.incomplete_review())
    gpt, panel = failed["reviewers"][1], failed["metadata"]["panel"]
    assert (gpt["verdict"], gpt["counts_as_review"]) == ("ABSTAIN", False)
    assert gpt["error"] == "OPENAI_API_KEY is not set"
    assert (panel["effective"], panel["failed"], panel["short"]) == (1, 2, True)
    assert failed["reviewers"][-1]["verdict"] == "NO_QUORUM"


def test_a_vote_is_tallied_without_the_analysers():
    review = replace(reviews.full_review(), conduct=Conduct(decision="vote", started_at="then"))
    assert metadata(review)["vote"]["tally"] == {"REQUEST CHANGES": 2, "COMMENT": 1, "APPROVE": 0}
    assert metadata(review)["generated_at"] == "then"


def test_the_transcript_and_patches_come_on_request():
    assert not {"transcript", "patches"} & report(reviews.full_review()).keys()
    full = report(reviews.full_review(), detail=Detail.BOTH, patches=True)
    assert len(full["transcript"]) == 8
    assert full["patches"].startswith("diff --git")


def test_keel_reviews_has_a_record_for_each_seat_and_the_chair():
    records = report(reviews.full_review(), "keel-reviews")
    assert [(r["reviewer"], len(r["findings"]), r["counts_as_review"]) for r in records] == [
        ("claude", 1, True),
        ("gpt", 2, True),
        ("gemini", 0, True),
        ("ruff", 0, False),
        ("chair", 2, False),
    ]
    assert records[0]["verdict"] == "REQUEST_CHANGES"
    assert records[0]["findings"][0].keys() == {"severity", "path", "line", "message"}
