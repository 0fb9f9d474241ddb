import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from impanel.change import PLACEHOLDER, redact
from impanel.git import GitError, Repository, Tree
from impanel.git.diffs import diff_trees
from impanel.git.exporting import export, link_targets
from impanel.tools import Refusal, ToolError
from impanel.tools.editing import Worktree, replaced
from impanel.tools.protection import Protection
from tests.support.secrets import AWS_KEY, GITHUB_TOKEN, noise


def worktree_of(repo, files, links=()):
    for link, target in dict(links).items():
        (repo.path / link).parent.mkdir(parents=True, exist_ok=True)
        (repo.path / link).symlink_to(target)
    tree = Tree.of(Repository(repo.path), repo.commit(files))
    protection = Protection(repo.path, link_targets(tree))
    return Worktree(tree, protection, lambda path: not path.startswith("vendor/"))


def refusal(worktree, path, old=""):
    before = worktree.tree
    with pytest.raises((Refusal, ToolError)) as raised:
        worktree.edit(path, old, "x")
    assert worktree.tree == before
    return getattr(raised.value, "rule", str(raised.value))


@pytest.mark.parametrize(
    "path",
    [
        *(
            "jury.toml",
            "./JURY.toml",
            "src/../jury.toml",
            "sub/jury.toml",
            "jury.toml.",
            "jury.toml ",
        ),
        *("jury.toml::$DATA", "\uff4aury.toml", ".jury/policy.toml", ".jury", "jury-policy.toml"),
        *(".git/config", ".GIT/hooks/pre-commit", "sub/.git", ".g\u200cit/config", "GIT~1/config"),
        *(".github/intent-policy.json", ".github//objective-mapping.json", ".gitattributes"),
        *(".github/workflows/ci.yml", ".github\\Workflows\\ci.yml", ".github/actions/a/action.yml"),
        *(".gitea/workflows/ci.yml", ".gitlab-ci.yml", ".claude/settings.json"),
    ],
)
def test_protected_paths_in_any_spelling(path):
    assert Protection(Path("/repo"), {}).covers(path)


@pytest.mark.parametrize(
    "path", ["my-jury.toml", ".github/CODEOWNERS", ".gitignore", "workflows/a"]
)
def test_their_neighbours_are_not(path):
    assert not Protection(Path("/repo"), {}).covers(path)


def test_links_neither_hide_a_protected_file_nor_lead_anywhere(repo):
    links = {
        "jury.toml": "alias/panel.toml",
        "alias": "settings",
        ".github": "meta",
        "meta/workflows/ci.yml": "../../pipeline.yml",
        ".gitlab-ci.yml": str(repo.path / "absolute.yml"),
        "jury-policy.toml": f"../{repo.path.name}/around.toml",
        ".jury": ".jury",
        "out": "..",
    }
    worktree = worktree_of(repo, {"settings/panel.toml": "a", "pipeline.yml": "a"}, links)
    targets = ["settings/panel.toml", "meta/workflows/new.yml", "meta/intent-policy.json"]
    for path in [*targets, "pipeline.yml", "absolute.yml", "around.toml"]:
        assert refusal(worktree, path) == "path.protected", path
    assert {refusal(worktree, path) for path in ("alias/panel.toml", "out/x", "out")} == {
        "path.link"
    }
    assert worktree.edit("settings/other.toml", "", "x") == "Created settings/other.toml."


def test_edits_that_cannot_be_made_say_why(repo):
    files = {"src/a.py": "x = 1\nx = 1\n", "vendor/b.py": "y\n", "c.bin": b"\0" * 20 + b"y"}
    worktree = worktree_of(repo, files)
    for path, old, why in [
        ("../x", "", "path.outside"),
        ("/etc/x", "", "path.outside"),
        ("a\nb", "", "path.outside"),
        ("vendor/b.py", "y", "path.excluded"),
        ("vendor/new.py", "", "path.excluded"),
        ("src", "", "a folder"),
        (".", "", "a folder"),
        ("src/a.py/b", "", "src/a.py is in the way"),
        ("SRC/b.py", "", "src is in the way"),
        ("src/A.py", "", "src/a.py is in the way"),
        ("src/a.py", "", "the file exists"),
        ("src/a.py", "x = 1", "more than once"),
        ("src/a.py", "z", "not in the file"),
        ("src/b.py", "z", "no such file"),
        ("c.bin", "y", "binary"),
    ]:
        assert why in refusal(worktree, path, old), path


def test_an_edit_that_arrives_after_its_attempt_changes_nothing(repo):
    worktree = worktree_of(repo, {"a.py": "a\n"})
    with worktree.attempt():
        worktree.edit("a.py", "a", "b")
    assert refusal(worktree, "a.py", "b") == "the attempt is over"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_file_keeps_its_form_through_the_patch(repo, encoding, line_end):
    def saved(text):
        return text.replace("\n", line_end).encode(encoding)

    repo.write({"a b.sh": saved("é\ntwo\nthree")})
    (repo.path / "a b.sh").chmod(0o755)
    worktree = worktree_of(repo, {})
    base = worktree.tree
    worktree.edit("a b.sh", "é\ntwo", "è\n1\n2")
    assert worktree.tree.entries["a b.sh"].mode == "100755"
    patch = diff_trees(base, worktree.tree, 10_000, as_text=True)
    subprocess.run(["git", "apply"], input=patch, check=True, capture_output=True)
    assert (repo.path / "a b.sh").read_bytes() == saved("è\n1\n2\nthree")


PASSWORD = noise(14)
SECRETS = f'a = f("{GITHUB_TOKEN}", 1)\nb = "{AWS_KEY}"\npassword = "{PASSWORD}"\n'


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (", 1)", ", 2)", SECRETS.replace(", 1)", ", 2)")),
        (f'"{PLACEHOLDER}", 1', f'"{PLACEHOLDER}", 2', SECRETS.replace(", 1)", ", 2)")),
        (redact(SECRETS), f"# new\n{redact(SECRETS)}", f"# new\n{SECRETS}"),
        (f'b = "{PLACEHOLDER}"', "b = read()", SECRETS.replace(f'"{AWS_KEY}"', "read()")),
    ],
)
def test_an_edit_of_redacted_text_keeps_or_removes_the_real_secret(old, new, expected):
    assert replaced(SECRETS.encode(), "a.py", old, new).decode() == expected


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (", 1)", f', "{PLACEHOLDER}")'),
        (f'b = "{PLACEHOLDER}"', f'b = c = "{PLACEHOLDER}", "{PLACEHOLDER}"'),
        ('b = "REDACTED', 'b = "'),
        ("password", "word"),
        (f'{PLACEHOLDER}", 1)\nb = "{PLACEHOLDER}', f'")\nb = "{PLACEHOLDER}"\na = "{PLACEHOLDER}'),
        (GITHUB_TOKEN[:9], "x"),
    ],
)
def test_a_secret_is_not_written_moved_unmasked_or_guessed(old, new):
    with pytest.raises(ToolError):
        replaced(SECRETS.encode(), "a.py", old, new)


@given(st.data(), st.lists(st.sampled_from([PLACEHOLDER, "REDACTED", "_SECRET", "x", '"', "\n"])))
def test_no_edit_writes_the_placeholder_or_shows_a_secret(data, words):
    shown = redact(SECRETS)
    start = data.draw(st.integers(0, len(shown) - 1))
    old = shown[start : data.draw(st.integers(start + 1, len(shown)))]
    try:
        text = replaced(SECRETS.encode(), "a.py", old, "".join(words)).decode()
    except ToolError:
        return
    assert PLACEHOLDER not in text
    assert not any(secret in redact(text) for secret in (GITHUB_TOKEN, AWS_KEY, PASSWORD))


def test_an_export_has_modes_and_links_and_no_git_folder(repo, tmp_path):
    repo.write({"bin/run": "#!/bin/sh\n"})
    (repo.path / "bin/run").chmod(0o755)
    (copy := tmp_path / "copy").mkdir()
    export(worktree_of(repo, {"empty": ""}, {"link": "bin/run"}).tree, copy)
    assert sorted(path.name for path in copy.iterdir()) == ["bin", "empty", "link"]
    assert (copy / "link").is_symlink() and (copy / "link").stat().st_mode & 0o100


@pytest.mark.parametrize("name", ["..", ".git", "twice"])
def test_a_crafted_tree_writes_nothing_outside_its_folder(repo, tmp_path, name):
    def store(*arguments, text):
        done = subprocess.run(["git", *arguments], input=text.encode(), capture_output=True)
        return done.stdout.decode().strip()

    (copy := tmp_path / "copy").mkdir()
    blob = store("hash-object", "-w", "--stdin", text=str(tmp_path))
    inner = store("mktree", text=f"100644 blob {blob}\tplanted\n")
    tree = store("mktree", text=f"120000 blob {blob}\ttwice\n040000 tree {inner}\t{name}\n")
    with pytest.raises(GitError):
        export(Tree(Repository(repo.path), tree), copy)
    assert not (tmp_path / "planted").exists()
