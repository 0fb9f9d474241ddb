"""Small projects with one regression, each for a real toolchain."""

import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from impanel.git import Repository, Tree
from tests.support.programs import TOOLS, need, unavailable

# Read now: a test has an empty home folder, and a PATH of its own.
_RUSTUP = os.environ.get("RUSTUP_HOME") or str(Path.home() / ".rustup")
_CARGO = shutil.which("cargo")


@dataclass(frozen=True)
class Sample:
    """`half` of 8 is 4 before the change, and 3 after it. `half` of 0 stays 0."""

    program: str | None
    files: Mapping[str, str]
    source: str
    path: str
    test: str  # that `half` of GIVEN is WANTED
    skipped: str | None  # a file in which no test runs
    packages: str | None = None  # the folder of .tools that has its node_modules

    def asserting(self, given, wanted):
        return self.test.replace("GIVEN", str(given)).replace("WANTED", str(wanted))

    def install(self, repo, monkeypatch):
        """Commit both sides, and put the toolchain on PATH."""
        need("bwrap")
        if self.program:
            program = _CARGO if self.program == "cargo" and _CARGO else need(self.program)
            own, system = os.environ["PATH"].split(os.pathsep)
            monkeypatch.setenv("PATH", os.pathsep.join([own, str(Path(program).parent), system]))
            monkeypatch.setenv("RUSTUP_HOME", _RUSTUP)
        if self.packages:
            if not (installed := TOOLS / self.packages / "node_modules").is_dir():
                unavailable(f"{self.packages} is not installed; scripts/install-tools installs it")
            shutil.copytree(installed, repo.path / "node_modules", symlinks=True)
        repo.commit({**self.files, ".gitignore": "node_modules\ntarget\n"})
        repo.commit({self.source: self.files[self.source].replace("n / 2", "n * 3 / 8")})


def sides(repo):
    """The trees before and after the last commit."""
    repository = Repository.containing(repo.path)
    return Tree.of(repository, "HEAD^"), Tree.of(repository, "HEAD")


_HALF_TS = "export const half = (n: number): number => n / 2;\n"
SAMPLES = {
    "python": Sample(
        None,
        {
            "pyproject.toml": '[project]\nname = "shop"\n',
            "src/shop/__init__.py": "def half(n):\n    return n / 2\n",
            "tests/test_old.py": "def test_old():\n    assert False\n",
        },
        "src/shop/__init__.py",
        "tests/test_half.py",
        "import shop\n\ndef test_half():\n    assert shop.half(GIVEN) == WANTED\n",
        "import pytest\n\ndef test_half():\n    pytest.skip()\n",
    ),
    "go": Sample(
        "go",
        {
            "back end/go.mod": "module example.com/shop\n\ngo 1.21\n",
            "back end/sums/half.go": "package sums\n\nfunc half(n int) int { return n / 2 }\n",
            "back end/sums/old_test.go": 'package sums\nimport "testing"\n'
            "func TestHalfOld(t *testing.T) { t.Fail() }\n",
        },
        "back end/sums/half.go",
        "back end/sums/half_test.go",
        'package sums\nimport "testing"\n'
        "func TestHalf(t *testing.T) { if half(GIVEN) != WANTED { t.Fatal(half(GIVEN)) } }\n",
        'package sums\nimport "testing"\n'
        'func TestHalf(t *testing.T) { t.Run("a", func(t *testing.T) { t.Skip() }) }\n',
    ),
    "rust": Sample(
        "cargo",
        {
            "Cargo.toml": '[workspace]\nmembers = ["crates/shop"]\n',
            "crates/shop/Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\n'
            'edition = "2021"\n',
            "crates/shop/src/lib.rs": "pub fn half(n: u32) -> u32 { n / 2 }\n",
            "crates/shop/tests/old.rs": "#[test]\nfn old() { panic!() }\n",
        },
        "crates/shop/src/lib.rs",
        "crates/shop/tests/half.rs",
        "#[test]\nfn half() { assert_eq!(shop::half(GIVEN), WANTED); }\n",
        "#[test]\n#[ignore]\nfn half() {}\n",
    ),
    "vitest": Sample(
        "node",
        {
            "package.json": '{"type": "module", "devDependencies": {"vitest": "*"}}',
            "vitest.config.ts": "export default { test: { include: ['src/**/*.spec.ts'],"
            " globals: true, coverage: { enabled: true, thresholds: { lines: 100 } } } };\n",
            "src/half.ts": _HALF_TS,
            "src/old.spec.ts": 'test("old", () => { throw 1; });\n',
        },
        "src/half.ts",
        "src/half.spec.ts",
        'import { half } from "./half";\ntest("half", () => expect(half(GIVEN)).toBe(WANTED));\n',
        'test.skip("half", () => {});\n',
        "vitest",
    ),
    "jest": Sample(
        "node",
        {
            "package.json": '{"scripts": {"test": "jest"}, "jest": {"collectCoverage": true,'
            ' "coverageThreshold": {"global": {"lines": 100}}}}',
            "half.js": "exports.half = (n) => n / 2;\nexports.other = () => {\n  return 1;\n};\n",
            "__tests__/old.js": 'test("old", () => { throw 1; });\n',
        },
        "half.js",
        "__tests__/half.js",
        'test("half", () => expect(require("../half").half(GIVEN)).toBe(WANTED));\n',
        'test.skip("half", () => {});\n',
        "jest",
    ),
    "node": Sample(
        "node",
        {"package.json": '{"type": "module"}', "src/half.ts": _HALF_TS},
        "src/half.ts",
        "test/half.test.ts",
        'import assert from "node:assert";\nimport { test } from "node:test";\n'
        'import { half } from "../src/half.ts";\n'
        'test("half", () => assert.equal(half(GIVEN), WANTED));\n',
        'import { test } from "node:test";\n',
    ),
    "c": Sample(
        "cc",
        {"half.h": "int half(int n);\n", "half.c": "int half(int n) { return n / 2; }\n"},
        "half.c",
        "tests/half.sh",
        """set -e
out=$(mktemp -d)
printf '#include "half.h"\\nint main(void) { return half(GIVEN) != WANTED; }' > "$out/main.c"
cc -I. -o "$out/main" "$out/main.c" half.c
"$out/main"
""",
        None,
    ),
}
