"""Which grammar reads which file. A grammar is loaded when its first file is parsed."""

import re
from functools import cache
from importlib import import_module
from pathlib import Path
from posixpath import splitext
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tree_sitter import Language, Query


class _Grammar(NamedTuple):
    suffixes: str
    module: str
    queries: tuple[str, ...]  # the first names the family
    function: str = "language"


_TYPESCRIPT = ("ecmascript", "typescript")
_GRAMMARS = {
    "python": _Grammar(".py .pyi", "python", ("python",)),
    "javascript": _Grammar(".js .jsx .mjs .cjs", "javascript", ("ecmascript", "javascript")),
    "typescript": _Grammar(".ts .mts .cts", "typescript", _TYPESCRIPT, "language_typescript"),
    "tsx": _Grammar(".tsx", "typescript", _TYPESCRIPT, "language_tsx"),
    "go": _Grammar(".go", "go", ("go",)),
    "java": _Grammar(".java", "java", ("java",)),
    "rust": _Grammar(".rs", "rust", ("rust",)),
    "c": _Grammar(".c", "c", ("c",)),
    # A header may hold either language, and C++'s grammar reads nearly all of C.
    "cpp": _Grammar(".h .cc .cpp .cxx .hh .hpp .hxx", "cpp", ("c", "cpp")),
    "csharp": _Grammar(".cs", "c_sharp", ("csharp",)),
    "ruby": _Grammar(".rb .rake .gemspec", "ruby", ("ruby",)),
}
_BY_SUFFIX = {suffix: name for name, row in _GRAMMARS.items() for suffix in row.suffixes.split()}
_EXPORT_TYPE_STAR = re.compile(rb"\bexport type(?= \*)")


def language_of(path: str) -> str | None:
    return _BY_SUFFIX.get(splitext(path)[1].lower())


def family_of(path: str) -> str | None:
    """The group of languages that share names with this file's, such as "ecmascript"."""
    language = language_of(path)
    return _GRAMMARS[language].queries[0] if language else None


def rewrite_for_grammar(language: str, data: bytes) -> bytes:
    """Rewrite valid code that the grammar rejects, keeping every offset."""
    if language in ("javascript", "tsx"):
        data = data.replace(b"&", b"|")  # `&` fails in JSX text; in code, `|` fits where it does
    if language in ("typescript", "tsx"):
        data = _EXPORT_TYPE_STAR.sub(b"export     ", data)
    if language == "rust":
        data = data.replace(b"try!", b"Try!")  # a macro, from before `try` was a keyword
    return data


@cache
def grammar(language: str) -> "Language":
    from tree_sitter import Language

    row = _GRAMMARS[language]
    return Language(getattr(import_module(f"tree_sitter_{row.module}"), row.function)())


@cache
def query(language: str) -> "Query":
    """The query that captures a definition (its kind, `@name`) or an `@import` (`@from`).

    Where one statement imports several modules, `@clause` is the part that concerns this one.
    """
    from tree_sitter import Query

    folder = Path(__file__).with_name("queries")
    texts = ((folder / f"{name}.scm").read_text() for name in _GRAMMARS[language].queries)
    return Query(grammar(language), "\n".join(texts))
