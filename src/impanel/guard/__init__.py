"""Putting other coding agents behind the gate. Loaded for each call, so it imports little."""

from impanel.guard.calls import Call
from impanel.guard.judging import Judgement, judge

__all__ = ["Call", "Judgement", "judge"]
