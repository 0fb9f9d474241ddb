"""Which forge sent a delivery, whether it is genuine, and what it asks for."""

import hmac
import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import unquote_to_bytes

from impanel.change import redact
from impanel.domain.errors import InputError
from impanel.fleet.messages import CommentCommand, PullEvent, PullRef
from impanel.forges import ForgeKind
from impanel.forges.base import commit, text
from impanel.forges.events import hub_event
from impanel.forges.http import dig
from impanel.forges.location import is_repository_name
from impanel.pulls.commands import NoCommand, parse_command

Headers = Mapping[str, str]  # with the names in lower case

# In this order, since Gitea also sends GitHub's headers.
_EVENT_HEADERS = {
    "x-forgejo-event": ForgeKind.GITEA,
    "x-gitea-event": ForgeKind.GITEA,
    "x-gitlab-event": ForgeKind.GITLAB,
    "x-github-event": ForgeKind.GITHUB,
}
_SIGNATURE_HEADERS = ("x-forgejo-signature", "x-gitea-signature", "x-hub-signature-256")
# Sent unasked, by default, or as a test. GitLab turns off a hook whose deliveries are refused.
_HARMLESS = (
    *("ping", "push", "meta", "installation", "github_app_authorization", "check_"),
    *("pull_request_", "Push Hook"),
)
_CHANGES = {"opened", "reopened", "synchronize", "synchronized", "ready_for_review", "closed"}
_GITLAB_CHANGES = {"open", "reopen", "close", "merge"}
# Gitea's draft is a prefix of the title. GitLab may tell of a new target only by the merge status.
_EDITS = {
    ForgeKind.GITHUB: ("base",),
    ForgeKind.GITEA: ("ref", "title"),
    ForgeKind.GITLAB: ("target_branch", "merge_status", "draft", "work_in_progress"),
}


class BadDelivery(Exception):
    """Genuine, but of an unknown event or not in the form that its forge sends."""


def sender(headers: Headers) -> tuple[ForgeKind | None, str]:
    """The forge, and its name for the event."""
    found = ((kind, headers[name]) for name, kind in _EVENT_HEADERS.items() if name in headers)
    return next(found, (None, ""))


def is_genuine(headers: Headers, body: bytes, secret: bytes) -> bool:
    kind, _ = sender(headers)
    if kind is ForgeKind.GITLAB:
        return hmac.compare_digest(headers.get("x-gitlab-token", "").encode("latin-1"), secret)
    given = next((headers[name] for name in _SIGNATURE_HEADERS if name in headers), "")
    signed = _unwrapped(body) if kind is ForgeKind.GITEA else body
    expected = hmac.new(secret, signed, "sha256").hexdigest()
    return hmac.compare_digest(given.removeprefix("sha256=").encode("latin-1"), expected.encode())


def read_event(headers: Headers, body: bytes) -> PullEvent | None:
    """None for a delivery that asks for nothing."""
    kind, name = sender(headers)
    read = _READERS.get(name)
    if read is None and name.startswith(_HARMLESS):
        return None
    if kind is None or read is None:
        raise BadDelivery(f"unknown event {name[:60]!r}: send pull requests and their comments")
    try:
        payload = json.loads(_unwrapped(body))
    except (ValueError, RecursionError):
        payload = None
    if not isinstance(payload, dict):
        raise BadDelivery("the body is not a JSON object")
    return read(kind, payload)


def _unwrapped(body: bytes) -> bytes:
    """A hook may be set to send its JSON as the one field of a form."""
    if not body.startswith(b"payload="):
        return body
    return unquote_to_bytes(body.removeprefix(b"payload=").replace(b"+", b" "))


def _pull_request(kind: ForgeKind, payload: Any) -> PullEvent | None:
    action = text(dig(payload, "action"))
    if not (action in _CHANGES or (action == "edited" and _is_edited(kind, payload))):
        return None
    pull = _pull(kind, payload, dig(payload, "pull_request", "number") or dig(payload, "number"))
    return PullEvent(pull, commit(dig(payload, "pull_request", "head", "sha")))


def _issue_comment(kind: ForgeKind, payload: Any) -> PullEvent | None:
    said = hub_event(payload, {})
    if dig(payload, "action") != "created" or said.pull is None:
        return None
    order = _order(dig(payload, "comment", "id"), said.commenter, said.comment)
    return PullEvent(_pull(kind, payload, said.pull), order=order) if order else None


def _merge_group(kind: ForgeKind, payload: Any) -> PullEvent | None:
    said = hub_event(payload, {})
    if dig(payload, "action") != "checks_requested" or not said.queued_commit:
        return None
    return PullEvent(_pull(kind, payload, said.pull), queued_commit=said.queued_commit)


def _merge_request(kind: ForgeKind, payload: Any) -> PullEvent | None:
    request = dig(payload, "object_attributes")
    action = text(dig(request, "action"))
    updated = action == "update" and (dig(request, "oldrev") or _is_edited(kind, payload))
    if not (action in _GITLAB_CHANGES or updated):
        return None
    pull = _pull(kind, payload, dig(request, "iid"))
    return PullEvent(pull, commit(dig(request, "last_commit", "id")))


def _note(kind: ForgeKind, payload: Any) -> PullEvent | None:
    note = dig(payload, "object_attributes")
    if dig(note, "noteable_type") != "MergeRequest" or dig(note, "action") not in (None, "create"):
        return None
    order = _order(dig(note, "id"), text(dig(payload, "user", "username")), text(dig(note, "note")))
    number = dig(payload, "merge_request", "iid")
    return PullEvent(_pull(kind, payload, number), order=order) if order else None


_READERS = {
    "pull_request": _pull_request,
    "issue_comment": _issue_comment,
    "merge_group": _merge_group,
    "Merge Request Hook": _merge_request,
    "Note Hook": _note,
}


def _is_edited(kind: ForgeKind, payload: Any) -> bool:
    return any(dig(payload, "changes", field) for field in _EDITS[kind])


def _pull(kind: ForgeKind, payload: Any, number: Any) -> PullRef:
    name = dig(payload, "project", "path_with_namespace") or dig(payload, "repository", "full_name")
    if not (_is_id(number) and len(text(name)) < 500 and is_repository_name(kind, text(name))):
        raise BadDelivery("the payload does not name a repository and a pull request's number")
    installation = dig(payload, "installation", "id")
    return PullRef(kind, name, number, installation if _is_id(installation) else None)


def _order(comment: Any, by: str, words: str) -> CommentCommand | None:
    if words.startswith("<!-- impanel:"):  # our own, which may quote a command
        return None
    try:
        command = parse_command(words)
        order = CommentCommand(comment, by, replace(command, text=redact(command.text)))
    except NoCommand:
        return None
    except InputError as fault:
        order = CommentCommand(comment, by, fault=str(fault))
    if not (_is_id(comment) and 0 < len(by) < 256):
        raise BadDelivery("the payload does not name the comment and its author")
    return order


def _is_id(value: Any) -> bool:
    return type(value) is int and 0 < value < 2**63
