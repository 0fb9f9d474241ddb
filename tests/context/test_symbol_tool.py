import pytest

from impanel.context import find_symbol_tool
from impanel.git import Repository, Tree
from impanel.tools import ToolError


def finder(repo, files, **options):
    tree = Tree.of(Repository(repo.path), repo.commit(files))
    return lambda name, **more: find_symbol_tool(tree, **options).function(name=name, **more)


def test_definitions_then_uses_without_prose_or_hidden_files(repo):
    files = {
        "cart.py": "class Cart:\n    def total(self, tax):\n        return 1\n",
        "till.go": 'package p\n// total\nfunc total() { log("total") }\n',
        "use.py": "due = cart.total(20)\nsubtotal = 1\n",
        "run.sh": "echo $total\n",
        "private/use.py": "total()\n",
    }
    find = finder(repo, files, visible=lambda path: not path.startswith("private/"))

    assert find("total").split("\n") == [
        "Definitions:",
        "cart.py:2-3: method Cart.total: def total(self, tax)",
        "till.go:3-3: function total: func total()",
        "",
        "Uses:",
        "use.py:1: due = cart.total(20)",
        "run.sh:1: echo $total",
    ]
    assert "till.go" not in find("Cart.total")
    assert find("Cart.total", code=True).endswith(
        "2:     def total(self, tax):\n3:         return 1"
    )


def test_a_secret_is_neither_shown_nor_confirmed(repo):
    token = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    find = finder(repo, {"a.py": f'def connect(token="{token}"): ...\n', "a.sh": f"T={token}\n"})

    assert "def connect" in find("connect")
    assert token not in find("connect", code=True)
    assert find(token) == find("absent")


def test_many_uses_are_counted_not_listed(repo):
    assert finder(repo, {"a.py": "ping()\n" * 60})("ping").endswith("50: ping()\n[and 10 more]")


@pytest.mark.parametrize("name", ["two words", "a\nb", "--help", ".*", " "])
def test_what_is_no_name_is_refused(repo, name):
    with pytest.raises(ToolError, match="one identifier"):
        finder(repo, {"a.py": "a = 1\n"})(name)
