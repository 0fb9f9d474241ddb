"""Building a request: trusted words outside the fences, everything else inside."""

import hashlib
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from impanel.change import PLACEHOLDER
from impanel.domain.calls import Request
from impanel.domain.findings import Finding
from impanel.domain.phases import Phase

_MOST_EVIDENCE = 20
_USE_TOOLS = "Use the tools to check a doubt before you answer."
_TASKS = {Phase.REVIEW: "raise", Phase.DEBATE: "judge", Phase.VERIFY: "judge"}
_NAMES_ISSUE = re.compile(r"#\d|\bissue\b", re.IGNORECASE)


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


def with_advice(instruction: str, *advice: str) -> str:
    """An instruction with more paragraphs, which go before the form of the answer."""
    task, gap, form = instruction.partition("\n\nAnswer with")
    return joined(task, *advice) + gap + form


def in_language(language: str) -> str:
    return prompt("language").replace("{language}", language) if language else ""


def offers_tools(phase: Phase) -> bool:
    """The verdict sums up settled findings, so it has nothing to look up."""
    return phase is not Phase.VERDICT


def may_rest_on_issue(finding: Finding) -> bool:
    """Whether a finding may say that the change does not do what its issue asks."""
    names_issue = _NAMES_ISSUE.search(f"{finding.claim} {finding.evidence}")
    return not finding.rule and bool(names_issue or not finding.line)


@dataclass(frozen=True)
class PromptBuilder:
    """Builds each phase's request around what jurors are always told, all of it redacted."""

    guidance: str = ""  # the maintainers' own words, so trusted
    rules: Callable[[Collection[str]], str] = lambda paths: ""  # theirs too, for these files
    claims: str = ""  # the title, the description and the commit messages
    requirement: str = ""  # the issues that the change closes
    toolchain: str = ""
    language: str = ""
    beyond_diff: bool = False  # whether code outside the diff may be shown
    partial: bool = False  # whether a call sees less than the whole change
    filtered: bool = False  # whether some changed files are excluded

    @property
    def diff_heading(self) -> str:
        if self.partial:
            return "One part of the change:"
        return "The whole change, except excluded files:" if self.filtered else "The whole change:"

    def request(
        self,
        phase: Phase,
        material: str,
        schema: Mapping[str, Any],
        ids: Iterable[str] = (),
        paths: Collection[str] = (),
    ) -> Request:
        """The request for a call about the files in `paths`; with none, about the whole change."""
        tools = _USE_TOOLS if self.beyond_diff and offers_tools(phase) else ""
        language = in_language(self.language)
        system = joined(prompt("system"), tools, language, self.from_maintainers(paths))
        background = joined(
            section("The project's toolchain:", "TOOLCHAIN", self.toolchain),
            section("The author's account of the change, unverified:", "CLAIMS", self.claims),
            section("The issue that it claims to close, unverified:", "ISSUE", self.requirement),
        )
        task = prompt(phase).replace("{ids}", ", ".join(ids))
        instruction = with_advice(task, *self._advice(phase, paths))
        return Request(phase, system, joined(background, material), instruction, schema)

    def from_maintainers(self, paths: Collection[str]) -> str:
        """The guidance, and the rules for these files."""
        rules = self.rules(paths)
        return joined(
            self.guidance and f"The project's maintainers ask of reviews:\n{self.guidance}",
            rules and f"{prompt('rules')}\n{rules}",
        )

    def _advice(self, phase: Phase, paths: Collection[str]) -> Iterator[str]:
        """How to raise or judge a finding that rests on a rule or on the issue, if any."""
        if (task := _TASKS.get(phase)) is None:
            return
        if self.rules(paths):
            yield prompt(f"rules-{task}")
        if self.requirement:
            yield prompt(f"requirement-{task}")
            yield prompt("requirement-part") if self.partial else ""


def review_material(heading: str, diff: str, context: str, evidence: Sequence[Finding]) -> str:
    known = (f"{f.place} {f.severity}: {f.claim}" for f in evidence[:_MOST_EVIDENCE])
    return joined(
        section("Related code of the repository, as it is after the change:", "CONTEXT", context),
        section(heading, "DIFF", diff),
        section("Analysers have reported this; do not repeat it:", "ANALYSERS", "\n".join(known)),
    )
