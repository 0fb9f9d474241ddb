"""The pydantic base and field types of governance, and their errors as plain messages."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError
from pydantic_core import CoreSchema, core_schema

_COLLECTIONS = (list, tuple, set, frozenset)


class Names(tuple[str, ...]):
    """A set of names in the order written: trimmed, without blanks or repeats.

    It equals any collection of the same names, so a value equals its own JSON.
    """

    __slots__ = ()

    def __new__(cls, names: Iterable[str] = ()) -> "Names":
        return super().__new__(cls, dict.fromkeys(filter(None, map(str.strip, names))))

    def __eq__(self, other: object) -> bool:
        same_size = isinstance(other, _COLLECTIONS) and len(other) == len(self)
        return same_size and all(name in other for name in self)  # type: ignore[operator]

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(frozenset(self))

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> CoreSchema:
        as_list = core_schema.plain_serializer_function_ser_schema(list)
        return core_schema.no_info_plain_validator_function(cls._checked, serialization=as_list)

    @classmethod
    def _checked(cls, value: object) -> "Names":
        if value is None:
            return cls()
        if not isinstance(value, _COLLECTIONS) or not all(isinstance(v, str) for v in value):
            raise ValueError("must be a list of strings")
        return cls(value)


def _trimmed(value: object) -> object:
    return value.strip() if isinstance(value, str) else "" if value is None else value


Word = Annotated[str, BeforeValidator(_trimmed)]  # empty means unset


class FrozenModel(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def __init__(self, /, *args: Any, **named: Any) -> None:
        """Fields may also be given in order."""
        fields = list(type(self).model_fields)[: len(args)]
        super().__init__(**dict(zip(fields, args, strict=True)), **named)


def problems_of(error: ValueError, within: str = "") -> list[str]:
    """One line for each fault, which opens with its place, such as `rules[2].set.autonomy`."""
    if not isinstance(error, ValidationError):
        return [f"{within}: {error}" if within else str(error)]
    lines = []
    for fault in error.errors():
        place = _place(within, fault["loc"])
        message = _MESSAGES.get(fault["type"], fault["msg"])
        message = message.removeprefix("Value error, ").replace("Input should", "must")
        lines.append(f"{place}: {message}" if place else message)
    return lines


_MESSAGES = {
    "extra_forbidden": "unknown key",
    "missing": "is required",
    "model_type": "must be an object",
    "dict_type": "must be an object",
    "tuple_type": "must be a list",
}


def _place(within: str, steps: Sequence[int | str]) -> str:
    tail = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)
    return f"{within}{tail}".removeprefix(".")


def refuse_repeats(keys: Iterable[object]) -> None:
    """Raise for a repeated key. Parsers keep the last, which would silently drop a restriction."""
    for key, times in Counter(keys).items():
        if times > 1:
            raise ValueError(f"the key {key!r} is given twice")


def parse_json_object(text: str) -> dict[str, Any]:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        refuse_repeats(key for key, _ in pairs)
        return dict(pairs)

    try:
        data = json.loads(text.removeprefix("\ufeff"), object_pairs_hook=unique)
    except json.JSONDecodeError as error:
        raise ValueError(f"line {error.lineno}, column {error.colno}: {error.msg}") from None
    except RecursionError:
        raise ValueError("is nested too deeply") from None
    if not isinstance(data, dict):
        raise ValueError("must hold a JSON object")
    return data
