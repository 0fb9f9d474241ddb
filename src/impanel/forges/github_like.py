"""The part of GitHub's REST API that Gitea and Forgejo have too."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any, ClassVar
from urllib.parse import quote

from impanel.forges.base import (
    CHECK_NAME,
    Forge,
    ItemKeys,
    commit,
    find_posted,
    item_fields,
    number,
    text,
)
from impanel.forges.http import dig
from impanel.forges.model import (
    Check,
    Comment,
    ForgeError,
    InlineComment,
    InlineReview,
    Issue,
    Item,
    PullRequest,
    Refused,
)

_KEYS = ItemKeys("number", "html_url", "body", "user", "login")


class GitHubLike(Forge):
    _changes_requested: ClassVar[str]  # a review's state
    _dismissal_method: ClassVar[str]

    @property
    def _root(self) -> str:
        return f"/repos/{self.repository}"

    @cached_property
    def _about(self) -> Any:
        return self.api.get(self._root, self.needs.read)

    def pull(self, number: int) -> PullRequest:
        return self._pull(self.api.get(f"{self._root}/pulls/{number}", self.needs.read))

    def pulls(self) -> Iterator[PullRequest]:
        return map(self._pull, self.api.pages(f"{self._root}/pulls", self.needs.read, state="all"))

    def issue(self, number: int) -> Issue:
        data = self.api.get(f"{self._root}/issues/{number}", self.needs.read_issues)
        if dig(data, "pull_request"):
            raise Refused(f"#{number} of {self.repository} is a pull request; use --pr", 404)
        done = dig(data, "state_reason") in (None, "completed")
        return Issue(**item_fields(data, _KEYS, accepted=done))

    def can_label(self) -> bool:
        granted = dig(self._about, "permissions")
        # An app's token has no role, so all of these are false for it whatever it may do.
        return not dig(granted, "pull") or bool(dig(granted, "push") or dig(granted, "triage"))

    def edit_comment(self, item: Item, comment: Comment, body: str) -> None:
        path = self._comment_path(item, comment)
        self.api.write("PATCH", path, self.need_to_comment(item), {"body": body})

    def add_review(self, pull: PullRequest, review: InlineReview) -> None:
        if review.request_changes and self._may_request_changes(pull):
            try:
                return self._submit(pull, review, "REQUEST_CHANGES")
            except Refused as refusal:
                if refusal.status != 422:
                    raise
        return self._submit(pull, review, "COMMENT")

    def withdraw_change_requests(self, pull: PullRequest, marker: str) -> None:
        def standing() -> set[int]:
            return {
                number(dig(review, "id"))
                for review in self._own_reviews(pull)
                if dig(review, "state") == self._changes_requested
                and not dig(review, "dismissed")
                and text(dig(review, "body")).startswith(marker)
            }

        def withdraw(review: int) -> None:
            self.api.write(
                self._dismissal_method,
                f"{self._root}/pulls/{pull.number}/reviews/{review}/dismissals",
                f"{self.needs.review} and the right to dismiss reviews",
                {"message": "Nothing blocks this pull request any longer."},
                landed=lambda: review not in standing(),
            )

        for review in sorted(standing()):
            withdraw(review)

    def set_check(self, check: Check, url: str) -> None:
        # A repeated status only supersedes itself, so a blind retry is harmless.
        fields = {"state": check.signal, "context": CHECK_NAME, "description": check.description}
        path = f"{self._root}/statuses/{check.commit}"
        self.api.write(
            "POST", path, self.needs.status, fields | ({"target_url": url} if url else {})
        )

    def _permits_writing(self, login: str) -> bool:
        path = f"{self._root}/collaborators/{quote(login, safe='')}/permission"
        try:
            permission = dig(self.api.get(path, self.needs.members), "permission")
        except Refused as refusal:
            if refusal.status == 404:
                return self.is_me(login) and bool(dig(self._about, "permissions", "push"))
            raise
        return permission in ("write", "maintain", "admin", "owner")

    def _may_request_changes(self, pull: PullRequest) -> bool:
        return not self.is_me(pull.author)

    def _submit(self, pull: PullRequest, review: InlineReview, event: str) -> None:
        comments = [self._inline(comment) for comment in review.comments]
        self.api.write(
            "POST",
            f"{self._root}/pulls/{pull.number}/reviews",
            self.needs.review,
            {"commit_id": review.head, "event": event, "body": review.body, "comments": comments},
            landed=lambda: find_posted(self.own_threads(pull), review.comments[0].body),
        )

    def _own_reviews(self, pull: PullRequest) -> list[Any]:
        reviews = self.api.pages(f"{self._root}/pulls/{pull.number}/reviews", self.needs.read)
        return [review for review in reviews if self.is_me(text(dig(review, "user", "login")))]

    @abstractmethod
    def _inline(self, comment: InlineComment) -> dict[str, Any]: ...

    def _pull(self, data: Any) -> PullRequest:
        if not dig(data, "base", "ref"):
            raise ForgeError(f"{self.server.kind} did not answer with a pull request")
        return PullRequest(
            **item_fields(
                data, _KEYS, accepted=bool(dig(data, "merged") or dig(data, "merged_at"))
            ),
            head=commit(dig(data, "head", "sha")),
            target=text(dig(data, "base", "ref")),
            base=commit(dig(data, "merge_base") or dig(data, "base", "sha")),
            draft=bool(dig(data, "draft")),
            clone_url=text(dig(data, "base", "repo", "clone_url")),
            node_id=text(dig(data, "node_id")),
        )

    def _find_pull(self, branch: str, target: str) -> PullRequest | None:
        owner = self.repository.partition("/")[0]
        for data in self.api.pages(
            f"{self._root}/pulls", self.needs.read, state="open", head=f"{owner}:{branch}"
        ):
            # A fork may have a branch of the same name, and Gitea ignores the filter.
            ours = dig(data, "head", "repo", "id") == dig(data, "base", "repo", "id")
            if ours and (dig(data, "head", "ref"), dig(data, "base", "ref")) == (branch, target):
                return self._pull(data)
        return None

    def _new_pull(self, branch: str, target: str, title: str, body: str) -> tuple[str, Any]:
        return f"{self._root}/pulls", {"head": branch, "base": target, "title": title, "body": body}

    def _comment(self, data: Any) -> Comment:
        author, body = text(dig(data, "user", "login")), text(dig(data, "body"))
        return Comment(number(dig(data, "id")), author, body, text(dig(data, "html_url")))

    def _comments_path(self, item: Item) -> str:
        return f"{self._root}/issues/{item.number}/comments"

    def _comment_path(self, item: Item, comment: Comment) -> str:
        return f"{self._root}/issues/comments/{comment.id}"
