"""The library's entry point, in its async form."""

import asyncio
import inspect
import threading

import pytest

import impanel
from tests.support.court import raised_by


def reviewing(court, **arguments):
    return impanel.review_async(commit="HEAD", config=court.config, ci=True, **arguments)


def test_both_forms_take_the_same_arguments():
    assert inspect.signature(impanel.review) == inspect.signature(impanel.review_async)
    assert not inspect.iscoroutinefunction(impanel.review)


def test_both_forms_give_the_same_review(court):
    court.seat(raised_by("ab"))
    awaited = asyncio.run(reviewing(court))
    called = impanel.review(commit="HEAD", config=court.config, ci=True)
    assert (awaited.outcome, awaited.cases) == (called.outcome, called.cases)
    assert awaited.outcome.exit_code == 1


def test_the_callers_loop_goes_on_while_a_juror_thinks(court):
    asked, released = threading.Event(), threading.Event()

    def script(call):
        asked.set()
        assert released.wait(60)
        return raised_by("")(call)

    async def beside_other_work():
        review = asyncio.create_task(reviewing(court))
        await asyncio.to_thread(asked.wait, 60)
        released.set()  # only a loop that is free gets here
        return await review

    court.seat(script)
    assert asyncio.run(beside_other_work()).outcome.exit_code == 0


def test_a_cancelled_review_is_resumed_and_no_answer_is_asked_again(court):
    verifying, released = threading.Event(), threading.Event()

    def script(call):
        if call.phase == "verify" and not verifying.is_set():
            verifying.set()
            released.wait(60)
        return raised_by("abc")(call)

    async def cancelled():
        review = asyncio.create_task(reviewing(court))
        await asyncio.to_thread(verifying.wait, 60)
        review.cancel()
        with pytest.raises(asyncio.CancelledError):
            await review

    court.seat(script)
    asyncio.run(cancelled())
    released.set()
    assert asyncio.run(reviewing(court)).outcome.exit_code == 1
    assert court.asked("review") == ["a", "b", "c"]


def test_wrong_arguments_raise_from_the_await(court):
    with pytest.raises(impanel.ImpanelError, match="`repo` and `post` go with"):
        asyncio.run(reviewing(court, post=True))
