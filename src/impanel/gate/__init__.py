"""The one decision on every tool call. Pure, and cheap to import: a hook loads it for each call."""

from impanel.gate.decision import ALLOW, ASK, DENY, Decision, ToolUse, decide
from impanel.gate.rules import Rules, ToolLists, ToolRiskProfile

__all__ = [
    "ALLOW",
    "ASK",
    "DENY",
    "Decision",
    "Rules",
    "ToolLists",
    "ToolRiskProfile",
    "ToolUse",
    "decide",
]
