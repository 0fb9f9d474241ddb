"""What a command is given, which is the same for every back end."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from impanel.tools.sandbox import dependencies, paths, python_installs

_KEPT = ("LANG", "LC_ALL", "TZ", "JAVA_HOME", "GOROOT", "PYENV_VERSION", "RUSTUP_TOOLCHAIN")
_MOST_ALIASES = 500  # in one folder; bubblewrap takes 9,000 arguments


@dataclass(frozen=True, slots=True)
class View:
    """All the files and variables that a command gets. It can serve many runs."""

    worktree: Path
    scratch: Path  # writable too, and new for each run: holds `home` and `tmp`
    readable: Sequence[Path]
    # The worktree's files by the names that they have in a checkout. Set anew for each run.
    aliases: Mapping[Path, Path] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    home: Mapping[Path, Path | str] = field(default_factory=dict)  # a link's target, or a text
    checkouts: Sequence[Path] = ()  # the user's own copies of the project, which are hidden
    sites: Sequence[Path] = ()  # where Python's packages are installed
    caches: Sequence[Path] = ()  # writable, and kept between runs
    # Installed code that must not run, each with the worktree's version of it, if there is one.
    replaced: Mapping[Path, Path | None] = field(default_factory=dict)

    @property
    def writable(self) -> list[Path]:
        return [self.worktree, self.scratch, *self.caches]

    def fill_scratch(self) -> None:
        for name in ("home", "tmp"):
            (self.scratch / name).mkdir(parents=True)
        for place, content in self.home.items():
            (file := self.scratch / "home" / place).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, Path):
                file.symlink_to(content)
            else:
                file.write_text(content, encoding="utf-8")


def aliases_in(view: View) -> Iterator[tuple[Path, Path]]:
    """The names that the worktree's files have in a checkout, each with the file."""
    taken = {*view.readable, *view.writable, *view.checkouts}
    above = {folder for path in taken for folder in path.parents}

    def named(name: Path, folder: Path) -> Iterator[tuple[Path, Path]]:
        parts = sorted(folder.iterdir(), key=lambda part: (not part.is_dir(), part.name))
        for part in parts[:_MOST_ALIASES]:
            if part.name == ".git" or (alias := name / part.name) in taken:
                continue
            if alias not in above:
                yield alias, part
            elif part.is_dir() and not part.is_symlink():
                yield from named(alias, part)

    for checkout in view.checkouts:
        if checkout != view.worktree:
            yield from named(checkout, view.worktree)


def view_of(
    user: Mapping[str, str],
    worktree: Path,
    scratch: Path,
    checkouts: Sequence[Path],
    installed: Mapping[Path, Path],
    readable: Iterable[Path] = (),
) -> View:
    """Work out what a command needs, from the `user`'s variables and the installed dependencies."""
    on_path = [folder for folder in map(Path, os.get_exec_path(user)) if folder.is_absolute()]
    toolchains = paths.home_toolchains(user)
    wanted = [*paths.system(), *toolchains.values(), *installed.values()]
    for folder in dict.fromkeys((*on_path, *map(dependencies.programs_of, installed.values()))):
        wanted += _programs_in(folder, checkouts)
    wanted += (path.absolute() for path in readable)
    shown = paths.visible(wanted, private=[paths.home_of(user), *checkouts])

    # A workspace's own programs must be the worktree's, so node's are found through its links.
    first = [
        dependencies.programs_of(worktree / place if place.name == "node_modules" else original)
        for place, original in installed.items()
        if len(place.parts) == 1
    ]
    prefixes = [*installed.values(), *(folder.parent for folder in on_path)]
    sites = python_installs.find_sites(prefixes, toolchains.values())
    sources = python_installs.editable_sources(sites, checkouts)
    env = {name: user[name] for name in _KEPT if name in user} | {"CI": "true", "TERM": "dumb"}
    env |= {"HOME": str(scratch / "home"), "TMPDIR": str(scratch / "tmp")}
    env["PATH"] = os.pathsep.join(map(str, (*first, *on_path)))
    if sources:
        env["PYTHONPATH"] = os.pathsep.join(str(worktree / source) for source in sources)
    return View(
        worktree, scratch, shown, env=env, home=toolchains, checkouts=checkouts, sites=sites
    )


def _programs_in(folder: Path, checkouts: Sequence[Path]) -> Iterable[Path]:
    """What a folder of programs needs. Not a checkout's own files, which may be ignored or old."""

    def is_own(path: Path) -> bool:
        return any(map(path.is_relative_to, checkouts))

    if not (is_own(folder) or is_own(folder.resolve())):
        return paths.programs_in(folder)
    if folder.is_symlink():
        return ()
    if folder.name == ".bin":  # a workspace's programs lead back into the checkout
        real = {path: path.resolve() for path in paths.programs_in(folder)}
        return [it for it in real if "node_modules" in real[it].parts or not is_own(real[it])]
    return paths.programs_in(folder) if os.access(folder.parent / "pyvenv.cfg", os.R_OK) else ()
