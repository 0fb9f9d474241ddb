"""Trees for work that is not committed: the working tree, the index, an edit or a merge.

They are written through a temporary index, so the user's index and working tree stay as they are.
The objects go into the repository, where git prunes them, by default after two weeks.
"""

import os
import re
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from impanel.git.repository import GitError, Repository, author_environment
from impanel.git.tree import Tree

_TURNED_OFF = (
    "core.splitIndex",  # would leave a shared part in the repository
    "core.safecrlf",  # would refuse files
    "core.sparseCheckout",  # would pass over files outside the cone
    "index.sparse",
)
_UNTRACKED = ("ls-files", "-z", "--others", "--exclude-standard")
_DENIED = re.compile(
    rb"""^(?:error: \w+\("(.*)"\)|warning: could not open directory '(.*)'|(?!warning: )(.*))"""
    rb": Permission denied$",
    re.MULTILINE,
)


class Blob(NamedTuple):
    content: bytes
    mode: str = "100644"


def empty_tree(repository: Repository) -> Tree:
    """The tree with no files, which git knows without storing it."""
    return Tree(repository, repository.line("hash-object", "-t", "tree", "--stdin"))


class Snapshot(NamedTuple):
    tree: Tree
    left_out: Mapping[str, str]  # untracked paths that the tree lacks, each with the reason


class Index(NamedTuple):
    """A temporary index, and the git commands that work on it."""

    repository: Repository
    env: Mapping[str, str]

    def run(self, *args: str, stdin: bytes = b"") -> list[bytes]:
        return self.repository.rows(*args, stdin=stdin, env=self.env)

    def tree(self) -> Tree:
        return Tree(self.repository, self.repository.line("write-tree", env=self.env))


@contextmanager
def temporary_index(repository: Repository, start: Path | Tree | None = None) -> Iterator[Index]:
    """An index that starts as a copy of an index file, with the files of a tree, or empty."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "index")
        inherited = os.environ.get("GIT_CONFIG_PARAMETERS", "")
        settings = " ".join([inherited, *(f"'{name}=false'" for name in _TURNED_OFF)]).strip()
        index = Index(repository, {"GIT_INDEX_FILE": str(file), "GIT_CONFIG_PARAMETERS": settings})
        if isinstance(start, Tree):
            index.run("read-tree", start.id)
        elif start and start.exists():
            shutil.copy2(start, file)  # git compares its time with the files' times
        yield index


def snapshot(repository: Repository, outputs: Collection[Path | int] = ()) -> Snapshot:
    """The tracked files as they are on disk, and the untracked ones that git does not ignore.

    `outputs` are the paths or descriptors of files that we write. They count only if tracked.
    """
    with temporary_index(repository, repository.git_path("index")) as index:
        _update_tracked(index)
        listing = repository.complete(*_UNTRACKED, env=index.env)
        names = list(map(os.fsdecode, listing.stdout.split(b"\0")[:-1]))
        left_out = dict.fromkeys(_denied_paths(listing.stderr), "a folder that cannot be read")
        own = _outputs_among(repository, names, outputs)
        left_out |= dict.fromkeys(own, "written by this review")
        for name in names:  # git lists a nested repository as a folder, and adds only its commit
            if name.endswith("/") and not Repository(repository.root / name).find_commit("HEAD"):
                left_out[name] = "a nested git repository with no commit"
        new = (os.fsencode(name.removesuffix("/")) for name in names if name not in left_out)
        adding = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
        _read_files(index, *adding, stdin=_nul_terminated(new))
        return Snapshot(index.tree(), left_out)


def untracked_outputs(repository: Repository, outputs: Collection[Path | int]) -> list[str]:
    """The paths that `snapshot` leaves out for being among `outputs`."""
    return _outputs_among(repository, map(os.fsdecode, repository.rows(*_UNTRACKED)), outputs)


def staged_tree(repository: Repository) -> Tree:
    """What `git commit` would commit, also from inside its hooks."""
    # `git commit -a` and `git commit PATH` stage into another index, and name it to their hooks.
    named = _hook_environment(repository).get("GIT_INDEX_FILE")
    file = repository.root / named if named else repository.git_path("index")
    with temporary_index(repository, file) as index:
        if index.run("ls-files", "-z", "--unmerged"):
            raise GitError("the index has unresolved conflicts: resolve them and `git add` them")
        return index.tree()


def _hook_environment(repository: Repository) -> Mapping[str, str]:
    """The variables that git gave a hook, if we run inside this repository."""
    return os.environ if Path.cwd().resolve().is_relative_to(repository.root.resolve()) else {}


def edited_tree(tree: Tree, edits: Mapping[str, Blob | None]) -> Tree:
    """`tree` with these files put in, and those that map to None taken out."""
    repository = tree.repository
    blobs = {path: blob for path, blob in edits.items() if blob is not None}
    with temporary_index(repository, tree) as index, tempfile.TemporaryDirectory() as folder:
        for number, blob in enumerate(blobs.values()):
            Path(folder, str(number)).write_bytes(blob.content)
        names = os.fsencode("".join(f"{folder}/{number}\n" for number in range(len(blobs))))
        ids = repository.run("hash-object", "-w", "--no-filters", "--stdin-paths", stdin=names)
        rows = [f"0 {'0' * len(tree.id)}\t{path}\0" for path in edits if path not in blobs]
        rows += [
            f"{blob.mode} {stored}\t{path}\0"
            for (path, blob), stored in zip(blobs.items(), ids.decode().split(), strict=True)
        ]
        index.run("update-index", "-z", "--index-info", stdin="".join(rows).encode())
        return index.tree()


def _with_our_side(index: Index, unmerged: Sequence[bytes]) -> Tree:
    """Write the index as a tree, with our version of each row of `git ls-files -u`."""
    removed, ours = [], []
    for row in unmerged:
        facts, _, path = row.partition(b"\t")
        mode, blob, stage = facts.split()
        removed.append(b"0 %s\t%s" % (b"0" * len(blob), path))
        if stage == b"2":
            ours.append(b"%s %s\t%s" % (mode, blob, path))
    index.run("update-index", "-z", "--index-info", stdin=_nul_terminated(removed + ours))
    return index.tree()


def _update_tracked(index: Index) -> None:
    """Stage tracked files, even under assume-unchanged or skip-worktree if they exist."""
    rows = index.run("ls-files", "-z", "-v")
    root = os.fsencode(index.repository.root)
    assumed = [row[2:] for row in rows if row[:1].islower()]
    skipped = [row[2:] for row in rows if row[:1] in b"Ss"]
    present = [path for path in skipped if os.path.lexists(root + b"/" + path)]
    for flag, paths in (("--no-assume-unchanged", assumed), ("--no-skip-worktree", present)):
        if paths:
            index.run("update-index", flag, "-z", "--stdin", stdin=_nul_terminated(paths))
    if rows:
        _read_files(index, "add", "--update")


def _read_files(index: Index, *args: str, stdin: bytes = b"") -> None:
    """Run a git command that reads files. It may only warn of one that it cannot reach."""
    done = index.repository.complete(*args, stdin=stdin, env=index.env, ok=(0, 128))
    if denied := _denied_paths(done.stderr):
        raise GitError(
            f"cannot read {denied[0]}: permission denied. Make it readable, list it in "
            ".gitignore if it is untracked, or name the change with --staged or --commit"
        )
    if done.returncode or b"Ignoring path" in done.stderr:  # a name that git forbids
        raise GitError(f"git {args[0]}: {done.stderr.decode(errors='replace').strip()}")


def _denied_paths(errors: bytes) -> list[str]:
    return [os.fsdecode(b"".join(names)) for names in _DENIED.findall(errors)]


def _outputs_among(
    repository: Repository, names: Iterable[str], outputs: Collection[Path | int]
) -> list[str]:
    """The names that are among `outputs`, compared by inode since paths may differ."""
    written = {_inode(output, follow=True) for output in outputs} - {None}
    return [name for name in names if written and _inode(repository.root / name) in written]


def _inode(file: Path | int, *, follow: bool = False) -> tuple[int, int] | None:
    try:
        found = os.stat(file, follow_symlinks=follow)  # noqa: PTH116 - it may be a descriptor
    except OSError:
        return None
    return found.st_dev, found.st_ino


def _nul_terminated(rows: Iterable[bytes]) -> bytes:
    return b"".join(row + b"\0" for row in rows)


class Merge(NamedTuple):
    marked: Tree  # with conflict markers, as git leaves it to a person
    clean: Tree  # with our version of each file that conflicts


def merge_heads(repository: Repository) -> list[str]:
    """The commits that are being merged into HEAD; none outside a merge."""
    try:
        named = repository.git_path("MERGE_HEAD").read_text("ascii", errors="replace").split()
    except FileNotFoundError:  # git runs the pre-merge-commit hook before it writes that file
        found = map(re.compile("GITHEAD_([0-9a-f]+)").fullmatch, _hook_environment(repository))
        named = sorted(each[1] for each in found if each)
    return [commit for name in named if (commit := repository.find_commit(name))]


def automatic_merge(repository: Repository, head: str, others: Sequence[str]) -> Merge:
    """`others` merged into `head` one after the other. Only objects are written."""
    merge = _merge(repository, head, others[0])
    if len(others) == 1:
        return merge
    arguments = ("commit-tree", "--no-gpg-sign", "-p", head, "-p", others[0], merge.clean.id)
    joined = repository.line(*arguments, env=author_environment("@0 +0000"))
    return automatic_merge(repository, joined, others[1:])


def _merge(repository: Repository, ours: str, theirs: str) -> Merge:
    base = repository.merge_base(ours, theirs)
    if base is None:
        own = Tree.of(repository, ours)
        return Merge(own, own)
    arguments = ("merge-tree", "--write-tree", "-z", "--no-messages", ours, theirs)
    output = repository.run(*arguments, ok=(0, 1, 128, 129))
    if not output:  # git before 2.38: a file that both sides changed stays as ours
        with temporary_index(repository) as index:
            index.run("read-tree", "-i", "-m", "--aggressive", base, ours, theirs)
            by_file = _with_our_side(index, index.run("ls-files", "-z", "--unmerged"))
        return Merge(by_file, by_file)
    tree, *unmerged = filter(None, output.split(b"\0"))
    marked = Tree(repository, tree.decode())
    if not unmerged:
        return Merge(marked, marked)
    with temporary_index(repository, marked) as index:
        return Merge(marked, _with_our_side(index, unmerged))
