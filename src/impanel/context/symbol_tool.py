"""The `find_symbol` tool: where a name is defined, and where it is used."""

import re
from collections.abc import Callable, Iterator

from impanel.change import PLACEHOLDER, redact
from impanel.change.kinds import is_test
from impanel.context.document import Document, words_of
from impanel.context.files import FileReader, Visible
from impanel.git import GitError, Tree
from impanel.git.search import files_holding
from impanel.syntax import language_of
from impanel.tools import Tool, ToolError, ToolRiskProfile, object_schema

MAX_DEFINITIONS = 20
MAX_USES = 50
_MOST_BODIES = 3
_BODY_LINES = 80
_BYTES = 3_000_000
_LINE_CHARACTERS = 200
_NAME = re.compile(r"(?:(?:\w+(?:\.|::|#))*(\w+)(?:\.|::|#))?([$#]?\w[\w$]*[?!]?)(?:\(\))?")


def find_symbol_tool(tree: Tree | Callable[[], Tree], visible: Visible = lambda path: True) -> Tool:
    """Over the files of `tree` that are `visible`. A callable is asked anew for each call."""

    def function(name: str, code: bool = False) -> str:
        return _find(FileReader(tree() if callable(tree) else tree, visible), name, code)

    return Tool(
        name="find_symbol",
        description="Find where a name is defined (code=true: with its code) and used, outside "
        "comments and strings. `Class.method` narrows the definitions.",
        parameters=object_schema(
            "name",
            name={"type": "string", "minLength": 1, "maxLength": 200},
            code={"type": "boolean"},
        ),
        function=function,
        category="read",
        risk=ToolRiskProfile(sensitive_access=True),
    )


def _find(reader: FileReader, asked: str, with_code: bool) -> str:
    written = _NAME.fullmatch(asked.strip())
    if written is None:
        raise ToolError("give one identifier, such as `total` or `Cart.total`; search finds text")
    owner, name = written.groups()
    try:
        holding = files_holding(reader.tree, [name])
        holding.sort(key=lambda path: (not language_of(path), is_test(path), path))
        originals, whole = reader.read(holding, _BYTES)
    except GitError as error:
        raise ToolError(str(error)) from None
    # git only proposes files. The answer rests on redacted text, so a guess cannot test a secret.
    documents = [Document(each.path, redact(each.text, each.path)) for each in originals]
    found = [(d, each) for d in documents for each in d.definitions if each.name == name]
    meant = [(d, each) for d, each in found if owner and each.parent == owner] or found
    definitions = [
        f"{d.path}:{each.start_line}-{each.end_line}: {each.kind} {each.qualified_name}: "
        f"{each.signature}"
        for d, each in meant
    ]
    uses = [use for document in documents for use in _uses(document, name)]
    sections = [_section("Definitions", definitions, MAX_DEFINITIONS)]
    sections.append(_section("Uses", uses, MAX_USES))
    if with_code:
        sections += (_body(d, each.start_line, each.end_line) for d, each in meant[:_MOST_BODIES])
    if not whole:
        sections.append("[more files hold this name than were read; try search with a path]")
    return "\n\n".join(sections)


def _body(document: Document, start: int, end: int) -> str:
    lines = enumerate(document.lines[start - 1 : end], start)
    rows = [f"{number}: {line[:_LINE_CHARACTERS]}" for number, line in lines]
    return _section(f"The code in {document.path}", rows, _BODY_LINES)


def _uses(document: Document, name: str) -> Iterator[str]:
    if document.source:
        numbers = sorted({use.line for use in document.source.references({name})})
    else:
        lines = enumerate(document.lines, 1)
        numbers = [n for n, line in lines if name in words_of(line.replace(PLACEHOLDER, " "))]
    for number in numbers:
        yield f"{document.path}:{number}: {document.lines[number - 1].strip()[:_LINE_CHARACTERS]}"


def _section(title: str, rows: list[str], limit: int) -> str:
    more = [f"[and {len(rows) - limit} more]"] if len(rows) > limit else []
    return "\n".join([f"{title}:", *rows[:limit], *more]) if rows else f"{title}: none found"
