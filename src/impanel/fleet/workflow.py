"""One workflow for each pull request. It is signalled every event, and ends when all is done."""

import asyncio
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError, is_cancelled_exception

from impanel.fleet.activities import Activities
from impanel.fleet.agenda import Agenda
from impanel.fleet.jobs import JobOutcome
from impanel.fleet.messages import Job, PullEvent, PullSnapshot

_DEAD_AFTER = timedelta(seconds=10)  # without a heartbeat
_LONGEST_JOB = timedelta(hours=12)
_LONGEST_REQUEST = timedelta(minutes=30)  # a forge's client waits out short rate limits
# About an hour and a half, which outlasts a spent rate limit.
_RETRIES = RetryPolicy(maximum_interval=timedelta(minutes=5), maximum_attempts=27)
_LAGS = (1, 4)  # seconds by which a forge's API may be behind its own webhook
_GAVE_UP = "impanel gave up after many attempts; its workers' logs have the cause"


@workflow.defn(name="PullRequest")
class PullWorkflow:
    def __init__(self) -> None:
        self._events: list[PullEvent] = []
        self._agenda = Agenda()
        self._failures: list[str] = []

    @workflow.signal
    def tell(self, event: PullEvent) -> None:
        self._events.append(event)

    @workflow.run
    async def run(self) -> None:
        while self._events or self._agenda.jobs:
            if self._events:
                await self._plan()
            else:
                await self._attend(self._agenda.jobs[0])
        if self._failures:  # so that an operator can list them
            raise ApplicationError("; ".join(self._failures[:10]))

    async def _plan(self) -> None:
        events: list[PullEvent] = []
        try:
            while len(events) < len(self._events):  # more may come while the forge is asked
                events = list(self._events)
                now = await self._look(events[-1])
            self._agenda = self._agenda.after(events, now)
        except (ActivityError, ApplicationError) as error:
            self._note(error)
        del self._events[: len(events)]

    async def _look(self, event: PullEvent) -> PullSnapshot:
        for lag in (*_LAGS, None):
            # Local, so that it does not wait for a free slot behind other reviews.
            now = await workflow.execute_local_activity_method(
                Activities.look,
                event.pull,
                start_to_close_timeout=_LONGEST_REQUEST,
                retry_policy=_RETRIES,
            )
            if lag is None or event.head in ("", now.revision.head):
                break
            await workflow.sleep(lag)
        return now

    async def _attend(self, job: Job) -> None:
        """A cancelled job is waited for, so that only one at a time writes to the pull request."""
        doing = workflow.start_activity_method(
            Activities.do,
            job,
            start_to_close_timeout=_LONGEST_JOB,
            heartbeat_timeout=_DEAD_AFTER,
            retry_policy=_RETRIES,
            cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
        )
        while not doing.done() and job in self._agenda.jobs:
            await workflow.wait_condition(lambda: doing.done() or bool(self._events))
            if self._events:
                await self._plan()
        if job not in self._agenda.jobs:
            doing.cancel()
            await asyncio.gather(doing, return_exceptions=True)
            return
        try:
            stale = await doing is JobOutcome.STALE
        except ActivityError as error:
            stale = False
            await self._report(job, self._note(error))
        self._agenda = self._agenda.without(job, stale=stale)
        if stale:
            self._events.append(PullEvent(job.pull))

    async def _report(self, job: Job, why: str) -> None:
        try:
            await workflow.execute_local_activity_method(
                Activities.report_failure,
                args=(job, why),
                start_to_close_timeout=_LONGEST_REQUEST,
                retry_policy=RetryPolicy(maximum_attempts=3),
            )
        except (ActivityError, ApplicationError) as error:
            self._note(error)

    def _note(self, error: Exception) -> str:
        """What may be said in public: a passing failure's words could name the operator's hosts."""
        if is_cancelled_exception(error):  # an operator has cancelled the whole workflow
            raise error
        cause = error.cause if isinstance(error, ActivityError) else error
        self._failures.append(str(cause))
        is_final = isinstance(cause, ApplicationError) and cause.non_retryable
        return cause.message if isinstance(cause, ApplicationError) and is_final else _GAVE_UP
