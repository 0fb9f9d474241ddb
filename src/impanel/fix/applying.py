"""Applying a patch to the user's files, whole or not at all."""

import os
import re
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from impanel.change import PLACEHOLDER
from impanel.change.parsing import check_size, without_colour
from impanel.change.paths import stays_inside
from impanel.domain.errors import InputError
from impanel.domain.text import decode_diff
from impanel.git import GitError, Repository, Tree
from impanel.git.exporting import link_targets
from impanel.git.patches import apply_on_disk, patch_paths
from impanel.tools.protection import Protection

_CRLF_HEADER = re.compile(rb"^\+\+\+ .*\r$", re.MULTILINE)
_PLACEHOLDER_LINE = re.compile(rf"^([-+]).*{PLACEHOLDER}".encode(), re.MULTILINE)
_BY_HAND = "read it, and use `git apply` if you mean it"


def apply_patch(folder: Path, patch: bytes, *, dry_run: bool = False) -> list[str]:
    """Apply a patch to the repository around `folder`, without staging. Returns the paths."""
    check_size(len(patch))
    if not patch.strip():
        raise InputError("the patch is empty")
    repository = Repository.containing(folder) or Repository(folder)
    faults = []
    for variant in _variants(patch):
        try:
            paths = patch_paths(repository, variant)
            _refuse_unsafe(repository, variant, paths)
            apply_on_disk(repository, variant, only_check=True)
        except GitError as error:
            faults.append(str(error))
            continue
        if not dry_run:
            with _undone_on_failure(repository.root, paths):
                apply_on_disk(repository, variant)
        return paths
    raise InputError(f"the patch does not apply, so no file was changed\n{faults[0]}")


def _variants(patch: bytes) -> list[bytes]:
    """The versions of a patch to try, undoing what a shell or an editor did to it."""
    patch = without_colour(decode_diff(patch)).encode(errors="surrogateescape")
    if not _CRLF_HEADER.search(patch):
        return [patch.removesuffix(b"\n") + b"\n"]
    # Its carriage returns may be the patch's own, or those of files that have them.
    return [it.removesuffix(b"\n") + b"\n" for it in (patch.replace(b"\r\n", b"\n"), patch)]


def _refuse_unsafe(repository: Repository, patch: bytes, paths: Sequence[str]) -> None:
    """Raise if a patch edits a protected file, since a model may have written it."""
    head = repository.find_commit("HEAD")
    links = link_targets(Tree.of(repository, head)) if head else {}
    protection = Protection(repository.root, links)
    for path in paths:
        if not stays_inside(path):
            raise InputError(f"the patch names {path}, which is no file of a working tree")
        if protection.covers(path):
            raise InputError(f"the patch edits {path}, which no agent may edit: {_BY_HAND}")
    marks = _PLACEHOLDER_LINE.findall(patch)
    if marks.count(b"+") > marks.count(b"-"):
        raise InputError(f"the patch would write {PLACEHOLDER} into the source: {_BY_HAND}")


@contextmanager
def _undone_on_failure(root: Path, paths: Sequence[str]) -> Iterator[None]:
    """Restore the files on an error: git stops halfway where one cannot be written."""
    files = [root / path for path in paths]
    saved = {file: _save(file) for file in files if file.is_symlink() or file.is_file()}
    new = {place for file in files for place in (file, *file.parents) if not os.path.lexists(place)}
    try:
        yield
    except BaseException as error:
        for place in sorted(new, reverse=True):  # a folder's files come before it
            with suppress(FileNotFoundError, NotADirectoryError):
                place.rmdir() if place.is_dir() and not place.is_symlink() else place.unlink()
        for file, (mode, content) in saved.items():
            if not os.path.lexists(file) or _save(file) != (mode, content):
                _restore(file, mode, content)
        if isinstance(error, GitError):
            raise InputError(f"the patch could not be written, and was undone\n{error}") from None
        raise


def _save(file: Path) -> tuple[int, bytes]:
    content = os.fsencode(file.readlink()) if file.is_symlink() else file.read_bytes()
    return file.lstat().st_mode, content


def _restore(file: Path, mode: int, content: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.unlink(missing_ok=True)
    if stat.S_ISLNK(mode):
        file.symlink_to(os.fsdecode(content))
    else:
        file.write_bytes(content)
        file.chmod(stat.S_IMODE(mode))
