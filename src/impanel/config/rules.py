"""The team's written rules: reading them from a revision, and choosing those for some files."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from impanel.domain.text import decode, printable, shortened
from impanel.git import Tree
from impanel.git.tree import follow_links

MOST_CHARACTERS = 12_000  # in one call, of the rules that may be cut
MOST_FILES = 12  # so that each keeps enough to make sense

_SUFFIXES = (".md", ".mdc", ".cursorrules")
_RULES_FILE = re.compile(
    r"(?P<folder>(?:[^/]+/)*?)(?:(?P<whole>REVIEW\.md)|AGENTS\.md|(?:\.claude/)?CLAUDE\.md"
    r"|\.cursorrules|\.github/copilot-instructions\.md"
    r"|(?P<scoped>\.cursor/rules/.+\.mdc|\.github/instructions/.+\.instructions\.md))"
)
_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_FIELD = re.compile(r"^(\w+)[ \t]*:(.*(?:\n(?!\w).*)*)", re.MULTILINE)
_ITEM = re.compile(r"(?:\{[^{}\n]*\}|[^,\n])+")
_IMPORT = re.compile(r"^@(\S+\.mdc?)[ \t]*$\n?", re.MULTILINE)


@dataclass(frozen=True)
class Rule:
    """The text of one rules file, or the guidance of one `[[path]]` table."""

    source: str
    text: str
    folder: str = ""  # with its final slash
    globs: tuple[str, ...] = ()  # with none, it holds for the whole folder
    whole: bool = False  # never cut

    @property
    def label(self) -> str:
        scope = " in ".join(filter(None, (", ".join(self.globs), self.folder)))
        return printable(f"{self.source}, for {scope}" if scope else self.source)

    def covers(self, path: str) -> bool:
        from impanel.governance import matches

        # People write a nested rule's globs from its own folder, and also from the root.
        spellings = (path.removeprefix(self.folder), path)
        in_globs = not self.globs or any(matches(self.globs, it) for it in spellings)
        return path.startswith(self.folder) and in_globs


@dataclass(frozen=True)
class Rules:
    """Some rules, and what the report should say of those that are missing or cut."""

    rules: tuple[Rule, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        """The rules for a prompt. A text that stands in several files is given once."""
        labels: dict[str, list[str]] = {}
        for rule in self.rules:
            labels.setdefault(rule.text, []).append(rule.label)
        return "\n".join(
            f"<rules from {'; '.join(dict.fromkeys(names))}>\n{text}\n</rules>"
            for text, names in labels.items()
        )


def is_rules_file(path: str) -> bool:
    return path.endswith(_SUFFIXES) and _RULES_FILE.fullmatch(path) is not None


def read_rules(tree: Tree, exclude: Sequence[str], changed: Collection[str]) -> Rules:
    """Read every rules file of a revision, except those that the `exclude` globs name.

    One that cannot be used gets a note, if its folder holds any of the `changed` files.
    """
    from impanel.governance import matches

    notes: list[str] = []

    def note(path: str, why: str) -> None:
        folder = named["folder"] if (named := _RULES_FILE.fullmatch(path)) else ""
        if any(each.startswith(folder) for each in changed):
            notes.append(_left_out(path, why))

    def read(paths: Iterable[str]) -> dict[str, str]:
        targets = {path: follow_links(tree, path) for path in paths}
        contents = tree.read_many(filter(None, targets.values()))
        texts = {}
        for path, target in targets.items():
            if target is None or target not in contents:
                note(path, "it leads to no file of the repository")
            elif matches(exclude, path) or matches(exclude, target):
                note(path, "it is excluded")
            else:
                texts[path] = re.sub(r"\r\n?", "\n", decode(contents[target]))
        return texts

    texts = read(filter(is_rules_file, tree.entries))
    own = [rule for path, text in texts.items() if (rule := _parse(path, text, note))]
    imported = read(path for rule in own for path in _imports(rule, tree).values())
    rules = (each for rule in own for each in _with_imports(rule, tree, imported) if each.text)
    return Rules(tuple(rules), tuple(dict.fromkeys(notes)))


def choose_rules(
    rules: Iterable[Rule], paths: Collection[str], clean: Callable[[str], str]
) -> Rules:
    """The rules for one call about these files, passed through `clean` and cut to the bound."""
    covering = (rule for rule in rules if any(map(rule.covers, paths)))
    general_first = sorted(covering, key=lambda it: (it.folder.count("/"), bool(it.globs)))
    chosen = [replace(rule, text=clean(rule.text)) for rule in general_first]
    whole = {rule.text for rule in chosen if rule.whole}
    others = [text for text in dict.fromkeys(it.text for it in chosen) if text not in whole]
    fitted = {text: text for text in whole} | _fit(others[-MOST_FILES:])
    notes = []
    for rule in chosen:
        if rule.text not in fitted:
            notes.append(_left_out(rule.source, f"{MOST_FILES} more specific files came first"))
        elif fitted[rule.text] != rule.text:
            notes.append(
                f"Jurors got only the start of {rule.source}: such files share "
                f"{MOST_CHARACTERS:,} characters. REVIEW.md goes whole."
            )
    kept = (replace(rule, text=fitted[rule.text]) for rule in chosen if rule.text in fitted)
    return Rules(tuple(kept), tuple(notes))


def _left_out(path: str, why: str) -> str:
    return f"Jurors did not get the rules in {path}: {why}."


def _fit(texts: Sequence[str]) -> dict[str, str]:
    """Each text as it is sent. They get equal shares, and a short one passes on what it spares."""
    fitted: dict[str, str] = {}
    left = MOST_CHARACTERS
    for text in sorted(texts, key=len):
        fitted[text] = shortened(text, left // (len(texts) - len(fitted)))
        left -= len(fitted[text])
    return fitted


def _parse(path: str, text: str, note: Callable[[str, str], None]) -> Rule | None:
    """A file's rule. None if its tool would not attach it by itself, or not to a review."""
    from impanel.governance.globs import GlobError, check_globs

    named = _RULES_FILE.fullmatch(path)
    assert named
    rule = Rule(path, text, named["folder"], whole=bool(named["whole"]))
    if not named["scoped"]:
        return rule
    fields, body = _front_matter(text)
    if "code-review" in fields.get("excludeAgent", ()):
        return None
    if [word.lower() for word in fields.get("alwaysApply", ())] == ["true"]:
        return replace(rule, text=body)
    globs = fields.get("globs") or fields.get("applyTo") or ()
    try:
        check_globs(globs)
    except GlobError as error:
        note(path, str(error))
        return None
    return replace(rule, text=body, globs=globs) if globs else None


def _front_matter(text: str) -> tuple[dict[str, tuple[str, ...]], str]:
    """The fields at a file's head, each as a list, and the rest of the file.

    No YAML parser will do: Cursor writes `globs: *.ts,*.tsx`, which is not YAML.
    """
    if (head := _FRONT_MATTER.match(text)) is None:
        return {}, text
    fields = {}
    for name, value in _FIELD.findall(head[1]):
        bare = re.sub(r"(?m)(?:^|[ \t])#.*|^[ \t]*-[ \t]", "", value).strip()
        items = _ITEM.findall(bare[1:-1] if bare[:1] + bare[-1:] == "[]" else bare)
        fields[name] = tuple(filter(None, (item.strip(" \t'\"") for item in items)))
    return fields, text[head.end() :]


def _imports(rule: Rule, tree: Tree) -> dict[str, str]:
    """The Markdown files that a rule names on lines such as `@AGENTS.md`, by that name."""
    beside = posixpath.dirname(rule.source)
    paths = (
        (name, posixpath.normpath(posixpath.join(folder, name)))
        for name in _IMPORT.findall(rule.text)
        for folder in (rule.folder, beside)
    )
    return {name: path for name, path in paths if path in tree.entries}


def _with_imports(rule: Rule, tree: Tree, texts: Mapping[str, str]) -> Iterator[Rule]:
    """A rule without its import lines, and then each file that they name, for the same files."""
    imports = _imports(rule, tree)
    own = _IMPORT.sub(lambda line: "" if line[1] in imports else line[0], rule.text)
    yield replace(rule, text=own.strip())
    for path in imports.values():
        yield replace(rule, source=path, text=texts.get(path, "").strip())
