"""Running one test on both sides of a change, and naming the outcome."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from threading import Event, Lock
from typing import Self

from impanel.change import redact
from impanel.config import ProofConfig
from impanel.domain.proofs import Proof, ProofOutcome, ProofRun
from impanel.git import Tree
from impanel.proofs.runners import runner_for
from impanel.tools.copies import Copy, Unusable
from impanel.tools.sandbox import Limits, Sandbox


@dataclass(frozen=True)
class Reading:
    """One run of a test. `passed` is None if the run says nothing, for the `reason` given."""

    passed: bool | None
    run: ProofRun | None = None
    reason: str = ""


class Prover:
    """Runs tests in the sandbox, on one copy of each tree. Any thread may call it."""

    def __init__(self, sandbox: Sandbox, config: ProofConfig) -> None:
        self._sandbox = sandbox
        self._config = config
        self._stop = Event()
        self._copies: dict[str, Copy] = {}
        self._lock = Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End the runs that are under way, and remove the copies."""
        self._stop.set()
        with self._lock:
            for copy in self._copies.values():
                copy.close()

    def prove(self, base: Tree, head: Tree, path: str, content: str) -> Proof:
        """Run a new test file before and after a change."""
        command = runner_for(path, content, head, self._config.commands).command
        with ThreadPoolExecutor(1) as beside:
            on_base = beside.submit(self.run, base, path, content)
            after, before = self.run(head, path, content), on_base.result()
        proof = Proof(ProofOutcome.NOT_RUN, path, content, command, before.run, after.run)
        if after.passed:
            return replace(proof, outcome=ProofOutcome.NOT_REPRODUCED)
        if after.passed is None or before.passed is None:
            return replace(proof, reason=after.reason or before.reason)
        if not before.passed:
            return replace(proof, outcome=ProofOutcome.FAILS_ON_BOTH)
        if (again := self.run(head, path, content)).passed is None:
            return replace(proof, reason=again.reason)
        return replace(proof, outcome=ProofOutcome.FLAKY if again.passed else ProofOutcome.PROVED)

    def run(self, tree: Tree, path: str, content: str) -> Reading:
        """Run a test file once on a tree, in the place of any file that has its path."""
        command = runner_for(path, content, tree, self._config.commands).command
        try:
            result = self._copy(tree).run(command, {path: content}, Limits(self._config.timeout))
        except Unusable as why:
            return Reading(None, reason=str(why))
        run = ProofRun(result.exit_code, redact(result.output)[-4000:])
        if result.stopped:
            return Reading(None, run, f"it was stopped: {result.stopped}")
        return Reading(result.passed, run)

    def _copy(self, tree: Tree) -> Copy:
        with self._lock:
            if tree.id not in self._copies:
                self._copies[tree.id] = Copy(tree, self._sandbox, self._stop, self._config.setup)
            return self._copies[tree.id]
