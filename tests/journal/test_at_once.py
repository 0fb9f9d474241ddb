"""Identical runs at once take turns, so each call is made once."""

import asyncio
import json
import signal
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

import impanel
from impanel.domain.calls import Usage
from impanel.domain.events import Notice
from impanel.journal import Journal, RunRow, Spend, lease, open_run
from tests.support.court import raised_by
from tests.support.postgresql import running_postgresql
from tests.support.programs import IMPANEL

pytestmark = pytest.mark.xdist_group("postgresql")


@pytest.fixture(scope="module")
def server():
    with running_postgresql() as running:
        yield running


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, monkeypatch):
    if request.param == "postgresql":
        monkeypatch.setenv("IMPANEL_DATABASE_URL", request.getfixturevalue("server").new_database())


class Race:
    """The models answer only once `go` is set."""

    def __init__(self, court):
        self.court, self.processes = court, []
        self.asked, self.go = threading.Event(), threading.Event()
        court.seat(self._answer)

    def _answer(self, call):
        self.asked.set()
        self.go.wait(120)
        return raised_by("a")(call)

    def start(self, *flags):
        command = [IMPANEL, *self.court.arguments("--ci", *flags)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.processes.append(subprocess.Popen(command, text=True, **pipes))
        return self.processes[-1]

    def holder_and_waiter(self, *flags):
        holder = self.start(*flags)
        assert self.asked.wait(120)
        waiter = self.start(*flags)
        assert any("Waiting for run" in line for line in waiter.stderr)
        return holder, waiter

    @property
    def most_repeats(self):
        return max(Counter(json.dumps(call.body) for call in self.court.model.calls).values())


@pytest.fixture
def race(court):
    yield (made := Race(court))
    made.go.set()
    for process in made.processes:
        with process:
            process.kill()


def report_of(process):
    report = json.loads(process.stdout.read())
    assert (process.wait(), report["outcome"]["complete"]) == (1, True)
    return report


@pytest.mark.parametrize("flags", [[], ["--cache"]])
def test_two_processes(race, database, flags):
    both = race.holder_and_waiter(*flags)
    race.go.set()
    first, second = map(report_of, both)
    assert (race.most_repeats, first["findings"]) == (1, second["findings"])
    assert first["cost"]["input_tokens"] > second["cost"]["input_tokens"] == 0
    with Journal.open() as journal:
        assert [run.finished for run in journal.runs()] == [True]


def test_three_threads(race, court, database):
    waiting = threading.Barrier(2, race.go.set)

    def observe(event):
        if isinstance(event, Notice) and "Waiting" in event.text:
            waiting.wait(120)

    def review(_):
        return impanel.review(commit="HEAD", config=court.config, ci=True, observe=observe)

    with ThreadPoolExecutor(3) as threads:
        assert [it.outcome.exit_code for it in threads.map(review, range(3))] == [1, 1, 1]
    assert race.most_repeats == 1


def test_a_killed_holder_blocks_nobody(race, database):
    holder, waiter = race.holder_and_waiter()
    holder.kill()
    holder.wait()
    race.go.set()
    assert len(report_of(waiter)["findings"]) == 1


def test_a_waiter_can_be_interrupted_and_keeps_its_time_limit(race, court):
    holder, waiter = race.holder_and_waiter()
    waiter.send_signal(signal.SIGINT)
    assert (waiter.wait(), "Traceback" in waiter.stderr.read()) == (130, False)
    hurried = court.review("--ci", "--total-timeout", "1")
    assert "total_timeout" in str(hurried["outcome"]["reasons"])
    race.go.set()
    report_of(holder)
    assert race.most_repeats == 1


def opened():
    return open_run(RunRow.new("key", "a change", None), pytest.fail)


def test_a_lease_is_kept_while_it_is_renewed_and_no_longer(database, monkeypatch):
    monkeypatch.setattr(lease, "LEASE_SECONDS", 1.5)
    with opened() as run, Journal.open() as journal:
        first, second, third = (lease.Lease(journal, run.id) for _ in range(3))
        assert first.take()
        time.sleep(2)
        assert not second.take()
        first._released.set()  # as if its process had frozen
        time.sleep(2)
        assert second.take()
        first.release()
        assert not third.take()
        second.release()


def test_waiting_leaves_the_event_loop_free_and_brings_the_others_cost(database):
    waits = asyncio.Event()

    async def hold():
        with opened() as run:
            for _ in "outer", "nested":
                await run.wait_for_turn(float("inf"), pytest.fail)
            await waits.wait()
            run.record_spend(Spend("one", run.id, "a", "review", Usage(usd=Decimal(2))))

    async def follow():
        with opened() as run:
            await run.wait_for_turn(float("inf"), waits.set)
            return run.row.usd

    async def both():
        return await asyncio.gather(hold(), follow())

    assert asyncio.run(both()) == [None, 2]
