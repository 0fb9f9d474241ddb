import pytest

PYTHON = {"src/shop/prices.py": "def total(items):\n    return sum(items)\n"}
GO = {
    "go.mod": "module example.com/shop\n",
    "prices/prices.go": "package prices\n\nfunc Total(a int) int {\n\treturn a\n}\n",
}
TYPESCRIPT = {"src/prices.ts": "export function total(a: number) {\n  return a\n}\n"}
RUST = {"src/prices.rs": "pub fn total(a: u8) -> u8 {\n    a\n}\n"}
JAVA = {"Prices.java": "class Prices {\n  static int total(int a) {\n    return a;\n  }\n}\n"}
C = {"prices.c": "int total(int a) {\n  return a;\n}\n"}
CSHARP = {
    "Prices.cs": "class Prices {\n  public static int Total(int a) {\n    return a;\n  }\n}\n"
}
RUBY = {"prices.rb": "class Prices\n  def total(a)\n    a\n  end\nend\n"}
METHOD = {"cart.py": "class Cart:\n    def total(self):\n        return 1\n"}


def renamed(files):
    return {
        path: text.replace("total", "amount").replace("Total", "Amount")
        for path, text in files.items()
    }


@pytest.mark.parametrize(
    ("home", "path", "caller", "severity"),
    [
        (PYTHON, "app.py", "from shop.prices import total\nprint(total([]))\n", "major"),
        (PYTHON, "app.py", "import shop.prices as p\np.total([])\n", "major"),
        (PYTHON, "app.py", "import shop.prices\nshop.prices.total([])\n", "major"),
        (PYTHON, "src/shop/a.py", "from . import prices\nprices.total([])\n", "major"),
        (PYTHON, "src/shop/b/a.py", "from ..prices import total as t\n", "major"),
        (PYTHON, "src/shop/a.py", "from prices import *\ntotal([])\n", "major"),
        (GO, "prices/a.go", "package prices\nvar a = Total(1)\n", "major"),
        (
            GO,
            "a.go",
            'package a\nimport "example.com/shop/prices"\nvar a = prices.Total(1)\n',
            "major",
        ),
        (TYPESCRIPT, "src/a.tsx", "import { total } from './prices.js'\ntotal(1)\n", "major"),
        (TYPESCRIPT, "src/b/a.ts", "import * as p from '@/prices'\np.total(1)\n", "major"),
        (TYPESCRIPT, "a.js", "const { total } = require('./src/prices')\ntotal(1)\n", "major"),
        (TYPESCRIPT, "src/a.ts", "import { total } from './everything'\ntotal(1)\n", "minor"),
        (RUST, "src/a.rs", "use crate::prices::total;\nfn a() { total(1); }\n", "major"),
        (RUST, "src/a.rs", "use crate::{b, prices::{c, total}};\n", "major"),
        (JAVA, "A.java", "class A { int a = Prices.total(1); }\n", "minor"),
        (C, "a.c", "int a(void) { return total(1); }\n", "minor"),
        (CSHARP, "A.cs", "class A { int a = Prices.Total(1); }\n", "minor"),
        (RUBY, "a.rb", "Prices.new.total(1)\n", "minor"),
        (METHOD, "a.py", "def a(cart):\n    return cart.total()\n", "minor"),
    ],
)
def test_the_forgotten_caller_is_named(analyse, home, path, caller, severity):
    (found,) = analyse(renamed(home), home | {path: caller})
    assert (found.severity, found.rule, found.file) == (severity, "removed-name", path)
    assert (found.line, found.quote) == (caller.count("\n"), caller.splitlines()[-1].strip())
    assert "renamed it to `amount`" in found.claim.lower()
    assert (found.heuristic, found.confidence) == (
        True,
        "high" if severity == "major" else "medium",
    )


@pytest.mark.parametrize(
    ("home", "path", "other"),
    [
        (PYTHON, "a.py", "from pandas import total\ntotal([])\n"),
        (PYTHON, "a.py", "import shop.prices\ntotal = 1  # shop.prices.total\nprint(total)\n"),
        (
            PYTHON,
            "a.py",
            "try:\n    from shop.prices import total\nexcept ImportError:\n    pass\n",
        ),
        (PYTHON, "a.py", "from shop.prices import total  # impanel: ignore\n"),
        (GO, "prices/a.go", "package prices\nfunc a(Total int) int { return Total }\n"),
        (GO, "prices/a.go", "package prices\nvar a = b{Total: 1}.Total\n"),
        (GO, "a.go", 'package a\nimport "example.com/other/prices"\nvar a = prices.Total(1)\n'),
        (
            GO,
            "prices/a.go",
            "package prices\nfunc a() {\n\tvar (\n\t\tTotal int\n\t)\n\tb(Total)\n}\n",
        ),
        (PYTHON, "a.py", "from shop import prices\nprices.total = sum\n"),
        (PYTHON, "a.py", "from shop import prices\ndef a(b):\n    return b.prices.total\n"),
        (
            PYTHON,
            "a.py",
            "try:\n    import os\n    from shop.prices import total\nfinally:\n    pass\n",
        ),
        (RUST, "src/a.rs", "use crate::other::prices::total;\n"),
        (RUST, "src/bin/a/main.rs", "use crate::prices::total;\n"),
        (TYPESCRIPT, "src/a.ts", "import { total } from 'library'\ntotal(1)\n"),
        (TYPESCRIPT, "src/a.ts", "import total from './prices'\ntotal(1)\n"),
        (METHOD, "a.py", "import numbers\nnumbers.total()\n"),
    ],
)
def test_another_thing_of_the_same_name_is_no_caller(flags, home, path, other):
    assert flags(renamed(home), home | {path: other}) == []


@pytest.mark.parametrize(
    "after",
    [
        {"src/shop/prices.py": "from shop.sums import total\n"},
        {"src/shop/prices.py": "from shop.sums import *\n"},
        {"src/shop/prices.py": "def amount(items):\n    return 1\n\n\ntotal = amount\n"},
        {"src/shop/prices.py": "def __getattr__(name):\n    return sum\n"},
        {"src/shop/prices.py": None, "src/shop/prices/__init__.py": "total = sum\n"},
        renamed(PYTHON | {"a.py": "from shop.prices import total\n"}),
    ],
)
def test_a_name_that_can_still_be_reached_is_not_gone(flags, after):
    assert flags(after, PYTHON | {"a.py": "from shop.prices import total\n"}) == []


def test_a_caller_is_found_among_many_removed_names(flags):
    many = {"many.py": "".join(f"def {name}():\n    pass\n" for name in "abcdefghijkl")}
    assert flags({"many.py": None}, many | {"a.py": "import many\nmany.k()\n"}) == [
        "major removed-name a.py:2"
    ]


def test_a_move_within_a_go_package_breaks_nothing(flags):
    moved = {"prices/prices.go": "package prices\n", "prices/b.go": GO["prices/prices.go"]}
    assert flags(moved, GO | {"prices/a.go": "package prices\nvar a = Total(1)\n"}) == []


def test_a_package_may_move_to_another_source_root(flags):
    package = {"shop/__init__.py": "from .a import total\n", "shop/a.py": "total = sum\n"}
    moved = dict.fromkeys(package) | {f"src/{path}": text for path, text in package.items()}
    user = "import shop\nfrom shop.a import total\nshop.total(total([]))\n"
    assert flags(moved, package | {"app.py": user}) == []


def test_a_moved_module_leaves_its_importer_behind(flags):
    moved = {"src/shop/prices.py": None, "src/shop/sums.py": PYTHON["src/shop/prices.py"]}
    assert flags(moved, PYTHON | {"a.py": "from shop.prices import total\n"}) == [
        "major removed-name a.py:1"
    ]


def test_a_name_that_a_package_no_longer_passes_on(flags):
    package = PYTHON | {"src/shop/__init__.py": "from .prices import total\n"}
    assert flags(renamed(package), package | {"a.py": "import shop\nshop.total([])\n"}) == [
        "major removed-name a.py:2"
    ]


def test_the_evidence_says_how_the_use_leads_to_the_file(analyse):
    caller = {"app.py": "from shop.prices import total\ntotal([])\n"}
    (found,) = analyse(renamed(PYTHON), PYTHON | caller)
    assert found.evidence == (
        "Before the change, src/shop/prices.py offered `total` at line 1. "
        "Line 1 imports `shop.prices`, which leads to src/shop/prices.py. "
        "So this fails to import, compile or run. Lines that use it: 1, 2."
    )


def test_a_caller_that_is_not_utf_8_does_not_block(weights):
    caller = "# Привет, мир\nfrom shop.prices import total\n".encode("cp1251")
    assert weights(renamed(PYTHON), PYTHON | {"a.py": caller}) == {"a.py": "minor"}
