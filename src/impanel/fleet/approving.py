"""Approving or declining a waiting fix by a comment on its pull request."""

from dataclasses import replace
from pathlib import Path

from impanel.domain.errors import InputError
from impanel.fix import Evidence, Outcome, approve, decline, stored_fix
from impanel.fix.records import save_fix, trees_of
from impanel.forges import Forge
from impanel.forges.model import PullRequest
from impanel.journal import Journal
from impanel.pulls.change import read_pull
from impanel.pulls.commands import Command, Verb


def decide_fix(forge: Forge, number: int, command: Command, by: str) -> str:
    """Approve or decline a fix, and return the reply. The caller checks that `by` may write."""
    pull = forge.pull(number)
    with Journal.open() as journal:
        fix = stored_fix(journal, command.run, Path())
        # Write access here gives no right to approve another repository's fix.
        if not (pull.url and fix.subject.url == pull.url):
            raise InputError(f"{command.run} is not a fix of this pull request")
        how, patch = f"a comment on {pull.url}", command.patch or None
        if command.verb is Verb.DECLINE:
            fix = decline(journal, fix.run_id, by=by, how=how, patch=patch)
        else:
            if fix.outcome in (Outcome.WAITING, Outcome.UNDELIVERED):
                save_fix(journal, _in_own_clone(fix, forge, pull))
            fix = approve(journal, fix.run_id, by=by, how=how, patch=patch, forge=forge)
    where = f" {fix.pull_request}" if fix.pull_request else "."
    ending = f"Fix {fix.run_id}: {fix.outcome.replace('_', ' ')}{where}"
    return " ".join((ending, *fix.delivery_notes))


def _in_own_clone(fix: Evidence, forge: Forge, pull: PullRequest) -> Evidence:
    """The fix, rebuilt from its patch in this worker's clone: it may come from another machine."""
    change = read_pull(forge, replace(pull, head=fix.subject.head_commit or pull.head))
    moved = replace(fix, subject=replace(fix.subject, root=change.subject.root))
    try:
        trees_of(moved)
    except InputError:  # as when the journal holds it with a secret redacted
        raise InputError(
            f"this worker cannot rebuild the patch; run `impanel approve {fix.run_id}` where the "
            "fix was made"
        ) from None
    return moved
