"""A run's progress as NDJSON, for another process. It holds no code and no juror's words."""

import os
import threading
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any, Self

from impanel.domain.errors import InputError
from impanel.domain.events import CallEnded, Event, Finished, Notice, Observer, Seated, ignore
from impanel.domain.phases import PHASES, Phase
from impanel.domain.review import Review, Seat, Statement
from impanel.report import panel
from impanel.report.escaping import to_json

SCHEMA = "ai-jury.events.v1"  # so that its readers work unchanged


class EventsFile:
    """A file that fills up is reported to `warn` and given up: it must never cost a review."""

    def __init__(self, path: Path, warn: Observer = ignore) -> None:
        self._path = path
        self._warn = warn
        self._lock = threading.Lock()
        self._written = 0
        self._done = False
        self._seats: dict[str, Seat] = {}
        self._seconds: defaultdict[tuple[str, Phase], float] = defaultdict(float)

    def __enter__(self) -> Self:
        try:
            self._file = self._path.open("wb", buffering=0)
        except OSError as error:
            raise InputError(f"cannot write {self._path}: {error.strerror}") from None
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        status = "cancelled" if isinstance(error, KeyboardInterrupt) else "error"
        with self._lock, self._file:
            self._write({"event": "end", "status": status, "findings": None, "verdict": None})

    def __call__(self, event: Event) -> None:
        with self._lock:
            match event:
                case Seated():
                    self._seats = {seat.name: seat for seat in event.seats}
                    self._write(_start(event))
                case CallEnded(call):
                    self._seconds[call.juror, call.phase] += call.seconds
                case Statement():
                    self._write(self._step(event))
                case Finished(review):
                    self._write(_end(review))

    def _step(self, said: Statement) -> dict[str, Any]:
        return {
            "event": "step",
            **_agent(self._seats.get(said.juror) or Seat(said.juror, "")),
            "phase": _name(said.phase),
            "round": said.round if said.phase is Phase.DEBATE else None,
            "ok": said.error is None,
            "error_code": said.failure,
            "duration_s": round(self._seconds.pop((said.juror, said.phase), 0.0), 3),
            "findings": len(said.findings),
            "severity": Counter(finding.severity for finding in said.findings),
        }

    def _write(self, record: dict[str, Any]) -> None:
        if self._done:
            return
        self._written += 1
        self._done = record["event"] == "end"
        stamp = {"schema": SCHEMA, "seq": self._written, "ts": round(time.time(), 3)}
        try:
            self._file.write(to_json(stamp | record, indent=None).encode())
        except OSError as error:
            self._done = True
            self._warn(Notice(f"stopped writing {self._path}: {error.strerror}", warning=True))


def _name(phase: Phase) -> str:
    return PHASES[phase].event_name or phase


def _agent(seat: Seat) -> dict[str, Any]:
    return {"agent": seat.name, "vendor": seat.vendor, "model": seat.model or None}


def _start(event: Seated) -> dict[str, Any]:
    conduct = event.conduct
    planned = (it for it in Phase if PHASES[it].times(conduct.max_rounds, conduct.verify))
    return {
        "event": "start",
        "run_id": event.run_id,
        "target": event.label,
        "mode": conduct.mode,
        "panel": [_agent(seat) for seat in event.seats],
        "chair": conduct.chair,
        "decision": conduct.decision,
        "phases": list(map(_name, planned)),
        "files": event.files,
        "shards": event.shards,
        "pid": os.getpid(),
        "cwd": str(Path.cwd()),
    }


def _end(review: Review) -> dict[str, Any]:
    ballots = [
        {
            "agent": record["name"],
            "model": record["model"],
            "verdict": record["verdict"],
            "findings": len(record["findings"]),
            "review": record["counts_as_review"],
        }
        for record in panel.reviewers(review)[:-1]
    ]
    return {
        "event": "end",
        "status": "done",
        "verdict": panel.token(review.outcome.verdict),
        "findings": len(review.findings),
        "ballots": ballots,
        "chair": review.conduct.chair,  # another than at the start, if that one failed
        "complete": review.outcome.complete,
        "exit_code": review.outcome.exit_code,
    }
