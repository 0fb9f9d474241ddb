"""Checking the jurors' suggested fixes, with the analysers and with each finding's test."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

from impanel.analysers import make_analyser
from impanel.change import Change
from impanel.change.comparing import compare
from impanel.domain.calls import CallFailure
from impanel.domain.findings import Case, Replacement, Severity
from impanel.domain.review import Subject
from impanel.domain.text import is_utf_8
from impanel.git import GitError, Tree
from impanel.git.snapshots import Blob, edited_tree
from impanel.jurors.detection import ANALYSERS
from impanel.jurors.threads import abandonable
from impanel.jury.session import Session

_Fix = tuple[Case, Replacement]


async def check_fixes(
    cases: Sequence[Case], head: Tree | None, session: Session, note: Callable[[str], None]
) -> tuple[Case, ...]:
    """Withdraw each fix that is found wrong, and mark those with which a test passes.

    One that cannot be checked, also for lack of time, stays a suggestion.
    """
    standing = [case for case in cases if case.published and not case.from_analyser]
    wrong = {
        case.id: "the verifier found it wrong"
        for case in standing
        if case.ruling and case.ruling.fix_is_wrong and case.representative.suggested_fix
    }
    verified: set[str] = set()
    fixes = [(it, it.replacement) for it in standing if it.replacement and it.id not in wrong]
    if head and fixes:
        with suppress(TimeoutError, CallFailure, GitError):
            async with asyncio.timeout(session.caller.phase_deadline() - time.monotonic()):
                fixes = await abandonable(_applicable, fixes, head)
                wrong |= await _faulted_by_analysers(fixes, head)
                for case, fix in (each for each in fixes if each[0].id not in wrong):
                    passed = await _test_passes(case, fix, head, session)
                    if passed:
                        verified.add(case.id)
                    elif passed is False and _tests_one_place(case, standing):
                        wrong[case.id] = "its test still fails with it"
    for case_id, why in wrong.items():
        note(f"The suggested fix for {case_id} is left out: {why}.")
    return tuple(_as_checked(it, it.id in wrong, it.id in verified) for it in cases)


def _as_checked(case: Case, wrong: bool, verified: bool) -> Case:
    if wrong:
        first = replace(case.representative, suggested_fix="")
        findings = tuple(first if it == case.representative else it for it in case.findings)
        return replace(case, representative=first, findings=findings, replacement=None)
    if verified and case.replacement:
        return replace(case, replacement=replace(case.replacement, verified=True))
    return case


async def _test_passes(case: Case, fix: Replacement, head: Tree, session: Session) -> bool | None:
    if not (session.proofs and case.proof and case.shown_by_test):
        return None
    tree = await abandonable(_with_fixes, head, [(case, fix)])
    return await abandonable(session.proofs.passes, tree, case.proof)


def _tests_one_place(case: Case, cases: Sequence[Case]) -> bool:
    """Whether a case's test can fail for no other finding or place than the one that is fixed."""
    tests = [it.proof.content for it in cases if it.proof]
    return case.proof is not None and tests.count(case.proof.content) == len(case.places) == 1


async def _faulted_by_analysers(fixes: Sequence[_Fix], head: Tree) -> dict[str, str]:
    """What the built-in checks are sure of, by case. Fixes are tried together, then by halves."""
    if not fixes:
        return {}
    if not _overlap(fixes):
        tree = await abandonable(_with_fixes, head, fixes)
        files = await abandonable(compare, head, tree)
        found = await make_analyser(ANALYSERS).analyse(Change(Subject(""), files, "", head, tree))
        sure = [it for it in found if not it.doubtful and it.severity.rank <= Severity.MAJOR.rank]
        if not sure:
            return {}
        if len(fixes) == 1:
            return {fixes[0][0].id: f"with it the analysers report {sure[0].rule}"}
    half = len(fixes) // 2
    first = await _faulted_by_analysers(fixes[:half], head)
    return first | await _faulted_by_analysers(fixes[half:], head)


def _overlap(fixes: Sequence[_Fix]) -> bool:
    spans = sorted((case.representative.file, it.start_line, it.end_line) for case, it in fixes)
    return any(one[0] == other[0] and other[1] <= one[2] for one, other in pairwise(spans))


def _applicable(fixes: Sequence[_Fix], head: Tree) -> list[_Fix]:
    """The fixes whose lines are in the file just as the jurors were shown them."""
    files = head.read_many(case.representative.file for case, _ in fixes)
    texts = {path: data.decode().split("\n") for path, data in files.items() if is_utf_8(data)}

    def fits(case: Case, fix: Replacement) -> bool:
        if case.excerpt is None:
            return False
        own = texts.get(case.representative.file, [])[fix.start_line - 1 : fix.end_line]
        shown = case.excerpt.lines[fix.start_line - case.excerpt.start_line :][: len(own)]
        return bool(own) and [line.removesuffix("\r") for line in own] == list(shown)

    return [each for each in fixes if fits(*each)]


def _with_fixes(head: Tree, fixes: Sequence[_Fix]) -> Tree:
    files = head.read_many(case.representative.file for case, _ in fixes)
    lines = {path: data.split(b"\n") for path, data in files.items()}
    for case, fix in sorted(fixes, key=lambda each: -each[1].start_line):
        own = lines[case.representative.file]
        end = b"\r" if own[fix.start_line - 1].endswith(b"\r") else b""
        new = fix.text.encode(errors="replace").split(b"\n")
        own[fix.start_line - 1 : fix.end_line] = [line + end for line in new]
    edits = {path: Blob(b"\n".join(own), head.entries[path].mode) for path, own in lines.items()}
    return edited_tree(head, edits)
