import os
import subprocess

import pytest

from impanel.change import parse_diff, read_change, render
from impanel.change.parsing import parse_patch
from impanel.context import gather
from impanel.tools import read_tools
from impanel.tools.editing import replaced
from tests.support.encodings import WORDS, source


def git(repo, *command):
    return subprocess.check_output(["git", *command], cwd=repo.path)


def edit(repo, encoding):
    repo.commit({"a.py": source(encoding).encode(encoding)})
    repo.commit({"a.py": source(encoding, 1).encode(encoding)})


@pytest.mark.parametrize("encoding", WORDS)
def test_diff_context_and_tools_show_the_same_text(repo, encoding):
    comment, message = WORDS[encoding]
    caller = f"from a import total_of\n\n\ndef pay(p):\n    # {comment}\n    return total_of(p, 2)"
    repo.commit({"b.py": caller.encode(encoding)})
    edit(repo, encoding)
    change = read_change(repo.path, commit="HEAD")
    read_file, search, _ = (tool.function for tool in read_tools(change.head))
    line = f'        raise ValueError("{message}")'

    assert change.files[0].recoded
    assert (25, line) in [(each.new, each.text) for each in change.files[0].lines()]
    assert f"25: {line}" in read_file(path="a.py")
    assert search(pattern=message[1:4]).startswith(f"a.py:25: {line}")
    assert any(comment in each.text for each in gather(change, change.files, 2000).fragments)


def test_a_diff_that_mixes_encodings(repo):
    repo.commit({})
    texts = {f"{encoding}.py": source(encoding).encode(encoding) for encoding in WORDS}
    repo.commit({**texts, "utf-8.py": source("gbk")})
    files = {file.path: file for file in parse_diff(git(repo, "show"))}
    for encoding in WORDS:
        assert "".join(f"{it.text}\n" for it in files[f"{encoding}.py"].added()) == source(encoding)
    assert [path for path in files if not files[path].recoded] == ["utf-8.py"]
    assert WORDS["gbk"][0] in render([files["utf-8.py"]])


def test_a_file_is_known_as_recoded_though_its_hunk_is_ascii(repo):
    text = source("gbk")
    repo.commit({"a.py": text.encode("gbk"), "b.py": text})
    text = text.replace("[10]", "[11]")
    repo.commit({"a.py": text.encode("gbk"), "b.py": text})
    assert [file.recoded for file in read_change(repo.path, commit="HEAD").files] == [True, False]


def test_a_conversion_to_utf_8_reads_on_both_sides(repo):
    repo.commit({"a.py": source("cp1251").encode("cp1251")})
    repo.commit({"a.py": source("cp1251")})
    for (file,) in (read_change(repo.path, commit="HEAD").files, parse_diff(git(repo, "show"))):
        assert [it.text for it in file.removed()] == [it.text for it in file.added()] != []
        assert not file.recoded


def test_a_series_stays_recoded(repo):
    repo.commit({})
    edit(repo, "gbk")
    (file,) = parse_diff(git(repo, "log", "-p"))
    assert file.recoded
    assert "".join(f"{line.text}\n" for line in file.added()) == source("gbk", 1)


@pytest.mark.parametrize("saved_as", ["gbk", "utf-8", "utf-16"])
def test_a_diff_is_applied_in_the_encoding_of_its_file(repo, saved_as):
    repo.commit({"a.py": source("gbk").encode("gbk")})
    after = source("gbk").replace("return total", "return total  # 返回订单的总价").encode("gbk")
    repo.write({"a.py": after})
    diff = git(repo, "diff").decode("gbk").encode(saved_as)
    repo.git("checkout", ".")
    assert read_change(repo.path, diff=diff).head.read("a.py") == after


@pytest.mark.parametrize("more", [b"", b"# \0\n"])
def test_a_sign_inside_a_character_is_named(repo, more):
    repo.commit({})
    script = (f"# {WORDS['cp932'][0]}\necho ポsh\n" + "# 設定を読み込む\n" * 5).encode("cp932")
    assert b"|sh" in script
    repo.commit({"a.sh": script + more})
    for files in (read_change(repo.path, commit="HEAD").files, parse_diff(git(repo, "show", "-a"))):
        assert "| in line 2" in render(files)


@pytest.mark.parametrize("quoted", ["true", "false"])
def test_a_name_that_is_not_utf_8_is_the_same_everywhere(repo, quoted):
    repo.commit({})
    repo.commit({os.fsdecode("目录/é.py".encode("gbk")): source("cp1251").encode("cp1251")})
    change = read_change(repo.path, commit="HEAD")
    (name,) = change.head.entries
    (file,) = parse_diff(git(repo, "-c", f"core.quotePath={quoted}", "show"))
    assert file.path == change.files[0].path == change.head.grep(["total_of"])[0].path == name


@pytest.mark.parametrize("command", ["show", "show --oneline", "show --format=email"])
def test_a_message_has_an_encoding_of_its_own(repo, command):
    repo.commit({})
    repo.commit({"a.py": source("gbk").encode("gbk")}, "TITLE")
    patch = git(repo, *command.split()).replace(b"TITLE", b"Caf\xe9")
    assert parse_patch(patch).title == "Café"


@pytest.mark.parametrize("encoding", WORDS)
def test_an_edit_is_written_in_the_encoding_of_its_file(encoding):
    comment, message = WORDS[encoding]
    after = replaced(source(encoding).encode(encoding), "a.py", f'"{message}"', f'"{comment}"')
    assert after == source(encoding).replace(message, comment).encode(encoding)


def test_a_diff_of_utf_8_that_was_saved_as_latin_1(repo):
    repo.commit({"a.py": "# café\nx = 1\n"})
    repo.write({"a.py": "# café\nx = 'Zoë'\n"})
    diff = git(repo, "diff").decode().encode("latin-1")
    repo.git("checkout", ".")
    change = read_change(repo.path, diff=diff)
    assert change.head.read("a.py").decode() == "# café\nx = 'Zoë'\n"
    assert " # café\n-x = 1\n+x = 'Zoë'" in render(change.files)


def test_a_false_byte_order_mark_does_not_hide_code(repo):
    repo.commit({"b.sh": b"\xff\xfe; run it"})
    change = read_change(repo.path, commit="HEAD")
    assert "; run it" in render(change.files)


@pytest.mark.parametrize("edited", ["total = 0  # 零", "total = 1"])
def test_a_diff_with_too_little_to_guess_from_is_read_as_its_file_is(repo, edited):
    text = "\n" * 9 + "total = 0\n" + "\n" * 9 + source("gbk")
    repo.commit({"a.py": text.encode("gbk")})
    repo.commit({"a.py": text.replace("total = 0", edited, 1).encode("gbk")})
    (file,) = read_change(repo.path, diff=git(repo, "show")).files
    assert [line.text for line in file.added()] == [edited]
    assert file.recoded
