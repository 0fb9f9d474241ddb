"""The forges' API clients behind one interface, and how to find the right one."""

from impanel.domain.foreign import ForgeKind
from impanel.forges.base import Forge
from impanel.forges.github_app import AppInstallation
from impanel.forges.http import Credential, Pace, Token
from impanel.forges.location import ci_event, connect, find_forge, locate
from impanel.forges.model import (
    Check,
    CheckState,
    Denied,
    ForgeError,
    Issue,
    ItemState,
    PullRequest,
    Refused,
    Server,
)

__all__ = [
    "AppInstallation",
    "Check",
    "CheckState",
    "Credential",
    "Denied",
    "Forge",
    "ForgeError",
    "ForgeKind",
    "Issue",
    "ItemState",
    "Pace",
    "PullRequest",
    "Refused",
    "Server",
    "Token",
    "ci_event",
    "connect",
    "find_forge",
    "locate",
]
