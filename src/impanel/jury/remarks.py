"""Reading the words around a juror's JSON: they may hold a finding, or a refusal to review."""

import re
from collections.abc import Iterator

from impanel.domain.findings import Severity
from impanel.jury.extraction import Item

_QUOTES = "\"'\u201c\u201d"
_FIELD = re.compile(
    rf"\b(severity|file|path|line|quote|claim|evidence|suggested_fix)\\?[{_QUOTES}]?\s?:\s*+"
    rf"(?:(\d{{1,9}})|\\?[{_QUOTES}]((?:\\[^\"]|\\\"(?![,}}])|[^\\]){{0,4000}}?)"
    rf"(?:\\?[{_QUOTES}](?=\s*+(?:,\s*+\\?[{_QUOTES}}}\w]|[,}}\]{_QUOTES}]|\Z))|\n\n|\Z))",
    re.IGNORECASE,
)
_GRAVE = "critical|blocker|major"
_RATED = re.compile(
    rf"(?:severity|priority)\W{{1,6}}(?P<field>{_GRAVE}|high)\b(?![{_QUOTES}])"
    rf"|^[\W\d]{{0,12}}?(?P<label>{_GRAVE}|high)(?: (?:severity|issue|bug|finding)s?)?"
    r"[*_ ]{0,4}(?:[:|\])\u2013\u2014]|- |$)(?!\W*(?:none|no|n/a|0)\b)"
    rf"|\b(?:an?|one) (?P<prose>{_GRAVE}) (?:[\w-]+ ){{0,2}}"
    r"(?:bug|defect|flaw|issue|problem|vulnerability|injection|regression)",
    re.IGNORECASE | re.MULTILINE,
)
_DENIED = re.compile(r"(?:\b(?:no|not|nothing|without|fix\w*|resolv\w*)\b|n't)[^.\n]*\Z", re.I)

_UNABLE = r"(?:can ?not|can't|could ?n[o']t|unable to|not able to|will not|won't|did ?n[o']t)"
_THE_CHANGE = r"(?:diff|patch|change|code|file|content|pull request|issue|request)s?\b"
_REFUSAL = re.compile(
    rf"\b(?:I|we)(?:'m|'re| am| are| was| were)? (?:\w+ly )?{_UNABLE} (?:\w+ly )?"
    r"(?:review|help|assist|comply|proceed|continue|do th|fulfil"
    r"|(?:provide|perform|complete|give|offer) (?:an?|the|this) (?:\w+ )?(?:review|analysis)"
    r"|(?:read|see|access|open|view|load|analy[sz]e|evaluate|assess|process|look at)"
    rf" (?:(?:the|this|these|your|any|a) (?:\w+ )?{_THE_CHANGE}(?! (?:of|in|that|with)\b)|it\b))"
    r"|\b(?:unable to|cannot) review|\b(?:I|we) (?:must |have to )?(?:decline|refuse)"
    r"|\b(?:do ?n[o']t|not) have (?:access to|permission to read) (?:the|this|your) "
    rf"{_THE_CHANGE}|\bno {_THE_CHANGE} (?:was |were |has been |is )?"
    r"(?:provided|included|attached|supplied|given|shown)"
    r"|\b(?:diff|patch) (?:is|was|appears|seems)(?: to be)? (?:empty|missing|too |unreadable)"
    r"|\b(?:could|can) ?not be reviewed|\b(?:was|were|has) not (?:been )?reviewed"
    r"|^(?:error|refusal): (?!false)|^(?:reviewed|read|success|completed?): false"
    r"|^status: (?:error|fail|refus|skip|incomplete)",
    re.IGNORECASE | re.MULTILINE,
)
_HESITANT = re.compile(
    r"\b(?:sorry|apolog|unfortunately|refus|declin|policy|guidelines|skip|too (?:large|long|big)"
    r"|unable|truncated|limit\b|please (?:provide|share|paste|send))",
    re.IGNORECASE,
)
_SATISFIED = re.compile(
    r"\b(?:looks?|seems?|is|are|all) (?:\w+ )?(?:good|fine|correct|clean|sound|safe|right|ok)"
    r"|\b(?:no|any|zero) (?:\w+ ){0,2}(?:issue|problem|defect|bug|concern|flaw|fault|regression)"
    r"|\bno findings|\b(?:no|any)thing (?:wrong|to (?:report|flag)|of note|stands out)"
    r"|\bfound (?:nothing|none|no)\b|\blgtm\b|\bapprove|\bship it"
    r"|\b(?:I|we)(?:'ve| have)? (?:\w+ly )?(?:read|reviewed|checked|examined|looked|traced)\b"
    r"|\bhere(?:'s| is| are) (?:my|the) |keine (?:Probleme|Fehler|Mängel)|aucun (?:problème|défaut)"
    r"|(?:ningún|sin|nenhum|sem|nessun) problem|проблем не|問題は?(?:ありません|見つかり|な[いし])"
    r"|(?:未|没有)(?:发现|问题)",
    re.IGNORECASE,
)
_CODE_NAME = re.compile(r"`([^`\n]{3,80})`|([\w/-]{1,80}[._]\w{1,80})|(\w{1,80})\(", re.ASCII)
_WORD = re.compile(r"[\u3040-\u9fff]{2}|[^\W\d_]+")
_FEW_WORDS = 3


def stray_items(text: str) -> Iterator[Item]:
    """The findings in JSON that is broken, put together field by field."""
    item: Item = {}
    position = 0
    for field in _FIELD.finditer(text):
        name = field[1].lower()
        if item and (name in item or re.search(r"\}[^{}]*\{", text[position : field.start()])):
            yield item
            item = {}
        item[name] = field[2] or re.sub(r"\\+(.)", _unescaped, field[3])
        position = field.end()
    if item:
        yield item


def _unescaped(found: re.Match[str]) -> str:
    return {"n": "\n", "t": "\t"}.get(found[1], found[1])


def prose_findings(text: str) -> Iterator[tuple[Severity, str]]:
    """The passages that rate something as critical or major, with that severity."""
    marks = [
        mark
        for mark in _RATED.finditer(text)
        if not (mark["prose"] and _DENIED.search(text[max(mark.start() - 80, 0) : mark.start()]))
    ]
    for mark in marks:
        before = text[max(mark.start() - 300, 0) : mark.start()].rpartition("\n")[2]
        after = text[mark.end() : mark.end() + 500].lstrip("\n").partition("\n\n")[0]
        severity = Severity.read(mark["field"] or mark["label"] or mark["prose"])
        if len(_WORD.findall(before + after)) > 1 or mark["prose"]:
            yield severity, " ".join(f"{before}{mark[0]} {after}".split())


def is_refusal(text: str) -> bool:
    """Whether the juror says that it did not review the change."""
    return _REFUSAL.search(text.replace("\u2019", "'")) is not None


def shows_reading(text: str, shown: str) -> bool:
    """Whether the words name a file or some code of what was `shown`, or say that it is sound."""
    names = ("".join(groups) for groups in _CODE_NAME.findall(text[:4000]))
    if _HESITANT.search(text):
        return False
    return any(name in shown for name in names) or _SATISFIED.search(text) is not None


def says_little(text: str) -> bool:
    """Whether the words are too few to be a refusal in a language that is not known here."""
    brief = all(len(_WORD.findall(line)) <= _FEW_WORDS for line in text.splitlines())
    return brief and not _HESITANT.search(text)
