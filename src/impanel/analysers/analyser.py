"""The built-in analyser, and making an analyser from an agent's settings."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from impanel.analysers.command import CommandAnalyser
from impanel.analysers.edits import Edit, Skip, read_edits
from impanel.analysers.leaks import find_leaks
from impanel.analysers.marks import CONFLICT, find_bidi, find_conflicts
from impanel.analysers.postprocessing import postprocess
from impanel.analysers.python import lint_python
from impanel.analysers.removed_names import find_forgotten_uses
from impanel.analysers.syntax_errors import SYNTAX_ERROR, find_syntax_errors
from impanel.change import Change
from impanel.config import AgentSpec
from impanel.domain.calls import CallFailure
from impanel.domain.findings import Finding, Severity
from impanel.domain.review import Seat, SeatKind
from impanel.git import GitError
from impanel.jurors.threads import abandonable
from impanel.syntax import TOO_LARGE, TooComplex


@dataclass(frozen=True)
class BuiltInAnalyser:
    seat: Seat
    note: Callable[[str], object]

    async def analyse(self, change: Change) -> list[Finding]:
        try:
            edits = await abandonable(read_edits, change)
            skipped = {edit.path: TOO_LARGE for edit in edits if edit.oversized}
            found = await lint_python(edits, change.base, skipped.setdefault)
            for check in (find_leaks, find_conflicts, find_bidi, find_syntax_errors):
                found += await abandonable(_check_each, check, edits, skipped.setdefault)
            found += await abandonable(find_forgotten_uses, change, edits, skipped.setdefault)
            for path, reason in sorted(skipped.items()):
                self.note(f"The analysers skipped the syntax and names of {path}: {reason}.")
            return await abandonable(
                postprocess, _without_duplicates(found), change, edits, self.seat.name
            )
        except GitError as error:
            raise CallFailure(str(error)) from error


# `analyse` reports on the change as it is, before redaction, or raises `CallFailure`.
Analyser = BuiltInAnalyser | CommandAnalyser


def make_analyser(
    spec: AgentSpec,
    env: Mapping[str, str] = os.environ,
    note: Callable[[str], object] = lambda _: None,
) -> Analyser:
    """Make the analyser for `spec`. `note` is told of each file that could not be parsed."""
    seat = Seat(spec.name, spec.vendor, kind=SeatKind.ANALYSER)
    return CommandAnalyser(seat, spec, env) if spec.command else BuiltInAnalyser(seat, note)


def _without_duplicates(found: list[Finding]) -> list[Finding]:
    """Drop the syntax errors of files with conflict markers, which are their cause."""
    conflicts = (each for each in found if each.rule == CONFLICT)
    broken = {each.file for each in conflicts if each.severity is Severity.MAJOR}
    return [each for each in found if each.rule != SYNTAX_ERROR or each.file not in broken]


def _check_each(
    check: Callable[[Edit], Iterable[Finding]], edits: Sequence[Edit], skip: Skip
) -> list[Finding]:
    found: list[Finding] = []
    for edit in edits:
        try:
            found += check(edit)
        except TooComplex as reason:
            skip(edit.path, str(reason))
    return found
