"""Passwords in URLs, also those whose `@`, `/` or `#` nobody escaped."""

import re
from collections.abc import Iterator

from impanel.change.secrets.names import Clue
from impanel.change.secrets.randomness import looks_random
from impanel.change.secrets.secret import Secret
from impanel.change.secrets.values import is_secret

_USER = re.compile(r"://(?:\$\{[^}\s]{1,60}+\}|[^\s:/?#\[\"'`]){0,100}+:(?=[^\n]{1,200}?@)")
_WORD = re.compile(r"(?:(?!['`][\s,;)\]}]|[a-z]://)[^\s\"]){0,400}+")
_SPACED = re.compile(r"[^\W\d][^\s/\"'`]{0,40}+(?: [^\s/\"'`@]{1,40}+){1,5}@(?=\w)")
_BEFORE_HOST = re.compile(r"@(?=[\w\[$%{<#(/]|$)")
_HOST_AND_PATH = re.compile(
    r"(?:localhost|[a-z\d-]+(?:\.[a-z\d-]+)+|[a-z\d-]+(?=:\d))(?::\d+)?[/?,]"
)
_PORT = re.compile(r"(?:\d{1,5}|port|[$#]?\{[\w.:-]+\}|\$\w+|%[sd])[/?#,]")
_PATH = re.compile(r"[^/]*/(?:.*/|.*\?.*=.*)?")
# Go's MySQL driver takes an address without a scheme.
_GO_ADDRESS = re.compile(r"@(?:tcp|unix)\(")
_GO_USER = re.compile(r"(?:^|[\s\"'`=])[\w.-]+:([^\s\"'`]+)$")


def find_in_urls(text: str) -> Iterator[Secret]:
    for start, end in _passwords(text):
        if is_secret(text[start:end], "", Clue.CERTAIN):
            yield Secret(start, end, "password in a URL")


def _passwords(text: str) -> Iterator[tuple[int, int]]:
    for user in _USER.finditer(text):
        is_web = text.endswith(("http", "https"), 0, user.start())
        if (end := _end_of_password(text, user.end(), is_web)) is not None:
            yield user.end(), end
    for host in _GO_ADDRESS.finditer(text):
        if found := _GO_USER.search(text, max(host.start() - 200, 0), host.start()):
            yield found.span(1)


def _end_of_password(text: str, start: int, is_web: bool) -> int | None:
    """At the last `@` that is not in the URL's path."""
    rest = next(_WORD.finditer(text, start))[0]
    signs = [sign.start() for sign in _BEFORE_HOST.finditer(rest)]
    ends_in_host = signs and re.search(r"[.:/]", rest[signs[-1] :])
    if not (is_web or ends_in_host) and (spaced := _SPACED.match(text, start)):
        return spaced.end() - 1
    if not signs:
        return None
    end = next((sign for sign in signs if _HOST_AND_PATH.match(rest, sign + 1)), signs[-1])
    if _PORT.match(rest) and (_PATH.fullmatch(rest[:end]) or not looks_random(rest[:end])):
        return None  # `host:8080/@name`
    return start + end
