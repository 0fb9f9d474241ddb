import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from decimal import Decimal

import pytest

from impanel.domain.calls import Usage
from impanel.journal import Budget, Caps, Journal, OverBudget, RunRow, open_run
from tests.support.court import raised_by
from tests.support.scripted_model import Reply, Tokens

# A call costs $0.10, and may cost up to $1.
PRICED = "price = { input = 0, output = 1000 }\nmax_tokens = 1000"


def billed(script):
    def answer(call):
        reply = script(call)
        return Reply(reply.text, finish_reason=reply.finish_reason, tokens=Tokens(2000, 100))

    return answer


def test_the_ledger_counts_every_attempt(court):
    cut = [Reply("{", finish_reason="length")]
    court.seat(billed(lambda call: cut.pop() if cut else raised_by("")(call)), each_agent=PRICED)
    cost = court.review()["cost"]
    assert (cost["usd"], cost["output_tokens"]) == (pytest.approx(0.4), 400)
    with Journal.open() as journal:
        assert journal.total() == Decimal("0.4")


@pytest.mark.parametrize(
    ("flags", "tables"),
    [
        (["--max-cost", "1.25"], ""),
        (["--max-cost", "9"], "[safety]\nmax_cost_per_plan = 1.25"),
        ([], "[safety]\nmax_total_cost = 1.25"),
    ],
)
def test_a_cap_stops_the_work_and_also_binds_the_resumed_run(court, flags, tables):
    court.seat(billed(raised_by("a")), each_agent=PRICED, tables=tables)
    for _ in range(2):
        report = court.review("--ci", *flags)
        assert report["outcome"]["exit_code"] == 3
        assert "cost limit" in " ".join(report["outcome"]["reasons"])
        assert [call.phase for call in court.model.calls] == ["review"] * 3
    court.seat(billed(raised_by("a")), each_agent=PRICED)
    assert court.exit_code() == 1
    assert court.asked("review") == ["a", "b", "c"]


def test_the_total_spans_runs_and_survives_pruning(court, impanel):
    court.seat(billed(raised_by("")), each_agent=PRICED, tables="[safety]\nmax_total_cost = 1.25")
    assert court.exit_code() == 0
    impanel("runs", "prune", "--older-than", "0")
    assert court.exit_code() == 3
    assert len(court.model.calls) == 3


def test_under_a_cap_a_model_without_a_price_is_refused(court, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up")
    court.config.write_text(court.model.jury_toml(vendor="openai-api"))
    result = court.run("--max-cost", "5")
    assert (result.exit_code, "price" in result.stderr, court.model.calls) == (2, True, [])


def test_an_estimate_sends_nothing_and_is_not_exceeded(court):
    court.seat(billed(raised_by("a")), each_agent=PRICED)
    estimate = json.loads(court.run("--estimate").stdout)
    assert (court.model.calls, estimate["calls"], estimate["usd"]) == ([], 10, 10)
    assert "worst case" in court.run("--estimate", "--format", "markdown").stdout
    assert court.review()["cost"]["usd"] <= estimate["usd"] <= estimate["worst_case_usd"]


def test_the_total_holds_across_runs_that_spend_at_once():
    async def spend(budget):
        with suppress(OverBudget):
            while True:
                reserved = await budget.reserve("a", "review", Decimal("0.03"))
                await asyncio.sleep(0.001)
                budget.settle(reserved, Usage(usd=Decimal("0.02")))

    async def run(number):
        with open_run(RunRow.new(str(number), "", None), pytest.fail) as opened:
            budget = Budget(opened, Caps(total=Decimal(1)))
            await asyncio.gather(*(spend(budget) for _ in range(5)))

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda number: asyncio.run(run(number)), range(6)))
    with Journal.open() as journal:
        assert Decimal("0.97") < journal.total() <= 1


def test_the_total_cap_is_not_kept_by_a_journal_that_cannot_be_read(court, tmp_path):
    (tmp_path / "journal.sqlite3").write_text("This is no database. " * 20)
    court.seat(billed(raised_by("")), each_agent=PRICED, tables="[safety]\nmax_total_cost = 9")
    result = court.run("--cache-dir", tmp_path)
    assert (result.exit_code, court.model.calls) == (2, [])
    assert "max_total_cost cannot be kept" in result.stderr
