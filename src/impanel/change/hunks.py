"""Walking the text of a diff, and reading its hunks against the counts in their headers."""

import re
from collections.abc import Iterator

from impanel.domain.diff import Hunk
from impanel.domain.errors import InputError

_RANGE = r"\d{1,10}(?:,\d{1,10})?"
_HEADER = re.compile(rf"(@@+) ((?:-{_RANGE} )+\+{_RANGE}) \1(?: (.*))?")
_NO_NEWLINE = re.compile(r"^\\.*\n", re.MULTILINE)
_BLANK = re.compile(r"^\n", re.MULTILINE)
_SIGNATURES = ("--", "-- ")


class Cursor:
    """The current line of a text that ends with a line feed. No list of lines is ever built."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.move_to(0)

    def move_to(self, start: int) -> None:
        self.start = start
        self.done = start >= len(self.text)
        self.line = "" if self.done else self.text[start : self.text.index("\n", start)]

    def take(self) -> str:
        line = self.line
        self.move_to(self.start + len(line) + 1)
        return line

    def next_starts(self, prefix: str) -> bool:
        return self.text.startswith(prefix, self.start + len(self.line) + 1)

    @property
    def at_sides(self) -> bool:
        """Whether the cursor is at the `---` and `+++` lines that name a file."""
        return self.line.startswith("--- ") and self.next_starts("+++ ")

    def error(self, problem: str) -> InputError:
        """An error that gives the line's number but not its text, which may hold a secret."""
        number = self.text.count("\n", 0, self.start) + 1
        return InputError(f"the diff is damaged at line {number}: {problem}; make it again")


def read_hunks(cursor: Cursor, path: str) -> Iterator[Hunk]:
    while cursor.line.startswith("@@"):
        header = _HEADER.fullmatch(cursor.line)
        if header is None or len(header[2].split()) != len(header[1]):
            raise cursor.error(f"a hunk header of {path} cannot be read")
        ranges = [_read_range(word) for word in header[2].split()]
        cursor.take()
        counts = [count for _, count in ranges]
        read = _read_body if len(ranges) == 2 else _read_combined_body
        yield _hunk(ranges[0][0], ranges[-1][0], read(cursor, counts, path), header[3] or "")
        _refuse_surplus(cursor, path)


def _read_range(word: str) -> tuple[int, int]:
    start, _, given = word[1:].partition(",")
    count = int(given or 1)
    return max(int(start) + (count == 0), 1), count


def _read_body(cursor: Cursor, counts: list[int], path: str) -> str:
    text, start, end = cursor.text, cursor.start, len(cursor.text)
    at, (old, new) = start, counts
    while (old > 0 or new > 0) and at < end:
        mark = text[at]
        if mark == "+":
            new -= 1
        elif mark == "-":
            old -= 1
        elif mark in " \n":  # an editor strips the space from a blank line
            old, new = old - 1, new - 1
        elif mark != "\\":
            break
        at = text.index("\n", at) + 1
    cursor.move_to(at)
    body = text[start:at]
    if cursor.done and old == new == 1 and re.search(r"\n(?:(?: .*)?\n){2}\Z", body):
        return body + "\n"  # the last of three lines of context was blank, and was trimmed
    if old or new:
        raise _short(cursor, path)
    return body + cursor.take() + "\n" if cursor.line.startswith("\\") else body


def _read_combined_body(cursor: Cursor, counts: list[int], path: str) -> str:
    """Read a merge's hunk, with a column for each parent, as a diff from the first."""
    parents, lines = len(counts) - 1, []
    while any(counts):
        marks = cursor.line[:parents].ljust(parents)
        if cursor.done or marks.strip(" +-") or min(counts) < 0:
            raise _short(cursor, path)
        lost = "-" in marks
        present = [*(mark == ("-" if lost else " ") for mark in marks), not lost]
        counts = [count - here for count, here in zip(counts, present, strict=True)]
        text = cursor.take()[parents:]
        if present[0] or present[-1]:
            lines.append(f"{marks[0]}{text}\n")
    return "".join(lines)


def _short(cursor: Cursor, path: str) -> InputError:
    fault = "is cut off" if cursor.done else "does not have the lines that its header counts"
    return cursor.error(f"a hunk of {path} {fault}")


def _hunk(old_start: int, new_start: int, body: str, heading: str) -> Hunk:
    if body.startswith("\n") or "\n\n" in body:
        body = _BLANK.sub(" \n", body)
    marks = set()
    if body.startswith("\\") or "\n\\" in body:
        marks = set(re.findall(r"^(.).*\n\\", body, re.MULTILINE))
        body = _NO_NEWLINE.sub("", body)
    return Hunk(
        old_start,
        new_start,
        body,
        heading.rstrip(),
        old_unterminated=not marks.isdisjoint("- "),
        new_unterminated=not marks.isdisjoint("+ "),
    )


def _refuse_surplus(cursor: Cursor, path: str) -> None:
    """Raise if changed lines follow a hunk, since its header then counts too few."""
    while not cursor.done and cursor.line[:1] in " +-":
        if cursor.at_sides or cursor.line in _SIGNATURES:
            return
        if cursor.line[:1] in ("+", "-"):
            raise cursor.error(f"a hunk of {path} has more lines than its header counts")
        cursor.take()
