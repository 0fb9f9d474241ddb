"""Seats with no model: the built-in checks, or any tool that prints SARIF."""

from impanel.analysers.analyser import Analyser, make_analyser
from impanel.analysers.diagnostics import read_diagnostics

__all__ = ["Analyser", "make_analyser", "read_diagnostics"]
