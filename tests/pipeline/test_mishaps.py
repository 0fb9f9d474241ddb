"""What goes wrong around a review must cost neither its answers nor its exit code."""

import asyncio
import json
import os
import sqlite3
import subprocess
import threading
import zlib
from contextlib import closing

import pytest

from impanel.jurors.api.juror import ApiJuror
from impanel.jury.caller import Throttle
from tests.support.court import BUG, raised_by
from tests.support.programs import IMPANEL
from tests.support.repo import Repo
from tests.support.secrets import GITHUB_TOKEN, noise
from tests.support.wire import chat

ANALYSERS = '\n[[agent]]\nname = "checks"\nvendor = "analyser"\n'


@pytest.fixture
def command(court):
    """The real process, with the analysers alone and the streams that a test gives it."""
    court.config.write_text(ANALYSERS)

    def run(*flags, **streams):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        words = [IMPANEL, "--config", court.config, *(flags or ("--commit", "HEAD"))]
        done = subprocess.run(words, check=False, **streams)
        assert b"Traceback" not in (done.stderr or b"")
        return done.returncode

    return run


def test_a_reader_who_left_does_not_change_the_exit_code(command):
    reading, writing = os.pipe()
    os.close(reading)
    assert command(stdout=writing) == 0
    os.close(writing)


def test_closed_streams(command):
    assert command(preexec_fn=lambda: os.closerange(0, 3)) == 0
    assert command("--diff-file", "-", preexec_fn=lambda: os.close(0)) == 2


def test_only_a_report_that_cannot_be_written_is_an_error(command, court):
    with court.config.open() as read_only:
        assert command(stderr=read_only) == 0
        assert command(stdout=read_only) == 2
    assert command("-o", "x" * 300) == 2


def test_live_statements_on_an_ascii_stream(command, court):
    court.repo.commit({"é.py": "print(missing)\n"})
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert command("--commit", "HEAD", "--live", env=ascii_only) == 0


def test_a_folder_whose_name_is_not_utf_8(court, tmp_path, monkeypatch):
    odd = Repo(tmp_path / os.fsdecode(b"caf\xe9"))
    odd.commit({"a.txt": "a\n"})
    monkeypatch.chdir(odd.path)
    run = court.review()["run_id"]
    assert run in court.impanel("runs", "show", "--format", "json").stdout
    assert court.run("--resume", os.fsdecode(b"\xff")).exit_code == 2


@pytest.mark.parametrize("tokens", [10**30, -(10**8)])
def test_an_impossible_token_count_is_estimated(court, monkeypatch, tokens):
    true = chat.whole
    usage = {"prompt_tokens": tokens, "completion_tokens": 1, "total_tokens": tokens + 1}
    monkeypatch.setattr(chat, "whole", lambda *a: true(*a) | {"usage": usage})
    court.seat(raised_by(""), each_agent="price = { input = 1, output = 1 }")
    assert 0 < court.review()["cost"]["usd"] < 0.01


def test_a_fault_in_one_juror_is_one_failed_call(court, monkeypatch):
    true = ApiJuror.ask

    async def ask(self, *arguments):
        if self.seat.name == "c":
            raise KeyError("choices")
        return await true(self, *arguments)

    monkeypatch.setattr(ApiJuror, "ask", ask)
    court.seat(raised_by("ab"))
    result = court.run("--ci")
    assert (result.exit_code, json.loads(result.stdout)["outcome"]["complete"]) == (1, True)
    assert "KeyError" in result.stderr


def test_a_fault_in_the_built_in_checks_is_no_pass(court, monkeypatch):
    monkeypatch.setattr("impanel.analysers.analyser.find_leaks", lambda edit: 1 / 0)
    court.seat(raised_by(""), tables=ANALYSERS)
    outcome = court.review()["outcome"]
    assert outcome["exit_code"] == 3
    assert "ZeroDivisionError" in outcome["reasons"][0]


@pytest.mark.parametrize(
    "work", ["impanel.context.gather", "impanel.analysers.analyser.read_edits"]
)
def test_total_timeout_does_not_wait_for_reading(court, monkeypatch, work):
    released, waited_out = threading.Event(), []
    monkeypatch.setattr(work, lambda *_, **__: waited_out.append(not released.wait(30)))
    court.seat(raised_by(""), 'context.mode = "repo"', tables=ANALYSERS)
    assert court.exit_code("--total-timeout", "1") == 3
    assert not waited_out
    released.set()


@pytest.mark.parametrize("before", ["It uses ", "It uses\n"])
def test_a_secret_in_a_jurors_words_goes_no_further(court, tmp_path, before):
    court.seat(raised_by("a", [BUG | {"evidence": before + GITHUB_TOKEN}]))
    result = court.run("--live", "--ci", "--cache-dir", tmp_path)
    with closing(sqlite3.connect(tmp_path / "journal.sqlite3")) as journal:
        bodies = journal.execute("SELECT body FROM answers UNION SELECT body FROM records")
        stored = "".join(zlib.decompress(body).decode() for [body] in bodies)
    assert result.exit_code == 1
    assert GITHUB_TOKEN not in result.output + court.sent() + stored


def test_a_finding_never_repeats_a_secret_even_without_redaction(court):
    court.repo.commit({"keys.py": f'TOKEN = "{GITHUB_TOKEN}"\n'})
    court.config.write_text(ANALYSERS)
    result = court.run("--ci", "--no-redact", "--format", "markdown")
    assert result.exit_code == 1
    assert GITHUB_TOKEN not in result.output


def test_a_debate_lists_only_the_nearest_other_findings(court):
    lines = [f"{noise(n + 8)}\n" for n in range(40)]
    court.repo.commit({"a.txt": "".join(lines)})
    findings = [
        {"severity": "minor", "file": "a.txt", "quote": line, "claim": line} for line in lines
    ]
    court.seat(raised_by("a", findings))
    assert len(court.review()["consensus"]) == 40
    assert max(len(c.finding_ids) for c in court.model.calls if c.phase == "debate") == 24


def test_a_lowered_throttle_admits_fewer_calls():
    async def admitted():
        throttle, active, seen = Throttle(8), set(), []

        async def call(number):
            async with throttle.slot():
                active.add(number)
                seen.append(len(active))
                await asyncio.sleep(0)
                throttle.lower(sent=0)
                await asyncio.sleep(0)
                active.remove(number)

        await asyncio.gather(*map(call, range(30)))
        return seen

    seen = asyncio.run(admitted())
    assert (max(seen[:8]), max(seen[8:]), len(seen)) == (8, 4, 30)
