"""The jury: review, ground, merge, debate, verify and decide."""

from impanel.jury.caller import ModelCaller
from impanel.jury.code import Code
from impanel.jury.deliberation import Deliberation, deliberate, open_cases
from impanel.jury.extraction import Unreadable
from impanel.jury.member import Member
from impanel.jury.requests import PromptBuilder
from impanel.jury.review import ShardInput
from impanel.jury.session import Session
from impanel.jury.verdict import decide, judge

__all__ = [
    "Code",
    "Deliberation",
    "Member",
    "ModelCaller",
    "PromptBuilder",
    "Session",
    "ShardInput",
    "Unreadable",
    "decide",
    "deliberate",
    "judge",
    "open_cases",
]
