"""An analyser that is any program which prints SARIF, run on a copy of the reviewed files."""

import asyncio
import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from impanel.analysers.diagnostics import read_diagnostics
from impanel.analysers.edits import Edit, text_of_added
from impanel.analysers.postprocessing import postprocess
from impanel.change import Change, redact
from impanel.change.paths import stays_inside
from impanel.config import AgentSpec
from impanel.domain.calls import CallFailure
from impanel.domain.diff import ChangeKind
from impanel.domain.errors import InputError
from impanel.domain.findings import Finding
from impanel.domain.review import Seat
from impanel.domain.text import decode
from impanel.jurors import process

_KEPT = ("PATH", "HOME", "LANG", "LC_ALL", "TMPDIR")
_MOST_OUTPUT = 50_000_000
_FILES_AT_ONCE = 1000


@dataclass(frozen=True)
class CommandAnalyser:
    seat: Seat
    spec: AgentSpec
    env: Mapping[str, str]

    async def analyse(self, change: Change) -> list[Finding]:
        env = {name: self.env[name] for name in _KEPT if name in self.env}
        edits = [Edit(file, None, None) for file in change.files]
        try:
            with TemporaryDirectory(prefix="impanel-", ignore_cleanup_errors=True) as name:
                folder = Path(name).resolve()
                await asyncio.to_thread(_export, change, folder)
                argv = self._argv(folder)
                done = await process.run(argv, env=env, cwd=folder, limit=_MOST_OUTPUT)
            found = _on_changed_lines(self._read(done, folder), edits)
            return await asyncio.to_thread(postprocess, found, change, edits, self.seat.name)
        except (InputError, OSError) as error:
            raise CallFailure(f"{self.spec.command}: {error}") from error

    def _argv(self, folder: Path) -> list[str]:
        """The command line. Paths that the copy lacks are resolved from impanel's own folder."""
        command = self.spec.command
        program = str(Path(command).expanduser().absolute()) if "/" in command else command
        return [program, *(_absolute(word, folder) for word in self.spec.extra_args)]

    def _read(self, done: process.ProcessResult, folder: Path) -> list[Finding]:
        try:
            found = read_diagnostics(json.loads(decode(done.stdout)), self.seat.name, str(folder))
        except (ValueError, RecursionError):
            found = None
        # Linters exit with 1 when they find something, so that is a failure only with no finding.
        if found is None or done.code < 0 or (done.code and not found):
            what = f"exited with {done.code}" if done.code else "printed no SARIF"
            reason = f"{self.spec.command} {what}: {redact(done.error_tail)}"
            raise CallFailure(reason.removesuffix(": "))
        return found


def _absolute(word: str, folder: Path) -> str:
    only_here = os.path.isfile(word) and not (folder / word).exists()  # noqa: PTH113
    return str(Path(word).absolute()) if only_here else word


def _export(change: Change, folder: Path) -> None:
    """Copy the reviewed files to `folder`: regular ones only, so that no link leads outside."""
    for path, content in _contents(change):
        if stays_inside(path):
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content)
            if change.head and change.head.entries[path].mode == "100755":
                (folder / path).chmod(0o755)


def _contents(change: Change) -> Iterator[tuple[str, bytes]]:
    if change.head:
        paths = list(change.head.entries)
        for start in range(0, len(paths), _FILES_AT_ONCE):
            yield from change.head.read_many(paths[start : start + _FILES_AT_ONCE]).items()
        return
    for file in change.files:
        if (text := text_of_added(file)) is not None:
            yield file.path, text.encode()
        elif file.hunks and file.kind is not ChangeKind.DELETED:
            raise InputError(
                f"it needs the whole of {file.path}: run impanel in the repository of this diff"
            )


def _on_changed_lines(found: list[Finding], edits: list[Edit]) -> Iterator[Finding]:
    by_path = {edit.path: edit for edit in edits}
    for finding in found:
        edit = by_path.get(finding.file)
        if edit is None or not edit.added:
            continue
        first = finding.line or min(edit.added)  # about the whole file
        last = min(max(finding.end_line or first, first), max(edit.added))
        if edit.adds_within(first, last):
            yield replace(finding, line=first)
