"""Reading a TOML table into a dataclass whose fields are annotated with `Key`s.

It does not use pydantic, as `governance` does: that loads slowly, and cannot warn and go on.
"""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import MISSING, dataclass, field, fields, replace
from typing import Any, NoReturn, TypeVar

from impanel.domain.errors import ConfigError
from impanel.domain.text import did_you_mean

T = TypeVar("T")
_SUGGESTION_LIMIT = 200  # problems; a file with more is hardly ours, and suggestions are slow


@dataclass
class Problems:
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    malformed: bool = False  # some value cannot be read at all, even without validation

    def raise_errors(self, name: str, *, strict: bool = False) -> None:
        if errors := self.errors + (self.warnings if strict else []):
            raise ConfigError("\n  - ".join([f"invalid {name}:", *errors]))


class UseDefault(Exception):
    """Raised by a reader that has recorded a problem, so that the key keeps its default."""


@dataclass(frozen=True)
class KeyPath:
    """A key's dotted name in the file, with methods that record problems under that name."""

    name: str
    problems: Problems

    def __truediv__(self, key: object) -> "KeyPath":
        return replace(self, name=f"{self.name}.{key}" if self.name else str(key))

    def warn(self, complaint: str) -> None:
        self.problems.warnings.append(f"{self.name} {complaint}")

    def error(self, complaint: str) -> None:
        self.problems.errors.append(f"{self.name} {complaint}")

    def refuse(self, complaint: str) -> NoReturn:
        """Record an error that counts even without validation, and keep the key's default."""
        self.error(complaint)
        self.problems.malformed = True
        raise UseDefault

    def warn_of_unknown_keys(self, table: Iterable[object], known: Iterable[str]) -> None:
        names = list(known)
        for key in table:
            if key not in names:
                few = len(self.problems.warnings) < _SUGGESTION_LIMIT
                hint = did_you_mean(str(key), names) if few else ""
                self.problems.warnings.append(f"unknown key '{(self / key).name}' is ignored{hint}")


Reader = Callable[[Any, KeyPath], Any]


@dataclass(frozen=True)
class Key:
    """How one field is read from the file."""

    read: Reader
    name: str = ""  # in the file, where that is not the field's name
    top_level: bool = False  # stands beside [jury], not in it
    hashed: bool = True  # part of `config_hash`, since it can change a review
    hashed_if_unset: bool = True  # false for a later key, so that older files keep their hash
    file_only: bool = False  # an override would come too late, or go unread


def keys_of(cls: Any) -> dict[str, Key]:
    """The keys of a dataclass, by field name."""
    return {
        each.name: replace(key, name=key.name or each.name)
        for each in fields(cls)
        for key in getattr(each.type, "__metadata__", ())
    }


def as_table(value: object, at: KeyPath) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        at.refuse(f"must be a table, not {type_name(value)}")
    return value


def type_name(value: object) -> str:
    """A value's type, for messages. The value itself may be a secret."""
    kinds = {bool: "a boolean", int: "an integer", float: "a number", str: "a string"}
    kinds |= {list: "an array", dict: "a table"}
    return kinds.get(type(value), f"a {type(value).__name__}")


def read_values(table: Mapping[str, Any], keys: Mapping[str, Key], at: KeyPath) -> dict[str, Any]:
    """The usable values that the table sets, by field name."""
    values = {}
    for name, key in keys.items():
        if table.get(key.name) is not None:
            with suppress(UseDefault):
                values[name] = key.read(table[key.name], at / key.name)
    return values


def read_table(cls: type[T], value: object, at: KeyPath, **defaults: Any) -> T:
    table, keys = as_table(value, at), keys_of(cls)
    at.warn_of_unknown_keys(table, (key.name for key in keys.values()))
    values = defaults | read_values(table, keys, at)
    required = [
        each.name
        for each in fields(cls)  # type: ignore[arg-type]
        if each.default is MISSING and each.default_factory is MISSING
    ]
    if absent := [name for name in required if name not in values and name not in table]:
        at.refuse(f"is missing {' and '.join(map(repr, absent))}")
    if not values.keys() >= set(required):
        raise UseDefault
    return cls(**values)


def table_of(cls: type) -> Reader:
    return lambda value, at: read_table(cls, value, at)


def array_of(read: Reader) -> Reader:
    def read_array(value: object, at: KeyPath) -> list[Any]:
        if not isinstance(value, list):
            at.refuse(f"must be an array of tables, each headed [[{at.name}]]")
        items = []
        for index, item in enumerate(value):
            with suppress(UseDefault):
                items.append(read(item, replace(at, name=f"{at.name}[{index}]")))
        return items

    return read_array
