"""Narrowing a repository to the files that are worth parsing, with no index to wait for."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache

from impanel.change.kinds import is_test
from impanel.context.clues import Clues
from impanel.context.document import Document
from impanel.context.files import FileCache
from impanel.context.paths import (
    folder_of,
    folders_above,
    is_chronicle,
    is_convention,
    module_of,
    tongue_of,
)
from impanel.context.scoring import place_odds
from impanel.context.words import words_of
from impanel.git import GitError
from impanel.git.search import files_holding

NEAR_BYTES = 4_000_000  # read whole; a larger repository is searched for the rarest names
FAR_BYTES = 16_000_000
_SEARCHED_NAMES = 16
_PARSED_BYTES = 600_000
_PARSED_TEST_BYTES = 100_000

Holdings = Mapping[Document, frozenset[str]]


def survey(
    shelf: FileCache, clues: Clues, changed: Sequence[str]
) -> tuple[list[Document], list[str]]:
    """The likeliest files other than the changed ones, and what could not be looked at."""
    own, names = set(changed), clues.all_names
    nearness = _nearness(changed, clues)

    def read(paths: Iterable[str], max_bytes: int) -> tuple[Holdings, bool]:
        wanted = (path for path in sorted(paths, key=nearness) if path not in own)
        documents, whole = shelf.read(filter(_is_candidate, wanted), max_bytes)
        return {each: words_of(each.text) & names for each in documents}, whole

    holdings, whole = read(shelf.tree.entries, NEAR_BYTES)
    skipped = []
    if not whole:
        own.update(document.path for document in holdings)
        try:
            far, whole = read(files_holding(shelf.tree, _rarest(clues, holdings)), FAR_BYTES)
            holdings = {**holdings, **far}
            skipped += [] if whole else ["the farthest files that use the changed names: too many"]
        except GitError as error:
            skipped.append(f"files far from the change: {error}")
    return _likeliest(holdings, clues), skipped


def _is_candidate(path: str) -> bool:
    return not (is_convention(path) or is_chronicle(path))


def _nearness(changed: Sequence[str], clues: Clues) -> Callable[[str], tuple[bool, int, str]]:
    shared = {folder for path in changed for folder in folders_above(path)}

    @cache
    def shared_depth(folder: str) -> int:
        return next(above for above in folders_above(f"{folder}/") if above in shared).count("/")

    @cache
    def is_foreign(suffix: str) -> bool:
        return tongue_of(f"file.{suffix}") not in clues.tongues

    return lambda path: (is_foreign(path.rpartition(".")[2]), -shared_depth(folder_of(path)), path)


def _rarest(clues: Clues, near: Holdings) -> list[str]:
    """A name that is common near the change would be found everywhere, and say nothing."""
    holders = Counter(name for names in near.values() for name in names)
    common = max(3, len(near) // 20)

    def rank(name: str) -> tuple[bool, bool, int, int, str]:
        declared = name in clues.vanished or name in clues.redeclared
        plain = name.islower() and "_" not in name and len(name) < 8
        return name not in clues.altered or plain, not declared, holders[name], -len(name), name

    rare = (name for name in clues.altered | clues.changed if holders[name] <= common)
    return sorted(filter(None, rare), key=rank)[:_SEARCHED_NAMES]


def _likeliest(holdings: Holdings, clues: Clues) -> list[Document]:
    holders = Counter(name for names in holdings.values() for name in names)
    worth = dict.fromkeys(clues.all_names, 0.3)
    worth |= dict.fromkeys(clues.changed | clues.superseded, 1.0) | dict.fromkeys(
        clues.altered, 4.0
    )

    def promise(document: Document) -> float:
        shared = math.fsum(worth[name] / holders[name] for name in holdings[document])
        tests_it = is_test(document.path) and module_of(document.path) in clues.modules
        return math.log(shared + 0.1) + place_odds(document.path, clues) + 2 * tests_it

    room, chosen = {False: _PARSED_BYTES, True: _PARSED_TEST_BYTES}, []
    for document in sorted(holdings, key=lambda each: (-promise(each), each.path)):
        test = is_test(document.path)
        if room[test] > 0 and (
            holdings[document] or module_of(document.path) in clues.modules | clues.tested_modules
        ):
            room[test] -= len(document.text)
            chosen.append(document)
    return chosen
