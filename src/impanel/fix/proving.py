"""Running the findings' proofs on the trees of a fix."""

from collections.abc import Callable
from dataclasses import replace
from threading import Event, Lock

from impanel.change.kinds import is_test
from impanel.domain.findings import Case
from impanel.fix.evidence import ProofResult
from impanel.fix.plan import Plan
from impanel.fix.results import Results
from impanel.git import Tree
from impanel.git.diffs import changed_paths
from impanel.git.snapshots import Blob, edited_tree
from impanel.jury.citing import files_of
from impanel.proofs.output import telling_line
from impanel.proofs.prover import Prover
from impanel.proofs.runners import is_code


class ProofRunner:
    """Runs each proof once on each tree. A resumed run gets the stored output."""

    def __init__(self, plan: Plan, results: Results, stop: Event) -> None:
        self._plan = plan
        self._results = results
        self._stop = stop
        self._prover: tuple[str, Prover] | None = None  # of one tree, as its copy may be large
        self._lock = Lock()

    def close(self) -> None:
        if self._prover:
            self._prover[1].close()

    def why_not(self, case: Case) -> str:
        """Why a case's proof cannot judge a fix now; empty if it shows the defect as it did."""
        proof, base, tree = case.proof, self._plan.change.base, self._plan.tree
        assert proof
        if self._plan.no_proofs:
            return self._plan.no_proofs
        result = self.on(tree, case)
        if result.passed is not False:
            return result.reason or "it now passes even without a fix"
        line = telling_line(result.output)
        if base is None or (proof.head and line == telling_line(proof.head.output)):
            return ""

        def prove_again(prover: Prover) -> ProofResult:
            again = prover.prove(base, tree, proof.path, proof.content)
            if replace(case, proof=replace(proof, outcome=again.outcome)).shown_by_test:
                return result
            return ProofResult(None, again.reason or f"it now fails for another reason: {line}")

        return self._once(tree, case, prove_again, base.id).reason

    def on(self, tree: Tree, case: Case) -> ProofResult:
        """Run the test as it was stored, whatever file the tree has at its path."""
        proof = case.proof
        assert proof

        def run(prover: Prover) -> ProofResult:
            reading = prover.run(tree, proof.path, proof.content)
            output = reading.run.output if reading.run and not reading.passed else ""
            return ProofResult(reading.passed, reading.reason, output)

        return self._once(tree, case, run)

    def passes_without_the_code(self, tree: Tree, case: Case) -> list[str]:
        """The edited files that are enough to make a proof pass, though none is code under test.

        Those are tests, settings and new files, which can stand in for the code or the runner.
        """
        reviewed = self._plan.tree
        edited = changed_paths(reviewed, tree)
        code = {it for it in edited if it in reviewed.entries and is_code(it) and not is_test(it)}
        others = [it for it in edited if it not in code and it not in files_of([case])]
        if not others:
            return []
        blobs = {it: Blob(tree.read(it) or b"", tree.entries[it].mode) for it in others}
        return others if self.on(edited_tree(reviewed, blobs), case).passed else []

    def _once(
        self, tree: Tree, case: Case, run: Callable[[Prover], ProofResult], *also: str
    ) -> ProofResult:
        assert case.proof
        test, config = (case.proof.path, case.proof.content), self._plan.terms.config.proof
        key = (tree.id, test, config, also)
        with self._lock:
            return self._results.once(key, ProofResult, lambda: run(self._prover_for(tree)))

    def _prover_for(self, tree: Tree) -> Prover:
        assert self._plan.proof_sandbox
        if self._prover is None or self._prover[0] != tree.id:
            self.close()
            self._prover = tree.id, Prover(self._plan.proof_sandbox, self._plan.terms.config.proof)
        if self._stop.is_set():  # the fix ended before it could see this prover
            self.close()
        return self._prover[1]
