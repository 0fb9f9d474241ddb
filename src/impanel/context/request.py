"""What every strategy is given: the change, the candidate passages, and their prior odds."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from itertools import filterfalse

from impanel.change import Change
from impanel.change.kinds import is_test
from impanel.context.document import Document, Passage, is_compound, words_of
from impanel.context.facts import ChangeFacts, read_facts
from impanel.context.files import FileReader, Visible
from impanel.context.paths import (
    folder_of,
    folders_above,
    is_changelog,
    is_convention,
    language_family,
    module_of,
)
from impanel.context.priors import Priors, WordCounts
from impanel.context.scoring import log_odds, path_features
from impanel.context.undefined import UndefinedName, find_undefined
from impanel.domain.diff import FileChange
from impanel.git import GitError, Tree
from impanel.git.search import files_holding

CHANGED_BYTES = 2_000_000
_LONGEST = 2000  # characters in a passage; more is one line of data
NEAR_BYTES = 4_000_000  # read whole; a larger repository is searched for the rarest names
FAR_BYTES = 16_000_000
_SEARCHED_NAMES = 16
_COMMON_COMPOUND = 120  # passages that hold it
_COMMON_WORD = 40
_PARSED_BYTES = 600_000
_PARSED_TEST_BYTES = 100_000

NamesByFile = Mapping[Document, frozenset[str]]


class ContextRequest:
    def __init__(
        self, change: Change, head: Tree, files: Sequence[FileChange], budget: int, visible: Visible
    ) -> None:
        self.change, self.files, self.budget, self.visible = change, files, budget, visible
        self.reader = FileReader(head, visible)
        paths = [file.path for file in files]
        code = filterfalse(is_convention, dict.fromkeys(paths))
        changed, whole = self.reader.read(code, CHANGED_BYTES)
        self.changed = {document.path: document for document in changed}
        self.facts = read_facts(files, self.changed)
        related, self.skipped = find_related_files(self.reader, self.facts, paths)
        if not whole:
            self.skipped.append("the last of the changed files: too many")
        self.documents = [*_likeliest(related, self.facts), *changed]
        self._marks = {
            file.path: {line.new: line.mark for line in file.lines() if line.mark != "-"}
            for file in files
        }
        self._passages = {each: self._unseen(each) for each in self.documents}
        self.passages = [passage for passages in self._passages.values() for passage in passages]
        self.counts = WordCounts(self.passages)
        self._defined = {it.name for each in self.documents for it in each.definitions}
        self._features = Priors(self.facts, self.changed, self.documents, self.counts).features
        self._priors: dict[Passage, float] = {}
        self.undefined: list[UndefinedName] = []
        try:
            names = self.facts.added | self.facts.in_tests
            self.undefined = find_undefined(head, files, changed, related, names)
        except GitError as error:
            self.skipped.append(f"the search for undefined names: {error}")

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
        return self.counts.rarity(name)

    def is_specific(self, name: str) -> bool:
        """Whether it is a name of code, and rare enough that sharing it means something."""
        if is_compound(name):
            return self.counts.of[name] <= _COMMON_COMPOUND
        return name in self._defined and self.counts.of[name] <= _COMMON_WORD

    def prior(self, passage: Passage) -> float:
        """A passage's log-odds before any strategy's evidence."""
        if passage not in self._priors:
            self._priors[passage] = log_odds(self._features(passage))
        return self._priors[passage]

    def _unseen(self, document: Document) -> list[Passage]:
        return list(filter(self.is_unseen, document.passages))


def find_related_files(
    reader: FileReader, facts: ChangeFacts, changed: Sequence[str]
) -> tuple[NamesByFile, list[str]]:
    """Read the unchanged files for the change's names, and say what could not be read."""
    own, names = set(changed), facts.all_names
    nearness = _nearness(changed, facts)

    def read(paths: Iterable[str], max_bytes: int) -> tuple[NamesByFile, bool]:
        wanted = (path for path in sorted(paths, key=nearness) if path not in own)
        wanted = (path for path in wanted if not (is_convention(path) or is_changelog(path)))
        documents, whole = reader.read(wanted, max_bytes)
        return {each: words_of(each.text) & names for each in documents}, whole

    names_by_file, whole = read(reader.tree.entries, NEAR_BYTES)
    skipped = []
    if not whole:
        own.update(document.path for document in names_by_file)
        try:
            far, whole = read(files_holding(reader.tree, _rarest(facts, names_by_file)), FAR_BYTES)
            names_by_file = {**names_by_file, **far}
            if not whole:
                skipped.append("the farthest files that use the changed names: too many")
        except GitError as error:
            skipped.append(f"files far from the change: {error}")
    return names_by_file, skipped


def _nearness(changed: Sequence[str], facts: ChangeFacts) -> Callable[[str], tuple[bool, int, str]]:
    shared = {folder for path in changed for folder in folders_above(path)}

    @cache
    def shared_depth(folder: str) -> int:
        return next(above for above in folders_above(f"{folder}/") if above in shared).count("/")

    @cache
    def is_foreign(suffix: str) -> bool:
        return language_family(f"file.{suffix}") not in facts.families

    return lambda path: (is_foreign(path.rpartition(".")[2]), -shared_depth(folder_of(path)), path)


def _rarest(facts: ChangeFacts, near: NamesByFile) -> list[str]:
    """The names to search far files for. One that is common nearby would be found everywhere."""
    counts = Counter(name for names in near.values() for name in names)
    common = max(3, len(near) // 20)

    def rank(name: str) -> tuple[bool, bool, int, int, str]:
        declared = name in facts.vanished or name in facts.redeclared
        plain = name.islower() and "_" not in name and len(name) < 8
        return name not in facts.altered or plain, not declared, counts[name], -len(name), name

    rare = (name for name in facts.altered | facts.changed if counts[name] <= common)
    return sorted(filter(None, rare), key=rank)[:_SEARCHED_NAMES]


def _likeliest(names_by_file: NamesByFile, facts: ChangeFacts) -> list[Document]:
    counts = Counter(name for names in names_by_file.values() for name in names)
    weights = dict.fromkeys(facts.all_names, 0.3)
    weights |= dict.fromkeys(facts.changed | facts.superseded, 1.0)
    weights |= dict.fromkeys(facts.altered, 4.0)

    def score(document: Document) -> float:
        shared = math.fsum(weights[name] / counts[name] for name in names_by_file[document])
        tests_it = is_test(document.path) and module_of(document.path) in facts.modules
        return math.log(shared + 0.1) + log_odds(path_features(document.path, facts)) + 2 * tests_it

    modules = facts.modules | facts.tested_modules | facts.added
    room, chosen = {False: _PARSED_BYTES, True: _PARSED_TEST_BYTES}, []
    for document in sorted(names_by_file, key=lambda each: (-score(each), each.path)):
        test = is_test(document.path)
        if room[test] > 0 and (names_by_file[document] or module_of(document.path) in modules):
            room[test] -= len(document.text)
            chosen.append(document)
    return chosen
