"""The files of one revision that may be shown, read within limits."""

import threading
from collections.abc import Callable, Iterable
from itertools import islice
from typing import ClassVar
from weakref import WeakValueDictionary

from impanel.change.embedded import without_data
from impanel.change.kinds import is_binary_kind, reads_as_text
from impanel.context.document import Document
from impanel.domain.text import decode
from impanel.git import Tree
from impanel.git.search import sizes

MAX_FILE_BYTES = 1_000_000
_MINIFIED_LINE = 1000  # characters, on average
_NAMED = 3
_BATCH = 2000
_SAMPLE = 8000

Visible = Callable[[str], bool]
Redact = Callable[[str, str], str]  # takes a file's text and its path


class FileReader:
    """Reads a tree's visible text files as documents. Threads may share it."""

    # By path and blob hash, so that shards that are gathered together parse a file once.
    _parsed: ClassVar[WeakValueDictionary[tuple[str, str], Document]] = WeakValueDictionary()
    _lock = threading.Lock()

    def __init__(self, tree: Tree, visible: Visible) -> None:
        self.tree = tree
        self._visible = visible
        self._unread: dict[str, str] = {}

    def can_read(self, path: str) -> bool:
        return self.tree.has_file(path) and not is_binary_kind(path) and self._visible(path)

    def read(self, paths: Iterable[str], max_bytes: int) -> tuple[list[Document], bool]:
        """The first documents among `paths` that fit `max_bytes`, and whether those were all."""
        waiting = filter(self.can_read, paths)  # lazily, since few of a large tree's are reached
        chosen: list[str] = []
        while batch := list(islice(waiting, _BATCH)):
            known = sizes(self.tree, batch)
            for path in batch:
                if path not in known:
                    self._unread[path] = "not in this clone"
                elif known[path] > MAX_FILE_BYTES:
                    self._unread[path] = f"larger than {MAX_FILE_BYTES // 1_000_000} MB"
                elif (max_bytes := max_bytes - known[path]) < 0:
                    return self._documents(chosen), False
                else:
                    chosen.append(path)
        return self._documents(chosen), True

    def skipped(self) -> list[str]:
        """A line for each cause that kept files from being read."""
        unread, lines = self._unread.copy(), []
        for cause in sorted(set(unread.values())):
            paths = sorted(path for path in unread if unread[path] == cause)
            more = f" and {len(paths) - _NAMED} more" if len(paths) > _NAMED else ""
            lines.append(f"{', '.join(paths[:_NAMED])}{more}: {cause}")
        return lines

    def _documents(self, paths: list[str]) -> list[Document]:
        documents = []
        for path, data in self.tree.read_many(paths).items():
            text = without_data(decode(data), path)
            if not reads_as_text(text[:_SAMPLE].encode()):
                continue
            if len(text) > _MINIFIED_LINE * (text.count("\n") + 2):
                self._unread[path] = "minified"
                continue
            with self._lock:
                key = path, self.tree.entries[path].blob
                documents.append(self._parsed.setdefault(key, Document(path, text)))
        return documents
