"""Which rules files are read, whom each covers, and how they are cut."""

import random

import pytest

from impanel.config.rules import MOST_CHARACTERS, MOST_FILES, Rule, choose_rules, read_rules
from impanel.domain.text import shortened
from impanel.git import Repository, Tree


def read(repo, files, exclude=(), changed=("a.py",)):
    commit = repo.commit(files)
    return read_rules(Tree.of(Repository(repo.path), commit), exclude, changed)


def texts(found, *paths):
    return {rule.text for rule in choose_rules(found.rules, paths, str).rules}


def test_each_file_holds_for_its_own_folder(repo):
    names = "REVIEW.md AGENTS.md CLAUDE.md .claude/CLAUDE.md .cursorrules"
    root = [*names.split(), ".github/copilot-instructions.md"]
    nested = [f"api/{name}" for name in root]
    others = ["README.md", "MY_AGENTS.md", "api/copilot-instructions.md"]
    found = read(repo, {name: name for name in (*root, *nested, *others)})
    assert texts(found, "api/v1/a.py") == {*root, *nested}
    assert texts(found, "api2/a.py", "a.py") == set(root)


@pytest.mark.parametrize(
    ("head", "covered"),
    [
        ("globs: *.ts,*.py\nalwaysApply: false", "a.ts src/b.py"),
        ('description: "Types, mostly"\nglobs: "**/*.{ts,tsx}"', "a.ts src/c.tsx"),
        ('globs: ["src/**/*.py", "*.ts"]  # the code', "a.ts src/b.py"),
        ("globs:\n  - src/*.py\n  - '*.ts'\nalwaysApply: false", "a.ts src/b.py"),
        ("globs:\n- src/*.py", "src/b.py"),
        ("globs: [\n  '*.ts',\n]", "a.ts"),
        ("globs: *.go\nalwaysApply: true", "a.ts src/b.py src/c.tsx"),
        ("description: On request\nglobs:\nalwaysApply: false", ""),
        ('applyTo: "**/*.ts,**/*.tsx"', "a.ts src/c.tsx"),
        ('applyTo: "**"\nexcludeAgent: "code-review"', ""),
    ],
)
def test_front_matter_says_which_files_a_rule_covers(repo, head, covered):
    name = (
        ".github/instructions/a.instructions.md" if "applyTo" in head else ".cursor/rules/x/a.mdc"
    )
    found = read(repo, {name: f"---\n{head}\n---\nBe kind.\n"})
    paths = ["a.ts", "src/b.py", "src/c.tsx"]
    assert [path for path in paths if texts(found, path) == {"Be kind."}] == covered.split()
    assert found.notes == ()


def test_a_nested_cursor_rule_stays_in_its_folder(repo):
    found = read(repo, {"web/.cursor/rules/a.mdc": "---\nglobs: src/*.ts, web/e2e/*\n---\nRule"})
    paths = ["web/src/a.ts", "web/e2e/a.ts", "src/a.ts", "web/a.ts"]
    assert [path for path in paths if texts(found, path)] == paths[:2]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_file_reads_the_same_however_it_was_saved(repo, encoding, line_end):
    body = "Prüfe die Größe.\nÄndere keine Schlüssel."
    text = f"\n--- \nglobs: *.py \n---\n{body}\n\n".replace("\n", line_end)
    assert texts(read(repo, {".cursor/rules/a.mdc": text.encode(encoding)}), "a.py") == {body}


def test_copies_links_and_imports_are_sent_once(repo):
    (repo.path / "CLAUDE.md").symlink_to("AGENTS.md")
    files = {
        "AGENTS.md": "No globals.\n",
        ".cursorrules": "No globals.\r\n",
        "api/CLAUDE.md": "@../AGENTS.md\n@style.md\n",
        "api/style.md": "Short names.",
    }
    found = read(repo, files)
    sent = choose_rules(found.rules, ["api/a.py"], str).text
    assert (sent.count("No globals."), sent.count("Short names."), "@" in sent) == (1, 1, False)
    assert texts(found, "a.py") == {"No globals."}


def test_a_file_that_cannot_be_used_is_named(repo):
    (repo.path.parent / "outside.md").write_text("Outside")
    links = {"AGENTS.md": "../outside.md", "CLAUDE.md": "CLAUDE.md", "REVIEW.md": "private/a.md"}
    for name, target in links.items():
        (repo.path / name).symlink_to(target)
    files = {"private/a.md": "Private", ".cursor/rules/a.mdc": "---\nglobs: *.+(a|b)\n---\nRule"}
    found = read(repo, files, exclude=["private/"])
    assert found.rules == ()
    assert [note.split()[7] for note in found.notes] == [
        f"{name}:" for name in (*links, ".cursor/rules/a.mdc")
    ]


def test_a_file_that_bears_on_no_changed_file_gets_no_note(repo):
    files = {"vendor/AGENTS.md": "Theirs", "api/AGENTS.md": "Ours"}
    found = read(repo, files, exclude=["AGENTS.md"], changed=["api/a.py"])
    assert found.notes == ("Jurors did not get the rules in api/AGENTS.md: it is excluded.",)


def test_review_md_goes_whole_and_the_others_share_a_bound():
    long = "\n\n".join(f"## Part {n}\n\n{'Words. ' * 60}End." for n in range(100))
    rules = [
        Rule("REVIEW.md", f"{long} Last", whole=True),
        Rule("AGENTS.md", long),
        Rule("a/AGENTS.md", "Short.", "a/"),
    ]
    chosen = choose_rules(rules, ["a/b.py"], str)
    whole, cut, short = (rule.text for rule in chosen.rules)
    assert (whole, short) == (rules[0].text, "Short.")
    assert cut.endswith("End.\n[the rest is left out]")
    assert 0.9 * MOST_CHARACTERS < len(cut) + len(short) <= MOST_CHARACTERS
    assert len(chosen.notes) == 1 and "only the start of AGENTS.md" in chosen.notes[0]


def test_of_too_many_files_the_nearest_are_kept():
    folders = ["a/" * depth for depth in range(MOST_FILES + 1)]
    rules = [Rule(f"{it}AGENTS.md", f"In {it}", it) for it in reversed(folders)]
    chosen = choose_rules(rules, [f"{folders[-1]}b.py"], str)
    assert [rule.folder for rule in chosen.rules] == folders[1:]
    assert "rules in AGENTS.md" in chosen.notes[0]


def test_a_shortened_text_fits_and_is_the_start_of_the_whole():
    draw = random.Random(5)
    for _ in range(300):
        text = "".join(draw.choices(["word", " ", "\n", "\n\n# ", "x" * 90], k=draw.randrange(99)))
        most = draw.randrange(50, 900)
        short = shortened(text, most)
        assert len(short) <= most and (short == text) == (len(text) <= most)
        assert text.startswith(short.removesuffix("\n[the rest is left out]"))
