"""A private copy of a tree, in which commands run in the sandbox one after another."""

import tempfile
import threading
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from threading import Event

from impanel.git import Tree
from impanel.git.exporting import export
from impanel.tools.sandbox import Limits, Result, Sandbox


class Unusable(Exception):
    """No command's result in this copy would count. The message says why, and how to mend it."""


class Copy:
    """Any thread may call `run`; the runs take turns. `close` removes the copy."""

    def __init__(self, tree: Tree, sandbox: Sandbox, stop: Event, setup: str = "") -> None:
        self.tree = tree
        self._sandbox = sandbox
        self._stop = stop
        self._setup = setup
        self._lock = threading.Lock()

    def run(self, command: str, files: Mapping[str, str], limits: Limits) -> Result:
        """Run a command on the tree with these new files, or raise `Unusable`.

        No run sees what an earlier one wrote. The output names files as the repository does.
        """
        with self._lock, tempfile.TemporaryDirectory(prefix="impanel-") as name:
            export(self.tree, folder := Path(name).resolve())
            for path, content in files.items():
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_text(content, encoding="utf-8")
            whole = f"({self._setup}) && {command}" if self._setup else command
            checkout = self.tree.repository.root
            result = self._sandbox.run(whole, folder, limits, checkout=checkout, stop=self._stop)
        return replace(result, output=result.output.replace(f"{folder}/", ""))

    def close(self) -> None:
        with self._lock:
            return
