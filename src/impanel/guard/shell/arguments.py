"""A command's words, each with the role that its program gives it."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from impanel.guard.shell.programs import PROGRAMS, ProgramFacts

# With these, the rest of the line is no longer this program's to parse.
_TAKES_THE_REST = ("command", "fed", "joined", "module")


class Invocation(NamedTuple):
    name: str  # with its subcommands, where they are known
    program: ProgramFacts
    uses: list[tuple[str, str]]  # role and word; the options' values first
    roles: Sequence[str]  # of the operands, whether or not there are any
    rest: Sequence[str]  # the command that it runs

    def having(self, role: str) -> list[str]:
        return [word for each, word in self.uses if each == role]


def program_name(word: str) -> str:
    """Without its folder or version: `/usr/bin/python3.12`, `impanel@latest`."""
    name = re.split("@|==", word.rpartition("/")[2])[0].removesuffix(".exe")
    return name if name in PROGRAMS else name.rstrip("0123456789.")


def parse(words: Sequence[str]) -> Invocation:
    name = program_name(words[0])
    program = PROGRAMS.get(name, ProgramFacts())
    uses: list[tuple[str, str]] = []
    operands: list[str] = []
    flags: list[str] = []
    waiting, has_options = iter(_with_dash(name, words[1:])), True
    for word in waiting:
        if has_options and word == "--":
            has_options = False
        elif has_options and _is_option(word, program):
            for flag, role, value in _options(word, waiting, program):
                flags.append(flag)
                if role in _TAKES_THE_REST:
                    return Invocation(name, program, uses, [role], [value, *waiting])
                uses += [(role, value)] if role else []
        elif not operands and f"{name} {word}" in PROGRAMS:
            name = f"{name} {word}"
            program, flags = PROGRAMS[name], []
        elif (role := _at(_roles(program, flags), len(operands))) in _TAKES_THE_REST:
            return Invocation(name, program, uses, [role], [word, *waiting])
        else:
            operands.append(word)
    roles = _roles(program, flags)
    uses += [(_at(roles, index), word) for index, word in enumerate(operands)]
    return Invocation(name, program, uses, roles, ())


def _with_dash(name: str, words: Sequence[str]) -> Sequence[str]:
    """`tar czf` means `tar -czf`."""
    is_bare = name == "tar" and words and not words[0].startswith("-")
    return [f"-{words[0]}", *words[1:]] if is_bare else words


def _is_option(word: str, program: ProgramFacts) -> bool:
    name, equals, _ = word.partition("=")
    return (word.startswith("-") and word != "-") or bool(equals and name in program.options)


def _options(
    word: str, waiting: Iterator[str], program: ProgramFacts
) -> Iterator[tuple[str, str, str]]:
    """Each option in a word, with its value's role and its value, if it has one."""
    name, equals, value = word.partition("=")
    if name in program.options and (equals or len(name) > 2) and not re.fullmatch("-.", name):
        yield name, program.options[name], value if equals else next(waiting, "")
    elif word.startswith("--"):
        yield name, "mention" if equals and "mention" in program.operands else "", value
    else:
        for end, letter in enumerate(word[1:], 2):
            if role := program.options.get(f"-{letter}"):
                yield f"-{letter}", role, word[end:] or next(waiting, "")
                return
            yield f"-{letter}", "", ""
        if equals and "mention" in program.operands:
            yield name, "mention", value


def _roles(program: ProgramFacts, flags: Sequence[str]) -> Sequence[str]:
    chosen = [program.given[flag] for flag in flags if flag in program.given]
    roles = next((each.split() for each in chosen if each != "in_place"), program.operands)
    if "in_place" in chosen:
        return ["write" if role == "read" else role for role in roles]
    return roles


def _at(roles: Sequence[str], index: int) -> str:
    return roles[min(index, len(roles) - 1)]
