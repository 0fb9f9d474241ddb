"""Parsing unified diffs, and the commit messages that `git log` and mails put around them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from impanel.change import paths
from impanel.change.decoding import decode_hunks, decode_message, decode_paths
from impanel.change.hunks import Cursor, read_hunks
from impanel.change.kinds import is_source, reads_as_text
from impanel.change.series import fold
from impanel.domain.diff import ChangeKind, FileChange, Hunk
from impanel.domain.errors import InputError
from impanel.domain.text import decode_diff
from impanel.git.tree import SUBMODULE

MAX_DIFF_BYTES = 100_000_000
VISIBLE_NUL = "\u2400"

_COLOURED = re.compile(r"^\x1b\[[0-9;]*m(?:diff |--- |@@|commit )", re.MULTILINE)
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")
_GIT_FILE = re.compile(r"diff --(git|cc|combined) (.+)")
_GIT_FACT = re.compile(
    r"((?:old|new|new file|deleted file) mode|(?:rename|copy) (?:from|to)|mode"
    r"|(?:(?:dis)?similarity )?index) (.+)"
)
_BINARY = re.compile(r"Binary files (?:(.+) )?differ|GIT binary patch")
_ONLY_IN = re.compile(r"Only in (.+?): (.+)")
_SUBMODULE = re.compile(r"Submodule (.+) ([0-9a-f]{7,64})\.\.\.?([0-9a-f]{7,64})(?::| \(.*)")
_EMPTY_BLOBS = ("e69de29", "473a0f4")  # in SHA-1 and in SHA-256
_LOG_ENTRY = re.compile(r"commit [0-9a-f]{7,64}(?: |$)")
_ONE_LINE_ENTRY = re.compile(r"[0-9a-f]{7,64} (.+)")
_MAIL = re.compile(r"From [0-9a-f]{40,64} |From: .*@|Subject: \[")
_LONGEST_HEADERS = 8000  # the mail parser takes quadratic time


@dataclass(frozen=True, slots=True)
class ParsedPatch:
    files: tuple[FileChange, ...]
    title: str = ""
    description: str = ""
    # `files` with the bytes that are not UTF-8 still escaped, to be applied to a revision.
    verbatim: tuple[FileChange, ...] = field(default=(), compare=False, repr=False)


def parse_diff(data: bytes | str) -> tuple[FileChange, ...]:
    return parse_patch(data).files


def parse_patch(data: bytes | str) -> ParsedPatch:
    """A diff's files, and the commit messages around them. Raises `InputError`."""
    check_size(len(data))
    raw = data.encode(errors="replace") if isinstance(data, str) else data
    text = _with_line_feeds(without_colour(decode_diff(raw)))
    return ParsedPatch(()) if text.isspace() else _Parser(text).parse()


def check_size(size: int) -> None:
    if size > MAX_DIFF_BYTES:
        raise InputError("the diff is larger than the limit of 100 MB: review it in parts")


def without_colour(diff: str) -> str:
    """The diff without git's colours. Unless a header has them, the escapes are the files' own."""
    return _COLOUR.sub("", diff) if "\x1b" in diff and _COLOURED.search(diff) else diff


def _with_line_feeds(text: str) -> str:
    if "\r" in text:
        text = text if "\n" in text else text.replace("\r", "\n")
        # Twice: a file with CRLF line ends, in a diff that was saved with them.
        text = text.replace("\r\n", "\n").replace("\r\n", "\n")
    return text if text.endswith("\n") else text + "\n"


class _Parser:
    def __init__(self, text: str) -> None:
        self.cursor = Cursor(text)
        self.commits: list[list[FileChange]] = [[]]
        self.messages: list[str] = []
        self.is_log = False
        self.blobs: dict[str, list[tuple[str, str]]] = {}
        self.only_in: list[str] = []
        self.roots = ("", "")  # the two folders of a `diff -r`

    def parse(self) -> ParsedPatch:
        while not self.cursor.done:
            file = self._read_next()
            if file is not None:
                self.commits[-1].append(file)
        if self.is_log and not self._oldest_first():
            self.commits.reverse()
            self.messages.reverse()
        files = [*(file for commit in self.commits for file in commit), *self._lone_files()]
        if not files and self.messages:
            raise InputError(
                "the input holds commit messages but no patch: use `git log -p`, "
                "or `git show --first-parent` for a merge"
            )
        if not files:
            raise InputError("the input is not a unified diff: make one with `git diff`")
        verbatim = fold(map(decode_paths, files))
        read = tuple(_without_nul(decode_hunks(file)) for file in verbatim)
        pairs = zip(read, verbatim, strict=True)
        title, description = summarise(self.messages)
        return ParsedPatch(
            read, title, description, tuple(raw if it.hunks else it for it, raw in pairs)
        )

    def _read_next(self) -> FileChange | None:
        cursor = self.cursor
        if header := _GIT_FILE.fullmatch(cursor.line):
            return self._read_git_file(header)
        if cursor.at_sides:
            return self._read_plain_file()
        if re.match(r"@@+ -\d", cursor.line):
            raise cursor.error("a hunk stands under no file's header")
        if (entry := _at_log_entry(cursor)) or _MAIL.match(cursor.line):
            self.is_log = entry
            self.messages.append(_read_log_entry(cursor) if entry else _read_mail(cursor))
            self.commits.append([])
            return None
        return self._read_notice(cursor.take())

    def _read_git_file(self, header: re.Match[str]) -> FileChange:
        cursor, facts = self.cursor, {}
        cursor.take()
        while fact := _GIT_FACT.fullmatch(cursor.line):
            facts[fact[1]] = paths.unquote(fact[2])
            cursor.take()
        names = paths.split_pair(header[2]) if header[1] == "git" else None
        path = paths.git_path(*names) if names else paths.unquote(header[2])
        file = _described(path, facts)
        old_blob, _, new_blob = facts.get("index", "").partition(" ")[0].partition("..")
        self.blobs.setdefault(file.path, []).append((old_blob[:7], new_blob[:7]))
        if _BINARY.fullmatch(cursor.line):
            cursor.take()
            return replace(file, binary=True, withheld=True)
        if cursor.at_sides:
            old, new = paths.side_name(cursor.take())[0], paths.side_name(cursor.take())[0]
            if old is None or new is None:
                file = replace(file, kind=ChangeKind.ADDED if new else ChangeKind.DELETED)
            return replace(file, hunks=self._read_hunks(file.path))
        has_content = new_blob.strip("0") and not new_blob.startswith(_EMPTY_BLOBS)
        if (has_content and cursor.done) or not facts or cursor.line.startswith(("--- ", "@@")):
            raise cursor.error(f"the header of {file.path} is cut off")
        return replace(file, withheld=bool(has_content))

    def _read_plain_file(self) -> FileChange:
        old, old_absent = paths.side_name(self.cursor.take())
        new, new_absent = paths.side_name(self.cursor.take())
        path = paths.plain_path(old, new)
        if not path:
            raise self.cursor.error("a header names no file")
        if old and new:
            self.roots = (old.removesuffix(path), new.removesuffix(path))
        hunks = self._read_hunks(path)
        marks = {line.mark for line in hunks[0].lines()} if old_absent or new_absent else None
        if old is None or (old_absent and marks == {"+"} and hunks[0].old_start == 1):
            return FileChange(path, ChangeKind.ADDED, hunks)
        if new is None or (new_absent and marks == {"-"} and hunks[0].new_start == 1):
            return FileChange(path, ChangeKind.DELETED, hunks)
        return FileChange(path, ChangeKind.MODIFIED, hunks)

    def _read_hunks(self, path: str) -> tuple[Hunk, ...]:
        hunks = tuple(read_hunks(self.cursor, path))
        if not hunks:
            raise self.cursor.error(f"no hunk follows the header of {path}")
        return hunks

    def _read_notice(self, line: str) -> FileChange | None:
        """Read a line that stands for a whole file. Any other is prose, and is skipped."""
        if (binary := _BINARY.fullmatch(line)) and (
            names := paths.split_pair(binary[1] or "", " and ")
        ):
            old, new = (None if name == "/dev/null" else name for name in names)
            return FileChange(paths.plain_path(old, new), binary=True, withheld=True)
        if moved := _SUBMODULE.fullmatch(line):
            body = f"-Subproject commit {moved[2]}\n+Subproject commit {moved[3]}\n"
            hunks = (Hunk(1, 1, body),)
            return FileChange(moved[1], hunks=hunks, old_mode=SUBMODULE, new_mode=SUBMODULE)
        if only := _ONLY_IN.fullmatch(line):
            self.only_in.append(f"{only[1].removesuffix('/')}/{only[2]}")
        return None

    def _lone_files(self) -> list[FileChange]:
        """The files that only one side has, which `diff -r` without `-N` merely names."""
        old, new = self.roots
        return [
            FileChange(name.removeprefix(old), ChangeKind.DELETED)
            if old and name.startswith(old)
            else FileChange(name.removeprefix(new), ChangeKind.ADDED, withheld=True)
            for name in self.only_in
        ]

    def _oldest_first(self) -> bool:
        """Whether the log was reversed. By default `git log` prints the newest first."""
        pairs = [pair for blobs in self.blobs.values() for pair in pairwise(blobs)]
        forwards = sum(one[1] == two[0] for one, two in pairs)
        return forwards > sum(two[1] == one[0] for one, two in pairs)


def _described(path: str, facts: dict[str, str]) -> FileChange:
    """A file as the lines under its `diff --git` describe it."""
    if "new file mode" in facts:
        return FileChange(path, ChangeKind.ADDED, new_mode=facts["new file mode"])
    if "deleted file mode" in facts:
        return FileChange(path, ChangeKind.DELETED, old_mode=facts["deleted file mode"][:6])
    mode = facts.get("index", "").partition(" ")[2] or None
    file = FileChange(
        path, old_mode=facts.get("old mode", mode), new_mode=facts.get("new mode", mode)
    )
    for verb, kind in (("rename", ChangeKind.RENAMED), ("copy", ChangeKind.COPIED)):
        if f"{verb} from" in facts and f"{verb} to" in facts:
            old, new = facts[f"{verb} from"], facts[f"{verb} to"]
            return replace(file, path=new, kind=kind, old_path=old)
    return file


def _without_nul(file: FileChange) -> FileChange:
    """Make NUL bytes in text visible, or mark the file as binary if it is not text."""
    if not any("\0" in hunk.body or "\0" in hunk.heading for hunk in file.hunks):
        return file
    added = "".join(line.text for line in file.added()).encode(errors="replace")
    if not is_source(file.path) and not reads_as_text(added):
        return replace(file, hunks=(), binary=True)
    visible = {0: VISIBLE_NUL}
    hunks = (
        replace(hunk, body=hunk.body.translate(visible), heading=hunk.heading.translate(visible))
        for hunk in file.hunks
    )
    return replace(file, hunks=tuple(hunks))


def _at_log_entry(cursor: Cursor) -> bool:
    brief = _ONE_LINE_ENTRY.match(cursor.line) and cursor.next_starts("diff --")
    return bool(brief or _LOG_ENTRY.match(cursor.line))


def _read_log_entry(cursor: Cursor) -> str:
    if brief := _ONE_LINE_ENTRY.match(cursor.line):
        cursor.take()
        return decode_message(brief[1])
    while cursor.take() and not cursor.line.startswith("diff "):
        pass
    lines = []
    while not cursor.done and (cursor.line.startswith("    ") or not cursor.line):
        lines.append(cursor.take()[4:])
    return decode_message("\n".join(lines)).strip()


def _read_mail(cursor: Cursor) -> str:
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
