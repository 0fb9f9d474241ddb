"""One step of a fix: checkpoint, ask the fixer, check, and on failure roll back and try again."""

import asyncio
from collections import deque
from collections.abc import Sequence
from dataclasses import replace

from impanel.domain.calls import CallFailure, Request
from impanel.domain.events import Notice
from impanel.domain.findings import Case, Place
from impanel.domain.phases import Phase
from impanel.domain.text import decode
from impanel.fix.evidence import Attempt, Step
from impanel.fix.plan import Plan
from impanel.fix.workspace import Workspace
from impanel.git import Tree
from impanel.governance import Governance
from impanel.jury.citing import described, files_of
from impanel.jury.code import squeezed
from impanel.jury.member import Member
from impanel.jury.requests import joined, prompt, section
from impanel.jury.session import Session
from impanel.pipeline.inputs import ReviewInput

TOOL_TURNS = 30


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
        self._caller = session.caller
        self._inputs = inputs
        members = {member.name: member for member in session.members}
        self._fixers = deque(members[name] for name in plan.fixers)
        self._rewritten: list[Case] = []  # their quoted code is gone, and must not come back
        self.has_failed_edits = False  # a step failed, and had no checkpoint to roll back to

    async def run(self, case: Case) -> Step:
        start, limit = self._worktree.tree, max_attempts(self._workspace.governance)
        checkpoint = start if self._plan.terms.governance.profile.require_checkpoints else None
        attempts: list[Attempt] = []
        while len(attempts) < limit and not (self._caller.stopped or self.has_failed_edits):
            fixer = self._fixers[0]
            finding = f"{case.id} at {case.representative.place}"
            self._notify(
                f"{fixer.name} is fixing {finding} (attempt {len(attempts) + 1} of {limit})"
            )
            attempt = Attempt(fixer.name, checkpoint.id if checkpoint else None)
            attempt = await self._attempt(attempt, fixer, case, start, attempts)
            if attempt.failure is None:
                if self._was_rewritten(case):
                    self._rewritten.append(case)
                return Step(case.id, case.representative, True, (*attempts, attempt))
            limit = min(limit, max_attempts(self._workspace.governance))
            if checkpoint and self._worktree.tree != checkpoint:
                self._worktree.roll_back(checkpoint)
                attempt = replace(attempt, rolled_back=True)
            undone = "; rolled back" if attempt.rolled_back else ""
            self._notify(f"That failed: {attempt.failure}{undone}")
            if attempt.unanswered:
                self._fixers.rotate(-1)
            attempts.append(attempt)
        self.has_failed_edits |= self._worktree.tree != start
        return Step(case.id, case.representative, False, tuple(attempts))

    async def _attempt(
        self, attempt: Attempt, fixer: Member, case: Case, start: Tree, failed: Sequence[Attempt]
    ) -> Attempt:
        workspace, caller = self._workspace, self._caller
        required = workspace.governance.policy.required_checks
        request = _request(case, self._inputs, required, workspace.edited, failed)
        try:
            with self._worktree.attempt():
                await caller.ask(fixer, request, str, caller.phase_deadline(), TOOL_TURNS)
        except CallFailure as failure:
            return replace(attempt, failure=f"{fixer.name}: {failure}", unanswered=True)
        if self._worktree.tree == start and not self._was_rewritten(case):
            return replace(attempt, failure="no file was changed")
        if undone := [it.id for it in self._rewritten if not self._was_rewritten(it)]:
            return replace(attempt, failure=f"it put back the faulty code of {', '.join(undone)}")
        names = workspace.governance.policy.required_checks if self._plan.sandbox else ()
        checks = []
        for name in names:
            self._notify(f"Running the check {name}")
            checks.append(await asyncio.to_thread(workspace.check, name))
        faults = "; ".join(check.summary for check in checks if not check.passed)
        return replace(attempt, checks=tuple(checks), failure=faults or None)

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


def _request(
    case: Case,
    inputs: ReviewInput,
    required: Sequence[str],
    edited: Sequence[str],
    failed: Sequence[Attempt],
) -> Request:
    """The fixer's request. It holds no time or temporary path, so the journal recognises it.

    `edited` names the files that differ from the reviewed ones, and `failed` the earlier tries.
    """
    prompts, finding = inputs.prompts, case.representative
    lines = [described(replace(case, id="F1"))]
    if case.ruling and case.ruling.reasoning:
        lines.append(f"Verified: {case.ruling.reasoning}")
    if finding.suggested_fix:
        lines.append(f"Suggested fix: {finding.suggested_fix}")
    failures = [_failure(number, it, it is failed[-1]) for number, it in enumerate(failed, 1)]
    shown = joined(
        section("The project's toolchain:", "TOOLCHAIN", prompts.toolchain),
        inputs.cited.text_for([case]),
        section("The finding:", "FINDING", inputs.clean("\n".join(lines))),
        section("Edited since the review:", "PATHS", "\n".join(edited)),
        *failures,
    )
    asked = prompts.from_maintainers(files_of([case]))
    system = prompt("system", "impanel.fix")
    checks = f"- Your edits are kept only if these checks pass: {', '.join(required)}.\n"
    instruction = prompt("fix", "impanel.fix").replace("{checks}", checks if required else "")
    return Request(Phase.FIX, joined(system, asked), shown, instruction)


def _failure(number: int, attempt: Attempt, is_last: bool) -> str:
    edits = "Its edits were taken back" if attempt.checkpoint else "Its edits are still in place"
    outputs = (str(check) for check in attempt.checks if is_last and not check.passed)
    details = "\n\n".join(outputs) or attempt.failure or ""
    return section(f"Attempt {number} failed. {edits}:", "FAILURE", details)
