"""What every strategy is given: the change, the candidate passages, and their prior odds."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from itertools import filterfalse

from impanel.change import Change
from impanel.change.kinds import is_test
from impanel.context.clues import Clues, read_clues
from impanel.context.document import Document, Matter, Passage, words_of
from impanel.context.files import FileCache, Visible
from impanel.context.paths import (
    folder_of,
    folders_above,
    is_chronicle,
    is_convention,
    module_of,
    tongue_of,
)
from impanel.context.scoring import Signs, log_odds, place_odds, place_signs
from impanel.domain.diff import FileChange
from impanel.git import GitError, Tree
from impanel.git.search import files_holding

_CHANGED_BYTES = 2_000_000
_LONGEST = 2000  # characters in a passage; more is one line of data
NEAR_BYTES = 4_000_000  # read whole; a larger repository is searched for the rarest names
FAR_BYTES = 16_000_000
_SEARCHED_NAMES = 16
_PARSED_BYTES = 600_000
_PARSED_TEST_BYTES = 100_000

Holdings = Mapping[Document, frozenset[str]]


class ContextRequest:
    def __init__(
        self, change: Change, head: Tree, files: Sequence[FileChange], budget: int, visible: Visible
    ) -> None:
        self.change, self.files, self.budget, self.visible = change, files, budget, visible
        self.shelf = FileCache(head, visible)
        paths = [file.path for file in files]
        changed, whole = self.shelf.read(
            filterfalse(is_convention, dict.fromkeys(paths)), _CHANGED_BYTES
        )
        self.changed = {document.path: document for document in changed}
        self.clues = read_clues(files, self.changed)
        others, self.skipped = survey(self.shelf, self.clues, paths)
        self.skipped += [] if whole else ["the last of the changed files: too many"]
        self.documents = [*others, *changed]
        self._marks = {
            file.path: {line.new: line.mark for line in file.lines() if line.mark != "-"}
            for file in files
        }
        self._passages = {each: self._unseen(each) for each in self.documents}
        self.passages = [passage for passages in self._passages.values() for passage in passages]
        self._names = self.clues.all_names
        self._holders = Counter(name for each in self.passages for name in each.words & self._names)
        self._changed_words = words_of("\n".join(each.text for each in changed if each.source))
        self._places: dict[str, Signs] = {}
        self._priors: dict[Passage, float] = {}

    def passages_of(self, document: Document) -> list[Passage]:
        return self._passages.get(document) or self._unseen(document)

    def is_unseen(self, passage: Passage) -> bool:
        """Whether it holds lines that the diff does not show, and none that the change wrote."""
        if len(passage.text) > _LONGEST:
            return False
        marks = self._marks.get(passage.path)
        if marks is None:
            return True
        lines = enumerate(passage.lines, passage.start_line)
        seen = {marks.get(number) for number, line in lines if line.strip()}
        return None in seen and "+" not in seen

    def rarity(self, name: str) -> float:
        """1 for a name that a single passage holds, and towards 0 for one that many do."""
        return math.pow(self._holders[name] or 1, -0.25)

    def rarest(self, names: Iterable[str]) -> str:
        return min(names, key=lambda name: (self._holders[name], -len(name), name))

    def _overlap(self, names: Iterable[str]) -> float:
        """Grows with the number and the rarity of the names, ever more slowly."""
        return math.log1p(3 * math.fsum(self.rarity(name) ** 3 for name in names))

    def prior(self, passage: Passage) -> float:
        """The log-odds before any strategy speaks."""
        if passage not in self._priors:
            self._priors[passage] = log_odds(self._signs(passage))
        return self._priors[passage]

    def _signs(self, passage: Passage) -> Signs:
        clues, path, names = self.clues, passage.path, passage.words & self._names
        if path not in self._places:
            self._places[path] = {
                **place_signs(path, clues),
                "imported by the change": module_of(path) in self._changed_words,
                "imports the change": not clues.modules.isdisjoint(words_of(passage.document.text)),
                "changed file": path in self.changed,
                "file size": math.log(len(passage.document.text) / 10_000 + 0.01),
            }
        return {
            **self._places[path],
            "comment": passage.matter is Matter.COMMENT,
            "imports": passage.matter is Matter.IMPORTS,
            "size": math.log(len(passage.text) / 300 + 0.1),
            "shares nearby names": self._overlap(names & clues.nearby) * (path not in self.changed),
            "shares prose": self._overlap(names & clues.in_prose),
        }

    def _unseen(self, document: Document) -> list[Passage]:
        return list(filter(self.is_unseen, document.passages))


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
