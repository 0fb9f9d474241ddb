"""The journal on the real PostgreSQL, where a fleet's workers share it."""

import subprocess
import sys
import time
from decimal import Decimal

import psycopg
import pytest

from impanel.domain.calls import Usage
from impanel.journal import Journal, JournalError, RunRow, Spend
from tests.support.court import raised_by
from tests.support.postgresql import running_postgresql
from tests.support.scripted_model import Reply

pytestmark = pytest.mark.xdist_group("postgresql")

SPENDER = """
import os, sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from impanel.domain.calls import Usage
from impanel.journal import Journal, RunRow, Spend

def spend(n):
    with Journal.open() as journal:
        run = journal.begin(RunRow.new("same key", "a change", None))
        spend = Spend(f"{os.getpid()}-{n}", run.id, "a", "review", Usage(usd=Decimal("0.01")))
        return journal.record_spend(spend, total_cap=Decimal(1))

sys.stdin.read()
print(sum(ThreadPoolExecutor(4).map(spend, range(60))))
"""


@pytest.fixture(scope="module")
def server():
    with running_postgresql() as running:
        yield running


@pytest.fixture(autouse=True)
def url(server, monkeypatch):
    monkeypatch.setenv("IMPANEL_DATABASE_URL", made := server.new_database())
    return made


def test_a_review_resumes_from_it_and_the_commands_read_it(court, home):
    script = raised_by("ab")
    court.seat(lambda call: Reply(status=400) if call.phase == "verify" else script(call))
    assert court.exit_code() == 3
    court.seat(script)
    report = court.review("--ci")
    assert report["outcome"]["exit_code"] == 1
    assert court.asked("review") == ["a", "b", "c"]
    assert not list(home.rglob("*.sqlite3"))

    [line] = court.impanel("runs", "list").stdout.splitlines()
    assert "one past the end" in court.impanel("runs", "show", line[:6]).stdout
    assert court.impanel("cache", "clear").exit_code == 0
    assert "1 run" in court.impanel("runs", "prune", "--older-than", "0").stdout


def test_processes_that_start_together_share_one_run_and_one_cap():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    spenders = [subprocess.Popen([sys.executable, "-c", SPENDER], **pipes) for _ in range(3)]
    for spender in spenders:
        spender.stdin.close()
    assert sum(int(spender.stdout.read()) for spender in spenders) == 100
    with Journal.open() as journal:
        [run] = journal.runs()
        assert run.usd == journal.total() == 1


def test_amounts_and_texts_come_back_as_they_went_in():
    label, usd = "100% of 'it'? ünï %s", Decimal("12345.000000001")
    with Journal.open() as journal:
        run = journal.begin(RunRow.new("key", label, None))
        journal.record_spend(Spend("one", run.id, "a", "review", Usage(usd=Decimal(99_999))))
        journal.record_spend(Spend("one", run.id, "a", "review", Usage(usd=usd)))
        journal.put(run.id, "note", "\0 is kept")
        assert (journal.find(run.id).label, journal.find(run.id).usd) == (label, usd)
        assert journal.get(run.id, "note", str) == "\0 is kept"
        assert journal.prune(time.time() + 1) == 1 and journal.total() == usd


def test_a_process_keeps_one_connection_and_outlives_a_restart(server, url):
    journals = [Journal.open() for _ in range(5)]
    journals[0].close()
    with psycopg.connect(url) as own:
        here = "SELECT COUNT(*) FROM pg_stat_activity WHERE datname = current_database()"
        assert own.execute(here).fetchone() == (2,)
    server.stop()
    try:
        with pytest.raises(JournalError, match="PostgreSQL"):
            journals[1].total()
    finally:
        server.start()
    assert journals[1].total() == 0


def test_no_model_is_asked_while_it_is_out_of_reach(court, monkeypatch, closed_port):
    password = "made-up-" + "password"
    away = f"postgresql://impanel:{password}@127.0.0.1:{closed_port}/journal"
    monkeypatch.setenv("IMPANEL_DATABASE_URL", away)
    result = court.run("--ci")
    assert result.exit_code == 2 and "cannot be reached" in result.stderr
    assert password not in result.stderr and not court.model.calls
