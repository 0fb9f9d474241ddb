"""Nothing is paid for twice."""

import json
import random
import signal
import sqlite3
import stat
import subprocess
import threading
import time
from pathlib import Path

import pytest

from impanel import review
from impanel.domain.events import Finished
from tests.support.court import AFTER, raised_by
from tests.support.killing import Killer
from tests.support.programs import IMPANEL
from tests.support.scripted_model import Reply


@pytest.fixture
def journal(tmp_path, monkeypatch):
    monkeypatch.setenv("JURY_CACHE_DIR", str(tmp_path / "state"))
    return tmp_path / "state/journal.sqlite3"


def failing_to_verify(call):
    return Reply(status=500) if call.phase == "verify" else raised_by("a")(call)


def test_a_killed_run_resumes_to_the_same_report(court, tmp_path):
    killer = Killer(court.model, raised_by("ab"), court.arguments("--ci"), tmp_path, delay=0.2)
    moments = random.Random(5)
    trials = [killer.trial(number, moments.random()) for number in range(5)]
    assert killer.reference["outcome"]["exit_code"] == 1
    assert [(trial.same_report, trial.paid_twice) for trial in trials] == [(True, 0)] * 5


def test_the_same_command_finishes_an_incomplete_run(court):
    court.seat(failing_to_verify)
    stopped = court.review("--ci")
    court.seat(raised_by("a"))
    court.model.calls.clear()
    finished = court.review("--ci")
    assert (finished["run_id"], finished["outcome"]["exit_code"]) == (stopped["run_id"], 1)
    assert [call.phase for call in court.model.calls] == ["verify", "verdict"]


def test_resume_alone_repeats_the_runs_own_flags_and_refuses_another_change(court, impanel):
    court.seat(failing_to_verify)
    run = court.review("--ci")["run_id"]
    court.seat(raised_by("a"))
    assert impanel("review", "--resume", run[:6]).exit_code == 1
    calls = len(court.model.calls)
    assert impanel("--resume", run).exit_code == 1
    assert len(court.model.calls) == calls
    court.repo.commit({"b.py": "b = 1\n"})
    moved = impanel("--resume", run)
    assert (moved.exit_code, "another change" in moved.stderr) == (2, True)
    assert impanel("--resume", "nothing").exit_code == 2


def test_finished_runs_answer_only_with_cache_and_only_for_the_same_content(court, impanel):
    court.seat(raised_by("a"))
    first = court.review()
    calls = len(court.model.calls)
    court.review()
    assert len(court.model.calls) == 2 * calls
    cached = court.review("--cache")
    assert (len(court.model.calls), cached["findings"]) == (2 * calls, first["findings"])
    assert cached["cost"]["input_tokens"] == 0
    assert impanel("cache", "clear").exit_code == 0
    court.review("--cache")
    assert len(court.model.calls) == 3 * calls
    court.repo.write({"items.py": AFTER["items.py"] + "x = 1\n"})
    court.repo.git("commit", "-qa", "--amend", "--no-edit")
    court.review("--cache")
    assert court.asked("review").count("a") == 4


def test_runs_are_listed_shown_replayed_and_pruned(court, impanel, journal):
    court.seat(raised_by("a"))
    report = court.review()
    run, calls = report["run_id"], len(court.model.calls)
    assert stat.S_IMODE(journal.stat().st_mode) == 0o600
    assert stat.S_IMODE(journal.parent.stat().st_mode) == 0o700
    assert run in impanel("runs", "list").stdout
    assert json.loads(impanel("runs", "show", run, "--format", "json").stdout) == report
    assert "Debate" in impanel("replay").stdout
    assert len(court.model.calls) == calls
    assert impanel("runs", "prune").stdout == "Pruned 0 runs.\n"
    assert impanel("runs", "prune", "--older-than", "0").stdout == "Pruned 1 run.\n"
    assert impanel("runs", "show", run).exit_code == 2


def garbage(journal):
    journal.write_bytes(b"not a database" * 100)


def unwritable(journal):
    journal.unlink()
    journal.mkdir()


def newer(journal):
    with sqlite3.connect(journal) as database:
        database.execute("UPDATE format SET version = 99")


def rotten(journal):
    with sqlite3.connect(journal) as database:
        database.execute("UPDATE answers SET body = x'00'")


@pytest.mark.parametrize("damage", [garbage, unwritable, newer, rotten])
def test_a_damaged_journal_costs_a_warning_and_not_the_review(court, journal, damage):
    court.seat(raised_by("a"))
    court.review()
    damage(journal)
    result = court.run("--ci", "--cache", "--quiet")
    assert result.exit_code == 1
    assert result.stderr.count("goes on without it") == 1


def test_the_first_format_still_opens(impanel, journal):
    journal.parent.mkdir()
    with sqlite3.connect(journal) as database:
        database.executescript((Path(__file__).parent / "format-1.sql").read_text())
    [run] = json.loads(impanel("runs", "list", "--format", "json").stdout)
    report = json.loads(impanel("runs", "show", run["run_id"], "--format", "json").stdout)
    assert (report["outcome"]["verdict"], len(report["findings"])) == ("REQUEST CHANGES", 1)


@pytest.mark.parametrize(
    ("stop", "shell"),
    [(signal.SIGINT, ""), (signal.SIGTERM, ""), (signal.SIGTERM, "trap '' INT;")],
)
def test_an_interrupt_exits_130_and_leaves_no_child(court, tmp_path, stop, shell):
    noted = tmp_path / "pid"
    arguments = json.dumps(["-c", f"sleep 100 & echo $! > {noted}; wait"])
    court.config.write_text(
        f'[[agent]]\nname = "a"\nvendor = "cli"\ncommand = "sh"\nextra_args = {arguments}\n'
    )
    command = ["sh", "-c", f'{shell} exec "$@"', "sh", IMPANEL, *court.arguments()]
    process = subprocess.Popen(command, stderr=subprocess.PIPE)
    while not (noted.exists() and noted.read_text().strip()):
        assert process.poll() is None
        time.sleep(0.05)
    process.send_signal(stop)
    assert b"Traceback" not in process.communicate()[1]
    assert process.returncode == 130
    state = subprocess.run(
        ["ps", "-o", "stat=", "-p", noted.read_text().strip()], capture_output=True
    )
    assert state.stdout.strip()[:1] in (b"", b"Z")


def test_several_processes_share_one_new_journal(journal):
    from impanel.journal import Journal, RunRow

    def begin(number):
        with Journal.open() as opened:
            opened.begin(RunRow.new(str(number % 4), "label", None))

    threads = [threading.Thread(target=begin, args=(number,)) for number in range(16)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    with Journal.open() as opened:
        assert sorted(row.key for row in opened.runs()) == list("0123")


def test_a_finished_review_is_delivered_again_though_no_juror_is_ready(court):
    def lose_the_report(event):
        if isinstance(event, Finished):
            raise OSError("the disk is full")

    arguments = {"commit": "HEAD", "config": court.config}
    court.seat(raised_by(""), each_agent="price = { input = 1, output = 1 }")
    with pytest.raises(OSError, match="the disk is full"):
        review(**arguments, observe=lose_the_report)
    court.model.shutdown()
    court.model.server_close()
    assert court.review("--strict")["outcome"]["complete"]
