"""Which of the machine's files a confined program may read. Whatever is not listed is hidden."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from glob import glob
from pathlib import Path

_SYSTEM = ("usr", "bin", "sbin", "lib*", "opt", "nix/store", "snap", "sys/devices/system/cpu")
# Not all of /etc: it also holds password hashes, host keys and the tokens of package indexes.
_ETC = """
    alternatives ld.so.* ld-musl-* passwd group nsswitch.conf hosts resolv.conf protocols services
    localtime timezone os-release mime.types ssl/certs ssl/cert.pem ssl/openssl.cnf ca-certificates
    crypto-policies pki/ca-trust pki/tls/certs pki/tls/cert.pem fonts java* perl python3*
    maven/logging maven/m2.conf
"""
# Beside a `bin` folder. Not `etc` or `share`, where tokens and keyrings are kept.
_BESIDE_BIN = ("lib", "lib64", "libexec", "include", "pyvenv.cfg")
# Toolchains' folders in the home folder: the variable that moves each, and its parts that hold
# no credentials.
_MANAGERS = {
    ".pyenv": ("PYENV_ROOT", "bin libexec plugins pyenv.d shims version versions"),
    ".rbenv": ("RBENV_ROOT", "bin libexec plugins rbenv.d shims version versions"),
    ".nvm": ("NVM_DIR", "alias nvm.sh versions"),
    ".volta": ("VOLTA_HOME", "bin tools"),
    ".asdf": ("ASDF_DATA_DIR", "bin installs lib plugins shims"),
    ".local/share/mise": ("MISE_DATA_DIR", "installs shims"),
    ".cargo": ("CARGO_HOME", "bin git registry"),
    ".rustup": ("RUSTUP_HOME", "settings.toml toolchains"),
    "go": ("GOPATH", "bin pkg/mod"),
    ".sdkman": ("SDKMAN_DIR", "candidates"),
    "": ("HOME", ".gem/ruby .local/lib .m2/repository .nuget/packages .tool-versions"),
}
_SYSTEM_PROGRAMS = ("/usr/bin", "/usr/sbin")  # thousands, all visible
_MOST_LINKS = 16


def home_of(env: Mapping[str, str]) -> Path:
    return Path(env.get("HOME") or Path.home()).absolute()


def system() -> list[Path]:
    patterns = (*_SYSTEM, *(f"etc/{name}" for name in _ETC.split()))
    return [Path(path) for pattern in patterns for path in glob(f"/{pattern}")]  # noqa: PTH207 - quicker


def home_toolchains(env: Mapping[str, str]) -> dict[Path, Path]:
    """The toolchain folders that exist, each under its usual place in a home folder."""
    places = {
        Path(usual, part): Path(env.get(variable) or home_of(env) / usual, part).absolute()
        for usual, (variable, parts) in _MANAGERS.items()
        for part in parts.split()
    }
    return {usual: actual for usual, actual in places.items() if os.path.exists(actual)}  # noqa: PTH110 - never raises


def installation(program: Path) -> Iterator[Path]:
    """What a program needs to run: each link on the way to it, and the folders it came with."""
    if not (os.access(program, os.X_OK) and program.is_file()):
        return
    for _ in range(_MOST_LINKS):
        yield program
        yield from beside(program.parent)
        # A package that npm installed finds the ones it needs beside itself.
        yield from [folder for folder in program.parents if folder.name == "node_modules"][-1:]
        if not program.is_symlink():
            return
        program = Path(os.path.normpath(program.parent.resolve() / program.readlink()))


def beside(folder: Path) -> Iterator[Path]:
    """The rest of the installation whose programs are in `folder`."""
    if folder.name != "bin":
        return
    prefix = folder.parent
    # A JDK, Go and a conda environment keep what they need in folders of many names.
    if any((prefix / mark).exists() for mark in ("lib/jrt-fs.jar", "pkg/tool", "conda-meta")):
        yield prefix
    parts = (folder, *(prefix / name for name in _BESIDE_BIN))
    yield from (part for part in parts if not part.is_symlink())  # a link could lead anywhere


def programs_in(folder: Path) -> Iterator[Path]:
    """A folder of programs, with the installations that its links lead to."""
    if not (os.access(folder, os.R_OK | os.X_OK) and folder.is_dir()):
        return
    yield from (folder, *beside(folder))
    is_system = cache(lambda place: os.path.realpath(place) in _SYSTEM_PROGRAMS)
    if not is_system(folder):
        for link in filter(Path.is_symlink, folder.iterdir()):
            if not is_system((folder / link.readlink()).parent):
                yield from installation(link)


def without(path: Path, holes: Collection[Path]) -> Iterator[Path]:
    """`path`, or as many of its parts as it takes to cover all of it but the holes."""
    real = path.resolve()
    if real in holes:
        return
    if any(real in hole.parents for hole in holes):
        for part in path.iterdir():
            # A link could lead back up, and what it leads to is not part of this folder.
            if not (part.is_symlink() and part.is_dir()):
                yield from without(part, holes)
    else:
        yield path


def visible(paths: Iterable[Path], private: Collection[Path]) -> list[Path]:
    """The fewest paths that cover `paths`, less any private folder that one of them is or holds.

    A link is listed with its target, since a program may reach it by either name.
    """
    holes = [folder.resolve() for folder in private]
    existing = [path for path in set(paths) if os.access(path, os.R_OK)]
    named = {name for path in existing for name in (path, path.resolve())} - {Path("/")}
    parts = {part for path in named for part in without(path, holes)}
    return sorted(path for path in parts if parts.isdisjoint(path.parents))
