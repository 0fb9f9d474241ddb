"""A repository's review guidance: what its maintainers want jurors to be told."""

from dataclasses import dataclass, field
from typing import Annotated

from impanel.config import values
from impanel.config.keys import Key, KeyPath, Problems, array_of, read_table, table_of
from impanel.config.loading import parse_toml
from impanel.config.values import Globs, Strings, Text
from impanel.domain.findings import Severity

GUIDANCE_FILES = (".jury/policy.toml", "jury-policy.toml")


def _checklist(value: object, at: KeyPath) -> str:
    return "\n".join(values.strings(value, at))


def _severity(value: object, at: KeyPath) -> str:
    """Read a severity. It only goes into prompts, so a synonym such as "high" is accepted."""
    return (Severity.named(values.text(value, at)) or values.severity(value, at)).lower()


@dataclass(frozen=True)
class SeverityOverride:
    """Jurors are asked to give this severity to findings in matching files."""

    glob: Text
    severity: Annotated[str, Key(_severity)]


@dataclass(frozen=True)
class Guidance:
    """Text for the jurors' prompts. It never changes what blocks: `[[path]]` does that."""

    high_risk_paths: Globs = field(default_factory=list)  # to be read with more care
    focus_areas: Strings = field(default_factory=list)
    forbidden_output: Strings = field(default_factory=list)  # what jurors must not say or raise
    severity_overrides: Annotated[
        list[SeverityOverride], Key(array_of(table_of(SeverityOverride)))
    ] = field(default_factory=list)
    checklist: Annotated[str, Key(_checklist)] = ""
    doc_links: Strings = field(default_factory=list)  # named to jurors, never fetched


def parse_guidance(text: str, name: str, *, strict: bool = False) -> tuple[Guidance, list[str]]:
    problems = Problems()
    guidance = read_table(Guidance, parse_toml(text, name), KeyPath("", problems))
    problems.raise_errors(f"review guidance in {name}", strict=strict)
    return guidance, [f"{name}: {warning}" for warning in problems.warnings]
