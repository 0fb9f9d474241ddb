"""Widening a hunk to its function, so that a model reads it in one piece."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from impanel.change.kinds import is_test
from impanel.context.document import CALLABLES, SHORT_FUNCTION, Document
from impanel.context.facts import edited_lines
from impanel.context.files import FileReader, Redact
from impanel.context.request import CHANGED_BYTES
from impanel.domain.diff import ChangeKind, FileChange, Hunk
from impanel.domain.text import split_lines
from impanel.syntax import language_of


def widen(
    files: Sequence[FileChange], reader: FileReader, redact: Redact, room: int
) -> dict[str, FileChange]:
    """The files whose hunks grew, by path. Together they grow by at most `room` bytes.

    Each file must hold all its hunks, or a changed line could be shown as unchanged. The product's
    functions come before those of tests, and of each the ones that lack the least.
    """
    edited = {
        file.path: file
        for file in files
        if file.kind not in (ChangeKind.ADDED, ChangeKind.DELETED) and language_of(file.path)
    }
    documents, _ = reader.read(edited, CHANGED_BYTES)
    redacted = {each: split_lines(redact(each.text, each.path)) for each in documents}
    lacking = [
        (each, numbers, sum(len(redacted[each][n - 1].encode()) + 2 for n in numbers))
        for each in documents
        for numbers in _lacking_lines(edited[each.path], each)
    ]
    chosen: dict[Document, set[int]] = {}
    for document, numbers, size in sorted(lacking, key=lambda it: (is_test(it[0].path), it[2])):
        if size <= room:
            room -= size
            chosen.setdefault(document, set()).update(numbers)
    return {
        each.path: _with_lines(edited[each.path], numbers, redacted[each], each.text.endswith("\n"))
        for each, numbers in chosen.items()
    }


def _lacking_lines(file: FileChange, document: Document) -> Iterator[set[int]]:
    """For each short function that holds an edit, the numbers of its lines outside the diff."""
    shown = {line.new for line in file.lines() if line.mark != "-"}
    functions = dict.fromkeys(
        each
        for line in edited_lines(file)
        for each in document.enclosing(line)
        if each.kind in CALLABLES and each.end_line - each.start_line < SHORT_FUNCTION
    )
    for each in functions:  # an outer one comes first, and takes the lines of those inside it
        end = min(each.end_line, len(document.lines))
        if numbers := set(range(each.start_line, end + 1)) - shown:
            shown |= numbers
            yield numbers


def _with_lines(
    file: FileChange, numbers: Collection[int], lines: Sequence[str], terminated: bool
) -> FileChange:
    """Add these unchanged lines to the hunks that they touch. Hunks that meet become one."""

    def unchanged(start: int, stop: int) -> str:
        return "".join(f" {line}\n" for line in lines[start - 1 : stop - 1])

    hunks: list[Hunk] = []
    reached = 0  # the first line after the last hunk
    for hunk in file.hunks:
        start = hunk.new_start
        end = stop = start + sum(line.mark != "-" for line in hunk.lines())
        while start > reached and start - 1 in numbers:
            start -= 1
        while stop in numbers:
            stop += 1
        above = unchanged(start, hunk.new_start)
        wide = replace(
            hunk,
            old_start=hunk.old_start - (hunk.new_start - start),
            new_start=start,
            body=above + hunk.body + unchanged(end, stop),
            heading="" if hunk.heading in above else hunk.heading,
        )
        if end < stop > len(lines) and not terminated:
            wide = replace(wide, old_unterminated=True, new_unterminated=True)
        hunks.append(_joined(hunks.pop(), wide) if hunks and start == reached else wide)
        reached = stop
    return replace(file, hunks=tuple(hunks))


def _joined(first: Hunk, second: Hunk) -> Hunk:
    return replace(
        first,
        body=first.body + second.body,
        old_unterminated=second.old_unterminated,
        new_unterminated=second.new_unterminated,
    )
