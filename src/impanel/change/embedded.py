"""Leaving out the data that text files embed: a notebook's outputs, and images in base64."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, islice

from impanel.change.kinds import suffix
from impanel.domain.diff import DiffLine, FileChange, Hunk
from impanel.domain.text import decode, split_lines
from impanel.git import Tree

LEFT_OUT = "[embedded data left out]"

_NOTEBOOK = "ipynb"
_MARKUP = ("md", "markdown", "mdx", "rst", "html", "htm", "svg", "css", "scss", "less")

# A string cannot span lines, so any run of a notebook's lines can be read without the others.
_JSON_TOKEN = re.compile(
    r'(?P<string>"[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"?)(?P<colon>\s*+:)?'
    r"|(?P<open>[\[{])|(?P<close>[\]}])|(?P<scalar>-?\d[\d.eE+-]*|true|false|null|NaN)"
    r'|[^\s,"\[\]{}]+'
)
_SOURCE_KEYS = ('"source"', '"input"')  # the second is that of format 3
_DATA_KEY = re.compile(
    r'"(?:outputs|attachments|widgets|traceback|text|(?:image|audio|video|text)/.+'
    r'|application/(?:pdf|json|javascript|vnd\.(?:jupyter|plotly|vega|bokeh|holoviews).*))"'
)
_SOURCE, _DATA, _OTHER = "source", "data", "other"

# Only what also starts as PNG, JPEG, GIF, WebP, ICO or a font does. SVG can hold a script.
_DATA_URI = re.compile(
    r"data:(?:image/(?!svg)|font/|application/(?:x-)?font-)[\w.+-]{1,30}(?:;charset=[\w-]{1,20})?"
    r";base64,\s*+(?=iVBORw0KGg|/9j/|R0lGOD|UklGR|AAABAA|d09G|AAEAAA|T1RUTw)"
    r"([A-Za-z0-9+/]{60,}+(?:(?:\s|&#10;|&#xA;)++[A-Za-z0-9+/]{60,}+)*+=*)"
)
_SHORTEST_URI = 1000
_LARGEST_WITH_DATA = 50_000_000

Span = tuple[int, int]
Versions = dict[int, tuple[str, str]]  # a file's lines by number, with their data and without


def can_embed(path: str) -> bool:
    return suffix(path) in (_NOTEBOOK, *_MARKUP)


def without_data(text: str, path: str) -> str:
    """`text` with `LEFT_OUT` in place of the data on each line. No line moves."""
    if not can_embed(path):
        return text
    parts, position = [], 0
    for start, end in _in_notebook(text) if suffix(path) == _NOTEBOOK else _in_markup(text):
        parts += [text[position:start], re.sub(r"[^\r\n]+", LEFT_OUT, text[start:end])]
        position = end
    return "".join([*parts, text[position:]])


def shown_text(data: bytes, path: str, limit: int) -> str | None:
    """A file's text without its data, or None if that is over `limit` bytes."""
    if len(data) > (_LARGEST_WITH_DATA if can_embed(path) else limit):
        return None
    text = without_data(decode(data), path)
    return text if len(data) <= limit or len(text.encode()) <= limit else None


def _in_markup(text: str) -> Iterator[Span]:
    return (uri.span(1) for uri in _DATA_URI.finditer(text) if len(uri[1]) >= _SHORTEST_URI)


def _in_notebook(text: str) -> Iterator[Span]:
    for hidden, run in groupby(_notebook_tokens(text), key=lambda token: token[0]):
        if hidden:
            spans = [span for _, span in run]
            yield spans[0][0], spans[-1][1]


def _notebook_tokens(text: str) -> Iterator[tuple[bool, Span]]:
    """Each token's span, and whether it is data: under a data key, and in no source."""
    inside, value = [_OTHER], _OTHER  # what each open bracket holds, and what the next value is
    for token in _JSON_TOKEN.finditer(text):
        kind = token.lastgroup
        if kind == "colon":
            value = _role(token["string"], inside[-1])
            yield inside[-1] == value == _DATA, token.span()
            continue
        if kind == "close" and len(inside) > 1:
            value = inside.pop()
        is_bracket = kind in ("open", "close")
        yield (
            bool(kind) and value == _DATA and (not is_bracket or inside[-1] == _DATA),
            token.span(),
        )
        if kind == "open":
            inside.append(value)
        value = inside[-1]


def _role(key: str, parent: str) -> str:
    """What the value of `key` is. A key with escapes could spell "source"."""
    if parent == _SOURCE or key in _SOURCE_KEYS or "\\u00" in key:
        return _SOURCE
    return _DATA if _DATA_KEY.fullmatch(key) else parent


def leave_out_data(
    files: Sequence[FileChange], base: Tree | None, head: Tree | None
) -> tuple[FileChange, ...]:
    """The files with every line that they had, as `without_data` shows it."""
    notebooks = [file for file in files if suffix(file.path) == _NOTEBOOK]
    wrapped = [file for file in files if suffix(file.path) in _MARKUP and _has_base64(file)]
    chosen = {file.path: file for file in (*notebooks, *wrapped) if file.hunks}
    for path, file in chosen.items():
        old = _versions(base, file.old_path or path, path)
        new = _versions(head, path, path)
        chosen[path] = replace(file, hunks=tuple(_hunk(it, path, old, new) for it in file.hunks))
    return tuple(chosen.get(file.path, file) for file in files)


def _has_base64(file: FileChange) -> bool:
    return any(re.search(r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{60}", it.body) for it in file.hunks)


def _versions(tree: Tree | None, name: str, path: str) -> Versions:
    text = decode((tree.read(name) if tree else None) or b"")
    pairs = zip(split_lines(text), split_lines(without_data(text, path)), strict=True)
    return dict(enumerate(pairs, 1))


def _hunk(hunk: Hunk, path: str, old: Versions, new: Versions) -> Hunk:
    lines = list(hunk.lines())
    before = _side({it.old: it.text for it in lines if it.mark != "+"}, old, path)
    after = _side({it.new: it.text for it in lines if it.mark != "-"}, new, path)
    return hunk.with_text(before, after)


def _side(shown: dict[int, str], whole: Versions, path: str) -> dict[int, str]:
    """One side of a hunk without its data. The whole file knows more, if the hunk is part of it."""
    if all(number in whole and whole[number][0] == text for number, text in shown.items()):
        return {number: whole[number][1] for number in shown}
    texts = without_data("\n".join(shown.values()), path).split("\n")
    return dict(zip(shown, texts, strict=True))


def condensed(file: FileChange) -> FileChange:
    """A file from `leave_out_data`, with one line for each run of lines that were left out."""
    parts = (part for hunk in file.hunks for part in _parts(hunk))
    hunks = [part for part in parts if not all(is_data(line.text) for line in _changed(part))]
    if not hunks:  # only data changed, and one line of it says so
        lines = (line for hunk in file.hunks for line in _changed(hunk))
        hunks = [_hunk_of([line]) for line in islice(lines, 1)]
    return replace(file, hunks=tuple(hunks))


def _changed(hunk: Hunk) -> Iterator[DiffLine]:
    return (line for line in hunk.lines() if line.mark != " ")


def _parts(hunk: Hunk) -> Iterator[Hunk]:
    """Split a hunk where lines are dropped, so that each header gives the right numbers."""
    kept: list[DiffLine] = []
    for dropped, run in groupby(hunk.lines(), key=lambda line: is_data(line.text)):
        lines = list(run)
        kept += lines[:1] if dropped else lines
        if dropped and len(lines) > 1:
            yield _hunk_of(kept, hunk.heading)
            kept = []
    if kept:
        last = _hunk_of(kept)
        yield replace(hunk, old_start=last.old_start, new_start=last.new_start, body=last.body)


def _hunk_of(lines: Sequence[DiffLine], heading: str = "") -> Hunk:
    body = "".join(f"{line.mark}{line.text}\n" for line in lines)
    return Hunk(lines[0].old, lines[0].new, body, heading)


def is_data(line: str) -> bool:
    """Whether all of this line was left out."""
    return line.strip(" \t,") == LEFT_OUT


def numbered(lines: Iterable[str], first: int = 1) -> list[tuple[int, str]]:
    """The lines by number, with only the first of each run that was left out."""
    runs = groupby(enumerate(lines, first), key=lambda row: is_data(row[1]))
    return [row for dropped, run in runs for row in ([next(run)] if dropped else run)]
