"""Preparing an analyser's findings for the report: ignore comments, quotes and a cap."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from impanel.analysers.edits import Edit
from impanel.change import Change, redact, redact_file
from impanel.domain.diff import FileChange
from impanel.domain.findings import Finding, Severity
from impanel.domain.text import decode, printable, split_lines
from impanel.git import Tree

_IGNORE = re.compile(r"impanel: ?ignore\b")
_IGNORE_NEXT = re.compile(r"\s*(?:#|//|/\*|<!--|--|;)\s*impanel: ?ignore\b")
_MOST_OF_A_KIND = 10
_LONGEST_QUOTE = 300


def postprocess(
    found: Iterable[Finding], change: Change, edits: Sequence[Edit], reviewer: str
) -> list[Finding]:
    """Drop ignored findings, cap and redact the rest, and sort them worst first."""
    by_file: dict[str, list[Finding]] = defaultdict(list)
    for finding in sorted(dict.fromkeys(found), key=_order):
        by_file[finding.file].append(finding)
    changed = {edit.path: edit.file for edit in edits}
    before, after = _lines(change.base, by_file), _lines(change.head, by_file)
    results = []
    for path, findings in by_file.items():
        file = changed.get(path, FileChange(path))
        quotes = dict(enumerate(after.get(path, ()), 1))
        ignored = _ignored(quotes, set(before.get(path, ())), file)
        quotes |= {line.new: line.text for line in redact_file(file).lines() if line.mark != "-"}
        for each in _capped(each for each in findings if each.line not in ignored):
            results.append(_with_quote(each, quotes.get(each.line or 0, ""), reviewer))
    return sorted(results, key=_order)


def lines_marked_on_base(file: FileChange, mark: re.Pattern[str]) -> set[int]:
    """Added lines with this comment that take the place of a line which had it already."""
    marked: set[int] = set()
    replaced: list[str] = []  # the first word of each marked line in this run of changes
    for line in file.lines():
        if line.mark == " ":
            replaced = []
        elif mark.search(line.text):
            word = re.findall(r"\w*", line.text.lstrip())[0]
            if line.mark == "-":
                replaced.append(word)
            elif replaced and word == replaced.pop(0):
                marked.add(line.new)
    return marked


def _order(finding: Finding) -> tuple[int, str, int, str]:
    return finding.severity.rank, finding.file, finding.line or 0, finding.claim


def _lines(tree: Tree | None, paths: Iterable[str]) -> dict[str, list[str]]:
    contents = tree.read_many(paths) if tree else {}
    return {path: split_lines(redact(decode(content), path)) for path, content in contents.items()}


def _ignored(whole: Mapping[int, str], on_base: set[str], file: FileChange) -> set[int]:
    """Lines under an ignore comment that the change did not write."""
    added = {line.new for line in file.added()}
    kept = {
        number: text for number, text in whole.items() if number not in added and text in on_base
    }
    kept |= {line.new: line.text for line in file.lines() if line.mark == " "}
    return (
        {number for number, text in kept.items() if _IGNORE.search(text)}
        | {number + 1 for number, text in kept.items() if _IGNORE_NEXT.match(text)}
        | lines_marked_on_base(file, _IGNORE)
    )


def _capped(findings: Iterable[Finding]) -> list[Finding]:
    by_rule: dict[str, list[Finding]] = defaultdict(list)
    for finding in findings:
        by_rule[finding.rule].append(finding)
    for same in by_rule.values():
        if (more := len(same) - _MOST_OF_A_KIND) > 0:
            last = same[_MOST_OF_A_KIND - 1]
            note = f"{last.evidence} This file has {more} more of the kind."
            same[_MOST_OF_A_KIND - 1 :] = [replace(last, evidence=note)]
    return [finding for same in by_rule.values() for finding in same]


def _with_quote(finding: Finding, line: str, reviewer: str) -> Finding:
    by_severity = "high" if finding.severity.rank <= Severity.MAJOR.rank else "medium"
    return replace(
        finding,
        reviewer=reviewer,
        quote=printable(line.strip()[:_LONGEST_QUOTE]),
        claim=redact(finding.claim),
        evidence=redact(finding.evidence),
        suggested_fix=redact(finding.suggested_fix),
        confidence=finding.confidence if finding.heuristic else by_severity,
    )
