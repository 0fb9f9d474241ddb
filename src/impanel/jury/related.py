"""The repository's code beside a change, as a model is shown it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from posixpath import basename
from typing import TYPE_CHECKING

from impanel.domain.findings import Finding
from impanel.jury.code import CITED_LINES

if TYPE_CHECKING:
    from impanel.context.fragments import Fragment
    from impanel.context.undefined import UndefinedName

_MOST_BYTES = 4000  # of code that a verifier gets with one batch of findings
_WORD = re.compile(r"\w+")
_FILE_NAME = re.compile(r"[\w.-]*\w")


@dataclass(frozen=True)
class RelatedCode:
    """Redacted excerpts, best first, and the names that the change uses and nothing defines."""

    fragments: tuple["Fragment", ...] = ()
    undefined: tuple["UndefinedName", ...] = ()

    def __add__(self, other: "RelatedCode") -> "RelatedCode":
        return RelatedCode(self.fragments + other.fragments, self.undefined + other.undefined)

    @property
    def text(self) -> str:
        """The undefined names, then each file's excerpts in order, with their line numbers."""
        if not self.fragments and not self.undefined:
            return ""
        from impanel.context.fragments import in_reading_order

        files = groupby(in_reading_order(self.fragments), key=lambda each: each.path)
        blocks = ("\n".join([path, *_numbered(excerpts)]) for path, excerpts in files)
        return "\n\n".join(filter(None, ["\n".join(map(str, self.undefined)), *blocks]))

    def behind(self, findings: Sequence[Finding]) -> "RelatedCode":
        """The part that the findings rest on: what their words or quotes name, within a bound.

        A finding's own file is no mention, and the lines around it are shown with it anyway.
        """
        said = [(it, f"{it.claim}\n{it.evidence}") for it in findings]
        words = {word for _, text in said for word in _WORD.findall(text)}
        quoted = {word for it in findings for word in _WORD.findall(it.quote)}
        files = {n for it, text in said for n in _FILE_NAME.findall(text.replace(it.file, ""))}

        def mentions(each: "Fragment") -> tuple[bool, bool, bool]:
            return bool(each.names & words), basename(each.path) in files, bool(each.names & quoted)

        chosen, room = [], _MOST_BYTES
        for each in sorted(dict.fromkeys(self.fragments), key=mentions, reverse=True):
            size = len(each.text.encode())
            if any(mentions(each)) and size <= room and not _is_cited(each, findings):
                chosen.append(each)
                room -= size
        undefined = (each for each in self.undefined if each.name in words | quoted)
        return RelatedCode(tuple(chosen), tuple(undefined))


def _is_cited(fragment: "Fragment", findings: Iterable[Finding]) -> bool:
    near = range(fragment.end_line - CITED_LINES, fragment.start_line + CITED_LINES + 1)
    return any(it.file == fragment.path and it.line in near for it in findings)


def _numbered(excerpts: Iterable["Fragment"]) -> Iterator[str]:
    """One file's excerpts, each under its reason. Two shards' may overlap: a line is given once."""
    reached = 0
    for each in excerpts:
        if each.end_line > reached:
            yield f"… {each.reason}"
            lines = enumerate(each.text.split("\n"), each.start_line)
            yield from (f"{n} {line}" if line.strip() else "" for n, line in lines if n > reached)
            reached = each.end_line
