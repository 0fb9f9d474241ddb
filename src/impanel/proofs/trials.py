"""A test that should pass, for each kind of project in a tree."""

from pathlib import PurePosixPath

from impanel.change.kinds import is_test, suffix
from impanel.git import Tree
from impanel.proofs.languages import python, shell
from impanel.proofs.languages.common import ROOT, Example, Language, Project
from impanel.proofs.runners import LANGUAGES, language_of, nearest_test


def trials(tree: Tree) -> dict[str, Example]:
    """By the kind's name. A tree with no kind that is known gets a script."""
    project = Project(tree)
    sources = [path for path in tree.entries if tree.has_file(path) and not is_test(path)]
    found = {}
    for language in LANGUAGES:
        if source := _topmost(sources, language, project):
            sample = nearest_test(str(source), tree.entries, project)
            found[language.name] = language.example(source, sample, project)
    if compiled := next((path for path in sources if suffix(path) in shell.COMPILERS), None):
        found["C or C++"] = shell.LANGUAGE.example(PurePosixPath(compiled), None, project)
    return found or {"Scripts": shell.LANGUAGE.example(ROOT, None, project)}


def _topmost(sources: list[str], language: Language, project: Project) -> PurePosixPath | None:
    """The topmost file of a language's topmost project, and a Python package's before others."""
    ranked = []
    for source in (PurePosixPath(path) for path in sources if language_of(path) is language):
        root = project.nearest(source, *language.manifests)
        if root is not None or language is python.LANGUAGE:  # which needs no manifest
            depth = len((source if root is None else root).parts)
            ranked.append((depth, source.name != "__init__.py", len(source.parts), source))
    return min(ranked)[-1] if ranked else None
