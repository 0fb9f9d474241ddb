"""How much a name says about the value that it is given."""

import re
from enum import IntEnum
from functools import lru_cache

from impanel.change.secrets.vocabulary import (
    ABOUT_WORDS,
    ATTRIBUTE_WORDS,
    PLAIN_KEY_WORDS,
    VARIANT_WORDS,
    words_of,
)


class Clue(IntEnum):
    """How strongly a place suggests a secret. The weaker it is, the more the value must show."""

    NONE = 0
    FAINT = 1  # only a long random value is a secret
    LIKELY = 2  # so is a short random one, or a word with digits
    STRONG = 3  # so is anything that is no label, rule or name
    CERTAIN = 4  # so is anything that is no reference, path or keyword


# Every name of a secret holds one of these.
STEMS = ("pass", "pw", "secret", "token", "key", "credential", "auth", "salt", "pepper")

_PASSWORD = re.compile(
    r"(?:pass ?(?:word|wd|phrase|code)|\bpwd|secret|(?:require|store|key)pass|masterauth"
    r"|(?:api|access|secret|private|priv|auth|signing|encryption|master) ?key"
    r"|(?:db|database|sql|pg|postgres|redis|mongo|mq|smtp|mail|ftp|ssh|ldap|admin|root|user|auth"
    r"|login|wifi|store|key) ?(?:pass|pwd?))$"
)
_TOKEN = re.compile(
    r"(?:token|credentials?|\bpass|\bpw"
    r"|(?:account|service|client|app|license|subscription|consumer|shared|jwt|hmac|aes) ?key)$"
)
_KEY = re.compile(
    r"\b(?:password|secret|token|key|apikey|auth|authorization|salt|pepper)s?\b|(?:key|salt)$"
)


@lru_cache(4096)
def clue_of(name: str) -> Clue:
    words = words_of(name)
    while words and (words[-1].isdigit() or words[-1] in VARIANT_WORDS):
        words.pop()
    phrase = " ".join(words)
    if _PASSWORD.search(phrase):
        return Clue.CERTAIN if ABOUT_WORDS.isdisjoint(words) else Clue.LIKELY
    if _TOKEN.search(phrase):
        return Clue.LIKELY
    if _KEY.search(phrase) and words[-1] not in ATTRIBUTE_WORDS:
        return Clue.FAINT if PLAIN_KEY_WORDS.isdisjoint(words) else Clue.NONE
    return Clue.NONE
