"""Commit messages as `git show` and `git format-patch` print them."""

import re
from collections.abc import Sequence

from impanel.change.hunks import Cursor
from impanel.change.recoding import decode_message

_LOG_ENTRY = re.compile(r"commit [0-9a-f]{7,64}(?: |$)")
_ONE_LINE_ENTRY = re.compile(r"[0-9a-f]{7,64} (.+)")
MAIL = re.compile(r"From [0-9a-f]{40,64} |From: .*@|Subject: \[")
_LONGEST_HEADERS = 8000  # the mail parser takes quadratic time


def at_log_entry(cursor: Cursor) -> bool:
    brief = _ONE_LINE_ENTRY.match(cursor.line) and cursor.next_starts("diff --")
    return bool(brief or _LOG_ENTRY.match(cursor.line))


def read_log_entry(cursor: Cursor) -> str:
    if brief := _ONE_LINE_ENTRY.match(cursor.line):
        cursor.take()
        return decode_message(brief[1])
    while cursor.take() and not cursor.line.startswith("diff "):
        pass
    lines = []
    while not cursor.done and (cursor.line.startswith("    ") or not cursor.line):
        lines.append(cursor.take()[4:])
    return decode_message("\n".join(lines)).strip()


def read_mail(cursor: Cursor) -> str:
    from email.parser import Parser
    from email.policy import default

    lines = [cursor.take()]
    while not (cursor.done or cursor.at_sides or _ends_mail(cursor.line)):
        lines.append(cursor.take())
    headers, _, body = decode_message("\n".join(lines)).partition("\n\n")
    subject = str(
        Parser(policy=default).parsestr(headers[:_LONGEST_HEADERS], headersonly=True)["Subject"]
        or ""
    )
    title = re.sub(r"^\[[^]]*\] *", "", subject)
    return f"{title}\n\n{body}".strip()


def _ends_mail(line: str) -> bool:
    return line == "---" or line.startswith(("diff --git ", "diff --cc "))


def summarise(messages: Sequence[str]) -> tuple[str, str]:
    """The first message's subject as the title, and all the rest as the description."""
    title, _, description = "\n\n".join(filter(None, messages)).partition("\n")
    return title.strip(), description.strip()
