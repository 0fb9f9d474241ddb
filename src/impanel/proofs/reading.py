"""What one run of a test says: that it passed, that it failed, or nothing."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from impanel.domain.proofs import ProofRun
from impanel.git import Tree
from impanel.proofs.languages.common import Runner, shows
from impanel.proofs.output import excerpt, plain
from impanel.tools.sandbox import Limits, Result

# A program, a header or a library that a shell, a compiler or a linker did not find.
_ABSENT = (
    r"^\S[^\n]*?: (?:(?:line )?\d+: )(?:exec: )?([\w.+-]+): (?:command )?not found$"
    r"|^(?:\S*env|g?make(?:\[\d+\])?): \W?([\w.+-]+)\W?: (?:No such file|Command not found)"
    r"|fatal error: '?([\w./+-]+)'?(?:: No such file| file not found)"
    r"|\bld: cannot find -l([\w.+-]+)"
)


@dataclass(frozen=True)
class Reading:
    """One run of a test. `passed` is None if the run says nothing, for the `reason` given."""

    passed: bool | None
    run: ProofRun | None = None
    reason: str = ""
    runner: Runner | None = None  # None if nothing ran
    stopped: str | None = None  # as in the sandbox's `Result`
    # Of a failure: packages that could not be imported, and those that lacked a part.
    missing: tuple[str, ...] = ()
    outdated: tuple[str, ...] = ()


def read(result: Result, runner: Runner, limits: Limits, trees: Sequence[Tree]) -> Reading:
    """`trees` tell a program or a header of the project's own from one that is not installed."""
    output = plain(result.output)
    reading = Reading(None, ProofRun(result.exit_code, excerpt(output)), "", runner, result.stopped)
    if result.stopped:
        return replace(reading, reason=_why_stopped(result.stopped, limits))
    empty = result.exit_code == runner.empty_code or shows(runner.empty, output)
    if empty or (result.passed and not shows(runner.passed, output)):
        return replace(reading, reason=": ".join(filter(None, ["no test ran", runner.if_empty])))
    if result.passed:
        return replace(reading, passed=True)
    for pattern, reason in runner.broken:
        if shows(pattern, output):
            return replace(reading, reason=reason)
    for name in _names(_ABSENT, output):
        if not any(_provides(tree, name) for tree in trees):
            return replace(reading, reason=f"{name} was not found: {runner.mend}")
    missing, outdated = _names(runner.missing, output), _names(runner.outdated, output)
    return replace(reading, passed=False, missing=missing, outdated=outdated)


def _why_stopped(cause: str, limits: Limits) -> str:
    return {
        "time": f"it took more than {limits.seconds:g} seconds (proof.timeout): give what may hang "
        "a timeout of its own",
        "memory": f"it took more than {limits.memory_bytes // 1024**2} MB of memory: make the test "
        "smaller",
    }.get(cause, "it was interrupted")


def _names(pattern: str, output: str) -> tuple[str, ...]:
    found = re.finditer(pattern, output, re.MULTILINE)
    return tuple(dict.fromkeys(each[each.lastindex or 0] for each in found))[:5]


def _provides(tree: Tree, name: str) -> bool:
    """Whether a tree has a header, or a shell function, of this name."""
    if "." in name:
        return any(f"/{path}".endswith(f"/{name}") for path in tree.entries)
    definition = rf"^\s*(?:function +{re.escape(name)}\b|{re.escape(name)} *\(\))"
    scripts = (
        it for it in tree.grep([name], words=True) if shows(r"\.(?:ba)?sh$|^[^.]*$", it.path)
    )
    return any(shows(definition, it.text) for it in scripts)
