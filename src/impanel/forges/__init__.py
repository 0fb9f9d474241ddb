"""GitHub, GitLab and Gitea behind one interface: reading a pull request, and posting a review."""

from impanel.forges.auth import AppInstallation, Token
from impanel.forges.base import Forge
from impanel.forges.events import ci_event
from impanel.forges.http import Credential, Pace
from impanel.forges.location import connect, find_forge, locate
from impanel.forges.model import (
    Check,
    CheckState,
    Denied,
    ForgeError,
    ForgeKind,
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
