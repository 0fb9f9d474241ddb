"""A tool, and the toolbox that passes each of an agent's calls through the gate."""

import inspect
import json
import re
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from impanel.change import redact
from impanel.domain.calls import ToolCall, ToolSpec
from impanel.domain.errors import ConfigError
from impanel.domain.review import ToolDecision
from impanel.domain.text import printable
from impanel.gate import ALLOW, DENY, Rules, ToolRiskProfile, ToolUse, decide

Schema = Mapping[str, Any]
MAX_RESULT_CHARS = 32_000


class ToolError(Exception):
    """Raised by a tool that cannot do what was asked. The model reads the message."""


class Refusal(Exception):
    """Raised by a tool whose arguments reach for what it does not serve. Recorded as a denial."""

    def __init__(self, rule: str, reason: str) -> None:
        super().__init__(reason)
        self.rule = rule


def object_schema(*required: str, **properties: Schema) -> Schema:
    """The parameters of a tool, such as `object_schema("path", path={"type": "string"})`."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(required),
        "additionalProperties": False,
    }


@dataclass(frozen=True, kw_only=True)
class Tool:
    """A function that a model may call, with the risk that only the gate sees."""

    name: str
    description: str
    function: Callable[..., object]  # takes the arguments by name; any thread may call it
    parameters: Schema = field(default_factory=object_schema)
    category: str = "custom"
    risk: ToolRiskProfile = field(default_factory=ToolRiskProfile)
    unsafe: bool = False
    denied_with: tuple[str, ...] = ()  # the tools whose denial covers this one too

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", self.name):
            raise ValueError(f"{self.name!r}: a tool's name is up to 64 letters, digits, _ and -")
        if self.parameters.get("type") != "object":
            raise ValueError(f'{self.name}: parameters must be a JSON schema of "type": "object"')
        if inspect.iscoroutinefunction(self.function):
            raise ValueError(f"{self.name}: the function runs in a thread, so it cannot be async")

    @property
    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description, self.parameters)

    @property
    def use(self) -> ToolUse:
        return ToolUse(self.name, self.category, self.risk, self.unsafe, self.denied_with)


@dataclass
class _UseSoFar:
    armed: ToolRiskProfile
    decisions: list[ToolDecision] = field(default_factory=list)
    lock: threading.Lock = field(default_factory=threading.Lock)


class Toolbox:
    """One agent's tools, with what it has armed and each decision. It is thread-safe."""

    def __init__(self, agent: str, rules: Rules, tools: Iterable[Tool]) -> None:
        self.agent = agent
        self._given = rules
        self._tools: dict[str, Tool] = {}
        for tool in tools:
            if self._tools.setdefault(tool.name, tool) is not tool:
                raise ConfigError(f"two tools are named {tool.name!r}")
        own = tuple(name for name in self._tools if not rules.role.refusing(name))
        self._rules = rules._replace(role=rules.role._replace(allowed=own))
        # Also those that the profile or policy refuses: an attempt must reach the record.
        self.specs: tuple[ToolSpec, ...] = tuple(self._tools[name].spec for name in own)
        self._use = _UseSoFar(rules.armed)

    @property
    def decisions(self) -> tuple[ToolDecision, ...]:
        with self._use.lock:
            return tuple(self._use.decisions)

    def with_tool(self, tool: Tool) -> "Toolbox":
        """The same agent's toolbox with one more tool. What either arms or decides, both have."""
        more = Toolbox(self.agent, self._given, (*self._tools.values(), tool))
        more._use = self._use
        return more

    def run(self, call: ToolCall) -> str:
        """The text for the model, whatever happens: a result, a denial or an error."""
        text = redact(self._answer(call).encode(errors="replace").decode())
        if len(text) <= MAX_RESULT_CHARS:
            return text
        return f"{text[:MAX_RESULT_CHARS]}\n[cut: {len(text) - MAX_RESULT_CHARS} more characters]"

    def _answer(self, call: ToolCall) -> str:
        tool, used = self._tools.get(call.name), self._use
        name = printable(redact(call.name))[:80]
        with used.lock:  # armed before the tool runs, or two calls at once could both pass
            decision = decide(self._rules, tool.use if tool else ToolUse(call.name), used.armed)
            entry = len(used.decisions)
            used.decisions.append(ToolDecision(self.agent, name, decision.answer, decision.rule))
            if tool is None or decision.answer != ALLOW:  # nobody is here to be asked
                return _denial(name, decision.rule, decision.reason)
            used.armed = decision.armed
        try:
            result = tool.function(**_checked(call.arguments, tool))
            return result if isinstance(result, str) else json.dumps(result, default=str)
        except Refusal as refusal:
            with used.lock:
                allowed = used.decisions[entry]
                used.decisions[entry] = replace(allowed, decision=DENY, rule=refusal.rule)
            return _denial(name, refusal.rule, str(refusal))
        except ToolError as error:
            return f"Error: {error}"
        except Exception as error:  # noqa: BLE001 - a user's tool may raise anything
            return f"Error: {name} failed with {type(error).__name__}: {error}"


def _denial(name: str, rule: str, reason: str) -> str:
    return f"The call to {name} was denied ({rule}): {reason}. Go on without it."


def _checked(arguments: object, tool: Tool) -> dict[str, Any]:
    """The validated arguments. Models send null for one that they omit, and "3" or "true"."""
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match

    if not isinstance(arguments, Mapping):
        raise ToolError("the arguments must be a JSON object")
    properties, required = (tool.parameters.get(key, {}) for key in ("properties", "required"))
    given = {
        key: _as_typed(value, properties.get(key))
        for key, value in arguments.items()
        if value is not None or key in required
    }
    if fault := best_match(Draft202012Validator(tool.parameters).iter_errors(given)):
        place = "".join(f"{step}: " for step in fault.absolute_path)
        raise ToolError(f"wrong arguments: {place}{fault.message}")
    return given


def _as_typed(value: object, schema: object) -> object:
    kind = schema.get("type") if isinstance(schema, Mapping) else None
    if kind == "boolean" and value in ("true", "false"):
        return value == "true"
    if kind == "integer":
        if isinstance(value, float) and value.is_integer():
            return int(value)
        if isinstance(value, str) and value.isdecimal():
            return int(value)
    return value
