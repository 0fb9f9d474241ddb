"""Failures that a user can mend. The command prints the message alone and exits with the code."""

from enum import IntEnum


class ExitCode(IntEnum):
    OK = 0
    BLOCKED = 1
    USAGE = 2
    INCOMPLETE = 3
    INTERRUPTED = 130


class ImpanelError(Exception):
    """Wrong usage, configuration or input. The message names the cause and the way out."""

    exit_code = ExitCode.USAGE


class InputError(ImpanelError):
    """A change, revision or file that cannot be read."""


class ShallowError(InputError):
    """A shallow clone lacks the revision that a change starts from."""


class ConfigError(ImpanelError):
    """Settings that are invalid or not trusted."""


class IncompleteError(ImpanelError):
    """The work cannot be done in a way that can be trusted, so it must not count as a pass."""

    exit_code = ExitCode.INCOMPLETE
