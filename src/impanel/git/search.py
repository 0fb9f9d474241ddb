"""Searching a tree and its history without reading the files, and without the network."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from impanel.domain.text import decode, decode_output
from impanel.git.repository import Repository
from impanel.git.tree import Tree, literal_paths, literal_patterns

OFFLINE = {"GIT_NO_LAZY_FETCH": "1"}  # or a partial clone would download what it lacks
_SECONDS = 20
_ONLY_CHANGED_LINES = """
    --format=%x00%H --unified=0 --no-prefix --no-color --no-ext-diff --no-textconv
    --diff-algorithm=myers --inter-hunk-context=0
"""
_ADDED_LINE = re.compile(r"^\+(.*)", re.MULTILINE)


@dataclass(frozen=True)
class PartOfTree(Tree):
    """A tree that lists only `paths`, which is quick however large it is."""

    paths: tuple[str, ...]

    def _rows(self) -> list[bytes]:
        literal = literal_paths(self.paths)
        return self.repository.rows("ls-tree", "-z", "--full-tree", self.id, "--", *literal)


def sizes(tree: Tree, paths: Iterable[str]) -> dict[str, int]:
    """The bytes of each regular file among `paths`, unless the clone lacks its content."""
    files = [path for path in paths if tree.has_file(path)]
    asked = "".join(f"{tree.entries[path].blob}\n" for path in files).encode()
    rows = tree.repository.run(
        "cat-file", "--batch-check=%(objectsize)", "--buffer", stdin=asked, env=OFFLINE
    ).splitlines()
    return {path: int(row) for path, row in zip(files, rows, strict=True) if row.isdigit()}


def files_holding(tree: Tree, words: Sequence[str]) -> list[str]:
    """The text files that contain any of these whole words."""
    if not words:
        return []
    command = f"grep -I -l -z -F -w --no-color --no-recurse-submodules -f - {tree.id} --"
    rows = tree.repository.rows(
        *command.split(), stdin=literal_patterns(words), env=OFFLINE, ok=(0, 1), timeout=_SECONDS
    )
    return [decode_output(row[len(tree.id) + 1 :]) for row in rows]


class PastCommit(NamedTuple):
    id: str
    paths: tuple[str, ...]


def recent_commits(repository: Repository, tip: str, most: int) -> list[str]:
    """The latest commits, newest first, without merges and root commits.

    A shallow clone's root commit seems to add every file.
    """
    limits = ("--no-merges", "--min-parents=1", f"--max-count={most}")
    return repository.line("rev-list", *limits, tip, "--").split()


def files_changed(
    repository: Repository, commits: Collection[str], touching: Collection[str] = ()
) -> list[PastCommit]:
    """The commits with all their files; with `touching`, only those that changed one of these."""
    if not commits:
        return []
    log = _log(repository, commits, touching, "--format=%x00%x00%H --name-only -z --full-diff")
    records = (record.strip(b"\0").replace(b"\0\n", b"\0", 1) for record in log.split(b"\0\0")[1:])
    rows = (record.split(b"\0") for record in records)
    return [
        PastCommit(commit.decode(), tuple(map(decode_output, names))) for commit, *names in rows
    ]


def lines_added(
    repository: Repository, commits: Iterable[str], paths: Collection[str]
) -> dict[str, dict[str, list[str]]]:
    """For each commit, the lines that it wrote into each of `paths`."""
    if not (commits := list(commits)) or not paths:
        return {}
    log = _log(repository, commits, paths, _ONLY_CHANGED_LINES)
    added: dict[str, dict[str, list[str]]] = {}
    for record in (b"\n" + log).split(b"\n\0")[1:]:
        commit, *patches = record.split(b"\ndiff --git ")
        added[commit.decode().strip()] = {
            decode_output(named[1]): _ADDED_LINE.findall(decode(patch[named.end() :]))
            for patch in patches
            if (named := re.search(rb"^\+\+\+ (.*?)\t?$", patch, re.MULTILINE))
        }
    return added


def _log(repository: Repository, commits: Iterable[str], paths: Iterable[str], form: str) -> bytes:
    command = f"log --no-walk=unsorted --stdin --no-renames --no-follow --no-notes {form} --"
    stdin = "\n".join(commits).encode()
    return repository.run(
        *command.split(), *literal_paths(paths), stdin=stdin, env=OFFLINE, timeout=_SECONDS
    )
