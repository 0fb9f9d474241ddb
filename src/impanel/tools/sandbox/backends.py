"""The two back ends, and the choice of one that works on this machine.

bubblewrap gives a command namespaces of its own. Landlock is for systems that forbid those.
"""

import json
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from threading import Event

from impanel.domain.errors import IncompleteError
from impanel.tools.sandbox import paths
from impanel.tools.sandbox.processes import wait_for_end
from impanel.tools.sandbox.running import Limits
from impanel.tools.sandbox.sandbox import Sandbox
from impanel.tools.sandbox.view import View

_SHARED_MEMORY_BYTES = 256 * 1024**2
# /proc/sys is read-only, since root needs no capability to write the kernel's settings.
_ISOLATION = f"""
    --unshare-all --die-with-parent --new-session --cap-drop ALL --proc /proc --dev /dev
    --ro-bind-try /proc/sys /proc/sys --ro-bind-try /proc/sysrq-trigger /proc/sysrq-trigger
    --size {_SHARED_MEMORY_BYTES} --tmpfs /dev/shm --remount-ro /dev
"""
_LAUNCHER = Path(__file__).with_name("launcher.py")
# What Landlock cannot confine, and what it cannot before each version of its interface.
_GAPS = (
    "A command can see which files exist, and the command lines of other processes.",
    "It can change the permissions and times of your files, though not their content.",
    "It can send to a local datagram socket, such as the system log's.",
    "It cannot open a socket even to itself, so tests that start a server fail.",
    "It gets no terminal or shared memory, so tests that use a pty or multiprocessing fail.",
)
_GAPS_BEFORE = {
    3: "This kernel (before 6.2) lets it empty files that it cannot write.",
    6: "This kernel (before 6.12) lets it signal your other processes, and so outlive its limits.",
}


class NoSandbox(IncompleteError):
    """Nothing on this machine can confine a command."""


def find_sandbox(env: Mapping[str, str] | None = None) -> Sandbox:
    """The strongest back end that can run a command here, or `NoSandbox` with the reasons."""
    if sys.platform != "linux":
        raise NoSandbox("no sandbox: bubblewrap and Landlock need Linux; use a container or WSL 2")
    reasons = []
    for find in (find_bubblewrap, find_landlock):
        try:
            return find(os.environ if env is None else env)
        except NoSandbox as error:
            reasons.append(str(error))
    raise NoSandbox(
        f"no sandbox: {'; '.join(reasons)}. Install bubblewrap and allow it user namespaces, "
        "or use Linux 5.13 or later with Landlock enabled"
    )


def find_bubblewrap(env: Mapping[str, str]) -> Sandbox:
    if (program := shutil.which("bwrap", path=env.get("PATH"))) is None:
        raise NoSandbox("bubblewrap is not installed")
    return _probed(Sandbox("bubblewrap", (), partial(_enter_bubblewrap, program), env))


def find_landlock(env: Mapping[str, str]) -> Sandbox:
    from py_landlock import LandlockError, get_abi_version

    try:
        version = get_abi_version()
        gaps = (*_GAPS, *(gap for closed, gap in _GAPS_BEFORE.items() if version < closed))
        return _probed(Sandbox("Landlock", gaps, _enter_landlock, env))
    except (LandlockError, OSError) as error:
        raise NoSandbox(f"Landlock is not available ({error})") from error


def unconfined(env: Mapping[str, str] | None = None) -> Sandbox:
    """A sandbox that only sets limits and clears the environment, for owners who choose it."""
    gaps = ("A command can read, write and reach everything that you can.",)
    return Sandbox("none", gaps, lambda _: nullcontext([]), os.environ if env is None else env)


def _probed(sandbox: Sandbox) -> Sandbox:
    with TemporaryDirectory(prefix="impanel-") as folder:
        (worktree := Path(folder, "worktree").resolve()).mkdir()
        view = View(worktree, worktree.with_name("scratch"), paths.visible(paths.system(), ()))
        view.fill_scratch()
        result = sandbox.run_in(view, "exit 0", Limits(seconds=30), Event())
    if not result.passed:
        reason = result.output.strip().rpartition("\n")[2] or f"exit {result.exit_code}"
        raise NoSandbox(f"{sandbox.name} cannot start ({reason})")
    return sandbox


def bwrap_arguments(
    readable: Mapping[Path, Path],
    writable: Iterable[Path],
    tmp: Path,
    cwd: Path,
    links: Iterable[tuple[Path, Path]] = (),
) -> list[str]:
    """Arguments for a root that holds only these paths. `readable` gives each name its source."""
    mounts = {name: ("--ro-bind", source) for name, source in readable.items()}
    mounts |= {path: ("--bind", path) for path in writable} | {Path("/tmp"): ("--bind", tmp)}
    words = _ISOLATION.split()
    for name, (how, source) in sorted(mounts.items()):  # a folder before what is in it
        words += [how, str(source), str(name)]
    for name, target in links:
        words += ["--symlink", str(target), str(name)]
    return [*words, "--remount-ro", "/", "--chdir", str(cwd)]


@contextmanager
def _enter_bubblewrap(program: str, view: View) -> Iterator[list[str]]:
    readable = {path: path for path in view.readable}
    for name in view.readable if view.replaced else ():  # a folder may have two names
        real = name.resolve()
        for old in (old for old in view.replaced if old.is_relative_to(real)):
            readable[name / old.relative_to(real)] = _in_place_of(old, view)
    # What `.git` says is run by the next git command, outside the sandbox.
    if (git := view.worktree / ".git").exists() and not git.is_symlink():
        readable[git] = git
    (root_tmp := view.scratch / "root-tmp").mkdir()
    words = bwrap_arguments(readable, view.writable, root_tmp, view.worktree, view.aliases.items())
    with NamedTemporaryFile(prefix="impanel-", dir=view.scratch.parent) as info:
        with_info = ["/bin/sh", "-c", 'exec "$@" 9>"$0"', info.name, program, "--info-fd", "9"]
        try:
            yield [*with_info, *words, "--"]
        finally:
            # bubblewrap returns while a daemon may still write. Its first process ends last.
            if first := re.search(rb'"child-pid": (\d+)', info.read()):
                wait_for_end(int(first[1]))


def _in_place_of(old: Path, view: View) -> Path:
    """What to mount over installed code: the worktree's, or something that cannot be imported."""
    new = view.replaced[old]
    # Never a link: a mount would follow it out of the worktree.
    if new and new.resolve() == new and new.exists() and new.is_dir() == old.is_dir():
        return new
    if not old.is_dir():
        return Path(os.devnull)
    (removed := view.scratch / "removed").mkdir(exist_ok=True)
    (removed / "__init__.py").write_text(
        'raise ModuleNotFoundError(f"No module named {__name__!r}", name=__name__)\n'
    )
    return removed


@contextmanager
def _enter_landlock(view: View) -> Iterator[list[str]]:
    import py_landlock

    # Landlock only allows, so a folder that holds replaced code is allowed part by part.
    holders = {folder for old in view.replaced for folder in old.parents}
    split = [path for path in view.readable if path.resolve() in holders]
    parts = [part for path in split for part in paths.without(path.resolve(), view.replaced)]
    whole = [path for path in view.readable if path not in split]
    rules = {
        "library": str(Path(py_landlock.__file__).parents[1]),
        "parent": os.getpid(),
        "readable": [str(path) for path in (*whole, *(it for it in parts if not it.is_symlink()))],
        "listable": [str(path) for path in split],
        "writable": [str(path) for path in view.writable],
    }
    # In a file, since one argument holds only 128 KB.
    (rules_file := view.scratch / "rules.json").write_text(json.dumps(rules))
    with _set_aside(view.worktree / ".git"):
        # Isolated, since it starts unconfined and must import nothing from the worktree.
        yield [sys.executable, "-I", str(_LAUNCHER), str(rules_file)]


@contextmanager
def _set_aside(git: Path) -> Iterator[None]:
    """Move `.git` away for the run: git runs what it says, and Landlock cannot protect it."""
    with TemporaryDirectory(prefix=".impanel-", dir=git.parents[1]) as folder:
        kept = git.rename(Path(folder, "kept")) if os.path.lexists(git) else None
        try:
            yield
        finally:
            git.parent.chmod(git.parent.stat().st_mode | 0o700)
            if os.path.lexists(git):
                git.rename(Path(folder, "planted"))
            if kept:
                kept.rename(git)
