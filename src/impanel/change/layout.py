"""Which files nobody here wrote by hand: lock files, vendored code and build output.

A name that a team might give its own code, such as `vendor` or `dist`, counts only with a file
that shows what the folder is. That file must be older than the change, which could else hide code.
"""

import re
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import NamedTuple

from impanel.change.model import Change
from impanel.domain.diff import ChangeKind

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


class _Rule(NamedTuple):
    folder: str
    signs: str  # paths from the folder's parent, any of which shows what it is
    files: str = ".*"  # those below the folder that the tool puts there
    reason: str = "vendored"


_RULES = (
    _Rule("vendor", "vendor/modules.txt vendor/vendor.json vendor/composer/installed.json"),
    _Rule("vendor", "go.mod Gopkg.toml glide.yaml", r"modules\.txt|[^/]+\.[^/]+/.+|.+/.+\.go"),
    _Rule("vendor", "composer.json", r"autoload\.php|(?:bin|composer|[^/]+/[^/]+)/.+"),
    _Rule("vendor", "Gemfile", r"(?:assets|bundle|cache|gems|javascript|ruby)/.+"),
    _Rule("vendor", "Cargo.toml", r"[^/]+/.+"),
    _Rule("node_modules", "package.json node_modules/.package-lock.json"),
    _Rule("bower_components", "bower.json .bowerrc"),
    _Rule("Pods", "Podfile Pods/Manifest.lock"),
    _Rule(".venv", ".venv/pyvenv.cfg pyproject.toml requirements.txt"),
    _Rule("dist", "package.json", _WEB_OUTPUT, "generated"),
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
            for rule in (each for each in _RULES if each.folder == folder):
                signs = ("/".join([*parts[:depth], sign]) for sign in rule.signs.split())
                fits = re.fullmatch(rule.files, "/".join(parts[depth + 1 :]), re.DOTALL)
                if fits and any(sign in self._older for sign in signs):
                    yield rule.reason
            if folder in _FOR_COPIES:
                packages = ("/".join(parts[:end]) for end in range(depth + 2, len(parts)))
                if not self._licensed.isdisjoint(packages):
                    yield "vendored"
