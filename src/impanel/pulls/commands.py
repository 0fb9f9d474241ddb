"""What people tell the jury in a comment, and what their decisions do to the record."""

import re
from dataclasses import dataclass, replace
from enum import StrEnum

from impanel.domain.errors import InputError
from impanel.domain.review import Subject
from impanel.forges.model import PullRequest
from impanel.pulls.state import CheckOverride, FindingState, PullState, unreviewed

MAX_REASON = 500
MAX_QUESTION = 4000
_QUOTED = re.compile(
    r"^ {0,3}(```|~~~).*?(?:^ {0,3}\1|\Z)|<!--.*?(?:-->|\Z)", re.DOTALL | re.MULTILINE
)
_COMMAND = re.compile(r"^ {0,3}/(?:impanel|jury)(?=\s|$)[ \t]*(\S*)([^\n]*)", re.MULTILINE | re.I)
_USAGE = "review [--rounds 1 to 3], dismiss ID reason, override reason, ask question"


class NoCommand(InputError):
    """An ordinary comment."""


class Verb(StrEnum):
    REVIEW = "review"
    DISMISS = "dismiss"
    OVERRIDE = "override"
    ASK = "ask"
    APPROVE = "approve"  # a fix that waits
    DECLINE = "decline"


@dataclass(frozen=True)
class Command:
    verb: Verb
    text: str = ""  # the reason or the question
    finding: str = ""
    rounds: int | None = None
    run: str = ""  # of a fix
    patch: str = ""  # the start of its patch's hash


def parse_command(comment: str) -> Command:
    """The first line that starts with `/impanel` or `/jury`. Quotes and code do not count."""
    comment = comment.replace("\r\n", "\n").removeprefix("\ufeff")
    visible = _QUOTED.sub(lambda quoted: re.sub(r"[^\n]", " ", quoted[0]), comment)
    found = _COMMAND.search(visible)
    if found is None:
        raise NoCommand(f"the comment has no line that starts with /impanel: {_USAGE}")
    verb, rest = found[1].lower(), found[2].strip()
    if verb in ("review", "summary"):
        rounds = re.fullmatch(r"(?:--rounds[ =]+([1-3]))?", rest)
        if rounds is None:
            raise InputError(f"/impanel {verb} takes only --rounds, from 1 to 3")
        default = 1 if verb == "summary" else None
        return Command(Verb.REVIEW, rounds=int(rounds[1]) if rounds[1] else default)
    if verb == "ask":
        return Command(
            Verb.ASK, _required(comment[found.end(1) :], "ask", "a question", MAX_QUESTION)
        )
    if verb == "override":
        return Command(Verb.OVERRIDE, _required(rest, "override", "a reason", MAX_REASON))
    if verb == "dismiss":
        id, _, reason = " ".join(rest.split()).partition(" ")
        reason = _required(reason, "dismiss", "a finding's id and a reason", MAX_REASON)
        return Command(Verb.DISMISS, reason, id.strip("[]`:,"))
    if verb in ("approve", "decline"):
        named = re.fullmatch(r"([0-9a-f]{6,12})(?:\s+([0-9a-f]{7,64}))?", rest.replace("`", ""))
        if named is None:
            raise InputError(f"/impanel {verb} takes a fix's run id, and may add its patch's hash")
        return Command(Verb(verb), run=named[1], patch=named[2] or "")
    raise InputError(f"{verb[:40]!r} is not a command; /impanel takes {_USAGE}")


def dismissed(record: PullState | None, id: str, by: str, reason: str) -> PullState:
    """`id` is the finding's id in the summary, or its fingerprint."""
    findings = record.findings if record else ()
    named = [it for it in findings if id.upper() == it.case.id or id.lower() == it.case.fingerprint]
    if record is None or not named:
        ids = ", ".join(it.case.id for it in findings if it.fate is FindingState.OPEN) or "none"
        raise InputError(f"there is no finding {id[:40]!r} to dismiss; the open ones: {ids}")
    chosen = min(named, key=lambda finding: finding.fate is not FindingState.OPEN)
    if chosen.fate is not FindingState.OPEN:
        return record
    now = replace(chosen, fate=FindingState.DISMISSED, commit=record.head, by=by, reason=reason)
    return replace(record, findings=tuple(now if it is chosen else it for it in findings))


def overridden(
    record: PullState | None, pull: PullRequest, label: str, by: str, reason: str
) -> PullState:
    """Pass the pull request's present head, also if its review never came to an end."""
    if record is None or (record.head, record.target) != (pull.head, pull.target):
        review = unreviewed(Subject(label, url=pull.url, head_commit=pull.head))
        record = replace(record or PullState(review), review=review, target=pull.target)
    if record.override:
        return record
    latest = (*record.overrides, CheckOverride(pull.head, pull.target, by, reason))[-20:]
    return replace(record, overrides=latest)


def _required(text: str, verb: str, what: str, most: int) -> str:
    if not text.strip():
        raise InputError(f"/impanel {verb} needs {what}")
    return text.strip()[:most]
