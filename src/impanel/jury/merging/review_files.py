"""The input of `impanel merge`: files of findings as JSON lists, our reports, SARIF or rdjson."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from impanel.analysers import read_diagnostics
from impanel.config import JuryConfig
from impanel.domain.errors import InputError
from impanel.domain.findings import Case, Finding
from impanel.domain.text import decode
from impanel.jury.answers import finding_from
from impanel.jury.cases import open_cases
from impanel.jury.verdict import judge

MAX_FILE_BYTES = 50_000_000

_CLAIM_KEYS = ("claim", "message", "title", "description")
_FENCED = re.compile(r"\s*+```\w*+(.*)```\s*", re.DOTALL)
_STRING_OR_TRAILING_COMMA = re.compile(r'("(?:[^"\\]++|\\.)*+"?)|,(?=\s*+[}\]])', re.DOTALL)
_EXPECTED = 'a list of findings, {"findings": […]}, SARIF or rdjson'


def read_review(data: bytes, reviewer: str, root: str = "") -> list[Finding]:
    """Read one reviewer's findings, or raise `InputError`. Paths under `root` become relative."""
    if len(data) > MAX_FILE_BYTES:
        raise InputError("it is larger than the limit of 50 MB")
    findings = _findings(_parsed(decode(data)), reviewer)
    return [_relative(found, root) for found in findings]


def merge_reviews(reviews: Mapping[str, Sequence[Finding]]) -> list[Case]:
    """Merge findings by reviewer into cases. Rules are hidden, so a tool counts as any reviewer."""
    findings = [finding for review in reviews.values() for finding in review]
    given = defaultdict(list)
    for each in (each for finding in findings for each in finding.at_each_place()):
        given[replace(each, rule="")].append(each)
    config, cases = JuryConfig(), []
    for case in open_cases(list(dict.fromkeys(replace(it, rule="") for it in findings))):
        members = tuple(member for it in dict.fromkeys(case.findings) for member in given[it])
        judged = judge(case, config, reviews.keys())
        cases.append(replace(judged, representative=members[0], findings=members))
    return cases


def _parsed(text: str) -> Any:
    """Parse JSON, allowing the Markdown fence and trailing commas that models often write."""
    if not text.strip():
        raise InputError("it is empty; a reviewer who found nothing is []")
    body = fenced[1] if (fenced := _FENCED.fullmatch(text)) else text
    try:
        return json.loads(_STRING_OR_TRAILING_COMMA.sub(r"\1", body), strict=False)
    except ValueError as error:
        raise InputError(f"it is not JSON: {error}") from None
    except RecursionError:
        raise InputError("its JSON is nested too deeply") from None


def _findings(document: Any, reviewer: str) -> list[Finding]:
    if isinstance(document, list):
        return list(_listed(document, reviewer))
    if isinstance(document, dict) and "findings" in document:
        if not isinstance(document["findings"], list):
            raise InputError('"findings" is not a list')
        outcome = document.get("outcome")
        if isinstance(outcome, dict) and outcome.get("complete") is False:
            raise InputError("it reports an incomplete review; finish that review first")
        return list(_listed(document["findings"], reviewer))
    # A lone finding may have a "source" too, and must not pass for empty rdjson.
    is_finding = isinstance(document, dict) and not document.keys().isdisjoint(_CLAIM_KEYS)
    diagnostics = None if is_finding else read_diagnostics(document, reviewer)
    if diagnostics is None:
        raise InputError(f"it is not {_EXPECTED}")
    return diagnostics


def _listed(items: list[Any], reviewer: str) -> Iterator[Finding]:
    for number, given in enumerate(items, 1):
        if not isinstance(given, dict):
            raise InputError(f'finding {number} is not an object such as {{"claim": "…"}}')
        item = {key.strip().lower(): value for key, value in given.items()}
        claim = next(filter(None, map(item.get, _CLAIM_KEYS)), None)
        if not isinstance(claim, str) or not claim.strip():
            raise InputError(f'finding {number} has no text under "claim"')
        rule = item.get("rule")
        yield replace(
            finding_from(item, reviewer),
            claim=claim.strip(),  # whole, however long
            end_line=_line(item.get("end_line")),
            old_line=_line(item.get("old_line")),
            rule=rule if isinstance(rule, str) else "",
        )


def _line(value: Any) -> int | None:
    return finding_from({"line": value}, "").line if value else None


def _relative(finding: Finding, root: str) -> Finding:
    others = tuple(replace(it, file=_relative_path(it.file, root)) for it in finding.other_places)
    return replace(finding, file=_relative_path(finding.file, root), other_places=others)


def _relative_path(path: str, root: str) -> str:
    normal = posixpath.normpath(path.replace("\\", "/")) if path else ""
    return normal.removeprefix(f"{root.rstrip('/')}/") if root else normal
