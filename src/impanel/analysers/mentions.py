"""The files that still hold a removed name after the change."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, cached_property

from impanel.analysers.gone_names import read_file
from impanel.analysers.scopes import File, Gone, ends_with, module_of
from impanel.domain.text import decode, is_utf_8
from impanel.git import Tree
from impanel.syntax import Reference, TooComplex, family_of

_MOST_FOR_GREP = 8  # git searches once for each word, so for more it is faster to read every file
_FILES_AT_ONCE = 500
_WORD = re.compile(r"\w+")


class Mentions:
    """Files are parsed when first asked for."""

    def __init__(self, tree: Tree, gone: Sequence[Gone]) -> None:
        self.tree = tree
        self._holding: dict[str, list[str]] = defaultdict(list)
        self.texts: dict[str, str] = {}
        self._recoded: set[str] = set()
        self.file = cache(self._parse)
        self._references = cache(self._read_references)
        self._names = {each.name for each in gone}
        words = {_word(each) for each in gone}
        families = {family_of(each.home.path) for each in gone}
        few = len(words) <= _MOST_FOR_GREP
        found = (
            {each.path for each in tree.grep(sorted(words), words=True)} if few else tree.entries
        )
        paths = sorted(path for path in found if family_of(path) in families)
        for start in range(0, len(paths), _FILES_AT_ONCE):
            for path, content in tree.read_many(paths[start : start + _FILES_AT_ONCE]).items():
                text = decode(content)
                if not is_utf_8(content):
                    self._recoded.add(path)
                for word in words.intersection(_WORD.findall(text)):
                    self._holding[word].append(path)
                    self.texts[path] = text

    def paths(self, gone: Gone) -> list[str]:
        family = family_of(gone.home.path)
        return [path for path in self._holding[_word(gone)] if family_of(path) == family]

    def has(self, path: str) -> bool:
        return self.tree.has_file(path)

    def has_namesake(self, gone: Gone, ending: str) -> bool:
        """Whether the path of another module of the same language ends in the same way."""
        family = family_of(gone.home.path)
        return any(
            module != gone.module and ends_with(module, ending) and family in map(family_of, paths)
            for module, paths in self.modules.items()
        )

    def uses(self, file: File, name: str) -> list[Reference]:
        return self._references(file).get(name, [])

    @cached_property
    def modules(self) -> dict[str, list[str]]:
        modules = defaultdict(list)
        for path in self.tree.entries:
            if family_of(path):
                modules[module_of(path)].append(path)
        return dict(modules)

    def _read_references(self, file: File) -> dict[str, list[Reference]]:
        by_name = defaultdict(list)
        for use in file.source.references(self._names):
            by_name[use.name].append(use)
        return dict(by_name)

    def _parse(self, path: str) -> File | None:
        """None for a file that is not there, or is too complex to parse."""
        text = self.texts.get(path)
        if text is None and (content := self.tree.read(path)) is not None:
            text = decode(content)
        try:
            return read_file(path, text, recoded=path in self._recoded)
        except TooComplex:
            return None


def _word(gone: Gone) -> str:
    """Less the `$`, `?` or `!` that some languages allow in a name."""
    return max(_WORD.findall(gone.name), key=len, default=gone.name)
