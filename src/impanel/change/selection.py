"""Which changed files the jury reads, and why the others are left out."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from impanel.change.kinds import is_settings, is_source, is_test_data, suffix
from impanel.change.rendering import count_marked
from impanel.change.sources import Change
from impanel.domain.diff import ChangeKind, Coverage, CoverageStatus, FileChange, Hunk
from impanel.git.tree import EXECUTABLE
from impanel.governance.globs import GlobError, check_globs, matches

if TYPE_CHECKING:
    from impanel.config import DiffConfig

_EXCLUDED = "matches jury.diff.exclude"
_NOT_INCLUDED = "does not match jury.diff.include"
_WITHHELD = (
    "the diff names the file but does not hold its text: "
    "review it from git, or make the diff with `git diff --text` or `diff -ruNa`"
)
_NOT_TEXT = "a source file that holds binary data: fix it, or list it in jury.diff.exclude"
_LOCK_NAMES = """
    .terraform.lock.hcl berksfile.lock buf.lock bun.lock bun.lockb cargo.lock cartfile.resolved
    chart.lock composer.lock conan.lock deno.lock devbox.lock devenv.lock flake.lock gemfile.lock
    glide.lock go.sum go.work.sum gopkg.lock gradle.lockfile manifest.lock mise.lock mix.lock
    module.bazel.lock nimble.lock npm-shrinkwrap.json package-lock.json package.resolved
    packages.lock.json paket.lock pdm.lock pipfile.lock pixi.lock pnpm-lock.yaml podfile.lock
    poetry.lock pubspec.lock pylock.toml rebar.lock renv.lock requirements-dev.lock
    requirements.lock shard.lock stack.yaml.lock symfony.lock uv.lock yarn.lock
"""
LOCK_FILES = frozenset(_LOCK_NAMES.split())
_LOCKED = ("", ".in", ".json", ".toml", ".yaml", ".yml")  # what `NAME.lock` may be made from
# Paths that only a tool gives.
_VENDORED = re.compile(
    r"^(?:node_modules|bower_components|\.venv)/"
    r"|^vendor/.+/.+\.go$"  # Go imports no package of a module's own from there
    r"|(?:^|/)\.venv/.*/site-packages/"
    r"|(?:^|/)\.yarn/(?:cache|plugins|releases|sdks|unplugged)/"
)
_GENERATED = re.compile(
    r"(?:\.min\.(?:js|mjs|css)|\.(?:js|mjs|css|ts)\.map|_pb2(?:_grpc)?\.pyi?"
    r"|\.pb\.(?:gw\.go|go|cc|h|swift|dart)|\.(?:g|freezed)\.dart|\.[Dd]esigner\.cs"
    r"|(?:^|/)__pycache__/[^/]+\.py[co]"
    r"|(?:(?:^|/)_*snapshots_*/.*|\.[cm]?[jt]sx?)\.snap)$"
)
_LICENCE = re.compile(r"(?:LICEN[CS]E|COPYING)(?:[-.][\w.-]+)?|METADATA|README\.chromium")
_WEB_OUTPUT = r".*\.(?:[cm]?js|d\.[cm]?ts|css|html|json|map|svg|txt|tsbuildinfo)"


@dataclass(frozen=True, slots=True)
class Selection:
    """The files to review, and those left out. One that cannot be read is there as unreviewed."""

    files: tuple[FileChange, ...]
    excluded: tuple[Coverage, ...]


def select(change: Change, config: "DiffConfig") -> Selection:
    """Choose the files to review. Each changed path ends up in `files` or in `excluded`."""
    rules = _PathFilters(config, change)
    files: list[FileChange] = []
    excluded: list[Coverage] = []
    for file in change.files:
        moved_from = file.old_path if file.kind is ChangeKind.RENAMED else None
        names = {name: rules.reason_to_omit(name) for name in (file.path, moved_from) if name}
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
        if not (rules.reason_to_omit(file.old_path or file.path) or rules.excludes(file.path))
    }
    return lambda path: path in moved_out or not rules.reason_to_omit(path)


class _PathFilters:
    """What leaves a path out. `exclude` comes first, then `include`, then the layout."""

    def __init__(self, config: "DiffConfig", change: Change | None) -> None:
        self._config = config
        self._layout = _Layout(change)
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

    def reason_to_omit(self, path: str) -> str | None:
        if self.excludes(path):
            return _EXCLUDED
        if self._config.include:
            return None if matches(self._config.include, path) else _NOT_INCLUDED
        return self._layout.generated_reason(path) if self._config.exclude_generated else None

    def _refuse_absolute(self, globs: Sequence[str], root: str) -> None:
        """Raise for an absolute glob, unless it can also be read from the root."""
        for glob in globs:
            named = glob.removeprefix("!")
            is_below = named.startswith("/") and Path(os.path.realpath(named)).is_relative_to(root)
            if is_below and not Path(root, named.split("/")[1]).exists():
                raise GlobError(f"{glob!r} is an absolute path: write it relative to {root}")


def _names_only_dot_files(glob: str) -> bool:
    """Whether a glob is really a regular expression (`src/.*`) or a suffix (`.py`)."""
    is_suffix = glob == f".{suffix(glob)}" and is_source(glob) and not is_settings(glob)
    return is_suffix or glob.rpartition("/")[2].startswith(".*")


def _without_excluded_text(
    file: FileChange, rules: _PathFilters
) -> tuple[FileChange, list[Coverage]]:
    """A file moved into or out of `exclude`, without the excluded side's lines."""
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
    if file.binary and is_test_data(file.path) and file.new_mode != EXECUTABLE:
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
    """Exclude the file, unless it deletes or renames source, which jurors must see."""
    gone = {ChangeKind.DELETED: file.path, ChangeKind.RENAMED: file.old_path}.get(file.kind)
    if gone and is_source(gone) and not is_test_data(gone):
        return None
    return Coverage(file.path, CoverageStatus.EXCLUDED, reason)


class _FolderRule(NamedTuple):
    folder: str
    markers: str  # paths from the folder's parent, any of which shows what it is
    files: str = ".*"  # those below the folder that the tool puts there
    reason: str = "vendored"


_FOLDER_RULES = (
    _FolderRule("vendor", "vendor/modules.txt vendor/vendor.json vendor/composer/installed.json"),
    _FolderRule(
        "vendor", "go.mod Gopkg.toml glide.yaml", r"modules\.txt|[^/]+\.[^/]+/.+|.+/.+\.go"
    ),
    _FolderRule("vendor", "composer.json", r"autoload\.php|(?:bin|composer|[^/]+/[^/]+)/.+"),
    _FolderRule("vendor", "Gemfile", r"(?:assets|bundle|cache|gems|javascript|ruby)/.+"),
    _FolderRule("vendor", "Cargo.toml", r"[^/]+/.+"),
    _FolderRule("node_modules", "package.json node_modules/.package-lock.json"),
    _FolderRule("bower_components", "bower.json .bowerrc"),
    _FolderRule("Pods", "Podfile Pods/Manifest.lock"),
    _FolderRule(".venv", ".venv/pyvenv.cfg pyproject.toml requirements.txt"),
    _FolderRule("dist", "package.json", _WEB_OUTPUT, "generated"),
)
# In these, a package from elsewhere is known by a licence of its own.
_VENDOR_FOLDERS = ("vendor", "third_party", "node_modules", "bower_components", "Pods")


class _Layout:
    """Recognises files that nobody here wrote by hand: lock files, vendored code and build output.

    A name that a team might give its own code, such as `vendor` or `dist`, counts only with a file
    that shows what the folder is. That file must be older than the change, which could otherwise
    hide code.
    """

    def __init__(self, change: Change | None) -> None:
        self._change = change

    def generated_reason(self, path: str) -> str | None:
        """Why the file counts as vendored or generated, or None."""
        if self._is_lock(path):
            return "lock file"
        if _VENDORED.search(path):
            return "vendored"
        return next(self._by_folder(path), "generated" if _GENERATED.search(path) else None)

    @cached_property
    def _existing_paths(self) -> Collection[str]:
        """The paths that are known to have been there before the change."""
        change = self._change
        if change is None:
            return ()
        if change.base and not change.bare:
            return change.base.entries
        kinds = dict.fromkeys(change.head.entries if change.head else (), ChangeKind.MODIFIED)
        kinds |= {file.path: file.kind for file in change.files}
        return {path for path, kind in kinds.items() if kind is ChangeKind.MODIFIED}

    @cached_property
    def _licensed(self) -> set[str]:
        places = (path.rpartition("/") for path in self._existing_paths)
        return {folder for folder, _, name in places if _LICENCE.fullmatch(name)}

    def _is_lock(self, path: str) -> bool:
        if path.rpartition("/")[2].lower() in LOCK_FILES:
            return True
        stem = path.removesuffix(".lock")
        return stem != path and any(stem + ending in self._existing_paths for ending in _LOCKED)

    def _by_folder(self, path: str) -> Iterator[str]:
        parts = path.split("/")
        for depth, folder in enumerate(parts[:-1]):
            for rule in (each for each in _FOLDER_RULES if each.folder == folder):
                markers = ("/".join([*parts[:depth], marker]) for marker in rule.markers.split())
                fits = re.fullmatch(rule.files, "/".join(parts[depth + 1 :]), re.DOTALL)
                if fits and any(marker in self._existing_paths for marker in markers):
                    yield rule.reason
            if folder in _VENDOR_FOLDERS:
                packages = ("/".join(parts[:end]) for end in range(depth + 2, len(parts)))
                if not self._licensed.isdisjoint(packages):
                    yield "vendored"
