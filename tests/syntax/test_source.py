# ruff: noqa: E501
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from impanel.syntax import Import, Reference, SymbolKind, family_of, language_of, parse

# Each defines `Cart` with a method `total`, which calls `price` on the line marked USE.
CARTS = {
    "a.py": 'class Cart:\n    def total(self):\n        # price\n        return price("price")  # USE\n',
    "a.js": 'class Cart {\n  total() {\n    // price\n    return price("price") // USE\n  }\n}\n',
    "a.ts": 'class Cart {\n  total(): number {\n    // price\n    return price("price") // USE\n  }\n}\n',
    "a.tsx": 'class Cart {\n  total() {\n    // price\n    return <b>{price("price")}</b> // USE\n  }\n}\n',
    "a.go": 'package p\ntype Cart struct{}\nfunc (c *Cart) total() int {\n\treturn price("price") // USE\n}\n',
    "a.java": 'class Cart {\n  int total() {\n    /* price */\n    return price("price"); // USE\n  }\n}\n',
    "a.rs": 'struct Cart;\nimpl Cart {\n  fn total() -> u8 {\n    price("price") // USE\n  }\n}\n',
    "a.cpp": 'class Cart {};\nint Cart::total() {\n  // price\n  return price("price"); // USE\n}\n',
    "a.cs": 'class Cart {\n  int total() {\n    // price\n    return price("price"); // USE\n  }\n}\n',
    "a.rb": 'class Cart\n  def total\n    # price\n    price("price") # USE\n  end\nend\n',
}  # fmt: skip


@pytest.mark.parametrize("path", CARTS)
def test_every_language_tells_definitions_from_uses_and_prose(path):
    source = parse(path, CARTS[path])

    named = {(each.qualified_name, each.kind) for each in source.definitions}
    assert {("Cart", SymbolKind.CLASS), ("Cart.total", SymbolKind.METHOD)} <= named
    assert source.references({"price", "total"}) == [Reference("price", 4, called=True)]
    assert source.enclosing(4)[-1].name == "total"
    assert source.faults == ()


def test_c_names_are_found_inside_declarators():
    text = "#define MAX 3\nint *first(void);\nstatic char **rest(int n)\n{\n  int own = MAX;\n}\n"
    source = parse("a.c", text)

    assert [(d.name, d.kind, d.start_line, d.end_line) for d in source.definitions] == [
        ("MAX", SymbolKind.MACRO, 1, 1),
        ("first", SymbolKind.FUNCTION, 2, 2),
        ("rest", SymbolKind.FUNCTION, 3, 6),
    ]
    assert source.references({"first", "rest", "MAX"}) == [Reference("MAX", 5)]


def test_a_definition_has_its_decorators_and_a_one_line_signature():
    text = "@cache\ndef load(\n    path,\n) -> str:\n    # why\n    def inner(): ...\n    own = 1\n"
    load, inner = parse("a.py", text).definitions

    assert (load.start_line, load.line, load.signature_end_line, load.end_line) == (1, 2, 4, 7)
    assert load.signature == "def load( path, ) -> str"
    assert (load.local, inner.local, inner.parent) == (False, True, "load")


def test_variables_of_anonymous_functions_are_not_definitions():
    text = "export const run = () => {}\nconst LIMIT = 1\nit('x', () => { const own = 2 })\n"

    found = [(each.name, each.kind) for each in parse("a.ts", text).definitions]

    assert found == [("run", SymbolKind.FUNCTION), ("LIMIT", SymbolKind.VARIABLE)]


@pytest.mark.parametrize(
    ("path", "text", "name", "qualifier"),
    [
        ("a.py", "shop.price()", "price", "shop"),
        ("a.py", "make().price", "price", ""),
        ("a.py", "# ends with a dot.\nprice", "price", None),
        ("a.py", "from .price import x", "price", None),
        ("a.py", 'f"{price}"', "price", None),
        ("a.py", "größe.maß", "maß", "größe"),
        ("a.js", "f(...price)", "price", None),
        ("a.js", "shop\n  ?.$price", "$price", "shop"),
        ("a.rs", "fn f() -> Price {}", "Price", None),
        ("a.rs", "fn f() { shop::price() }", "price", "shop"),
        ("a.c", "int f() { return shop->price; }", "price", "shop"),
        ("a.rb", "shop.open?", "open?", "shop"),
    ],
)
def test_a_reference_knows_what_qualifies_it(path, text, name, qualifier):
    assert [each.qualifier for each in parse(path, text).references({name})] == [qualifier]


@pytest.mark.parametrize(
    ("path", "text", "module", "names"),
    [
        ("a.py", "from .shop import cart as c", ".shop", ("cart", "c")),
        ("a.py", "from shop import *", "shop", ("*",)),
        ("a.ts", 'import * as shop from "./shop"', "./shop", ("shop",)),
        ("a.js", 'const { cart } = require("shop"); const a = t("b")', "shop", ("cart",)),
        ("a.go", 'import s "x/shop"', "x/shop", ("s",)),
        ("a.java", "import x.Shop;", "x.Shop", ()),
        ("a.rs", "use crate::shop::{cart, till};", "crate::shop", ("cart", "till")),
        ("a.c", "#include <shop.h>\n", "shop.h", ()),
        ("a.cs", "using X.Shop;", "X.Shop", ()),
        ("a.rb", 'require "shop"; puts "no"', "shop", ()),
    ],
)
def test_imports(path, text, module, names):
    assert parse(path, text).imports == (Import(module, names, 1, 1),)


def test_a_fault_has_its_line():
    assert [fault.line for fault in parse("a.py", "a = 1\nb = (2 +* \n").faults] == [2]


def test_languages_by_path():
    assert [language_of(path) for path in ("A.PY", "x/a.h", "py")] == ["python", "cpp", None]
    assert family_of("a.tsx") == family_of("a.js") != family_of("a.java")
    assert parse("notes.txt", "words") is None


def test_a_huge_file_is_not_parsed():
    assert parse("a.js", "a=1;" * 600_000) is None


def test_no_grammar_is_loaded_before_it_is_needed():
    code = "import sys, impanel.syntax; print([m for m in sys.modules if 'tree_sitter' in m])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@given(st.sampled_from(sorted(CARTS)), st.integers(0, 90), st.integers(0, 20), st.text(max_size=9))
def test_damaged_code_still_gives_ranges_within_the_file(path, start, length, noise):
    text = CARTS[path][:start] + noise + CARTS[path][start + length :]
    source, last = parse(path, text), text.count("\n") + 1

    for each in source.definitions:
        assert 1 <= each.start_line <= each.line <= last
        assert each.start_line <= each.end_line <= last
    for each in (*source.references(), *source.faults):
        assert 1 <= each.line <= last


@pytest.mark.parametrize("text", ["[" * 10_000, "a" + ".a" * 1_000, "//\n" * 60_000], ids=len)
def test_a_tree_that_is_slow_to_search_is_not_kept(text):
    assert parse("a.js", text) is None


def test_each_module_of_one_import_has_only_its_own_names():
    imports = parse("a.py", "import a, b.c as d").imports
    assert [(each.module, each.names) for each in imports] == [("a", ()), ("b.c", ("d",))]
