"""What every phase needs, and the one way in which it asks a juror."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from impanel.change import Shard, render
from impanel.config import JuryConfig
from impanel.domain.calls import CallFailure, Phase, Request
from impanel.domain.diff import FileChange
from impanel.domain.findings import Case, Finding
from impanel.domain.review import Statement
from impanel.jury.caller import ModelCaller
from impanel.jury.code import Code
from impanel.jury.member import Member
from impanel.jury.requests import PromptBuilder, cited_code, described, joined, section

T = TypeVar("T")

CASES_IN_A_CALL = 8
_CHARACTERS_IN_A_CALL = 60_000  # of findings and diffs; one case may take more


@dataclass
class Session:
    config: JuryConfig
    clerk: ModelCaller
    briefing: PromptBuilder
    code: Code
    seed: int
    statements: list[Statement] = field(default_factory=list)
    _diffs: dict[Finding, str] = field(default_factory=dict)

    def record(self, statement: Statement) -> Statement:
        self.statements.append(statement)
        self.clerk.observe(statement)
        return statement

    def transcript(self) -> tuple[Statement, ...]:
        """In an order that does not depend on who was quickest."""
        names = [agent.name for agent in self.config.agents]

        def order(said: Statement) -> tuple[int, int, int, str]:
            return list(Phase).index(said.phase), said.round, names.index(said.juror), repr(said)

        return tuple(sorted(self.statements, key=order))

    async def hear(
        self,
        member: Member,
        request: Request,
        read: Callable[[str], Statement],
        deadline: float,
        round: int = 1,
    ) -> Statement:
        """What the member says, or a statement that holds why it failed."""
        try:
            said = await self.clerk.ask(member, request, read, deadline)
        except CallFailure as failure:
            said = Statement(
                member.name, request.phase, round, error=str(failure), failure=failure.kind
            )
        return self.record(said)

    def could_block(self, finding: Finding) -> bool:
        """Whether a finding with no place has a failing severity in any file that it may mean."""
        paths = (finding.file, *self.code.changed)
        return any(finding.severity in self.config.failing(path) for path in paths)

    def shows(self, finding: Finding) -> bool:
        """Whether a model may be shown the finding's own line."""
        return self.code.file(finding.file).shows(finding, beyond_diff=self.briefing.beyond_diff)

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

    def code_for(self, batch: Sequence[Case]) -> str:
        """The code on which each finding of these cases rests."""
        return joined(
            cited_code(batch, self.code, beyond_diff=self.briefing.beyond_diff),
            section("The change, where that code is not enough:", "DIFF", self._diffs_for(batch)),
        )

    def batches(self, cases: Sequence[Case]) -> Iterator[Sequence[Case]]:
        """The cases for each call. Those of one file stay together, so its code is sent once."""
        batch: list[Case] = []
        for case in sorted(cases, key=lambda case: case.representative.file):
            more = [*batch, case]
            diffs = self._diffs_for(more)
            size = sum(len(described(each)) for each in more)
            size += (
                len(diffs) if diffs != self._diffs_for(batch) else 0
            )  # a shared one is sent once
            if batch and (len(more) > CASES_IN_A_CALL or size > _CHARACTERS_IN_A_CALL):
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
