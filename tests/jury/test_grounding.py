import pytest

from impanel.change import parse_diff
from impanel.domain.findings import Case, Discarded, Finding, Severity
from impanel.jury.code import Code
from impanel.jury.grounding import ground
from impanel.jury.suggestions import annotate, replacement

DIFF = b"""\
--- a/src/pay.py
+++ b/src/pay.py
@@ -3,5 +3,5 @@
 def pay(order):
-    check(order)
     log(order)
     charge(order.card, order.total)
+    log(order)
     return True
"""
FILES = {
    "src/pay.py": "import bank\n\ndef pay(order):\n    log(order)\n"
    "    charge(order.card, order.total)\n    log(order)\n    return True\n",
    "src/shop.py": "def buy(order):\n    return pay(order, now)\n",
}


def code(files=FILES):
    def holding(text):
        return [path for path, content in files.items() if text in content]

    return Code(parse_diff(DIFF), files.get, holding)


def grounded(file="src/pay.py", line=None, quote="", fix="", within=None):
    finding = Finding(Severity.MAJOR, file, "Wrong", line, quote=quote, suggested_fix=fix)
    return ground(finding, within or code())


@pytest.mark.parametrize(
    ("given", "place"),
    [
        ({"line": 90, "quote": "charge(order.card, order.total)"}, ("src/pay.py", 5)),
        ({"quote": "+ charge( order.card,order.total )"}, ("src/pay.py", 5)),
        ({"quote": "charge(order.card, order.totals)"}, ("src/pay.py", 5)),
        ({"quote": "log(order)"}, ("src/pay.py", 6)),
        ({"line": 4, "quote": "log(order)"}, ("src/pay.py", 4)),
        ({"quote": "log(order)\ncharge(order.card"}, ("src/pay.py", 4)),
        ({"quote": "import bank"}, ("src/pay.py", 1)),
        ({"file": "b/src/pay.py:5", "line": 5}, ("src/pay.py", 5)),
        ({"file": "pay.py", "line": 5}, ("src/pay.py", 5)),
        *(
            ({"file": name}, ("src/pay.py", 5))
            for name in [
                *("pay.py#L5", "src/pay.py#L5-L6", "src/pay.py:5:12", "pay.py (line 5)"),
                *("src\\pay.py(5)", "**Pay.py**, line 5", "[pay.py](src/pay.py#L5)"),
                *("https://example.com/shop/blob/main/src/pay.py#L5", "/home/ci/src%2Fpay.py:5"),
            ]
        ),
        *(
            ({"file": name, "line": 5}, ("src/pay.py", 5))
            for name in ["SRC/PAY.PY", "lib/pay.py", "src.pay", "src/pay", "src/pay.py::pay"]
        ),
        ({"file": "src/shop.py#L2"}, ("src/shop.py", 2)),
        ({"file": "made/up.py", "quote": "charge(order.card"}, ("src/pay.py", 5)),
        ({"file": "made/up.py", "quote": "return pay(order, now)"}, ("src/shop.py", 2)),
        ({"file": "src/shop.py", "quote": "pay(order, now)"}, ("src/shop.py", 2)),
        ({"line": 5, "quote": "the card is charged twice"}, ("src/pay.py", 5)),
        ({"line": 900, "quote": "the card is charged twice"}, ("src/pay.py", None)),
    ],
)
def test_the_program_finds_the_line(given, place):
    finding = grounded(**given)
    assert (finding.file, finding.line) == place


def test_a_removed_line_is_placed_at_its_gap():
    finding = grounded(quote="check(order)")
    assert (finding.line, finding.old_line) == (4, 4)
    assert "-    check(order)" in code().file("src/pay.py").cited([finding], beyond_diff=False)


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ({"file": "made/up.py", "quote": "launch(missiles)"}, "neither its file nor its quote"),
        ({"file": "../../etc/passwd", "line": 1}, "neither its file nor its quote"),
        ({"line": 900}, "has no line 900"),
    ],
)
def test_what_exists_nowhere_is_discarded(given, reason):
    result = grounded(**given)
    assert isinstance(result, Discarded)
    assert reason in result.reason


def test_a_bare_diff_cannot_prove_that_a_line_is_missing():
    assert grounded(line=900, within=code({})).line == 900


def test_code_outside_the_diff_is_cited_only_where_the_mode_allows():
    findings = [grounded(quote="return True")]
    assert "import bank" not in code().file("src/pay.py").cited(findings, beyond_diff=False)
    assert "import bank" in code().file("src/pay.py").cited(findings, beyond_diff=True)


@pytest.mark.parametrize(
    ("quote", "fix", "text"),
    [
        ("order.total", "order.due", "    charge(order.card, order.due)"),
        ("return True", "```python\nreturn order.paid\n```", "    return order.paid"),
        ("return True", "if ok:\n    return True", "    if ok:\n        return True"),
        ("return True", "if ok:\n        return True", "    if ok:\n        return True"),
        ("return True", "done()\n    return True", "    done()\n    return True"),
        ("return True", "Only return True once the order is paid.", None),
        ("return True", "do not return True here", None),
        ("return True", "Remove", None),
        ("return True", "return (True", None),
        ("check(order)", "check(order, strict=True)", None),
    ],
)
def test_only_code_becomes_a_replacement(quote, fix, text):
    found = replacement(grounded(quote=quote, fix=fix), code())
    assert (found and found.text) == text


def test_fingerprints_follow_the_code_and_tell_two_defects_apart():
    one, other = grounded(quote="order.total"), grounded(quote="charge(order.card")
    cases = [Case("F1", one, (one,)), Case("F2", other, (other,))]
    first, second = (case.fingerprint for case in annotate(cases, code()))
    assert first != second
    assert next(annotate(cases[1:], code())).fingerprint == first


def test_a_line_that_the_change_removed_from_the_end_is_no_invention():
    diff = b"--- a/a.py\n+++ b/a.py\n@@ -1,3 +1 @@\n load()\n-log()\n-check()\n"
    shortened = Code(parse_diff(diff), {"a.py": "load()\n"}.get)
    assert isinstance(grounded("a.py", 3, within=shortened), Finding)
    assert isinstance(grounded("a.py", 4, within=shortened), Discarded)


def test_a_name_that_fits_two_files_places_nothing():
    twins = Code(parse_diff(DIFF + DIFF.replace(b"src/", b"lib/")))
    assert isinstance(grounded("pay.py", 5, within=twins), Discarded)
    assert grounded("LIB/pay.py", 5, within=twins).file == "lib/pay.py"


LARGE = {
    "a.py": ("class A:\n", "    def f{0}(self):\n        return size{0} + 1\n\n", "x = 1\n"),
    "b.py": ("SIZES = {\n", "    {0}: size{0} + 1,\n", "}\n"),
    "a.ts": ("class A {\n", "  f{0}() {{\n    return size{0} + 1;\n  }}\n", "}\n"),
    "a.go": ("package a\n", "func f{0}() int {{\n\treturn size{0} + 1\n}}\n", ""),
    "a.rs": ("fn f() {\nmatch n {\n", "    {0} => size{0} + 1,\n", "}\n}\n"),
    "c.py": ("if a:\n    pass\n", "elif a == {0}:\n    b = size{0} + 1\n", ""),
}


@pytest.mark.parametrize("path", LARGE)
@pytest.mark.parametrize("n", [0, 150, 299])
def test_a_fix_in_a_large_file_is_checked_where_it_stands(path, n):
    opening, member, closing = LARGE[path]
    within = Code((), {path: opening + "".join(map(member.format, range(300))) + closing}.get)

    def fits(fix):
        return bool(replacement(grounded(path, None, f"size{n} + 1", fix, within), within))

    assert (fits(f"size{n} - 1"), fits(f"(size{n} - 1")) == (True, False)
