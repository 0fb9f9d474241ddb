"""Putting a request together: trusted words outside the fences, everything else inside."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import groupby

from impanel.change import PLACEHOLDER
from impanel.domain.calls import Phase, Request
from impanel.domain.findings import Case, Finding
from impanel.jury.answers import SCHEMAS
from impanel.jury.code import Code

_MOST_EVIDENCE = 20


@cache
def prompt(name: str) -> str:
    return (files("impanel.jury") / "prompts" / f"{name}.md").read_text("utf-8").strip()


def fence(name: str, text: str) -> str:
    """The tag is a hash of the text, so the text cannot hold it, and the request stays stable."""
    tag = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
    return f"<<<{name} {tag}\n{text.removesuffix(chr(10))}\n{tag}>>>"


def section(heading: str, name: str, text: str) -> str:
    return f"{heading}\n{fence(name, text)}" if text.strip() else ""


def joined(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)


@dataclass(frozen=True)
class PromptBuilder:
    """What jurors are told in every phase. All of it is redacted."""

    guidance: str = ""  # the maintainers' own words, so trusted
    claims: str = ""  # the title and description
    toolchain: str = ""
    beyond_diff: bool = False  # whether code outside the diff may be shown

    def request(self, phase: Phase, material: str, ids: Iterable[str] = ()) -> Request:
        guidance = f"The project's maintainers ask:\n{self.guidance}" if self.guidance else ""
        tools = "Use the tools to check a doubt before you answer." if self.beyond_diff else ""
        system = joined(prompt("system").replace("{placeholder}", PLACEHOLDER), tools, guidance)
        background = joined(
            section("The project's toolchain:", "TOOLCHAIN", self.toolchain),
            section("The author's account of the change, unverified:", "CLAIMS", self.claims),
        )
        instruction = prompt(phase).replace("{ids}", ", ".join(ids))
        return Request(phase, system, joined(background, material), instruction, SCHEMAS[phase])


def review_material(diff: str, context: str, evidence: Sequence[Finding], guidance: str) -> str:
    known = (f"{f.place} {f.severity}: {f.claim}" for f in evidence[:_MOST_EVIDENCE])
    return joined(
        f"For these files the project's maintainers ask:\n{guidance}" if guidance else "",
        section("Related code of the repository, as it is after the change:", "CONTEXT", context),
        section("The change, or one part of it:", "DIFF", diff),
        section("Analysers have reported this; do not repeat it:", "ANALYSERS", "\n".join(known)),
    )


def cited_code(cases: Sequence[Case], code: Code, *, beyond_diff: bool) -> str:
    """The lines around every finding of the cases, not only around those that speak for them."""
    findings = sorted((it for case in cases for it in case.findings), key=lambda it: it.file)
    shown = (
        f"{path}\n"
        + (code.file(path).cited(list(cited), beyond_diff=beyond_diff) or "(cannot be shown here)")
        for path, cited in groupby(findings, key=lambda finding: finding.file)
        if path
    )
    heading = "The cited code, with its line numbers; the change added + and removed -:"
    return section(heading, "CODE", "\n\n".join(shown))


def headline(case: Case) -> str:
    return f"[{case.id}] {case.severity}, {case.representative.place}: {case.representative.claim}"


def described(case: Case, names: Mapping[str, str] | None = None) -> str:
    """Every claim of a case. With `names`, also who raised it and what the debate said of it."""
    first = case.representative
    lines = [headline(case), *_details(first.quote, first.evidence)]
    for other in case.other_claims:
        quote = "" if other.quote == first.quote else other.quote
        place = [] if other.place == first.place else [f"At: {other.place}"]
        lines += [f"Also claimed: {other.claim}", *place, *_details(quote, other.evidence)]
    if names is not None:
        lines.append(f"Raised by: {', '.join(sorted(names[author] for author in case.authors))}")
        lines += sorted(f"{names[v.juror]}, {v.stance}: {v.reason}" for v in case.votes)
    return "\n".join(lines)


def _details(quote: str, evidence: str) -> list[str]:
    return [f"{name}: {text}" for name, text in (("Quote", quote), ("Evidence", evidence)) if text]
