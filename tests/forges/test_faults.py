"""Whichever request fails, and however, no review is lost and nothing is posted twice."""

import copy
import itertools
import re
from dataclasses import replace

import pytest

from impanel.domain.phases import Phase
from impanel.domain.review import Subject
from impanel.forges import connect
from impanel.forges.http import Token
from impanel.pulls.anchors import PullCode
from impanel.pulls.change import read_pull
from impanel.pulls.plan import plan_posts
from impanel.pulls.posting import apply_plan, check_permissions, read_own_comments
from impanel.pulls.reconcile import reconcile
from impanel.pulls.target import PostOptions
from tests.support import reviews
from tests.support.faulty_server import FAULTS, Response, proxy_for
from tests.support.shop import AFTER, DIVISION, INJECTION, OFF_BY_ONE, PATH, REVIEW

POSTING = PostOptions(summary=True, inline=True, labels=True)


def post(forge, pull, change, *bugs):
    """All that a run says to the forge, with a review made by hand."""
    lines = [line.strip() for line in AFTER.split("\n")]
    findings = (
        reviews.finding(claim=it["claim"], line=lines.index(it["quote"]) + 1) for it in bugs
    )
    cases = [reviews.case(found, id=f"F{n}") for n, found in enumerate(findings, 1)]
    subject = Subject("pull", base_commit=change.subject.base_commit, head_commit=pull.head)
    review = reviews.review(*cases, subject=subject, calls=(reviews.call("a", Phase.REVIEW),))
    check_permissions(forge, pull, POSTING, pytest.fail, pending=True)
    board = read_own_comments(forge, pull)
    record, _ = reconcile(board.full_state(review), review, PullCode(change), "main")
    plan = plan_posts(forge, pull, board, record, POSTING, files=change.files)
    apply_plan(forge, pull, board, plan, pytest.fail)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_at_each_request_in_turn(fakes, shop, forge, fault, waits):
    host = shop.open().host
    first = forge.pull(1)
    opened = (first, read_pull(forge, first), INJECTION, OFF_BY_ONE)
    shop.push({PATH: AFTER.replace("len(orders)", "-1").replace(INJECTION["quote"], "row = {}")})
    mended = (forge.pull(1), read_pull(forge, forge.pull(1)))
    host.diff = cached(host.diff)
    for step in (opened, mended):
        before = copy.deepcopy((host.tickets, host.checks))
        host.requests.clear()
        post(fresh(forge), *step)
        expected, requests = seen_on(host, step[0]), len(host.requests)
        for index in range(requests):
            host.tickets, host.checks = copy.deepcopy(before)
            host.fail_once(index, fault)
            post(fresh(forge), *step)
            assert seen_on(host, step[0]) == expected, f"at request {index}"
        host.fault = lambda request: None
    assert host.status(mended[0].head) == "success" and all(it.resolved for it in shop.threads)
    assert (7 in waits) == (fault == "rate limit")


def cached(diff):
    known = {}
    return lambda pull, head: known.get(head) or known.setdefault(head, diff(pull, head))


def fresh(forge):
    """A client that knows nothing yet, over the same connection pool."""
    return type(forge)(forge.api, forge.repository)


def seen_on(host, pull):
    notes = [(it.body, it.line, it.resolved) for it in host.tickets[1].notes]
    reviews = [it["state"] for it in host.tickets[1].reviews]
    return notes, reviews, host.status(pull.head), host.labels(1)


@pytest.mark.xdist_group("gitea")
@pytest.mark.parametrize("kind", ["gitea"])
def test_the_real_gitea_with_every_answer_lost_once(shop, forge):
    pull, lost = forge.pull(shop.open().number), set()
    change, faults = read_pull(forge, pull), itertools.cycle(["5xx after", "dropped after"])

    def lose_the_first_answer(request):
        key = (request.method, request.target, request.content)
        return None if key in lost else lost.add(key) or next(faults)

    with proxy_for(shop.host.url) as proxy:
        proxy.fault = lose_the_first_answer
        server = replace(forge.server, api=f"{proxy.url}/api/v1")
        with connect(server, forge.repository, Token(shop.host.env["GITEA_TOKEN"])) as faulty:
            post(faulty, pull, change, INJECTION, DIVISION)
    assert (len(shop.comments), len(shop.threads), shop.status) == (1, 2, "failure")
    assert len(shop.host.call("GET", "/labels")) == len(shop.host.labels(shop.number)) == 2


@pytest.mark.parametrize("down", ["everything", "the inline comments", "all once the jury sits"])
def test_a_review_that_cannot_be_posted_is_printed_and_resumed_for_free(shop, impanel, down):
    def fault(request):
        hit = {
            "everything": request.writes,
            "the inline comments": request.writes and request.path.endswith("/reviews"),
            "all once the jury sits": bool(shop.model.calls),
        }
        return "5xx before" if hit[down] else None

    shop.open().host.fault = fault
    result = shop.run("review", "--post", "--post-inline")
    assert result.exit_code == 2 and INJECTION["claim"] in result.stdout and not shop.threads
    shop.host.fault = lambda request: None
    shop.model.calls.clear()
    resumed = impanel("--resume", re.search(r"--resume (\S+)`", result.stderr)[1])
    assert (resumed.exit_code, shop.model.calls) == (0, [])
    assert (len(shop.comments), len(shop.threads), shop.status) == (1, 3, "failure")
    assert "**Status:**" not in shop.summary


def test_a_resumed_review_says_which_commit_it_was_of(shop, impanel):
    reviewed = shop.open().head
    shop.host.fault = lambda request: Response(503) if request.writes else None
    result = shop.run(*REVIEW)
    shop.host.fault = lambda request: None
    shop.push({"later.py": "x = 1\n"})
    shop.model.calls.clear()
    impanel("--resume", re.search(r"--resume (\S+)`", result.stderr)[1])
    assert shop.model.calls == [] and shop.status is None
    assert f"`{reviewed[:7]}`. **The head has since moved to `{shop.head[:7]}`" in shop.summary
