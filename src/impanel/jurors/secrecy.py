"""Keeping credentials out of a juror's environment and out of error messages."""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

from impanel.domain.foreign import ForgeKind

# Whatever lets a program act on a forge, or on the CI job that it runs in.
_WITHHELD = (
    *(f"*{forge}_*TOKEN*" for forge in (*ForgeKind.__members__, "FORGEJO", "BITBUCKET")),
    "GH_*TOKEN*", "GL_*TOKEN*", "GLAB_*TOKEN*", "*GITHUB_PAT", "GH_PAT", "GITHUB_APP_*",
    "CI_JOB_*TOKEN", "CI_JOB_JWT*", "CI_*_PASSWORD", "CI_REPOSITORY_URL", "CI_DEPENDENCY_*",
    "ACTIONS_*TOKEN*", "GITHUB_ENV", "GITHUB_PATH", "GITHUB_OUTPUT", "GITHUB_STATE",
    "INPUT_*TOKEN*", "IMPANEL_*", "GIT_CONFIG_COUNT", "GIT_CONFIG_KEY_*", "GIT_CONFIG_VALUE_*",
    "GIT_CONFIG_PARAMETERS", "GIT_ASKPASS", "SSH_AUTH_SOCK", "TEMPORAL_*", "PGPASSWORD",
)  # fmt: skip
# The folder and repository in which impanel runs, which the program need not know.
_LOCATION = ("PWD", "OLDPWD", "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
_SECRET_NAMES = ("*KEY*", "*TOKEN*", "*SECRET*", "*PASSWORD*")
_SHORTEST_SECRET = 6  # hiding a value such as "1" would garble the message


def without_forge_tokens(env: Mapping[str, str]) -> dict[str, str]:
    return {name: env[name] for name in env if not _matches(name, (*_WITHHELD, *_LOCATION))}


def secrets_in(env: Mapping[str, str]) -> list[str]:
    return [value.strip() for name, value in env.items() if _matches(name, _SECRET_NAMES)]


def hide_secrets(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "[hidden]")
    return text


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name.upper(), pattern) for pattern in patterns)
