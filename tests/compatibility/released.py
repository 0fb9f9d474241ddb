"""The samples that commit cdf8916 wrote, and putting them where today's code looks for them."""

import json
import shutil
import sqlite3
import zlib
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from tests.support.fake_forge import BOT, MAINTAINER, Note

SAMPLES = Path(__file__).with_name("samples")
ROOT = "/srv/shop"  # where the repository was


def sample(name):
    text = (SAMPLES / name).read_text(encoding="utf-8")
    return json.loads(text) if name.endswith(".json") else text


def names(folder):
    return sorted({file.name.partition(".")[0] for file in (SAMPLES / folder).iterdir()})


RUNS = sample("runs.json")["ids"]


def stored(query, *values):
    """Rows of the sample journal, with the last column unpacked."""
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(sample("journal.sql"))
        rows = database.execute(query, values).fetchall()
    return [(*row[:-1], json.loads(zlib.decompress(row[-1]))) for row in rows]


def restore_journal(folder, root=ROOT):
    """The sample journal, as if its repository had been at `root`."""

    def moved(body):
        return zlib.compress(zlib.decompress(body).replace(ROOT.encode(), str(root).encode()))

    folder.mkdir(parents=True)
    with closing(sqlite3.connect(folder / "journal.sqlite3")) as database, database:
        database.executescript(sample("journal.sql"))
        database.create_function("moved", 1, moved)
        database.execute("UPDATE records SET body = moved(body)")
        database.execute("UPDATE runs SET root = ? WHERE root = ?", (str(root), ROOT))
    return folder / "journal.sqlite3"


def restore(name, folder):
    return Path(shutil.copytree(SAMPLES / name, folder))


@dataclass
class Pull:
    """A pull request on a fake forge, with a sample's comments."""

    host: object
    repo: object
    model: object
    impanel: object
    number: int = 0

    def open(self, name):
        saved = sample(f"pulls/{name}.json")
        self.repo.git("checkout", "-q", "-b", "topic", saved["head"])
        self.number = self.host.open_pull(self.repo)
        for body in saved["comments"]:
            self.host.say(self.number, BOT, body)
        threads = (Note(next(self.host.ids), BOT, **it) for it in saved["threads"])
        self.host.tickets[self.number].notes += threads
        return self

    def push(self, files):
        self.repo.commit(files)
        self.host.push(self.repo, "topic")

    def run(self, *args):
        self.model.calls.clear()
        return self.impanel(*args, "--pr", self.number, "--repo", self.host.repository)

    def review(self):
        return self.run(
            "review", "--ci", "--post", "--post-inline", "--incremental", "--format=json"
        )

    def command(self, text):
        return self.run("comment", "--text", text, "--author", MAINTAINER)

    @property
    def comments(self):
        return self.host.comments(self.number)

    @property
    def threads(self):
        return self.host.threads(self.number)

    @property
    def status(self):
        return self.host.status(self.repo.git("rev-parse", "HEAD"))
