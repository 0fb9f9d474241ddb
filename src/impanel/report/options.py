"""The options of a report."""

import os
import shutil
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self, TextIO


class Detail(StrEnum):
    SUMMARY = "summary"
    TRANSCRIPT = "transcript"
    BOTH = "both"


@dataclass(frozen=True, slots=True)
class Options:
    """How to render a report. `color` and `width` apply only to the terminal format."""

    detail: Detail = Detail.SUMMARY
    attribution: bool = True
    patches: bool = False
    color: bool = False
    width: int = 100

    def fitted(self, stream: TextIO) -> Self:
        """These options with the colour and width that suit the stream and the environment."""
        shown = is_terminal(stream)
        forced = os.environ.get("FORCE_COLOR", "") not in ("", "0")
        color = (shown or forced) and not os.environ.get("NO_COLOR")
        width = shutil.get_terminal_size().columns if shown else self.width
        return replace(self, color=color, width=width)


def is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"
