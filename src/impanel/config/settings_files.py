"""Where settings files are looked for, and which version of each is read."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from impanel.domain.errors import ConfigError
from impanel.domain.text import MAX_SETTINGS_BYTES, read_settings_if_any, settings_text
from impanel.git import GitError, Repository, Tree
from impanel.git.tree import read_through_links

_MAX_LINKS = 40


@dataclass(frozen=True)
class MergeBase:
    """A change's merge base, from which settings are read so that the change cannot alter them.

    A bare diff has no trees.
    """

    tree: Tree | None  # of the merge base, never of an earlier commit of the same change
    head: Tree | None = None
    changed: Collection[str] = ()  # with the old paths of renamed files


class NoBaseVersion(Exception):
    """A file has no version that is known to be older than the change. The message says why."""


def user_folder() -> Path:
    from platformdirs import user_config_path

    return user_config_path("impanel")


def text_at(tree: Tree, path: str) -> str | None:
    data = read_through_links(tree, path, MAX_SETTINGS_BYTES + 1)
    return None if data is None else settings_text(data, path)


class SettingsFiles:
    """The files as they are on disk, or with a `base`, as they were before the change."""

    def __init__(self, folder: Path, base: MergeBase | None) -> None:
        self.folder = folder.resolve()
        self.base = base
        self.notes: list[str] = []
        checkout = Repository.containing(self.folder)
        self._checkout = checkout.root.resolve() if checkout else None
        self._tree = base.tree if base else None
        self._changed = {path.casefold() for path in base.changed} if base else set()
        self.root = (
            self._tree.repository.root.resolve() if self._tree else self._checkout or self.folder
        )

    def candidates(self, *names: str) -> list[Path]:
        """The paths to try, from the current folder up to the root of the repository."""
        if self.folder.is_relative_to(self.root):
            upwards = (self.folder, *self.folder.parents)
            folders = [folder for folder in upwards if folder.is_relative_to(self.root)]
        else:  # a pull request with no checkout; another repository's files are not for it
            folders = [self.root] if self._checkout else [self.folder, self.root]
        return [folder / name for folder in folders for name in names]

    def read(self, path: Path) -> str | None:
        """The text of a settings file, or None if there is none."""
        if self.base is None:
            return read_settings_if_any(path)
        path = Path(os.path.normpath(self.folder / path))
        if self._tree and (inside := _within(path, self.root)):
            return self._at_base(self._tree, inside)
        # A bare diff's paths start at one of these. Another checkout may hold the same change.
        for top in filter(None, (None if self._tree else self.folder, self._checkout)):
            for name in (_within(path, top), _within(Path(os.path.realpath(path)), top)):
                if name and _leads_through(name, self._changed):
                    raise NoBaseVersion(f"the diff edits {name}, whose base version is not at hand")
        return read_settings_if_any(path)

    def note_change(self, path: str) -> None:
        note = f"{path} differs from the merge base; the change's version did not apply"
        if note not in self.notes:
            self.notes.append(note)

    def _at_base(self, tree: Tree, path: str) -> str | None:
        if (text := text_at(tree, path)) is not None:
            if path.casefold() in self._changed or self._differs_at_head(tree, path):
                self.note_change(path)
            return text
        on_disk = os.path.lexists(self.root / path)
        head = self.base.head if self.base else None
        if (head and path in head.entries) or path.casefold() in self._changed:
            raise NoBaseVersion(f"the change adds {path}, which the merge base does not have")
        if on_disk and _leads_through(path, self._tracked):
            raise NoBaseVersion(f"{path} is not in the merge base")
        if (text := read_settings_if_any(self.root / path)) is not None:
            self.notes.append(f"{path} is not tracked by git, and was read as it is on disk")
        return text

    def _differs_at_head(self, tree: Tree, path: str) -> bool:
        """Whether a path through links has other text at the head. `changed` misses these."""
        head = self.base.head if self.base else None
        if head is None or tree.has_file(path):
            return False
        try:
            return text_at(head, path) != text_at(tree, path)
        except (ConfigError, GitError):
            return True

    @cached_property
    def _tracked(self) -> set[str]:
        """Every path that a commit, and so the change's author, may have put on disk."""
        assert self.base and self._tree
        repository = self._tree.repository
        trees = [self._tree, self.base.head]
        if commit := repository.find_commit("HEAD"):
            trees.append(Tree.of(repository, commit))
        return self._changed | {path.casefold() for tree in trees if tree for path in tree.entries}


def _leads_through(path: str, paths: Collection[str]) -> bool:
    """Whether `path` is among the case-folded `paths`, or beyond a link or submodule there."""
    own = PurePosixPath(path.casefold())
    return any(str(each) in paths for each in (own, *own.parents))


def _within(path: Path, root: Path) -> str | None:
    """`path` relative to `root`. Only links outside it are followed: a change controls the rest."""
    for _ in range(_MAX_LINKS):
        if path.is_relative_to(root):
            return path.relative_to(root).as_posix()
        link = next(filter(os.path.islink, reversed((path, *path.parents))), None)
        if link is None:
            break
        path = Path(os.path.normpath(link.parent / link.readlink() / path.relative_to(link)))
    return None
