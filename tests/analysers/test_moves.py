"""Moves, re-exports and roots: what looks like a removed name, and what is one."""

import pytest

RUST = "pub fn total(a: u8) -> u8 {\n    a\n}\n"
CRATE = {
    "main.rs": "mod cart;\nmod prices;\nfn main() { prices::total(1); }\n",
    "cart.rs": "use crate::prices::total;\nfn a() { total(1); super::prices::total(2); }\n",
    "prices.rs": RUST,
}
LIBRARY = {
    "src/lib.rs": "mod cart;\nmod prices;\n",
    "src/cart.rs": "use crate::prices::total;\n",
    "src/prices.rs": RUST,
}
GO = {
    "go.mod": "module example.com/shop\n",
    "prices/prices.go": "package prices\n\nfunc Total(a int) int {\n\treturn a\n}\n",
    "a.go": 'package a\nimport "example.com/shop/prices"\nvar a = prices.Total(1)\n',
}
PYTHON = {
    "shop/__init__.py": "",
    "shop/prices.py": "def total(items):\n    return sum(items)\n",
    "a.py": "from shop import prices\nprices.total([])\n",
}
SCRIPT = {
    "src/prices.js": "export function total(a) {\n  return a\n}\n",
    "src/a.js": "import { total } from './prices'\nimport * as p from '@/prices'\np.total(1)\n",
}
PRICES = "src/main/java/shop/Prices.java"
JAVA = {
    PRICES: "package shop;\npublic class Prices {}\n",
    "src/main/java/app/A.java": "package app;\nimport shop.Prices;\nclass A { Prices a; }\n",
}


def under(folder, files):
    return {f"{folder}{path}": text for path, text in files.items()}


def moved(files, old, new):
    return {old: None, new: files[old]}


@pytest.mark.parametrize(
    ("files", "old", "new"),
    [
        (CRATE, "src/", "src/bin/"),
        (CRATE, "src/bin/", "src/bin/shop/"),
        (CRATE, "src/bin/shop/", "src/"),
        (CRATE, "src/", "crates/shop/src/"),
        (CRATE, "examples/a/", "examples/b/"),
        (GO, "", "server/"),
        (PYTHON, "", "backend/"),
        (SCRIPT, "", "packages/web/"),
        (JAVA, "", "core/"),
    ],
)
def test_a_whole_root_may_move(flags, files, old, new):
    assert flags(dict.fromkeys(under(old, files)) | under(new, files), under(old, files)) == []


def rust_moved(root):
    return moved(LIBRARY, "src/prices.rs", "src/money/sums.rs") | {"src/lib.rs": root}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (LIBRARY, moved(LIBRARY, "src/prices.rs", "src/prices/mod.rs")),
        (LIBRARY, rust_moved("mod cart;\nmod money;\nuse money::sums as prices;\n")),
        (LIBRARY, rust_moved("mod cart;\nmod prices { pub use crate::money::sums::*; }\n")),
        (LIBRARY, rust_moved('mod cart;\n#[path = "money/sums.rs"]\nmod prices;\n')),
        (LIBRARY, {"src/prices.rs": "pub use money::total;\n"}),
        (LIBRARY, {"src/prices.rs": "cfg_if! { if #[cfg(a)] { pub fn total() {} } }\n"}),
        (LIBRARY, {"src/prices.rs": 'include!("generated.rs");\n'}),
        (
            PYTHON,
            moved(PYTHON, "shop/prices.py", "shop/sums.py")
            | {"shop/__init__.py": "from . import sums as prices\n"},
        ),
        (PYTHON, {"shop/prices.py": "import sys, sums\nsys.modules[__name__] = sums\n"}),
        (PYTHON, {"shop/prices.py": "import lazy\n__getattr__, __dir__ = lazy.attach()\n"}),
        (SCRIPT, moved(SCRIPT, "src/prices.js", "src/prices/index.ts")),
        (SCRIPT, {"src/prices.js": "export { amount as total } from './sums'\n"}),
        (SCRIPT, {"src/prices.js": "exports.total = require('./sums').amount\n"}),
        (SCRIPT, {"src/prices.js": "Object.assign(exports, require('./sums'))\n"}),
        (
            {
                "a.go": "package a\nvar json = b.Fast\n",
                "b.go": "package a\nvar c = json.Marshal\n",
            },
            {
                "a.go": "package a\n",
                "b.go": 'package a\nimport "encoding/json"\nvar c = json.Marshal\n',
            },
        ),
    ],
)
def test_a_name_that_its_old_path_still_reaches_is_not_gone(flags, before, after):
    assert flags(after, before) == []


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (LIBRARY, rust_moved("mod cart;\nmod money;\npub use money::*;\n")),
        (LIBRARY, rust_moved("mod money;\n")),
        (LIBRARY | {"Cargo.toml": ""}, {"src/lib.rs": None, "src/prices.rs": None}),
        (PYTHON, {"shop/prices.py": None, "shop/prices.so": b"\0"}),
        (PYTHON, {"shop/prices.py": None, ".gitignore": "shop/prices.py\n"}),
        (PYTHON, {"shop/prices.py": None, "shop/__init__.py": None, "requirements.txt": "shop\n"}),
        (PYTHON | {"a.py": "if a:\n    from shop.prices import total\n"}, {"shop/prices.py": "\n"}),
        (PYTHON | {"a.py": PYTHON["a.py"] + "prices = 1\n"}, {"shop/prices.py": "\n"}),
        (SCRIPT, moved(SCRIPT, "src/prices.js", "src/prices.ios.js")),
        (SCRIPT, {"src/prices.js": None, "src/prices.vue": "<template />\n"}),
        (
            GO,
            {"prices/prices.go": None, "go.mod": "module a\nrequire example.com/shop/prices v1\n"},
        ),
        (JAVA, {PRICES: None, "src/main/kotlin/shop/All.kt": "package shop\nclass Prices\n"}),
        (
            {f"{n}/{path}": text for n, (path, text) in enumerate(JAVA.items())},
            {f"0/{PRICES}": None},
        ),
    ],
)
def test_a_name_that_may_come_from_elsewhere_waits_for_a_verifier(weights, before, after):
    assert list(weights(after, before).values()) == ["doubtful"]


@pytest.mark.parametrize(
    ("before", "after", "caller"),
    [
        (LIBRARY, rust_moved("mod cart;\nmod money;\n"), "src/cart.rs"),
        (LIBRARY, {"src/prices.rs": None}, "src/cart.rs"),
        (
            LIBRARY | {"Cargo.toml": '[package]\nname = "my-shop"\n', "src/cart.rs": "\n",
            "tests/a.rs": "use my_shop::prices::total;\n"},
            {"src/prices.rs": "\n"},
            "tests/a.rs",
        ),
        (
            LIBRARY | {"src/cart.rs": "mod a {\n    use super::super::prices::{self as p};\n"
            "    fn b() { p::total(1); }\n}\n"},
            {"src/prices.rs": "\n"},
            "src/cart.rs",
        ),
        (
            under("src/bin/shop/", CRATE),
            under("src/bin/shop/", {"prices.rs": "\n", "cart.rs": "\n"}),
            "src/bin/shop/main.rs",
        ),
        (PYTHON, moved(PYTHON, "shop/prices.py", "shop/sums.py") | {"NEWS.md": "prices\n"}, "a.py"),
        (SCRIPT | {"src/prices.test.js": "\n"}, {"src/prices.js": None}, "src/a.js"),
        (GO, moved(GO, "prices/prices.go", "money/prices/prices.go"), "a.go"),
        (JAVA, {PRICES: None}, "src/main/java/app/A.java"),
    ],
)  # fmt: skip
def test_a_caller_that_a_move_leaves_behind_blocks(weights, before, after, caller):
    assert weights(after, before) == {caller: "blocks"}
