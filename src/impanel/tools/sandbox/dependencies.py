"""Linking the dependencies that are installed in the user's checkout into a worktree."""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

_MARK = ".impanel-lent"  # tells our folder, left by a killed run, from one that is tracked
_NAMES = (".venv", "venv", "env", ".env", "node_modules")
# Tools must be able to make their own.
_CACHES = (".cache", ".tmp", ".vite", ".vite-temp", ".lock")


def find_installed(checkouts: Sequence[Path], worktree: Path) -> dict[Path, Path]:
    """The checkouts' virtual environments and node_modules, each by its place in the worktree."""
    found: dict[Path, Path] = {}
    if worktree in checkouts:
        return found
    for folder, names, _ in os.walk(worktree):
        here = folder[len(str(worktree)) + 1 :]
        for checkout, name in ((checkout, name) for checkout in checkouts for name in _NAMES):
            if os.access(f"{checkout}/{here}/{name}", os.F_OK):
                place = Path(here, name)
                copy = worktree / place
                tracked = os.path.lexists(copy) and not _is_our_link_folder(copy)
                if not tracked and _is_installed(checkout / place):
                    found.setdefault(place, checkout / place)
                    names[:] = [other for other in names if other != name]
        names[:] = [name for name in names if name != ".git"]
    return found


def drop_links(checkouts: Sequence[Path], worktree: Path) -> None:
    """Remove a link such as `.venv` from a copy, so that what it stands for can be lent.

    Uncommitted work often holds one: the rule `.venv/` does not make git ignore a link.
    """
    for name in _NAMES:
        if (worktree / name).is_symlink() and any(_is_installed(it / name) for it in checkouts):
            (worktree / name).unlink()


def _is_installed(path: Path) -> bool:
    if path.name == "node_modules":
        return path.is_dir() and path.resolve() == path  # a link could lead anywhere
    return os.access(path / "pyvenv.cfg", os.R_OK)


def _is_our_link_folder(path: Path) -> bool:
    # A check may have put a link in the place of any folder on the way.
    return path.resolve() == path and (path / _MARK).exists()


def programs_of(installed: Path) -> Path:
    return installed / (".bin" if installed.name == "node_modules" else "bin")


@contextmanager
def linked(installed: Mapping[Path, Path], worktree: Path) -> Iterator[None]:
    """As `link`, for the time of the block."""

    def remove_links() -> None:
        for place in installed:
            if _is_our_link_folder(worktree / place):
                shutil.rmtree(worktree / place, ignore_errors=True)

    remove_links()
    try:
        link(installed, worktree)
        yield
    finally:
        remove_links()


def link(installed: Mapping[Path, Path], worktree: Path) -> None:
    """Give the worktree a folder of links for each installed folder."""
    for place, original in installed.items():
        (worktree / place).mkdir()
        (worktree / place / _MARK).touch()
        _link_parts(original, worktree / place)


def _link_parts(original: Path, copy: Path) -> None:
    for part in original.iterdir():
        if part.is_symlink():
            # Kept relative, so that a workspace's package is found in the worktree.
            (copy / part.name).symlink_to(part.readlink())
        elif part.is_dir() and (part.name == ".bin" or part.name.startswith("@")):
            (copy / part.name).mkdir()
            _link_parts(part, copy / part.name)
        elif part.name not in _CACHES:
            (copy / part.name).symlink_to(part)
