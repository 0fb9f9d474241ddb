"""One step of a fix: checkpoint, ask the fixer, check, and on failure roll back and try again."""

import asyncio
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from impanel.domain.calls import CallFailure, Request
from impanel.domain.events import Notice
from impanel.domain.findings import Case, Place, Status
from impanel.domain.phases import Phase
from impanel.domain.review import ToolDecision
from impanel.domain.text import decode
from impanel.fix.blame import Blame, blame
from impanel.fix.evidence import Attempt, ProofResult, Step
from impanel.fix.plan import Plan
from impanel.fix.rechecking import recheck
from impanel.fix.workspace import Workspace
from impanel.git import Tree
from impanel.governance import Governance
from impanel.jury.citing import described, files_of
from impanel.jury.code import squeezed
from impanel.jury.member import Member
from impanel.jury.requests import joined, prompt, section
from impanel.jury.session import Session
from impanel.pipeline.inputs import ReviewInput
from impanel.tools.checking import CheckResult

TOOL_TURNS = 30
_NO_EDIT = "no file was changed"
_NO_RULING = "no verifier said whether the finding is mended"


def max_attempts(governance: Governance) -> int:
    return min(governance.policy.max_attempts or 1, 1 + governance.profile.max_retries_per_step)


class StepRunner:
    """Runs the steps of a plan, one for each finding."""

    def __init__(
        self, plan: Plan, workspace: Workspace, session: Session, inputs: ReviewInput
    ) -> None:
        self._plan = plan
        self._workspace = workspace
        self._worktree = workspace.worktree
        self._proofs = workspace.proofs
        self._session = session
        self._caller = session.caller
        self._inputs = inputs
        members = {member.name: member for member in session.members}
        self._fixers = deque(members[name] for name in plan.fixers)
        self._open = {it.id: it for it in plan.review.findings if it.status is Status.VERIFIED}
        self._rewritten: list[Case] = []  # their quoted code is gone, and must not come back
        self._proved: list[Case] = []  # their proofs pass, and must go on passing
        self.has_failed_edits = False  # a step failed, and had no checkpoint to roll back to
        self.verifiers_tool_calls: list[ToolDecision] = []

    async def run(self, case: Case) -> Step:
        step = Step(case.id, case.representative)
        if self._caller.stopped or self.has_failed_edits:
            return step
        step = replace(step, proof=await self._first_proof(case))
        # A test may show only one of several places.
        if step.proof and step.proof.passed and len(case.places) <= 1:
            self._notify(f"{case.id} needs no edit: its test passes after the earlier steps")
            step = replace(step, fixed=True)
        else:
            step = await self._try_to_fix(step, case)
        if step.fixed:
            del self._open[case.id]
            self._rewritten += [case] if self._was_rewritten(case) else []
            self._proved += [case] if step.proof and step.proof.passed else []
        return step

    async def _first_proof(self, case: Case) -> ProofResult | None:
        """Run a finding's proof before its step. The fixer's tool runs this one from now on."""
        self._workspace.proving = None
        if not case.shown_by_test:
            return None
        if not (why_not := self._plan.no_proofs):
            self._notify(f"Running the test of {case.id}")
            why_not = await asyncio.to_thread(self._proofs.why_not, case)
        if why_not:
            self._notify(f"The fix of {case.id} will not be proved: {why_not}")
            return ProofResult(None, why_not)
        self._workspace.proving = case
        return await self._proof(case)

    async def _try_to_fix(self, step: Step, case: Case) -> Step:
        start, limit = self._worktree.tree, max_attempts(self._workspace.governance)
        checkpoint = start if self._plan.terms.governance.profile.require_checkpoints else None
        while len(step.attempts) < limit and not self._caller.stopped:
            fixer, number = self._fixers[0], len(step.attempts) + 1
            finding = f"{case.id} at {case.representative.place}"
            self._notify(f"{fixer.name} is fixing {finding} (attempt {number} of {limit})")
            attempt = Attempt(fixer.name, checkpoint.id if checkpoint else None)
            attempt = await self._attempt(attempt, fixer, step, case, start)
            if attempt.failure is None:
                proof = attempt.proof or step.proof
                return replace(step, fixed=True, attempts=(*step.attempts, attempt), proof=proof)
            limit = min(limit, max_attempts(self._workspace.governance))
            if checkpoint and self._worktree.tree != checkpoint:
                self._worktree.roll_back(checkpoint)
                attempt = replace(attempt, rolled_back=True)
            undone = "; rolled back" if attempt.rolled_back else ""
            self._notify(f"That failed: {attempt.failure}{undone}")
            step = replace(step, attempts=(*step.attempts, attempt))
            if attempt.failure == _NO_RULING:  # the edits may be right, so no others are bought
                break
            if attempt.unanswered:
                self._fixers.rotate(-1)
        self.has_failed_edits |= self._worktree.tree != start
        return step

    async def _attempt(
        self, attempt: Attempt, fixer: Member, step: Step, case: Case, start: Tree
    ) -> Attempt:
        """Ask the fixer, and judge its edits: by the proofs, the checks, and else a verifier."""
        caller, request = self._caller, self._request(step, case)
        try:
            with self._worktree.attempt():
                await caller.ask(fixer, request, str, caller.phase_deadline(), TOOL_TURNS)
        except CallFailure as failure:
            return replace(attempt, failure=f"{fixer.name}: {failure}", unanswered=True)
        if self._worktree.tree == self._plan.tree:
            return replace(attempt, failure=_NO_EDIT)
        if undone := [it.id for it in self._rewritten if not self._was_rewritten(it)]:
            return replace(attempt, failure=f"it put back the faulty code of {', '.join(undone)}")
        attempt = await self._with_proofs(attempt, case)
        if attempt.failure:
            return attempt
        checks = await self.checks()
        blamed = [(it, await self._blame(it, case, start)) for it in checks if not it.passed]
        attempt = replace(attempt, checks=checks)
        if faults := [check.summary for check, whose in blamed if whose is Blame.EDITS]:
            return replace(attempt, failure="; ".join(faults))

        proved = attempt.proof is not None and attempt.proof.passed
        doubts = [check.summary for check, whose in blamed if whose is Blame.UNCLEAR and not proved]
        if attempt.proof and not proved:
            doubts.append(attempt.proof.reason)
        if self._worktree.tree == start and not self._was_rewritten(case):
            doubts.append(_NO_EDIT)
        return await self._with_ruling(attempt, case, doubts) if doubts else attempt

    async def _with_proofs(self, attempt: Attempt, case: Case) -> Attempt:
        """Run the step's own proof, and those of the earlier steps."""
        own = None
        if self._workspace.proving:
            self._notify(f"Running the test of {case.id}")
            own = await self._proof(case)
            if own.passed is False or own.was_not_run:
                return replace(attempt, proof=own, failure=f"its test {own.summary}")
        for earlier in self._proved:
            if not (result := await self._proof(earlier)).passed:
                failure = f"it broke the fix of {earlier.id}, whose test now {result.summary}"
                return replace(attempt, proof=result, failure=failure)
        return replace(attempt, proof=own)

    async def _proof(self, case: Case) -> ProofResult:
        return await asyncio.to_thread(self._workspace.prove, case)

    async def checks(self) -> tuple[CheckResult, ...]:
        """The results of the checks that the patch must pass, as it is now."""
        results = []
        for name in self._workspace.check_names if self._plan.sandbox else ():
            if not self._workspace.has_checked(name):
                self._notify(f"Running the check {name}")
            results.append(await asyncio.to_thread(self._workspace.check, name))
        return tuple(results)

    async def _blame(self, check: CheckResult, case: Case, start: Tree) -> Blame:
        run, base = partial(self._workspace.check, check.name), self._plan.change.base
        if not self._workspace.has_checked(check.name, start):
            self._notify(f"Running the check {check.name} without these edits")
        return await asyncio.to_thread(
            lambda: blame(
                check,
                run(start),
                lambda: run(base) if base else None,
                other_findings=bool(self._open.keys() - {case.id}),
            )
        )

    async def _with_ruling(self, attempt: Attempt, case: Case, doubts: Sequence[str]) -> Attempt:
        self._notify(f"Asking a verifier whether {case.id} is mended")
        tree = self._worktree.tree
        ruling, calls = await recheck(self._plan, self._session, tree, case, attempt.fixer)
        self.verifiers_tool_calls += calls
        if ruling is None:
            return replace(attempt, failure=_NO_RULING, unanswered=True)
        failure = None if ruling.status is Status.UNSUPPORTED else "; ".join(doubts)
        return replace(attempt, failure=failure, ruling=ruling)

    def _was_rewritten(self, case: Case) -> bool:
        """Whether the quoted code is gone at every place, so that nothing is left to edit."""

        def is_gone(place: Place) -> bool:
            reviewed, now = (
                squeezed(decode(tree.read(place.file) or b""))
                for tree in (self._plan.tree, self._worktree.tree)
            )
            return squeezed(place.quote) in reviewed and squeezed(place.quote) not in now

        return bool(case.places) and all(map(is_gone, case.places))

    def _notify(self, text: str) -> None:
        self._caller.observe(Notice(text))

    def _request(self, step: Step, case: Case) -> Request:
        """The fixer's request. It holds only stored output, so the journal recognises it."""
        inputs, finding, failed = self._inputs, case.representative, step.attempts
        lines = [described(replace(case, id="F1"))]
        if case.ruling and case.ruling.reasoning:
            lines.append(f"Verified: {case.ruling.reasoning}")
        if finding.suggested_fix:
            lines.append(f"Suggested fix: {finding.suggested_fix}")
        shown = joined(
            section("The project's toolchain:", "TOOLCHAIN", inputs.prompts.toolchain),
            inputs.cited.text_for([case]),
            section("The finding:", "FINDING", inputs.clean("\n".join(lines))),
            self._test_of(case, step.proof),
            section("Edited since the review:", "PATHS", "\n".join(self._workspace.edited)),
            *(_failure(number, it, it is failed[-1]) for number, it in enumerate(failed, 1)),
        )
        system = joined(
            prompt("system", "impanel.fix"), inputs.prompts.from_maintainers(files_of([case]))
        )
        names = ", ".join(self._workspace.check_names)
        terms = f"- Your edits are kept only if these checks pass: {names}.\n" if names else ""
        if self._workspace.proving:
            terms += prompt("proof", "impanel.fix").strip() + "\n"
        instruction = prompt("fix", "impanel.fix").replace("{checks}", terms)
        return Request(Phase.FIX, system, shown, instruction)

    def _test_of(self, case: Case, now: ProofResult | None) -> str:
        if not (case.proof and now):
            return ""
        proof, clean = case.proof, self._inputs.clean
        reviewed = proof.head.output if proof.head else ""
        sharing = (
            f"{other.representative.place}: {other.representative.claim}"
            for other in self._open.values()
            if other is not case and other.shown_by_test
            if other.proof and other.proof.content == proof.content
        )
        return joined(
            section("The test that shows it:", "TEST", clean(f"{proof.path}\n{proof.content}")),
            section("How it fails:", "OUTPUT", now.output if now.passed is not None else reviewed),
            section("The same test also shows these findings:", "ALSO", clean("\n".join(sharing))),
        )


def _failure(number: int, attempt: Attempt, is_last: bool) -> str:
    edits = "Its edits were taken back" if attempt.checkpoint else "Its edits are still in place"
    details = [str(check) for check in attempt.checks if is_last and not check.passed]
    if not details or attempt.ruling:
        details.insert(0, attempt.failure or "")
    if is_last and attempt.proof:
        details.append(attempt.proof.output)
    if attempt.ruling:
        details.append(f"A verifier does not find it mended: {attempt.ruling.reasoning}")
    return section(f"Attempt {number} failed. {edits}:", "FAILURE", joined(*details))
