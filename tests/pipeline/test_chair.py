"""The chair whom the estimate prices is the one announced, and the one who sits."""

import json
from pathlib import Path

import pytest

from tests.support.court import raised_by
from tests.support.scripted_model import Reply


def chairs(court, *flags):
    lines = json.loads(court.run("--estimate", *flags).stdout)["lines"]
    [priced] = [line["juror"] for line in lines if line["phase"] == "verdict"]
    court.model.calls.clear()
    court.review("--events-file", "../events", *flags)
    announced = json.loads(Path("../events").read_text().splitlines()[0])["chair"]
    return priced, announced, *court.asked("verdict")


def edit(court, old, new):
    court.config.write_text(court.config.read_text().replace(old, new))


@pytest.mark.parametrize("routing", ["standard", "tiered"])
def test_a_rotating_chair(court, routing):
    court.seat(raised_by("abc"), f'routing = "{routing}"')
    edit(court, 'name = "b"', 'name = "b"\ntier = "economical"')
    seeds = [[], *(["--seed", seed] for seed in (0, 1, 5))]
    drawn = {chairs(court, "--chair", "rotate", *seed) for seed in seeds}
    assert len(drawn) > 1 and drawn <= {(name,) * 3 for name in "abc"}


def test_the_rotation_is_not_drawn_again_when_another_juror_fails(court):
    for seed in (0, 1, 5):
        court.seat(raised_by("abc"))
        chair, *_ = chairs(court, "--chair", "rotate", "--seed", seed)
        failing = min({*"abc"} - {chair})
        court.seat(
            lambda c, it=failing: Reply(status=401) if c.model == it else raised_by("abc")(c)
        )
        assert chairs(court, "--chair", "rotate", "--seed", seed) == (chair,) * 3


def test_a_chair_who_did_not_review(court):
    court.seat(raised_by("abc"), 'routing = "tiered"\nprefer_non_reviewer_chair = true')
    edit(court, 'name = "b"', 'name = "b"\ntier = "economical"')
    edit(court, 'chair = "a"', 'chair = "absent"')
    assert chairs(court) == ("c", "c", "c")
