"""Compiling settings files into a rulebook. Slow to import, so loaded only on a change."""

from pathlib import Path
from typing import Any

from impanel.config import JuryConfig, TrustRequest
from impanel.config.loading import parse, parse_toml
from impanel.config.tightening import tighten
from impanel.config.trust import reasons_for_trust, require_trust
from impanel.domain.errors import ConfigError
from impanel.domain.text import settings_text
from impanel.gate import Rules
from impanel.git import Repository
from impanel.governance import (
    IntentRecord,
    RepositoryContext,
    SafetyProfile,
    find_intent_policy,
    govern,
    problems_of,
)
from impanel.governance.validation import parse_json_object
from impanel.guard.folders import Environment
from impanel.guard.rulebook import INTENT_VARIABLE, Rulebook, Sources


def compile_rules(sources: Sources, env: Environment) -> Rulebook:
    """Compile the rules. An untrusted project's file only tightens; an unreadable one raises."""
    user, _ = _config(sources, sources.user)
    path = next((path for path in sources.projects if path in sources.contents), sources.user)
    project, tables = _config(sources, path)
    profile, lists, note = project.safety or user.safety, [user.guard, project.guard], ""
    if path != sources.user:
        reasons = tuple(reasons_for_trust(project, user.safety))
        try:
            require_trust(TrustRequest(path, _text(sources, path) or "", reasons), None, env)
        except ConfigError:
            profile, lists = tighten(user, tables).safety, [user.guard]
            note = f"{path} can only tighten the guard until a person runs `impanel trust`"
    files = [each for each, config in ((sources.user, user), (path, project)) if config.safety]
    return Rulebook(
        rules=_rules(sources, profile),
        hosts=tuple(host for each in lists for host in each.trusted_hosts),
        servers=tuple(name for each in lists for name in each.trusted_mcp_servers),
        profile_file=" or ".join(map(str, dict.fromkeys(files))),
        note=note,
    )


def find_org(folder: Path, env: Environment) -> str:
    from impanel.forges.location import owner_of

    return owner_of(Repository.containing(folder), env=env) or ""


def _text(sources: Sources, path: Path) -> str | None:
    return settings_text(sources.contents[path], str(path)) if path in sources.contents else None


def _config(sources: Sources, path: Path) -> tuple[JuryConfig, dict[str, Any]]:
    """Read only [safety] and [guard], so a mistake elsewhere in the file stops no agent."""
    try:
        tables = parse_toml(_text(sources, path) or "", str(path))
        tables = {name: tables[name] for name in ("safety", "guard") if name in tables}
        config, problems = parse(tables, needs_agents=False)
        problems.raise_errors(f"configuration in {path}")
    except ConfigError as error:
        raise ConfigError(f"{error}\nFix that file in an editor, or move it away") from None
    return config, tables


def _rules(sources: Sources, profile: SafetyProfile | None) -> Rules:
    policy = find_intent_policy(lambda name: _text(sources, sources.root / name))
    intent, labels = None, []
    try:
        if sources.intent_file or sources.intent.startswith("{"):
            text = _text(sources, sources.intent_file) if sources.intent_file else sources.intent
            if text is None:
                raise ValueError(f"{sources.intent_file} is not a file")
            intent = IntentRecord.model_validate(parse_json_object(text))
        elif sources.intent:
            labels = [label.strip() for label in sources.intent.split(",")]
    except ValueError as error:
        problems = "; ".join(problems_of(error))
        raise ConfigError(f"{INTENT_VARIABLE}: {problems}; fix or unset it") from None
    governance = govern(
        project=profile,
        intent=intent,
        labels=labels,
        intent_policy=policy,
        repository=RepositoryContext(org=sources.org),
    )
    return governance.rules("guarded")
