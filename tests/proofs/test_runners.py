"""Which command a file gets, and what a verifier is told."""

import pytest

from impanel.git import Repository, Tree
from impanel.proofs.dependencies import untested
from impanel.proofs.languages.common import NoRunner, Project
from impanel.proofs.runners import how_to_write, runner_for
from tests.support.toolchains import SAMPLES

CALL = 'it("a", () => {});'


@pytest.fixture
def tree(repo):
    return lambda files: Tree.of(Repository.containing(repo.path), repo.commit(files))


@pytest.mark.parametrize(
    ("files", "path", "content", "start"),
    [
        ({"package.json": '{"devDependencies": {"jest": "1"}}'}, "a.js", CALL, "jest "),
        ({"package.json": '{"jest": {}, "scripts": {"test": "vitest"}}'}, "a.js", CALL, "vitest "),
        ({"package.json": '{"jest": {}}'}, "a.js", 'require("node:test")', "node --test "),
        ({"package.json": '{"jest": {}}'}, "a.js", "assert(/a/.test(b))", "node a.js"),
        ({"package.json": '{"devDependencies": {"tsx": "4"}}'}, "a.ts", CALL, "node --import tsx"),
        (
            {"package.json": '{"devDependencies": {"vitest": "1"}}', "web/package.json": "{}"},
            *("web/a.ts", CALL, "(cd web && vitest run "),
        ),
        (
            {"vitest.config.ts": "", "web/package.json": '{"devDependencies": {"vitest": "1"}}'},
            *("web/a.ts", CALL, "vitest run "),
        ),
        (
            {"Cargo.toml": "[package]\nautotests = false"},
            *("benches/a.rs", '#![cfg(feature = "b")]'),
            "cargo test --offline --quiet --bench=a --features=b",
        ),
        (
            {"go.mod": ""},
            *("a_test.go", "//go:build slow\npackage a\nfunc TestMain(m M)\nfunc TestA(t T)"),
            "go test -count=1 -vet=off -v -tags slow -run '^(TestA)$' .",
        ),
        ({}, "-a.sh", "true", "sh ./-a.sh"),
    ],
)
def test_the_file_and_the_project_choose_the_command(files, path, content, start, tree):
    assert runner_for(path, content, Project(tree(files)), {}).command.startswith(start)


def test_a_rust_file_that_cargo_would_not_find_is_told_where_to_go(tree):
    project = Project(tree({"a/Cargo.toml": "[package]\nautotests = false"}))
    with pytest.raises(NoRunner, match="directly in a/benches/"):
        runner_for("a/tests/a.rs", "", project, {})


FILES = {
    "src/shop/cart.py": "",
    "tests/test_a.py": "import a\n",
    "tests/test_proof.py": "",
    "tests/test_cart.py": "# Licence\n\nimport cart\n" + "assert cart\n" * 500,
}


def test_the_advice_gives_a_new_path_the_command_and_the_nearest_visible_test(tree):
    made = tree(FILES)
    advice = how_to_write(made, ["README.md", "src/shop/cart.py"], {}, lambda _: True)
    assert "-m pytest" in advice and "like tests/test_proof1.py" in advice
    assert "tests/test_cart.py, as a sample of style:\nimport cart\n" in advice
    assert 1000 < len(advice) <= 1500 and "Other languages" not in advice
    assert "cart" not in how_to_write(made, ["src/shop/cart.py"], {}, lambda it: "cart" not in it)
    unseen = how_to_write(made, ["src/shop/cart.py"], {}, None)
    assert "pytest" in unseen and not any(path in unseen for path in FILES)


def test_the_advice_stays_short_for_many_languages_and_names_the_settings_commands(tree):
    made = tree({path: text for it in SAMPLES.values() for path, text in it.files.items()})
    sources = [it.source for it in SAMPLES.values()]
    advice = how_to_write(made, sources, {"*.java": "java {path}"}, lambda _: True)
    assert len(advice) <= 1500 and "java {path}" in advice and "JavaScript" in advice


def test_a_change_to_the_dependencies_is_said_to_be_untested():
    assert untested(["src/a.py", "tests/fixtures/package.json"]) == ""
    sentence = untested(["web/yarn.lock", "a.py", "requirements/dev.txt"])
    assert "requirements/dev.txt, web/yarn.lock is untested" in sentence


def test_a_test_among_the_examples_is_no_model_for_a_new_one(tree):
    made = tree({"shop/core.py": "", "examples/test_a.py": "", "tests/test_b.py": ""})
    assert "like tests/test_proof.py" in how_to_write(made, ["shop/core.py"], {}, lambda _: True)
