"""File names as diffs spell them: quoted, prefixed, and followed by a time."""

import re
from itertools import takewhile

from impanel.domain.text import decode_output
from impanel.git.tree import is_storable

_ESCAPES = {"a": "\a", "b": "\b", "t": "\t", "n": "\n", "v": "\v", "f": "\f", "r": "\r"}
_ESCAPED = re.compile(r"(?:\\[0-3][0-7]{2})+|\\(.)")
_NEEDS_QUOTES = re.compile(r'["\\\x00-\x1f\x7f]')
_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_QUOTED_PAIR = re.compile(rf'({_QUOTED}) (.+)|([^"]+) ({_QUOTED})')
_TIME = re.compile(r" (?=\d{4}-\d\d-\d\d \d\d:\d\d)")
_PREFIX = re.compile(r"[abciow12]/")


def quote(path: str) -> str:
    """Quote a path as git would, so that it cannot break out of its header line."""
    escaped = _NEEDS_QUOTES.sub(lambda found: f"\\{ord(found[0]):03o}", path)
    return path if escaped == path else f'"{escaped}"'


def stays_inside(path: str) -> bool:
    """Whether a file of this name would lie within a working tree. A diff can name any path."""
    is_short = len(path) < 4096 and max(map(len, path.lower().split("/"))) < 256
    return is_storable(path) and is_short and "\0" not in path


def unquote(name: str) -> str:
    if len(name) < 2 or name[0] != '"' or name[-1] != '"':
        return name
    return _ESCAPED.sub(_unescape, name[1:-1])


def _unescape(found: re.Match[str]) -> str:
    if found[1]:
        return _ESCAPES.get(found[1], found[1])
    return decode_output(bytes(int(octal, 8) for octal in found[0].split("\\")[1:]))


def side_name(line: str) -> tuple[str | None, bool]:
    """The name on a `---` or `+++` line, and whether its time marks the file as absent."""
    name, _, time = _TIME.sub("\t", line[4:], count=1).partition("\t")
    name = unquote(name.rstrip() if not time else name)
    is_absent = time.startswith(("1970-01-01", "1969-12-31", "(nonexistent)"))
    return None if name == "/dev/null" else name, is_absent


def split_pair(pair: str, separator: str = " ") -> tuple[str, str] | None:
    """Split two names that may hold the separator, near the middle, where they are most alike."""
    if separator == " " and (quoted := _QUOTED_PAIR.fullmatch(pair)):
        return unquote(quoted[1] or quoted[3]), unquote(quoted[2] or quoted[4])
    places = sorted(re.finditer(separator, pair), key=lambda at: abs(2 * at.start() - len(pair)))
    splits = [(unquote(pair[: at.start()]), unquote(pair[at.end() :])) for at in places[:16]]

    def likeness(names: tuple[str, str]) -> tuple[int, bool]:
        return len(_shared_tail(*names)), bool(_PREFIX.match(names[1]))

    best = max(splits, key=likeness, default=None)
    if best and not _shared_tail(*best) and pair != pair.rstrip():  # spaces that an editor added
        return split_pair(pair.rstrip(), separator)
    return best


def git_path(old: str, new: str) -> str:
    """The file behind the two names of a `diff --git` line, whichever prefixes they carry."""
    if old == new:
        return new
    if _PREFIX.match(old) and _PREFIX.match(new):
        return new[2:]
    return _shared_tail(old, new) or new


def plain_path(old: str | None, new: str | None) -> str:
    """The file behind the two names of a diff between files or folders. One may be missing."""
    if old and new and (shared := _shared_tail(old, new)):
        return shared.removeprefix("./")
    name = new or old or ""
    prefixed = (old or "a/").startswith("a/") and (new or "b/").startswith("b/")
    return name[2:] if prefixed else name.removeprefix("./")


def _shared_tail(old: str, new: str) -> str:
    pairs = zip(reversed(old.split("/")), reversed(new.split("/")), strict=False)
    shared = [part for part, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]
    return "/".join(reversed(shared))
