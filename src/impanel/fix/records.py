"""Storing and reading a fix's evidence, and rebuilding its exact patch."""

import hashlib
from contextlib import suppress
from pathlib import Path

from impanel.change import redact
from impanel.change.parsing import MAX_DIFF_BYTES, check_size
from impanel.domain.errors import InputError
from impanel.domain.text import decode
from impanel.fix.evidence import Evidence, Outcome, Patch
from impanel.fix.plan import reviewed_tree
from impanel.git import GitError, Repository, Tree
from impanel.git.diffs import changed_paths, diff_trees
from impanel.git.patches import find_tree, patched_tree
from impanel.journal import Journal, RunRow
from impanel.journal.journal import FIX_LABEL

EVIDENCE = "evidence"  # the kind of record


def review_behind(journal: Journal, run: str) -> str:
    """The id of the review that `run` fixes, or of `run` itself if it is no fix."""
    row = journal.find(run)
    return row.label.removeprefix(FIX_LABEL) if row.is_fix else row.id


def save_fix(journal: Journal, evidence: Evidence) -> Evidence:
    journal.put(evidence.run_id, EVIDENCE, evidence)
    journal.end(evidence.run_id, evidence.outcome, finished=evidence.is_final)
    return evidence


def stored_fix(journal: Journal, run: str | None, folder: Path) -> Evidence:
    """Read a fix. `run` is its id or its review's; by default, the repository's latest fix."""
    if run:
        row = journal.find(run)
        if evidence := journal.get(row.id, EVIDENCE, Evidence):
            return evidence
        rows = [it for it in journal.runs(root=row.root) if it.label == FIX_LABEL + row.id]
    else:
        repository = Repository.containing(folder)
        rows = journal.runs(root=str(repository.root) if repository else None)
    if run and len(waiting := [it.id for it in rows if it.verdict == Outcome.WAITING]) > 1:
        raise InputError(f"several fixes of run {run} are waiting; name one: {', '.join(waiting)}")
    for row in rows:
        if evidence := journal.get(row.id, EVIDENCE, Evidence):
            return evidence
    if run and journal.find(run).is_fix:
        raise InputError(f"fix {run} has not ended; the command that began it resumes it")
    where = f"run {run} has no finished fix" if run else "no fix has been run here yet"
    raise InputError(f"{where}; `impanel fix` runs one")


def predecessor(journal: Journal, new: RunRow) -> str | None:
    """The last fix with the key of `new`, if it ended with steps that a failure had cut short."""
    earlier = [it for it in journal.runs(root=new.root) if it.key == new.key and it.finished]
    evidence = journal.get(earlier[0].id, EVIDENCE, Evidence) if earlier else None
    if evidence and evidence.was_cut_short and evidence.outcome is not Outcome.DECLINED:
        return evidence.run_id
    return None


def describe_patch(base: Tree, head: Tree) -> Patch:
    exact, paths = _diff(base, head), changed_paths(base, head)
    # File by file, since a bare value is known as a secret by the kind of file that it is in.
    parts = [decode(part) for part in exact.split(b"\ndiff --git ")]
    names = paths if len(paths) == len(parts) else [""] * len(parts)
    text = "\ndiff --git ".join(map(redact, parts, names))
    return Patch(head.id, hashlib.sha256(exact).hexdigest(), paths, text)


def trees_of(evidence: Evidence) -> tuple[Tree, Tree]:
    """The trees before and after the patch. The second is rebuilt if git has pruned it."""
    subject, patch = evidence.subject, evidence.patch
    if patch is None:
        raise InputError(f"fix {evidence.run_id} made no patch")
    base = reviewed_tree(evidence.review_run_id, subject.root, subject.head_tree)
    if find_tree(base.repository, patch.tree) is None:
        with suppress(GitError):  # a redacted line does not apply
            patched_tree(base, patch.text.encode(errors="replace"))
    if (head := find_tree(base.repository, patch.tree)) is None:
        raise InputError(f"git has pruned the patch of fix {evidence.run_id}: run the fix again")
    return base, head


def patch_of(evidence: Evidence) -> bytes:
    """The patch for `git apply`: byte for byte, and so not redacted."""
    if not evidence.is_cleared:
        raise InputError(f"fix {evidence.run_id} proposes no patch: it ended as {evidence.outcome}")
    return _diff(*trees_of(evidence))


def _diff(base: Tree, head: Tree) -> bytes:
    patch = diff_trees(base, head, MAX_DIFF_BYTES, as_text=True)
    check_size(len(patch))
    return patch
