"""Under --ci, exit 0 means that every file changed since the true base was read, or was excluded
by a rule that the report names. What changed is asked of plain git, in the full repository."""

import json
import os
import random
import shutil
import subprocess

import pytest

from impanel.change.paths import quote
from tests.support.court import raised_by
from tests.support.repo import Repo

FOLDERS = [
    "",
    "src/",
    "docs/",
    "vendor/x/",
    "com/acme/vendor/",
    "stats/dist/",
    "tests/data/",
    "a b/",
]
NAMES = ["a.py", "A.py", "b.js", "c.html", "é.py", 'q"t.py', "n\nl.py", "-x", "d.png", "e.lock"]
NOISE = bytes(range(256)) * 2
FILTERS = {  # each with the paths that it leaves out
    "": lambda path: False,
    'diff.exclude = ["docs/"]': lambda path: path.startswith("docs/"),
    'diff.include = ["/{src,com}/**"]': lambda path: not path.startswith(("src/", "com/")),
}
FETCH = "git init -b {} .; git remote add origin $URL; git fetch"
CHECKOUTS = [
    "git clone -b $TOPIC $URL .",
    "git clone -b $TOPIC $URL .; git replace HEAD HEAD~",
    "git clone -b $TOPIC $URL .; git sparse-checkout set src",
    "git clone --depth 3 --no-single-branch -b $TOPIC $URL .",
    FETCH.format("x") + "; git checkout origin/$TOPIC",
    "git clone --single-branch -b $TOPIC $URL .",
    "git clone --depth 1 -b $TOPIC $URL .",
    FETCH.format("main") + " origin $TOPIC; git reset --hard FETCH_HEAD",
]
SEEDS = range(int(os.environ.get("IMPANEL_TEST_SEEDS", 2 * len(CHECKOUTS))))


class Author:
    """Makes random edits. Each new line holds a word that stands nowhere else."""

    def __init__(self, seed):
        self.random = random.Random(seed)

    def line(self):
        return f"# w{self.random.randrange(10**9):09}\n"

    def edit(self, repo):
        listed = git(repo, "ls-files", "-z").split("\0")
        files = [name for name in listed if name and name != "sub" and (repo.path / name).is_file()]
        old = repo.path / self.random.choice([name for name in files if name != "keep"] or ["none"])
        new = repo.path / (self.random.choice(FOLDERS) + self.random.choice(NAMES))
        kind = self.random.choice(
            ["add", "add", "edit", "move", "move", "delete", "mode", "link", "binary", "submodule"]
        )
        new.parent.mkdir(parents=True, exist_ok=True)
        if new.is_symlink() or old.is_symlink():
            return
        if kind == "add" or not old.exists():
            new.write_text("".join(self.line() for _ in range(8)))
        elif kind in ("edit", "move"):
            if kind == "edit" or self.random.random() < 0.5:
                old.write_bytes(old.read_bytes() + self.line().encode())
            old.replace(new if kind == "move" else old)
        elif kind == "mode":
            old.chmod(old.stat().st_mode ^ 0o111)
        elif kind == "binary" and (new.suffix in (".png", "") or "tests" in new.parts[-3:]):
            new.write_bytes(NOISE + self.random.randbytes(8))
        elif kind == "submodule":
            (repo.path / "sub").mkdir(exist_ok=True)
            pin = f"160000,{self.random.randbytes(20).hex()},sub"
            repo.git("update-index", "--add", "--cacheinfo", pin)
        elif kind in ("delete", "link"):
            old.unlink()
            if kind == "link":
                old.symlink_to(self.line().strip())

    def commit(self, repo, edits):
        for _ in range(edits):
            self.edit(repo)
        repo.commit({})


def git(repo, *args):
    return subprocess.check_output(["git", *args], cwd=repo.path).decode(errors="replace")


def history(origin, author, default, topic):
    origin.git("switch", "-qc", default)
    origin.commit(
        {"keep": "k\n", "vendor/modules.txt": "#\n"} if author.random.random() < 0.5 else {}
    )
    origin.commit({FOLDERS[n] + NAMES[n]: author.line() * 3 + author.line() for n in range(6)})
    origin.git("switch", "-qc", topic)
    author.commit(origin, 4)
    origin.git("switch", "-q", default)
    origin.commit({"theirs.py": author.line()})
    origin.git("switch", "-q", topic)
    if author.random.random() < 0.5:
        origin.git("merge", "-q", "--no-edit", default)
    author.commit(origin, 4)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_pass_accounts_for_every_changed_file(court, tmp_path, monkeypatch, seed):
    author, origin, folder = Author(seed), Repo(tmp_path / "origin"), tmp_path / "checkout"
    default, topic = author.random.choice(
        [("main", "topic"), ("main", "master"), ("master", "develop"), ("stable", "topic")]
    )
    history(origin, author, default, topic)
    base = origin.git("merge-base", default, topic)
    origin.git("switch", "-q", default)
    folder.mkdir()
    script = f"URL=file://{origin.path}; TOPIC={topic}; {CHECKOUTS[seed % len(CHECKOUTS)]}"
    subprocess.run(["sh", "-ec", script], cwd=folder, check=True, capture_output=True)
    origin.git("switch", "-q", topic)
    for name in author.random.sample(["test.log", "src/new.py", "docs/new.md"], seed % 3):
        origin.write({name: author.line()})
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copy(origin.path / name, folder / name)
    origin.commit({})
    setting = author.random.choice(list(FILTERS))
    court.seat(raised_by(""), setting)
    monkeypatch.chdir(folder)

    result = court.impanel("review", "--ci", "--config", court.config, "--format", "json")

    if result.exit_code == 2:
        assert "--base" in result.stderr or "--unshallow" in result.stderr
        assert seed % len(CHECKOUTS) > 2, "a whole clone has a base"
        return
    coverage = json.loads(result.stdout)["coverage"]
    if result.exit_code:
        assert all("binary data" in it["reason"] for it in coverage if it["status"] == "unreviewed")
        assert result.exit_code == 3
        return
    reasons = {it["path"]: it["reason"] for it in coverage if it["status"] == "excluded"}
    sent = "\n".join(c.text for c in court.model.calls if (c.phase, c.model) == ("review", "a"))
    changed = git(origin, "diff", "-z", "--name-only", "--no-renames", base, "HEAD")
    before = git(origin, "grep", "-ah", "", base)
    for path in changed.split("\0")[:-1]:
        patch = git(
            origin, "diff", "--text", "--no-renames", base, "HEAD", "--", f":(literal){path}"
        )
        if reason := reasons.get(path):
            applies = {
                "vendored": path.startswith("vendor/") and "\n#\n" in f"\n{before}",
                "binary": "\0" in patch,
                "binary test data": "\0" in patch and path.startswith("tests/"),
            }
            assert applies.get(reason, "jury.diff." in reason and FILTERS[setting](path)), path
            continue
        assert quote(f"a/{path}") in sent or quote(f"b/{path}") in sent, path
        new = [line[1:] for line in patch.split("\n") if line.startswith("+# w")]
        assert "\0" in patch or all(line in sent for line in new if line not in before), path
