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
_LOCK_NAMES = """
    .terraform.lock.hcl berksfile.lock buf.lock bun.lock bun.lockb cargo.lock cartfile.resolved
    chart.lock composer.lock conan.lock deno.lock devbox.lock devenv.lock flake.lock gemfile.lock
    glide.lock go.sum go.work.sum gopkg.lock gradle.lockfile manifest.lock mise.lock mix.lock
    module.bazel.lock nimble.lock npm-shrinkwrap.json package-lock.json package.resolved
    packages.lock.json paket.lock pdm.lock pipfile.lock pixi.lock pnpm-lock.yaml podfile.lock
    poetry.lock pubspec.lock pylock.toml rebar.lock renv.lock requirements-dev.lock
    requirements.lock shard.lock stack.yaml.lock symfony.lock uv.lock yarn.lock
"""
_LOCKS = frozenset(_LOCK_NAMES.split())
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


class _FolderRule(NamedTuple):
    folder: str
    signs: str  # paths from the folder's parent, any of which shows what it is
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
_FOR_COPIES = ("vendor", "third_party", "node_modules", "bower_components", "Pods")


class Layout:
    def __init__(self, change: Change | None = None) -> None:
        self._change = change

    def machine_made(self, path: str) -> str | None:
        """Why nobody wrote this file by hand, if its path and the files around it show that."""
        if self._is_lock(path):
            return "lock file"
        if _VENDORED.search(path):
            return "vendored"
        return next(self._by_folder(path), "generated" if _GENERATED.search(path) else None)

    @cached_property
    def _older(self) -> Collection[str]:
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
        places = (path.rpartition("/") for path in self._older)
        return {folder for folder, _, name in places if _LICENCE.fullmatch(name)}

    def _is_lock(self, path: str) -> bool:
        if path.rpartition("/")[2].lower() in _LOCKS:
            return True
        stem = path.removesuffix(".lock")
        return stem != path and any(stem + ending in self._older for ending in _LOCKED)

    def _by_folder(self, path: str) -> Iterator[str]:
        parts = path.split("/")
        for depth, folder in enumerate(parts[:-1]):
            for rule in (each for each in _FOLDER_RULES if each.folder == folder):
                signs = ("/".join([*parts[:depth], sign]) for sign in rule.signs.split())
                fits = re.fullmatch(rule.files, "/".join(parts[depth + 1 :]), re.DOTALL)
                if fits and any(sign in self._older for sign in signs):
                    yield rule.reason
            if folder in _FOR_COPIES:
                packages = ("/".join(parts[:end]) for end in range(depth + 2, len(parts)))
                if not self._licensed.isdisjoint(packages):
                    yield "vendored"
