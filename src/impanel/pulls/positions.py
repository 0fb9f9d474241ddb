"""Where an inline comment may stand. One outside the hunks makes GitHub refuse the whole review."""

from impanel.domain.diff import ChangeKind, DiffLine, FileChange
from impanel.domain.findings import Finding
from impanel.forges.model import Position

# Every forge shows this many unchanged lines around a change, whatever our own diff holds.
_CONTEXT = 3


def place(finding: Finding, file: FileChange) -> Position | None:
    """The finding's lines if they lie in one hunk, else its first line, else nowhere."""
    if finding.line is None and finding.old_line is None:
        return None
    deleted = file.kind is ChangeKind.DELETED
    if deleted or finding.old_line:
        wanted, quote = finding.old_line or finding.line, "".join(finding.quote.split())
        for line in file.removed():
            # After an incremental review the number counts in an earlier head, not in the base.
            if line.old == wanted and (deleted or _overlaps(quote, "".join(line.text.split()))):
                return _position(file, line)
    if finding.line is None:
        return None
    return span(file, finding.line, finding.end_line or finding.line) or span(
        file, finding.line, finding.line
    )


def span(file: FileChange, first: int, last: int) -> Position | None:
    """These lines of the new file, if one hunk shows them all."""
    for hunk in file.hunks:
        if hunk.new_start > first:
            break
        lines = list(hunk.lines())
        shown = {
            line.new: line
            for index, line in enumerate(lines)
            if line.mark != "-"
            and first <= line.new <= last
            and any(it.mark != " " for it in lines[max(0, index - _CONTEXT) : index + _CONTEXT + 1])
        }
        if first <= last and len(shown) == last - first + 1:
            return _position(file, shown[last], first if first < last else None)
    return None


def _overlaps(quote: str, line: str) -> bool:
    return quote in line or line in quote


def _position(file: FileChange, last: DiffLine, first: int | None = None) -> Position:
    return Position(file.path, file.old_path or file.path, last, first)
