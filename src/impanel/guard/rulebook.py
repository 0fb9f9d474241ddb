"""The rules in force in a folder, cached by their sources' hash: compiling them takes long."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from impanel.gate import Rules
from impanel.guard.folders import (
    Environment,
    config_folder,
    open_private,
    prune,
    state_folder,
    workspace_of,
)

INTENT_VARIABLE = "IMPANEL_INTENT"
_POLICY_FILES = (".github/intent-policy.json", ".github/objective-mapping.json")
_MOST_BYTES = 1_000_001  # one more than a settings file may have


class Rulebook(NamedTuple):
    rules: Rules = Rules(allow_unsafe=True)
    hosts: tuple[str, ...] = ()
    servers: tuple[str, ...] = ()
    profile_file: str = ""
    note: str = ""  # what of the project's file was left out, and why


class Sources(NamedTuple):
    """All that the rules depend on. A file that does not exist has no entry in `contents`."""

    root: Path
    user: Path
    projects: list[Path]  # the nearest first
    intent: str
    intent_file: Path | None
    contents: dict[Path, bytes]
    org: str = ""

    @property
    def paths(self) -> list[Path]:
        return [self.user, *self.projects, *filter(None, [self.intent_file])]


def find_sources(folder: Path, env: Environment, org: str = "") -> Sources:
    root, intent = workspace_of(folder, env), env.get(INTENT_VARIABLE, "").strip()
    folders = [each for each in (folder, *folder.parents) if each.is_relative_to(root)]
    is_path = intent.endswith(".json") or intent.startswith(("/", ".", "~"))
    sources = Sources(
        root=root,
        user=config_folder(env) / "jury.toml",
        projects=[each / "jury.toml" for each in folders],
        intent=intent,
        intent_file=folder / Path(intent).expanduser() if is_path else None,
        contents={},
        org=org,
    )
    for path in (*sources.paths, *(root / name for name in _POLICY_FILES if intent)):
        if path.is_file():
            with path.open("rb") as file:
                sources.contents[path] = file.read(_MOST_BYTES)
    return sources


def rulebook_of(sources: Sources, env: Environment) -> Rulebook:
    if not sources.contents and not sources.intent:
        return Rulebook()
    cached = state_folder(env) / "rules" / _key(sources, env)
    with suppress(OSError, ValueError, TypeError):  # missing or damaged: compiled anew
        return _from_json(cached.read_bytes())
    from impanel.guard.compiling import compile_rules

    book = compile_rules(sources, env)
    draft = cached.with_suffix(f".{os.getpid()}")
    with os.fdopen(open_private(draft, os.O_WRONLY | os.O_TRUNC), "w") as file:
        json.dump([book.rules.to_json(), *book[1:]], file)
    draft.replace(cached)
    prune(cached.parent)
    return book


def _from_json(data: bytes) -> Rulebook:
    match json.loads(data):
        case [str(rules), list(hosts), list(servers), str(profile_file), str(note)]:
            if all(isinstance(name, str) for name in (*hosts, *servers)):
                lists = tuple(hosts), tuple(servers)
                return Rulebook(Rules.from_json(rules), *lists, profile_file, note)
    raise ValueError("these are not compiled rules")


def _key(sources: Sources, env: Environment) -> str:
    trusted = sorted(path.name for path in config_folder(env).glob("trusted/*"))
    release = Path(__file__).with_name("compiling.py").stat().st_mtime_ns
    facts = (sources, trusted, env.get("JURY_TRUST_PROJECT_CONFIG"), release)
    return hashlib.sha256(ascii(facts).encode()).hexdigest()
