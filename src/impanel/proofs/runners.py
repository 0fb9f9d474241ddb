"""Which command runs a test file, and how to write one that will run."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath

from impanel.change.kinds import is_settings, is_source, suffix
from impanel.context.paths import is_example_or_manual
from impanel.git import Tree
from impanel.governance import matches
from impanel.proofs.languages import go, javascript, python, rust, shell
from impanel.proofs.languages.common import (
    Example,
    Language,
    NoRunner,
    Project,
    Runner,
    argument,
)

LANGUAGES = (python.LANGUAGE, go.LANGUAGE, rust.LANGUAGE, javascript.LANGUAGE, shell.LANGUAGE)
_PROSE = ("md", "rst", "txt")
# A command of the settings passes by its exit code, unless it reports only that nothing ran.
_ANY_PASS = (
    r"\b[1-9]\d* pass(?:ed|ing)\b|\bpass [1-9]|--- PASS|^ok\s(?!.*no tests)"
    r"|\A(?![\s\S]*(?:\b0 pass(?:ed|ing)\b|\bpass 0$|^[= ]*\d+ skipped\b.* in \d"
    r"|^ *Tests:? .*skipped|^Ran 0 tests|^0 examples|\[no test|^No tests? (?:files )?found))"
)
_GUIDE_LENGTH = 1500
_LEAST_SAMPLE = 150
_LEADING_COMMENT = re.compile(
    r"\A(?:\s*(?:/\*.*?\*/|(?://(?!go:)|#(?=[\s#]))[^\n]*))*\s*", re.DOTALL
)


def language_of(path: str) -> Language:
    return next((it for it in LANGUAGES if suffix(path) in it.suffixes), shell.LANGUAGE)


def runner_for(path: str, content: str, project: Project, commands: Mapping[str, str]) -> Runner:
    """The runner for a test file, or `NoRunner`. `commands` are the settings' own, by glob."""
    file, language = PurePosixPath(path), language_of(path)
    command = next((it for glob, it in commands.items() if matches([glob], path)), None)
    if command is None:
        return language.runner(file, content, project)
    # Quotes around {path} would undo ours.
    command = re.sub(r"""(['"]?)\{path\}\1""", lambda _: argument(file), command)
    mend = "mend the command in [jury.proof], or install what it needs"
    own = Runner("your command", command, mend, control=None, passed=_ANY_PASS)
    with suppress(NoRunner):
        usual = language.runner(file, content, project)
        # The command may start another framework, whose tests and passes look different.
        control = None if language is javascript.LANGUAGE else usual.control
        own = replace(own, control=control, missing=usual.missing, outdated=usual.outdated)
        return replace(own, empty=usual.empty, empty_code=usual.empty_code, broken=usual.broken)
    return own


def how_to_write(
    tree: Tree,
    paths: Sequence[str],
    commands: Mapping[str, str],
    visible: Callable[[str], bool] | None,
) -> str:
    """For a verifier: where a test of these files goes, and how it is run. Not yet redacted.

    It quotes only files that are `visible`, and with None it names no file of the repository.
    """
    project = Project(tree, installed=False)
    shown = [path for path in tree.entries if visible and visible(path)]
    parts = [f"A file that matches {glob} is run by: {it}" for glob, it in commands.items()]
    samples = []
    for source in _one_of_each_language(paths):
        language, sample = language_of(source), nearest_test(source, shown, project)
        example = language.example(PurePosixPath(source), sample, project)
        try:
            runner = runner_for(example.path, example.content, project, commands)
        except NoRunner:  # as for a .go file outside any module
            example = shell.LANGUAGE.example(PurePosixPath(source), None, project)
            runner = runner_for(example.path, example.content, project, commands)
        parts.append(_instructions(language, example, runner.command if visible else runner.name))
        samples += [sample] if sample else []
    guide = "\n".join(_lines_within(parts, _GUIDE_LENGTH))
    for sample in samples[:1]:
        heading = f"\nThe start of {sample}, as a sample of style:\n"
        room = _GUIDE_LENGTH - len(guide) - len(heading)
        lines = _LEADING_COMMENT.sub("", project.text(sample)).splitlines()
        if room >= _LEAST_SAMPLE and (start := _lines_within(lines, room)):
            guide += heading + "\n".join(start).rstrip()
    return guide


def _instructions(language: Language, example: Example, command: str) -> str:
    return (
        f"{language.name}: name the file like {example.path}, with a word for the defect in the "
        f"place of 'proof'. {example.advice} It is run by: {command}"
    )


def _one_of_each_language(paths: Iterable[str]) -> list[str]:
    """A file for each language, with the most frequent language first."""
    given = sorted(set(paths))
    code = [path for path in given if is_code(path)] or given or ["proof.sh"]
    languages = Counter(map(language_of, code)).most_common()
    return [next(path for path in code if language_of(path) is it) for it, _ in languages]


def is_code(path: str) -> bool:
    return is_source(path) and not is_settings(path) and suffix(path) not in ("", *_PROSE)


def nearest_test(source: str, paths: Iterable[str], project: Project) -> PurePosixPath | None:
    """Among `paths`, the test of the source's own project that is closest by place and name."""
    language, file = language_of(source), PurePosixPath(source)
    root = project.nearest(file, *language.manifests)
    pattern = re.compile(language.tests)

    def distance(test: PurePosixPath) -> tuple[int | str, ...]:
        shared = len(set(test.parents) & set(file.parents))
        named = file.stem.strip("_") in re.split(r"^test_|[._-](?:test|spec)$|Test$", test.stem)
        is_example = is_example_or_manual(str(test)) and not is_example_or_manual(source)
        return (
            is_example,
            -shared,
            not named,
            test.suffix != file.suffix,
            len(test.parts),
            str(test),
        )

    tests = (PurePosixPath(it) for it in paths if pattern.search(it) and project.tree.has_file(it))
    own = (test for test in tests if project.nearest(test, *language.manifests) == root)
    return min(own, key=distance, default=None)


def _lines_within(lines: Iterable[str], room: int) -> list[str]:
    kept = []
    for line in lines:
        if (room := room - len(line) - 1) < 0:
            break
        kept.append(line)
    return kept
