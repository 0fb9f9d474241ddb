"""How work on a forge is to be done, whether a command or a fleet's worker asks for it."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from impanel.config import JuryConfig, MergeBase, Settings
from impanel.domain.calls import CallRecord, Phase
from impanel.domain.errors import ExitCode
from impanel.domain.events import CallEnded, CallStarted, Event, Notice, Observer, Seated, ignore
from impanel.domain.findings import Severity
from impanel.domain.review import Review
from impanel.forges import Forge, ForgeError
from impanel.forges.model import Item
from impanel.git import Repository
from impanel.governance import Candidate
from impanel.pipeline.options import RunOptions
from impanel.pulls.intent import intent_candidates
from impanel.pulls.plan import PostOptions, PostPlan
from impanel.pulls.posting import show_progress

_STAGES = {
    Phase.REVIEW: "The jurors are reviewing, each alone.",
    Phase.DEBATE: "The jurors are debating their findings.",
    Phase.VERIFY: "The findings are being verified against the code.",
    Phase.VERDICT: "The chair is writing the verdict.",
}


@dataclass(frozen=True, kw_only=True)
class Errand:
    load: Callable[[MergeBase | None], Settings]
    detect: Callable[[Settings], JuryConfig]  # seats a panel where no file does
    options: RunOptions = field(default_factory=RunOptions)
    posting: PostOptions = field(default_factory=PostOptions)
    incremental: bool = False
    queued_commit: str = ""  # a merge queue's, which gets the pull request's verdict
    checkout: Repository | None = None
    clones: Path | None = None  # where to clone without a checkout; by default, the cache
    observe: Observer = ignore
    # For a terminal: its live view, its printing of the report, and its way to run the jury.
    watch: Callable[[JuryConfig], AbstractContextManager[Observer]] | None = None
    show: Callable[[Review, JuryConfig], None] = lambda review, config: None
    run: Callable[[Coroutine[Any, Any, Any]], Any] = asyncio.run

    def warn(self, text: str) -> None:
        self.observe(Notice(text, warning=True))

    def watching(self, config: JuryConfig) -> AbstractContextManager[Observer]:
        return self.watch(config) if self.watch else nullcontext(self.observe)

    def posting_under(self, config: JuryConfig) -> PostOptions:
        return replace(
            self.posting,
            min_severity=Severity.read(config.post.min_severity),
            max_comments=config.post.max_comments,
            attribution=self.posting.attribution and config.output.attribution,
        )


@dataclass(frozen=True)
class Delivery:
    """A review, and what became of posting it. Under `dry_run` the plan was not carried out."""

    review: Review
    plan: PostPlan = field(default_factory=PostPlan)
    failure: ForgeError | None = None

    @property
    def exit_code(self) -> ExitCode:
        return self.review.outcome.exit_code or (ExitCode.USAGE if self.failure else ExitCode.OK)


@dataclass
class Tab:
    """What a run has paid so far."""

    run: str = ""
    calls: list[CallRecord] = field(default_factory=list)

    def before(self, observe: Observer) -> Observer:
        def note(event: Event) -> None:
            if isinstance(event, Seated):
                self.run = event.run_id
            elif isinstance(event, CallEnded):
                self.calls.append(event.call)
            observe(event)

        return note


def candidates_for(
    forge: Forge, item: Item, settings: Settings, errand: Errand, note: Callable[[str], None]
) -> list[Candidate]:
    """Without a policy, a link that cannot be read changes nothing and is worth no note."""
    if errand.options.intent is not None:
        return []
    return intent_candidates(forge, item, note if settings.intent_policy.source else lambda _: None)


@contextmanager
def with_progress(
    forge: Forge, item: Item, posting: PostOptions, observe: Observer
) -> Iterator[Observer]:
    """Also say each new phase in the summary, from a thread, so that no juror waits for it."""
    told: set[Phase] = set()

    def tell(words: str) -> None:
        with suppress(ForgeError):  # the verdict's own posting reports a forge that is down
            show_progress(forge, item, words)

    def observe_and_tell(event: Event) -> None:
        observe(event)
        if isinstance(event, CallStarted) and event.phase in _STAGES.keys() - told:
            told.add(event.phase)
            teller.submit(tell, _STAGES[event.phase])

    with ThreadPoolExecutor(1) as teller:
        yield observe_and_tell if posting.progress and not posting.dry_run else observe
