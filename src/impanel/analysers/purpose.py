"""Whether a file is meant to be read as the language that its suffix names."""

import re

from impanel.change.kinds import is_test

MAY_BE_TEMPLATE = "It may be a template, which is filled in before it is read."
MAY_BE_TEST_INPUT = "It may be a test's input, which is broken on purpose."

# Pointers of Git LFS and git-annex, encrypted files, a symbolic link that was checked out as a
# file, a terminal's coloured output, and Qt's translations, which are XML named `.ts`.
_OTHER_FORMAT = re.compile(
    r"version https://(?:git-lfs|hawser)\.github\.com/spec/|/annex/objects/|\$ANSIBLE_VAULT;"
    r"|-----BEGIN (?:PGP MESSAGE|AGE ENCRYPTED FILE)|(?=[\w.@-]*+/)[\w.@/-]++\n?\Z"
    r"|\s*+\x1b\[|(?:<\?xml[^>]*+>\s*+)?<(?:!DOCTYPE )?TS\b"
)
_SAMPLES = re.compile(
    r"(?:^|/)[_.]*(?:(?:test[-_]?)?fixtures?|test[-_]?(?:data|resources|cases|files)|corpus"
    r"|snapshots?|goldens?)_*/",
    re.IGNORECASE,
)
_SAYS_BROKEN = re.compile(
    r"invalid(?!at)|broken|malformed|corrupt|truncated|unterminated|unclosed|syntax[-_]?err"
    r"|not[-_]?(?:json|yaml|toml|valid)|(?<![a-z])bad(?!ge)",
    re.IGNORECASE,
)
_TEST_INPUT = re.compile(r"fail|error|(?:data|cases|ui|resources|inputs?|samples?)/")
_TEST_PROGRAM = re.compile(
    r"(?:^|/)(?:test_[^/]*|conftest)\.py$|(?:[-_.](?:test|spec)|Tests?)\.(?!json|ya?ml|toml)\w+$"
)
_ILLUSTRATION = re.compile(
    r"(?:^|/)(?:docs?|examples?|samples?|snippets?|exercises?|fuzz\w*|_includes|_?partials)/"
    r"|(?:^|/)(?:intro|outro|prefix|suffix)\.js$|\.(?:example|sample)\."
)
_TEMPLATE_FOLDER = re.compile(r"(?:templates?|skeletons?|scaffolds?)_*/|cookiecutter")
_TEMPLATE_NAME = re.compile(
    r"\.(?:tmpl|template|tpl|j2|jinja2?|erb)\.|\{\{|\{%|archetype-resources/"
)
# A bare `{{` is no such tag, since most languages can open two braces.
_TEMPLATE_TAG = re.compile(
    r"\{\{[-~]? ?(?:[#/^.]\w|(?:if|else|end|range|with|include|define|template) )|\{%|<%|<#|<\?php"
    r"|^[ \t]*+(?:#|[@$%] ?\(?)(?:if|ifdef|else|for|foreach|end(?:if|for)?)\b",
    re.MULTILINE,
)


def is_other_format(text: str) -> bool:
    """Whether the text is a pointer, encrypted, or another format than its suffix says."""
    return _OTHER_FORMAT.match(text) is not None


def is_sample(path: str) -> bool:
    """Whether it is a test's input, which may well be broken on purpose."""
    if _SAMPLES.search(path):
        return True
    hinted = _SAYS_BROKEN.search(path) or _TEST_INPUT.search(path)
    return bool(hinted) and is_test(path) and not _TEST_PROGRAM.search(path)


def is_template(path: str, text: str = "") -> bool:
    """Whether its name, or a template's tag in `text`, shows that it is filled in before use."""
    return bool(_TEMPLATE_NAME.search(path) or _TEMPLATE_TAG.search(text))


def in_template_folder(path: str) -> bool:
    return _TEMPLATE_FOLDER.search(path) is not None


def doubt_from_path(path: str) -> str:
    """Why a new file here may be broken on purpose, as a sentence. Empty if nothing says so."""
    if in_template_folder(path):
        return MAY_BE_TEMPLATE
    if _TEST_PROGRAM.search(path):
        return ""
    if is_test(path):
        return MAY_BE_TEST_INPUT
    if _ILLUSTRATION.search(path):
        return "It may be an illustration or a fragment, which nothing reads on its own."
    return ""
