"""Linking the dependencies that are installed in the user's checkout into a worktree."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

_MARK = ".impanel-lent"  # tells our folder, left by a killed run, from one that is tracked
_VIRTUAL_ENVIRONMENTS = (".venv", "venv", "env", ".env")
_CACHES = (".cache", ".tmp", ".vite", ".vite-temp")  # tools must be able to make their own
# How setuptools records a package that is installed editable: {'name': '/its/folder'}.
_MAPPED_PACKAGE = re.compile(r"'[\w.]+': '(/[^']+)'")


def find_installed(checkout: Path, worktree: Path) -> list[Path]:
    """The checkout's virtual environments and node_modules, as relative paths."""
    found = []
    for folder, names, _ in os.walk(worktree):
        here = Path(folder).relative_to(worktree)
        for place in (here / name for name in (*_VIRTUAL_ENVIRONMENTS, "node_modules")):
            copy = worktree / place
            tracked = os.path.lexists(copy) and not _is_our_link_folder(copy)
            if not tracked and _is_installed(checkout / place):
                found.append(place)
        names[:] = [name for name in names if name != ".git" and here / name not in found]
    return found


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
def linked(places: Sequence[Path], checkout: Path, worktree: Path) -> Iterator[None]:
    """Within the block, give the worktree a folder of links for each of these in the checkout."""

    def remove_links() -> None:
        for place in places:
            if _is_our_link_folder(worktree / place):
                shutil.rmtree(worktree / place, ignore_errors=True)

    remove_links()
    try:
        for place in places:
            (worktree / place).mkdir()
            (worktree / place / _MARK).touch()
            _link_parts(checkout / place, worktree / place)
        yield
    finally:
        remove_links()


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


def editable_sources(prefixes: Sequence[Path], checkout: Path) -> list[Path]:
    """The checkout's folders that Python imports from under `prefixes`, as relative paths."""
    folders: list[Path] = []
    for site in (site for prefix in prefixes for site in prefix.glob("lib/*/site-packages")):
        for file in sorted(site.glob("*.pth")):
            lines = file.read_text(errors="replace").splitlines()
            folders += [site / line for line in lines if line.startswith(("/", ".."))]
        for file in sorted(site.glob("__editable__*finder.py")):
            packages = _MAPPED_PACKAGE.findall(file.read_text(errors="replace"))
            folders += [Path(package).parent for package in packages]
    real = dict.fromkeys(folder.resolve() for folder in folders)
    return [folder.relative_to(checkout) for folder in real if folder.is_relative_to(checkout)]
