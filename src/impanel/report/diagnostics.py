"""The findings for other programs: SARIF 2.1.0, reviewdog's rdjson and GitLab's code quality."""

import hashlib
import re
from typing import Any
from urllib.parse import quote

from impanel.domain.diff import CoverageStatus
from impanel.domain.findings import Case, Severity, Status
from impanel.domain.review import Review, SeatKind
from impanel.domain.text import split_lines
from impanel.report import wording
from impanel.report.alerts import INCOMPLETE, Alert, alerts, incomplete
from impanel.report.escaping import escape, is_inert, plain_line, to_json, unlinked
from impanel.report.options import Options

_SARIF_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_LEVELS = {  # in SARIF, rdjson and code quality
    Severity.CRITICAL: ("error", "ERROR", "critical"),
    Severity.MAJOR: ("error", "ERROR", "major"),
    Severity.MINOR: ("warning", "WARNING", "minor"),
    Severity.NIT: ("note", "INFO", "info"),
    Severity.INFO: ("note", "INFO", "info"),
}


def sarif(review: Review, options: Options) -> str:
    from importlib.metadata import version

    rules = [
        {"id": rule, "shortDescription": {"text": _sarif_text(title)}}
        for rule, title in sorted({_rule(case) for case in review.findings})
    ]
    invocation = {
        "executionSuccessful": review.outcome.complete,
        "exitCode": review.outcome.exit_code,
        "toolExecutionNotifications": [
            {"level": level, "message": {"text": _sarif_text(text)}}
            for level, text in _notifications(review)
        ],
    }
    run = {
        "tool": {"driver": {"name": "impanel", "version": version("impanel"), "rules": rules}},
        "invocations": [invocation],
        "results": [_result(review, case) for case in review.findings],
        "properties": {"verdict": review.outcome.verdict},
    }
    return to_json({"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]})


def rdjson(review: Review, options: Options) -> str:
    """Reviewdog posts the messages as comments, so they are Markdown."""
    diagnostics = [_diagnostic(review, case) for case in review.findings]
    diagnostics += [
        {
            "message": escape(_label(review) + alert.text),
            "location": {"path": alert.path, "range": {"start": {"line": alert.line}}},
            "severity": "ERROR",
            "code": {"value": alert.rule},
        }
        for alert in alerts(review)
    ]
    return to_json({"source": {"name": "impanel"}, "diagnostics": diagnostics})


def codequality(review: Review, options: Options) -> str:
    def issue(text: str, check: str, mark: str, level: str, path: str, line: int) -> dict[str, Any]:
        return {
            "description": _text(text),
            "check_name": check,
            "fingerprint": mark,
            "severity": level,
            "location": {"path": path or ".", "lines": {"begin": line}},
        }

    issues, seen = [], set()
    for case in review.findings:
        found, mark = case.representative, _fingerprint(case)
        mark = _digest(mark, found.claim) if mark in seen else mark  # GitLab shows one of each
        seen.add(mark)
        text, level = _label(review) + found.claim, _LEVELS[case.severity][2]
        issues.append(issue(text, _rule(case)[0], mark, level, found.file, found.line or 1))
    for alert in alerts(review):
        if alert.rule == INCOMPLETE:  # the widget lists every finding, wherever it is
            text, mark = _label(review) + alert.text, _alert_fingerprint(review, alert)
            issues.append(issue(text, alert.rule, mark, "major", alert.path, alert.line))
    return to_json(issues)


def _result(review: Review, case: Case) -> dict[str, Any]:
    found = case.representative
    artifact = {"uri": quote(found.file.lstrip("/"), errors="replace") or "."}
    start = found.line or 1  # GitHub wants a line even for a whole file
    region = {"startLine": start, "endLine": max(found.end_line or start, start)}
    words = [_label(review) + found.claim]
    words += [f"{item.name}: {item.text}" for item in wording.explanation(case)]
    result: dict[str, Any] = {
        "ruleId": _rule(case)[0],
        "level": _LEVELS[case.severity][0],
        "message": {"text": "\n\n".join(map(_sarif_text, words))},
        "locations": [{"physicalLocation": {"artifactLocation": artifact, "region": region}}],
        "partialFingerprints": {"impanel/v1": _fingerprint(case)},
        "properties": {
            "id": case.id,
            "severity": case.severity,
            "blocks": case.blocks,
            "status": case.status,
            "reviewers": case.reviewers,
        },
    }
    if fix := _fix(case):
        first, after, text = fix
        deleted = {"startLine": first, "startColumn": 1, "endLine": after, "endColumn": 1}
        replacement = {"deletedRegion": deleted, "insertedContent": {"text": text}}
        change = {"artifactLocation": artifact, "replacements": [replacement]}
        result["fixes"] = [{"artifactChanges": [change]}]
    return result


def _diagnostic(review: Review, case: Case) -> dict[str, Any]:
    found = case.representative
    place: dict[str, Any] = {"path": found.file}
    if found.line:
        end = max(found.end_line or found.line, found.line)
        place["range"] = {"start": {"line": found.line}, "end": {"line": end}}
    why = [f"{item.name}: {item.text}" for item in wording.explanation(case)]
    diagnostic: dict[str, Any] = {
        "message": "\n\n".join(map(escape, [_label(review) + found.claim, *why])),
        "location": place,
        "severity": _LEVELS[case.severity][1],
        "code": {"value": _rule(case)[0]},
    }
    if fix := _fix(case):
        first, after, text = fix
        lines = {"start": {"line": first}, "end": {"line": after - 1}}  # no columns: whole lines
        diagnostic["suggestions"] = [{"range": lines, "text": text.removesuffix("\n")}]
    return diagnostic


def _fix(case: Case) -> tuple[int, int, str] | None:
    """A verified fix: its first line, the line after its last, and its text."""
    fix = case.replacement
    if fix is None or case.status is not Status.VERIFIED or not is_inert(fix.text):
        return None
    return fix.start_line, fix.end_line + 1, "".join(f"{line}\n" for line in split_lines(fix.text))


def _rule(case: Case) -> tuple[str, str]:
    if rule := re.sub(r"[^\w./-]", "-", case.representative.rule, flags=re.ASCII):
        return rule, f"The analyser's check {rule}"
    return f"impanel/{case.severity}", f"A finding of the jury ({case.severity})"


def _fingerprint(case: Case) -> str:
    found = case.representative
    return case.fingerprint or _digest(found.file, found.quote or found.claim)


def _alert_fingerprint(review: Review, alert: Alert) -> str:
    """New for each revision, since a viewer hides what the target branch's report has too."""
    return _digest(alert.rule, review.subject.head_tree or "", review.subject.label)


def _digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:32]


def _label(review: Review) -> str:
    return "Scripted: " if any(seat.kind is SeatKind.SCRIPTED for seat in review.models) else ""


def _notifications(review: Review) -> list[tuple[str, str]]:
    level = "warning" if review.outcome.complete else "error"
    said = [("note", f"{review.outcome.verdict}: {wording.headline(review)}")]
    said += [("warning", caveat) for caveat in wording.caveats(review)]
    said += [] if review.outcome.complete else [("error", incomplete(review))]
    said += [(level, f"{item.name} {item.text}") for item in wording.failures(review)]
    missed = (entry for entry in review.coverage if entry.status is CoverageStatus.UNREVIEWED)
    return said + [(level, f"Unreviewed: {entry.path}") for entry in missed]


def _text(text: str) -> str:
    """For a field that is meant as plain text, but that some viewers render."""
    return unlinked(plain_line(text)).replace("<", "<\u200b").replace("](", "]\u200b(")


def _sarif_text(text: str) -> str:
    """In a SARIF message, square brackets make links and braces make placeholders."""
    return re.sub(r"[{}]", r"\g<0>\g<0>", re.sub(r"[\\\[\]]", r"\\\g<0>", _text(text))) or "-"
