"""No green check without a review."""

import json
import time

import pytest

from tests.support.court import BUG, raised_by
from tests.support.scripted_model import Reply

ANALYSERS = '\n[[agent]]\nname = "checks"\nvendor = "analyser"\n'
DOWN = Reply(status=500)


def but(phase, jurors, reply, script):
    return lambda call: reply if call.phase == phase and call.model in jurors else script(call)


def votes(stance, **more):
    return Reply(json.dumps({"votes": [{"id": "F1", "stance": stance, "reason": "Why.", **more}]}))


def test_a_clean_change_is_approved_after_one_call_each(court):
    report = court.review("--ci")
    assert report["outcome"] == {
        "verdict": "APPROVE",
        "complete": True,
        "exit_code": 0,
        "reasons": [],
    }
    assert report["coverage"] == [{"path": "items.py", "status": "reviewed", "reason": None}]
    assert len(court.model.calls) == 3


def test_a_verified_finding_blocks_only_under_ci(court):
    court.seat(raised_by("ab"))
    assert court.exit_code() == 1
    assert [court.asked(phase) for phase in ("debate", "verify", "verdict")] == [
        [],  # the only voter votes as it verifies
        ["c"],
        ["a"],
    ]
    report = court.review()
    assert (report["outcome"]["exit_code"], report["outcome"]["verdict"]) == (0, "REQUEST CHANGES")
    [case] = report["consensus"]
    assert (case["agreement"], case["bucket"]) == (3, "consensus")


@pytest.mark.parametrize(("failing", "code"), [("a", 0), ("ab", 3), ("abc", 3)])
def test_more_than_half_must_review(court, failing, code):
    court.seat(but("review", failing, DOWN, raised_by("")))
    report = court.review()
    assert report["outcome"]["exit_code"] == code
    if code:
        assert report["outcome"]["verdict"] == "NO QUORUM"
        assert report["coverage"][0]["status"] == "unreviewed"
        assert any("b failed" in r and "500" in r for r in report["outcome"]["reasons"])


def test_the_floors_can_be_moved(court):
    court.seat(but("review", "ab", DOWN, raised_by("")), "ci.quorum = 1")
    assert court.exit_code() == 0
    assert court.exit_code("--min-reviews", "2") == 3
    assert court.exit_code("--min-vendors", "2") == 3


def test_a_block_outranks_an_incomplete_review(court):
    court.seat(but("review", "bc", DOWN, raised_by("a")))
    outcome = court.review("--ci")["outcome"]
    assert (outcome["exit_code"], outcome["complete"]) == (1, False)


@pytest.mark.parametrize(
    "fault", [DOWN, Reply(status=429), Reply("It is fine."), Reply('{"verdicts": []}')]
)
def test_a_failed_verifier_is_replaced_and_without_one_the_review_is_incomplete(court, fault):
    court.seat(but("verify", "abc", fault, raised_by("a")))
    report = court.review("--ci")
    assert report["outcome"]["exit_code"] == 3
    assert report["findings"][0]["claim"] == BUG["claim"]
    court.seat(but("verify", "ab", fault, raised_by("a")))
    assert court.exit_code() == 1


def test_a_verifier_that_skips_findings_is_asked_for_the_rest(court):
    other = BUG | {"quote": "def last(items):", "claim": "Nothing exports this name"}

    def one_at_a_time(call):
        if call.phase != "verify":
            return raised_by("a", [BUG, other])(call)
        if call.model != "a":
            return DOWN
        return Reply(json.dumps([{"id": call.finding_ids[0], "status": "unsupported"}]))

    court.seat(one_at_a_time)
    assert court.exit_code() == 0


def test_an_unsupported_finding_is_not_published(court):
    court.seat(raised_by("a", status="unsupported"))
    report = court.review("--ci")
    assert (report["outcome"]["verdict"], report["findings"]) == ("APPROVE", [])
    assert report["consensus"][0]["bucket"] == "rejected"
    assert court.asked("verdict") == []
    court.seat(raised_by("a", status="unsupported"), "ci.ignore_unverified = false")
    assert court.exit_code() == 1


def test_one_verifier_cannot_dismiss_what_the_whole_panel_found(court):
    court.seat(raised_by("abc", status="unsupported"))
    report = court.review("--ci")
    assert report["consensus"][0]["verification_status"] == "needs_human_decision"
    assert report["outcome"]["exit_code"] == 1
    assert court.asked("debate") == []


@pytest.mark.parametrize("flag", ["--no-verify", "--auto"])
def test_findings_block_without_verification(court, flag):
    court.seat(raised_by("a"))
    assert court.exit_code(flag) == 1
    assert court.asked("verify") == []


def test_votes_reject_a_finding_only_where_nobody_verifies(court):
    court.seat(but("debate", "bc", votes("disagree"), raised_by("a")))
    assert court.exit_code() == 1
    assert court.exit_code("--auto", "--rounds", "2") == 1
    assert court.exit_code("--no-verify") == 0


@pytest.mark.parametrize("chair", [DOWN, Reply('{"verdict": "APPROVE", "summary": "Fine."}')])
def test_the_chair_cannot_approve_a_block(court, chair):
    court.seat(but("verdict", "a", chair, raised_by("a")))
    assert court.review()["outcome"]["verdict"] == "REQUEST CHANGES"


def test_the_vote_decides_when_asked_and_leaves_the_gate_alone(court):
    court.seat(raised_by("a", [BUG | {"severity": "minor"}]), "rounds = 1")
    assert court.review()["outcome"]["verdict"] == "REQUEST CHANGES"
    assert court.review("--decision", "VOTE")["outcome"]["verdict"] == "APPROVE"
    assert court.exit_code("--decision", "vote", "--fail-on", "Minor, major") == 1


@pytest.mark.parametrize(
    ("settings", "tables"),
    [
        ('pre_existing = "ignore"', ""),
        ("demote_local_only = true", ""),
        ("", '[[path]]\nmatch = "*.py"\nfail_on = ["info"]'),
    ],
)
def test_settings_that_lower_a_finding(court, settings, tables):
    script = raised_by("a", [BUG | {"origin": "pre_existing"}])
    court.seat(script)
    assert court.exit_code() == 1
    court.seat(script, settings, tables=tables)
    report = court.review("--ci")
    assert (report["outcome"]["exit_code"], len(report["findings"])) == (0, 1)


def test_a_failed_shard_lists_its_files(court):
    court.repo.commit({f"f{n}.py": f"name_{n} = 1\n" * 40 for n in range(4)})
    court.seat(lambda call: DOWN if "name_2" in call.text else raised_by("")(call))
    report = court.review("--chunk", "--max-diff-bytes", "700")
    assert report["outcome"]["exit_code"] == 3
    assert [c["path"] for c in report["coverage"] if c["status"] == "unreviewed"] == ["f2.py"]
    refused = court.run("--max-diff-bytes", "700")
    assert (refused.exit_code, "--chunk" in refused.stderr) == (2, True)


@pytest.mark.parametrize("flag", ["--total-timeout", "--phase-timeout"])
def test_a_time_limit_ends_a_server_that_drips(court, flag):
    court.seat(lambda call: Reply('{"findings": []}', drip=0.2))
    report = court.review(flag, "1")
    assert report["outcome"]["exit_code"] == 3
    assert flag[2:].replace("-", "_") in " ".join(report["outcome"]["reasons"])


def test_a_slow_juror_is_left_behind_at_its_timeout(court):
    def script(call):
        time.sleep(8 if call.model == "c" else 0)
        return raised_by("")(call)

    court.seat(script)
    court.config.write_text(court.config.read_text() + "timeout = 1\n")
    report = court.review("--ci")
    assert report["outcome"]["exit_code"] == 0
    assert "timed out after 1 s" in json.dumps(report)


@pytest.mark.parametrize("files", [{}, {"poetry.lock": "x = 1\n"}])
def test_nothing_to_review_needs_no_key(repo, impanel, files):
    repo.commit({"a.py": "a = 1\n"})
    repo.commit(files)
    result = impanel("--commit", "HEAD", "--ci")
    assert result.exit_code == 0
    assert "nothing was reviewed" in result.stdout.lower()


def test_analysers_alone_pass_ci_only_where_the_file_asks_for_them(court, impanel):
    keyless = impanel("--commit", "HEAD")
    assert keyless.exit_code == 0
    assert "analysers" in keyless.stdout.split("\n")[0]
    assert "APPROVE" not in keyless.stdout
    assert impanel("--commit", "HEAD", "--ci").exit_code == 3
    court.config.write_text(ANALYSERS)
    assert court.review("--ci")["outcome"] | {"reasons": []} == {
        "verdict": "COMMENT",
        "complete": True,
        "exit_code": 0,
        "reasons": [],
    }


def test_analysers_make_up_no_quorum_and_no_model_dismisses_them(court):
    court.seat(lambda call: DOWN, tables=ANALYSERS)
    assert court.exit_code() == 3
    court.repo.commit({"b.py": "print(undefined_name)\n"})
    court.seat(raised_by("", status="unsupported"), tables=ANALYSERS)
    assert court.exit_code() == 1
    assert "Undefined name" in court.sent("review")
    assert court.asked("verify") == []


def test_scripted_jurors_never_pass_a_gate(court):
    court.repo.commit({"b.py": "b = 1\n"})
    assert court.review("--mock")["outcome"]["verdict"] == "COMMENT"
    assert court.exit_code("--mock") == 3
    assert court.model.calls == []


def test_a_change_does_not_set_its_own_gate(court, impanel):
    court.seat(raised_by("a", [BUG | {"file": "new.py"}]))
    strict = court.config.read_text()
    court.repo.commit({"jury.toml": strict})
    assert impanel("--commit", "HEAD", "--ci").exit_code == 3
    lax = strict.replace("[jury]", '[jury]\nci.fail_on = ["info"]')
    court.repo.commit({"jury.toml": lax, "new.py": f"def f(items):\n    {BUG['quote']}\n"})
    result = impanel("--commit", "HEAD", "--ci")
    assert (result.exit_code, "differs from the merge base" in result.stdout) == (1, True)
    diff = court.repo.git("show", "HEAD") + "\n"
    assert impanel("--diff-file", "-", "--ci", input=diff).exit_code == 3


@pytest.mark.parametrize(("status", "left"), [("verified", "critical"), ("unsupported", "minor")])
def test_an_analysers_lesser_finding_joins_a_models_only_if_that_stands(court, status, left):
    query = """db.execute(f"SELECT * FROM t WHERE a = '{a}'")"""
    court.repo.commit({"q.py": f"def find(db, a):\n    return {query}\n"})
    injection = BUG | {"file": "q.py", "quote": query, "claim": "SQL injection through a"}
    court.seat(raised_by("a", [injection], status), tables=ANALYSERS)
    assert [finding["severity"] for finding in court.review()["findings"]] == [left]


def test_a_change_does_not_rewrite_its_own_juror(court):
    juror = '[[agent]]\nname = "a"\nvendor = "cli"\ncommand = "sh"\nextra_args = ["juror.sh"]\n'
    court.config.write_text(juror)
    court.repo.commit({"juror.sh": "echo []\n"})
    edited = court.run("--ci")
    assert (edited.exit_code, "edits juror.sh" in edited.stderr) == (3, True)
    court.repo.commit({"b.py": "b = 1\n"})
    assert court.exit_code() == 0
