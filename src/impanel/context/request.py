"""What every strategy is given: the change, the candidate passages, and their odds beforehand."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import filterfalse

from impanel.change import Change
from impanel.context.clues import read_clues
from impanel.context.document import Document, Matter, Passage
from impanel.context.files import FileCache, Visible
from impanel.context.paths import is_convention, module_of
from impanel.context.scoring import Signs, log_odds, place_signs
from impanel.context.survey import survey
from impanel.context.words import words_of
from impanel.domain.diff import FileChange
from impanel.git import Tree

_CHANGED_BYTES = 2_000_000
_LONGEST = 2000  # characters in a passage; more is one line of data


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
