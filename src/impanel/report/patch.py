"""The fixes of verified findings as one unified diff."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from impanel.change import PLACEHOLDER
from impanel.domain.findings import Case, Excerpt, Replacement, Status
from impanel.domain.review import Review
from impanel.domain.text import split_lines
from impanel.git.tree import is_storable
from impanel.report import proofs, wording
from impanel.report.escaping import is_inert, plain_line

CONTEXT = 3


@dataclass(frozen=True, slots=True)
class _PatchEdit:
    """A replacement, and the file's lines around it with their line ends, by number."""

    path: str
    start: int
    end: int
    new: tuple[str, ...]
    known: dict[int, str]


def patches(review: Review) -> str:
    """The fixes as a diff for `git apply`. Of two that overlap, the more severe one is kept.

    Before the diff, where git skips it, stands a line on each fix whose finding has a test.
    """
    edits: list[_PatchEdit] = []
    preface = ""
    for case in review.findings:
        edit = _edit(case)
        if edit and not any(
            other.path == edit.path and other.start <= edit.end and edit.start <= other.end
            for other in edits
        ):
            edits.append(edit)
            if test := proofs.in_one_line(case):
                preface += plain_line(f"# {case.id}. {wording.fix(case).title}. {test}") + "\n"
    edits.sort(key=lambda edit: (edit.path, edit.start))
    by_file = groupby(edits, lambda edit: edit.path)
    return preface + "".join(_file(path, list(group)) for path, group in by_file)


def _edit(case: Case) -> _PatchEdit | None:
    fix, excerpt, path = case.replacement, case.excerpt, case.representative.file
    if case.status is not Status.VERIFIED or fix is None or excerpt is None:
        return None
    if not is_storable(path) or (known := _known(excerpt, fix)) is None:
        return None
    new = [line + excerpt.line_end for line in split_lines(fix.text)]
    if new and not known[fix.end_line].endswith("\n"):
        new[-1] = new[-1].removesuffix(excerpt.line_end)
    old = [known[number] for number in range(fix.start_line, fix.end_line + 1)]
    if new == old or "" in new or not all(_usable("+", line) for line in new):
        return None
    return _PatchEdit(path, fix.start_line, fix.end_line, tuple(new), known)


def _known(excerpt: Excerpt, fix: Replacement) -> dict[int, str] | None:
    """The replaced lines and their context, or None if a patch of them could not apply."""
    lines = {n: text + excerpt.line_end for n, text in enumerate(excerpt.lines, excerpt.start_line)}
    if not (fix.start_line <= fix.end_line and {fix.start_line, fix.end_line} <= lines.keys()):
        return None
    if excerpt.unterminated:
        lines[max(lines)] = excerpt.lines[-1]
    known = {number: lines[number] for number in range(fix.start_line, fix.end_line + 1)}
    if not all(_usable("-", line) for line in known.values()):
        return None
    for edge, way in ((fix.start_line, -1), (fix.end_line, 1)):
        for number in range(edge + way, edge + way * (CONTEXT + 1), way):
            if number not in lines or not _usable(" ", lines[number]):
                break
            known[number] = lines[number]
    # To git, a hunk with nothing after it belongs at the end of the file.
    return known if fix.end_line + 1 in known or fix.end_line + 1 not in lines else None


def _usable(mark: str, line: str) -> bool:
    """Whether a line can stand in a patch: it is not redacted, and needs no escaping."""
    return PLACEHOLDER not in line and is_inert(mark + line)


def _file(path: str, edits: list[_PatchEdit]) -> str:
    known = {number: line for edit in edits for number, line in edit.known.items()}
    starts = {edit.start: edit for edit in edits}
    old, new = _quoted(f"a/{path}"), _quoted(f"b/{path}")
    tab = "\t" if " " in path else ""
    text, shift = f"diff --git {old} {new}\n--- {old}{tab}\n+++ {new}{tab}\n", 0
    for _, run in groupby(enumerate(sorted(known)), lambda pair: pair[1] - pair[0]):
        numbers = [number for _, number in run]
        body = list(_body(numbers[0], numbers[-1], known, starts))
        size = sum(not line.startswith("-") for line in body)
        text += f"@@ -{numbers[0]},{len(numbers)} +{numbers[0] + shift - (not size)},{size} @@\n"
        for line in body:
            text += line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
        shift += size - len(numbers)
    return text


def _body(
    first: int, last: int, known: dict[int, str], starts: dict[int, _PatchEdit]
) -> Iterator[str]:
    number = first
    while number <= last:
        if edit := starts.get(number):
            yield from (f"-{known[n]}" for n in range(edit.start, edit.end + 1))
            yield from (f"+{line}" for line in edit.new)
            number = edit.end + 1
        else:
            yield f" {known[number]}"
            number += 1


def _quoted(path: str) -> str:
    """Git's C-style quoting, which here also hides a "##[" from a CI runner."""
    if path.isprintable() and not any(sign in path for sign in ('"', "\\", "##")):
        return path
    octets = path.encode(errors="replace")
    spelled = (chr(o) if 32 <= o < 127 and o not in b'"\\#' else f"\\{o:03o}" for o in octets)
    return f'"{"".join(spelled)}"'
