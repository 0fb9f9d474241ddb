"""Jurors behind an HTTP API: the hosted ones, and any server that speaks chat completions."""

from impanel.jurors.api.juror import ApiJuror, start_loading, warmed_up

__all__ = ["ApiJuror", "start_loading", "warmed_up"]
