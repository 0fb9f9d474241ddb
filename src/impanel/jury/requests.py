"""Building a request: trusted words outside the fences, everything else inside."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from impanel.change import PLACEHOLDER
from impanel.domain.calls import Request
from impanel.domain.findings import Finding
from impanel.domain.phases import Phase

_MOST_EVIDENCE = 20


@cache
def prompt(name: str, package: str = "impanel.jury") -> str:
    """The text of `prompts/NAME.md` in a package."""
    text = (files(package) / "prompts" / f"{name}.md").read_text("utf-8")
    return text.strip().replace("{placeholder}", PLACEHOLDER)


def fence(name: str, text: str) -> str:
    """Enclose untrusted text. The tag is its hash, so the text cannot hold it and it is stable."""
    tag = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
    return f"<<<{name} {tag}\n{text.removesuffix(chr(10))}\n{tag}>>>"


def section(heading: str, name: str, text: str) -> str:
    return f"{heading}\n{fence(name, text)}" if text.strip() else ""


def joined(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)


@dataclass(frozen=True)
class PromptBuilder:
    """Builds each phase's request around what jurors are always told, all of it redacted."""

    guidance: str = ""  # the maintainers' own words, so trusted
    claims: str = ""  # the title and description
    toolchain: str = ""
    beyond_diff: bool = False  # whether code outside the diff may be shown

    def request(
        self, phase: Phase, material: str, schema: Mapping[str, Any], ids: Iterable[str] = ()
    ) -> Request:
        guidance = f"The project's maintainers ask:\n{self.guidance}" if self.guidance else ""
        tools = "Use the tools to check a doubt before you answer." if self.beyond_diff else ""
        system = joined(prompt("system"), tools, guidance)
        background = joined(
            section("The project's toolchain:", "TOOLCHAIN", self.toolchain),
            section("The author's account of the change, unverified:", "CLAIMS", self.claims),
        )
        instruction = prompt(phase).replace("{ids}", ", ".join(ids))
        return Request(phase, system, joined(background, material), instruction, schema)


def review_material(diff: str, context: str, evidence: Sequence[Finding], guidance: str) -> str:
    known = (f"{f.place} {f.severity}: {f.claim}" for f in evidence[:_MOST_EVIDENCE])
    return joined(
        f"For these files the project's maintainers ask:\n{guidance}" if guidance else "",
        section("Related code of the repository, as it is after the change:", "CONTEXT", context),
        section("The change, or one part of it:", "DIFF", diff),
        section("Analysers have reported this; do not repeat it:", "ANALYSERS", "\n".join(known)),
    )
