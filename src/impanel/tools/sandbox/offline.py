"""The settings with which package managers work from the user's caches, with no network."""

import json
import os
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from impanel.tools.sandbox import paths
from impanel.tools.sandbox.view import View

CARGO_TARGET = "cargo"  # in the cache
_VARIABLES = {
    "UV_NO_SYNC": "1",  # the environment is lent read-only
    "UV_OFFLINE": "1",
    "PIP_NO_INDEX": "1",
    "npm_config_offline": "true",
    "npm_config_update_notifier": "false",
    "GIT_CONFIG_NOSYSTEM": "1",  # under Landlock it is there, and cannot be read
    "CARGO_NET_OFFLINE": "true",
    "RUSTUP_AUTO_INSTALL": "0",
    "GOPROXY": "off",
    "GOSUMDB": "off",
    "GOTOOLCHAIN": "local",
}
_MAVEN_LOGGING = Path("/etc/maven/logging")
_MAVEN_SETTINGS = "<settings><offline>true</offline></settings>\n"
# Maven would refuse a file that came through a mirror, since the user's settings are hidden.
_ANY_MIRROR = "-Daether.enhancedLocalRepository.trackingFilename=none"


def offline(view: View, user: Mapping[str, str], cache: Path) -> View:
    """The view with those settings, and with the build tools' caches in `cache`."""
    go = _go_settings(user)
    flags = [it for it in go.get("GOFLAGS", "").split() if it.startswith(("-mod=", "-tags="))]
    java = f"-Duser.home={view.env['HOME']} -Djava.io.tmpdir={view.env['TMPDIR']}"
    env = {**view.env, **_VARIABLES, "MAVEN_OPTS": f"{java} {_ANY_MIRROR}"}
    env |= {"CARGO_TARGET_DIR": str(cache / CARGO_TARGET), "GOCACHE": str(cache / "go")}
    env["GOFLAGS"] = " ".join([*flags, "-count=1"])  # a test runs, though it passed before
    env |= {name: go[name] for name in ("CGO_ENABLED", "GOEXPERIMENT") if name in go}
    readable = view.readable
    workspace = go.get("GOPATH", "").partition(os.pathsep)[0] or paths.home_of(user) / "go"
    modules = Path(go.get("GOMODCACHE") or Path(workspace, "pkg/mod"))
    if modules.is_absolute() and os.access(modules / "cache", os.R_OK):
        env["GOMODCACHE"] = str(modules)
        readable = paths.visible([*readable, modules], [paths.home_of(user), *view.checkouts])
    home = {**view.home, Path(".m2/settings.xml"): _MAVEN_SETTINGS}
    if _MAVEN_LOGGING.exists():  # the settings beside it may hold passwords, and are hidden
        home[Path(".m2/conf/logging")] = _MAVEN_LOGGING
        env["MAVEN_OPTS"] += f" -Dmaven.conf={view.env['HOME']}/.m2/conf"
    if mirrors := _cargo_mirrors(user):
        home[Path(".cargo/config.toml")] = mirrors
    return replace(view, env=env, readable=readable, home=home, caches=[cache])


def _go_settings(user: Mapping[str, str]) -> dict[str, str]:
    """The user's variables, over what `go env -w` has stored."""
    folder = Path(user.get("XDG_CONFIG_HOME") or paths.home_of(user) / ".config")
    lines = []
    with suppress(OSError):
        lines = Path(user.get("GOENV") or folder / "go/env").read_text(errors="replace").split("\n")
    return dict(line.partition("=")[::2] for line in lines) | dict(user)


def _cargo_mirrors(user: Mapping[str, str]) -> str:
    """The mirrors in cargo's settings, by whose addresses its cache is arranged. No credentials."""
    folder = Path(user.get("CARGO_HOME") or paths.home_of(user) / ".cargo")
    try:
        settings = tomllib.loads((folder / "config.toml").read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return ""
    return "".join(
        f"{table}.{json.dumps(name)}.{key} = {json.dumps(value)}\n"
        for table in ("source", "registries")
        for name, keys in settings.get(table, {}).items()
        for key, value in keys.items()
        if key in ("replace-with", "registry", "index") and {"@", "?"}.isdisjoint(value)
    )
