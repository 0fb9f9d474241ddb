import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from impanel.domain.text import decode, decode_output, rewrite
from tests.support.encodings import WORDS, source

SEEDED = settings(derandomize=True, deadline=None, max_examples=200)


@pytest.mark.parametrize(
    "text",
    [
        *("", "é", "~{<:Ky2;~}", "+AB-", "+/v8-", "\x1b$B$3$s\x1b(B", "a\0b\0c\0d\0e\0f\0g\0h\0"),
        *("GIF89a é", "# coding: gbk\n# é\n", '<meta charset="utf-16">é', "x\n" * 300_000 + "é"),
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_utf_8_is_never_taken_for_another_encoding(text):
    assert decode(text.encode()) == text


@SEEDED
@given(st.text(), st.sampled_from(["utf-8-sig", "utf-16", "utf-32"]))
def test_any_text_with_a_byte_order_mark(text, encoding):
    assert decode(f"x{text}".encode(encoding)) == f"x{text}"


@pytest.mark.parametrize("encoding", ["utf-16-be", "utf-32-be"])
def test_the_other_byte_order(encoding):
    assert decode("\ufeff上 é\n".encode(encoding)) == "上 é\n"


@pytest.mark.parametrize("frame", ["%s", "# %s\nx = 1\n", '[[agent]]\nname = "%s"\n', "a%ss"])
def test_short_western_text(frame):
    letters = bytes(range(0xA0, 0x100)).decode("cp1252") + "€“”"
    for word in [*letters, "café", "naïve", "Größe", "créé", "déjà vu", "ação"]:
        assert decode((frame % word).encode("cp1252")) == frame % word


@pytest.mark.parametrize("encoding", WORDS)
@pytest.mark.parametrize("lead", ["", "x = 1\n" * 100_000], ids=["short", "long"])
def test_a_few_comments_among_code(encoding, lead):
    assert decode((lead + source(encoding)).encode(encoding)) == lead + source(encoding)


def test_a_declared_encoding_settles_a_short_text():
    text = "# -*- coding: koi8-r -*-\nx = 'ёжик'\n"
    assert decode(text.encode("koi8-r")) == text


def test_a_stray_byte_does_not_spoil_utf_8():
    assert decode("# Größe 中文\n".encode() + b"# caf\xe9\n") == "# Größe 中文\n# café\n"


NOISE = st.lists(
    st.binary(max_size=6)
    | st.sampled_from([b"\n", b"\0", b"\x1b$B", b"~{", b"+AB-", b"# coding: cp037\n"])
    | st.sampled_from([words[0].encode(encoding) for encoding, words in WORDS.items()])
).map(b"".join)


@SEEDED
@given(NOISE, NOISE)
def test_no_guess_moves_a_line_or_alters_one_of_ascii(before, after):
    data = b"#" + before + b"\nrun(`x` | y)\n" + after
    lines = decode(data).split("\n")
    for raw, text in zip(data.split(b"\n"), lines, strict=True):
        assert not raw.isascii() or text == raw.decode()


@SEEDED
@given(st.lists(st.binary(max_size=8)))
def test_a_path_reads_the_same_alone_and_in_a_listing(paths):
    assert decode_output(b"/".join(paths)) == "/".join(map(decode_output, paths))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_rewriting_keeps_the_mark_and_the_byte_order(encoding):
    assert rewrite("\ufeffa😀b\n".encode(encoding), "é😀b\n") == "\ufeffé😀b\n".encode(encoding)


def test_rewriting_keeps_codes_that_the_encoder_would_not_choose():
    data = source("cp932").encode("cp932") + b"# \x87\x90 x \x87\x90\n"
    assert decode(data).encode("cp932") != data
    assert rewrite(data, decode(data).replace(" x ", " 表 ")) == data.replace(b" x ", b" \x95\\ ")


def test_utf_8_does_not_load_the_detector():
    code = "import sys, impanel.domain.text as t; t.decode(b'\\xc3\\xa9'); print(*sys.modules)"
    assert b"chardet" not in subprocess.check_output([sys.executable, "-c", code])
