"""A repository's intent policy, and how it turns a work's labels and links into an intent."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from impanel.governance.execution import PolicyRule
from impanel.governance.intent import IntentRecord, IntentSource, IntentStatus, folded

# Where labels disagree, the gravest counts. A word of the project's own ranks just below "high".
_GRAVITY = {"low": 0, "medium": 1, "high": 3, "critical": 4}
_OWN_LABELS = (IntentSource.ISSUE_LABELS, IntentSource.PULL_REQUEST_LABELS)


@dataclass(frozen=True)
class Label:
    """The older file gives weights only: its labels have no dimension."""

    dimension: str = ""
    value: str = ""
    weight: int | None = None


@dataclass(frozen=True)
class IntentPolicy:
    """The default is that of a repository without a file. With `errors`, it knows no labels."""

    source: str = ""  # the file's name
    labels: Mapping[str, Label] = field(default_factory=dict)  # by their case-folded names
    scored_dimension: str = "priority"
    strategy: str = "max"  # or "sum"; in the older file also "first", in the order of `labels`
    use_pull_request_labels: bool = True
    rules: tuple[PolicyRule, ...] = ()
    errors: tuple[str, ...] = ()  # each names the file and the place in it
    warnings: tuple[str, ...] = ()

    @property
    def asks_for_org(self) -> bool:
        """Only then is it worth the time to find out whose repository this is."""
        return any(rule.when.org for rule in self.rules)


@dataclass(frozen=True)
class Candidate:
    """Something that the work is linked to. A project's or milestone's title is its label."""

    source: str  # an `IntentSource`
    labels: Sequence[str] = ()
    url: str = ""  # the same address twice is one candidate


def attribute(candidates: Iterable[Candidate], policy: IntentPolicy) -> IntentRecord:
    """Take the first kind of source that exists, even if it maps to nothing."""
    found: dict[IntentSource, dict[object, Candidate]] = {source: {} for source in IntentSource}
    for index, candidate in enumerate(candidates):
        if candidate.labels or candidate.source not in _OWN_LABELS:
            found[IntentSource(candidate.source)][candidate.url or index] = candidate
    if not policy.use_pull_request_labels:
        del found[IntentSource.PULL_REQUEST_LABELS]
    for source, roots in found.items():
        if len(roots) > 1:
            rule = f"{len(roots)} candidates"
            return IntentRecord(status=IntentStatus.AMBIGUOUS, source=source, rule=rule)
        for root in roots.values():
            stated = {"source": source, "labels": list(root.labels), "root_url": root.url}
            if source is IntentSource.SUGGESTION:
                stated["status"] = IntentStatus.SUGGESTED
            return interpret(IntentRecord.model_validate(stated), policy)
    return IntentRecord()


def interpret(stated: IntentRecord, policy: IntentPolicy) -> IntentRecord:
    """Add what the record's labels mean. A field that was stated stays, the status too."""
    given = stated.model_dump(exclude_unset=True)
    if given.get("source") == IntentSource.NONE:  # it was stated, so it has one
        del given["source"]
    if not given:
        return IntentRecord(source=IntentSource.EXPLICIT)
    names = folded(stated.labels)
    known = [label for name, label in policy.labels.items() if name in names]
    says_something = known or stated.domains or stated.priority or stated.risk or stated.initiative
    meant: dict[str, Any] = {
        "status": IntentStatus.MAPPED if says_something else IntentStatus.UNMAPPED,
        "source": IntentSource.EXPLICIT,
        "weight": _weight(known, policy),
        **{name: _gravest(known, name) for name in ("priority", "risk", "initiative")},
    }
    domains = [*stated.domains, *(it.value for it in known if it.dimension == "domain")]
    return IntentRecord.model_validate(meant | given | {"domains": domains})


def _gravest(labels: Sequence[Label], dimension: str) -> str:
    def gravity(label: Label) -> tuple[int, int, str]:
        return _GRAVITY.get(label.value.casefold(), 2), label.weight or 0, label.value

    return max(
        (it for it in labels if it.dimension == dimension), key=gravity, default=Label()
    ).value


def _weight(labels: Sequence[Label], policy: IntentPolicy) -> int | None:
    scored = (label for label in labels if label.dimension == policy.scored_dimension)
    weights = [label.weight for label in scored if label.weight is not None]
    if not weights:
        return None
    return {"max": max(weights), "sum": sum(weights), "first": weights[0]}[policy.strategy]
