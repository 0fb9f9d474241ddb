"""The profile, intent and policy that are in force for one piece of work."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Any

from impanel.domain.errors import ConfigError
from impanel.domain.review import GovernanceRecord, ToolDecision
from impanel.gate import Rules, ToolLists, ToolRiskProfile
from impanel.governance.execution import (
    ExecutionPolicy,
    PolicyCompiler,
    PolicyDecision,
    RepositoryContext,
)
from impanel.governance.intent import IntentRecord, IntentSource, resolve_risk
from impanel.governance.intent_policy import Candidate, IntentPolicy, attribute, interpret
from impanel.governance.loading import load_intent, load_profile
from impanel.governance.safety import Provenance, SafetyProfile, resolve_safety_profile

FIXERS_TOOLS = ("edit_file", "run_check")


class Role(StrEnum):
    JUROR = "juror"  # debaters, verifiers and the chair too
    FIXER = "fixer"
    GUARDED = "guarded"  # someone else's agent, behind the hook or the MCP proxy


@dataclass(frozen=True)
class Governance:
    profile: SafetyProfile
    provenance: Provenance
    intent: IntentRecord
    intent_policy: IntentPolicy
    repository: RepositoryContext

    @cached_property
    def decision(self) -> PolicyDecision:
        if self.intent_policy.errors:
            return PolicyDecision(fallback=self.intent_policy.errors[0])
        if not self.intent_policy.source and not self.intent_policy.rules:
            return PolicyDecision(fallback="there is no intent policy file")
        return PolicyCompiler(self.intent_policy.rules).explain(self.intent, self.repository)

    @property
    def policy(self) -> ExecutionPolicy:
        return self.decision.policy

    @property
    def risk(self) -> str:
        """The work's risk. A low one allows a shallower review, so it needs mapped intent."""
        risk = resolve_risk(self.intent)
        return "unknown" if risk.casefold() == "low" and not self.intent.is_mapped else risk

    @property
    def warnings(self) -> tuple[str, ...]:
        errors = (f"{error} (the safest policy applies)" for error in self.intent_policy.errors)
        return (*errors, *self.intent_policy.warnings)

    @property
    def config_hash(self) -> str:
        """A hash of the parsed intent policy and profile, whatever their files' formatting."""
        policy = replace(self.intent_policy, source="", warnings=())
        rules = [rule.model_dump() for rule in policy.rules]
        settings = [asdict(replace(policy, rules=())), rules, self.profile.model_dump()]
        return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()

    def for_paths(self, paths: Iterable[str]) -> "Governance":
        """The same work, judged for other files, such as those of a fixer's patch."""
        repository = RepositoryContext(org=self.repository.org, paths=tuple(paths))
        return replace(self, repository=repository)

    def rules(self, role: str) -> Rules:
        profile = self.profile
        lists = ToolLists(tuple(profile.allowed_tools) or None, tuple(profile.denied_tools))
        approval = "policy.human_approval_required" if self.policy.human_approval_required else ""
        by_intent = Rules(profile=lists, policy=self.policy.tool_lists, approval=approval)
        if Role(role) is Role.GUARDED:
            is_given = self.intent.source != IntentSource.NONE
            return (by_intent if is_given else Rules(profile=lists))._replace(allow_unsafe=True)
        return by_intent._replace(
            role=ToolLists(denied=FIXERS_TOOLS if role == Role.JUROR else ()),
            categories=tuple(profile.allowed_skill_categories),
            allow_unsafe=profile.allow_unsafe_tools,
            approval="profile.require_human_approval"
            if profile.require_human_approval
            else approval,
            armed=ToolRiskProfile(untrusted_input=True),  # they have read the change
        )

    def explanation(self) -> dict[str, Any]:
        """Everything that was decided and why, as JSON values."""
        decision, record = self.decision, self.record()
        explained = {
            "intent": record.intent,
            "policy": record.policy,
            "applied_rules": [asdict(rule) for rule in decision.applied_rules],
            "overrides": [asdict(override) for override in decision.overrides],
            "safety_profile": record.safety_profile,
            "config_hash": self.config_hash,
            "fallback": decision.fallback or None,
            "sources": record.sources,
            "warnings": self.warnings,
        }
        return dict(json.loads(json.dumps(explained)))

    def record(self, decisions: Iterable[ToolDecision] = ()) -> GovernanceRecord:
        fallback = self.decision.fallback
        return GovernanceRecord(
            intent=self.intent.model_dump(mode="json") | {"risk": self.risk},
            policy=self.policy.model_dump(mode="json"),
            safety_profile=self.profile.model_dump() | {"provenance": self.provenance.value},
            sources={
                "intent": self.intent.source,
                "policy": f"the safest ({fallback})" if fallback else self.intent_policy.source,
                "safety_profile": self.provenance.value,
            },
            tool_calls=tuple(decisions),
        )


def govern(
    *,
    plan: SafetyProfile | str | Path | None = None,
    action: SafetyProfile | None = None,
    project: SafetyProfile | None = None,
    global_: SafetyProfile | None = None,
    intent: IntentRecord | str | Path | None = None,
    labels: Sequence[str] = (),
    candidates: Iterable[Candidate] = (),
    intent_policy: IntentPolicy | None = None,
    repository: RepositoryContext | None = None,
) -> Governance:
    """Resolve the profile, intent and policy for one piece of work.

    `plan` may be what `--profile` takes, and `intent` what `--intent` takes. Either that or
    `labels` is explicit intent, which comes before the `candidates` from a forge.
    """
    if isinstance(plan, str | Path):
        plan = load_profile(plan)
    if intent is not None and labels:
        raise ConfigError("intent has one source: give either --label or --intent")
    if isinstance(intent, str | Path):
        intent = load_intent(intent)
    intent_policy = intent_policy or IntentPolicy()
    if labels:
        intent = IntentRecord.model_validate({"labels": labels})
    return Governance(
        *resolve_safety_profile(plan, action, project, global_),
        interpret(intent, intent_policy) if intent else attribute(candidates, intent_policy),
        intent_policy,
        repository or RepositoryContext(),
    )
