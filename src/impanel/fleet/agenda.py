"""What is left to do for one pull request.

Events come late, twice and in any order, so only the forge's present word makes a review stale.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from impanel.fleet.messages import Job, PullEvent, PullSnapshot, Revision


@dataclass(frozen=True)
class Agenda:
    jobs: tuple[Job, ...] = ()  # the first is the one under way
    covered: Revision | None = None  # the latest for which a review was planned

    def after(self, events: Sequence[PullEvent], now: PullSnapshot) -> "Agenda":
        revision = now.revision
        jobs = [job for job in self.jobs if not job.is_review or job.revision == revision]
        covered = self.covered if self.covered == revision else None
        changed = len(jobs) < len(self.jobs) or any(event.is_change for event in events)
        if changed and covered is None and revision.is_open and not now.draft:
            jobs.append(Job(events[-1].pull, covered := revision))
        for index, event in enumerate(events):
            if not event.is_change:
                job = Job(event.pull, revision, event.order, event.queued_commit)
                if not job.is_review and any(later.is_change for later in events[index:]):
                    job = Job(event.pull, None, event.order)
                jobs.append(job)
        return Agenda(tuple(dict.fromkeys(jobs)), covered)

    def without(self, job: Job, *, stale: bool = False) -> "Agenda":
        left = tuple(each for each in self.jobs if each != job)
        return Agenda(left, None if stale and self.covered == job.revision else self.covered)
