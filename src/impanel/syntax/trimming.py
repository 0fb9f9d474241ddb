"""Cutting a large file down to what the syntax of some of its lines depends on."""

from bisect import bisect_left
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node

_SHORT = 2000  # bytes of a node that are not worth cutting


class Trimmer:
    """Leaves out the other members of each list or block that holds the lines."""

    def __init__(self, root: "Node", data: bytes) -> None:
        self._root = root
        self._data = data
        self._starts = [0]
        for line in data.split(b"\n"):
            self._starts.append(self._starts[-1] + len(line) + 1)
        self._children = cache(_children)

    def around(self, first: int, last: int) -> tuple[str, str]:
        """The text that is left before line `first`, and after line `last`."""
        start, end = self._starts[first - 1], self._starts[last] - 1
        before, after = [], []
        node, low, high = self._root, 0, len(self._data)
        while node.end_byte - node.start_byte > _SHORT:
            children, is_list = self._children(node)
            i = bisect_left(children, start + 1, key=lambda child: child.end_byte)
            j = bisect_left(children, end, key=lambda child: child.start_byte)
            if i >= j:
                break
            if is_list:  # one neighbour stays on each side, with the separator between
                kept, final = children[max(i - 1, 0)], children[min(j, len(children) - 1)]
                if kept.start_byte <= start:
                    before.append(self._data[low : children[0].start_byte])
                    low = kept.start_byte
                if final.end_byte >= end:
                    after.append(self._data[children[-1].end_byte : high])
                    high = final.end_byte
            if j - i > 1:
                break
            node = children[i]
        before.append(self._data[low:start])
        after.append(self._data[end:high])
        return b"".join(before).decode(), b"".join(reversed(after)).decode()


def _children(node: "Node") -> tuple[list["Node"], bool]:
    """A node's named children, and whether they are a plain list rather than its parts."""
    children = node.named_children
    return children, len(children) > 8 or not any(
        map(node.field_name_for_named_child, range(len(children)))
    )
