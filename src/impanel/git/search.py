"""Learning which files of a tree are worth reading, without reading them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from impanel.domain.text import decode_output
from impanel.git.tree import Tree, literal_patterns

OFFLINE = {"GIT_NO_LAZY_FETCH": "1"}  # or a partial clone would download what it lacks
SECONDS = 20


@dataclass(frozen=True)
class PartOfTree(Tree):
    """A tree that lists only `paths`, which is quick however large it is."""

    paths: tuple[str, ...]

    def _listing(self) -> bytes:
        literal = (f":(literal){path}" for path in self.paths)
        return self.repository.run("ls-tree", "-z", "--full-tree", self.id, "--", *literal)


def sizes(tree: Tree, paths: Iterable[str]) -> dict[str, int]:
    """The bytes of each regular file among `paths`, unless the clone lacks its content."""
    files = [path for path in paths if tree.has_file(path)]
    asked = "".join(f"{tree.entries[path].blob}\n" for path in files).encode()
    rows = tree.repository.run(
        "cat-file", "--batch-check=%(objectsize)", "--buffer", stdin=asked, env=OFFLINE
    ).splitlines()
    return {path: int(row) for path, row in zip(files, rows, strict=True) if row.isdigit()}


def files_holding(tree: Tree, words: Sequence[str]) -> list[str]:
    """The text files in which any of these whole words stands."""
    if not words:
        return []
    output = tree.repository.run(
        *("grep", "-I", "-l", "-z", "-F", "-w", "--no-color", "--no-recurse-submodules"),
        *("-f", "-", tree.id, "--"),
        stdin=literal_patterns(words),
        env=OFFLINE,
        ok=(0, 1),
        timeout=SECONDS,
    )
    return [decode_output(row[len(tree.id) + 1 :]) for row in output.split(b"\0")[:-1]]
