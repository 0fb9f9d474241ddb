"""The bounds that keep a parser's time and memory small, whatever a file holds."""

import re
import time
from itertools import groupby, islice
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node

MAX_BYTES = 2_000_000
TOO_LARGE = "it is larger than 2 MB"

_MOST_TOKENS = 400_000  # a tree takes about 300 bytes for each
_DEEPEST = 500  # ruff overflows its stack at a few thousand
_LONGEST_ERROR = 3_000  # in nodes, which queries and look-ups take quadratic time to pass
_MOST_STEPS = 20_000_000  # to go from the root to every node
_SMALL_NODE = 50  # in descendants; too few to matter for any bound
_TOKEN = re.compile(rb"[\w\x80-\xff]+|\S")


class TooComplex(Exception):
    """A text is beyond the bounds. The message says how, as a clause that starts with "it"."""


class Deadline:
    """A limit on this thread's processor time, so that a busy machine skips no more files."""

    def __init__(self, seconds: float) -> None:
        self._end = time.thread_time() + seconds

    def passed(self) -> bool:
        return time.thread_time() > self._end

    def check(self) -> None:
        if self.passed():
            raise TooComplex("it takes too long to parse")


def check_size(data: bytes) -> None:
    if len(data) > MAX_BYTES:
        raise TooComplex(TOO_LARGE)
    if len(data) > _MOST_TOKENS and any(islice(_TOKEN.finditer(data), _MOST_TOKENS, None)):
        raise TooComplex(f"it has more than {_MOST_TOKENS:,} tokens")


def check_shape(root: "Node") -> None:
    pending, steps = [(root, 0)], 0
    while pending:
        node, depth = pending.pop()
        # A look-up passes a run of comments one by one, though far faster than it descends.
        runs = groupby(node.children, key=lambda child: child.is_extra)
        comments = max((len(list(run)) for is_extra, run in runs if is_extra), default=0)
        steps += node.descendant_count * (1 + comments // 50)
        if depth > _DEEPEST:
            raise TooComplex("it is nested too deeply")
        if steps > _MOST_STEPS:
            raise TooComplex("it takes too long to search")
        if node.is_error and node.child_count > _LONGEST_ERROR:
            raise TooComplex("it has too long a stretch that does not parse")
        large = (child for child in node.children if child.descendant_count > _SMALL_NODE)
        pending += [(child, depth + 1) for child in large]
