"""Other tools' diagnostics as findings: SARIF 2.1 and reviewdog's rdjson."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any, TypeVar
from urllib.parse import unquote, urljoin, urlsplit

from impanel.domain.errors import InputError
from impanel.domain.findings import Finding, Severity
from impanel.domain.foreign import dig, string

_T = TypeVar("_T")
_LEVELS = {"error": Severity.MAJOR, "warning": Severity.MINOR, "note": Severity.NIT}
_RDJSON_LEVELS = {
    "ERROR": Severity.MAJOR,
    1: Severity.MAJOR,
    "INFO": Severity.INFO,
    3: Severity.INFO,
}


def read_diagnostics(document: Any, reviewer: str, root: str = "") -> list[Finding] | None:
    """The findings in parsed JSON, or None if it is neither SARIF nor rdjson.

    Paths under `root` are made relative to it. Raises `InputError` for a document that is
    malformed, or that says its tool failed.
    """
    if not isinstance(document, dict):
        return None
    if "runs" in document:
        runs = _items(document, "runs")
        return [finding for run in runs for finding in _sarif_run(run, reviewer, root)]
    if "diagnostics" in document or "source" in document:  # an empty list may be left out
        return [_rdjson(each, document, reviewer, root) for each in _items(document, "diagnostics")]
    return None


def _sarif_run(run: dict[str, Any], reviewer: str, root: str) -> Iterator[Finding]:
    tool = string(run, "tool", "driver", "name") or reviewer
    if any(each.get("executionSuccessful") is False for each in _items(run, "invocations")):
        raise InputError(f"the SARIF says that {tool} did not finish")
    rules = _get(list, run, "tool", "driver", "rules") or []
    by_id = {_get(str, rule, "id"): rule for rule in rules}
    for result in _items(run, "results"):
        if not _is_active(result):
            continue
        by_index = _get(dict, rules, _get(int, result, "ruleIndex"))
        rule = by_id.get(_get(str, result, "ruleId")) or by_index
        level = string(result, "level") or string(rule, "defaultConfiguration", "level")
        name = string(result, "ruleId") or string(rule, "id") or tool
        place = _get(dict, result, "locations", 0, "physicalLocation")
        yield Finding(
            _LEVELS.get(level or "warning", Severity.INFO),
            _relative(_sarif_path(_get(dict, place, "artifactLocation"), run), root),
            _sarif_message(result, rule) or name,
            _get(int, place, "region", "startLine"),
            _get(int, place, "region", "endLine"),
            quote=string(place, "region", "snippet", "text"),
            evidence=string(rule, "shortDescription", "text") or f"{tool} reports {name}.",
            suggested_fix=string(result, "fixes", 0, "description", "text"),
            reviewer=reviewer,
            rule=name,
        )


def _is_active(result: dict[str, Any]) -> bool:
    states = [each.get("status", "accepted") for each in _items(result, "suppressions")]
    passes = result.get("kind") in ("pass", "notApplicable")
    return not (passes or "accepted" in states or result.get("baselineState") == "absent")


def _sarif_message(result: dict[str, Any], rule: Any) -> str:
    named = string(result, "message", "id")
    text = string(result, "message", "text") or string(rule, "messageStrings", named, "text")
    arguments = _get(list, result, "message", "arguments") or []

    def argument(found: re.Match[str]) -> str:
        return string(arguments, int(found[1])) or found[0]

    return re.sub(r"\{(\d{1,4})\}", argument, text)


def _sarif_path(artifact: Any, run: dict[str, Any]) -> str:
    if _get(str, artifact, "uri") is None:
        artifact = _get(dict, run, "artifacts", _get(int, artifact, "index"), "location")
    uri = string(artifact, "uri")
    base = string(run, "originalUriBaseIds", string(artifact, "uriBaseId"), "uri")
    try:
        # An absolute base is the root of the checkout in which the tool ran.
        uri = uri if urlsplit(base).scheme else urljoin(base, uri)
        return unquote(urlsplit(uri).path if uri.startswith("file:") else uri)
    except ValueError:
        raise InputError(f"the SARIF has a location that is no URI: {uri!r}") from None


def _rdjson(found: dict[str, Any], document: dict[str, Any], reviewer: str, root: str) -> Finding:
    tool = string(found, "source", "name") or string(document, "source", "name") or reviewer
    name = string(found, "code", "value") or tool
    level = found.get("severity") or document.get("severity")
    return Finding(
        _RDJSON_LEVELS.get(level if isinstance(level, str | int) else "", Severity.MINOR),
        _relative(string(found, "location", "path"), root),
        string(found, "message") or name,
        _get(int, found, "location", "range", "start", "line"),
        _get(int, found, "location", "range", "end", "line"),
        evidence=f"{tool} reports {name}.",
        suggested_fix=string(found, "suggestions", 0, "text"),
        reviewer=reviewer,
        rule=name,
    )


def _relative(path: str, root: str) -> str:
    pure = PurePosixPath(path.replace("\\", "/"))
    return path and str(pure.relative_to(root) if root and pure.is_relative_to(root) else pure)


def _items(holder: dict[str, Any], key: str) -> list[dict[str, Any]]:
    items = holder.get(key)
    if items is None:
        return []
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise InputError(f"`{key}` is not a list of objects")
    return items


def _get(kind: type[_T], data: Any, *keys: Any) -> _T | None:
    """A nested field, if it is there and of this type."""
    found = dig(data, *keys)
    return found if type(found) is kind else None
