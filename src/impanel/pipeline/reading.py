"""What the command and the library both do around reading a local change."""

from dataclasses import replace
from pathlib import Path

from impanel.change import Change
from impanel.config import Settings
from impanel.journal import Journal
from impanel.pipeline.options import RunOptions

_STANDARD_STREAMS = (1, 2)


def own_files(options: RunOptions) -> list[Path | int]:
    """What every review writes. In the change, these would make each run a new one to pay for."""
    file = Journal.file_in(options.cache_dir)
    journal = (Path(f"{file}{end}") for end in ("", "-wal", "-shm", "-journal"))
    return [*journal, *_STANDARD_STREAMS]


def noted(settings: Settings, change: Change) -> Settings:
    """The settings, whose notes for the report now hold the change's too."""
    return replace(settings, notes=(*change.notes, *settings.notes))
