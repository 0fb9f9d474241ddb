"""Rust: `cargo test`, on one file in a crate's tests/."""

import re
import shlex
from pathlib import PurePosixPath

from impanel.proofs.languages.common import (
    ROOT,
    Example,
    Language,
    NoRunner,
    Project,
    Runner,
    inside,
    shows,
    unused,
)

_FLAGS = {"tests": "--test", "benches": "--bench"}
_FEATURE = re.compile(r'^[ \t]*#!?\[cfg\((?!.*not\().*?feature *= *"([\w-]+)"', re.MULTILINE)
_PASSING = "#[test]\nfn control() {}\n"


def _runner(path: PurePosixPath, content: str, project: Project) -> Runner:
    crate = project.nearest(path, "Cargo.toml") or ROOT
    manifest = project.text(crate / "Cargo.toml")
    if not shows(r"^[ \t]*\[package\]", manifest):
        raise NoRunner("put the file in a crate's tests/, beside a Cargo.toml that has a [package]")
    if path.parent not in (place := crate / _folder(manifest), crate / "benches"):
        raise NoRunner(f"cargo would not find this file: put it directly in {place}/")
    target = f"{_FLAGS[path.parent.name]}={shlex.quote(path.stem)}"
    features = "".join(f" --features={it}" for it in dict.fromkeys(_FEATURE.findall(content)))
    command = f"cargo test --offline --quiet {target}{features}"
    return Runner(
        "cargo test",
        inside(crate, command),
        "install Rust, and run `cargo fetch`",
        control=_PASSING,
        build=inside(crate, f"{command} --no-run"),
        passed=r"^test result: ok\. [1-9]",
        if_empty="write a #[test] function that is not ignored",
        broken=(
            (
                r"^error: (?:no matching package|failed to (?:download|load source|get `))"
                r"|^(?:note: |As a reminder, you're using )offline mode",
                "a crate is not on this machine: run `cargo fetch`",
            ),
            (
                r"^error: (?:rustup could not|rustc \S+ is not supported|.* requires rustc)"
                r"|^info: syncing channel",
                "the Rust version that the project needs is not installed: install it with rustup",
            ),
        ),
    )


def _folder(manifest: str) -> str:
    """Where cargo finds a new file. It also runs the tests of a file in benches/."""
    return "benches" if shows(r"^[ \t]*autotests *= *false", manifest) else "tests"


def _example(source: PurePosixPath, _: PurePosixPath | None, project: Project) -> Example:
    crate = project.nearest(source, "Cargo.toml") or ROOT
    return Example(
        unused(project, crate / _folder(project.text(crate / "Cargo.toml")), "{}.rs"),
        _PASSING,
        "Write #[test] functions. The file is a crate of its own, so it can use only public items, "
        'or run a program at env!("CARGO_BIN_EXE_name"). Ask for a feature with '
        '#![cfg(feature = "name")].',
    )


LANGUAGE = Language("Rust", ("rs",), ("Cargo.toml",), r"(?:^|/)tests/[^/]+\.rs$", _runner, _example)
