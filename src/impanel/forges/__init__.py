"""The forges' API clients behind one interface, and how to find the right one."""

from impanel.forges.base import Forge
from impanel.forges.location import ci_event, connect, find_forge, locate
from impanel.forges.model import ForgeError, Issue

__all__ = ["Forge", "ForgeError", "Issue", "ci_event", "connect", "find_forge", "locate"]
