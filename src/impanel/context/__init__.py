"""The code that a reviewer most needs beside a diff, within a budget of tokens."""

from impanel.context.coordinator import (
    CoordinationResult,
    CoordinatorConfig,
    Strategy,
    StrategyCoordinator,
)
from impanel.context.fragments import (
    ContextFragment,
    Depth,
    Fragment,
    FusionConfig,
    FusionEngine,
    FusionResult,
    count_tokens,
)
from impanel.context.gathering import STRATEGIES, Context, gather
from impanel.context.symbol_tool import find_symbol_tool

__all__ = [
    "STRATEGIES",
    "Context",
    "ContextFragment",
    "CoordinationResult",
    "CoordinatorConfig",
    "Depth",
    "Fragment",
    "FusionConfig",
    "FusionEngine",
    "FusionResult",
    "Strategy",
    "StrategyCoordinator",
    "count_tokens",
    "find_symbol_tool",
    "gather",
]
