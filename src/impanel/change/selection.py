"""Which changed files the jury reads, and why the others are left out."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from impanel.change.kinds import is_settings, is_source, is_test_data, suffix
from impanel.change.layout import Layout
from impanel.change.model import Change
from impanel.change.rendering import count_marked
from impanel.domain.diff import ChangeKind, Coverage, CoverageStatus, FileChange, Hunk
from impanel.governance.globs import GlobError, check_globs, matches

if TYPE_CHECKING:
    from impanel.config import DiffConfig

_EXECUTABLE = "100755"
_EXCLUDED = "matches jury.diff.exclude"
_NOT_INCLUDED = "does not match jury.diff.include"
_WITHHELD = (
    "the diff names the file but does not hold its text: "
    "review it from git, or make the diff with `git diff --text` or `diff -ruNa`"
)
_NOT_TEXT = "a source file that holds binary data: mend it, or list it in jury.diff.exclude"


@dataclass(frozen=True, slots=True)
class Selection:
    """`excluded` also holds, as unreviewed, the files that should be read but cannot be."""

    files: tuple[FileChange, ...]
    excluded: tuple[Coverage, ...]


def select(change: Change, config: "DiffConfig") -> Selection:
    """Each changed path ends up in `files`, as one name of a file there, or in `excluded`."""
    rules = _PathFilters(config, change)
    files: list[FileChange] = []
    excluded: list[Coverage] = []
    for file in change.files:
        moved_from = file.old_path if file.kind is ChangeKind.RENAMED else None
        names = {name: rules.against(name) for name in (file.path, moved_from) if name}
        if all(names.values()):
            excluded += (Coverage(it, CoverageStatus.EXCLUDED, why) for it, why in names.items())
            continue
        shown, hidden = _without_excluded_text(file, rules)
        if left_out := _by_content(shown):
            excluded += (replace(left_out, path=name) for name in names)
        else:
            files.append(shown)
            excluded += hidden
    return Selection(tuple(files), tuple(excluded))


def path_filter(config: "DiffConfig", change: Change | None = None) -> Callable[[str], bool]:
    """A test that is true for the paths that jurors may be shown.

    Give the `change` for it to agree with `select`: only that shows the repository's layout.
    """
    rules = _PathFilters(config, change)
    renamed = (file for file in change.files if file.kind is ChangeKind.RENAMED) if change else ()
    moved_out = {
        file.path
        for file in renamed
        if not (rules.against(file.old_path or file.path) or rules.excludes(file.path))
    }
    return lambda path: path in moved_out or not rules.against(path)


class _PathFilters:
    """What leaves a path out. `exclude` comes first, then `include`, then the layout."""

    def __init__(self, config: "DiffConfig", change: Change | None) -> None:
        self._config = config
        self._layout = Layout(change)
        if config.include and all(map(_names_only_dot_files, config.include)):
            raise GlobError(
                f"include = {config.include} names only files that start with a dot: "
                "write globs such as *.py or src/**"
            )
        for globs in (config.include, config.exclude):
            check_globs(globs)
            if change and change.subject.root:
                self._refuse_absolute(globs, change.subject.root)

    def excludes(self, path: str) -> bool:
        return matches(self._config.exclude, path)

    def against(self, path: str) -> str | None:
        if self.excludes(path):
            return _EXCLUDED
        if self._config.include:
            return None if matches(self._config.include, path) else _NOT_INCLUDED
        return self._layout.machine_made(path) if self._config.exclude_generated else None

    def _refuse_absolute(self, globs: Sequence[str], root: str) -> None:
        """`/app/**` in a repository at /app is no mistake if that holds a folder `app`."""
        for glob in globs:
            named = glob.removeprefix("!")
            is_below = named.startswith("/") and Path(os.path.realpath(named)).is_relative_to(root)
            if is_below and not Path(root, named.split("/")[1]).exists():
                raise GlobError(f"{glob!r} is an absolute path: write it relative to {root}")


def _names_only_dot_files(glob: str) -> bool:
    """As `src/.*` and `.py` do, which are a regular expression and a bare suffix."""
    is_suffix = glob == f".{suffix(glob)}" and is_source(glob) and not is_settings(glob)
    return is_suffix or glob.rpartition("/")[2].startswith(".*")


def _without_excluded_text(
    file: FileChange, rules: _PathFilters
) -> tuple[FileChange, list[Coverage]]:
    """A move into or out of `exclude` is shown, but not the lines of the excluded side."""
    if not (file.old_path and (file.hunks or file.binary or file.withheld)):
        return file, []
    if rules.excludes(file.path):
        moved = replace(file, hunks=(), binary=False, withheld=False)
        reason = f"{_EXCLUDED}, so only its move from {file.old_path} was read"
        return moved, [Coverage(file.path, CoverageStatus.EXCLUDED, reason)]
    if rules.excludes(file.old_path):
        hunks = tuple(_new_side(hunk) for hunk in file.hunks if count_marked(hunk.body, "+"))
        gone = [Coverage(file.old_path, CoverageStatus.EXCLUDED, _EXCLUDED)]
        return replace(file, hunks=hunks), gone if file.kind is ChangeKind.RENAMED else []
    return file, []


def _new_side(hunk: Hunk) -> Hunk:
    body = "".join(f"{line.mark}{line.text}\n" for line in hunk.lines() if line.mark != "-")
    return replace(hunk, body=body, heading="", old_unterminated=False)


def _by_content(file: FileChange) -> Coverage | None:
    if not (file.binary or file.withheld):
        return None
    if file.binary and is_test_data(file.path) and file.new_mode != _EXECUTABLE:
        return _unless_source_is_gone(file, "binary test data")
    if file.kind is ChangeKind.DELETED:
        return _unless_source_is_gone(file, "binary")
    may_be_text = is_source(file.path) or not file.binary or not suffix(file.path)
    if file.withheld and may_be_text:
        return Coverage(file.path, CoverageStatus.UNREVIEWED, _WITHHELD)
    if is_source(file.path):
        return Coverage(file.path, CoverageStatus.UNREVIEWED, _NOT_TEXT)
    return _unless_source_is_gone(file, "binary")


def _unless_source_is_gone(file: FileChange, reason: str) -> Coverage | None:
    """Excluded, unless a source file was deleted or renamed: that much can be read."""
    gone = {ChangeKind.DELETED: file.path, ChangeKind.RENAMED: file.old_path}.get(file.kind)
    if gone and is_source(gone) and not is_test_data(gone):
        return None
    return Coverage(file.path, CoverageStatus.EXCLUDED, reason)
