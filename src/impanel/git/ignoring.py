"""Whether git would ignore a path, decided without a look at the working folder."""

import tempfile
from pathlib import Path, PurePosixPath

from impanel.git.exporting import export
from impanel.git.repository import Repository
from impanel.git.search import PartOfTree
from impanel.git.tree import Tree


def would_ignore(tree: Tree, path: str) -> bool:
    """Whether the tree's `.gitignore` files, or the user's own rules, name this file or folder.

    git is given a folder that holds only those files, so the answer is the same whether or not
    the path exists.
    """
    rules = (str(folder / ".gitignore") for folder in PurePosixPath(path).parents)
    asked = f"./{path}\0./{path}/\0".encode(errors="replace")
    with tempfile.TemporaryDirectory() as folder:
        if present := tuple(filter(tree.has_file, rules)):
            export(PartOfTree(tree.repository, tree.id, present), Path(folder))
        where = {"GIT_DIR": str(tree.repository.git_dir()), "GIT_WORK_TREE": folder}
        command = ("check-ignore", "--no-index", "-z", "--stdin")
        return bool(Repository(Path(folder)).run(*command, stdin=asked, env=where, ok=(0, 1)))
