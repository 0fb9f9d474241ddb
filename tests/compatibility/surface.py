"""Describes what the installed impanel offers. Run as a program, it prints `surface.json`.

A class that is not exported has no fixed name or module, so it is known by the way that leads to
it: `impanel:Review/outcome` is the class of `Review.outcome`.
"""

import dataclasses
import enum
import inspect
import json
import typing
from collections import deque
from collections.abc import Mapping
from functools import cached_property
from importlib import import_module

import click
from pydantic import BaseModel

PACKAGES = ("config", "governance", "context", "change", "report", "fix", "tools", "tools.sandbox")
EVENTS = ("Notice", "Seated", "CallStarted", "CallEnded", "Statement", "Finished")
# Their classes are handed from one public function to another, and nothing in them is promised.
OPAQUE = tuple(
    f"impanel.{name}" for name in ("pipeline", "pulls", "forges", "git", "journal", "syntax")
)
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
REQUIRED = "<required>"


def exported():
    for module in ("impanel", *(f"impanel.{name}" for name in PACKAGES)):
        yield from (f"{module}:{name}" for name in import_module(module).__all__)
    yield from (f"impanel.domain.events:{name}" for name in EVENTS)
    yield "impanel.journal:Journal.open"  # `impanel.fix` takes one


def resolve(way):
    """All that stands at the end of a way. Several do where a type is a union."""
    start, *steps = way.split("/")
    module, name = start.split(":")
    found = [import_module(module)]
    for part in name.split("."):
        found = [getattr(it, part) for it in found if hasattr(it, part)]
    for step in steps:
        found = [kind for it in found for name, kind in leads(it) if name == step]
    return found


def leads(thing):
    """Our classes that a class's members, or a function's parameters and result, are of."""
    if inspect.isclass(thing):
        hints = {
            name: hint
            for base in reversed(thing.__mro__)
            if is_ours(base)
            for name, hint in inspect.get_annotations(base).items()
        }
        for name, member in members(thing).items():
            hints[name] = list(getattr(member, "__annotations__", {}).values())
    else:
        hints = getattr(thing, "__annotations__", {}) if inspect.isroutine(thing) else {}
    return [(name, kind) for name, hint in hints.items() if name[0] != "_" for kind in within(hint)]


def within(hint):
    if inspect.isclass(hint) and is_ours(hint):
        return [] if hint.__module__.startswith(OPAQUE) else [hint]
    parts = hint if isinstance(hint, list) else typing.get_args(hint)
    return [kind for part in parts for kind in within(part)]


def is_ours(kind):
    return kind.__module__.startswith("impanel.")


def members(kind):
    """A class's public methods, and the functions behind its properties."""
    names = {name for base in kind.__mro__ if is_ours(base) for name in vars(base)}
    found = {}
    for name in sorted(name for name in names if name[0] != "_"):
        member = inspect.getattr_static(kind, name)
        if isinstance(member, property | cached_property):
            found[name] = member.fget if isinstance(member, property) else member.func
        elif isinstance(member, classmethod | staticmethod) or inspect.isfunction(member):
            found[name] = getattr(kind, name)
    return found


def literal(value):
    if isinstance(value, enum.Enum):
        return literal(value.value)
    if isinstance(value, BaseModel):
        return literal(dict(value))
    if dataclasses.is_dataclass(value) and not inspect.isclass(value):
        return {it.name: literal(getattr(value, it.name)) for it in dataclasses.fields(value)}
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return literal(value._asdict())
    if isinstance(value, dict):
        return {str(key): literal(it) for key, it in value.items()}
    if isinstance(value, list | tuple):
        return [literal(it) for it in value]
    if value is None or isinstance(value, str | int | float):
        return value
    return str(value) if type(value).__module__ in ("decimal", "pathlib") else "<object>"


def holds(now, released):
    """Whether `now` equals `released`, but for keys that were added to it at any depth."""
    return not list(differences(now, released))


def differences(now, released, at=""):
    if isinstance(released, dict) and isinstance(now, dict):
        for key, value in released.items():
            yield from differences(now.get(key, "<missing>"), value, f"{at}.{key}")
    elif isinstance(released, list) and isinstance(now, list) and len(now) == len(released):
        for index, pair in enumerate(zip(now, released, strict=True)):
            yield from differences(*pair, f"{at}.{index}")
    elif now != released or isinstance(now, bool) != isinstance(released, bool):
        yield f"{at[1:]} is {now!r}, and was {released!r}"


def parameters(function):
    if inspect.isclass(function) and issubclass(function, BaseModel):
        fields = function.model_fields.items()  # which may be given in order
        return [
            [name, POSITIONAL[1], REQUIRED]
            if it.is_required()
            else [name, POSITIONAL[1], literal(it.get_default(call_default_factory=True))]
            for name, it in fields
        ]
    try:
        found = inspect.signature(function).parameters.values()
    except ValueError:  # an exception that takes what Python's own do
        return []
    fields = dataclasses.fields(function) if dataclasses.is_dataclass(function) else ()
    factories = {it.name: it.default_factory for it in fields if callable(it.default_factory)}

    def default(it):
        if it.name in factories:
            return literal(factories[it.name]())
        return REQUIRED if it.default is it.empty else literal(it.default)

    return [[it.name, it.kind.name, default(it)] for it in found]


def describe(thing):
    if inspect.isclass(thing) and issubclass(thing, enum.Enum):
        facts = {"values": {name: it.value for name, it in thing.__members__.items()}}
    elif inspect.isclass(thing):
        facts = {"parameters": parameters(thing)}
        if issubclass(thing, BaseException):
            facts["names"] = [base.__name__ for base in thing.__mro__[1:-2]]
    elif inspect.isroutine(thing):
        return {"parameters": parameters(thing), "async": inspect.iscoroutinefunction(thing)}
    elif isinstance(thing, Mapping) or type(thing) in (tuple, list, set, frozenset):
        return {"names": sorted(str(getattr(it, "name", it)) for it in thing)}
    else:
        return {"value": literal(thing)}
    facts["members"] = {
        name: describe(it) if inspect.isroutine(getattr(thing, name)) else {"property": True}
        for name, it in members(thing).items()
    }
    return facts


def breaks(now, released):
    """How code that was written for the `released` description would fail."""
    for key, old in released.items():
        new = now.get(key)
        if new is None and old is not None:
            yield f"it has no {key}"
        elif key == "parameters":
            yield from parameter_breaks(new, old)
        elif key == "names":
            yield from (f"{name} is gone" for name in old if name not in new)
        elif key == "members":
            for name, member in old.items():
                yield from (f"{name}: {it}" for it in breaks(new.get(name, {}), member))
        else:
            yield from differences(new, old, f".{key}")


def parameter_breaks(now, released):
    new = {name: (place, kind, default) for place, (name, kind, default) in enumerate(now)}
    for place, (name, kind, default) in enumerate(released):
        if name not in new:
            yield f"{name} is gone"
            continue
        new_place, new_kind, new_default = new.pop(name)
        if new_kind not in (kind, "POSITIONAL_OR_KEYWORD"):
            yield f"{name} is now {new_kind}"
        if kind in POSITIONAL and new_place != place:
            yield f"{name} has moved"
        if default != REQUIRED and not holds(new_default, default):
            yield f"the default of {name} is {new_default!r}, and was {default!r}"
    for name, (_, kind, default) in new.items():
        if default == REQUIRED and not kind.startswith("VAR_"):
            yield f"{name} is new and has no default"


def python_names():
    waiting = deque((way, resolve(way)[0]) for way in exported())
    seen = {id(thing) for _, thing in waiting}
    found = {}
    while waiting:
        way, thing = waiting.popleft()
        found.setdefault(way, []).append(describe(thing))
        for name, kind in leads(thing):
            if id(kind) not in seen:
                seen.add(id(kind))
                waiting.append((f"{way}/{name}", kind))
    return found


def commands(command, name="impanel", parent=None):
    """Each command, and under it each spelling of its flags and each of its arguments."""
    context = click.Context(command, parent, **command.context_settings)
    found = {name: {}}
    params = command.get_params(context)
    arguments = [it for it in params if isinstance(it, click.Argument)]
    for param in params:
        facts = param.to_info_dict()
        facts = {
            **{key: facts.get(key) for key in ("is_flag", "multiple", "nargs", "required")},
            "names": [str(it) for it in facts["type"].get("choices", ())],
            "default": literal(facts["default"]),
        }
        spellings = [*param.opts, *param.secondary_opts]
        if param in arguments:
            spellings = [f"argument {arguments.index(param) + 1}"]
        for spelling in spellings:
            found[name][spelling] = {key: fact for key, fact in facts.items() if fact}
    for child in command.list_commands(context) if isinstance(command, click.Group) else ():
        found |= commands(command.get_command(context, child), f"{name} {child}", context)
    return found


def main():
    from impanel.cli.app import app

    def lines(entries):
        return ",\n".join(f"  {json.dumps(key)}: {json.dumps(it)}" for key, it in entries.items())

    parts = {"python": python_names(), "commands": commands(app)}
    print("{\n" + ",\n".join(f' "{key}": {{\n{lines(it)}\n }}' for key, it in parts.items()), "\n}")


if __name__ == "__main__":
    main()
