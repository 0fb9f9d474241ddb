"""What each phase asks for, as a schema, and how its answer is read."""

import re
from collections.abc import Collection, Iterable, Mapping
from enum import StrEnum
from typing import Any, TypeVar

from impanel.domain.calls import Phase
from impanel.domain.findings import Finding, Origin, Ruling, Severity, Stance, Status, Vote
from impanel.domain.review import Verdict
from impanel.jury.extraction import JsonObject, Unreadable, items, last_object
from impanel.tools import object_schema

Word = TypeVar("Word", bound=StrEnum)

MAX_FIELD_CHARACTERS = 4000
RULINGS = (Status.VERIFIED, Status.UNSUPPORTED, Status.NEEDS_HUMAN_DECISION)
CHAIR_VERDICTS = (Verdict.APPROVE, Verdict.COMMENT, Verdict.REQUEST_CHANGES)
# What models call a finding's fields, the name that they were asked for first.
SEVERITY_KEYS = ("severity", "level", "priority")
FILE_KEYS = ("file", "path", "filename", "file_path", "location")
CLAIM_KEYS = (
    *("claim", "message", "title", "description"),
    *("issue", "problem", "finding", "comment", "summary", "evidence"),
)

TEXT = {"type": "string"}


def one_of(words: Iterable[str]) -> dict[str, Any]:
    return {"type": "string", "enum": [str(word) for word in words]}


def record(**fields: Mapping[str, Any]) -> dict[str, Any]:
    """Every field is required and no other allowed, as providers' strict modes demand."""
    return dict(object_schema(*fields, **fields))


def list_of(**fields: Mapping[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": record(**fields)}


SCHEMAS = {
    Phase.REVIEW: record(
        findings=list_of(
            severity=one_of(Severity),
            file=TEXT,
            line={"type": "integer"},
            quote=TEXT,
            claim=TEXT,
            evidence=TEXT,
            suggested_fix=TEXT,
            confidence=one_of(["high", "medium", "low"]),
            origin=one_of(Origin),
        ),
        checked=TEXT,
        reviewed={"type": "boolean"},
    ),
    Phase.DEBATE: record(
        votes=list_of(id=TEXT, stance=one_of(Stance), reason=TEXT, duplicate_of=TEXT)
    ),
    Phase.VERIFY: record(verdicts=list_of(id=TEXT, status=one_of(RULINGS), reasoning=TEXT)),
    Phase.VERDICT: record(verdict=one_of(CHAIR_VERDICTS), summary=TEXT),
}


def finding_from(item: JsonObject, reviewer: str) -> Finding:
    if isinstance(location := item.get("location"), dict):
        item = location | {name: value for name, value in item.items() if name != "location"}
    number = re.search(r"\d{1,9}", _text(item, "line", "start_line", "line_number", "lines"))
    pre_existing = _letters(_text(item, "origin")) == "preexisting"
    return Finding(
        severity=Severity.read(_text(item, *SEVERITY_KEYS)),
        file=_text(item, *FILE_KEYS).strip(),
        claim=_text(item, *CLAIM_KEYS).strip(),
        line=(int(number[0]) or None) if number else None,
        quote=_text(item, "quote", "snippet"),
        evidence=_text(item, "evidence").strip(),
        suggested_fix=_text(item, "suggested_fix"),
        confidence=_text(item, "confidence").strip().lower() or "medium",
        origin=Origin.PRE_EXISTING if pre_existing else Origin.INTRODUCED,
        reviewer=reviewer,
    )


def read_votes(text: str, juror: str, ids: Collection[str]) -> list[Vote]:
    votes = {
        case_id: Vote(case_id, juror, stance, _text(item, "reason"), _id(item, "duplicate_of"))
        for item in items(text, "votes", "stance")
        if (case_id := _id(item)) in ids and case_id and (stance := _word(item, "stance", Stance))
    }
    if not votes:
        raise Unreadable(f"it has no vote on {', '.join(ids)}")
    return list(votes.values())


def read_rulings(text: str, verifier: str, ids: Collection[str]) -> list[Ruling]:
    """Matched by id alone. Two rulings at odds on one finding leave it to a person."""
    rulings: dict[str, Ruling] = {}
    for item in items(text, "verdicts", "status"):
        case_id, status = _id(item), _word(item, "status", RULINGS)
        if case_id and case_id in ids and status:
            if case_id in rulings and rulings[case_id].status is not status:
                status = Status.NEEDS_HUMAN_DECISION
            rulings[case_id] = Ruling(case_id, verifier, status, _text(item, "reasoning"))
    if not rulings:
        raise Unreadable(f"it has no verdict on {', '.join(ids)}")
    return list(rulings.values())


def read_verdict(text: str, allowed: Collection[Verdict] = CHAIR_VERDICTS) -> tuple[Verdict, str]:
    item = last_object(text, "verdict")
    verdict = _word(item, "verdict", allowed)
    if verdict is None:
        raise Unreadable(f'"verdict" is not one of {", ".join(allowed)}')
    return verdict, _text(item, "summary").strip()


def _text(item: JsonObject, *names: str) -> str:
    value = next((item[name] for name in names if item.get(name) not in (None, "")), "")
    text = "\n".join(map(str, value)) if isinstance(value, list) else str(value)
    # JSON can spell half of a surrogate pair, which no file or terminal accepts.
    return text[:MAX_FIELD_CHARACTERS].encode(errors="replace").decode()


def _letters(text: str) -> str:
    return re.sub(r"[^a-z]", "", text.lower())


def _word(item: JsonObject, name: str, words: Iterable[Word]) -> Word | None:
    given = _letters(_text(item, name))
    return next((word for word in words if _letters(word) == given), None)


def _id(item: JsonObject, name: str = "id") -> str | None:
    found = re.fullmatch(r"\W*F?(\d{1,9})\W*", _text(item, name), re.IGNORECASE)
    return f"F{int(found[1])}" if found else None
