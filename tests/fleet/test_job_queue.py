from hypothesis import given
from hypothesis import strategies as st

from impanel.domain.foreign import ForgeKind
from impanel.fleet.messages import CommentCommand, Job, PullEvent, PullRef, PullSnapshot, Revision
from impanel.fleet.workflow import JobQueue
from impanel.pulls.commands import Command, Verb

PULL = PullRef(ForgeKind.GITEA, "acme/shop", 1)
PUSH = PullEvent(PULL)
OLD, NEW = Revision("a", "main"), Revision("b", "main")


def ordered(verb):
    return PullEvent(PULL, order=CommentCommand(1, "maintainer", Command(verb)))


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("abc")), min_size=1))
def test_whatever_the_events_say_one_review_is_planned_and_it_is_of_the_present(history):
    agenda = JobQueue()
    for said, present in history:
        agenda = agenda.after([PullEvent(PULL, said)], PullSnapshot(Revision(present, "main")))
        assert agenda.jobs == (Job(PULL, Revision(present, "main")),)


def test_a_new_target_is_reviewed_and_a_closing_cancels():
    agenda = JobQueue().after([PUSH], PullSnapshot(OLD))
    retargeted = Revision("a", "release")
    assert agenda.after([PUSH], PullSnapshot(retargeted)).jobs == (Job(PULL, retargeted),)
    assert agenda.after([PUSH], PullSnapshot(Revision("a", "main", is_open=False))).jobs == ()


def test_a_draft_waits_until_it_is_ready_or_someone_asks():
    draft = PullSnapshot(OLD, draft=True)
    agenda = JobQueue().after([PUSH], draft)
    assert agenda.jobs == ()
    assert agenda.after([PUSH], PullSnapshot(OLD)).jobs == (Job(PULL, OLD),)
    assert agenda.after([ordered(Verb.REVIEW)], draft).jobs[0].is_review


def test_a_review_is_planned_again_only_if_it_was_found_stale():
    agenda = JobQueue().after([PUSH], PullSnapshot(OLD))
    [job] = agenda.jobs
    assert agenda.without(job).after([PUSH], PullSnapshot(OLD)).jobs == ()
    assert agenda.without(job, stale=True).after([PUSH], PullSnapshot(OLD)).jobs == (job,)


def test_a_decision_is_tied_to_what_its_author_can_have_seen():
    override = ordered(Verb.OVERRIDE)
    assert JobQueue().after([PUSH, override], PullSnapshot(NEW)).jobs[1].revision == NEW
    assert JobQueue().after([override, PUSH], PullSnapshot(NEW)).jobs[1].revision is None
    waiting = JobQueue().after([override], PullSnapshot(OLD))
    assert waiting.after([PUSH], PullSnapshot(NEW)).jobs[0].revision == OLD
