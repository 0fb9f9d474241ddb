"""Finding merge conflict markers and bidirectional control characters on added lines."""

import re
import unicodedata
from collections.abc import Iterator

from impanel.analysers.edits import Edit
from impanel.analysers.purpose import is_sample
from impanel.change.kinds import is_settings, is_source, is_test, suffix
from impanel.domain.findings import Finding, Severity
from impanel.syntax import parse

CONFLICT = "conflict-marker"

_MARKER = re.compile(r"(<{7}|>{7})(?: \S.*)?")
_FENCE = re.compile(r"^ {0,3}(?:```|~~~)", re.MULTILINE)
_PROSE = ("md", "markdown", "mdx", "rst", "txt")
_BIDI = re.compile("[\u202a-\u202e\u2066-\u2069]")
_CLOSERS = dict.fromkeys("\u202a\u202b\u202d\u202e", "\u202c")
_CLOSERS |= dict.fromkeys("\u2066\u2067\u2068", "\u2069")


def find_conflicts(edit: Edit) -> Iterator[Finding]:
    if not any("<<<<<<<" in hunk.body or ">>>>>>>" in hunk.body for hunk in edit.file.hunks):
        return
    markers = [line for line in edit.file.added() if _MARKER.fullmatch(line.text.rstrip())]
    labelled = [line for line in markers if " " in line.text.strip()]
    paired = len({line.text[0] for line in markers}) == 2
    if not (labelled or paired):
        return  # a line that underlines a heading
    first = markers[0].new
    quoted = _may_be_quoted(edit, [line.new for line in markers])
    yield Finding(
        Severity.MINOR if quoted else Severity.MAJOR,
        edit.path,
        "A merge's conflict marker is left in the file",
        first,
        evidence=f"git wrote the marker at line {first}; it is no part of either side's text.",
        suggested_fix="Finish the merge: keep the right lines and delete the markers.",
        confidence="medium" if quoted else "high",
        rule=CONFLICT,
        heuristic=quoted or not paired or suffix(edit.path) in _PROSE,  # it may be an example
    )


def _may_be_quoted(edit: Edit, markers: list[int]) -> bool:
    """Whether the markers may be there on purpose: in a string, an example or test data."""
    line = markers[0]
    if is_sample(edit.path):
        return True
    if source := edit.new and parse(edit.path, edit.new):
        return not any(each.line <= markers[-1] and line <= each.end_line for each in source.faults)
    if suffix(edit.path) in _PROSE:
        shown = (each.text for each in edit.file.lines() if each.mark != "-" and each.new < line)
        before = edit.new.split("\n")[: line - 1] if edit.new else shown
        if len(_FENCE.findall("\n".join(before))) % 2:
            return True
    return is_test(edit.path)


def find_bidi(edit: Edit) -> Iterator[Finding]:
    if not any(not hunk.body.isascii() and _BIDI.search(hunk.body) for hunk in edit.file.hunks):
        return
    path = edit.path
    is_code = is_source(path) and not is_settings(path) and suffix(path) not in _PROSE
    for line in edit.file.added():
        controls = _BIDI.findall(line.text)
        if not controls or (_closed(controls) and (not is_code or _right_to_left(line.text))):
            continue
        names = ", ".join(dict.fromkeys(f"U+{ord(control):04X}" for control in controls))
        harmless = is_sample(path) or (not is_code and (is_test(path) or _right_to_left(line.text)))
        yield Finding(
            Severity.MINOR if harmless else Severity.MAJOR,
            path,
            "Hidden bidirectional characters make this line read differently from how it runs",
            line.new,
            evidence=f"It holds {names}, which editors obey by reordering what they display.",
            suggested_fix="Delete the characters, or write them as escapes.",
            confidence="medium" if harmless or is_test(path) else "high",
            rule="bidi",
            heuristic=harmless or is_test(path) or not is_code,  # a test may need them
        )


def _closed(controls: list[str]) -> bool:
    """Whether each control's effect ends within the line, as it does in ordinary text."""
    expected: list[str] = []
    for control in controls:
        if control in _CLOSERS:
            expected.append(_CLOSERS[control])
        elif expected and expected[-1] == control:
            expected.pop()
    return not expected


def _right_to_left(text: str) -> bool:
    return any(unicodedata.bidirectional(letter) in ("R", "AL") for letter in text)
