import pytest

from impanel.change import from_commit
from impanel.git import Repository
from impanel.pipeline.toolchain import toolchain

TRAVIS = "language: go\ngo:\n  - 1.6.x\n  - 1.7.x\n  - master\n"
WORKFLOW = "    with:\n      java-version: '17'\n      go-version: ${{ matrix.go }}\n"


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"app/pom.xml": "<source>1.6</source>\n<source>src</source>"}, "app/pom.xml: <source>1.6"),
        ({"build.gradle.kts": "jvmToolchain(21)\r\n"}, "build.gradle.kts: jvmToolchain(21)"),
        ({"go.mod": "module a\n\ngo 1.22\n", ".travis.yml": TRAVIS}, "go.mod: go 1.22"),
        ({"go.mod": "module a\n", ".travis.yml": TRAVIS}, ".travis.yml: go 1.6.x, 1.7.x"),
        ({".github/workflows/ci.yml": WORKFLOW}, ".github/workflows/ci.yml: java 17"),
        ({"other/go.mod": "go 1.22\n"}, ""),
    ],
)
def test_the_versions_that_are_declared_or_else_tested(repo, files, said):
    repo.commit({"app/main.txt": "text\n"})
    repo.commit(files)
    head = from_commit(Repository(repo.path), "HEAD").head

    assert toolchain(head, ["app/main.txt"], lambda path: True) == said
