"""Other programs' data and settings files, whose shape is not ours to rely on."""

import json
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Any

from impanel.domain.errors import ConfigError
from impanel.domain.json_comments import without_comments
from impanel.domain.text import decode


class ForgeKind(StrEnum):
    """The supported forges. Each value names a client class: "X" is `impanel.forges.x.X`.

    The list stands below `forges` so that jurors are denied each forge's token, and agents its
    workflows. Add a forge after any whose variables or headers it imitates.
    """

    GITHUB = "GitHub"
    GITLAB = "GitLab"
    GITEA = "Gitea"

    @property
    def token_variable(self) -> str:
        return f"{self.name}_TOKEN"


def dig(data: Any, *keys: str | int) -> Any:
    """The nested field that these keys and list indices lead to, or None."""
    for key in keys:
        if isinstance(data, list) and isinstance(key, int):
            data = data[key] if 0 <= key < len(data) else None
        else:
            data = data.get(key) if isinstance(data, dict) else None
    return data


def table(data: Any, *keys: str) -> dict[str, Any]:
    """The nested mapping that these keys lead to, or an empty one."""
    found = dig(data, *keys)
    return found if isinstance(found, dict) else {}


def string(data: Any, *keys: str | int) -> str:
    """The nested string that these keys lead to, or an empty one."""
    found = dig(data, *keys)
    return found if isinstance(found, str) else ""


def _commented_json(text: str) -> Any:
    return json.loads(without_comments(text))


def user_file(path: Path, parse: Callable[[str], Any] = _commented_json) -> dict[str, Any]:
    """One of a CLI's own files; empty if there is none.

    One that cannot be read is an error: going on without it could send the code elsewhere, or
    bill another account.
    """
    try:
        text = decode(path.read_bytes()).replace("\r\n", "\n").replace("\r", "\n")
        return table(parse(text)) if text.strip() else {}
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError) as error:
        raise ConfigError(f"mend {path}, which cannot be read: {error}") from error
