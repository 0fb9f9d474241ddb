"""The command imports little of the providers' libraries, and what it imports is the same."""

import os
import subprocess
import sys

import pytest

from tests.support.scripted_model import Reply, ScriptedModel, agreeable

COMMAND = """
import atexit, sys
from impanel.cli import main
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
main()
"""
LAZILY = "from impanel.jurors.api.lazy_imports import import_lazily as load\n"
AS_USUAL = "from importlib import import_module as load\n"
NEVER_USED = {"pydantic_ai.agent.abstract", "pydantic_ai.embeddings", "mcp", "jinja2", "rich"}
NO_AGENTS = {"pydantic_ai.capabilities", "pydantic_graph.graph_builder"}
OPENAI = {*NO_AGENTS, "openai.types.batch", "anthropic", "google.genai"}
RESPONSES = {"openai.resources.responses.responses"}


def python(code, *arguments, **options):
    command = [sys.executable, "-c", code, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr[-2000:]
    return done


def reads_a_file(call):
    if call.body.get("tools") and not call.tool_results:
        return Reply(tool_calls=(("read_file", {"path": "a.py"}),))
    return agreeable(call, [])


@pytest.mark.parametrize(
    ("vendor", "mode", "unused"),
    [
        ("local", "diff-only", {*OPENAI, *RESPONSES, "jsonschema", "impanel.context"}),
        ("openai-api", "diff-only", {*OPENAI, *RESPONSES}),
        ("openai-api", "repo", OPENAI),
        ("anthropic-api", "repo", {"anthropic.types.organization.api_key", "openai"}),
        ("google-api", "repo", {*NO_AGENTS, "openai", "anthropic"}),
    ],
)
def test_a_review_imports_only_what_its_calls_need(repo, tmp_path, vendor, mode, unused):
    repo.commit({"a.py": "x = 1\n"})
    repo.commit({"a.py": "x = 2\n"})
    config = tmp_path / "panel.toml"
    env = {"HOME": str(tmp_path / "home"), "PATH": os.environ["PATH"], "KEY": "made-up"}
    with ScriptedModel(reads_a_file) as model:
        config.write_text(
            model.jury_toml(f'context.mode = "{mode}"', 'api_key_env = "KEY"', vendor)
        )
        flags = ["--config", config, "--commit", "HEAD", "--ci", "-q"]
        imported = set(python(COMMAND, *flags, cwd=repo.path, env=env).stderr.split())
    assert any(call.tool_results for call in model.calls) == (mode == "repo")
    assert "pydantic_ai.direct" in imported and not imported & (NEVER_USED | unused)


def test_each_name_stands_for_what_it_would_have():
    show = """
for package in "pydantic_ai", "pydantic_ai.models.openai", "openai.types", "anthropic.types":
    load(package)
    names = {}
    exec(f"from {package} import *", names)
    for name, value in sorted(names.items()):
        if isinstance(value, type):
            print(package, name, value.__module__, value.__qualname__)
"""
    lazy, usual = (python(start + show).stdout.splitlines() for start in (LAZILY, AS_USUAL))
    assert lazy == usual and len(usual) > 500


@pytest.mark.parametrize(
    ("files", "printed"),
    [
        ({"__init__": "from .a import A\nfrom .b import B", "b": "print('b')\nB = 2"}, "1"),
        ({"__init__": "from .a import A\nfrom .b import B\nprint(B)", "b": "B = 2"}, "2 1"),
        ({"__init__": "from .a import A\nA = A + 1"}, "2"),
        ({"__init__": "from .A import A", "A": "A = 3", "c": "import pydantic_graph.A"}, "3"),
        (
            {
                "__init__": "from .b import B\nfrom .a import A",
                "b": "B = 4\nfrom .a import A",
                "a": "from .b import B\nA = B",
                "c": "from .a import A",
            },
            "4",
        ),
    ],
    ids=["unused", "side effect", "bound again", "named as its module", "cycle"],
)
def test_another_release_of_a_library_works_as_it_would_have(tmp_path, files, printed):
    (package := tmp_path / "pydantic_graph").mkdir()
    for name, text in ({"a": "A = 1", "c": ""} | files).items():
        (package / f"{name}.py").write_text(text)
    code = LAZILY + "load('pydantic_graph.c')\nfrom pydantic_graph import A\nprint(A)"
    assert python(code, cwd=tmp_path).stdout.split() == printed.split()
