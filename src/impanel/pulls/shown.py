"""What the visible text of our comments says, for when a marker is in doubt."""

import re
from decimal import Decimal
from typing import NamedTuple

_FAILS = re.compile(r"^With write access, comment .* to pass this commit\.\r?$", re.MULTILINE)
_BLOCKING_ROW = re.compile(r"^F\d+ .* · \*\*blocks\*\*\r?$", re.MULTILINE)
_ID = re.compile(r"^(?:- ~~)?F(\d{1,6}) ", re.MULTILINE)
_SPENT = re.compile(
    r"^(?:Reviewed commit .*)?Reviews of this pull request have cost \$(\d{1,9}\.\d{4})\.\r?$",
    re.MULTILINE,
)


class Shown(NamedTuple):
    """Each is a lower bound, since a long summary is cut and a brief one has none of them."""

    fails: bool = False
    blocking: int = 0
    spent: Decimal = Decimal(0)
    issued: int = 0  # the highest id

    @classmethod
    def in_summary(cls, body: str) -> "Shown":
        spent = min(map(Decimal, _SPENT.findall(body)), default=Decimal(0))
        issued = max(map(int, _ID.findall(body)), default=0)
        return cls(bool(_FAILS.search(body)), len(_BLOCKING_ROW.findall(body)), spent, issued)


def thread_shows_block(body: str) -> bool:
    return "\nblocks · " in body
