"""The jurors that answer prompts: model APIs, agent CLIs, commands and embedded models."""

from impanel.jurors.api import warmed_up
from impanel.jurors.factory import make_juror, warm_up
from impanel.jurors.juror import Juror, RunTool

__all__ = ["Juror", "RunTool", "make_juror", "warm_up", "warmed_up"]
