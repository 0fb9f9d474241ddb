"""What the fixer is asked. It holds no time or temporary path, so the journal knows it again."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.resources import files

from impanel.change import PLACEHOLDER
from impanel.domain.calls import Phase, Request
from impanel.domain.findings import Case
from impanel.fix.evidence import Attempt
from impanel.jury.requests import cited_code, described, joined, section
from impanel.pipeline.inputs import ReviewInput


def fixers_request(
    case: Case,
    material: ReviewInput,
    required: Sequence[str],
    edited: Sequence[str],
    failed: Sequence[Attempt],
) -> Request:
    """`edited` names the files that differ from the reviewed ones, and `failed` earlier tries."""
    briefing, finding = material.briefing, case.representative
    account = [
        described(replace(case, id="F1")),
        *([f"Verified: {case.ruling.reasoning}"] if case.ruling and case.ruling.reasoning else []),
        *([f"Suggested fix: {finding.suggested_fix}"] if finding.suggested_fix else []),
    ]
    shown = joined(
        section("The project's toolchain:", "TOOLCHAIN", briefing.toolchain),
        cited_code([case], material.code, beyond_diff=briefing.beyond_diff),
        section("The finding:", "FINDING", material.clean("\n".join(account))),
        section("Edited since the review:", "PATHS", "\n".join(edited)),
        *(
            _failure(number, attempt, attempt is failed[-1])
            for number, attempt in enumerate(failed, 1)
        ),
    )
    guidance = f"The project's maintainers ask of reviews:\n{briefing.guidance}"
    system = _prompt("system").replace("{placeholder}", PLACEHOLDER)
    checks = f"- Your edits are kept only if these checks pass: {', '.join(required)}.\n"
    instruction = _prompt("fix").replace("{checks}", checks if required else "")
    return Request(Phase.FIX, joined(system, briefing.guidance and guidance), shown, instruction)


def _failure(number: int, attempt: Attempt, is_last: bool) -> str:
    fate = "Its edits were taken back" if attempt.checkpoint else "Its edits are still in place"
    outputs = (str(check) for check in attempt.checks if is_last and not check.passed)
    told = "\n\n".join(outputs) or attempt.failure or ""
    return section(f"Attempt {number} failed. {fate}:", "FAILURE", told)


def _prompt(name: str) -> str:
    return (files("impanel.fix") / "prompts" / f"{name}.md").read_text("utf-8").strip()
