"""What a source file defines, uses and imports, read with tree-sitter."""

from impanel.syntax.brackets import CannotTell, unpaired
from impanel.syntax.languages import family_of, language_of
from impanel.syntax.limits import MAX_BYTES, TOO_LARGE, TooComplex, check_size
from impanel.syntax.source import Source, parse
from impanel.syntax.symbols import Definition, Import, Reference, SymbolKind, SyntaxFault

__all__ = [
    "MAX_BYTES",
    "TOO_LARGE",
    "CannotTell",
    "Definition",
    "Import",
    "Reference",
    "Source",
    "SymbolKind",
    "SyntaxFault",
    "TooComplex",
    "check_size",
    "family_of",
    "language_of",
    "parse",
    "unpaired",
]
