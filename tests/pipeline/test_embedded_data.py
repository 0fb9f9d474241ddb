import base64
import json
import random
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from impanel.change import read_change
from impanel.change.embedded import LEFT_OUT, without_data
from impanel.context import gather
from impanel.tools import read_tools
from tests.support.court import raised_by
from tests.support.secrets import GITHUB_TOKEN

ANALYSERS = '\n[[agent]]\nname = "checks"\nvendor = "analyser"\n'


def png(seed, size=240_000):
    return base64.b64encode(b"\x89PNG\r\n\x1a\n" + random.Random(seed).randbytes(size)).decode()


def notebook(code, plot, printed="PRINTED", rows=3, indent=1):
    outputs = [
        {"name": "stdout", "output_type": "stream", "text": [f"{printed}\n"] * rows},
        {"data": {"image/png": plot}, "metadata": {}, "output_type": "display_data"},
    ]
    cells = [
        {"attachments": {"a.png": {"image/png": plot}}, "cell_type": "markdown", "source": ["Hi"]},
        {"cell_type": "code", "outputs": outputs, "source": [f"{code}\n", "plot(mean_of(xs))"]},
    ]
    metadata = {"kernelspec": {"name": "python3"}, "widgets": {"state": {"value": "PRINTED"}}}
    return json.dumps({"cells": cells, "metadata": metadata, "nbformat": 4}, indent=indent) + "\n"


OLD = notebook("n = len(xs)", png(1))
CHANGES = {
    "one line": (OLD, notebook("n = len(xs) - 1", png(1))),
    "run again": (OLD, notebook("n = len(xs) - 1", png(2))),
    "new": (None, notebook("n = len(xs) - 1", png(1), rows=60_000)),
    "deleted": (notebook("n = len(xs) - 1", png(1)), None),
    "on one line": tuple(notebook(it, png(1), indent=None) for it in ("", "n = len(xs) - 1")),
}


def review(court, way):
    if way == "git":
        return court.review()
    diff = court.repo.path.parent / "change.diff"
    diff.write_bytes(subprocess.check_output(["git", "show"], cwd=court.repo.path))
    if way == "diff alone":
        court.repo.commit({"a.ipynb": "{}", "a.md": ""})
        court.repo.commit({"a.ipynb": "[]"})
    result = court.impanel("--config", str(court.config), "--diff-file", str(diff), "--format=json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize("way", ["git", "diff", "diff alone"])
@pytest.mark.parametrize("change", CHANGES)
def test_the_code_of_a_notebook_is_reviewed_without_its_data(court, change, way):
    before, after = CHANGES[change]
    court.repo.commit({"a.ipynb": before} if before else {})
    court.repo.commit({"a.ipynb": after})
    number = (after or before).partition("n = len(xs) - 1")[0].count("\n") + 1
    finding = {"severity": "minor", "file": "a.ipynb", "quote": "n = len(xs) - 1", "claim": "Off"}
    court.seat(raised_by("a", [finding]))

    report = review(court, way)

    assert "n = len(xs) - 1" in court.sent("review")
    assert "n = len(xs) - 1" in court.sent("verify")
    assert "iVBORw0KGg" not in court.sent()
    assert max(call.size for call in court.model.calls) < 20_000
    noted = any("left out" in note and "a.ipynb" in note for note in report["notes"])
    assert noted != ((change, way) == ("one line", "diff alone"))  # whose hunk holds no data
    assert not after or [it["line"] for it in report["findings"]] == [number]


def test_a_notebook_that_was_only_run_again_says_so(court):
    court.repo.commit({"a.ipynb": OLD})
    court.repo.commit({"a.ipynb": notebook("n = len(xs)", png(2), "OTHER")})
    assert court.review()["outcome"]["complete"]
    assert LEFT_OUT in court.sent("review")
    assert "OTHER" not in court.sent()


def test_the_analysers_see_a_secret_in_an_output(court):
    court.repo.commit({"a.ipynb": notebook("print(token)", png(1), GITHUB_TOKEN, rows=1)})
    court.seat(raised_by(""), tables=ANALYSERS)
    assert court.exit_code() == 1
    assert GITHUB_TOKEN not in court.sent()


def test_tools_and_context_do_not_bring_the_data_back(repo):
    large = notebook("mean_of(ys)", png(1, 3_000_000), rows=1000)
    small = notebook("mean_of(ys)", png(1, 900), "mean_of PRINTED")
    repo.commit({"large.ipynb": large, "small.ipynb": small, "m.py": "def mean_of(xs): ...\n"})
    repo.commit({"m.py": "def mean_of(xs, n): ...\n"})
    change = read_change(repo.path, commit="HEAD")
    read_file, search, _ = (tool.function for tool in read_tools(change.head))
    page = read_file(path="large.ipynb")
    context = "".join(each.text for each in gather(change, change.files, 4000).fragments)

    number = large.partition("mean_of(ys)")[0].count("\n") + 1
    assert f'{number}:     "mean_of(ys)\\n",' in page
    assert "mean_of(ys)" in context
    assert "PRINTED" not in page + context
    assert "iVBORw0KGg" not in page + context
    assert search(pattern="PRINTED") == "No line holds this exact text."


KEYS = st.sampled_from(["outputs", "text", "image/png", "attachments", "widgets", "source", "x"])
TEXT = st.lists(st.sampled_from(['"', "\\", "[", "]", "{", "}", '"outputs": [', "\n", "a"]))
VALUES = st.recursive(
    TEXT.map("".join) | st.integers(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.tuples(VALUES, TEXT, VALUES), min_size=1, max_size=3), st.data())
def test_no_run_of_lines_hides_a_source_or_moves_a_line(cells, data):
    cells = [
        {"outputs": before, "source": [f"CODE{''.join(code)}", "CODE"], "metadata": after}
        for before, code, after in cells
    ]
    text = json.dumps({"cells": cells}, indent=data.draw(st.sampled_from([None, 0, 1])))
    key = data.draw(st.sampled_from(['"source":', '"s\\u006furce":', '"source"\n:']))
    lines = text.replace('"source":', key).split("\n")
    start = data.draw(st.integers(0, len(lines) - 1))
    lines = lines[start : data.draw(st.integers(start + 1, len(lines)))]
    shown = without_data("\n".join(lines), "a.ipynb").split("\n")
    for line, result in zip(lines, shown, strict=True):
        for source in (json.dumps(it) for cell in cells for it in cell["source"]):
            assert result.count(source) == line.count(source)


def test_a_broken_notebook_shows_its_source_and_its_fault():
    text = '{"cells": [{"outputs": [[\n<<<<<<< HEAD\n{"text": "x"},\n"source": ["run()"]}]}'
    shown = without_data(text, "a.ipynb")
    assert "<<<<<<< HEAD" in shown
    assert '"source": ["run()"]' in shown


@pytest.mark.parametrize("way", ["git", "diff alone"])
def test_an_image_in_markdown_is_left_out(court, way):
    image = f"![plot](data:image/png;base64,{png(1)})"
    court.repo.commit({"a.md": f"Old words\n{image}\n"})
    court.repo.commit({"a.md": f"New words\n{image}\n"})
    assert any("a.md" in note for note in review(court, way)["notes"])
    assert f"+New words\n ![plot](data:image/png;base64,{LEFT_OUT})" in court.sent("review")


def test_an_image_that_is_wrapped_keeps_its_lines():
    data = base64.encodebytes(base64.b64decode(png(1, 2842))).decode()
    shown = without_data(f'<image href="data:image/png;base64,{data}" onload="f()"/>', "a.svg")
    assert shown.endswith(f"{LEFT_OUT}\n" * 50 + '" onload="f()"/>')


SCRIPT = base64.b64encode(b"<script>run()</script>" * 100).decode()


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.html", f'<iframe src="data:text/html;base64,{SCRIPT}">'),
        ("a.html", f'<script src="data:text/javascript;base64,{png(1, 2000)}">'),
        ("a.css", f"url(data:image/svg+xml;base64,{SCRIPT})"),
        ("a.md", f"![](data:image/png;base64,{SCRIPT})"),
        ("a.js", f'run("data:image/png;base64,{png(1, 2000)}")'),
        ("a.ipynb", f'{{"source": ["data:image/png;base64,{png(1, 2000)}"]}}'),
    ],
    ids=lambda value: value[:20],
)
def test_what_could_run_is_shown(path, text):
    assert without_data(text, path) == text
