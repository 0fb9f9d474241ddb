"""The redacted code that findings are checked against and shown with."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate, groupby

from impanel.domain.diff import ChangeKind, DiffLine, FileChange
from impanel.domain.findings import Excerpt, Finding
from impanel.domain.text import split_lines
from impanel.syntax import Source, parse

FRAME_LINES = 3
CITED_LINES = 20
_WIDEST_LINE = 400  # of those around a finding's own
_CACHED_FILES = 64

Reader = Callable[[str], str | None]


def squeezed(text: str) -> str:
    return "".join(text.split())


class LineIndex:
    """Lines in which a quote is looked up, white space aside."""

    def __init__(self, lines: Iterable[DiffLine]) -> None:
        self._lines = [line for line in lines if line.text.strip()]
        self._texts = [squeezed(line.text) for line in self._lines]
        self._joined = "\n".join(self._texts)
        self._ends = list(accumulate(len(text) + 1 for text in self._texts))

    def find(self, wanted: Sequence[str]) -> Iterator[Sequence[DiffLine]]:
        """Each run of lines that holds the squeezed lines `wanted`, one in each."""
        longest = max(wanted, key=len)
        position = 0
        while (found := self._joined.find(longest, position)) >= 0:
            index = bisect_left(self._ends, found + 1)
            position = self._ends[index]
            if place := self._run_at(index - wanted.index(longest), wanted):
                yield place

    def find_at(self, line: int, wanted: Sequence[str]) -> Sequence[DiffLine]:
        """The run that starts at this line of the new file and holds `wanted`, if there is one."""
        start = bisect_left(self._lines, line, key=lambda each: each.new)
        place = self._run_at(start, wanted)
        return place if place and place[0].new == line else ()

    def _run_at(self, start: int, wanted: Sequence[str]) -> Sequence[DiffLine]:
        end = start + len(wanted)
        fits = start >= 0 and end <= len(self._lines)
        holds = fits and all(map(str.__contains__, self._texts[start:end], wanted))
        return self._lines[start:end] if holds else ()


class FileView:
    """One file's diff and text. Each form is made once, however many findings name the file."""

    def __init__(self, path: str, change: FileChange | None, read: Reader) -> None:
        self.path = path
        self._change = change
        self._read = read
        self.deleted = change is not None and change.kind is ChangeKind.DELETED

    @cached_property
    def _text(self) -> str | None:
        return self._read(self.path)

    @property
    def exists(self) -> bool:
        return self._change is not None or self._text is not None

    @cached_property
    def diff(self) -> Sequence[DiffLine]:
        """The diff's lines, in the order of the file."""
        return sorted(self._change.lines(), key=_order) if self._change else []

    @cached_property
    def whole(self) -> Sequence[str] | None:
        """The file after the change, where all of it is known."""
        if self._change and self._change.kind is ChangeKind.ADDED and self._change.hunks:
            return [line.text for line in self.diff if line.mark == "+"]
        return split_lines(self._text or "") or None

    @cached_property
    def numbered(self) -> Mapping[int, str]:
        """Every line that is known, by number. A deleted file is shown as it was."""
        if self.whole:
            return dict(enumerate(self.whole, 1))
        if self.deleted:
            return {line.old: line.text for line in self.diff}
        return {line.new: line.text for line in self.diff if line.mark != "-"}

    @cached_property
    def source(self) -> Source | None:
        """The known lines, parsed as if they followed each other."""
        return parse(self.path, "".join(f"{text}\n" for text in self.numbered.values()))

    @cached_property
    def removed(self) -> Mapping[int, DiffLine]:
        """The lines that the change removes, by their old numbers."""
        return {line.old: line for line in self.diff if line.mark == "-"}

    @cached_property
    def sides(self) -> Sequence[LineIndex]:
        """Where a quote may stand: the file after the change, the diff's old side, the diff."""
        after = LineIndex(line for line in self._in_context if line.mark != "-")
        if not self.removed:
            return [after]
        return [after, LineIndex(it for it in self.diff if it.mark != "+"), LineIndex(self.diff)]

    @cached_property
    def _in_context(self) -> Sequence[DiffLine]:
        """The diff's lines among all the other lines of the file."""
        shown = {line.new for line in self.diff if line.mark != "-"}
        whole = enumerate(self.whole or (), 1)
        rest = (
            DiffLine(" ", text, number, number) for number, text in whole if number not in shown
        )
        return sorted([*self.diff, *rest], key=_order)

    def is_new(self, line: int | None) -> bool:
        """Whether a line is in a new file or definition, or is inserted with none removed."""
        if self._change and self._change.kind is ChangeKind.ADDED:
            return True
        added = {it.new for it in self.diff if it.mark == "+"}
        if line is None or line not in added:
            return False
        edits = (list(run) for _, run in groupby(self.diff, lambda it: it.mark == " "))
        insertions = (run for run in edits if all(it.mark == "+" for it in run))
        if any(run[0].new <= line <= run[-1].new for run in insertions):
            return True
        gone = set(re.findall(r"\w+", "\n".join(it.text for it in self.removed.values())))
        around = self.source.enclosing(line) if self.source and self.whole else ()
        return any(it.line in added and it.name not in gone for it in around)

    def frame(self, finding: Finding) -> Excerpt | None:
        """The few lines that a report shows with a finding."""
        lines, first = self.numbered, finding.line
        if first is None or first not in lines:
            return None
        last = finding.end_line or first
        end = first
        while end + 1 in lines and end < last + FRAME_LINES:
            end += 1
        start = first
        while start - 1 in lines and start > first - FRAME_LINES:
            start -= 1
        shown = tuple(lines[number] for number in range(start, end + 1))
        text, hunks = self._text or "", self._change.hunks if self._change else ()
        open_ended = not text.endswith("\n") if text else any(h.new_unterminated for h in hunks)
        unterminated = open_ended and end + 1 not in lines and end == max(lines)
        return Excerpt(start, shown, self._line_end, unterminated)

    @cached_property
    def _line_end(self) -> str:
        return "\r\n" if "\r\n" in (self._text or "") else "\n"

    def shows(self, finding: Finding, *, beyond_diff: bool) -> bool:
        """Whether `cited` holds the finding's own line."""
        return bool(self._own_rows(self._rows(beyond_diff), finding))

    def cited(self, findings: Sequence[Finding], *, beyond_diff: bool) -> str:
        """The lines around the findings, with the diff's marks, as a model is shown them."""
        rows = self._rows(beyond_diff)
        wanted: set[int] = set()
        quotes: dict[int, list[str]] = {}
        for finding in findings:
            own = self._own_rows(rows, finding)
            near = own or range(centre := self._nearest_row(rows, finding), centre + 1)
            wanted.update(range(max(near.start - CITED_LINES, 0), near.stop + CITED_LINES))
            for index in own:
                quotes.setdefault(index, []).append(finding.quote)
        text, following = [], None
        for index in sorted(index for index in wanted if index < len(rows)):
            row = rows[index]
            if following not in (None, row.new):
                text.append("…")
            following = row.new + (row.mark != "-")
            number = "" if row.mark == "-" else row.new
            text.append(f"{number:>4} {row.mark}{_shortened(row.text, quotes.get(index, []))}")
        return "\n".join(text)

    def _rows(self, beyond_diff: bool) -> Sequence[DiffLine]:
        return self._in_context if beyond_diff else self.diff

    def _own_rows(self, rows: Sequence[DiffLine], finding: Finding) -> range:
        """Where the finding's lines are among `rows`; empty if they are not."""
        gone = self.removed.get(finding.old_line or (finding.line if self.deleted else 0) or 0)
        if gone:
            start = bisect_left(rows, _order(gone), key=_order)
            return range(start, start + finding.quote.strip().count("\n") + 1)
        start = self._nearest_row(rows, finding)
        if not rows or rows[start].new != finding.line or rows[start].mark == "-":
            return range(0)
        after = (max(finding.end_line or 0, finding.line) + 1, False, 0)
        return range(start, bisect_left(rows, after, key=_order))

    def _nearest_row(self, rows: Sequence[DiffLine], finding: Finding) -> int:
        line = finding.line or (self.diff[0].new if self.diff else 1)
        return max(min(bisect_left(rows, (line, True, 0), key=_order), len(rows) - 1), 0)


class Code:
    """The files of a review. `read` gives one's text: None if there is none, no text if hidden.

    `holding` names the files outside the change in which a line of text stands.
    """

    def __init__(
        self,
        files: Iterable[FileChange],
        read: Reader = lambda path: None,
        holding: Callable[[str], Sequence[str]] = lambda text: (),
    ) -> None:
        self.changed = {file.path: file for file in files}
        self.holding = holding
        self.file: Callable[[str], FileView] = lru_cache(_CACHED_FILES)(
            lambda path: FileView(path, self.changed.get(path), read)
        )


def _order(line: DiffLine) -> tuple[int, bool, int]:
    """A sort key that puts removed lines before the line that takes their place."""
    return line.new, line.mark != "-", line.old


def _shortened(line: str, quotes: Sequence[str]) -> str:
    """A long line cut to the stretch around its findings' quotes; whole if one is not in it."""
    if len(line) <= _WIDEST_LINE:
        return line
    if not quotes:
        return f"{line[:_WIDEST_LINE]}…"
    spans: list[tuple[int, int]] = []
    for quote in quotes:
        pattern = r"\s*".join(map(re.escape, quote.split()))
        found = [each.span() for each in re.finditer(pattern, line)] if pattern else []
        spans += found or [(0, len(line))]
    start, end = max(min(spans)[0] - _WIDEST_LINE, 0), max(end for _, end in spans) + _WIDEST_LINE
    return f"{'…' if start else ''}{line[start:end]}{'…' if end < len(line) else ''}"
