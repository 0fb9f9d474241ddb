"""Running ruff on copies of texts, with none of the repository's settings."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from impanel.analysers.edits import Skip
from impanel.analysers.ruff_rules import CONSEQUENCES
from impanel.domain.calls import CallFailure
from impanel.jurors import process
from impanel.jurors.threads import abandonable
from impanel.syntax import Source, TooComplex

SYNTAX = "invalid-syntax"

_FLAGS = (
    *("check", "--isolated", "--no-cache", "--no-fix", "--no-respect-gitignore", "--ignore-noqa"),
    *("--exit-zero", "--output-format=json-lines", "--target-version=py315"),
    f"--select={','.join(CONSEQUENCES)}",
)
_MOST_OUTPUT = 10_000_000


class Report(NamedTuple):
    code: str
    line: int
    message: str


async def run_ruff(texts: Mapping[str, str], skip: Skip) -> dict[str, list[Report]]:
    """The reports on each text, less the texts that ruff cannot cope with."""
    within = await abandonable(_within_bounds, texts, skip)
    empty: dict[str, list[Report]] = {path: [] for path in texts if not texts[path]}
    return empty | (await _lint_apart(within, skip) if within else {})


def _within_bounds(texts: Mapping[str, str], skip: Skip) -> list[tuple[str, str]]:
    within = []
    for path, text in texts.items():
        try:
            if text and Source("python", text):
                within.append((path, text))
        except TooComplex as reason:
            skip(path, str(reason))
    return within


async def _lint_apart(files: Sequence[tuple[str, str]], skip: Skip) -> dict[str, list[Report]]:
    """Halves the files until it has the one that is too much for ruff."""
    try:
        return await _ruff(dict(files))
    except TooComplex as reason:
        if len(files) == 1:
            skip(files[0][0], str(reason))
            return {}
    half = len(files) // 2
    return await _lint_apart(files[:half], skip) | await _lint_apart(files[half:], skip)


async def _ruff(texts: Mapping[str, str]) -> dict[str, list[Report]]:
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
            raise CallFailure(f"ruff exited with {done.code}: {done.complaint}")
        if output.stat().st_size > _MOST_OUTPUT:
            raise TooComplex("ruff finds too many faults in it")
        rows = output.read_bytes().splitlines()
    reports: dict[str, list[Report]] = {path: [] for path in texts}
    for row in map(json.loads, rows):
        path = paths["/".join(Path(row["filename"]).parts[-2:])]
        code = row["code"] if row["code"] in CONSEQUENCES else SYNTAX
        reports[path].append(Report(code, row["location"]["row"], row["message"]))
    return {path: sorted(found, key=lambda each: each.line) for path, found in reports.items()}


def _copy_name(number: int, path: str) -> str:
    """Only the names that change ruff's rules are kept, so that no path leads out of the folder."""
    ending = ".pyi" if path.endswith(".pyi") else ".py"
    return f"{number}/__init__{ending}" if Path(path).stem == "__init__" else f"m/m{number}{ending}"


def _program() -> str:
    from ruff import find_ruff_bin  # type: ignore[import-untyped]

    try:
        return str(find_ruff_bin())
    except FileNotFoundError:
        raise CallFailure("ruff is missing from impanel's environment: reinstall impanel") from None
