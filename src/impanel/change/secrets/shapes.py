"""Keys that are known by their shape.

Each pattern starts with a literal, which the regular expression engine finds quickly, and repeats
nothing in a way that could make it try a text twice.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from impanel.change.secrets.randomness import looks_random
from impanel.change.secrets.secret import Secret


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
    """Plain words that only start like a key, such as `xoxb-your-bot-token`, are left out."""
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
