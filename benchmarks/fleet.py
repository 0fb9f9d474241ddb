"""Does a fleet lose no event, keep its memory flat, and go faster with a second worker?

Signed webhooks for distinct pull requests of one repository are posted in one burst to `impanel
serve`, on the real Temporal (its development server) and PostgreSQL. The forge is the tests' GitLab
fake, served by real git. Three scripted jurors take `--seconds` for each call. They approve, which
is three calls at once; with `--buggy` they find a bug, which takes all four phases. The time runs
from the first event to the last verdict, first with one worker and then with two, each time with a
new journal and no clones. An event is lost unless its pull request ends with exactly one summary
and its verdict as status. Memory is the largest worker's resident size after each fifth of the
reviews; CPU time includes child processes, such as git. Linux only.
"""

import argparse
import os
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import quantiles

import psycopg

from impanel.domain.calls import Usage
from impanel.journal import Journal, Spend
from impanel.journal.database import Database
from tests.support.court import BEFORE
from tests.support.fake_forge import Ticket
from tests.support.fake_gitlab import FakeGitLab
from tests.support.fleet import Fleet, finds_the_bug, pushed, release
from tests.support.postgresql import running_postgresql
from tests.support.repo import Repo
from tests.support.scripted_model import ScriptedModel, agreeable
from tests.support.temporal import running_temporal

SENDERS = 4
PATIENCE = 120  # seconds without a verdict, after which the rest count as lost


def open_pulls(forge: FakeGitLab, folder: Path, how_many: int) -> None:
    repo = Repo(folder)
    base = repo.commit(BEFORE)
    forge.push(repo)
    stream = ""
    for number in range(1, how_many + 1):
        stream += f"commit {forge.pull_ref.format(number)}\n"
        stream += f"committer Test <test@example.com> 0 +0000\ndata 3\nAdd\nfrom {base}\n"
        for path, text in release(number).items():
            stream += f"M 644 inline {path}\ndata {len(text)}\n{text}\n"
    subprocess.run(["git", "fast-import", "--quiet"], input=stream.encode(), cwd=forge.bare)
    heads = forge.git("rev-parse", *map(forge.pull_ref.format, range(1, how_many + 1))).split()
    forge.git("pack-refs", "--all")
    for number, head in enumerate(heads, 1):
        forge.tickets[number] = Ticket(number, "Add last", head=head, base=base, versions=[head])


def _stat(pid: int) -> list[str]:
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()


def cpu_seconds(pid: int) -> float:
    """Its own, its ended children's, and its living children's."""
    living = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    ticks = sum(int(field) for each in (pid, *living) for field in _stat(each)[11:15])
    return ticks / os.sysconf("SC_CLK_TCK")


def megabytes(pid: int) -> int:
    return int(_stat(pid)[21]) * os.sysconf("SC_PAGESIZE") // 10**6


def journal_bytes(url: str) -> int:
    with psycopg.connect(url) as connection:
        return connection.execute("SELECT pg_database_size(current_database())").fetchone()[0]


def bookings_a_second(url: str, how_many: int = 300) -> float:
    """The journal's heaviest transaction. All workers take turns, so this bounds a whole fleet."""
    journal, began = Journal(Database.postgresql(url)), time.monotonic()
    for number in range(how_many):
        journal.record_spend(Spend(str(number), "run", "juror", "review", Usage()))
    return how_many / (time.monotonic() - began)


def has_its_review(forge: FakeGitLab, pull: Ticket) -> bool:
    verdict = "failure" if forge.threads(pull.number) else "success"
    return len(forge.comments(pull.number)) == 1 and forge.status(pull.head) == verdict


def trial(fleet: Fleet, forge: FakeGitLab, model, servers, workers: int, concurrency: int) -> float:
    def send(ticket: Ticket) -> float:
        began = time.monotonic()
        fleet.send(pushed("gitlab", ticket.number, ticket.head))
        return time.monotonic() - began

    def verdicts() -> int:
        return len({commit for commit, state in forge.checks if state in ("success", "failed")})

    fleet.serve()
    started = fleet.workers(workers, f"--concurrency={concurrency}")
    tickets, url = list(forge.tickets.values()), fleet.env["IMPANEL_DATABASE_URL"]
    parts = {"workers": started, "serve": [fleet.server], **servers}
    before = {name: sum(cpu_seconds(it.pid) for it in part) for name, part in parts.items()}
    empty, load, began = journal_bytes(url), os.getloadavg()[0], time.monotonic()
    with ThreadPoolExecutor(SENDERS) as senders:
        waits = list(senders.map(send, tickets))
    burst, memory, done, progress = time.monotonic() - began, [], 0, time.monotonic()
    while done < len(tickets) and time.monotonic() < progress + PATIENCE:
        time.sleep(0.1)
        if (now := verdicts()) > done:
            done, progress = now, time.monotonic()
        while len(memory) < 5 * done // len(tickets):
            memory.append(max(megabytes(worker.pid) for worker in started))
    seconds = time.monotonic() - began
    time.sleep(1)  # for the last workflows to end
    cpu = {name: sum(cpu_seconds(it.pid) for it in parts[name]) - before[name] for name in parts}
    whole = sum(has_its_review(forge, ticket) for ticket in tickets)
    api = [request for request in forge.requests if not request.is_git]
    each, percentiles = 1 / len(tickets), quantiles(waits, n=100)
    print(
        f"workers={workers} concurrency={concurrency} events={len(tickets)} "
        f"lost={len(tickets) - whole} seconds={seconds:.1f} "
        f"load_before={load:.1f} load_after={os.getloadavg()[0]:.1f}\n"
        f"  webhook: per_second={len(tickets) / burst:.0f} "
        f"median_ms={percentiles[49] * 1000:.0f} p99_ms={percentiles[98] * 1000:.0f}\n"
        f"  memory_mb: worker={','.join(map(str, memory))} serve={megabytes(fleet.server.pid)}\n"
        f"  each review: model_calls={len(model.calls) * each:.2f} "
        f"forge_requests={len(api) * each:.1f} forge_writes={len(forge.writes) * each:.1f} "
        f"journal_kb={(journal_bytes(url) - empty) * each / 1000:.1f}\n"
        f"  cpu_ms for each review:",
        *(f"{name}={used * each * 1000:.0f}" for name, used in cpu.items()),
        flush=True,
    )
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=500)
    parser.add_argument("--seconds", type=float, default=3, help="for each call of a model")
    parser.add_argument("--concurrency", type=int, default=6, help="of each worker")
    parser.add_argument("--buggy", action="store_true")
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2])
    args = parser.parse_args()

    def slowly(call):
        time.sleep(args.seconds)
        return finds_the_bug(call) if args.buggy else agreeable(call, [])

    seconds = []
    with running_temporal() as temporal, running_postgresql(durable=True) as postgresql:
        servers = {"temporal": [temporal.process], "postgresql": [postgresql.process]}
        for workers in args.workers:
            env = {
                "TEMPORAL_ADDRESS": temporal.address,
                "TEMPORAL_NAMESPACE": temporal.new_namespace(),
                "IMPANEL_DATABASE_URL": postgresql.new_database(),
            }
            with (
                tempfile.TemporaryDirectory() as scratch,
                FakeGitLab(Path(scratch, "forge")) as forge,
                ScriptedModel(slowly) as model,
                Fleet(Path(scratch, "fleet"), env | forge.env) as fleet,
            ):
                open_pulls(forge, Path(scratch, "repo"), args.events)
                fleet.config.write_text(model.jury_toml())
                seconds.append(trial(fleet, forge, model, servers, workers, args.concurrency))
        bookings = bookings_a_second(postgresql.new_database())
    print(f"speed_up={seconds[0] / seconds[-1]:.2f} journal_transactions_a_second={bookings:.0f}")


if __name__ == "__main__":
    main()
