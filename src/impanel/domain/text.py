"""Where bytes become text, and text that is safe to show."""

import codecs
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from impanel.domain.errors import ConfigError

MAX_SETTINGS_BYTES = 1_000_000

# All of these leave line ends alone, and read ASCII as ASCII. A wrong guess at EBCDIC, UTF-7,
# ISO-2022 or unmarked UTF-16 would turn code into noise, so those are not offered.
_LEGACY = (
    *("cp1252", "iso8859-1", "cp1250", "iso8859-2", "cp1254", "cp1257"),
    *("cp1251", "koi8-r", "koi8-u", "cp866", "cp1253", "cp1255", "cp1256", "cp874"),
    *("gb18030", "big5hkscs", "cp932", "euc_jis_2004", "cp949"),
)
WIDE = ("utf-16", "utf-32")
_TELLING_LINE = re.compile(rb"[\x80-\xff].?[\x80-\xff]|^\s*[#<].{0,80}(?:coding|charset)[:=]")
_LEAST_EVIDENCE = 4  # bytes outside ASCII
_ASCII = bytes(range(128))
_CUT = "\n[the rest is left out]"
_OR_LATIN_1 = "impanel-latin-1"
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\u2028\u2029\ud800-\udfff]"
)


def _as_latin_1(error: UnicodeError) -> tuple[str, int]:
    """Show each byte that an encoding does not define. U+FFFD would make them all look alike."""
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("latin-1"), error.end


codecs.register_error(_OR_LATIN_1, _as_latin_1)


def decode(data: bytes, encoding: str | None = None) -> str:
    """The text of one file, without its byte order mark. Never fails."""
    return data.decode(encoding or encoding_of(data), _OR_LATIN_1).removeprefix("\ufeff")


def decode_output(data: bytes) -> str:
    """A path, or what a program printed. Nothing is guessed, so a part reads as in the whole."""
    return data.decode("utf-8", _OR_LATIN_1)


def decode_diff(data: bytes) -> str:
    """A saved diff. Bytes that are not UTF-8 stay escaped: each file has its own encoding."""
    encoding = json.detect_encoding(data)  # tells the UTFs apart in text that starts with ASCII
    return data.decode(encoding, "replace" if encoding.startswith(WIDE) else "surrogateescape")


def is_utf_8(data: bytes) -> bool:
    return data.isascii() or data.decode(errors="ignore").encode() == data


def encoding_of(data: bytes) -> str:
    """The name of a file's encoding: chardet's guess, unless the file is valid UTF-8."""
    if is_utf_8(data):
        return "utf-8"
    import chardet  # with its models, it takes a third of a key-less review's time to load

    guess = chardet.detect(
        _evidence(data),
        include_encodings=("utf-8", *WIDE, *_LEGACY),
        empty_input_encoding="cp1252",
        prefer_superset=True,
        compat_names=False,
    )
    return guess["encoding"] or "utf-8"  # it names none for binary data


def _evidence(data: bytes) -> bytes:
    """The lines to guess from. Code drowns out a few comments, and a lone accent misleads."""
    if b"\0" in data:  # UTF-16 and UTF-32 cannot be cut at a byte
        return data
    lines = b"".join(filter(_TELLING_LINE.search, (data + b"\n").splitlines(keepends=True)))
    return lines if len(lines.translate(None, _ASCII)) >= _LEAST_EVIDENCE else b""


def rewrite(data: bytes, text: str) -> bytes:
    """The file `data`, changed to hold `text`. Raises `UnicodeError` if its encoding cannot.

    Only the part that differs is encoded, since some encodings have two codes for one character.
    """
    encoding = encoding_of(data)
    if encoding in WIDE:
        encoding += "-le" if data[0] == 0xFF else "-be"
    old = data.decode(encoding, _OR_LATIN_1)
    new = "\ufeff" + text if old.startswith("\ufeff") else text
    start = _shared(old, new)
    kept = _shared(old[start:][::-1], new[start:][::-1])
    exact = data.decode(encoding, "surrogateescape")
    head, tail = (
        len(part.encode(encoding, "surrogateescape"))
        for part in (exact[:start], exact[len(exact) - kept :])
    )
    result = data[:head] + new[start : len(new) - kept].encode(encoding) + data[len(data) - tail :]
    if result.decode(encoding, _OR_LATIN_1) != new:
        raise UnicodeError(f"the text does not read back from {encoding}")
    return result


def _shared(one: str, other: str) -> int:
    """The length of their common start."""
    shorter = min(len(one), len(other))
    return next((at for at in range(shorter) if one[at] != other[at]), shorter)


def spellings(text: str) -> list[bytes]:
    """The bytes that stand for `text` in UTF-8 and in each legacy encoding that has it."""
    found = [text.encode(errors="replace")]
    for encoding in () if text.isascii() else _LEGACY:
        with suppress(UnicodeError):
            found.append(text.encode(encoding))
    return list(dict.fromkeys(found))


def split_lines(text: str) -> list[str]:
    """Split where git does: `str.splitlines` also splits at form feeds, which shifts numbers."""
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []


def shortened(text: str, most: int) -> str:
    """At most `most` characters. A cut falls before a heading, paragraph, line or word."""
    if len(text) <= most:
        return text
    start = text[: most - len(_CUT)]
    ends = (start.rfind(gap, len(start) * 2 // 3) for gap in ("\n\n#", "\n\n", "\n", " "))
    return start[: next((end for end in ends if end > 0), None)].rstrip() + _CUT


def printable(text: str) -> str:
    """Spell out control and bidirectional characters, so that they cannot act on a terminal."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def settings_text(data: bytes, name: str) -> str:
    """The text of a configuration or policy file, with its line ends made uniform."""
    if len(data) > MAX_SETTINGS_BYTES:
        raise ConfigError(f"{name} is larger than the limit of 1 MB for a settings file")
    return decode(data).replace("\r\n", "\n").replace("\r", "\n")


def read_settings(path: Path) -> str:
    with path.open("rb") as file:
        return settings_text(file.read(MAX_SETTINGS_BYTES + 1), str(path))


def read_settings_if_any(path: Path) -> str | None:
    try:
        return read_settings(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise ConfigError(f"{path} cannot be read: {error.strerror}") from None


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown word; empty if no known word is close."""
    from difflib import get_close_matches  # only an error needs it

    closest = get_close_matches(word[:100].lower(), list(known), n=1)
    return f"; did you mean '{closest[0]}'?" if closest else ""
