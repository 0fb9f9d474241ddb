"""The execution policy (what one piece of work allows), and its compiler from rules."""

import posixpath
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Annotated, Any

from pydantic import Field, StrictBool, StrictInt, field_validator

from impanel.domain.errors import ImpanelError
from impanel.gate import ToolLists
from impanel.governance.globs import check_globs, matches
from impanel.governance.intent import IntentRecord, folded, resolve_risk
from impanel.governance.validation import FrozenModel, Names, Word

# Strictest first.
AUTONOMY = ("propose_only", "supervised", "bounded")
WRITE_SCOPES = ("none", "feature_branch", "any_branch")
SCOPES = ("organization", "repository", "intent", "workflow")


class ExecutionPolicy(FrozenModel):
    """What a piece of work allows. In a rule, None leaves a field to the other rules."""

    autonomy: str | None = None
    write_scope: str | None = None
    allowed_tools: Names | None = None  # None allows all, even when compiled; empty allows none
    denied_tools: Names = Names()
    required_checks: Names = Names()
    human_approval_required: StrictBool | None = None
    auto_merge_allowed: StrictBool | None = None
    max_attempts: StrictInt | None = None
    rule_ids: Names = Names()

    @field_validator("autonomy", "write_scope")
    @classmethod
    def _unset_if_empty(cls, word: str | None) -> str | None:
        return word or None

    @property
    def tool_lists(self) -> ToolLists:
        allowed = self.allowed_tools
        return ToolLists(None if allowed is None else tuple(allowed), tuple(self.denied_tools))

    def unknown_values(self) -> list[str]:
        """Messages about invalid values. These are kept so that the compiler can fail closed."""
        problems = [
            f"{field}: {value!r} is not one of {', '.join(known)}"
            for field, known in (("autonomy", AUTONOMY), ("write_scope", WRITE_SCOPES))
            if (value := getattr(self, field)) not in (None, *known)
        ]
        if self.max_attempts is not None and self.max_attempts < 1:
            problems.append("max_attempts: must be at least 1")
        return problems

    def merge(self, other: "ExecutionPolicy") -> "ExecutionPolicy":
        """The stricter of the two in each field. Commutative, associative and idempotent."""
        merged = {}
        for field, stricter in _STRICTER.items():
            values = [v for v in (getattr(self, field), getattr(other, field)) if v is not None]
            merged[field] = stricter(values) if values else None
        return ExecutionPolicy.model_validate(merged)

    def filled_from(self, defaults: "ExecutionPolicy") -> "ExecutionPolicy":
        return defaults.model_copy(update={field: v for field, v in self if v is not None})


def _union(lists: list[Names]) -> list[str]:
    return sorted(set().union(*lists))


def _intersection(lists: list[Names]) -> list[str]:
    return sorted(set(lists[0]).intersection(*lists))


_STRICTER: Mapping[str, Callable[[list[Any]], Any]] = {
    "autonomy": partial(min, key=AUTONOMY.index),
    "write_scope": partial(min, key=WRITE_SCOPES.index),
    "allowed_tools": _intersection,
    "denied_tools": _union,
    "required_checks": _union,
    "human_approval_required": any,
    "auto_merge_allowed": all,
    "max_attempts": min,
    "rule_ids": _union,
}

SAFEST_POLICY = ExecutionPolicy(
    autonomy="propose_only",
    write_scope="none",
    human_approval_required=True,
    auto_merge_allowed=False,
    max_attempts=1,
)


class ToolDenied(ImpanelError):
    """The policy names the tool in `denied_tools`."""


class ToolNotAllowed(ImpanelError):
    """The policy has an `allowed_tools` without the tool."""


def authorize_tool(policy: ExecutionPolicy, name: str) -> None:
    match policy.tool_lists.refusing(name):
        case "denied_tools":
            raise ToolDenied(f"the tool {name!r} is denied by the intent policy")
        case "allowed_tools":
            raise ToolNotAllowed(f"the tool {name!r} is not allowed by the intent policy")


class RepositoryContext(FrozenModel):
    org: str | None = None
    paths: tuple[str, ...] = ()  # the changed files; a renamed one under both of its names

    @field_validator("paths")
    @classmethod
    def _normalised(cls, paths: tuple[str, ...]) -> tuple[str, ...]:
        """Normalise the paths, or `docs/../src/a.py` would pass for documentation."""
        return tuple(map(posixpath.normpath, paths))


class PolicyCondition(FrozenModel):
    """A rule's `when`. Every field that is set must match."""

    domain: Word = ""
    priority: Word = ""
    risk: Word = ""
    org: Word = ""
    paths: tuple[Annotated[Word, Field(min_length=1)], ...] | None = None

    @field_validator("paths")
    @classmethod
    def _well_formed(cls, globs: tuple[str, ...] | None) -> tuple[str, ...] | None:
        check_globs(globs or ())
        return globs

    def holds_for(self, intent: IntentRecord, org: str | None) -> bool:
        """Whether all but `paths` match. Those can match in part, and are tested apart."""
        facts = (
            (self.domain, [*intent.domains, *intent.labels]),
            (self.priority, [intent.priority, *intent.labels]),
            (self.risk, [resolve_risk(intent)]),
            (self.org, [org or ""]),
        )
        return all(wanted.casefold() in folded(found) for wanted, found in facts if wanted)

    def __str__(self) -> str:
        words = {**dict(self), "paths": ",".join(self.paths or ())}
        return " and ".join(f"{key}={word}" for key, word in words.items() if word) or "always"


class PolicyRule(FrozenModel):
    id: Annotated[Word, Field(min_length=1)]
    when: PolicyCondition = PolicyCondition()
    set: ExecutionPolicy = ExecutionPolicy()
    scope: Word = ""  # only orders the explanation
    description: Word = ""

    @field_validator("when", mode="before")
    @classmethod
    def _always_if_none(cls, when: object) -> object:
        return PolicyCondition() if when is None else when


@dataclass(frozen=True)
class AppliedRule:
    id: str
    scope: str
    reason: str
    grants: bool  # False where only some of the changed files match: then it only restricts


@dataclass(frozen=True)
class OverriddenValue:
    """A value that a rule asked for and did not get."""

    rule: str
    field: str
    requested: Any
    effective: Any
    reason: str


@dataclass(frozen=True)
class PolicyDecision:
    policy: ExecutionPolicy = SAFEST_POLICY
    applied_rules: tuple[AppliedRule, ...] = ()
    overrides: tuple[OverriddenValue, ...] = ()
    fallback: str = ""  # why no rule was applied, if none was


class PolicyCompiler:
    def __init__(self, rules: Iterable[PolicyRule] | None = None) -> None:
        self.rules = tuple(rules or ())

    def compile(
        self, intent: IntentRecord, repository: RepositoryContext | None = None
    ) -> ExecutionPolicy:
        return self.explain(intent, repository).policy

    def explain(
        self, intent: IntentRecord, repository: RepositoryContext | None = None
    ) -> PolicyDecision:
        for rule in self.rules:
            for problem in rule.set.unknown_values():
                return PolicyDecision(fallback=f"rule {rule.id!r}: {problem}")
        if not intent.is_mapped:
            status = "suggested" if intent.status == "mapped" else intent.status
            return PolicyDecision(fallback=f"the intent is {status}")
        matched = [
            (applied, rule.set)
            for rule in sorted(self.rules, key=_reading_order)
            if (applied := _apply(rule, intent, repository or RepositoryContext()))
        ]
        if not matched:
            return PolicyDecision(fallback="no rule matches")
        policy = _combine(matched)
        applied_rules = tuple(applied for applied, _ in matched)
        return PolicyDecision(policy, applied_rules, tuple(_overrides(matched, policy)))


_Matched = Sequence[tuple[AppliedRule, ExecutionPolicy]]


def _reading_order(rule: PolicyRule) -> tuple[int, str]:
    return SCOPES.index(rule.scope) if rule.scope in SCOPES else len(SCOPES), rule.id


def _apply(
    rule: PolicyRule, intent: IntentRecord, repository: RepositoryContext
) -> AppliedRule | None:
    if not rule.when.holds_for(intent, repository.org):
        return None
    others: list[str] = []
    if rule.when.paths:
        others = [path for path in repository.paths if not matches(rule.when.paths, path)]
        if len(others) == len(repository.paths):  # also where no path is known
            return None
    caveat = f", but not {min(others)}: it only restricts" if others else ""
    return AppliedRule(rule.id, rule.scope, f"{rule.when}{caveat}", grants=not others)


def _combine(matched: _Matched) -> ExecutionPolicy:
    """Merge the matching rules.

    Defaults are filled in before the rules that only restrict, so that these can raise nothing.
    """
    granting = (wanted for applied, wanted in matched if applied.grants)
    granted = reduce(ExecutionPolicy.merge, granting, ExecutionPolicy()).filled_from(SAFEST_POLICY)
    policy = reduce(ExecutionPolicy.merge, (wanted for _, wanted in matched), granted)
    return policy.model_copy(
        update={
            "auto_merge_allowed": policy.auto_merge_allowed and not policy.human_approval_required,
            "rule_ids": Names(sorted(applied.id for applied, _ in matched)),
        }
    )


def _overrides(matched: _Matched, policy: ExecutionPolicy) -> Iterator[OverriddenValue]:
    """The values that rules asked for and did not get. United lists always hold a rule's own."""
    for field, effective in policy:
        if field in ("denied_tools", "required_checks", "rule_ids"):
            continue
        asked = [(applied, getattr(wanted, field)) for applied, wanted in matched]
        winner = next((applied.id for applied, value in asked if value == effective), None)
        for applied, value in asked:
            if value is not None and value != effective:
                reason = _why_not(field, applied, winner, policy)
                yield OverriddenValue(applied.id, field, value, effective, reason)


def _why_not(field: str, loser: AppliedRule, winner: str | None, policy: ExecutionPolicy) -> str:
    if winner:
        return f"rule {winner!r} is stricter"
    if field == "allowed_tools":
        return "only the tools that every rule allows remain"
    if field == "auto_merge_allowed" and loser.grants and policy.human_approval_required:
        return "approval is required"
    return "not every changed file matches its paths"
