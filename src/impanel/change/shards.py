"""Cutting a change into parts that each fit one request."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

from impanel.change.rendering import count_marked, render, render_header, render_hunk
from impanel.domain.diff import FileChange, Hunk

_HUNK_FRAME = 110  # the most that a hunk's header and its notes on a missing newline take
_LEAST_ROOM = 100  # a limit below a header's size still has to make progress
_SHORTEST_SPLIT_LINE = 1000


@dataclass(frozen=True, slots=True)
class Shard:
    """The files of one request. A file that was cut is in several, each with some of its hunks."""

    files: tuple[FileChange, ...]

    @classmethod
    def of(cls, files: Iterable[FileChange]) -> "Shard":
        return cls(tuple(files))

    @property
    def text(self) -> str:
        """The rendered diff. It is not kept, as that would be a second copy of the whole diff."""
        return render(self.files)

    def halves(self) -> tuple["Shard", ...]:
        """Two smaller shards, for a juror whose context this one overflows; none if it is tiny."""
        if len(self.files) > 1:
            middle = _middle(_size(render([file])) for file in self.files)
            return Shard.of(self.files[:middle]), Shard.of(self.files[middle:])
        return tuple(
            Shard.of([replace(file, hunks=hunks)])
            for file in self.files
            for hunks in _halve(file.hunks)
        )


def cut(files: Sequence[FileChange], max_bytes: int) -> tuple[Shard, ...]:
    """The fewest shards of at most `max_bytes` of UTF-8, in order and of about equal size."""
    pieces = [piece for file in files for piece in _cut_file(file, max_bytes)]
    groups = _balance((_size(render([piece])) for piece in pieces), max_bytes)
    return tuple(Shard.of(pieces[start:end]) for start, end in groups)


def _cut_file(file: FileChange, max_bytes: int) -> list[FileChange]:
    room = max(max_bytes - _size(render_header(file)), _LEAST_ROOM)
    hunks = [part for hunk in file.hunks for part in _cut_hunk(hunk, room)]
    groups = _balance((_size(render_hunk(hunk)) for hunk in hunks), room)
    return [replace(file, hunks=tuple(hunks[start:end])) for start, end in groups] or [file]


def _cut_hunk(hunk: Hunk, room: int) -> Iterator[Hunk]:
    if _size(render_hunk(hunk)) <= room:
        yield hunk
        return
    room = max(room - _HUNK_FRAME - _size(hunk.heading), _LEAST_ROOM)
    lines = hunk.body.split("\n")[:-1]
    groups = _balance((_size(line) + 1 for line in lines), room)
    for part in _parts(hunk, ["\n".join(lines[start:end]) + "\n" for start, end in groups]):
        yield from _cut_line(part, room) if _size(part.body) > room else [part]


def _parts(hunk: Hunk, bodies: Sequence[str]) -> Iterator[Hunk]:
    old, new = hunk.old_start, hunk.new_start
    for body in bodies[:-1]:
        yield Hunk(old, new, body, hunk.heading)
        old += body.count("\n") - count_marked(body, "+")
        new += body.count("\n") - count_marked(body, "-")
    yield replace(hunk, old_start=old, new_start=new, body=bodies[-1])


def _cut_line(hunk: Hunk, room: int) -> Iterator[Hunk]:
    """A hunk of one long line, as several that each give a stretch of it under its number."""
    mark, text = hunk.body[0], hunk.body[1:-1].encode()
    start = 0
    while start < len(text):
        stretch = text[start : start + room - 2].decode(errors="ignore")  # whole characters only
        start += _size(stretch)
        yield replace(hunk, body=f"{mark}{stretch}\n")


def _halve(hunks: tuple[Hunk, ...]) -> list[tuple[Hunk, ...]]:
    if len(hunks) > 1:
        middle = _middle(len(hunk.body) for hunk in hunks)
        return [hunks[:middle], hunks[middle:]]
    if not hunks:
        return []
    hunk = hunks[0]
    lines = [f"{line}\n" for line in hunk.body.split("\n")[:-1]]
    if len(lines) > 1:
        middle = _middle(map(len, lines))
        bodies = ["".join(lines[:middle]), "".join(lines[middle:])]
        return [(part,) for part in _parts(hunk, bodies)]
    if len(hunk.body) < _SHORTEST_SPLIT_LINE:
        return []
    return [(part,) for part in _cut_line(hunk, _size(hunk.body) // 2 + 8)]


def _middle(sizes: Iterable[int]) -> int:
    """How many of two or more items make the first half."""
    ends = list(accumulate(sizes))
    return min(range(1, len(ends)), key=lambda count: abs(2 * ends[count - 1] - ends[-1]))


def _balance(sizes: Iterable[int], limit: int) -> list[tuple[int, int]]:
    """Runs of items: as few as `limit` allows, under the lowest limit that needs no more."""
    ends = array("q", accumulate(sizes, initial=0))
    fewest = len(_fill(ends, limit))
    if fewest > 1:
        limit = bisect_left(range(limit), True, key=lambda tried: _fits(ends, tried, fewest))
    return _fill(ends, limit)


def _fits(ends: Sequence[int], limit: int, runs: int) -> bool:
    start = 0
    for _ in range(runs):
        start = _next_border(ends, start, limit)
    return start >= len(ends) - 1


def _fill(ends: Sequence[int], limit: int) -> list[tuple[int, int]]:
    borders = [0]
    while borders[-1] < len(ends) - 1:
        borders.append(_next_border(ends, borders[-1], limit))
    return list(pairwise(borders))


def _next_border(ends: Sequence[int], start: int, limit: int) -> int:
    """Where the run from `start` ends. An item over the limit makes a run of its own."""
    last = len(ends) - 1
    return min(max(bisect_right(ends, ends[start] + limit) - 1, start + 1), last)


def _size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode())
