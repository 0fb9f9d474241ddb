"""One step of a plan: checkpoint, edit, check, and on failure roll back and try again."""

import asyncio
from collections import deque
from collections.abc import Sequence
from dataclasses import replace

from impanel.domain.calls import CallFailure
from impanel.domain.events import Notice
from impanel.domain.findings import Case
from impanel.domain.text import decode
from impanel.fix.evidence import Attempt, Step
from impanel.fix.plan import Plan
from impanel.fix.requests import fixers_request
from impanel.fix.workspace import Workspace
from impanel.git import Tree
from impanel.governance import Governance
from impanel.jury import Member
from impanel.pipeline.inputs import ReviewInput
from impanel.pipeline.session import Sitting

TOOL_TURNS = 30


def most_attempts(governance: Governance) -> int:
    return min(governance.policy.max_attempts or 1, 1 + governance.profile.max_retries_per_step)


class Stepper:
    def __init__(self, plan: Plan, workshop: Workspace, sitting: Sitting) -> None:
        self._plan = plan
        self._workshop = workshop
        self._worktree = workshop.worktree
        self._clerk = sitting.clerk
        self._material = ReviewInput(plan.change, plan.terms)
        members = {member.name: member for member in sitting.members}
        self._fixers = deque(members[name] for name in plan.fixers)
        self._mended: list[Case] = []  # whose quoted code is gone, and must stay so
        self.spoilt = False  # a step failed, and no checkpoint could take its edits back

    async def take(self, case: Case) -> Step:
        start, limit = self._worktree.tree, most_attempts(self._workshop.governance)
        checkpoint = start if self._plan.terms.governance.profile.require_checkpoints else None
        attempts: list[Attempt] = []
        while len(attempts) < limit and not (self._clerk.stopped or self.spoilt):
            fixer = self._fixers[0]
            finding = f"{case.id} at {case.representative.place}"
            self._say(f"{fixer.name} is fixing {finding} (attempt {len(attempts) + 1} of {limit})")
            attempt = Attempt(fixer.name, checkpoint.id if checkpoint else None)
            attempt = await self._attempt(attempt, fixer, case, start, attempts)
            if attempt.failure is None:
                self._mended += [case] if self._was_rewritten(case) else []
                return Step(case.id, case.representative, True, (*attempts, attempt))
            limit = min(limit, most_attempts(self._workshop.governance))
            if checkpoint and self._worktree.tree != checkpoint:
                self._worktree.roll_back(checkpoint)
                attempt = replace(attempt, rolled_back=True)
            self._say(f"That failed: {attempt.failure}{'; rolled back' * attempt.rolled_back}")
            if attempt.unanswered:
                self._fixers.rotate(-1)
            attempts.append(attempt)
        self.spoilt |= self._worktree.tree != start
        return Step(case.id, case.representative, False, tuple(attempts))

    async def _attempt(
        self, attempt: Attempt, fixer: Member, case: Case, start: Tree, failed: Sequence[Attempt]
    ) -> Attempt:
        workshop, clerk = self._workshop, self._clerk
        required = workshop.governance.policy.required_checks
        request = fixers_request(case, self._material, required, workshop.edited, failed)
        try:
            with self._worktree.attempt():
                await clerk.ask(fixer, request, str, clerk.phase_deadline(), TOOL_TURNS)
        except CallFailure as failure:
            return replace(attempt, failure=f"{fixer.name}: {failure}", unanswered=True)
        if self._worktree.tree == start and not self._was_rewritten(case):
            return replace(attempt, failure="no file was changed")
        if undone := [it.id for it in self._mended if not self._was_rewritten(it)]:
            return replace(attempt, failure=f"it put back the faulty code of {', '.join(undone)}")
        names = workshop.governance.policy.required_checks if self._plan.sandbox else ()
        checks = []
        for name in names:
            self._say(f"Running the check {name}")
            checks.append(await asyncio.to_thread(workshop.check, name))
        faults = "; ".join(check.summary for check in checks if not check.passed)
        return replace(attempt, checks=tuple(checks), failure=faults or None)

    def _was_rewritten(self, case: Case) -> bool:
        """Whether the quoted code is gone, so that nothing is left to edit."""
        finding = case.representative
        quote = "".join(finding.quote.split())
        reviewed, now = (
            "".join(decode(tree.read(finding.file) or b"").split())
            for tree in (self._plan.tree, self._worktree.tree)
        )
        return quote in reviewed and quote not in now

    def _say(self, text: str) -> None:
        self._clerk.observe(Notice(text))
