"""The files of one revision, read from git's objects, so that no path or link leads outside."""

import os
import posixpath
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

from impanel.domain.text import decode_output, spellings
from impanel.git.repository import GitError, Repository

SYMLINK, SUBMODULE, EXECUTABLE = "120000", "160000", "100755"  # an entry's modes
_MOST_LINKS = 8


class Entry(NamedTuple):
    mode: str
    blob: str

    @property
    def is_file(self) -> bool:
        """False for a symbolic link and for a submodule."""
        return self.mode.startswith("100")


class Match(NamedTuple):
    path: str
    line: int
    text: str


@dataclass(frozen=True)
class Tree:
    repository: Repository
    id: str

    @classmethod
    def of(cls, repository: Repository, commit: str) -> "Tree":
        return cls(repository, repository.line("rev-parse", "--verify", f"{commit}^{{tree}}"))

    @cached_property
    def entries(self) -> Mapping[str, Entry]:
        return dict(self.listed(decode_output))

    def listed(self, decode: Callable[[bytes], str]) -> list[tuple[str, Entry]]:
        """Each entry with its path, as `decode` spells that."""
        rows = (row.partition(b"\t") for row in self._rows())
        return [(decode(path), Entry(*facts.decode().split()[::2])) for facts, _, path in rows]

    def _rows(self) -> list[bytes]:
        return self.repository.rows("ls-tree", "-r", "-z", "--full-tree", self.id)

    def has_file(self, path: str) -> bool:
        return path in self.entries and self.entries[path].is_file

    def read(self, path: str) -> bytes | None:
        """The file's content, or None unless `path` is a regular file of this tree."""
        return self.read_many([path]).get(path)

    def read_many(self, paths: Iterable[str]) -> dict[str, bytes]:
        """The regular files among `paths`, through one git process."""
        wanted = [path for path in dict.fromkeys(paths) if self.has_file(path)]
        if not wanted:
            return {}
        asked = "".join(f"{self.entries[path].blob}\n" for path in wanted).encode()
        output = self.repository.run("cat-file", "--batch", stdin=asked)
        contents, position = {}, 0
        for path in wanted:
            start = output.index(b"\n", position) + 1
            size = output[position:start].split()[-1]
            position = start
            if size.isdigit():  # else "missing", as in a partial clone
                position += int(size) + 1
                contents[path] = output[start : position - 1]
        return contents

    def grep(
        self,
        patterns: Sequence[str],
        *,
        words: bool = False,
        under: Sequence[str] = (),
        timeout: float | None = None,
    ) -> list[Match]:
        """The lines of text files that hold any of these texts. `under` lists files or folders."""
        if not patterns:
            return []
        command = ["grep", "-I", "-n", "-z", "--no-color", "--no-column", "--no-recurse-submodules"]
        command += ["-F", "-w"] if words else ["-F"]
        command += ["-f", "-", self.id, "--", *literal_paths(under)]
        stdin = literal_patterns(patterns)
        output = self.repository.run(*command, stdin=stdin, ok=(0, 1), timeout=timeout)
        rows = (row.split(b"\0", 2) for row in output.split(b"\n"))
        prefix = len(self.id) + 1
        return [
            Match(decode_output(name[prefix:]), int(line), decode_output(text).removesuffix("\r"))
            for name, line, text in (row for row in rows if len(row) == 3)
        ]


def is_storable(path: str) -> bool:
    """Whether git would store a file under this path."""
    return {"", ".", "..", ".git"}.isdisjoint(path.lower().split("/"))


def literal_paths(paths: Iterable[str]) -> list[str]:
    return [f":(literal){path}" for path in paths]


def literal_patterns(texts: Iterable[str]) -> bytes:
    """The input for `git grep -F -f -` that finds these texts, also in files that are not UTF-8."""
    return b"\n".join(spelling for text in texts for spelling in spellings(text))


def follow_links(tree: Tree, path: str) -> str | None:
    """The regular file that `path` is, or links to. None if there is none in the tree."""
    for _ in range(_MOST_LINKS):
        entry = tree.entries.get(path)
        if entry is None or entry.mode != SYMLINK:
            break
        target = decode_output(tree.repository.run("cat-file", "blob", entry.blob))
        path = posixpath.normpath(posixpath.join(posixpath.dirname(path), target))
    return path if tree.has_file(path) else None


def read_through_links(tree: Tree, path: str, limit: int) -> bytes | None:
    """The file's content, cut after `limit` bytes; None where there is no file."""
    own = PurePosixPath(path)
    unlisted = not any(str(each) in tree.entries for each in (own, *own.parents))
    if "\n" in path or (unlisted and path.isascii()):  # other names may be listed decoded
        return None
    asked = os.fsencode(f"{tree.id}:{path}\n")
    answer = tree.repository.run("cat-file", "--batch-check", "--follow-symlinks", stdin=asked)
    if answer.startswith((b"symlink ", b"loop ")):
        raise GitError(f"{path} is a link that leads to no file of the repository")
    blob, *facts = answer.split()
    if len(facts) != 2 or facts[0] != b"blob" or not facts[1].isdigit():
        return None
    return tree.repository.run("cat-file", "blob", blob.decode())[:limit]
