"""A jury of AI models for code review, with a verdict that CI can trust."""

TYPE_CHECKING = False  # importing `typing` would slow every start, the guard hook's too
if TYPE_CHECKING:
    from impanel.api import review, review_async
    from impanel.domain.errors import ImpanelError
    from impanel.domain.findings import Case, Finding, Severity
    from impanel.domain.review import Review, Verdict
    from impanel.report import render
    from impanel.tools import Tool, ToolRiskProfile

__all__ = [
    "Case",
    "Finding",
    "ImpanelError",
    "Review",
    "Severity",
    "Tool",
    "ToolRiskProfile",
    "Verdict",
    "render",
    "review",
    "review_async",
]

_HOMES = {
    "Case": "domain.findings",
    "Finding": "domain.findings",
    "ImpanelError": "domain.errors",
    "Review": "domain.review",
    "Severity": "domain.findings",
    "Tool": "tools",
    "ToolRiskProfile": "tools",
    "Verdict": "domain.review",
    "render": "report",
    "review": "api",
    "review_async": "api",
}


def __getattr__(name: str) -> object:
    from importlib import import_module  # here, as the command cannot catch a Ctrl-C this early

    if name == "__version__":
        return import_module("importlib.metadata").version("impanel")
    if name not in _HOMES:
        raise AttributeError(f"module 'impanel' has no attribute {name!r}")
    return getattr(import_module(f"impanel.{_HOMES[name]}"), name)
