"""What every format for people says of a review and its findings, as plain, unescaped text."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from impanel.domain.findings import Case, Finding, Origin, Severity, Status
from impanel.domain.phases import Phase
from impanel.domain.review import Review, Seat, SeatKind, Statement, Verdict
from impanel.domain.text import count, printable, split_lines
from impanel.report import proofs

NO_PATCHES = "No verified finding has a fix that is code."

_STATUS = {
    Status.VERIFIED: "verified",
    Status.UNSUPPORTED: "found unsupported",
    Status.NEEDS_HUMAN_DECISION: "needs a human decision",
    Status.UNVERIFIED: "not verified",
}
_FRAME_CONTEXT = 2
_MAX_MARKED = 8
_MAX_COLUMNS = 300


@dataclass(frozen=True, slots=True)
class ListItem:
    """An entry of a list: a path or a name, and its text."""

    name: str
    text: str = ""
    is_code: bool = False
    note: str = ""  # qualifies the name

    @property
    def title(self) -> str:
        return f"{self.name} ({self.note})" if self.note else self.name


def headline(review: Review) -> str:
    """The words beside the verdict, on a report's first line."""
    if review.outcome.verdict is Verdict.NOTHING_TO_REVIEW:
        return "nothing was reviewed"
    if not review.models and review.ballots:
        return "the analysers reviewed alone"
    if not review.outcome.complete:
        return "the review is incomplete"
    if not review.findings:
        return "no findings"
    blocking = sum(case.blocks for case in review.findings)
    words = f"{count(len(review.findings), 'finding')}, {blocking or 'none'} blocking"
    proved = sum(case.proved for case in review.findings)
    return f"{words}, {proved} proved by a test" if proved else words


def subject(review: Review) -> str:
    return ": ".join(filter(None, (review.subject.label, review.subject.title)))


def caveats(review: Review) -> Iterator[str]:
    """What a reader must know before trusting the verdict."""
    if review.outcome.verdict is Verdict.NOTHING_TO_REVIEW:
        return
    if not review.models and review.ballots:
        yield "No model was seated: only static checks read this change."
    if scripted := [seat.name for seat in review.models if seat.kind is SeatKind.SCRIPTED]:
        yield f"These jurors are scripted, and no model speaks for them: {', '.join(scripted)}."
    if len(review.models) == 1:
        yield f"A panel of one: {review.models[0].name}'s review is self-verified at best."
    elif len({seat.model_key for seat in review.models}) == 1:
        model = seat_label(review.models[0])
        yield f"Every seat has one model, {model}: its review is self-verified at best."
    elif own := [case.id for case in review.findings if _is_self_verified(case, review.models)]:
        yield f"Raised and checked by one model, so self-verified: {', '.join(own)}."


def _is_self_verified(case: Case, seats: Iterable[Seat]) -> bool:
    """Whether a case's verifier and all its authors are one model."""
    if case.ruling is None or case.status is not Status.VERIFIED:
        return False
    models = {seat.name: seat.model_key for seat in seats}
    return len({models.get(name, name) for name in (*case.authors, case.ruling.verifier)}) == 1


def reasons(review: Review) -> list[ListItem]:
    """The reasons for the outcome, except blocking findings, which are marked where they stand."""
    return [*(ListItem("", reason) for reason in review.outcome.other_reasons), *failures(review)]


def untested(review: Review) -> list[str]:
    """Which findings' tests could not run, with each reason given once."""
    missing = proofs.missing(review.findings)
    return [f"No test could run for {', '.join(ids)}: {why}" for why, ids in missing.items()]


def failures(review: Review) -> list[ListItem]:
    """The jurors that failed and why, except those that the outcome's reasons already name."""
    failed = {(s.juror, s.error): f" in {s.phase}" for s in review.transcript if s.error}
    for ballot in review.ballots:
        if ballot.error:
            failed.setdefault((ballot.seat.name, ballot.error), "")
    return [
        ListItem(juror, f"failed{when}: {error}")
        for (juror, error), when in failed.items()
        if not any(juror in reason and error in reason for reason in review.outcome.reasons)
    ]


def location(finding: Finding) -> str:
    if finding.line is None:
        return finding.place
    several = finding.end_line is not None and finding.end_line > finding.line
    return f"{finding.file}:{finding.line}" + (f"-{finding.end_line}" if several else "")


def case_labels(case: Case) -> list[str]:
    """Short labels for a case, the most important first: blocking, proved, status, authors."""
    status = _STATUS[case.status]
    if case.ruling and case.ruling.status is case.status is not Status.NEEDS_HUMAN_DECISION:
        status += f" by {case.ruling.verifier}"
    joined = [juror for juror in case.reviewers if juror not in case.authors]
    rule = next((finding.rule for finding in case.findings if finding.rule), "")
    facts = [
        "blocks" if case.blocks else "",
        "proved" if case.proved else "",
        status,
        _names("raised by", case.authors),
        _names("backed by", joined),
        _names("disputed by", case.dissenters),
        f"rule {rule}" if rule else "",
        "was there before" if case.representative.origin is Origin.PRE_EXISTING else "",
    ]
    return [fact for fact in facts if fact]


def explanation(case: Case) -> list[ListItem]:
    """A case's evidence, fix, other places and new rating, and the verifier's doubts."""
    first = case.representative
    items = [ListItem("Why", first.evidence), fix(case)]
    elsewhere = {it.place: it for it in case.other_claims if it.place != first.place}
    for place, it in elsewhere.items():
        words = it.quote.strip().partition("\n")[0] if it.claim == first.claim else it.claim
        items.append(ListItem("Also", _because(place, words)))
    items.append(ListItem("Rated", _rating(case)))
    if case.ruling and case.status is not Status.VERIFIED and case.ruling.reasoning:
        items.append(ListItem("Doubt", f"{case.ruling.verifier}: {case.ruling.reasoning}"))
    return [item for item in items if item.text.strip()]


def in_brief(case: Case) -> str:
    """A case's claim with its other places, new rating and test, for a format with one field."""
    others = dict.fromkeys(it.place for it in case.other_claims if it.file)
    others.pop(case.representative.place, None)
    notes = [f"Also at {', '.join(others)}" if others else "", _rating(case)]
    return " · ".join(filter(None, [case.representative.claim, *notes, proofs.in_one_line(case)]))


def _rating(case: Case) -> str:
    """Who changed a case's severity and why, or that its verifier could not."""
    change, ruling = case.severity_change, case.ruling
    if change:
        moved = "Lowered" if case.severity.rank > change.raised_as.rank else "Raised"
        words = f"{moved} from {change.raised_as} to {case.severity} by {change.by}"
        return _because(words, change.reason)
    if not (ruling and ruling.severity and case.blocks) or ruling.status is Status.UNSUPPORTED:
        return ""
    words = f"{ruling.verifier} would lower it to {ruling.severity}, but cannot do so alone"
    return _because(words, ruling.reasoning) if ruling.severity.rank > case.severity.rank else ""


def seat_label(seat: Seat) -> str:
    return seat.model or seat.vendor if seat.kind is SeatKind.MODEL else seat.kind.value


def attribution(review: Review) -> str:
    seats = [ballot.seat for ballot in review.ballots if ballot.verdict is not None]
    names = ", ".join(f"{seat.name} ({seat_label(seat)})" for seat in seats)
    return f"Reviewed with impanel by {names}." if names else "Reported by impanel."


def statement_heading(statement: Statement) -> str:
    again = f", round {statement.round}" if statement.phase is Phase.DEBATE else ""
    return f"{statement.phase.capitalize()}{again}: {statement.juror}"


def remarks(statement: Statement) -> list[ListItem]:
    """A statement's error, findings, votes, rulings and summary, as list entries."""
    items = [ListItem("", f"Failed: {statement.error}")] if statement.error else []
    for found in statement.findings:
        why = f" Why: {found.evidence}" if found.evidence else ""
        claim = found.claim if not why or found.claim.endswith(".") else f"{found.claim}."
        items.append(ListItem(location(found), f"{found.severity}: {claim}{why}"))
    items += [
        ListItem(v.case_id, _because(_rated(v.stance, v.severity), v.reason))
        for v in statement.votes
    ]
    items += [
        ListItem(r.case_id, _because(_rated(_STATUS[r.status], r.severity), r.reasoning))
        for r in statement.rulings
    ]
    if statement.summary:
        items.append(ListItem("", statement.summary))
    return items or [
        ListItem("", "No findings." if statement.phase is Phase.REVIEW else "No remarks.")
    ]


def gist(statement: Statement) -> str:
    """A statement summed up as counts, without any text that the juror wrote."""
    if statement.error:
        return f"failed: {statement.error}"
    if statement.phase is Phase.REVIEW:
        return count(len(statement.findings), "finding")
    words = [v.stance.value for v in statement.votes] + [r.status.value for r in statement.rulings]
    counted = (f"{number} {word.replace('_', ' ')}" for word, number in Counter(words).items())
    return ", ".join(counted) or "done"


def fix(case: Case) -> ListItem:
    """A case's fix. It is called verified only if the case's test passes with it."""
    new = case.replacement
    note = "verified: the test passes with it" if new and new.verified else "suggested"
    if new and new.text.strip():
        return ListItem("Fix", textwrap.dedent(new.text).strip("\n"), is_code=True, note=note)
    return ListItem("Fix", case.representative.suggested_fix, note=note)


def _rated(decision: str, severity: Severity | None) -> str:
    return f"{decision} ({severity})" if severity else decision


def _because(decision: str, reason: str) -> str:
    return f"{decision}: {reason}" if reason else decision


def _names(verb: str, names: Iterable[str]) -> str:
    listed = ", ".join(names)
    return f"{verb} {listed}" if listed else ""


class FrameLine(NamedTuple):
    number: int | None
    text: str
    marked: bool = True
    removed: bool = False


def frame(case: Case) -> list[FrameLine]:
    """The lines of code to show beside a finding: from its excerpt, or else from its quote."""
    lines = _from_excerpt(case) or _from_quote(case)
    shown = [line._replace(text=code_line(line.text)) for line in lines]
    indent = min((len(s.text) - len(s.text.lstrip(" ")) for s in shown if s.text), default=0)
    return [line._replace(text=line.text[indent:]) for line in shown]


def code_line(text: str) -> str:
    cut = text if len(text) <= _MAX_COLUMNS else f"{text[:_MAX_COLUMNS]}…"
    return printable(cut.rstrip("\r")).replace("\n", " ").expandtabs(4).rstrip()


def _from_excerpt(case: Case) -> list[FrameLine]:
    found = case.representative
    if case.excerpt is None or found.line is None or (found.old_line is not None and found.quote):
        return []
    first = found.line
    last = max(found.end_line or first, first)
    end = min(last + _FRAME_CONTEXT, first + _MAX_MARKED - 1)
    lines = [
        FrameLine(number, text, first <= number <= last)
        for number, text in enumerate(case.excerpt.lines, case.excerpt.start_line)
        if first - _FRAME_CONTEXT <= number <= end
    ]
    kept = [i for i, line in enumerate(lines) if line.marked or line.text.strip()]
    return lines[kept[0] : kept[-1] + 1] if any(line.marked for line in lines) else []


def _from_quote(case: Case) -> list[FrameLine]:
    found = case.representative
    start = found.old_line  # any other quote may be loose, so it gets no numbers
    return [
        FrameLine(None if start is None else start + i, text, removed=start is not None)
        for i, text in enumerate(split_lines(found.quote.strip("\n"))[:_MAX_MARKED])
    ]
