"""What an agent may call, and the one way to call it: through the gate."""

from impanel.gate import ToolRiskProfile
from impanel.tools.files import read_tools
from impanel.tools.toolbox import Refusal, Tool, Toolbox, ToolError, object_schema

__all__ = [
    "Refusal",
    "Tool",
    "ToolError",
    "ToolRiskProfile",
    "Toolbox",
    "object_schema",
    "read_tools",
]
