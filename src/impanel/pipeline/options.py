"""What a caller can ask of one review, beside what the settings files say."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path

from impanel.governance import IntentRecord, SafetyProfile
from impanel.tools import Tool


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    ci: bool = False
    overrides: Mapping[str, object] = field(default_factory=dict)  # by key, as "ci.fail_on"
    include: Sequence[str] = ()  # globs beside the file's
    exclude: Sequence[str] = ()
    effort: str | None = None
    profile: SafetyProfile | str | Path | None = None
    intent: IntentRecord | str | Path | None = None
    tools: Sequence[Tool] = ()
    max_cost: Decimal | None = None
    strict: bool = False  # refuse to start while a juror is not ready
    mock: bool = False
    mock_pause: float = 0.0
    resume: str | None = None
    cache: bool = False
    cache_dir: Path | None = None
    command: Sequence[str] = ()  # the arguments, kept so that `--resume` alone can repeat them
    confirm: Callable[[str], bool] = lambda question: False  # asked before a model's download
