"""Allow, deny or ask: by the role's tool set, then the profile, the policy and the Rule of Two."""

from collections.abc import Iterator
from typing import NamedTuple

from impanel.gate.rules import Rules, ToolRiskProfile

ALLOW, DENY, ASK = "allow", "deny", "ask"

_NOTHING = ToolRiskProfile()
_THREE = "untrusted input, sensitive access and a change of state"
_LISTED = {"denied_tools": "denies this tool", "allowed_tools": "does not list this tool"}


class ToolUse(NamedTuple):
    """What the executing side knows of the tool that is being called."""

    name: str
    category: str = ""
    risk: ToolRiskProfile = _NOTHING
    unsafe: bool = False
    denied_with: tuple[str, ...] = ()  # a list that denies one of these denies this tool too


class Decision(NamedTuple):
    answer: str  # ALLOW, DENY or ASK
    rule: str
    reason: str
    armed: ToolRiskProfile  # to pass to the next decision; after ASK, as if the call had run


def decide(rules: Rules, use: ToolUse, armed: ToolRiskProfile = _NOTHING) -> Decision:
    """Judge one call by an agent that has `armed` so much already. Never raises."""
    try:
        return _decide(rules, use, rules.armed.union(armed))
    except Exception as error:  # noqa: BLE001 - whatever went wrong, the call must not run
        return Decision(DENY, "error", f"the gate could not judge this call: {error!r}", armed)


def _decide(rules: Rules, use: ToolUse, armed: ToolRiskProfile) -> Decision:
    for rule, reason in _refusals(rules, use):
        return Decision(DENY, rule, reason, armed)
    after = armed.union(use.risk)
    if use.risk.count_armed() and after.count_armed() == 3:
        reason = f"with what this agent has done so far, the call would combine {_THREE}"
        if rules.supervised:
            return Decision(ASK, "rule_of_two", reason, after)
        return Decision(DENY, "rule_of_two", reason, armed)
    if rules.approval and use.risk.state_changing:
        return Decision(ASK, rules.approval, "a change of state needs a person's approval", after)
    return Decision(ALLOW, "granted", "no rule refuses this call", after)


def _refusals(rules: Rules, use: ToolUse) -> Iterator[tuple[str, str]]:
    """Each rule that denies the call outright, with its reason, in order of precedence."""
    if not isinstance(use.name, str):
        raise TypeError("a tool's name is text")
    if rules.role.refusing(use.name):
        yield "role", "this agent has no such tool"
    if listed := rules.profile.refusing(use.name, *use.denied_with):
        yield f"profile.{listed}", f"the safety profile {_LISTED[listed]}"
    if rules.categories and use.category not in rules.categories:
        allowed = ", ".join(rules.categories)
        yield "profile.allowed_skill_categories", f"the safety profile allows only: {allowed}"
    if use.unsafe and not rules.allow_unsafe:
        yield "profile.allow_unsafe_tools", "the safety profile refuses unsafe tools"
    if listed := rules.policy.refusing(use.name, *use.denied_with):
        yield f"policy.{listed}", f"the intent policy {_LISTED[listed]}"
    if use.risk.count_armed() == 3:
        yield "rule_of_two", f"this one call combines {_THREE}"
