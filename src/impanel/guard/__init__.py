"""The gate before other coding agents. The hook loads this for each call, so it imports little."""

from impanel.guard.calls import Call
from impanel.guard.judging import Judgement, judge

__all__ = ["Call", "Judgement", "judge"]
