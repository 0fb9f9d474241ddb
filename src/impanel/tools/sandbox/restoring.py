"""Putting a folder back as it was, after a command that nobody trusts has run in it."""

import os
import shutil
import stat
import subprocess
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import NamedTuple


class _State(NamedTuple):
    mode: int
    # A file's inode, size and times, of which a command cannot set the last; or a link's target.
    mark: tuple[int, ...] | str


class Baseline:
    """The state to which a folder returns. Nothing here follows a link.

    `rewrite` writes files again as they are at the start. Those made later are kept in `store`.
    """

    def __init__(
        self, folder: Path, store: Path, rewrite: Callable[[Collection[str]], None]
    ) -> None:
        self._folder = folder
        self._store = store
        self._rewrite = rewrite
        self._states = dict(self._walk(lambda *_: True))
        self._stored: dict[str, Path] = {}

    def accept(self) -> None:
        """Make the folder's present state the one to return to."""
        # Bytecode knows its source only by size and second, so it could hide a replaced file.
        states = dict(self._walk(lambda path, _: path in self._states or not _is_bytecode(path)))
        self._store.mkdir(exist_ok=True)
        for path, state in states.items():
            if stat.S_ISREG(state.mode) and state != self._states.get(path):
                kept = self._stored.setdefault(path, self._store / str(len(self._stored)))
                kept.unlink(missing_ok=True)
                shutil.copy(self._folder / path, kept)
        self._states = states

    def restore(self) -> None:
        """Remove what is new or changed, and write again what is then missing."""
        same = dict(self._walk(lambda path, state: self._states.get(path) == state))
        missing = {path: state for path, state in self._states.items() if path not in same}
        files = [path for path, state in missing.items() if stat.S_ISREG(state.mode)]
        for path, state in missing.items():  # a folder before what is in it
            if stat.S_ISDIR(state.mode):
                (self._folder / path).mkdir()
            elif stat.S_ISLNK(state.mode):
                (self._folder / path).symlink_to(str(state.mark))
            elif path in self._stored:
                shutil.copy(self._stored[path], self._folder / path)
        if original := {path for path in files if path not in self._stored}:
            self._rewrite(original)
        self._states |= {path: _state(f"{self._folder}/{path}") for path in missing}

    def _walk(self, keep: Callable[[str, _State], bool]) -> Iterator[tuple[str, _State]]:
        """Each file, folder and link that is to be kept. All else is removed."""
        self._folder.chmod(0o700)
        folders = [""]
        for folder in folders:
            for name in os.listdir(f"{self._folder}/{folder}"):  # noqa: PTH208 - quicker
                state = _state(whole := f"{self._folder}/{folder}{name}")
                usual = stat.S_IFMT(state.mode) in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK)
                if not (usual and keep(folder + name, state)):
                    remove(Path(whole))
                    continue
                yield folder + name, state
                if stat.S_ISDIR(state.mode):
                    folders.append(f"{folder}{name}/")


def _is_bytecode(path: str) -> bool:
    return path.rpartition("/")[2] == "__pycache__"


def _state(path: str) -> _State:
    found = os.lstat(path)
    if stat.S_ISREG(found.st_mode):
        mark = (found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)
        return _State(found.st_mode, mark)
    return _State(found.st_mode, os.readlink(path) if stat.S_ISLNK(found.st_mode) else "")  # noqa: PTH115 - as text


def remove(path: Path) -> None:
    """Remove a file, a link or a folder, even one that is read-only or very deep."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except (OSError, RecursionError):
        for command in (("chmod", "-R", "u+rwx"), ("rm", "-rf")):
            subprocess.run([*command, path], capture_output=True, env={"PATH": os.defpath})
        if path.exists():
            raise
