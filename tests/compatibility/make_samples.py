"""Writes a sample of each stored format, with scripted models and a fake forge.

Run it with a release's own Python, from that release's checkout, where /srv is an empty folder:
the samples then name no other path. It is for a new release; never replace an old sample.

    .venv/bin/python - FOLDER < make_samples.py
"""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

from impanel.config.trust import remember
from impanel.domain.calls import Answer, ToolCall
from impanel.domain.findings import Case, Finding, Severity
from impanel.domain.review import Subject
from impanel.journal import Journal, Reply
from impanel.pulls import state as markers
from impanel.report import read_report
from tests.support import scripted_model as scripted
from tests.support.fake_github import FakeGitHub
from tests.support.fixing import BRANCH, CHECKED, RUN_TESTS, edit, fixer
from tests.support.repo import Repo
from tests.support.shop import AFTER, BEFORE, DIVISION, INJECTION, OFF_BY_ONE, PATH, Panel, fails

OUT, HOME, PROGRAM = Path(sys.argv[1]), Path("/srv/home"), Path("/srv/bin/impanel")
AGENT = """
[[agent]]
name = "{0}"
vendor = "openai-api"
model = "model-{0}"
price = {{ input = 3, output = 15 }}
{1}
"""
ANALYSERS = '\n[[agent]]\nname = "analysers"\nvendor = "analyser"\n'
SETTINGS = f"""\
[jury]
chair = "a"
ci.min_vendors = 0
{"".join(AGENT.format(name, "") for name in "abc")}
[safety]
max_cost_per_plan = 5

[checks]
tests = "python3 -c 'from shop.orders import newest; assert newest([1, 2]) == 2'"
"""
THOROUGH = f"""\
[jury]
chair = "a"
decision = "vote"
seed = 7
retries = 1
early_stop = true
max_rounds = 3
total_timeout = 900
phase_timeout = 300
routing = "tiered"
ci.min_vendors = 0
ci.quorum = 2
context.mode = "repo"
{AGENT.format("a", "")}{AGENT.format("benched", "")}
{"".join(AGENT.format(name, 'tier = "economical"') for name in ("b", "c", "down"))}{ANALYSERS}"""
POLICY = {
    "labels": {"bug": {"dimension": "domain", "value": "bugs"}},
    "rules": [{"id": "bugs", "when": {"domain": "bugs"}, "set": BRANCH | CHECKED}],
}
MORE_BUGS = [
    INJECTION,
    OFF_BY_ONE | {"quote": "def newest(orders):\n    return orders[len(orders)]"},
    DIVISION | {"confidence": "low"},
    {"severity": "minor", "file": "limits.py", "quote": "MOST = 10", "claim": "The limit is gone"},
    {
        "severity": "nit",
        "quote": "def count_orders(db):",
        "claim": "It has no docstring, naïvely",
        "origin": "pre_existing",
    },
    {"severity": "minor", "file": "nowhere.py", "quote": "x = 1", "claim": "An invented file"},
]


def impanel(*args, code=0, input=None, cwd="/srv/shop"):
    done = subprocess.run(
        [PROGRAM, *map(str, args)], input=input, cwd=cwd, capture_output=True, text=True
    )
    assert done.returncode == code, (args, done.returncode, done.stderr)
    return done.stdout


def save(name, value):
    text = value if isinstance(value, str) else json.dumps(value, indent=1, default=str) + "\n"
    (OUT / name).parent.mkdir(parents=True, exist_ok=True)
    (OUT / name).write_text(text)


def make_repository():
    repo = Repo(Path("/srv/shop"))
    old = {
        "limits.py": "MOST = 10\nLEAST = 1",
        "old_name.py": "NAME = 'shop'\n",
        "gone.txt": "Gone\n",
        "run.sh": "true\n",
        "use.py": "from shop.orders import count_orders, newest\n\nprint(newest([1]))\n",
    }
    policy = json.dumps(POLICY)
    repo.commit({PATH: BEFORE, "jury.toml": SETTINGS, ".github/intent-policy.json": policy, **old})
    repo.git("checkout", "-q", "-b", "wide")
    repo.git("mv", "old_name.py", "new_name.py")
    (repo.path / "run.sh").chmod(0o755)
    new = {
        "limits.py": "LEAST = missing",
        "gone.txt": None,
        "logo.png": b"\x89PNG\0\1",
        "uv.lock": "version = 1\n",
        "db.py": 'DB_PASSWORD = "k3Jq9xLw2ZpV7mRt"\n',
    }
    repo.commit({PATH: AFTER, **new}, "Add orders, and tidy")
    repo.git("checkout", "-q", "-b", "first", "main")
    repo.commit({PATH: AFTER}, "Add orders")
    repo.git("checkout", "-q", "-b", "second")
    repo.commit({PATH: AFTER.replace("orders[len(orders)]", "orders[-1]")}, "Mend newest")
    repo.git("checkout", "-q", "first")
    return repo


def thorough_panel():
    failed = set()

    def answer(call):
        ids = call.finding_ids
        if call.model == "model-down":
            return scripted.Reply("no such model", status=404)
        if call.model == "model-b" and not failed:
            failed.add(call.model)
            return fails(call)
        if (call.model, call.phase) == ("model-a", "review") and not call.tool_results:
            calls = (("read_file", {"path": "use.py"}), ("edit_file", {"path": "use.py"}))
            return scripted.Reply(tool_calls=calls, tokens=scripted.Tokens(900, 30, 200))
        if (call.model, call.phase) == ("model-benched", "debate"):
            votes = [{"id": id, "stance": "disagree", "reason": "I doubt it."} for id in ids[1:]]
            votes += [{"id": ids[0], "stance": "unsure", "duplicate_of": ids[-1]}]
            return scripted.Reply(json.dumps({"votes": votes}))
        if call.phase == "verify":
            statuses = {"F3": "unsupported", "F4": "needs_human_decision"}
            rulings = [
                {"id": id, "status": statuses.get(id, "verified"), "reasoning": "Read the code."}
                for id in ids
            ]
            return scripted.Reply(json.dumps({"verdicts": rulings}))
        bugs = MORE_BUGS if call.model == "model-a" else MORE_BUGS[:1]
        return scripted.agreeable(call, [{"file": PATH} | bug for bug in bugs])

    return answer


def issue_panel(call):
    gap = {"severity": "major", "claim": "It names no version", "evidence": "None is given."}
    said = {"findings": [gap]} if call.phase == "review" else {"verdict": "NEEDS-INFO"}
    return scripted.Reply(json.dumps(said | {"summary": "Say which version."}))


def make_journal(model, forge):
    def run(*args, code=0):
        return json.loads(impanel(*args, "--format", "json", code=code))["run_id"]

    Path("/srv/thorough.toml").write_text(THOROUGH)
    Path("/srv/intent.json").write_text(json.dumps({"labels": ["bug"]}))
    model.answer = thorough_panel()
    report = impanel(
        *("review", "--commit", "wide", "--ci", "--config", "/srv/thorough.toml"),
        *("--intent", "/srv/intent.json", "--format", "json", "--verbose", "--suggest-patches"),
        code=1,
    )
    save("reports/full.json", report)
    runs = {"full": json.loads(report)["run_id"]}

    model.answer = Panel([OFF_BY_ONE])
    runs["reviewed"] = run("review", "--commit", "first")
    wrong, right = (edit(it, OFF_BY_ONE["quote"], PATH) for it in ("return 0", "return orders[-1]"))
    script = fixer([wrong], [right, RUN_TESTS])
    model.answer = Panel([OFF_BY_ONE], lambda call: call.phase == "fix" and script(call))
    fix = ("fix", runs["reviewed"], "--label", "bug")
    runs["delivered fix"] = run(*fix, "--branch", "impanel/delivered", "--repo", forge.repository)
    impanel("approve", runs["delivered fix"])
    runs["waiting fix"] = run(*fix)
    save("waiting-fix.json", impanel("runs", "show", runs["waiting fix"], "--format", "json"))

    model.answer = Panel([INJECTION], lambda call: call.phase == "verify" and fails(call))
    runs["unfinished"] = run("review", "--commits", "main..second", "--ci", code=3)
    runs["over budget"] = run("review", "--commit", "second", "--max-cost", "0.00001", code=3)
    model.answer = issue_panel
    number = forge.add_issue("Orders vanish", body="They are gone.")
    report = impanel("--issue", number, "--repo", forge.repository, "--format", "json", "--post")
    save("reports/issue.json", report)
    save("issue-comment.md", forge.comments(number)[0].body)
    runs["issue"] = json.loads(report)["run_id"]

    with Journal.open() as journal:  # as an agent CLI's juror and a fleet's worker do
        served = (ToolCall("read_file", {"path": "use.py"}),)
        journal.store_answer(runs["full"], "served", Reply(Answer('{"findings": []}'), served))
        journal.put("github/acme/shop/1/101", "obeyed", True)
    with sqlite3.connect(HOME / ".local/state/impanel/journal.sqlite3") as database:
        save("journal.sql", "\n".join(database.iterdump()) + "\n")
    save("runs.json", {"ids": runs, "list": json.loads(impanel("runs", "list", "--format=json"))})


def make_pulls(model, forge, repo):
    def start(name):
        repo.git("checkout", "-q", "first")
        number = forge.open_pull(repo, name)
        return number, ("--pr", number, "--repo", forge.repository, "--cache-dir", f"/srv/{name}")

    def keep(name, number):
        comments, threads = forge.comments(number), forge.threads(number)
        pull = {
            "head": forge.tickets[number].head,
            "comments": [it.body for it in comments],
            "threads": [{"path": it.path, "line": it.line, "body": it.body} for it in threads],
        }
        save(f"pulls/{name}.json", pull)
        read = {
            "summary": asdict(markers.read_state(comments[0].body)),
            "threads": [asdict(markers.read_thread(it.body)) for it in threads],
        }
        save(f"pulls/{name}.read.json", read)

    def command(text):
        impanel("comment", *pull, "--text", text, "--author", "maintainer")

    model.answer = Panel(instead=lambda call: call.phase == "ask" and scripted.Reply("It does."))
    number, pull = start("life")
    post = ("--ci", "--post", "--post-inline", "--format", "json")
    save("reports/pull.json", impanel(*pull, *post, "--post-mode", "phased", code=1))
    command("/impanel dismiss F3 A basket is never empty")
    repo.git("checkout", "-q", "second")
    forge.push(repo, "life")
    impanel(*pull, *post, "--incremental", code=1)
    command("/impanel ask Does it sort?")
    keep("open-fixed-dismissed", number)
    command("/impanel override A hot fix")
    keep("overridden", number)

    model.answer = Panel([INJECTION])
    number, pull = start("brief")
    impanel(*pull, "--ci", "--post-marker", code=1)
    keep("marker-only", number)
    model.answer = Panel([])
    number, pull = start("passing")
    impanel(*pull, *post)
    keep("passing", number)
    model.answer = fails
    number, pull = start("incomplete")
    save("reports/incomplete.json", impanel(*pull, *post, code=3))
    keep("incomplete", number)
    number, pull = start("scripted")
    impanel(*pull, "--mock", "--post")
    keep("scripted", number)

    # No real run leaves every field at its default, and a marker leaves out those that are.
    finding = markers.TrackedFinding(Case("F1", Finding(Severity.MAJOR, PATH, "A claim"), ()))
    least = markers.PullState(markers.unreviewed(Subject("")), findings=(finding,))
    number = forge.add_issue("Defaults")
    forge.say(number, forge.login, markers.summary_marker(least))
    keep("defaults", number)


def make_guard():
    hooks = {"claude": "settings.json", "codex": "hooks.json", "gemini": "settings.json"}
    for scope, folder, flags in (("user", HOME, ()), ("project", Path("/srv/shop"), ("--audit",))):
        for agent, file in hooks.items():
            impanel("guard", "install", "--agent", agent, "--scope", scope, *flags)
            save(f"hooks/{scope}/{agent}/{file}", (folder / f".{agent}" / file).read_text())
    fetch, secret = ("WebFetch", {"url": "https://example.com"}), ("Read", {"file_path": ".env"})
    issue, push = (("Bash", {"command": it}) for it in ("gh issue view 7", "git push"))
    for session, calls in {"fetched": (fetch, secret), "read": (issue, secret, push)}.items():
        for tool, arguments in calls:
            call = {"session_id": session, "tool_name": tool, "tool_input": arguments}
            impanel("guard", "hook", "--agent", "claude", input=json.dumps(call))
    state = HOME / ".local/state/impanel/guard"
    shutil.copytree(state, OUT / "guard", ignore=shutil.ignore_patterns("rules"))


def main():
    PROGRAM.parent.mkdir()
    PROGRAM.write_text(f"#!{sys.executable}\nfrom impanel.cli import main\nmain()\n")
    PROGRAM.chmod(0o755)
    os.environ.clear()
    os.environ.update(HOME=str(HOME), PATH="/usr/bin:/bin", LANG="C.UTF-8", USER="maintainer")
    repo = make_repository()
    save("shop.fast-export", "")
    with (OUT / "shop.fast-export").open("wb") as file:
        subprocess.run(["git", "-C", repo.path, "fast-export", "--all"], stdout=file, check=True)
    impanel("trust")
    remember("consent", "api.openai.com")
    shutil.copytree(HOME / ".config/impanel/trusted", OUT / "trusted")
    with scripted.ScriptedModel(fails) as model, FakeGitHub(Path("/srv/forge")) as forge:
        os.environ.update(forge.env, OPENAI_BASE_URL=f"{model.url}/v1", OPENAI_API_KEY="made-up")
        repo.git("push", "-q", str(forge.bare), "main", "first")
        make_journal(model, forge)
        make_pulls(model, forge, repo)
    make_guard()
    for report in list(OUT.glob("reports/*.json")):
        save(f"reports/{report.stem}.read.json", asdict(read_report(report.read_text())))


main()
