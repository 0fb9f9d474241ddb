"""What the three forges have in common, as values."""

from dataclasses import dataclass
from enum import StrEnum

from impanel.domain.diff import DiffLine
from impanel.domain.errors import ImpanelError


class ForgeError(ImpanelError):
    """A forge that cannot be found or reached, or that refuses."""


class Refused(ForgeError):
    """The forge answered, and asking again would change nothing."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Denied(Refused):
    """The token is missing or too weak. The message names the permission."""


class ForgeKind(StrEnum):
    GITHUB = "GitHub"
    GITLAB = "GitLab"
    GITEA = "Gitea"

    @property
    def token_variable(self) -> str:
        return f"{self.name}_TOKEN"

    @property
    def url_variable(self) -> str:
        return "GITHUB_API_URL" if self is ForgeKind.GITHUB else f"{self.name}_URL"


@dataclass(frozen=True, slots=True)
class Server:
    kind: ForgeKind
    web: str  # the addresses have no final slash
    api: str

    @classmethod
    def at(cls, kind: ForgeKind, web: str) -> "Server":
        web = web.rstrip("/")
        if kind is ForgeKind.GITHUB and (web == "https://github.com" or web.endswith(".ghe.com")):
            return cls(kind, web, web.replace("://", "://api."))
        version = {ForgeKind.GITHUB: "v3", ForgeKind.GITLAB: "v4", ForgeKind.GITEA: "v1"}[kind]
        return cls(kind, web, f"{web}/api/{version}")


class ItemState(StrEnum):
    OPEN = "open"
    ACCEPTED = "accepted"  # merged, or closed as completed
    REJECTED = "rejected"


@dataclass(frozen=True, slots=True, kw_only=True)
class Item:
    """An issue or a pull request."""

    number: int
    url: str = ""
    title: str = ""
    body: str = ""
    author: str = ""
    state: ItemState = ItemState.OPEN
    labels: tuple[str, ...] = ()
    milestone: str = ""
    created_at: str = ""  # ISO 8601


@dataclass(frozen=True, slots=True, kw_only=True)
class Issue(Item):
    pass


@dataclass(frozen=True, slots=True, kw_only=True)
class PullRequest(Item):
    head: str
    target: str  # the branch that it would be merged into
    base: str = ""  # a commit of that branch, as the forge last noted it
    draft: bool = False
    clone_url: str = ""  # of the repository that it would be merged into
    node_id: str = ""


@dataclass(frozen=True, slots=True)
class Links:
    """What an item is tied to. An issue of another repository has no labels here."""

    closing: tuple[Issue, ...] = ()
    parent: Issue | None = None
    projects: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Comment:
    id: int
    author: str
    body: str
    url: str = ""
    thread: str = ""  # the discussion that holds it, where the forge names one


@dataclass(frozen=True, slots=True)
class Position:
    """Lines of one hunk of the pull request's diff. `first` is set for more than one."""

    path: str
    old_path: str
    last: DiffLine
    first: int | None = None


@dataclass(frozen=True, slots=True)
class InlineComment:
    position: Position
    body: str


@dataclass(frozen=True, slots=True)
class InlineReview:
    head: str
    body: str
    comments: tuple[InlineComment, ...]
    request_changes: bool = False


class CheckState(StrEnum):
    PENDING = "pending"
    SUCCESS = "success"
    FAILURE = "failure"
    ERROR = "error"


@dataclass(frozen=True, slots=True)
class Annotation:
    path: str
    line: int
    text: str
    blocks: bool


@dataclass(frozen=True, slots=True)
class Check:
    """A commit status, or a check run, which also shows the `annotations`."""

    commit: str
    signal: CheckState
    description: str
    annotations: tuple[Annotation, ...] = ()
