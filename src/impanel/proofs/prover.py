"""Running one test on both sides of a change, and naming the outcome."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from threading import Event, Lock
from typing import Self

from impanel.config import ProofConfig
from impanel.domain.proofs import Proof, ProofOutcome
from impanel.git import Tree
from impanel.proofs import dependencies
from impanel.proofs.languages.common import NoRunner, Project, Runner, shows
from impanel.proofs.output import telling_line
from impanel.proofs.reading import Reading, read
from impanel.proofs.runners import runner_for
from impanel.tools.copies import Copy, Unusable
from impanel.tools.sandbox import Limits, Sandbox


@dataclass(frozen=True)
class _Test:
    path: str
    content: str
    runner: Runner
    trees: Sequence[Tree]  # on which it is run


class Prover:
    """Runs tests in the sandbox, on one copy of each tree. Any thread may call it."""

    def __init__(
        self, sandbox: Sandbox, config: ProofConfig, build_seconds: float | None = None
    ) -> None:
        self._sandbox = sandbox
        self._config = config
        self._build_limits = Limits(build_seconds or max(Limits().seconds, config.timeout))
        self._stop = Event()
        self._copies: dict[str, Copy] = {}
        self._built: set[tuple[str, str]] = set()
        self._controls: dict[tuple[str, str, str], Reading] = {}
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
        try:
            test, (after, before) = self._first_runs((head, base), path, content)
        except NoRunner as why:
            return Proof(ProofOutcome.NOT_RUN, path, content, reason=str(why))
        command = test.runner.command
        proof = Proof(ProofOutcome.NOT_RUN, path, content, command, before.run, after.run)
        if after.passed:
            return replace(proof, outcome=ProofOutcome.NOT_REPRODUCED)
        if after.passed is None or before.passed is None:
            return replace(proof, reason=after.reason or f"before the change, {before.reason}")
        if name := dependencies.lacking(base, head, before, after):
            return replace(proof, reason=_not_installed(name, test.runner))
        if name := dependencies.empty_new_submodule(base, head):
            advice = "fetch it, as `git submodule update --init` does"
            return replace(proof, reason=f"the new submodule {name} is empty here: {advice}")
        if not before.passed:
            if reason := self._why_nothing_passes(test):
                return replace(proof, reason=reason)
            return replace(proof, outcome=ProofOutcome.FAILS_ON_BOTH)
        if (again := self._run(head, test)).passed is None:
            return replace(proof, reason=again.reason)
        return replace(proof, outcome=ProofOutcome.FLAKY if again.passed else ProofOutcome.PROVED)

    def run(self, tree: Tree, path: str, content: str) -> Reading:
        """Run a test file once on a tree, in the place of any file that has its path."""
        try:
            test, (reading,) = self._first_runs((tree,), path, content)
        except NoRunner as why:
            return Reading(None, reason=str(why))
        for name in reading.missing:
            if dependencies.is_declared(name, tree):
                return replace(reading, passed=None, reason=_not_installed(name, test.runner))
        return reading

    def _first_runs(
        self, trees: Sequence[Tree], path: str, content: str
    ) -> tuple[_Test, list[Reading]]:
        """Run a file on all trees at once, by one runner, which the first tree chooses."""
        runner = runner_for(path, content, Project(trees[0]), self._config.commands)
        while True:
            test = _Test(path, content, runner, trees)
            with ThreadPoolExecutor(1) as beside:
                others = [beside.submit(self._run, tree, test) for tree in trees[1:]]
                try:
                    readings = [self._run(trees[0], test), *(it.result() for it in others)]
                except KeyboardInterrupt:
                    self._stop.set()  # else the other run is waited for
                    raise
            first = readings[0].run
            if not (runner.otherwise and first and shows(runner.uninstalled, first.output)):
                return test, readings
            runner = runner.otherwise

    def _why_nothing_passes(self, test: _Test) -> str:
        """Why even a trivial test fails on every tree, or "" if it does not."""
        if (content := test.runner.control) is None:
            return ""
        for tree in test.trees:
            if (key := (tree.id, test.path, content)) not in self._controls:
                self._controls[key] = self._run(tree, replace(test, content=content))
            if (control := self._controls[key]).run and control.run.exit_code == 0:
                return ""
        why = control.reason or telling_line(control.run.output if control.run else "")
        return f"even an empty test fails on both sides ({why}): {test.runner.mend}"

    def _run(self, tree: Tree, test: _Test) -> Reading:
        files, runner, limits = {test.path: test.content}, test.runner, Limits(self._config.timeout)
        try:
            copy = self._copy(tree)
            if runner.build and (tree.id, runner.build) not in self._built:
                if (built := copy.run(runner.build, files, self._build_limits)).stopped:
                    reading = read(built, runner, self._build_limits, test.trees)
                    return replace(reading, reason=f"it did not compile, as {reading.reason}")
                if built.passed:
                    self._built.add((tree.id, runner.build))
            return read(copy.run(runner.command, files, limits), runner, limits, test.trees)
        except Unusable as why:
            return Reading(None, reason=str(why))

    def _copy(self, tree: Tree) -> Copy:
        with self._lock:
            if self._stop.is_set():  # a new copy would never be removed
                raise Unusable("it was interrupted")
            if tree.id not in self._copies:
                self._copies[tree.id] = Copy(tree, self._sandbox, self._stop, self._config.setup)
            return self._copies[tree.id]


def _not_installed(name: str, runner: Runner) -> str:
    return f"{name} is not installed, or not in the version needed: {runner.mend}"
