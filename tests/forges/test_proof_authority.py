"""Whose pull request may have its code run."""

import pytest

from tests.support.programs import need
from tests.support.proving import ON
from tests.support.shop import AFTER, PATH

FORKS = f"{ON}\nproof.forks = true"


@pytest.fixture(autouse=True)
def bubblewrap():
    need("bwrap")


def proves(shop, *flags):
    shop.review(*flags)
    assert any(call.phase == "verify" for call in shop.model.calls)
    return any("run_proof" in call.tools for call in shop.model.calls)


@pytest.mark.parametrize(
    ("settings", "fork", "runs"), [(ON, False, True), (ON, True, False), (FORKS, True, True)]
)
def test_a_forks_code_runs_only_if_the_base_says_so(every_forge, shop, settings, fork, runs):
    assert proves(shop.open(settings=settings, fork=fork)) == runs


def test_neither_the_change_nor_a_flag_turns_proofs_on(shop):
    shop.open({PATH: AFTER, "jury.toml": shop.model.jury_toml(FORKS)})
    assert not proves(shop, "--prove")


def test_a_pull_request_is_not_proved_without_bubblewrap(shop, tmp_path, monkeypatch):
    shop.open(settings=ON)
    (tmp_path / "git").symlink_to(need("git"))
    monkeypatch.setenv("PATH", str(tmp_path))
    proof = shop.review()[1]["findings"][0]["proof"]
    assert (proof["outcome"], proof["reason"]) == ("not_run", "bubblewrap is not installed")
    assert not any("run_proof" in call.tools for call in shop.model.calls)


@pytest.mark.xdist_group("gitea")
@pytest.mark.parametrize("kind", ["gitea"])
def test_a_head_that_a_reader_pushed_to_gitea_counts_as_a_forks(shop, forge):
    shop.open(settings=ON)
    shop.repo.commit({"more.txt": "x\n"})
    shop.host.push_for_review(shop.repo)
    assert [forge.pull(shop.number + n).from_fork for n in (0, 1)] == [False, True]
