"""Syntax errors that a change brings in. Python's are found by ruff, whose parser is current."""

import re
from collections.abc import Iterator

from impanel.analysers import purpose
from impanel.analysers.data_files import DIALECT, READERS, Fault
from impanel.analysers.edits import Edit
from impanel.change.kinds import is_test, suffix
from impanel.domain.findings import Finding, Severity
from impanel.syntax import CannotTell, Source, language_of, unpaired

SYNTAX_ERROR = "syntax-error"
RECODED = "This rests on a guess at the encoding of a file that is not UTF-8."

_BRACKETS = ("{}", "()", "[]")
# Macros defeat a grammar, and `#if` can open a brace twice.
_PREPROCESSED = ("c", "cpp")
_FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*\n(?:.*\n)*?\1[ \t]*(?:\n|\Z)")
_PLACEHOLDER = re.compile(r"(?<!\$)\{\{-? *[\w.$(]")
_PLACEHOLDER_VALUE = re.compile(
    r"(?:^|[:=,\[-]) *+(?:\$[{(]?[A-Za-z_]|#\{\w|@[\w.-]+@|%[\w.()]+%|%(?:\(\w+\))?[sd]\b|__\w+__)"
)
_NOT_BUILT = re.compile(r"^//go:build ignore$", re.MULTILINE)


def find_syntax_errors(edit: Edit) -> Iterator[Finding]:
    """Find a syntax error that the old text did not have. Raises `TooComplex`."""
    if not edit.comparable or edit.new is None:
        return
    language = language_of(edit.path)
    if suffix(edit.path) in READERS:
        name, read = READERS[suffix(edit.path)]
        fault = read(edit.path, edit.new)
        if fault and not (edit.old and read(edit.path, edit.old)):
            yield from syntax_finding(edit, name, fault)
    elif language and language != "python" and (fault := _grammar_fault(edit, language)):
        yield from syntax_finding(edit, "code", fault, inferred=True)


def syntax_finding(
    edit: Edit, what: str, fault: Fault, *, inferred: bool = False
) -> Iterator[Finding]:
    """The finding, if the file is meant to parse. `inferred`: the parser is not the real one."""
    if _is_not_meant_to_parse(edit, fault):
        return
    excuse = decoding_doubt(edit) or (DIALECT if fault.dialect else "")
    doubt = excuse or fault.doubt or _doubt(edit)
    yield Finding(
        Severity.MINOR if excuse else Severity.MAJOR,
        edit.path,
        f"The file {'may not be' if excuse else 'is not'} valid {what}: {fault.message}",
        edit.nearest_change(fault.line),
        evidence=f"After the change, parsing it fails at line {fault.line}. {doubt}".rstrip(),
        confidence="medium" if doubt else "high",
        rule=SYNTAX_ERROR,
        heuristic=inferred or bool(doubt),
    )


def decoding_doubt(edit: Edit) -> str:
    """Why the text that we parse may not be the one that the language sees, as a sentence."""
    if edit.file.recoded:
        return RECODED
    if "\r" in (edit.new or ""):
        return "The language may end a line at a lone carriage return, which git does not."
    return ""


def _is_not_meant_to_parse(edit: Edit, fault: Fault) -> bool:
    path, text = edit.path, edit.new or ""
    if purpose.is_other_format(text) or (purpose.is_sample(path) and not edit.old):
        return True
    if suffix(path) not in ("yaml", "yml") and _FRONT_MATTER.match(text):
        return True  # a site generator renders it
    added = edit.added_text
    is_template = purpose.is_template(path, added)
    if purpose.in_template_folder(path) and (is_template or _PLACEHOLDER.search(added)):
        return True
    line = "".join(text.split("\n")[fault.line - 1 : fault.line])
    if suffix(path) not in READERS:
        return purpose.is_template(path, line)
    unquoted = re.sub(r'"[^"]*"', '""', line)
    return bool(_PLACEHOLDER.search(line) or _PLACEHOLDER_VALUE.search(unquoted) or is_template)


def _doubt(edit: Edit) -> str:
    """Why the file may be broken on purpose. Its path counts for less if it used to parse."""
    path, added, is_data = edit.path, edit.added_text, suffix(edit.path) in READERS
    if purpose.is_template(path, added) or (is_data and _PLACEHOLDER.search(added)):
        return purpose.MAY_BE_TEMPLATE
    if _NOT_BUILT.search(edit.new or ""):
        return "The build leaves this file out."
    if purpose.is_sample(path) or (is_data and is_test(path)):
        return purpose.MAY_BE_TEST_INPUT
    return "" if edit.old else purpose.doubt_from_path(path)


def _grammar_fault(edit: Edit, language: str) -> Fault | None:
    """The fault that the grammar finds. It may be outdated, so the brackets must agree."""
    old, new = edit.old or "", edit.new or ""
    faults = Source(language, new).faults
    if not faults:
        return None
    first = next((each for each in faults if edit.adds_within(each.line, each.end_line)), faults[0])
    try:
        if message := unpaired(language, new):
            return None if unpaired(language, old) else Fault(first.line, message)
        if any(each.message.endswith((" }", " )", " ]")) for each in faults):
            return None  # the grammar misses a bracket that is there, so it misread the file
    except CannotTell:
        if pair := next((pair for pair in _BRACKETS if _unbalances(pair, old, new)), None):
            return Fault(
                first.line,
                f"`{pair[0]}` and `{pair[1]}` do not pair up",
                dialect=language in _PREPROCESSED or bool(Source(language, old).faults),
                doubt="The count takes in strings and comments, and the grammar may be wrong.",
            )
    if language in _PREPROCESSED or Source(language, old).faults:
        return None
    return Fault(first.line, first.message, dialect=True)


def _unbalances(pair: str, old: str, new: str) -> bool:
    before, after = (text.count(pair[0]) - text.count(pair[1]) for text in (old, new))
    return after not in (0, before)
