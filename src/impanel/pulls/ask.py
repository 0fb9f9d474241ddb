"""A maintainer's question about a pull request, answered by one juror with the read tools."""

from dataclasses import replace

from impanel.domain.calls import CallFailure, Phase, without_reasoning
from impanel.domain.errors import IncompleteError
from impanel.domain.events import Observer
from impanel.forges import Forge
from impanel.forges.base import find_posted
from impanel.journal import RunRow, digest
from impanel.jury import Unreadable
from impanel.jury.requests import joined, prompt, section
from impanel.pipeline.inputs import ReviewInput
from impanel.pipeline.session import journaled, sit
from impanel.pulls import comments
from impanel.pulls.load import LoadedPull, load_pull
from impanel.pulls.options import Errand, Tab
from impanel.pulls.plan import PostPlan
from impanel.pulls.posting import apply_plan, check_may_comment, show_spend
from impanel.pulls.recheck import of_any_size

_MOST_PATHS = 300


def ask_about(forge: Forge, number: int, question: str, errand: Errand) -> str:
    """The answer as Markdown. The same question about the same head is answered once."""
    docket, posts = load_pull(forge, number, errand, needs_panel=True), errand.posting.summary
    pull, key = docket.pull, digest(docket.pull.head, question)[:16]
    if earlier := find_posted(docket.board.comments, comments.answer_marker(key)):
        return comments.visible(earlier.body)
    if posts:
        check_may_comment(forge, pull, docket.board)
    tab = Tab()
    try:
        juror, text = errand.run(_answer(docket, key, question, tab, tab.before(errand.observe)))
    finally:
        if posts and any(call.usage.usd for call in tab.calls):
            show_spend(forge, pull, tab.run, tab.calls)
    body = comments.answer(key, question, juror, text, pull.head)
    if posts:
        apply_plan(forge, pull, docket.board, PostPlan(comments=(body,)), errand.warn)
    return comments.visible(body)


async def _answer(
    docket: LoadedPull, key: str, question: str, tab: Tab, observe: Observer
) -> tuple[str, str]:
    terms, subject = of_any_size(docket.terms), docket.change.subject
    material = ReviewInput(docket.change, terms)
    unseen = [file.path for shard in material.shards[1:] for file in shard.files][:_MOST_PATHS]
    shown = joined(
        section("The change:", "DIFF", material.shards[0].text if material.shards else ""),
        section("Also changed, but too much to show:", "PATHS", "\n".join(unseen)),
        section("The question:", "QUESTION", material.clean(question)),
    )
    request = material.briefing.request(Phase.REVIEW, shown)
    request = replace(request, phase=Phase.ASK, instruction=prompt(Phase.ASK), schema={})
    new = RunRow.new(key, f"{subject.label}, a question", None)
    failures = []
    # With `cache`, an answer that could not be posted is not paid for again.
    with journaled(new, replace(terms.options, cache=True), observe) as run:
        tab.run = run.id
        async with sit(terms, run, observe, material.tools(), subject.head_tree) as sitting:
            clerk = sitting.clerk
            for member in sorted(sitting.members, key=lambda it: it.name != terms.config.chair):
                try:
                    text = await clerk.ask(member, request, _not_empty, clerk.phase_deadline())
                except CallFailure as failure:
                    failures.append(f"{member.name}: {failure}")
                else:
                    run.end("answered", finished=True)
                    return member.name, material.clean(text)
    raise IncompleteError(f"no model answered: {'; '.join(failures) or 'none is seated'}")


def _not_empty(text: str) -> str:
    if not (answer := without_reasoning(text).strip()):
        raise Unreadable("it is empty")
    return answer
