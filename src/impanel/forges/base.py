"""One repository on one forge. Everything above this package talks to a `Forge`."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self
from urllib.parse import quote

from impanel.forges.http import Api, dig, origin
from impanel.forges.model import (
    Check,
    Comment,
    ForgeError,
    InlineReview,
    Issue,
    Item,
    ItemState,
    Links,
    PullRequest,
    Refused,
)
from impanel.git.remotes import Remote

CHECK_NAME = "impanel"
_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


@dataclass(frozen=True)
class Needs:
    """The permission behind each kind of request, in the forge's own words."""

    read: str
    read_issues: str
    comment: str
    comment_on_issue: str
    review: str
    status: str
    label: str
    members: str
    merge: str


class Forge(ABC):
    """Every write may be called again after a failure, and takes effect once."""

    needs: ClassVar[Needs]
    pull_ref: ClassVar[str] = "refs/pull/{number}/head"
    git_user: ClassVar[str] = "x-access-token"

    def __init__(self, api: Api, repository: str) -> None:
        self.api = api
        self.server = api.server
        self.repository = repository  # owner/name
        self.url = f"{self.server.web}/{repository}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.api.close()

    @cached_property
    def me(self) -> str:
        """The login under which our comments appear; empty without a token."""
        return self._login() if self.api.credential else ""

    def is_me(self, login: str) -> bool:
        return bool(self.me) and login.casefold() == self.me.casefold()

    def remote(self, pull: PullRequest | None = None) -> Remote:
        """The repository for git. An address that only an answer names gets no token."""
        url = (pull and pull.clone_url) or f"{self.url}.git"
        return self.remote_at(url, url)

    def remote_at(self, name: str, url: str) -> Remote:
        ours = (origin(self.server.web), origin(self.server.api))
        if self.api.credential and url.startswith("http") and origin(url) in ours:
            return Remote(name, url, self.git_user, self.api.credential.token())
        return Remote(name, url)

    def file_url(self, commit: str, path: str, line: int | None = None) -> str:
        return self._file_url(commit, quote(path, errors="replace")) + (f"#L{line}" if line else "")

    def own_comments(self, item: Item) -> list[Comment]:
        """Anyone can type a marker, so only its author makes a comment ours."""
        return [it for it in self.comments(item) if self.is_me(it.author)] if self.me else []

    def add_comment(self, item: Item, body: str) -> Comment:
        def landed() -> Comment | None:
            return find_posted(self.own_comments(item), body)

        path, need = self._comments_path(item), self.need_to_comment(item)
        answer = self.api.write("POST", path, need, {"body": body}, landed=landed)
        made = answer if isinstance(answer, Comment) else self._comment(answer)
        self.me = made.author or self.me  # an app's login may have been a guess
        return made

    def comments(self, item: Item) -> list[Comment]:
        """The conversation, oldest first."""
        need = self.needs.read_issues if isinstance(item, Issue) else self.needs.read
        rows = self.api.pages(self._comments_path(item), need)
        return sorted(map(self._comment, rows), key=lambda comment: comment.id)

    def delete_comment(self, item: Item, comment: Comment) -> None:
        try:
            self.api.write("DELETE", self._comment_path(item, comment), self.need_to_comment(item))
        except Refused as refusal:
            if refusal.status != 404:
                raise

    def open_pull(self, branch: str, target: str, title: str, body: str) -> PullRequest:
        """The open pull request from `branch` into `target`, made only if there is none."""
        found = self._find_pull(branch, target)
        if found:
            return found
        path, fields = self._new_pull(branch, target, title, body)
        try:
            answer = self.api.write(
                "POST",
                path,
                self.needs.review,
                fields,
                landed=lambda: self._find_pull(branch, target),
            )
        except Refused:
            answer = self._find_pull(branch, target)  # another worker may have been quicker
            if answer is None:
                raise
        return answer if isinstance(answer, PullRequest) else self._pull(answer)

    def suggestion_fence(self, lines: int) -> str | None:
        """What opens a one-click suggestion for so many lines, where the forge has them."""
        return None

    def check_review_permission(self, pull: PullRequest) -> None:
        """Raise `Denied` if the token may comment but not review, where those two differ."""
        return

    def withdraw_change_requests(self, pull: PullRequest, marker: str) -> None:
        """Dismiss our own reviews that ask for changes and begin with `marker`."""
        return

    def resolve_threads(self, pull: PullRequest, comments: Sequence[Comment]) -> None:
        """Resolve the threads that these comments opened, where the forge has a way."""
        return

    @abstractmethod
    def pull(self, number: int) -> PullRequest: ...

    @abstractmethod
    def pulls(self) -> Iterator[PullRequest]:
        """All of them, the newest first."""

    @abstractmethod
    def issue(self, number: int) -> Issue: ...

    @abstractmethod
    def links(self, item: Item) -> Links | None:
        """None where the forge keeps no such links, so that only the text can say."""

    @abstractmethod
    def can_write(self, login: str) -> bool: ...

    @abstractmethod
    def can_label(self) -> bool:
        """False only where the forge says so beforehand."""

    @abstractmethod
    def edit_comment(self, item: Item, comment: Comment, body: str) -> None: ...

    @abstractmethod
    def own_threads(self, pull: PullRequest) -> list[Comment]:
        """Our inline comments."""

    @abstractmethod
    def add_review(self, pull: PullRequest, review: InlineReview) -> None: ...

    @abstractmethod
    def edit_thread(self, pull: PullRequest, comment: Comment, body: str) -> None: ...

    @abstractmethod
    def set_check(self, check: Check, url: str) -> None: ...

    @abstractmethod
    def set_labels(self, item: Item, add: Collection[str], remove: Collection[str]) -> None: ...

    @abstractmethod
    def enable_auto_merge(self, pull: PullRequest, head: str) -> None:
        """Merge once the forge's checks pass. Refused unless the head is still `head`."""

    @abstractmethod
    def _login(self) -> str: ...

    @abstractmethod
    def _pull(self, data: Any) -> PullRequest: ...

    @abstractmethod
    def _find_pull(self, branch: str, target: str) -> PullRequest | None: ...

    @abstractmethod
    def _new_pull(self, branch: str, target: str, title: str, body: str) -> tuple[str, Any]: ...

    @abstractmethod
    def _comment(self, data: Any) -> Comment: ...

    @abstractmethod
    def _comments_path(self, item: Item) -> str: ...

    @abstractmethod
    def _comment_path(self, item: Item, comment: Comment) -> str: ...

    @abstractmethod
    def _file_url(self, commit: str, path: str) -> str: ...

    def need_to_comment(self, item: Item | None) -> str:
        return self.needs.comment_on_issue if isinstance(item, Issue) else self.needs.comment


def find_posted(comments: Iterable[Comment], body: str) -> Comment | None:
    """Each body of ours opens with its own marker. Forges tidy the rest, so that is compared."""
    marker = body.partition("\n")[0]
    return next((comment for comment in comments if comment.body.startswith(marker)), None)


class ItemKeys(NamedTuple):
    """A forge's own names for the fields of an issue or a pull request."""

    number: str
    url: str
    body: str
    author: str
    login: str


def item_fields(data: Any, keys: ItemKeys, *, accepted: bool) -> dict[str, Any]:
    closed = ItemState.ACCEPTED if accepted else ItemState.REJECTED
    return {
        "number": number(dig(data, keys.number)),
        "url": text(dig(data, keys.url)),
        "title": text(dig(data, "title")),
        "body": text(dig(data, keys.body)),
        "author": text(dig(data, keys.author, keys.login)),
        "state": closed if dig(data, "state") in ("closed", "merged") else ItemState.OPEN,
        "labels": tuple(text(dig(it, "name") or it) for it in dig(data, "labels") or ()),
        "milestone": text(dig(data, "milestone", "title")),
        "created_at": text(dig(data, "created_at")),
    }


def text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def number(value: Any) -> int:
    if not isinstance(value, int):
        raise ForgeError("the forge's answer lacks an id; is this the address of its API?")
    return value


def commit(value: Any) -> str:
    """A hash goes into paths and git's arguments, so anything else counts as none."""
    return value if isinstance(value, str) and _COMMIT.fullmatch(value) else ""
