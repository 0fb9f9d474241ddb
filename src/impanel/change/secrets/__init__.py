"""Finding secrets in text: by shape, as key blocks, in URLs, and by the name they are given.

No secret spans a line break or covers a diff's mark, so a patch can be searched as it is.
"""

from itertools import chain

from impanel.change.secrets.assignments import find_assigned
from impanel.change.secrets.shapes import find_in_urls, find_key_blocks, find_shapes
from impanel.change.secrets.values import PLACEHOLDER, Secret, merged

__all__ = ["PLACEHOLDER", "Secret", "find_secrets"]


def find_secrets(text: str, path: str = "") -> list[Secret]:
    """The secrets in order, without overlaps. `path` shows whether values need quotes."""
    found = chain(
        find_shapes(text), find_key_blocks(text), find_in_urls(text), find_assigned(text, path)
    )
    return merged(it for it in found if it.certain or PLACEHOLDER not in text[it.start : it.end])
