"""Safety profiles, intent and policy. Names load on first use: `matches` needs no pydantic."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from impanel.gate import Rules, ToolRiskProfile
from impanel.governance.globs import matches

if TYPE_CHECKING:
    from impanel.governance.execution import (
        SAFEST_POLICY,
        ExecutionPolicy,
        PolicyCompiler,
        PolicyCondition,
        PolicyRule,
        RepositoryContext,
        ToolDenied,
        ToolNotAllowed,
        authorize_tool,
    )
    from impanel.governance.governing import Governance, Role, govern
    from impanel.governance.intent import IntentRecord, IntentSource, IntentStatus, resolve_risk
    from impanel.governance.intent_policy import Candidate, IntentPolicy, attribute
    from impanel.governance.loading import (
        INTENT_POLICY_FILE,
        OBJECTIVE_MAPPING_FILE,
        find_intent_policy,
        load_intent,
        load_intent_policy,
        load_profile,
        parse_intent_policy,
    )
    from impanel.governance.safety import (
        DEFAULT_SAFETY_PROFILE,
        Action,
        Provenance,
        SafetyProfile,
        SafetyProfileRef,
        get_builtin_safety_profile,
        resolve_safety_profile,
    )
    from impanel.governance.validation import problems_of

__all__ = [
    "DEFAULT_SAFETY_PROFILE",
    "INTENT_POLICY_FILE",
    "OBJECTIVE_MAPPING_FILE",
    "SAFEST_POLICY",
    "Action",
    "Candidate",
    "ExecutionPolicy",
    "Governance",
    "IntentPolicy",
    "IntentRecord",
    "IntentSource",
    "IntentStatus",
    "PolicyCompiler",
    "PolicyCondition",
    "PolicyRule",
    "Provenance",
    "RepositoryContext",
    "Role",
    "Rules",
    "SafetyProfile",
    "SafetyProfileRef",
    "ToolDenied",
    "ToolNotAllowed",
    "ToolRiskProfile",
    "attribute",
    "authorize_tool",
    "find_intent_policy",
    "get_builtin_safety_profile",
    "govern",
    "load_intent",
    "load_intent_policy",
    "load_profile",
    "matches",
    "parse_intent_policy",
    "problems_of",
    "resolve_risk",
    "resolve_safety_profile",
]

# Each stands before those that import it, so the search loads no more than it must.
_MODULES = ("validation", "safety", "intent", "execution", "intent_policy", "loading", "governing")


def __getattr__(name: str) -> Any:
    if name in __all__:
        for module in _MODULES:
            names = vars(import_module(f"{__name__}.{module}"))
            if name in names:
                return names[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
