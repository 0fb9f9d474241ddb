"""Jurors that follow a script, so that anyone can watch a debate. No model is involved."""

import asyncio
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from impanel.domain.calls import Answer, Request, Usage
from impanel.domain.phases import Phase
from impanel.domain.review import Seat
from impanel.jurors.juror import RunTool

PARTS = 3


@dataclass(frozen=True)
class Cue:
    """What is said of an added line that matches `pattern`, and by which parts."""

    pattern: str
    parts: tuple[int, ...]
    severity: str
    claim: str
    evidence: str
    fix: str = ""  # a template over the pattern's groups
    rebuttal: str = ""  # set for the false alarm that the debate is there to catch


CUES = (
    Cue(
        r"""(.*execute\()f"(.*)'\{(\w+)\}'(.*)"(\).*)""",
        parts=(0, 1, 2),
        severity="critical",
        claim="A caller's value is formatted into the SQL text",
        evidence="With the value ' OR '1'='1 the query returns every row.",
        fix=r'\1"\2?\4", (\3,)\5',
    ),
    Cue(
        r"(.*\w+\[)(len\(\w+\))(\].*)",
        parts=(0, 2),
        severity="major",
        claim="The index is one past the end of the list",
        evidence="A list of three items has no index 3, so every call raises IndexError.",
        fix=r"\1-1\3",
    ),
    Cue(
        r"except( Exception)?:",
        parts=(1,),
        severity="major",
        claim="Every failure is caught, and the code goes on as if there had been none",
        evidence="When the call in the try block raises, the lines after it still run.",
    ),
    Cue(
        r".* / len\((\w+)\) if \1 else .*",
        parts=(2,),
        severity="major",
        claim="An empty list is divided by zero",
        evidence="len() is 0 for an empty list.",
        rebuttal="The condition on the same line skips the division for an empty list.",
    ),
)


@dataclass(frozen=True)
class ScriptedJuror:
    seat: Seat
    part: int
    pause: float = 0.0  # seconds for each answer, so that a person can follow
    provider: str = "script"
    concurrency: int = 64

    def worst_case(self, request: Request) -> Decimal:
        return Decimal(0)

    async def ask(self, request: Request, run_tool: RunTool) -> Answer:
        await asyncio.sleep(self.pause * (1 + self.part / 2))
        return Answer(json.dumps(self._answer(request)), Usage(usd=Decimal(0)))

    async def close(self) -> None:
        pass

    def _answer(self, request: Request) -> dict[str, Any]:
        if request.phase is Phase.REVIEW:
            return {"findings": list(self._findings(request.material))}
        heard = [
            (case_id, cue)
            for case_id, line in re.findall(r"^\[(F\d+)\] (.*)", request.material, re.MULTILINE)
            for cue in CUES
            if line.endswith(cue.claim)
        ]
        if request.phase is Phase.DEBATE:
            return {"votes": [_opinion(*each, "stance", "agree", "disagree") for each in heard]}
        if request.phase is Phase.VERIFY:
            words = ("status", "verified", "unsupported")
            return {"verdicts": [_opinion(*each, *words) for each in heard]}
        claims = dict.fromkeys(f"{cue.claim}." for _, cue in heard)
        verdict = "REQUEST CHANGES" if ", blocking" in request.material else "COMMENT"
        return {"verdict": verdict, "summary": " ".join(claims)}

    def _findings(self, diff: str) -> Iterator[dict[str, str]]:
        cues = [cue for cue in CUES if self.part in cue.parts]
        for section in re.split(r"^\+\+\+ b/", diff, flags=re.MULTILINE)[1:]:
            path, _, hunks = section.partition("\n")
            for line in re.findall(r"^\+\s*(.{1,200})$", hunks, re.MULTILINE):
                for cue in cues:
                    if found := re.fullmatch(cue.pattern, line):
                        yield {
                            "severity": cue.severity,
                            "file": path,
                            "quote": line,
                            "claim": cue.claim,
                            "evidence": cue.evidence,
                            "suggested_fix": found.expand(cue.fix),
                        }


def _opinion(case_id: str, cue: Cue, field: str, yes: str, no: str) -> dict[str, str]:
    why = cue.rebuttal or cue.evidence
    return {"id": case_id, field: no if cue.rebuttal else yes, "reason": why, "reasoning": why}
