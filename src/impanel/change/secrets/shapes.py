"""Secrets that are known by their shape: API keys, private key blocks, and passwords in URLs.

Each API key's pattern starts with a literal, which the regular expression engine finds quickly, and
repeats nothing in a way that could make it try a text twice.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from impanel.change.secrets.values import KEY_MATERIAL, PRIVATE_KEY, Secret, is_secret
from impanel.change.secrets.vocabulary import Suspicion, looks_random

# What stands between the lines of a key: marks, indentation, quotes, `\n` and comment signs.
_GLUE = r"(?:\\+[nr]|[\s\"'`+,;\\#*>|()/-]|b(?=[\"'])){0,200}+"
_CHUNK = r"[A-Za-z0-9][A-Za-z0-9+/]*+=*+"
_BEGIN = re.compile(r"BEGIN ([A-Z0-9 ]{3,40}?) ?----")
_KEY_LINE = re.compile(
    rf"{_GLUE}(?:(?:Proc-Type|DEK-Info|Version|Comment):[^\n\\]*+|=?(?P<chunk>{_CHUNK}))"
)
_KEY_END = re.compile(rf"{_GLUE}(?:=\w{{4}}{_GLUE})?END ")
_LONE_LINE = re.compile(
    r"\n[ \t\"'`+#*>/-]{0,200}+([A-Za-z0-9][A-Za-z0-9+/]{59,75}+=*+)(?:\\n|[ \r\"'`+,;\\])*+$",
    re.MULTILINE,
)
_PRIVATE_END = re.compile(r"END [A-Z0-9 ]{0,30}PRIVATE KEY")
_LAST_LINE = re.compile(rf"^{_GLUE}({_CHUNK}){_GLUE}\Z", re.MULTILINE)
_USER = re.compile(r"://(?:\$\{[^}\s]{1,60}+\}|[^\s:/?#\[\"'`]){0,100}+:(?=[^\n]{1,200}?@)")
_URL_WORD = re.compile(r"(?:(?!['`][\s,;)\]}]|[a-z]://)[^\s\"]){0,400}+")
_SPACED = re.compile(r"[^\W\d][^\s/\"'`]{0,40}+(?: [^\s/\"'`@]{1,40}+){1,5}@(?=\w)")
_BEFORE_HOST = re.compile(r"@(?=[\w\[$%{<#(/]|$)")
_HOST_AND_PATH = re.compile(
    r"(?:localhost|[a-z\d-]+(?:\.[a-z\d-]+)+|[a-z\d-]+(?=:\d))(?::\d+)?[/?,]"
)
_PORT = re.compile(r"(?:\d{1,5}|port|[$#]?\{[\w.:-]+\}|\$\w+|%[sd])[/?#,]")
_PATH = re.compile(r"[^/]*/(?:.*/|.*\?.*=.*)?")
# Go's MySQL driver takes an address without a scheme.
_GO_ADDRESS = re.compile(r"@(?:tcp|unix)\(")
_GO_USER = re.compile(r"(?:^|[\s\"'`=])[\w.-]+:([^\s\"'`]+)$")


class Shape(NamedTuple):
    kind: str
    prefixes: str  # alternatives, parted by spaces
    rest: str  # where it has a group, the secret starts there
    certain: bool = True  # False where the shape alone does not prove a live secret


_WORD, _ALNUM = "[A-Za-z0-9_-]", "[A-Za-z0-9]"
_END = f"(?!{_ALNUM})"
SHAPES = (
    Shape("AWS access key", "AKIA ASIA ABIA ACCA", f"[A-Z0-9]{{16}}{_END}"),
    Shape("GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_", r"[A-Za-z0-9_]{30,}+"),
    Shape("GitHub token", "github_pat_", r"[A-Za-z0-9_]{40,}+"),
    Shape(
        "GitLab token",
        "glpat- gldt- glft- glsoat- glrt- glcbt- glimt- glptt- glagent- gloas- GR1348941",
        rf"{_WORD}{{20,}}+(?:\.[a-z0-9]{{2}}\.[a-z0-9]{{9}})?",
    ),
    Shape("Anthropic API key", "sk-ant-", f"{_WORD}{{20,}}+"),
    Shape("OpenRouter API key", "sk-or-", f"v1-{_ALNUM}{{32,}}+"),
    Shape("OpenAI API key", "sk-proj- sk-svcacct- sk-admin-", f"{_WORD}{{20,}}+"),
    Shape("API key", "sk-", f"(?:[a-z]{{2,8}}-)?{_ALNUM}{{20,}}+"),
    Shape("xAI API key", "xai-", f"{_ALNUM}{{40,}}+"),
    Shape("Groq API key", "gsk_", f"{_ALNUM}{{40,}}+"),
    Shape("Hugging Face token", "hf_", f"{_ALNUM}{{34,}}+"),
    Shape("Google API key", "AIza", f"{_WORD}{{35,}}+"),
    Shape("Google OAuth secret", "GOCSPX- ya29.", f"{_WORD}{{24,}}+"),
    Shape("Slack token", "xox", r"[abeoprs]-[A-Za-z0-9-]{10,}+"),
    Shape("Slack token", "xapp-", r"\d-[A-Za-z0-9-]{20,}+"),
    Shape("Slack webhook", "hooks.slack.com/services/", r"(T\w++/B\w++/\w++)"),
    Shape("Discord webhook", "discord.com/api/webhooks/", rf"\d++/({_WORD}{{40,}}+)"),
    Shape("Stripe key", "sk_live_ rk_live_ whsec_", f"{_ALNUM}{{20,}}+"),
    Shape("Stripe test key", "sk_test_ rk_test_", f"{_ALNUM}{{20,}}+", certain=False),
    Shape("Square secret", "sq0csp- sq0atp-", f"{_WORD}{{22,}}+"),
    Shape("Shopify token", "shpat_ shpca_ shppa_ shpss_", "[a-fA-F0-9]{32}"),
    Shape("SendGrid API key", "SG.", rf"{_WORD}{{22}}\.{_WORD}{{43}}"),
    Shape("Twilio API key", "SK", f"[a-f0-9]{{32}}{_END}", certain=False),
    Shape("npm token", "npm_", f"{_ALNUM}{{36,}}+"),
    Shape("PyPI token", "pypi-AgE", f"{_WORD}{{50,}}+"),
    Shape("RubyGems key", "rubygems_", "[a-f0-9]{48}"),
    Shape("Docker token", "dckr_pat_", f"{_WORD}{{20,}}+"),
    Shape("Artifactory key", "AKCp", f"{_ALNUM}{{40,}}+"),
    Shape("DigitalOcean token", "dop_v1_ doo_v1_", "[a-f0-9]{64}"),
    Shape("Vault token", "hvs. hvb.", f"{_WORD}{{60,}}+"),
    Shape("age key", "AGE-SECRET-KEY-1", "[A-Z0-9]{58}"),
    Shape("Azure storage key", "AccountKey=", r"([A-Za-z0-9+/]{40,}+=*)"),
)
# These are found by a mark in their middle, and look back from it.
_INNER_SHAPES = (
    # A token's header is no secret, and its payload starts like it.
    Shape("JSON Web Token", ".eyJ", rf"(?<=(eyJ)){_WORD}{{8,}}+\.{_WORD}{{10,}}+", certain=False),
    Shape("Telegram bot token", ":AA", rf"(?<=\d{{8}}:(AA)){_WORD}{{33}}"),
    Shape("Mailchimp API key", "-us", rf"(?<=([a-f0-9]{{32}})-us)\d\d?{_END}", certain=False),
    Shape(
        "Discord bot token",
        ".",
        rf"(?={_WORD}{{6}}\.)(?:(?<=([MNO]{_WORD}{{25}})\.)|(?<=([MNO]{_WORD}{{23}})\.))"
        rf"{_WORD}{{6}}\.(?=[A-Za-z_-]*+\d){_WORD}{{27,}}+",
        certain=False,
    ),
)
_WORDS = re.compile(r"[A-Za-z]++(?:[-_][A-Za-z]++)++")


def find_shapes(text: str) -> Iterator[Secret]:
    """The API keys in a text, less words that only start like one: `xoxb-your-bot-token`."""
    for prefix, shape in _PREFIXES:
        if prefix in text:
            for found in _pattern(prefix, shape).finditer(text):
                start, end = found.start(found.lastindex or 0), found.end()
                rest = text[found.start() + len(prefix) : end]
                if not _WORDS.fullmatch(rest) or looks_random(rest):
                    yield Secret(start, end, shape.kind, shape.certain)


@cache
def _pattern(prefix: str, shape: Shape) -> re.Pattern[str]:
    start = re.escape(prefix)
    starts_word = rf"(?:(?<!{_ALNUM}{start})|(?<=\\[nrt]{start})|(?<=%..{start}))"
    return re.compile(start + ("" if shape in _INNER_SHAPES else starts_word) + shape.rest)


_PREFIXES = [
    (prefix, shape) for shape in (*SHAPES, *_INNER_SHAPES) for prefix in shape.prefixes.split()
]


def find_key_blocks(text: str) -> Iterator[Secret]:
    """One secret for each line of a private key."""
    known: set[int] = set()  # the ends of lines whose block is named, be it private or public
    position = 0
    while begin := _BEGIN.search(text, position):
        position = begin.end()
        for start, position in _block_lines(text, begin.end()):
            known.add(position)
            if "PRIVATE" in begin[1]:
                yield Secret(start, position, PRIVATE_KEY, certain=True)
    # A hunk may show a key without its first line.
    for line in _LONE_LINE.finditer(f"\n{text}"):
        if line.end(1) - 1 not in known and looks_random(line[1]) and not _is_hex(line[1]):
            yield Secret(line.start(1) - 1, line.end(1) - 1, KEY_MATERIAL)
    for end in _PRIVATE_END.finditer(text):
        if last := _LAST_LINE.search(text, max(end.start() - 200, 0), end.start()):
            yield Secret(*last.span(1), KEY_MATERIAL)


def _block_lines(text: str, position: int) -> Iterator[tuple[int, int]]:
    while line := _KEY_LINE.match(text, position):
        position, chunk = line.end(), line["chunk"]
        if chunk is None:  # a header of an encrypted key
            continue
        if text.startswith(("(", "_", "."), position) and not looks_random(chunk):
            return  # code that handles keys
        if len(chunk) < 16 and (chunk == "END" or not _KEY_END.match(text, position)):
            return
        yield line.span("chunk")


def _is_hex(value: str) -> bool:
    return not value.strip("0123456789abcdefABCDEF")


def find_in_urls(text: str) -> Iterator[Secret]:
    """The passwords in URLs, also those whose `@`, `/` or `#` nobody escaped."""
    for start, end in _passwords(text):
        if is_secret(text[start:end], "", Suspicion.CERTAIN):
            yield Secret(start, end, "password in a URL")


def _passwords(text: str) -> Iterator[tuple[int, int]]:
    for user in _USER.finditer(text):
        is_web = text.endswith(("http", "https"), 0, user.start())
        if (end := _end_of_password(text, user.end(), is_web)) is not None:
            yield user.end(), end
    for host in _GO_ADDRESS.finditer(text):
        if found := _GO_USER.search(text, max(host.start() - 200, 0), host.start()):
            yield found.span(1)


def _end_of_password(text: str, start: int, is_web: bool) -> int | None:
    """Where a URL's password ends: at the last `@` that is not in the path."""
    rest = next(_URL_WORD.finditer(text, start))[0]
    signs = [sign.start() for sign in _BEFORE_HOST.finditer(rest)]
    ends_in_host = signs and re.search(r"[.:/]", rest[signs[-1] :])
    if not (is_web or ends_in_host) and (spaced := _SPACED.match(text, start)):
        return spaced.end() - 1
    if not signs:
        return None
    end = next((sign for sign in signs if _HOST_AND_PATH.match(rest, sign + 1)), signs[-1])
    if _PORT.match(rest) and (_PATH.fullmatch(rest[:end]) or not looks_random(rest[:end])):
        return None  # `host:8080/@name`
    return start + end
