"""The project's written rules, where they bear on the change.

They come from the base revision, so that a change cannot write the rules that it is judged by.
"""

import re
from collections.abc import Iterator
from itertools import islice

from impanel.context.document import Passage
from impanel.context.files import FileCache
from impanel.context.offers import Background, Pick
from impanel.context.paths import CONVENTION_FILES, folder_of, folders_above
from impanel.context.request import ContextRequest
from impanel.context.words import names_of, parts_of
from impanel.git.search import PartOfTree

_BYTES = 200_000
_FOLDERS = 100
_RULE = re.compile(r"\b(must|never|always|do not|don't|avoid|prefer|should|use|only)\b", re.I)
_CODE = re.compile(r"`([^`\n]+)`|\b(\w+_\w+|[a-z]+[A-Z]\w+)\b")


def _pick(request: ContextRequest) -> Iterator[Pick]:
    base, clues = request.change.base, request.clues
    if base is None:
        return
    places = _places(request)
    paths = tuple(sorted({path for nearest_first in places for path in nearest_first}))
    shelf = FileCache(PartOfTree(base.repository, base.id, paths), request.visible)
    nearest = (path for each in places for path in islice(filter(shelf.offers, each), 1))
    documents, _ = shelf.read(dict.fromkeys(nearest), _BYTES)
    request.skipped.extend(shelf.skipped())
    names = clues.changed | clues.altered | clues.modules
    topics = {
        part for name in clues.altered | clues.modules | clues.folders for part in parts_of(name)
    }
    for document in documents:
        for passage in document.passages:
            if pick := _bearing(passage, names, topics):
                yield pick


def _places(request: ContextRequest) -> list[list[str]]:
    """For each changed folder and each kind of file, where it could stand."""
    chains = dict.fromkeys(tuple(folders_above(file.path)) for file in request.files)
    return [
        [folder + name for folder in (*chain, ".github/", "docs/")]
        for chain in islice(chains, _FOLDERS)
        for name in CONVENTION_FILES
    ]


def _bearing(passage: Passage, names: frozenset[str], topics: set[str]) -> Pick | None:
    """A file for agents holds rules for code; one for contributors is mostly about process."""
    quoted = names_of(" ".join(map("".join, _CODE.findall(passage.text)))) & names
    if quoted:
        return Pick(passage, 0.2, f"a convention that names `{min(quoted)}`")
    if not _RULE.search(passage.text):
        return None
    if shared := topics & {part for word in passage.words for part in parts_of(word)}:
        return Pick(passage, 0.1, f"a convention that speaks of `{min(shared)}`")
    if passage.path.endswith("CONTRIBUTING.md"):
        return None
    return Pick(passage, 0.05, f"a convention for {folder_of(passage.path) or 'the repository'}")


CONVENTIONS = Background("conventions", lambda request: 0.1, _pick, share=0.08)
