"""A stored record that is not understood never allows more than the record as it was written."""

import json
import sqlite3
import zlib
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from impanel import ImpanelError, Review
from impanel.config import ConfigError, TrustRequest
from impanel.fix import Evidence
from impanel.report import read_report
from tests.compatibility import internals
from tests.compatibility.mutation import (
    DROP,
    RENAME,
    changes,
    edited,
    mutants,
    mutated,
    places,
    repacked,
    unpacked,
)
from tests.compatibility.released import ROOT, RUNS, sample, stored
from tests.support.shop import DIVISION, INJECTION, fails

BLOCKED = "open-fixed-dismissed"
DAMAGE = {
    "renamed key": edited("findings.0.case.blocks", RENAME),
    "renamed list": edited("findings", RENAME),
    "dropped key": edited("findings.0.case.blocks", DROP),
    "dropped spend": edited("spend", DROP),
    "unknown value": edited("findings.0.fate", "waived"),
    "wrong type": edited("findings.0.case.blocks", "no"),
    "malformed id": edited("findings.0.case.id", "first"),
    "newer": lambda body: body.replace(" v1=", " v2=", 1),
    "no checksum": lambda body: repacked(body, unpacked(body), cut=-4),
    "cut short": lambda body: body[:400] + body[body.index("\n") :],
    "emptied": lambda body: "<!-- impanel:summary -->" + body[body.index("\n") :],
}


def summary(name):
    return sample(f"pulls/{name}.json")["comments"][0]


def force(review):
    """All in a review that decides whether a check passes."""
    return (
        (review.outcome.verdict, review.outcome.complete, review.conduct.detected),
        [(case.id, case.severity, case.blocks) for case in review.cases],
        [ballot.seat.kind for ballot in review.ballots],
    )


def damage(pull, how, *, threads=True):
    pull.comments[0].body = DAMAGE[how](pull.comments[0].body)
    if not threads:
        pull.host.tickets[pull.number].notes[:] = pull.comments
    return pull


@pytest.mark.parametrize("name", [BLOCKED, "marker-only", "incomplete", "scripted"])
@given(data=st.data())
def test_no_changed_key_makes_a_released_summary_pass(name, data):
    body = summary(name)
    *_, document = data.draw(mutants(unpacked(body)))
    before, after = (internals.recover_state(it) for it in (body, repacked(body, document)))
    assert not after.passes
    assert after.lost or after.blocking >= before.blocking
    if "have cost" in body:  # the text is rounded, and may lack the cost of a later question
        assert float(after.spent) >= float(body.split("have cost $")[1][:6]) - 0.00005


def test_a_marker_of_today_is_refused_with_any_key_dropped_renamed_or_added():
    record = internals.read_state(summary("overridden"))
    markers = {
        internals.read_state: internals.summary_marker(record),
        internals.read_thread: internals.thread_marker(record.findings[0]),
    }
    for read, body in markers.items():
        document = unpacked(body)
        assert read(repacked(body, document))
        for place, _ in places(document):
            if place[0] != "spend" or len(place) == 1:  # the keys under it are runs and jurors
                for change in (DROP, RENAME):
                    assert not read(repacked(body, mutated(document, place, change))), place
        assert not read(edited("waived", True)(body))


def test_no_changed_key_takes_the_block_from_a_released_thread():
    body = sample(f"pulls/{BLOCKED}.json")["threads"][0]["body"]
    document = unpacked(body)
    for change in changes(document):
        finding = internals.read_thread(repacked(body, mutated(document, *change)))
        assert finding is None or finding.blocks, change


@pytest.mark.parametrize("how", DAMAGE)
def test_a_damaged_summary_says_so_and_keeps_the_spend_and_ids_that_it_shows(how):
    record = internals.recover_state(DAMAGE[how](summary(BLOCKED)))
    assert (record.passes, record.head, str(record.spent), record.issued) == (
        False,
        "",
        "0.0339",
        3,
    )
    assert record.lost.endswith("Its text showed 1 blocking finding and a cost of $0.0339")


@pytest.mark.parametrize(("kind", "how"), [("github", "renamed key"), ("gitlab", "newer")])
def test_after_damage_all_is_reviewed_and_the_threads_keep_their_findings(pull, how):
    damage(pull.open(BLOCKED), how).model.answer.bugs = [DIVISION]
    result = pull.review()
    report = json.loads(result.stdout)
    assert (result.exit_code, pull.status) == (1, "failure")
    assert [it["claim"] for it in report["findings"]] == [INJECTION["claim"]]
    assert any(DIVISION["quote"] in call.text for call in pull.model.calls)
    assert "Earlier reviews spent $0.0339" in "".join(report["notes"])
    for told in (result.stderr, "".join(report["notes"]), pull.comments[0].body):
        assert "marker could not be read" in told
    assert pull.command("/impanel dismiss F1 It is escaped").exit_code == 0
    assert pull.status == "success"


def test_a_verdict_of_today_is_neither_repeated_nor_built_on_once_it_is_damaged(pull):
    pull.open("passing").model.answer.bugs = [INJECTION]
    for push in (False, True):
        pull.comments[0].body = DAMAGE["renamed list"](pull.comments[0].body)
        pull.host.tickets[pull.number].notes[:] = pull.comments
        if push:
            pull.push({"notes.txt": "A note\n"})
        assert (pull.review().exit_code, pull.status) == (1, "failure")


def test_damage_during_an_incremental_review_fails_the_check(pull):
    pull.open("passing").model.answer.bugs = [INJECTION]
    pull.push({"notes.txt": "A note\n"})
    pull.comments[0].body = "Nothing of ours"
    assert pull.run("review", "--ci", "--post").exit_code == 1
    pull.push({"notes.txt": "Another note\n"})

    def damage_it(call):
        pull.comments[1].body = DAMAGE["newer"](pull.comments[1].body)

    pull.model.answer.instead = damage_it
    assert (pull.review().exit_code, pull.status) == (3, "error")
    pull.model.answer.instead = lambda call: None
    assert pull.review().exit_code == 1


def test_only_a_complete_review_replaces_a_damaged_summary(pull):
    damage(pull.open(BLOCKED), "dropped key", threads=False).model.answer.instead = fails
    assert (pull.review().exit_code, pull.status) == (3, "error")
    pull.model.answer.instead = lambda call: None
    assert (pull.review().exit_code, pull.status) == (0, "success")
    assert "Its text showed 1 blocking finding" in pull.comments[0].body
    assert (pull.review().exit_code, pull.model.calls) == (0, [])


def test_after_damage_a_dismissal_passes_nothing_and_an_override_does(pull):
    result = damage(pull.open(BLOCKED), "newer").command("/impanel dismiss F1 It is escaped")
    assert (result.exit_code, pull.status) == (0, None)
    assert "marker could not be read" in result.stderr
    assert pull.command("/impanel override A hot fix").exit_code == 0
    assert pull.status == "success"


def test_a_damaged_thread_is_not_posted_again_and_is_still_settled(pull):
    thread = pull.open(BLOCKED).threads[0]
    thread.body = DAMAGE["newer"](thread.body)
    pull.push({"notes.txt": "A note\n"})
    assert (pull.review().exit_code, len(pull.threads)) == (1, 3)
    assert pull.command("/impanel dismiss F1 It is escaped").exit_code == 0
    assert "It is escaped" in thread.body


def test_a_damaged_thread_that_no_summary_knows_is_named(pull):
    thread = pull.open(BLOCKED).threads[0]
    thread.body = edited("case.blocks", RENAME)(thread.body)
    pull.host.tickets[pull.number].notes[:] = pull.threads
    assert "The marker in the comment on F1 could not be read" in pull.review().stderr
    assert "the comment on F1 could not be read" in pull.comments[0].body


def record(run, kind):
    [(body,)] = stored("SELECT body FROM records WHERE run = ? AND kind = ?", RUNS[run], kind)
    return body


def loaded(kind, document):
    with suppress(internals.JournalError):
        return internals.load(kind, zlib.compress(json.dumps(document).encode()))
    return None


[(ANSWER,)] = stored("SELECT body FROM answers WHERE key = 'served'")
JOURNALED = {
    "review": (Review, record("full", "review"), force),
    "waiting fix": (
        Evidence,
        record("waiting fix", "evidence"),
        lambda it: (
            it.outcome,
            it.approval,
            it.destination is None or it.destination.needs_approval,
        ),
    ),
    "delivered fix": (Evidence, record("delivered fix", "evidence"), lambda it: it.outcome),
    "answer": (internals.Reply, ANSWER, lambda it: [call.name for call in it.served]),
}


@pytest.mark.parametrize("name", JOURNALED)
def test_a_journaled_value_is_refused_with_any_key_dropped(name):
    kind, document, _ = JOURNALED[name]
    one_of_each = {
        tuple(it for it in place if isinstance(it, str)): place for place, _ in places(document)
    }
    assert loaded(kind, document)
    assert [it for it in one_of_each.values() if loaded(kind, mutated(document, it, DROP))] == []


@pytest.mark.parametrize("name", JOURNALED)
@given(data=st.data())
def test_a_journaled_value_with_a_changed_key_is_refused_or_allows_the_same(name, data):
    kind, document, allows = JOURNALED[name]
    _, change, mutant = data.draw(mutants(document))
    if value := loaded(kind, mutant):
        assert change not in (DROP, RENAME)
        assert allows(value) == allows(loaded(kind, document))


@given(st.integers(0, 1000), st.binary(max_size=3))
def test_damaged_bytes_in_the_journal_are_refused(at, noise):
    data = zlib.compress(json.dumps(JOURNALED["waiting fix"][1]).encode())
    with pytest.raises(internals.JournalError):
        internals.load(Evidence, data[:at] + noise)


def test_a_later_field_is_stored_only_if_it_is_set():
    kind, document, _ = JOURNALED["review"]
    review = loaded(kind, document)
    assert json.loads(zlib.decompress(internals.dump(review))) == document
    review = replace(review, files=(replace(review.files[0], recoded=True),))
    assert internals.load(kind, internals.dump(review)) == review


@pytest.mark.parametrize(
    ("place", "change"),
    [("destination.needs_approval", 0), ("outcome", "approved"), ("approval", RENAME), ("x", 1)],
)
def test_a_waiting_fix_that_is_not_understood_goes_nowhere(impanel, journal, shop, place, change):
    document = mutated(record("waiting fix", "evidence"), place, change)
    body = zlib.compress(json.dumps(document).replace(ROOT, str(shop.path)).encode())
    with closing(sqlite3.connect(journal)) as database, database:
        database.execute("UPDATE records SET body = ? WHERE kind = 'evidence'", [body])
    for command in (("approve",), ("apply",), ("fix", "--evidence")):
        result = impanel(*command, RUNS["waiting fix"])
        assert result.exit_code == 2 and "damaged, or a newer impanel" in result.stderr
    assert (shop.git("branch", "--list", "impanel/*"), shop.git("status", "--short")) == ("", "")


@pytest.mark.parametrize(
    "statement", ["UPDATE format SET version = 2", "UPDATE records SET body = 'text'"]
)
def test_a_journal_that_is_not_understood_is_refused_and_left_as_it_is(impanel, journal, statement):
    with closing(sqlite3.connect(journal)) as database:
        with database:
            database.execute(statement)
        before = list(database.iterdump())
        commands = (("runs", "show"), ("replay",), ("--resume",))
        for command in (
            *((*it, RUNS["full"]) for it in commands),
            ("approve", RUNS["waiting fix"]),
        ):
            result = impanel(*command)
            assert result.exit_code == 2 and "newer impanel" in result.stderr
        assert list(database.iterdump()) == before


@pytest.mark.parametrize("name", ["full", "pull", "incomplete", "issue"])
@settings(max_examples=150)
@given(data=st.data())
def test_a_report_with_a_changed_key_is_refused_or_has_the_same_force(name, data):
    document = sample(f"reports/{name}.json")
    *_, mutant = data.draw(mutants(document))
    with suppress(ImpanelError):
        assert force(read_report(json.dumps(mutant))) == force(read_report(json.dumps(document)))


@pytest.mark.parametrize(
    ("place", "change", "cause"),
    [
        ("report_version", 2, "another version"),
        ("report_version", True, "another version"),
        ("schema_version", "2.0", "another version"),
        ("consensus", {}, "wrong type"),
        ("consensus", [], "holds no finding that blocks"),
        ("consensus.0.blocks", False, "disagree"),
        ("consensus.0.blocks", "no", "wrong type"),
        ("consensus.0.representative.origin", RENAME, "origin: the key is missing"),
        ("reviewers.0.kind", DROP, "kind: the key is missing"),
        ("outcome.complete", DROP, "complete"),
        ("findings.0.severity", RENAME, "severity"),
    ],
)
def test_no_command_takes_a_report_that_is_not_understood(impanel, tmp_path, place, change, cause):
    file = tmp_path / "report.json"
    document = mutated(sample("reports/pull.json"), "subject.url", None)
    file.write_text(json.dumps(mutated(document, place, change)))
    for command in ("publish", "replay", "merge"):
        result = impanel(command, file)
        assert result.exit_code == 2 and cause in result.stderr, (command, result.stderr)


@pytest.mark.parametrize(
    "spoil", [lambda it: it.write_text("revoked"), lambda it: it.unlink() or it.mkdir()]
)
def test_a_trust_entry_that_is_not_understood_trusts_nothing_and_stays(trusted, shop, spoil):
    request = TrustRequest(
        Path(ROOT, "jury.toml"), (shop.path / "jury.toml").read_text(), ("checks",)
    )
    for entry in list(trusted.iterdir()):
        spoil(entry)
    before = [it.stat() for it in trusted.iterdir()]
    assert not internals.is_remembered("consent", "api.openai.com")
    with pytest.raises(ConfigError, match="needs your trust"):
        internals.require_trust(request, None, {})
    with pytest.raises(ConfigError, match="is not an empty file; remove it"):
        internals.trust(request.path, request.text)
    assert [it.stat() for it in trusted.iterdir()] == before


def hook(impanel, session, command):
    call = {"session_id": session, "tool_name": "Bash", "tool_input": {"command": command}}
    return impanel("guard", "hook", "--agent", "claude", input=json.dumps(call))


def with_a_changed_key(text):
    lines = [json.loads(line) for line in text.splitlines()]
    for place, change in changes(lines):
        yield "".join(f"{json.dumps(line)}\n" for line in mutated(lines, place, change))


def test_the_guard_forgets_no_power_whatever_is_changed_or_cut(impanel, guard_state):
    files = list(guard_state.glob("sessions/*"))
    [released] = [it for it in files if "gh issue view" in it.read_text()]
    assert [hook(impanel, "new", it).output for it in ("gh issue view 7", "cat .env")] == ["", ""]
    [today] = set(guard_state.glob("sessions/*")) - set(files)
    text = today.read_text()
    spoilt = [
        *(("read", released, it) for it in with_a_changed_key(released.read_text())),
        *(("new", today, it) for it in with_a_changed_key(text)),
        *(("new", today, text[:end]) for end in range(len(text))),
    ]
    for session, file, content in spoilt:
        file.write_text(content)
        result = hook(impanel, session, "git push")
        is_blocked = result.exit_code == 2 and "impanel guard reset" in result.stderr
        assert is_blocked or "rule_of_two" in result.stdout, content
        assert not is_blocked or file.read_text() == content


def test_cached_rules_that_are_not_understood_are_compiled_again(impanel, guard_state, home):
    (home / "config/impanel").mkdir(parents=True)
    (home / "config/impanel/jury.toml").write_text('[safety]\ndenied_tools = ["WebSearch"]\n')
    assert hook(impanel, "new", "cat .env").output == ""
    [cache] = guard_state.glob("rules/*")
    rules, _, *rest = json.loads(cache.read_text())
    for spoilt in ([rules, {"example.com": False}, *rest], [rules, ["example.com"], []]):
        cache.write_text(json.dumps(spoilt))
        assert "rule_of_two" in hook(impanel, "new", "curl https://example.com").stdout


@pytest.mark.parametrize("line", ['{"time": "2026', "[]", '{"verdict": "deny"}'])
def test_a_line_of_the_log_that_is_not_understood_is_shown(impanel, guard_state, line):
    (guard_state / "log.jsonl").write_text(f"{line}\n")
    assert "This line of the log is damaged" in impanel("guard", "log").stdout
