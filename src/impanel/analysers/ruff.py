"""Running ruff on copies of texts, with our own rules and none of the repository's settings."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from impanel.analysers.edits import Skip
from impanel.domain.calls import CallFailure
from impanel.jurors import process
from impanel.jurors.threads import abandonable
from impanel.syntax import Source, TooComplex

UNDEFINED_NAME = "F821"

# The line fails whenever it is reached, or plainly does not do what it says.
_CERTAIN = {
    "F821": "Nothing in the file defines or imports the name, so using it raises NameError.",
    "F823 PLE0118": "The variable is read before it is bound, which raises an error.",
    "F501 F502 F503 F505 F506 F507 F508 F509 F521 F524 F525 PLE1300 PLE1307": (
        "The format string and its arguments do not match, so formatting raises an error."
    ),
    "F404 F407 F622 F701 F702 F706 F707 PLE0115 PLE0117 PLE1700": (
        "Python refuses to compile this, so importing the module raises SyntaxError."
    ),
    "F631 F634": "A tuple that is not empty is always true, so the condition tests nothing.",
    "F901 B016 B030 PLE0100 PLE0241 PLE0303 PLE0304 PLE0307 PLE0604 PLE0605 PLE1507": (
        "Python raises TypeError when this is used."
    ),
    "PLE0643": "The index is outside the literal, which raises IndexError.",
}
_LIKELY = {
    "F822": "`from module import *` raises AttributeError for a name that is not defined.",
    "F601 F602 B035": "The later entry silently replaces the earlier one.",
    "F632": "`is` compares identity, so equal values can compare as different.",
    "F704 PLE1142": "Outside a notebook, Python refuses to compile this.",
    "B002 B015": "The expression has no effect; an assignment or an `assert` was probably meant.",
    "B003": "Child processes keep the old environment.",
    "B005": "`strip` takes a set of characters, so it removes more than this prefix or suffix.",
    "B006 B039": "The default is made once, so what one call puts in it is seen by the next.",
    "B012": "Leaving a `finally` block this way swallows the exception in flight.",
    "B023": "If it is called after the loop moves on, it sees the variable's last value.",
    "B025 B029": "This handler can never run.",
    "B031": "The group is used up by its first reader; the second gets nothing.",
    "PLE0101 PLE0302 PLE1132": "Python raises TypeError when it is called in the usual way.",
    "PLE1205 PLE1206": "With the standard logger the message is lost, and an error is printed.",
    "T100": "The program stops and waits for a debugger when it gets here.",
    "ASYNC210 ASYNC212 ASYNC251": "It blocks the event loop, and with it every other task.",
    "S102 S307": "If a user can shape the text, they can run any code.",
    "S301 S302 S506": "Loading data that a user can shape lets them run any code.",
    "S602 S605 S609": "If a user can shape the command, the shell runs what they put in it.",
    "S608 S610 S611": "If a user can shape the value, they can rewrite the query.",
    "S201": "The debugger lets whoever reaches the server run any code.",
    "S202": "A crafted archive can write outside the target folder.",
    "S306": "Another process can take the name before the file is made.",
    "S323 S501 S507": "Without the check, anyone on the network path can pose as the server.",
    "S304 S305 S502 S505": "This cipher, protocol or key size can be broken.",
    "S701": "Values reach the page unescaped, which allows cross-site scripting.",
}

CERTAIN = frozenset(code for codes in _CERTAIN for code in codes.split())
CONSEQUENCES = {
    code: consequence
    for codes, consequence in (_CERTAIN | _LIKELY).items()
    for code in codes.split()
}
SYNTAX = "invalid-syntax"

_FLAGS = (
    "check", "--isolated", "--no-cache", "--no-fix", "--no-respect-gitignore", "--ignore-noqa",
    "--exit-zero", "--output-format=json-lines", "--target-version=py315",
    f"--select={','.join(CONSEQUENCES)}",
)  # fmt: skip
_MOST_OUTPUT = 10_000_000


class Violation(NamedTuple):
    code: str
    line: int
    message: str


async def check(texts: Mapping[str, str], skip: Skip) -> dict[str, list[Violation]]:
    """Run ruff on each text. Those that are too complex go to `skip` instead."""
    within = await abandonable(_within_bounds, texts, skip)
    empty: dict[str, list[Violation]] = {path: [] for path in texts if not texts[path]}
    return empty | (await _lint_or_split(within, skip) if within else {})


def _within_bounds(texts: Mapping[str, str], skip: Skip) -> list[tuple[str, str]]:
    within = []
    for path, text in texts.items():
        try:
            if text and Source("python", text):
                within.append((path, text))
        except TooComplex as reason:
            skip(path, str(reason))
    return within


async def _lint_or_split(
    files: Sequence[tuple[str, str]], skip: Skip
) -> dict[str, list[Violation]]:
    """Run ruff. If the files are too much for it, halve them until the cause is found."""
    try:
        return await _ruff(dict(files))
    except TooComplex as reason:
        if len(files) == 1:
            skip(files[0][0], str(reason))
            return {}
    half = len(files) // 2
    return await _lint_or_split(files[:half], skip) | await _lint_or_split(files[half:], skip)


async def _ruff(texts: Mapping[str, str]) -> dict[str, list[Violation]]:
    with TemporaryDirectory(prefix="impanel-") as folder:
        paths = {_copy_name(number, path): path for number, path in enumerate(texts)}
        for name, path in paths.items():
            copy = Path(folder, name)
            copy.parent.mkdir(exist_ok=True)
            # Python ends a line at a lone carriage return; git, whose numbers we give, does not.
            copy.write_bytes(texts[path].replace("\r", " ").encode(errors="replace"))
        output = Path(folder, "output")
        argv = [_program(), *_FLAGS, f"--output-file={output}", "."]
        done = await process.run(argv, env={}, cwd=folder)
        if done.code and b"overflowed its stack" in done.stderr:
            raise TooComplex("it is nested too deeply")
        if done.code:
            raise CallFailure(f"ruff exited with {done.code}: {done.error_tail}")
        if output.stat().st_size > _MOST_OUTPUT:
            raise TooComplex("ruff finds too many faults in it")
        rows = output.read_bytes().splitlines()
    reports: dict[str, list[Violation]] = {path: [] for path in texts}
    for row in map(json.loads, rows):
        path = paths["/".join(Path(row["filename"]).parts[-2:])]
        code = row["code"] if row["code"] in CONSEQUENCES else SYNTAX
        reports[path].append(Violation(code, row["location"]["row"], row["message"]))
    return {path: sorted(found, key=lambda each: each.line) for path, found in reports.items()}


def _copy_name(number: int, path: str) -> str:
    """A safe name for a file's copy, which keeps only what changes ruff's rules."""
    ending = ".pyi" if path.endswith(".pyi") else ".py"
    return f"{number}/__init__{ending}" if Path(path).stem == "__init__" else f"m/m{number}{ending}"


def _program() -> str:
    from ruff import find_ruff_bin  # type: ignore[import-untyped]

    try:
        return str(find_ruff_bin())
    except FileNotFoundError:
        raise CallFailure("ruff is missing from impanel's environment: reinstall impanel") from None
