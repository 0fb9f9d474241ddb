"""A maintainer's question about a pull request, answered by one juror with the read tools."""

from dataclasses import replace

from impanel.domain.calls import CallFailure, without_reasoning
from impanel.domain.errors import IncompleteError
from impanel.domain.events import Observer, warner
from impanel.domain.phases import Phase
from impanel.forges.base import find_posted
from impanel.journal import RunRow, digest
from impanel.jurors.threads import abandonable, shielded
from impanel.jury.answers import Unreadable
from impanel.jury.requests import joined, section
from impanel.jury.session import Session
from impanel.pipeline.inputs import ReviewInput
from impanel.pipeline.options import RunOptions, SettingsSource
from impanel.pipeline.session import open_session
from impanel.pulls import comments
from impanel.pulls.load import load_pull
from impanel.pulls.plan import PostPlan
from impanel.pulls.posting import apply_plan, check_may_comment, show_spend
from impanel.pulls.target import ForgeTarget

_MOST_PATHS = 300


async def ask_about(
    target: ForgeTarget,
    question: str,
    options: RunOptions,
    source: SettingsSource,
    observe: Observer,
) -> str:
    """Answer a question, in Markdown. The same question about the same head is answered once."""
    # With `cache`, an answer that could not be posted is not paid for again.
    options = replace(options, cache=True)
    loaded = await abandonable(load_pull, target, options, source, observe, needs_panel=True)
    forge, pull, own, posts = target.forge, loaded.pull, loaded.own, target.posting.summary
    key = digest(pull.head, question)[:16]
    if earlier := find_posted(own.comments, comments.answer_marker(key)):
        return comments.visible(earlier.body)
    if posts:
        await shielded(check_may_comment, forge, pull, own)
    resolved = loaded.resolved.without_size_limit()
    inputs = ReviewInput(loaded.change, resolved)
    row = RunRow.new(key, f"{loaded.change.subject.label}, a question", None)
    async with open_session(row, resolved, observe, inputs) as session:
        try:
            juror, text = await _answer(session, inputs, question, resolved.config.chair)
        finally:
            if posts and any(call.usage.usd for call in session.caller.calls):
                await shielded(show_spend, forge, pull, session.run.id, session.caller.calls)
    body = comments.answer(key, question, juror, text, pull.head)
    if posts:
        await shielded(apply_plan, forge, pull, own, PostPlan(comments=(body,)), warner(observe))
    return comments.visible(body)


async def _answer(
    session: Session, inputs: ReviewInput, question: str, chair: str
) -> tuple[str, str]:
    """Ask each juror, the chair first, until one answers. Returns its name and its text."""
    unseen = [file.path for shard in inputs.shards[1:] for file in shard.files][:_MOST_PATHS]
    shown = joined(
        section("The change:", "DIFF", inputs.shards[0].text if inputs.shards else ""),
        section("Also changed, but too much to show:", "PATHS", "\n".join(unseen)),
        section("The question:", "QUESTION", inputs.clean(question)),
    )
    request, caller, failures = session.prompts.request(Phase.ASK, shown, {}), session.caller, []
    for member in sorted(session.members, key=lambda it: it.name != chair):
        try:
            text = await caller.ask(member, request, _not_empty, caller.phase_deadline())
        except CallFailure as failure:
            failures.append(f"{member.name}: {failure}")
        else:
            session.run.end("answered", finished=True)
            return member.name, inputs.clean(text)
    raise IncompleteError(f"no model answered: {'; '.join(failures) or 'none is seated'}")


def _not_empty(text: str) -> str:
    if not (answer := without_reasoning(text).strip()):
        raise Unreadable("it is empty")
    return answer
