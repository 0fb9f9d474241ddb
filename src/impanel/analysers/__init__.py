"""Seats with no model: the built-in checks, or any tool that prints SARIF."""

from impanel.analysers.formats import read_diagnostics
from impanel.analysers.seating import make_analyser

__all__ = ["make_analyser", "read_diagnostics"]
