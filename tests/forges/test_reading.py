import subprocess

import pytest

from impanel.forges import ForgeError
from impanel.git import Repository
from impanel.pulls.change import read_pull
from impanel.pulls.intent import intent_candidates
from tests.support.fake_forge import TOKEN
from tests.support.faulty_server import FaultyServer, Response
from tests.support.shop import PATH


def paths(change):
    return [file.path for file in change.files]


def clone(shop, folder, *options):
    shop.repo.git("clone", "-q", *options, f"file://{shop.host.bare}", str(folder))
    shop.repo.git("-C", str(folder), "remote", "set-url", "origin", shop.host.clone_url)
    return Repository(folder)


def commits(repo, branch, number):
    """So many commits that change nothing, made by one process."""
    commit = f"commit refs/heads/{branch}\ncommitter T <t@example.com> %d +0000\ndata 0\n"
    script = commit % 2e9 + f"from refs/heads/{branch}^0\n"
    script += "".join(commit % (2e9 + n) for n in range(1, number))
    subprocess.run(
        ["git", "-C", repo.path, "fast-import", "--quiet"], input=script.encode(), check=True
    )


def test_a_shallow_clone_is_deepened_and_otherwise_left_alone(fakes, shop, forge, tmp_path):
    shop.open(fork=True).repo.git("checkout", "-q", "main")
    shop.repo.commit({"theirs.py": "x = 1\n"})
    commits(shop.repo, "main", 100)
    shop.host.push(shop.repo)
    checkout = clone(shop, tmp_path / "ci", "--depth=1")
    # As actions/checkout leaves it. A second header of that name is refused.
    checkout.run("config", f"http.{shop.host.url}/.extraheader", "Authorization: Basic eDp5")
    (checkout.root / "draft.txt").write_text("mine")

    def state():
        asked = (("for-each-ref",), ("status", "--porcelain"), ("config", "--local", "--list"))
        return [checkout.run(*words) for words in asked], (
            checkout.root / ".git/FETCH_HEAD"
        ).exists()

    before = state()
    change = read_pull(forge, forge.pull(1), checkout=checkout)
    assert (paths(change), change.head.repository, state()) == ([PATH], checkout, before)


def test_a_deeper_shallow_clone_loses_no_history(shop, forge, tmp_path):
    shop.repo.commit({})
    commits(shop.repo, "main", 200)
    checkout = clone(shop.open(), tmp_path / "mine", "--depth=150")
    assert paths(read_pull(forge, forge.pull(1), checkout=checkout)) == [PATH]
    assert int(checkout.line("rev-list", "--count", "HEAD")) >= 150


def test_what_the_author_merged_in_from_the_base_is_not_theirs(shop, forge):
    shop.open().repo.git("checkout", "-q", "main")
    shop.repo.commit({"theirs.py": "x = 1\n"})
    shop.host.push(shop.repo)
    shop.repo.git("checkout", "-q", "topic")
    shop.repo.git("merge", "-q", "--no-edit", "main")
    shop.host.push(shop.repo, "topic")
    assert paths(read_pull(forge, forge.pull(1))) == [PATH]


def test_the_head_stays_pinned_when_a_push_comes_between(shop, forge):
    pinned = forge.pull(shop.open().number)
    shop.repo.git("reset", "-q", "--hard", "main")
    shop.push({"other.py": "x = 1\n"})
    change = read_pull(forge, pinned)
    assert (paths(change), change.subject.head_commit) == ([PATH], pinned.head)


def test_a_merged_pull_request_is_still_its_own_change(shop, forge):
    shop.open().host.push(shop.repo, "main")
    shop.host.tickets[1].state = "merged"
    assert paths(read_pull(forge, forge.pull(1))) == [PATH]


def test_more_files_than_the_api_lists_come_from_git(shop, forge):
    shop.open({f"many/{n}.txt": "x\n" for n in range(3001)})
    assert len(read_pull(forge, forge.pull(1)).files) == 3001


def test_another_repositorys_checkout_is_not_fetched_into(shop, forge, repo, home):
    repo.commit({"unrelated.py": ""})
    change = read_pull(forge, forge.pull(shop.open().number), checkout=Repository(repo.path))
    root = change.head.repository.root
    assert root.is_relative_to(home) and TOKEN not in (root / "config").read_text()


def test_git_takes_the_token_neither_to_a_named_host_nor_through_a_redirect(shop, forge):
    shop.open()
    with FaultyServer(lambda request: Response(404)) as elsewhere:
        moved = Response(
            302, None, {"Location": f"{elsewhere.url}/a.git/info/refs?service=git-upload-pack"}
        )
        shop.host.fault = lambda request: moved if request.is_git else None
        for url in (shop.host.clone_url, f"{elsewhere.url}/a.git"):
            shop.host.clone_url = url
            with pytest.raises(ForgeError, match="cannot fetch pull request 1"):
                read_pull(forge, forge.pull(1))
    assert [request.headers["Authorization"] for request in elsewhere.requests] == [None]


def test_a_public_repository_needs_no_token(fakes, kind, shop, monkeypatch):
    monkeypatch.delenv(f"{kind.upper()}_TOKEN")
    hidden = shop.open().run("review")
    assert hidden.exit_code == 2 and f"set {kind.upper()}_TOKEN" in hidden.stderr
    shop.host.private = False
    assert shop.run("review", "--ci").exit_code == 1


def candidates(forge, item):
    notes = []
    found = intent_candidates(forge, item, notes.append)
    return [(it.source, *it.labels) for it in found if it.labels or it.url != item.url], notes


def test_links_in_the_order_of_attribution(shop, forge):
    docs = shop.host.add_issue("Docs", labels=["docs"])
    child = shop.host.add_issue("Part", parent=docs)
    body = f"See #{docs}, other/repo#9 and #999. `#{child}` <!-- #{child} -->"
    pull = forge.pull(
        shop.open(
            body=body, milestone="v2", labels=["p0", "risk: low", "review effort: 1/5"]
        ).number
    )
    referenced = [("referenced_issue", "docs"), ("referenced_issue",)]
    assert candidates(forge, pull) == (
        [*referenced, ("milestone", "v2"), ("artifact_labels", "p0")],
        [],
    )
    assert candidates(forge, forge.issue(child)) == ([("parent_issue", "docs")], [])


def test_without_graphql_the_text_names_the_closing_issue(shop, forge):
    issue = shop.host.add_issue("Docs", labels=["docs"])
    shop.open(body=f"Fixes: {shop.host.url}/acme/shop/issues/{issue}").host.has_graphql = False
    found, notes = candidates(forge, forge.pull(shop.number))
    assert found == [("closing_issue", "docs")] and "from the text alone" in notes[0]


def test_an_issue_that_cannot_be_read_keeps_the_labels_from_standing_in(shop, forge):
    issue = shop.host.add_issue("Payments", labels=["security"])
    shop.open(body=f"Closes #{issue}", labels=["docs"]).host.granted.remove("issues")
    found, notes = candidates(forge, forge.pull(shop.number))
    assert found[0] == ("closing_issue",) and "`issues: read`" in notes[-1]
