"""Why a piece of work exists, and how risky that makes it."""

from collections.abc import Iterable
from enum import StrEnum

from pydantic import StrictInt, model_validator

from impanel.governance.validation import FrozenModel, Names, Word


class IntentStatus(StrEnum):
    MAPPED = "mapped"  # one source, with a label that the policy knows
    UNMAPPED = "unmapped"
    UNLINKED = "unlinked"
    AMBIGUOUS = "ambiguous"
    SUGGESTED = "suggested"


class IntentSource(StrEnum):
    """Where an intent comes from, in the order tried. The values are those of gh-aw's records."""

    EXPLICIT = "explicit_metadata"
    CLOSING_ISSUE = "closing_issue"
    PARENT_ISSUE = "parent_issue"
    REFERENCED_ISSUE = "referenced_issue"
    PROJECT = "project"
    MILESTONE = "milestone"
    ISSUE_LABELS = "issue_labels"  # where the work is an issue
    PULL_REQUEST_LABELS = "artifact_labels"
    SUGGESTION = "suggestion"
    NONE = "none"


class IntentRecord(FrozenModel):
    """The intent of a piece of work. "" is unset, and an unknown status counts as `unlinked`."""

    status: Word = IntentStatus.UNLINKED.value
    source: Word = IntentSource.NONE.value
    risk: Word = ""
    domains: Names = Names()
    priority: Word = ""
    labels: Names = Names()
    weight: StrictInt | None = None  # None is unknown, which is not 0
    initiative: Word = ""
    objective: Word = ""
    root_node_id: Word = ""
    root_type: Word = ""
    root_url: Word = ""
    rule: Word = ""  # how attribution came to this record
    config_hash: Word = ""
    resolver_version: Word = ""

    @model_validator(mode="before")
    @classmethod
    def _unset_if_empty(cls, fields: object) -> object:
        if not isinstance(fields, dict):
            return fields
        return {name: value for name, value in fields.items() if value not in ("", None)}

    @property
    def is_mapped(self) -> bool:
        """Whether rules may grant anything. A model's suggestion never counts as mapped."""
        return self.status == IntentStatus.MAPPED and self.source != IntentSource.SUGGESTION


def folded(words: Iterable[str]) -> set[str]:
    return {word.casefold() for word in words}


def resolve_risk(intent: IntentRecord) -> str:
    domains = folded(intent.domains)
    if intent.risk:
        return intent.risk
    is_critical = intent.priority.casefold() == "critical"
    if "production" in domains or ("security" in domains and is_critical):
        return "high"
    if "infrastructure" in domains:
        return "medium"
    if "documentation" in domains:
        return "low"
    return "unknown"
