import asyncio

import pytest

from impanel.analysers import make_analyser
from impanel.change import read_change
from impanel.config import AgentSpec


@pytest.fixture
def notes():
    return []


@pytest.fixture
def analyse(repo, notes):
    """Commit `before`, write `after`, and return what an analyser finds in the difference."""

    def run(after, before=None, *, bare=False, **settings):
        repo.commit(before or {})
        repo.write(after)
        change = read_change(repo.path)
        if bare:
            repo.git("add", "-A")
            diff = repo.git("diff", "--cached") + "\n"
            change = read_change(repo.path.parent, diff=diff.encode())
            assert change.head is None
        analyser = make_analyser(AgentSpec("checks", "analyser", **settings), note=notes.append)
        return asyncio.run(analyser.analyse(change))

    return run


@pytest.fixture
def flags(analyse):
    def run(*args, **settings):
        found = analyse(*args, **settings)
        return [f"{each.severity} {each.rule} {each.file}:{each.line}" for each in found]

    return run


@pytest.fixture
def weights(analyse):
    """For each file: "blocks" with nobody to rule, "doubtful" if a verifier must, or "minor"."""

    def weigh(finding):
        if finding.severity == "minor":
            return "minor"
        return "doubtful" if finding.heuristic and finding.confidence != "high" else "blocks"

    def run(*args, **settings):
        return {each.file: weigh(each) for each in reversed(analyse(*args, **settings))}

    return run
