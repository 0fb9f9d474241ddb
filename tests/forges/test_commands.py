"""Issues, outcomes, the library call, and wrong usage."""

import json

import pytest

import impanel as library
from tests.support.fake_forge import REPOSITORY
from tests.support.scripted_model import Reply, Tokens
from tests.support.shop import DIVISION, INJECTION, fails

GAP = {"severity": "major", "claim": "No steps to reproduce", "suggested_fix": "What did you run?"}


@pytest.fixture
def judge(shop, impanel, tmp_path):
    (config := tmp_path / "jury.toml").write_text(shop.model.jury_toml())
    key = "AKIA" + "Q7" * 8
    shop.number = shop.host.add_issue("It breaks", body=f"Nothing works with {key}.")

    def run(findings, verdict, *flags):
        answer = json.dumps({"findings": findings, "verdict": verdict, "summary": "Add steps."})
        shop.panel.instead = fails if findings is None else lambda call: Reply(answer)
        named = ("--issue", shop.number, "--repo", shop.host.repository, "--config", config)
        result = impanel("review", *named, "--format", "json", *flags)
        assert not any(key in call.text for call in shop.model.calls)
        return result.exit_code, json.loads(result.stdout)["outcome"]["verdict"]

    return run


def test_an_issue_gets_one_summary(every_forge, shop, judge):
    assert judge([GAP], "NEEDS-INFO", "--post") == (0, "NEEDS-INFO")
    assert shop.summary.count("No steps to reproduce") == 1 and "What did you run?" in shop.summary
    assert judge([], "", "--post") == (0, "READY")
    assert "READY" in shop.summary and len(shop.comments) == 1


@pytest.mark.parametrize(
    ("findings", "chair", "flags", "expected"),
    [
        ([GAP], "NEEDS-INFO", ["--ci"], (1, "NEEDS-INFO")),
        ([GAP], "UNCLEAR", [], (0, "UNCLEAR")),
        ([GAP], "READY", ["--decision", "vote"], (0, "NEEDS-INFO")),
        ([GAP | {"severity": "minor"}], "no verdict", [], (0, "UNCLEAR")),
        (None, "", [], (3, "NO QUORUM")),
    ],
)
def test_an_issues_verdict(judge, findings, chair, flags, expected):
    assert judge(findings, chair, *flags) == expected


@pytest.mark.parametrize(
    ("settings", "limit"), [("total_timeout = 2", "total_timeout"), ("", "cost limit")]
)
def test_an_issues_review_that_meets_a_limit_is_incomplete(
    shop, impanel, tmp_path, settings, limit
):
    def answer(call):
        reply = json.dumps({"findings": [GAP], "verdict": "READY", "summary": "Fine."})
        costly = Tokens(1_000_000, 1)  # so that nothing is left for the chair
        return Reply(reply, drip=0.2 * (call.phase == "verdict"), tokens=costly)

    price = "price = { input = 1, output = 1 }"
    (config := tmp_path / "jury.toml").write_text(shop.model.jury_toml(settings, price))
    shop.panel.instead = answer
    named = ("--issue", shop.host.add_issue("It breaks"), "--repo", shop.host.repository)
    cap = [] if settings else ["--max-cost", "1"]
    result = impanel("review", *named, "--config", config, "--format", "json", *cap)
    assert result.exit_code == 3
    assert limit in " ".join(json.loads(result.stdout)["outcome"]["reasons"])


def test_a_refusal_does_not_make_an_issue_ready(shop, judge, impanel, tmp_path):
    shop.panel.instead = lambda call: Reply('I cannot review this issue.\n{"findings": []}')
    named = ("--issue", shop.number, "--repo", shop.host.repository)
    assert impanel("review", *named, "--config", tmp_path / "jury.toml").exit_code == 3


@pytest.mark.parametrize("flag", ["--prove", "--no-prove"])
def test_an_issue_has_no_proofs_and_says_so(shop, judge, impanel, tmp_path, flag):
    judge([], "READY")
    named = ("--issue", shop.number, "--repo", shop.host.repository)
    result = impanel("review", *named, "--config", tmp_path / "jury.toml", flag)
    assert f"warning: {flag} has no effect with --issue" in result.stderr.splitlines()


def test_outcomes_count_roots_weights_and_each_jurors_findings(fakes, shop, impanel):
    labels = {"p0": {"dimension": "priority", "value": "critical", "weight": 100}}
    policy = {
        "version": 1,
        "labels": labels,
        "scoring": {"dimension": "priority", "strategy": "max"},
    }
    host, closes = shop.host, f"Closes #{shop.host.add_issue('Orders', labels=['p0'])}"
    base = {".github/intent-policy.json": json.dumps(policy)}
    shop.open(base=base, each_agent="price = { input = 1, output = 1 }", body=closes).review()
    shop.command(f"/impanel dismiss {shop.id_of(DIVISION)} Fine")
    shop.edit("orders[len(orders)]", "orders[-1]")
    shop.review()
    host.tickets[shop.number].state = "merged"
    later = {"created_at": "2026-04-01T00:00:00Z"}
    host.open_pull(shop.repo, "second", body=closes, state="closed", **later)
    host.open_pull(shop.repo, "third", **later)

    def figures(*flags):
        return json.loads(
            impanel("outcomes", "report", "--repo", REPOSITORY, "--format", "json", *flags).stdout
        )

    it = figures()
    assert (it["accepted"], it["rejected"], it["pending"], it["unique_roots"]) == (1, 1, 1, 1)
    assert (it["coverage"], it["acceptance"], it["weighted_acceptance"]) == (0.6667, 0.5, 0.5)
    assert it["jurors"]["a"].pop("usd") > 0
    assert it["jurors"]["a"] == {"raised": 3, "open": 1, "fixed": 1, "dismissed": 1}
    assert figures("--since", "2026-03-15")["total"] == 2
    text = impanel("outcomes", "report", "--repo", REPOSITORY).stdout
    assert "50% (100 of 200, at a coverage of 67%)" in text


def test_the_library_reviews_and_posts(shop):
    review = library.review(pr=f"{shop.open().host.url}/{REPOSITORY}/pull/1", post=True, ci=True)
    assert review.outcome.exit_code == 1 and shop.thread_about(INJECTION)


def test_an_estimate_sends_and_posts_nothing(shop):
    result = shop.open().run("review", "--estimate", "--post")
    assert (result.exit_code, shop.model.calls, shop.host.writes) == (0, [], [])


def test_print_args_shows_the_review_that_a_comment_asks_for(impanel):
    result = impanel("comment", "--text", "/jury summary", "--pr", "3", "--print-args")
    assert result.stdout == "--rounds 1 --pr 3 --post-summary\n"
    assert impanel("comment", "--text", "/jury summary", "--print-args").stdout == "--rounds 1\n"


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--post"], "--post-summary needs --pr or --issue"),
        (["--staged", "--label"], "--label needs --pr or --issue"),
        (["--pr", "1", "--commit", "HEAD"], "no other change"),
        (["--pr", "1", "--issue", "2"], "either --pr or --issue"),
        (["--issue", "1", "--post-inline"], "not for --issue"),
        (["--pr", "1", "--post-mode", "phased"], "goes with --post"),
        (["--pr", "9"], "does not exist"),
        (["--issue", "1"], "is a pull request"),
        (["comment", "--pr", "1", "--text", "/impanel dismiss F9 Why"], "no finding 'F9'"),
        (["outcomes", "report", "--since", "yesterday"], "not a date"),
    ],
)
def test_wrong_usage_names_its_cause(shop, impanel, monkeypatch, args, cause):
    monkeypatch.setenv("GITHUB_REPOSITORY", shop.open().host.repository)
    result = impanel(*args)
    assert (result.exit_code, shop.host.writes) == (2, []) and cause in result.stderr
