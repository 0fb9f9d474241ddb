"""Reading a change: parsing, filters, redaction and shards."""

from impanel.change.parsing import parse_diff
from impanel.change.redaction import count_redactions, redact, redact_file
from impanel.change.rendering import render
from impanel.change.secrets import PLACEHOLDER, Secret, find_secrets
from impanel.change.selection import Selection, path_filter, select
from impanel.change.shards import Shard, cut
from impanel.change.sources import (
    Change,
    from_commit,
    from_diff,
    from_range,
    from_revisions,
    from_staged,
    from_worktree,
    read_change,
)

__all__ = [
    "PLACEHOLDER",
    "Change",
    "Secret",
    "Selection",
    "Shard",
    "count_redactions",
    "cut",
    "find_secrets",
    "from_commit",
    "from_diff",
    "from_range",
    "from_revisions",
    "from_staged",
    "from_worktree",
    "parse_diff",
    "path_filter",
    "read_change",
    "redact",
    "redact_file",
    "render",
    "select",
]
