from hypothesis import given
from hypothesis import strategies as st

from impanel.context.document import Document, PassageKind

LINES = ["", "  ", "def f():", "    x = 1", "class A:", "# note", "import os", ")", "y" * 600, "\f"]


@given(st.sampled_from(["a.py", "a.go", "a.txt"]), st.lists(st.sampled_from(LINES), max_size=40))
def test_passages_hold_every_line_once(path, lines):
    document = Document(path, "\n".join(lines))

    assert [line for each in document.passages for line in each.lines] == document.lines


def test_imports_long_comments_and_functions_stand_apart():
    imports = 'import { firstHelper, secondHelper } from "./helpers"\n'
    comment = "/**\n * Adds up what the basket holds, taxes included.\n */\n"
    function = "export function total(basket) {\n  return basket.reduce(add, 0)\n}\n"

    passages = Document("a.ts", f"{imports}\n{comment}{function}").passages

    assert [(each.start_line, each.matter) for each in passages] == [
        (1, PassageKind.IMPORTS),
        (3, PassageKind.COMMENT),
        (6, PassageKind.CODE),
    ]
