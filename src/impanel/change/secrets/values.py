"""Telling a secret from a value that a reviewer must see, such as a rule, a label or a name."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from impanel.change.secrets.vocabulary import (
    FORM_WORDS,
    GRAMMAR_WORDS,
    KEYWORDS,
    MADE_UP_WORDS,
    SECRET_WORDS,
    TRANSLATIONS,
    Suspicion,
    looks_random,
    words_of,
)

PLACEHOLDER = "REDACTED_SECRET"  # a plain word, so that it is valid with quotes and without
PRIVATE_KEY = "private key"
KEY_MATERIAL = "key material"  # lines that may be the middle of a private key
_LONGEST_READ = 300  # a longer value is a secret only if it is random
_SHORTEST = {Suspicion.FAINT: 12, Suspicion.LIKELY: 8, Suspicion.STRONG: 4, Suspicion.CERTAIN: 3}

_REFERENCE = re.compile(
    r"\$?\{\{.*?\}\}|\{%.*?%\}|<%.*?%>|<\?.*?\?>|[$#%]\{.*\}|[$\\]\(.*\)"
    r"|\{\$?[\w.,:!>=\[\]()'\" -]*\}|%\(\w+\)[sdr]|%[\w():]{3,}%|<[\w ./:@'-]{3,}>|^\[[\w -]+\]$"
    r"|(?<![^\W_])(?:%[sdvqr]|\$\d)(?![^\W_])|\$[A-Z_]{3}\w*|(?<![A-Za-z\d$])\$[A-Za-z_][\w:]+"
    r"|^[!*&:@#][A-Za-z_][A-Za-z_.@/-]+$|^!(?:[A-Z]?[a-z_]{2,})+ .+|^__\w+__$|^@\w+@$"
)
_WHOLE_REFERENCE = re.compile(
    r"\$?\{\{.*\}\}|<%.*%>|[$#]\{.*\}|\$\([\w./-]+(?: .*)?\)|\$[A-Z]{2,}(?:_[A-Z\d]+)+"
)
_OPEN_REFERENCE = re.compile(r"[$#][{(][A-Za-z][\w.]{2,}(?: [-/$a-z]|\([\"'a-z]|[(\[]$|$)")
_MASK = re.compile(
    r"(.)\1*|[*•.…xX_ -]+|\d{1,5}|[\w-]{0,8}(?:\.\.\.|…)"
    r"|[~^<>= v]*\d+(?:\.[\dx*]+){1,2}(?:-[\w.]+)?"
)
_CONSTANT = re.compile(r"[A-Z]+\d{0,3}(?:_[A-Z]*\d{0,4})+")
_LOCATION = re.compile(
    r"(?:[a-z][\w+.-]*://|\.{0,2}/|~/|[A-Z]:\\|(?:arn|classpath|file|env|vault):|projects/)\S*"
    r"|[\w./\\-]+\.(?:pem|key|crt|p12|pfx|jks|json|ya?ml|txt|env|html?|php|[jt]sx?|py|png|svg)"
)
_RULE = re.compile(
    r"(?:^|\|)(?:(?:required|nullable|sometimes|confirmed|string|bail)(?:[|,_]|$)"
    r"|(?:min|max|size|between|digits|same|different|regex|exists|unique)(?:_?length)?[:=\[])"
    r"|^(?i:n?(?:var)?char|varbinary|string)\(\d+\)"
)
_PATTERN = re.compile(
    r"\[\^?(?:a-z|A-Z|0-9|a-f|\\[wds][\]\\.-])|\(\?(?:[=!:][.\[\\]|P<)|^\(\[\^|[.\]dwS]\{\d+,\d*\}"
)
_TERM = re.compile(
    r"(?:base|sha|utf|int|float|oauth|argon|pbkdf|aes|rsa|(?<![a-z\d])(?:md|[hre]s|ed|[bvx]))-?"
    r"(?:[1-58]|16|32|64|128|256|384|509|512|25519)(?!\d)",
    re.IGNORECASE,
)
_DIGIT_IN_WORD = re.compile(r"[A-Za-z]\d|\d[A-Za-z]")
_SYMBOL_IN_WORD = re.compile(r"[!#%^&*~`][A-Za-z]|[A-Za-z][#%^*~`]")
_NUMBERED = re.compile(r"[^\s./:]*\d{3}[^\s./:]*")
_PLAIN_WORD = re.compile(
    r"[(\"'¿¡]?(?:[A-Z]?[a-z]+|[A-Z]+|\d+)(?:(?:\\?'|-)[A-Za-z]+)*[)\"'.,:;!?]*|\W"
)
_NOT_LATIN = re.compile(r"[^\W\x00-\u024f]")
_KNOWN_WORDS = SECRET_WORDS | KEYWORDS | FORM_WORDS | GRAMMAR_WORDS


class Secret(NamedTuple):
    start: int
    end: int
    kind: str
    certain: bool = False


def merged(found: Iterable[Secret]) -> list[Secret]:
    """The secrets in order, with those that overlap joined into one."""
    secrets: list[Secret] = []
    for secret in sorted(found, key=lambda secret: secret.start):
        if not secrets or secret.start >= secrets[-1].end:
            secrets.append(secret)
        else:
            last = secrets[-1]
            better = secret if secret.certain and not last.certain else last
            secrets[-1] = better._replace(start=last.start, end=max(last.end, secret.end))
    return secrets


def is_secret(value: str, name: str, level: Suspicion) -> bool:
    """Whether a value is a secret. `name` is what it is assigned to, if anything."""
    if level is Suspicion.NONE or len(value) < _SHORTEST[level]:
        return False
    if len(value) > _LONGEST_READ:
        return looks_random(value[:_LONGEST_READ]) and "://" not in value
    if _stands_for_another(value, name):
        return False
    if level is Suspicion.CERTAIN:
        return True
    if _is_wording(value, name):
        return False
    if level is Suspicion.STRONG:
        return len(value) >= 6 or not value.isalpha()
    plain = _TERM.sub(" ", value)
    if not value.isascii() or _is_phrase(value) or re.fullmatch("[A-Z][a-z]+", value):
        return False
    if level is Suspicion.FAINT:
        return " " not in value and looks_random(plain)
    numbered = _NUMBERED.fullmatch(plain) or (_DIGIT_IN_WORD.search(plain) and " " not in plain)
    return bool(numbered) or looks_random(plain, symbols=True)


def _stands_for_another(value: str, name: str) -> bool:
    """Whether it is a reference, mask, path, keyword or rule, which is never a secret."""
    if _WHOLE_REFERENCE.fullmatch(value) or _MASK.fullmatch(value) or value.lower() in KEYWORDS:
        return True
    if _RULE.search(value) or _PATTERN.search(value) or words_of(value) == words_of(name) != []:
        return True
    if _OPEN_REFERENCE.match(value):
        return True  # cut short at a quote or a space within it
    if _LOCATION.fullmatch(value) and "://" in value:
        return True  # a password in a URL is found on its own
    if looks_random(plain := _TERM.sub(" ", value)):
        return False
    if _CONSTANT.fullmatch(value):
        return MADE_UP_WORDS.isdisjoint(words_of(value)[:1]) or not value[-1].isdigit()
    if _LOCATION.fullmatch(value):
        return not _is_jumbled(plain)
    rest, references = _REFERENCE.subn(" ", value)
    return references > 0 and not _is_jumbled(_TERM.sub(" ", rest))


def _is_jumbled(text: str) -> bool:
    return any(it.search(text) for it in (_DIGIT_IN_WORD, _SYMBOL_IN_WORD)) or looks_random(
        text, symbols=True
    )


def _is_wording(value: str, name: str) -> bool:
    """Whether it is a label or message in any language, or a field's or constant's name."""
    if _NOT_LATIN.search(value):
        return not re.search(r"[^\W\d]\d+\W?$", value)
    plain, lowered = _TERM.sub(" ", value), value.lower()
    if _DIGIT_IN_WORD.search(plain):
        return False
    if TRANSLATIONS.search(lowered):
        return True
    if not value.isascii():
        return " " in value or value.istitle()
    if looks_random(plain) and not _is_phrase(value):
        return False
    words = [word for word in words_of(plain) if not word.isdigit()]
    if _is_qualified_name(value, words):
        return True
    if " " in value:
        return _is_message(value, words)
    if re.search(r"\d\W?$", plain) or not MADE_UP_WORDS.isdisjoint(words):
        return False
    is_name = not SECRET_WORDS.isdisjoint(words) or "".join(words) in "".join(words_of(name))
    return (is_name or _known_share(words) > 0.6) if words else plain != value


def _is_qualified_name(value: str, words: list[str]) -> bool:
    """Whether it is a header, a route, a list of rules or types, or a translation's key."""
    if re.fullmatch(r"X(?:-[A-Za-z\d]+){2,}|[a-z][a-z_.-]{2,}(?:[/:][a-z_-]{3,})+", value):
        return True
    parted = re.fullmatch(r"[A-Za-z_]{2,}(?:(?:[.\[]| ?\| ?)[A-Za-z_]{2,}\]?)+", value)
    return parted is not None and any(word in _KNOWN_WORDS and len(word) > 2 for word in words)


def _is_message(value: str, words: list[str]) -> bool:
    """Whether words with spaces between them are said to a user, rather than a passphrase."""
    if not words or all(len(word) < 3 for word in words):
        return False
    if value[0].isupper() and not value[-1].isdigit() and _is_phrase(value):
        if not SECRET_WORDS.isdisjoint(words):
            return words[0] not in MADE_UP_WORDS
        if value.endswith((".", "?", ":")) or (len(words) > 2 and _known_share(words) > 0.3):
            return True
    topical = any(word in FORM_WORDS or word in KEYWORDS for word in words)
    return topical and _known_share(words) > 0.5


def _is_phrase(value: str) -> bool:
    parts = value.split()
    return len(parts) > 1 and all(_PLAIN_WORD.fullmatch(part) for part in parts)


def _known_share(words: list[str]) -> float:
    return sum(word in _KNOWN_WORDS for word in words) / len(words)
