"""What the command and the library both do around reading a local change."""

import os
from dataclasses import replace
from pathlib import Path

import platformdirs

from impanel.change import Change
from impanel.config import Settings
from impanel.pipeline.options import Options

_STANDARD_STREAMS = (1, 2)


def own_files(options: Options) -> list[Path | int]:
    """What every review writes. In the change, these would make each run a new one to pay for."""
    named = options.cache_dir or os.environ.get("JURY_CACHE_DIR")
    folder = Path(named) if named else platformdirs.user_state_path("impanel")
    journal = (folder / f"journal.sqlite3{end}" for end in ("", "-wal", "-shm", "-journal"))
    return [*journal, *_STANDARD_STREAMS]


def noted(settings: Settings, change: Change) -> Settings:
    """The settings, whose notes for the report now hold the change's too."""
    return replace(settings, notes=(*change.notes, *settings.notes))
