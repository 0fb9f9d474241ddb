"""What a CI job's environment says about the event that started it."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from impanel.forges.base import commit, text
from impanel.forges.http import dig
from impanel.forges.model import ForgeError, ForgeKind

_PULL_REF = re.compile(r"^refs/pull/(\d+)/|gh-readonly-queue/.+/pr-(\d+)-[0-9a-f]+$")


@dataclass(frozen=True)
class CiEvent:
    kind: ForgeKind | None = None
    repository: str = ""
    pull: int | None = None
    queued_commit: str = ""  # what a merge queue made of the pull request
    comment: str = ""
    commenter: str = ""


def ci_event(env: Mapping[str, str] = os.environ) -> CiEvent:
    if env.get("GITLAB_CI") or env.get("CI_PROJECT_PATH"):
        project = env.get("CI_MERGE_REQUEST_PROJECT_PATH") or env.get("CI_PROJECT_PATH", "")
        return CiEvent(ForgeKind.GITLAB, project, _number(env.get("CI_MERGE_REQUEST_IID")))
    return hub_event(_payload(env.get("GITHUB_EVENT_PATH", "")), env)


def hub_event(payload: Any, env: Mapping[str, str]) -> CiEvent:
    """From a payload of GitHub's or Gitea's, which is the same for a job as for a webhook."""
    in_gitea = env.get("GITEA_ACTIONS") or env.get("FORGEJO_ACTIONS")
    ref = _PULL_REF.search(
        text(dig(payload, "merge_group", "head_ref")) or env.get("GITHUB_REF", "")
    )
    commented_on = dig(payload, "issue", "pull_request") and dig(payload, "issue", "number")
    pull = dig(payload, "pull_request", "number") or commented_on or (ref and (ref[1] or ref[2]))
    queued = dig(payload, "merge_group", "head_sha") or (ref and ref[2] and env.get("GITHUB_SHA"))
    return CiEvent(
        kind=ForgeKind.GITEA
        if in_gitea
        else ForgeKind.GITHUB
        if env.get("GITHUB_ACTIONS")
        else None,
        repository=env.get("GITHUB_REPOSITORY", ""),
        pull=_number(pull),
        queued_commit=commit(queued),
        comment=text(dig(payload, "comment", "body")),
        commenter=text(dig(payload, "comment", "user", "login")),
    )


def _payload(path: str) -> Any:
    try:
        return json.loads(Path(path).read_bytes()) if path else None
    except (OSError, ValueError) as error:
        raise ForgeError(f"cannot read GITHUB_EVENT_PATH, {path}: {error}") from None


def _number(value: object) -> int | None:
    return int(str(value)) if str(value).isdecimal() else None
