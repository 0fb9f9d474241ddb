"""What a file's path says about it."""

import re
from posixpath import splitext

from impanel.syntax import family_of

CONVENTION_FILES = ("AGENTS.md", "CLAUDE.md", "CONTRIBUTING.md")

_TEST_MARK = re.compile(r"^test_|[_-](test|spec)s?$|Tests?$")
_EXAMPLE_OR_MANUAL = re.compile(r"(^|/)(_?examples?|samples?|bench\w*|docs?)/")
_CHANGELOG = re.compile(r"(^|/)(change(s|log)|history|news|releases?)(\.(md|rst|txt))?$", re.I)
_NAMED_BY_FOLDER = ("index", "mod", "lib", "__init__")


def is_example_or_manual(path: str) -> bool:
    """Whether it is an example, a benchmark or a manual, on which no code depends."""
    return _EXAMPLE_OR_MANUAL.search(path) is not None


def is_changelog(path: str) -> bool:
    """Whether it is a changelog, which rightly keeps old names and changes with everything."""
    return _CHANGELOG.search(path) is not None


def is_convention(path: str) -> bool:
    return path.rpartition("/")[2] in CONVENTION_FILES


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def folders_above(path: str) -> list[str]:
    """The folders that hold a path, nearest first, each with its slash; the root is empty."""
    steps = path.split("/")[:-1]
    return ["".join(f"{step}/" for step in steps[:count]) for count in range(len(steps), -1, -1)]


def language_family(path: str) -> str:
    """The file's family of languages, or its suffix if it has no grammar."""
    return family_of(path) or splitext(path)[1]


def module_of(path: str) -> str:
    """The name by which other code imports the file. A test has the name of what it tests."""
    folder, _, name = path.rpartition("/")
    stem = name.partition(".")[0]
    if stem in _NAMED_BY_FOLDER and folder:
        stem = folder.rpartition("/")[2]
    return _TEST_MARK.sub("", stem)
