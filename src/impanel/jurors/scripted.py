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
from impanel.jurors.prices import Tokens

PARTS = 3


@dataclass(frozen=True)
class ScriptedRule:
    """A finding for added lines that match `pattern`. `parts` are the jurors that report it."""

    pattern: str
    parts: tuple[int, ...]
    severity: str
    claim: str
    evidence: str
    fix: str = ""  # a template over the pattern's groups
    rebuttal: str = ""  # set for a false finding, which the debate then rejects


RULES = (
    ScriptedRule(
        r"""(.*execute\()f"(.*)'\{(\w+)\}'(.*)"(\).*)""",
        parts=(0, 1, 2),
        severity="critical",
        claim="A caller's value is formatted into the SQL text",
        evidence="With the value ' OR '1'='1 the query returns every row.",
        fix=r'\1"\2?\4", (\3,)\5',
    ),
    ScriptedRule(
        r"(.*\w+\[)(len\(\w+\))(\].*)",
        parts=(0, 2),
        severity="major",
        claim="The index is one past the end of the list",
        evidence="A list of three items has no index 3, so every call raises IndexError.",
        fix=r"\1-1\3",
    ),
    ScriptedRule(
        r"except( Exception)?:",
        parts=(1,),
        severity="major",
        claim="Every failure is caught, and the code goes on as if there had been none",
        evidence="When the call in the try block raises, the lines after it still run.",
    ),
    ScriptedRule(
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
    takes_tools: bool = True

    def price(self, tokens: Tokens) -> Decimal:
        return Decimal(0)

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
        cases = [
            (case_id, rule)
            for case_id, line in re.findall(r"^\[(F\d+)\] (.*)", request.material, re.MULTILINE)
            for rule in RULES
            if line.endswith(rule.claim)
        ]
        if request.phase is Phase.DEBATE:
            return {"votes": [_opinion(*each, "stance", "agree", "disagree") for each in cases]}
        if request.phase is Phase.VERIFY:
            words = ("status", "verified", "unsupported")
            return {"verdicts": [_opinion(*each, *words) for each in cases]}
        claims = dict.fromkeys(f"{rule.claim}." for _, rule in cases)
        verdict = "REQUEST CHANGES" if ", blocking" in request.material else "COMMENT"
        return {"verdict": verdict, "summary": " ".join(claims)}

    def _findings(self, diff: str) -> Iterator[dict[str, str]]:
        rules = [rule for rule in RULES if self.part in rule.parts]
        for section in re.split(r"^\+\+\+ b/", diff, flags=re.MULTILINE)[1:]:
            path, _, hunks = section.partition("\n")
            for line in re.findall(r"^\+\s*(.{1,200})$", hunks, re.MULTILINE):
                for rule in rules:
                    if found := re.fullmatch(rule.pattern, line):
                        yield {
                            "severity": rule.severity,
                            "file": path,
                            "quote": line,
                            "claim": rule.claim,
                            "evidence": rule.evidence,
                            "suggested_fix": found.expand(rule.fix),
                        }


def _opinion(case_id: str, rule: ScriptedRule, field: str, yes: str, no: str) -> dict[str, str]:
    why = rule.rebuttal or rule.evidence
    return {"id": case_id, field: no if rule.rebuttal else yes, "reason": why, "reasoning": why}
