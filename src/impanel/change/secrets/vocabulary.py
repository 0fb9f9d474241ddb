"""Words and names: which of them suggest a secret, and which strings are no words at all."""

import re
from enum import IntEnum
from functools import lru_cache

_WORD = re.compile(r"[A-Z]{2,}(?![^\W\dA-Z_])|[^\W\d_][^\W\dA-Z_]*|\d+")
# The letters that often follow each letter. They cover 96% of the pairs in the words of Python's
# standard library, and 41% of random pairs.
_FOLLOWERS = """
    a:bcdgiklmnprstuvwxy b:aceijlorsuy c:acehiklmorstu d:adeilorstu e:abcdefgiklmnopqrstvwxy
    f:aefilorstu g:aehilnorsu h:aeiort i:abcdefglmnoprstvxz j:e k:eils l:adefilopstuy m:abdeimopsu
    n:acdefgiklnopstuv o:abcdfgiklmnoprstuvw p:aeiloprstuy q:u r:acdefgiklmnoprstuvy
    s:aceghiklmopstuy t:acdefhilmnoprstuwy u:abcefgilmnprst v:aei w:aehinors x:ceipt y:enpst z:e
"""
_USUAL_PAIRS = frozenset(
    spelling(row[0] + letter)
    for row in _FOLLOWERS.split()
    for letter in row[2:]
    for spelling in (str.lower, str.upper, str.title)
)
_PAIR = re.compile(r"(?=([A-Za-z][A-Za-z0-9]|[0-9][A-Za-z]))")
_SYMBOL = re.compile(r"[!\"#$%&()*+;<=>?@\[\\\]^`{}~]")
_SAMPLE = 200


def words_of(text: str) -> list[str]:
    """The words in lower case, split at punctuation, at digits and within camel case."""
    return [word.lower() for word in _WORD.findall(text)]


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


SECRET_WORDS = _set("""
    password passwords passwd passphrase passcode pwd secret secrets token tokens key keys apikey
    credential credentials auth authorization
""")
# "Password", "secret" and "key" in other languages that use Latin letters, as parts of words.
TRANSLATIONS = re.compile(
    r"passwort|kennwort|geheim|wachtwoord|wagwoord|mot de passe|contrase[nñ]|contrasinal|\bclave"
    r"|\bsenha|palavra.(?:passe|chave)|\bchave|chiave|segre[dt]o|secreto|\bparol[aeăiy]?\b|has[lł]o"
    r"|\bhesl[oa]|\bgeslo|lozink|zaporka|jelsz[oó]|l[oö]senord|passord\b|adgangskode|kodeord"
    r"|salasan|parool|slapta[zž]od|lykilor|[sş]ifre|kata.?(?:sandi|laluan|kunci)|mật khẩu|nenosiri"
    r"|pasahitz|cyfrinair|pasfhocal|pasvort|fjal[eë]kalim|schl[uü]ssel|sleutel|\bclé|\bsekret"
)
# Validation rules, types and the constants of programming languages.
KEYWORDS = _set("""
    required nullable optional sometimes bail confirmed filled present prohibited hashed encrypted
    omitempty readonly writeonly hidden masked redacted filtered sensitive string text varchar
    nvarchar char binary bytes boolean bool integer number numeric alphanumeric object array true
    false null none nil undefined empty unset enabled disabled default inherit include omit
    auto always never plaintext bcrypt scrypt argon accepted alpha str int confidential
""")
# What the names of fields and the messages about them are made of.
FORM_WORDS = _set("""
    account again api blank cert change characters chars choose column confirm confirmation contain
    current dash digit digits edit email enter env error errors expired field file forgot forgotten
    form header icon id incorrect input invalid label least length letter letters lock login long
    lowercase match max maximum min minimum mismatch missing name new num old origin outline please
    provide repeat reset same security set settings short sign strong title tls type unique update
    uppercase user username valid validation value var weak wrong
    zeichen caracteres caratteri tekens obligatorisk obligatoire obligatorio obbligatorio requerido
    requis erforderlich pflichtfeld verplicht wymagane mindestens
""")
GRAMMAR_WORDS = _set("""
    a an and are at be been can cannot do does for from has have here in is it may must no not of
    on or should t that the this to too was will with you your x
    das der die ein eine ist muss nicht sie und zu au ce de des du est la le les pas un une votre
    debe el es los su tu una del di il non da deve o sua dit een het je niet uw jest nie
""")
# What people put into passwords, but not into names or labels.
MADE_UP_WORDS = _set("my super top very ultra dev test prod insecure changeme")

# A name with one of these stands for something about a password, such as a route or a message.
_ABOUT_WORDS = _set("""
    allow ask bad btn button change check confirm create edit enable enter err error errors
    existing expired forget forgot forgotten get grant has header hide icon incorrect input invalid
    is label labels message messages method missing mode msg need needs no param recover require
    reset route routes rule rules show toggle type update url use validate weak wrong
""")
# These end a name whose value is still the secret itself.
_VARIANT_WORDS = _set("""
    prod production live dev development staging test local default base value val str string
    bytes plain raw hex b old new confirmation
""")
# A name that ends in one of these holds no secret.
_ATTRIBUTE_WORDS = _set("""
    address algorithm alphabet arn chars characters charset class code digest dir endpoint event
    expiry field file fingerprint fmt format hash header id ids index label message name names path
    pattern prefix re ref regex regexp route rule rules selector sha suffix symbols template type
    types uri url version
""")
# Keys that open nothing.
_PLAIN_KEY_WORDS = _set("""
    public pub publishable site cache primary foreign partition sort row object storage idempotency
    translation host gpg pgp
""")


class Suspicion(IntEnum):
    """How strongly a place suggests a secret. The weaker it is, the more the value must show."""

    NONE = 0
    FAINT = 1  # only a long random value is a secret
    LIKELY = 2  # so is a short random one, or a word with digits
    STRONG = 3  # so is anything that is no label, rule or name
    CERTAIN = 4  # so is anything that is no reference, path or keyword


# Every name of a secret holds one of these.
STEMS = ("pass", "pw", "secret", "token", "key", "credential", "auth", "salt", "pepper")

_PASSWORD_NAME = re.compile(
    r"(?:pass ?(?:word|wd|phrase|code)|\bpwd|secret|(?:require|store|key)pass|masterauth"
    r"|(?:api|access|secret|private|priv|auth|signing|encryption|master) ?key"
    r"|(?:db|database|sql|pg|postgres|redis|mongo|mq|smtp|mail|ftp|ssh|ldap|admin|root|user|auth"
    r"|login|wifi|store|key) ?(?:pass|pwd?))$"
)
_TOKEN_NAME = re.compile(
    r"(?:token|credentials?|\bpass|\bpw"
    r"|(?:account|service|client|app|license|subscription|consumer|shared|jwt|hmac|aes) ?key)$"
)
_KEY_NAME = re.compile(
    r"\b(?:password|secret|token|key|apikey|auth|authorization|salt|pepper)s?\b|(?:key|salt)$"
)


@lru_cache(4096)
def suspicion_of(name: str) -> Suspicion:
    words = words_of(name)
    while words and (words[-1].isdigit() or words[-1] in _VARIANT_WORDS):
        words.pop()
    phrase = " ".join(words)
    if _PASSWORD_NAME.search(phrase):
        return Suspicion.CERTAIN if _ABOUT_WORDS.isdisjoint(words) else Suspicion.LIKELY
    if _TOKEN_NAME.search(phrase):
        return Suspicion.LIKELY
    if _KEY_NAME.search(phrase) and words[-1] not in _ATTRIBUTE_WORDS:
        return Suspicion.FAINT if _PLAIN_KEY_WORDS.isdisjoint(words) else Suspicion.NONE
    return Suspicion.NONE


def looks_random(value: str, *, symbols: bool = False) -> bool:
    """Whether too many of its neighbouring characters would be unusual in words.

    With `symbols`, punctuation that names and sentences do without counts as unusual too.
    """
    value = value[:_SAMPLE]
    pairs = _PAIR.findall(value) + (_SYMBOL.findall(value) if symbols else [])
    unusual = len(pairs) - sum(map(_USUAL_PAIRS.__contains__, pairs))
    return unusual >= 1.5 + 0.22 * len(pairs)
