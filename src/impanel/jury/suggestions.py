"""What a case needs in order to be shown and followed: its code, its fix and its fingerprint."""

import hashlib
import math
import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from impanel.change import PLACEHOLDER, redact
from impanel.domain.findings import Case, Excerpt, Finding, Replacement
from impanel.jury.code import Code, FileView
from impanel.syntax import parse

_FENCED = re.compile(r"\s*```[\w+#-]*\n(.*?)\n?```\s*", re.DOTALL)
_WORD = re.compile(r"\w{2,}")
# Advice opens with two plain words, the first a capital, which some grammars take for a call.
_SENTENCE = re.compile(r"\s*[A-Z][a-z]+ [\w`'\"]+(?: [a-z`]|\.?$)")


def annotate(cases: Sequence[Case], code: Code) -> Iterator[Case]:
    """Give each case its excerpt, its replacement and its fingerprint."""
    seen: Counter[str] = Counter()
    for case in cases:
        finding = case.representative
        identity = _identity(finding, code)
        seen[identity] += 1  # two defects on one line, or the same line twice in a file
        fingerprint = hashlib.sha256(f"{identity}\0{seen[identity]}".encode()).hexdigest()[:16]
        yield replace(
            case,
            excerpt=_frame(finding, code),
            replacement=replacement(finding, code),
            fingerprint=fingerprint,
        )


def _frame(finding: Finding, code: Code) -> Excerpt | None:
    """The lines to show with a finding; redacted for an analyser's, even where that is off."""
    frame = code.file(finding.file).frame(finding)
    if frame is None or not finding.rule:
        return frame
    return replace(frame, lines=tuple(redact("\n".join(frame.lines), finding.file).split("\n")))


def _identity(finding: Finding, code: Code) -> str:
    """What the fingerprint hashes: the file and the cited line, or else the juror's words."""
    found = finding.end_line and not finding.old_line
    line = code.file(finding.file).numbered.get(finding.line or 0, "") if found else ""
    return f"{finding.file}\0{''.join((line or finding.quote or finding.claim).split())}"


def replacement(finding: Finding, code: Code) -> Replacement | None:
    """The suggested fix, if it can stand in place of the quote and is code rather than advice."""
    fenced = _FENCED.fullmatch(finding.suggested_fix)
    fix = fenced[1] if fenced else finding.suggested_fix
    first, last, lines = finding.line, finding.end_line, code.file(finding.file).numbered
    if not (fix.strip() and first and last) or finding.old_line or _SENTENCE.match(fix):
        return None
    quoted = range(first, last + 1)
    if any(number not in lines for number in quoted):
        return None
    old = "\n".join(lines[number] for number in quoted)
    if PLACEHOLDER in old + fix or not set(_WORD.findall(old)) & set(_WORD.findall(fix)):
        return None
    new = _in_place(old, finding.quote, fix)
    if new is None or new == old or not _still_parses(code.file(finding.file), quoted, old, new):
        return None
    return Replacement(first, last, new)


def _still_parses(file: FileView, lines: range, old: str, new: str) -> bool:
    """Whether `new` in place of these lines adds no syntax error. Only their surroundings are
    parsed again, since the whole file for each finding would take quadratic time."""
    if file.source is None:
        return False
    first = lines.start if file.whole else list(file.numbered).index(lines.start) + 1

    def faults(before: str, text: str, after: str) -> float:
        source = parse(file.path, before + text + after)
        return len(source.faults) if source else math.inf

    before, after = file.source.around(first, first + len(lines) - 1)
    if (known := faults(before, old, after)) > len(file.source.faults):  # too much was left out
        texts = [f"{text}\n" for text in file.numbered.values()]
        before, after = (
            "".join(texts[: first - 1]),
            "".join(["\n", *texts[first + len(lines) - 1 :]]),
        )
        known = len(file.source.faults)
    return faults(before, new, after) <= known


def _in_place(old: str, quote: str, fix: str) -> str | None:
    """The lines `old` with the fix in place of the quote, at their indentation."""
    quote, fix = quote.strip(), fix.strip("\n").rstrip()
    indent = old[: len(old) - len(old.lstrip())]
    if quote.split() != old.split():
        inline = old.count(quote) == 1 and "\n" not in fix
        return old.replace(quote, fix.strip()) if inline else None
    return (
        indent + fix
        if _lost_first_indent(fix, indent)
        else textwrap.indent(textwrap.dedent(fix), indent)
    )


def _lost_first_indent(fix: str, indent: str) -> bool:
    """Whether only the fix's first line lacks its indent, as when a model stripped the whole."""
    head, *rest = [line for line in fix.split("\n") if line.strip()]
    if not rest or head != head.lstrip() or not all(line.startswith(indent) for line in rest):
        return False
    opens_block = head.endswith((":", "{", "(", "["))
    return not opens_block or rest[0].removeprefix(indent)[0].isspace()
