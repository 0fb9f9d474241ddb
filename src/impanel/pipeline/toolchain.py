"""The language versions that a project declares, since a model's memory may be older."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import PurePosixPath

from impanel.domain.text import decode
from impanel.git import Tree

_WHOLE = r"^[^#\n]{1,60}$"
_GRADLE = r"(?:(?:source|target)Compatibility|languageVersion|jvmToolchain|options\.release).{1,50}"
_DECLARATIONS = {
    "pyproject.toml": r"^(?:requires-python|python) ?=.{1,40}",
    "setup.cfg": r"^python_requires.{1,40}",
    "setup.py": r"python_requires.{1,30}",
    ".python-version": _WHOLE,
    "package.json": r'"(?:node|typescript)": ?"[^"./][^"]{0,30}"',
    "tsconfig.json": r'"target": ?"\w{1,20}"',
    ".nvmrc": _WHOLE,
    "go.mod": r"^(?:go|toolchain) .{1,30}",
    "go.work": r"^(?:go|toolchain) .{1,30}",
    ".go-version": _WHOLE,
    "Cargo.toml": r"^(?:edition|rust-version) ?=.{1,30}",
    "rust-toolchain.toml": r"^channel.{1,40}",
    "pom.xml": r"<(?:java\.?[vV]ersion|maven\.compiler\.\w+|release|source|target)>[\d.]{1,10}",
    "build.gradle": _GRADLE,
    "build.gradle.kts": _GRADLE,
    ".java-version": _WHOLE,
    ".sdkmanrc": r"^java=.{1,40}",
    "CMakeLists.txt": r"CMAKE_(?:C|CXX)_STANDARD \d+",
    "global.json": r'"version": ?"[^"]{1,30}"',
    "Directory.Build.props": r"<(?:LangVersion|TargetFrameworks?)>[^<]{1,40}",
    ".ruby-version": _WHOLE,
    ".tool-versions": _WHOLE,
}
_CI_FILE = re.compile(r"\.travis\.yml|\.github/workflows/[^/]+\.ya?ml")
_CI_VERSIONS = re.compile(
    r"""\b(go|java|jdk|node|node_js|python|ruby|rust|dotnet)(?:-version)?:"""
    r"""((?:[\s,\[\"'-]{1,20}(?:[a-z]+jdk)?\d[\w.]{0,12}){1,12})"""
)
_MOST_CI_FILES = 20
_MOST_LINES = 12


def toolchain(tree: Tree, paths: Iterable[str], visible: Callable[[str], bool]) -> str:
    """From the folders of the changed files, up to the root."""
    folders = sorted({folder for path in paths for folder in PurePosixPath(path).parents})
    named = (str(folder / name) for folder in folders for name in _DECLARATIONS)
    files = tree.read_many(path for path in named if tree.has_file(path) and visible(path))
    lines = [
        f"{path}: {found.strip()}"
        for path, data in files.items()
        for found in re.findall(_DECLARATIONS[PurePosixPath(path).name], decode(data), re.MULTILINE)
    ]
    return "\n".join(list(dict.fromkeys(lines or _tested_on(tree, visible)))[:_MOST_LINES])


def _tested_on(tree: Tree, visible: Callable[[str], bool]) -> Iterator[str]:
    """The versions that CI installs, for a project that declares none."""
    paths = (path for path in tree.entries if _CI_FILE.fullmatch(path) and visible(path))
    for path, data in tree.read_many(islice(filter(tree.has_file, paths), _MOST_CI_FILES)).items():
        for language, versions in _CI_VERSIONS.findall(decode(data)):
            yield f"{path}: {language} {', '.join(re.findall(r'[0-9][0-9a-z.]*', versions))}"
