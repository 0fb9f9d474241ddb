"""`impanel.review()`."""

import asyncio
import os
from collections.abc import Callable, Coroutine, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any, TypeVar

from impanel.change import read_change
from impanel.config import JuryConfig, MergeBase, Settings, detected_config, load_settings
from impanel.domain.errors import InputError
from impanel.domain.events import Notice, Observer, ignore
from impanel.domain.review import Review
from impanel.git import Repository
from impanel.governance import IntentRecord, SafetyProfile
from impanel.jurors.detection import detect
from impanel.jury.spans import span
from impanel.pipeline.options import RunOptions
from impanel.pipeline.reading import noted, own_files
from impanel.pipeline.resolve import merge_base_of, resolve
from impanel.pipeline.review import close_run, conduct
from impanel.tools import Tool

T = TypeVar("T")


@span("impanel review")
def review(
    folder: str | Path = ".",
    *,
    base: str | None = None,
    staged: bool = False,
    commit: str | None = None,
    commits: str | None = None,
    diff: str | bytes | Path | None = None,
    pr: int | str | None = None,
    issue: int | str | None = None,
    repo: str | None = None,
    post: bool = False,
    config: str | Path | JuryConfig | None = None,
    overrides: Mapping[str, object] | None = None,
    ci: bool = False,
    profile: SafetyProfile | str | Path | None = None,
    intent: IntentRecord | str | Path | None = None,
    tools: Sequence[Tool] = (),
    max_cost: Decimal | float | None = None,
    mock: bool = False,
    cache: bool = False,
    cache_dir: str | Path | None = None,
    observe: Observer = ignore,
) -> Review:
    """Put a change before the jury, as `impanel review` does in `folder`.

    `diff` is the diff's text, or the `Path` of a file. `overrides` holds keys of the [jury]
    table, such as `{"rounds": 1, "ci.fail_on": ["critical"]}`. Input or settings that cannot be
    used raise `ImpanelError`; a juror that fails shows in `Review.outcome` instead.
    `pr` and `issue` are a number or an address; `post` writes the summary and inline comments.
    """
    folder = Path(folder)
    given = config if isinstance(config, JuryConfig) else None

    def load(merge_base: MergeBase | None) -> Settings:
        settings = load_settings(
            folder,
            named=Path(config).absolute() if isinstance(config, str | Path) else None,
            base=merge_base,
            needs_agents=given is None,
        )
        for warning in settings.warnings:
            observe(Notice(warning, warning=True))
        if given is None:
            return settings
        project_safety = given.safety or settings.project_safety
        return replace(settings, config=given, path=None, project_safety=project_safety)

    options = RunOptions(
        ci=ci,
        overrides=overrides or {},
        profile=profile,
        intent=intent,
        tools=tools,
        max_cost=None if max_cost is None else Decimal(str(max_cost)),
        mock=mock,
        cache=cache,
        cache_dir=Path(cache_dir) if cache_dir else None,
    )

    def announce(_: Settings) -> JuryConfig:
        seated = detect(os.environ)
        for found in seated:
            observe(Notice(f"Seated {found}"))
        return detected_config([found.spec for found in seated])

    if pr is not None or issue is not None:
        if any((base, staged, commit, commits, diff)) or None not in (pr, issue):
            raise InputError("name one thing to review: a change, `pr` or `issue`")
        return _on_forge(folder, pr, issue, repo, post, load, announce, options, observe)
    if repo or post:
        raise InputError("`repo` and `post` go with `pr` or `issue`")
    data = diff.encode(errors="replace") if isinstance(diff, str) else diff
    change = read_change(
        folder,
        base=base,
        staged=staged,
        commit=commit,
        commits=commits,
        diff=data,
        ci=ci,
        outputs=own_files(options),
    )
    settings = noted(load(merge_base_of(change) if ci else None), change)
    result = _run(conduct(change, resolve(change, settings, options, announce), observe))
    close_run(result, options)
    return result


def _on_forge(
    folder: Path,
    pr: int | str | None,
    issue: int | str | None,
    repo: str | None,
    post: bool,
    load: Callable[[MergeBase | None], Settings],
    detect: Callable[[Settings], JuryConfig],
    options: RunOptions,
    observe: Observer,
) -> Review:
    from impanel.forges import locate
    from impanel.pulls.issue import review_issue
    from impanel.pulls.options import Errand
    from impanel.pulls.plan import PostOptions
    from impanel.pulls.review import review_pull

    checkout = Repository.containing(folder)
    errand = Errand(
        load=load,
        detect=detect,
        options=options,
        posting=PostOptions(summary=post, inline=post),
        checkout=checkout,
        observe=observe,
        run=_run,
    )
    forge, number = locate(issue if pr is None else pr, repo, checkout=checkout, issue=pr is None)
    with forge:
        delivery = (review_issue if pr is None else review_pull)(forge, number, errand)
    if delivery.failure:
        raise delivery.failure  # the run stays open, so the same call posts it at no cost
    return delivery.review


def _run(work: Coroutine[Any, Any, T]) -> T:
    if not _in_event_loop():
        # Unlike `asyncio.run`, this leaves the host's current event loop as it is.
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
            return runner.run(work)
    with ThreadPoolExecutor(1) as thread:  # as in a notebook
        return thread.submit(copy_context().run, asyncio.run, work).result()


def _in_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
