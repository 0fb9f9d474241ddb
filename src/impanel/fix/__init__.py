"""Fixing a review's verified findings, as far as the policy lets an agent go."""

from impanel.fix.applying import apply_patch
from impanel.fix.delivery import approve, decline
from impanel.fix.evidence import Evidence, Outcome
from impanel.fix.fixing import fix
from impanel.fix.plan import Plan, plan_fix
from impanel.fix.records import patch_of, stored_fix

__all__ = [
    "Evidence",
    "Outcome",
    "Plan",
    "apply_patch",
    "approve",
    "decline",
    "fix",
    "patch_of",
    "plan_fix",
    "stored_fix",
]
