"""Hiding the user's files from Codex, which keeps some tools whatever it is told."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from impanel.domain.calls import CallFailure
from impanel.domain.foreign import table
from impanel.jurors.agents.codex import codex_home
from impanel.jurors.agents.program import Environment, SignIn, pick
from impanel.tools.sandbox import NoSandbox, paths
from impanel.tools.sandbox.backends import bwrap_arguments, find_bubblewrap


def confine(command: str, sign_in: SignIn) -> Callable[[Path, Path], list[str]]:
    """Plan Codex's sandbox. Raises `NoSandbox` if there is none, or if it would break sign-in."""
    env, settings = sign_in.variables, sign_in.settings
    program = _find(command, env)
    if not program.exists():
        raise CallFailure(f"{command} was not found; install it, or correct `command`")
    if not _is_codex_itself(program):
        raise NoSandbox(f"{command} is a wrapper, whose needs are unknown")
    name = str(settings.get("model_provider"))
    in_keyring = settings.get("cli_auth_credentials_store") in ("keyring", "auto")
    if in_keyring or "bedrock" in name or table(settings, f"model_providers.{name}", "auth"):
        raise NoSandbox("its way of signing in needs other files or programs")
    find_bubblewrap(env)
    # The real folder and not a copy: a token that is refreshed elsewhere signs the user out.
    state = codex_home(env).absolute()
    wanted = [
        *paths.system(),
        *paths.installation(program),
        *paths.installation(_find("node", env)),
    ]
    wanted += (Path(file).absolute() for file in pick(env, "SSL_CERT_*", "*_CA_*").values())
    readable = paths.visible(wanted, private=[paths.home_of(env), Path.cwd()])

    def sandbox(folder: Path, cwd: Path) -> list[str]:
        state.mkdir(mode=0o700, parents=True, exist_ok=True)
        (tmp := folder / "root-tmp").mkdir()
        mounts = bwrap_arguments({path: path for path in readable}, [state, folder], tmp, cwd)
        return [str(_find("bwrap", env)), *mounts, "--share-net", "--"]

    return sandbox


def _find(command: str, env: Environment) -> Path:
    return Path(shutil.which(command, path=env.get("PATH")) or command).absolute()


def _is_codex_itself(program: Path) -> bool:
    """Whether this is the Codex binary or npm's launcher, rather than a version manager's shim."""
    real = program.resolve()
    if real.name == "codex.js":
        return True
    if not (real.name.startswith("codex") and os.access(real, os.R_OK) and real.is_file()):
        return False
    with real.open("rb") as file:
        return file.read(4) == b"\x7fELF"
