"""How findings are put to a model: their claims, and the code that they cite."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from impanel.change import Shard, render
from impanel.domain.diff import FileChange
from impanel.domain.findings import Case, Finding, Origin, Stance, Vote
from impanel.jury.code import Code
from impanel.jury.related import RelatedCode
from impanel.jury.requests import joined, section

_CASES_IN_A_CALL = 8
_CHARACTERS_IN_A_CALL = 60_000  # of findings and diffs; one case may take more
_CITATION = re.compile(r"(?<![\w./-])([\w./-]{1,200}\.\w+):(\d{1,7})(?:-(\d{1,7}))?")
_MOST_CITATIONS = 3  # in one finding's evidence
_LONGEST_CITATION = 60  # lines


@dataclass
class CitedCode:
    """The code that is shown with findings, as far as the context mode allows."""

    code: Code
    beyond_diff: bool = False
    related: RelatedCode = field(default_factory=RelatedCode)  # what the reviewers were shown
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
        for places in (finding.at_each_place() for finding in findings):
            in_diff = any(self.code.file(it.file).shows(it, beyond_diff=False) for it in places)
            for finding in places:
                loose = bool(finding.quote.strip()) and finding.end_line is None
                if finding.heuristic or loose or not (in_diff and self.shows(finding)):
                    meant = [file for file in shard.files if _is_meant(file, finding)]
                    if meant or not finding.rule:
                        self._diffs.setdefault(finding, render(meant or shard.files))

    def keep_shard(self, findings: Iterable[Finding], shard: Shard) -> None:
        """Keep all that their author read, for findings that say what the change lacks."""
        for finding in findings:
            self._diffs[finding.at_each_place()[0]] = render(shard.files)

    def text_for(self, cases: Sequence[Case]) -> str:
        """The lines around every finding of the cases, and the diffs that were kept for them."""
        raised = [finding for case in cases for finding in case.findings]
        further = (each for finding in raised for each in self._cited_by(finding))
        findings = sorted((*raised, *further), key=lambda it: it.file)
        files = []
        for path, cited in groupby((it for it in findings if it.file), key=lambda it: it.file):
            lines = self.code.file(path).cited(list(cited), beyond_diff=self.beyond_diff)
            files.append(f"{path}\n{lines or '(cannot be shown here)'}")
        heading = "The cited code, with its line numbers; the change added + and removed -:"
        return joined(
            section(heading, "CODE", "\n\n".join(files)),
            section("The change, where that code is not enough:", "DIFF", self._diffs_for(cases)),
        )

    def context_for(self, cases: Sequence[Case]) -> str:
        """The related code that the cases' findings rest on."""
        text = self.related.behind([it for case in cases for it in case.findings]).text
        return section("Related code of the repository that the findings name:", "CONTEXT", text)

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

    def _cited_by(self, finding: Finding) -> Iterator[Finding]:
        """The finding at each `path:line` in its evidence, where that line may be shown."""
        for named, first, last in _CITATION.findall(finding.evidence)[:_MOST_CITATIONS]:
            known = (finding.file, *self.code.changed)  # jurors often leave out the folder
            longer = (it for it in known if it.endswith(f"/{named}"))
            path = named if self.code.file(named).exists else next(longer, named)
            end = min(int(last or first), int(first) + _LONGEST_CITATION)
            there = Finding(finding.severity, path, finding.claim, int(first), end)
            if self.shows(there):
                yield there

    def _diffs_for(self, cases: Sequence[Case]) -> str:
        diffs = (self._diffs.get(finding, "") for case in cases for finding in case.findings)
        return "".join(dict.fromkeys(diffs))


def _is_meant(file: FileChange, finding: Finding) -> bool:
    words, quoted = f"{finding.claim} {finding.evidence}", finding.quote.strip().partition("\n")[0]
    named = file.path == finding.file or file.path in words or (file.old_path or "\0") in words
    return named or (len(quoted) > 8 and any(quoted in hunk.body for hunk in file.hunks))


def files_of(cases: Iterable[Case]) -> set[str]:
    """The files that the cases are about. A case with no file gives an empty name."""
    return {it.file for case in cases for it in (case.representative, *case.findings)}


def headline(case: Case) -> str:
    return f"[{case.id}] {case.severity}, {case.representative.place}: {case.representative.claim}"


def described(case: Case, names: Mapping[str, str] | None = None) -> str:
    """Every claim of a case. With `names`, also who raised it and what the debate said of it."""
    first = case.representative
    lines = [headline(case), *_details(first.quote, first.evidence)]
    if all(finding.origin is Origin.PRE_EXISTING for finding in case.findings):
        lines.append("Said to be older than the change.")
    told = {(first.claim, first.evidence)}
    for other in case.other_claims:
        quote = "" if other.quote == first.quote else other.quote
        if (other.claim, other.evidence) in told:
            lines += [f"Also at: {other.place}", *_details(quote, "")]
        else:
            place = [] if other.place == first.place else [f"At: {other.place}"]
            lines += [f"Also claimed: {other.claim}", *place, *_details(quote, other.evidence)]
        told.add((other.claim, other.evidence))
    if names is not None:
        lines.append(f"Raised by: {', '.join(sorted(names[author] for author in case.authors))}")
        lines += sorted(f"{names[vote.juror]}, {_opinion(vote)}" for vote in case.votes)
    return "\n".join(lines)


def objections(case: Case) -> list[str]:
    """The votes that doubt a case or its severity, without their jurors' names."""
    doubting = (
        vote
        for vote in case.votes
        if vote.stance is not Stance.AGREE or vote.severity not in (None, case.severity)
    )
    return sorted(f"In the debate, {_opinion(vote)}" for vote in doubting)


def _opinion(vote: Vote) -> str:
    rating = f" as {vote.severity}" if vote.severity and vote.stance is Stance.AGREE else ""
    return f"{vote.stance}{rating}: {vote.reason}"


def _details(quote: str, evidence: str) -> list[str]:
    return [f"{name}: {text}" for name, text in (("Quote", quote), ("Evidence", evidence)) if text]
