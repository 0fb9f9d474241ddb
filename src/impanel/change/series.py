"""Several patches to one file, as in a series of commits, folded into their net effect."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from impanel.domain.diff import ChangeKind, FileChange, Hunk

_REST_OF_FILE = 10**12


class _PatchLine(NamedTuple):
    """A line that a patch shows, or, with no text, a number of `lines` that it passes over."""

    mark: str
    text: str | None
    lines: int = 1


class _Mismatch(Exception):
    """The later patch was not made from the earlier one's result."""


def fold(patches: Iterable[FileChange]) -> tuple[FileChange, ...]:
    """One change for each file, from patches in the order in which they apply."""
    chains: dict[str, list[FileChange]] = {}
    for patch in patches:
        if patch.kind is ChangeKind.RENAMED and patch.old_path in chains:
            chains.setdefault(patch.path, []).extend(chains.pop(patch.old_path))
        chains.setdefault(patch.path, []).append(patch)
    folded = (_fold_chain(chain) for chain in chains.values())
    return tuple(file for file in folded if file is not None)


def _fold_chain(chain: Sequence[FileChange]) -> FileChange | None:
    first, last = chain[0], chain[-1]
    if len(chain) == 1:
        return first
    try:
        hunks = _compose_all(chain)
    except _Mismatch:  # commits of parallel branches: every line is shown, as each numbers it
        hunks = tuple(hunk for patch in chain for hunk in patch.hunks)
    origin = first.old_path or first.path
    if last.kind is ChangeKind.DELETED:
        kind = ChangeKind.DELETED
    elif first.kind in (ChangeKind.ADDED, ChangeKind.COPIED):
        kind = first.kind
    else:
        kind = ChangeKind.MODIFIED if origin == last.path else ChangeKind.RENAMED
    if first.kind is ChangeKind.ADDED and kind is ChangeKind.DELETED and not hunks:
        return None
    old_mode = next((patch.old_mode for patch in chain if patch.old_mode), None)
    new_mode = next((patch.new_mode for patch in reversed(chain) if patch.new_mode), None)
    return FileChange(
        path=origin if kind is ChangeKind.DELETED else last.path,
        kind=kind,
        hunks=hunks,
        old_path=origin if kind in (ChangeKind.RENAMED, ChangeKind.COPIED) else None,
        old_mode=None if kind is ChangeKind.ADDED else old_mode,
        new_mode=None if kind is ChangeKind.DELETED else new_mode,
        binary=any(patch.binary for patch in chain),
        withheld=any(patch.withheld for patch in chain),
        recoded=any(patch.recoded for patch in chain),
    )


def _compose_all(chain: Sequence[FileChange]) -> tuple[Hunk, ...]:
    """Compose the patches by halves, so a long series does not rewalk its result for each."""
    if len(chain) == 1:
        return chain[0].hunks
    earlier, later = _compose_all(chain[: len(chain) // 2]), _compose_all(chain[len(chain) // 2 :])
    hunks = list(_hunks(_compose(_steps(earlier), _steps(later))))
    if hunks and earlier and later:
        old, new = earlier[-1].old_unterminated, later[-1].new_unterminated
        hunks[-1] = replace(hunks[-1], old_unterminated=old, new_unterminated=new)
    return tuple(hunks) if earlier and later else earlier or later


def _steps(hunks: Iterable[Hunk]) -> Iterator[_PatchLine]:
    position = 1
    for hunk in hunks:
        if hunk.old_start < position:
            raise _Mismatch
        if hunk.old_start > position:
            yield _PatchLine(" ", None, hunk.old_start - position)
        position = hunk.old_start
        for line in hunk.lines():
            yield _PatchLine(line.mark, line.text)
            position += line.mark != "+"
    yield _PatchLine(" ", None, _REST_OF_FILE)


def _compose(earlier: Iterator[_PatchLine], later: Iterator[_PatchLine]) -> Iterator[_PatchLine]:
    """Walk the file between the two patches: the first one's result, the second one's start."""
    one, two = next(earlier, None), next(later, None)
    while one is not None and two is not None:
        if one.mark == "-":
            yield one
            one = next(earlier, None)
        elif two.mark == "+":
            yield two
            two = next(later, None)
        else:
            if one.text is not None and two.text is not None and one.text != two.text:
                raise _Mismatch
            count = min(one.lines, two.lines)
            if (one.mark, two.mark) != ("+", "-"):
                mark = two.mark if one.mark == " " else one.mark
                yield _PatchLine(mark, two.text if one.text is None else one.text, count)
            one, two = _advance(one, count, earlier), _advance(two, count, later)


def _advance(step: _PatchLine, count: int, rest: Iterator[_PatchLine]) -> _PatchLine | None:
    return step._replace(lines=step.lines - count) if step.lines > count else next(rest, None)


def _hunks(steps: Iterable[_PatchLine]) -> Iterator[Hunk]:
    old = new = 1
    for shown, group in groupby(steps, key=lambda step: step.text is not None):
        run = list(group)
        if shown and any(step.mark != " " for step in run):
            yield Hunk(old, new, "".join(f"{step.mark}{step.text}\n" for step in run))
        old += sum(step.lines for step in run if step.mark != "+")
        new += sum(step.lines for step in run if step.mark != "-")
