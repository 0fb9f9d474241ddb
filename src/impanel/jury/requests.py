"""Building a request: trusted words outside the fences, everything else inside."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.resources import files
from itertools import groupby
from typing import Any

from impanel.change import PLACEHOLDER, Shard, render
from impanel.domain.calls import Request
from impanel.domain.diff import FileChange
from impanel.domain.findings import Case, Finding
from impanel.domain.phases import Phase
from impanel.jury.code import Code

_MOST_EVIDENCE = 20
_CASES_IN_A_CALL = 8
_CHARACTERS_IN_A_CALL = 60_000  # of findings and diffs; one case may take more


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


@dataclass
class CitedCode:
    """The code that is shown with findings, as far as the context mode allows."""

    code: Code
    beyond_diff: bool = False
    _diffs: dict[Finding, str] = field(default_factory=dict)

    def shows(self, finding: Finding) -> bool:
        """Whether a model may be shown the finding's own line."""
        return self.code.file(finding.file).shows(finding, beyond_diff=self.beyond_diff)

    def as_shown(self, case: Case) -> Case:
        """A case without the code that an analyser quotes and the context mode withholds."""
        first, *findings = (
            replace(it, quote="") if it.rule and not self.shows(it) else it
            for it in (case.representative, *case.findings)
        )
        return replace(case, representative=first, findings=tuple(findings))

    def keep_diffs(self, findings: Iterable[Finding], shard: Shard) -> None:
        """Keep a diff for each finding that cannot be judged from the lines around it.

        That is the diff of the files that it names or quotes, or else all that its author read.
        """
        for finding in findings:
            loose = bool(finding.quote.strip()) and finding.end_line is None
            if finding.heuristic or loose or not self.shows(finding):
                meant = [file for file in shard.files if _is_meant(file, finding)]
                if meant or not finding.rule:
                    self._diffs.setdefault(finding, render(meant or shard.files))

    def text_for(self, cases: Sequence[Case]) -> str:
        """The lines around every finding of the cases, and the diffs that were kept for them."""
        findings = sorted((it for case in cases for it in case.findings), key=lambda it: it.file)
        files = []
        for path, cited in groupby((it for it in findings if it.file), key=lambda it: it.file):
            lines = self.code.file(path).cited(list(cited), beyond_diff=self.beyond_diff)
            files.append(f"{path}\n{lines or '(cannot be shown here)'}")
        heading = "The cited code, with its line numbers; the change added + and removed -:"
        return joined(
            section(heading, "CODE", "\n\n".join(files)),
            section("The change, where that code is not enough:", "DIFF", self._diffs_for(cases)),
        )

    def batches(self, cases: Sequence[Case]) -> Iterator[Sequence[Case]]:
        """The cases for each call. Those of one file stay together, so its code is sent once."""
        batch: list[Case] = []
        for case in sorted(cases, key=lambda case: case.representative.file):
            more = [*batch, case]
            size = sum(len(described(each)) for each in more)
            if (diffs := self._diffs_for(more)) != self._diffs_for(batch):  # else it is shared
                size += len(diffs)
            if batch and (len(more) > _CASES_IN_A_CALL or size > _CHARACTERS_IN_A_CALL):
                yield batch
                more = [case]
            batch = more
        if batch:
            yield batch

    def _diffs_for(self, cases: Sequence[Case]) -> str:
        diffs = (self._diffs.get(finding, "") for case in cases for finding in case.findings)
        return "".join(dict.fromkeys(diffs))


def _is_meant(file: FileChange, finding: Finding) -> bool:
    words, quoted = f"{finding.claim} {finding.evidence}", finding.quote.strip().partition("\n")[0]
    named = file.path == finding.file or file.path in words or (file.old_path or "\0") in words
    return named or (len(quoted) > 8 and any(quoted in hunk.body for hunk in file.hunks))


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
