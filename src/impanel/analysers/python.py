"""The likely bugs and security faults that ruff finds in what a change brings in."""

import re
from collections.abc import Iterable, Iterator, Sequence

from impanel.analysers import purpose, ruff
from impanel.analysers.data_files import Fault
from impanel.analysers.edits import Edit, Skip
from impanel.analysers.postprocessing import lines_marked_on_base
from impanel.analysers.syntax_errors import decoding_doubt, syntax_finding
from impanel.change.kinds import is_test
from impanel.domain.findings import Finding, Severity
from impanel.git import Tree
from impanel.jurors.threads import abandonable
from impanel.syntax import language_of

_NOQA = re.compile(r"#\s*(?:noqa|nosec|type: ?ignore|ruff: ?ignore)", re.IGNORECASE)
# A shell command that is a constant, and a debugger that is imported but not called.
_HARMLESS = re.compile("seems safe|^Import for")
# Put into a module by gettext, notebooks, Sphinx, Jupyter's settings, profilers, or Python 2.
_INJECTED = re.compile(
    r"`(?:_|ngettext|get_ipython|display|spark|dbutils|tags|c|get_config|profile|snakemake"
    r"|WindowsError|unicode|basestring|long|xrange)`"
)
_MAY_BE_PYTHON_2 = "Python 2 accepts it, if that is what runs this file."
_PYTHON_2 = re.compile(
    r"(?:^|[:;])\s*+(?:(?:print|exec) ++[^(=]|print>>|raise [\w.\[\]]++ *+,|except .*, *\w+ *:)"
    r"|<>|\bur[\"']|\b0[0-7]+\b|\b\d+L\b|`[\w.]++`"
)
_PYTHON_2_NAMES = "execfile|reload|raw_input|unichr|intern|StandardError|cmp|buffer|apply"
_IPYTHON = re.compile(r"\s*+(?:\w+ *= *)?(?:%%?[a-z]|![\w./])")
_PLACEHOLDER = re.compile(r"\{\{ ?[\w.]+ ?(?:\}\}|\|)|\$\{\w+\}|@\w+@")
_MAKES_NAMES = re.compile(
    r"\b(?:globals|locals|vars)\(\)(?:\[|\.update)|\bexec(?:file)?\(|setattr\(sys\.modules"
    r"|^\s*+# *(?:MAGIC )?%run |^Import\(",  # notebooks, and SCons
    re.MULTILINE,
)
_ADDS_BUILT_IN = re.compile(r"builtins?_*(?:\.\w+ *=|\.__dict__|\[| *=)|setattr\(_*builtin")


async def lint_python(edits: Sequence[Edit], base: Tree | None, skip: Skip) -> list[Finding]:
    """Find what ruff reports in the new texts and not in the old."""
    python = {
        edit.path: edit for edit in edits if edit.comparable and language_of(edit.path) == "python"
    }
    now = await ruff.check({path: edit.new or "" for path, edit in python.items()}, skip)
    before = await ruff.check({path: python[path].old or "" for path in now if now[path]}, skip)
    moved = {line.text.strip() for edit in python.values() for line in edit.file.removed()}
    undefined = any(report.code == ruff.UNDEFINED_NAME for path in before for report in now[path])
    built_in = await abandonable(_added_built_ins, python.values(), base) if undefined else set()
    return [
        finding
        for path in sorted(before)
        for finding in _introduced(python[path], now[path], before[path], moved, built_in)
    ]


def _added_built_ins(edits: Iterable[Edit], base: Tree | None) -> set[str]:
    """The words on lines that add to Python's built-in names, or declare some to a linter."""
    lines = [line.text for edit in edits for line in edit.file.added()]
    lines += [match.text for match in base.grep(["builtin"])] if base else []
    return {
        word for line in filter(_ADDS_BUILT_IN.search, lines) for word in re.findall(r"\w+", line)
    }


def _introduced(
    edit: Edit,
    now: list[ruff.Violation],
    before: list[ruff.Violation],
    moved: set[str],
    built_in: set[str],
) -> Iterator[Finding]:
    lines = (edit.new or "").split("\n")
    was_valid = not any(report.code == ruff.SYNTAX for report in before)
    if broken := next((report for report in now if report.code == ruff.SYNTAX), None):
        if was_valid:
            yield from syntax_finding(edit, "Python", _fault(broken, lines))
        return
    if purpose.is_other_format(edit.new or ""):
        return
    silenced = lines_marked_on_base(edit.file, _NOQA)
    undefined = {report.message for report in before if report.code == ruff.UNDEFINED_NAME}
    for report in now:
        text = "".join(lines[report.line - 1 : report.line])
        is_new = report.line in edit.added
        if report.code == ruff.UNDEFINED_NAME:
            # Removing an import or a definition breaks lines that the change does not touch.
            if report.message in undefined or _INJECTED.search(report.message):
                continue
            applies = is_new or was_valid
            undefined.add(report.message)
        else:
            certain = report.code in ruff.CERTAIN
            applies = is_new and (certain or _is_worth_reporting(edit, report, text, moved))
        if applies and not (report.line in silenced or (not is_new and _NOQA.search(text))):
            yield _finding(edit, report, text, _doubt_about_name(edit, report, lines, built_in))


def _is_worth_reporting(edit: Edit, report: ruff.Violation, text: str, moved: set[str]) -> bool:
    """Whether to report a likely bug: not if it is harmless, moved, silenced or a test's own."""
    on_purpose = is_test(edit.path) and not report.code.startswith(("F", "B015"))
    harmless = _HARMLESS.search(report.message)
    return not (on_purpose or harmless or _NOQA.search(text) or text.strip() in moved)


def _fault(report: ruff.Violation, lines: list[str]) -> Fault:
    text = "".join(lines[report.line - 1 : report.line])
    doubt = _MAY_BE_PYTHON_2 if _PYTHON_2.search(text) else ""
    if _PLACEHOLDER.search(text):
        doubt = purpose.MAY_BE_TEMPLATE
    return Fault(report.line, report.message, _IPYTHON.match(text) is not None, doubt)


def _finding(edit: Edit, report: ruff.Violation, text: str, doubt: str) -> Finding:
    path, undefined = edit.path, report.code == ruff.UNDEFINED_NAME
    fails = report.code in ruff.CERTAIN and (undefined or not is_test(path))
    excused = bool(decoding_doubt(edit)) or purpose.is_sample(path) or purpose.is_template(path)
    doubt = decoding_doubt(edit) or doubt
    return Finding(
        Severity.MAJOR if fails and not excused else Severity.MINOR,
        path,
        report.message,
        report.line,
        evidence=f"{ruff.CONSEQUENCES[report.code]} {doubt}".rstrip(),
        confidence="medium" if doubt or excused else "high",
        rule=f"ruff/{report.code}",
        # A `noqa` that the change itself adds does not dismiss it, but a verifier may.
        heuristic=bool(doubt or excused or _NOQA.search(text)),
    )


def _doubt_about_name(
    edit: Edit, report: ruff.Violation, lines: list[str], built_in: set[str]
) -> str:
    """Why a name that the file does not define may be there when it runs, as a sentence."""
    if report.code != ruff.UNDEFINED_NAME:
        return ""
    text, name = edit.new or "", re.escape(report.message.split("`")[1])
    if re.fullmatch(_PYTHON_2_NAMES, name) or re.search(rf"except .*, *{name} *:", text):
        return _MAY_BE_PYTHON_2
    if name in built_in:
        return "The repository may make it a built-in name."
    if _MAKES_NAMES.search(text):
        return "The file may make names while it runs."
    if any("NameError" in line for line in lines[max(report.line - 3, 0) : report.line + 3]):
        return "The code around it seems to expect that."
    return "" if edit.old or is_test(edit.path) else purpose.doubt_from_path(edit.path)
