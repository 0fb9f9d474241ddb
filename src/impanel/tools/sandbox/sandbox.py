"""What a command is given, which is the same for every back end."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

from impanel.tools.sandbox import dependencies, paths
from impanel.tools.sandbox.running import Limits, Result, run_limited

_KEPT = ("LANG", "LC_ALL", "TZ", "JAVA_HOME", "GOROOT", "PYENV_VERSION", "RUSTUP_TOOLCHAIN")


@dataclass(frozen=True, slots=True)
class SandboxFiles:
    """All the files that a command gets."""

    worktree: Path
    scratch: Path  # writable too, and thrown away: holds `home` and `tmp`
    readable: tuple[Path, ...]
    # The worktree's files by the names that they have in the checkout, for a back end that mounts.
    aliases: Mapping[Path, Path]


@dataclass(frozen=True, slots=True)
class Sandbox:
    name: str
    gaps: tuple[str, ...]  # what it cannot confine, as sentences for the user
    enter: Callable[[SandboxFiles], AbstractContextManager[list[str]]]  # gives a command's prefix
    env: Mapping[str, str] = field(repr=False)  # the user's, in which toolchains are looked for

    def run(
        self,
        command: str,
        worktree: Path,
        limits: Limits = Limits(),  # noqa: B008 - frozen
        *,
        readable: Iterable[Path] = (),
        checkout: Path | None = None,
        stop: Event | None = None,
    ) -> Result:
        """Run a shell command in `worktree`, and wait for it.

        `checkout` is the user's own copy of the project, whose installed dependencies are linked
        into the worktree; the rest of it stays hidden. Another thread can end the run with `stop`.
        """
        worktree = worktree.resolve()
        checkout = (checkout or worktree).resolve()
        places = [] if checkout == worktree else dependencies.find_installed(checkout, worktree)
        installed = [checkout / place for place in places]
        search_path = [dependencies.programs_of(it) for it in installed if it.parent == checkout]
        search_path += filter(Path.is_absolute, map(Path, os.get_exec_path(self.env)))
        toolchains = paths.home_toolchains(self.env)
        wanted = [*paths.system(), *toolchains.values(), *installed]
        for folder in (*search_path, *map(dependencies.programs_of, installed)):
            if _may_show(folder, checkout):
                wanted += paths.programs_in(folder)
        wanted += (path.absolute() for path in readable)
        shown = paths.visible(wanted, private=[paths.home_of(self.env), checkout])
        prefixes = [*installed, *(folder.parent for folder in search_path)]
        sources = dependencies.editable_sources(prefixes, checkout)
        aliases = _aliases(worktree, checkout, shown)

        with TemporaryDirectory(prefix="impanel-", ignore_cleanup_errors=True) as scratch:
            files = SandboxFiles(worktree, Path(scratch).resolve(), tuple(shown), aliases)
            env = {name: self.env[name] for name in _KEPT if name in self.env}
            env |= _make_home_and_tmp(files.scratch, toolchains) | {"CI": "true", "TERM": "dumb"}
            env["PATH"] = os.pathsep.join(map(str, search_path))
            if sources:
                env["PYTHONPATH"] = os.pathsep.join(str(worktree / source) for source in sources)
            with dependencies.linked(places, checkout, worktree), self.enter(files) as prefix:
                argv = [*prefix, "/bin/sh", "-c", command]
                return run_limited(argv, env, worktree, limits, stop or Event())


def _may_show(folder: Path, checkout: Path) -> bool:
    """Whether a folder on PATH may be shown. Not a checkout's own, which may hold ignored files."""
    if not (folder.is_relative_to(checkout) or folder.resolve().is_relative_to(checkout)):
        return True
    installed = folder.name == ".bin" or os.access(folder.parent / "pyvenv.cfg", os.R_OK)
    return installed and not folder.is_symlink()


def _aliases(worktree: Path, checkout: Path, shown: list[Path]) -> dict[Path, Path]:
    if checkout == worktree:
        return {}
    taken = [path.relative_to(checkout) for path in shown if path.is_relative_to(checkout)]
    holes = [worktree / place for place in (*taken, Path(".git"))]
    # Never a link: a mount would follow it out of the worktree.
    parts = [part for part in paths.without(worktree, holes) if part.resolve() == part]
    return {checkout / part.relative_to(worktree): part for part in parts}


def _make_home_and_tmp(scratch: Path, toolchains: Mapping[Path, Path]) -> dict[str, str]:
    """Make a temporary folder, and a home folder that has only links to the toolchains."""
    home, tmp = scratch / "home", scratch / "tmp"
    home.mkdir()
    tmp.mkdir()
    for usual, actual in toolchains.items():
        (home / usual).parent.mkdir(parents=True, exist_ok=True)
        (home / usual).symlink_to(actual)
    return {"HOME": str(home), "TMPDIR": str(tmp)}
