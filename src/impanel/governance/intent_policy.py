"""A repository's intent policy, and how it turns a work's labels and links into an intent."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from impanel.governance.execution import PolicyRule
from impanel.governance.intent import IntentRecord, IntentSource, IntentStatus, folded

# Where labels disagree, the most severe counts. Any other word ranks just below "high".
_RANKS = {"low": 0, "medium": 1, "high": 3, "critical": 4}
_OWN_LABELS = (IntentSource.ISSUE_LABELS, IntentSource.PULL_REQUEST_LABELS)


@dataclass(frozen=True)
class Label:
    """What a label means. Those of objective-mapping.json have only a weight."""

    dimension: str = ""
    value: str = ""
    weight: int | None = None


@dataclass(frozen=True)
class IntentPolicy:
    """A repository's labels and rules. It has none if there is no file, or there are `errors`."""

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
        """Whether any rule needs the repository's owner, which takes time to find out."""
        return any(rule.when.org for rule in self.rules)


@dataclass(frozen=True)
class Candidate:
    """Something that the work is linked to. A project's or milestone's title is its label."""

    source: str  # an `IntentSource`
    labels: Sequence[str] = ()
    url: str = ""  # the same address twice is one candidate


def attribute(candidates: Iterable[Candidate], policy: IntentPolicy) -> IntentRecord:
    """The intent from the first kind of source that exists, even if it maps to nothing."""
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
    if given.get("source") == IntentSource.NONE:  # a stated intent always has a source
        del given["source"]
    if not given:
        return IntentRecord(source=IntentSource.EXPLICIT)
    names = folded(stated.labels)
    known = [label for name, label in policy.labels.items() if name in names]
    says_something = known or stated.domains or stated.priority or stated.risk or stated.initiative
    derived: dict[str, Any] = {
        "status": IntentStatus.MAPPED if says_something else IntentStatus.UNMAPPED,
        "source": IntentSource.EXPLICIT,
        "weight": _weight(known, policy),
        **{name: _most_severe(known, name) for name in ("priority", "risk", "initiative")},
    }
    domains = [*stated.domains, *(it.value for it in known if it.dimension == "domain")]
    return IntentRecord.model_validate(derived | given | {"domains": domains})


def _most_severe(labels: Sequence[Label], dimension: str) -> str:
    def rank(label: Label) -> tuple[int, int, str]:
        return _RANKS.get(label.value.casefold(), 2), label.weight or 0, label.value

    return max((it for it in labels if it.dimension == dimension), key=rank, default=Label()).value


def _weight(labels: Sequence[Label], policy: IntentPolicy) -> int | None:
    scored = (label for label in labels if label.dimension == policy.scored_dimension)
    weights = [label.weight for label in scored if label.weight is not None]
    if not weights:
        return None
    return {"max": max(weights), "sum": sum(weights), "first": weights[0]}[policy.strategy]
