"""The rules that the gate applies, and the three powers of which an agent may hold only two."""

import json
from typing import Any, Literal, NamedTuple


class ToolRiskProfile(NamedTuple):
    """The powers that a tool uses, or that an agent has used so far. A used one is "armed"."""

    untrusted_input: bool = False
    sensitive_access: bool = False
    state_changing: bool = False

    @classmethod
    def empty(cls) -> "ToolRiskProfile":
        return cls()

    def count_armed(self) -> int:
        return sum(map(bool, self))

    def union(self, other: "ToolRiskProfile") -> "ToolRiskProfile":
        return ToolRiskProfile(*(bool(a or b) for a, b in zip(self, other, strict=True)))


class ToolLists(NamedTuple):
    """Allowed and denied tools. `allowed=None` allows all, an empty one none. Denied wins."""

    allowed: tuple[str, ...] | None = None
    denied: tuple[str, ...] = ()

    def refusing(
        self, name: str, *denied_with: str
    ) -> Literal["denied_tools", "allowed_tools"] | None:
        """The list that refuses this tool, if one does."""
        if any(each in self.denied for each in (name, *denied_with)):
            return "denied_tools"
        if self.allowed is not None and name not in self.allowed:
            return "allowed_tools"
        return None


class Rules(NamedTuple):
    """All that the gate needs to know, as one plain value."""

    role: ToolLists = ToolLists()
    profile: ToolLists = ToolLists()
    policy: ToolLists = ToolLists()
    categories: tuple[str, ...] = ()  # empty allows all
    allow_unsafe: bool = False
    approval: str = ""  # the rule, if any, under which a change of state needs a person's consent
    supervised: bool = False  # a person can be asked, and may let an agent combine all three powers
    armed: ToolRiskProfile = ToolRiskProfile()  # before the agent's first call

    def to_json(self) -> str:
        return json.dumps(self._asdict())

    @classmethod
    def from_json(cls, text: str) -> "Rules":
        """Read `to_json`'s text. Damage raises `ValueError`: it must not loosen a rule."""
        try:
            data = json.loads(text)
            return cls(
                role=_lists(*data["role"]),
                profile=_lists(*data["profile"]),
                policy=_lists(*data["policy"]),
                categories=_names(data["categories"]),
                allow_unsafe=_exactly(bool, data["allow_unsafe"]),
                approval=_exactly(str, data["approval"]),
                supervised=_exactly(bool, data["supervised"]),
                armed=ToolRiskProfile._make(_exactly(bool, power) for power in data["armed"]),
            )
        except (KeyError, TypeError) as error:
            raise ValueError(f"these are not the gate's rules: {error!r}") from None


def _exactly(kind: type, value: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"{value!r} is not of type {kind.__name__}")
    return value


def _names(value: Any) -> tuple[str, ...]:
    return tuple(_exactly(str, name) for name in _exactly(list, value))


def _lists(allowed: Any, denied: Any) -> ToolLists:
    return ToolLists(None if allowed is None else _names(allowed), _names(denied))
