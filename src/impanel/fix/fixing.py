"""Running a fix: its steps, the jury's review of the patch, and what the policy allows."""

import asyncio
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from impanel.change import Change
from impanel.change.comparing import compare
from impanel.domain.calls import Usage
from impanel.domain.diff import CoverageStatus
from impanel.domain.events import Notice, Observer, ignore
from impanel.domain.review import Review, Subject
from impanel.fix.attempts import StepRunner
from impanel.fix.delivery import deliver
from impanel.fix.evidence import Destination, Evidence, Outcome, Step
from impanel.fix.plan import Plan
from impanel.fix.records import EVIDENCE, describe_patch, predecessor, save_fix, trees_of
from impanel.fix.results import CHECK
from impanel.fix.workspace import Workspace
from impanel.forges import Forge
from impanel.git.refs import current_branch, is_ancestor
from impanel.governance import Governance, Role
from impanel.journal import Journal, Run, RunRow, digest
from impanel.journal.journal import FIX_LABEL
from impanel.jurors import warm_up, warmed_up
from impanel.jury.caller import identity
from impanel.jury.spans import span
from impanel.pipeline.inputs import ReviewInput
from impanel.pipeline.review import review_in
from impanel.pipeline.session import open_session, start_run
from impanel.proofs.placing import TestFile
from impanel.tools.copies import sweep

BRANCH_PREFIX = "impanel/"


async def fix(
    plan: Plan, journal: Journal, observe: Observer = ignore, forge: Forge | None = None
) -> Evidence:
    """Run a fix as far as is allowed without a person. Then it waits for `approve`.

    The same call resumes a fix that was cut short or is waiting, and repeats no answered call.
    `forge` is found from the repository's remotes unless it is given.
    """
    for warning in plan.terms.warnings:
        observe(Notice(warning, warning=True))
    new = RunRow.new(_key(plan), FIX_LABEL + plan.review.run_id, plan.review.subject.root)
    # Part of a fix may have been delivered. The rest is a new run, with that one's answers.
    earlier = predecessor(journal, new)
    options = replace(plan.terms.options, cache=True) if earlier else plan.terms.options
    with span("fix"), start_run(new, options, observe) as run:
        if run.resumed:
            observe(Notice(f"Resuming fix {run.id}: answered calls are not asked again."))
        evidence = journal.get(run.id, EVIDENCE, Evidence)
        # A patch that a person may have been shown is never replaced.
        if evidence is None or not evidence.is_cleared:
            if earlier:
                journal.copy_records(earlier, run.id, CHECK)
            evidence = save_fix(journal, await _make_patch(plan, run, journal, observe))
    if evidence.outcome is Outcome.UNDELIVERED:
        return save_fix(journal, await asyncio.to_thread(deliver, evidence, forge))
    return evidence


def _key(plan: Plan) -> str:
    """The key of a fix's run. It leaves out the cost limits, so that raising one resumes it."""
    config, governance = plan.terms.config, plan.terms.governance
    uncapped = governance.profile.model_copy(
        update={"max_cost_per_plan": None, "max_total_cost": None}
    )
    return digest(
        (plan.review.run_id, plan.cases, [identity(agent) for agent in config.enabled_agents]),
        (replace(governance, profile=uncapped).config_hash, governance.record().intent),
        (config.checks, plan.sandbox and plan.sandbox.name, plan.fixers, plan.branch, plan.repo),
        *filter(None, (plan.proof_sandbox and config.proof, plan.with_tests)),
    )


async def _make_patch(plan: Plan, run: Run, journal: Journal, observe: Observer) -> Evidence:
    governance = plan.terms.governance
    evidence = Evidence(
        run.id,
        plan.review.run_id,
        plan.review.subject,
        datetime.fromtimestamp(run.row.started, UTC).isoformat(timespec="seconds"),
        Outcome.NOT_FIXED if plan.cases else Outcome.NOTHING_TO_FIX,
        steps=tuple(Step(case.id, case.representative) for case in plan.cases),
        required_checks=tuple(governance.policy.required_checks),
        sandbox=plan.sandbox.name if plan.sandbox else None,
        governance=governance.record(),
        notes=tuple(plan.terms.settings.notes),
        review_incomplete=not plan.review.outcome.complete,
    )
    if evidence.review_incomplete:
        evidence = _with_note(evidence, "The review is incomplete, so it may have missed defects.")
    if not plan.cases:
        return evidence
    if undefined := [it for it in evidence.required_checks if it not in plan.terms.config.checks]:
        return _with_note(
            evidence,
            f"No model was asked, since no patch could pass: the policy requires "
            f"{', '.join(undefined)}, which [checks] in jury.toml does not define.",
        )
    evidence = await _run_steps(evidence, plan, run, observe)
    if evidence.patch is None:
        return evidence
    run.row = journal.find(run.id)  # so that the jury's budget counts what the fixer spent
    return _decide(await _review_patch(evidence, plan, run, observe), plan)


async def _run_steps(evidence: Evidence, plan: Plan, run: Run, observe: Observer) -> Evidence:
    warm_up(plan.terms.config.enabled_agents)
    sweep()
    workspace, inputs = Workspace(plan, run), ReviewInput(plan.change, plan.terms)
    try:
        async with open_session(
            run, plan.terms, observe, inputs, tools=workspace.tools(), role=Role.FIXER
        ) as session:
            runner = StepRunner(plan, workspace, session, inputs)
            await warmed_up()
            evidence = replace(evidence, steps=tuple([await runner.run(it) for it in plan.cases]))
            if workspace.edited and not runner.has_failed_edits:
                evidence = await _finish_patch(evidence, plan, workspace, runner)
    finally:
        workspace.close()
    governance, own_calls = workspace.governance, evidence.governance.tool_calls
    tool_calls = (*session.tool_decisions(), *runner.verifiers_tool_calls, *own_calls)
    evidence = replace(
        _with_note(evidence, session.caller.stopped or ""),
        required_checks=tuple(governance.policy.required_checks),
        cost=sum((call.usage for call in session.caller.calls), Usage()),
        governance=governance.record(tool_calls),
    )
    if runner.has_failed_edits:
        return _with_note(evidence, "There is no patch: a step failed without a checkpoint.")
    return evidence


async def _finish_patch(
    evidence: Evidence, plan: Plan, workspace: Workspace, runner: StepRunner
) -> Evidence:
    """Add the tests if they were asked for, and record the whole patch with its checks."""
    if plan.with_tests:
        evidence = _with_tests(evidence, plan, workspace)
    patch = describe_patch(plan.tree, workspace.worktree.tree)
    evidence = replace(evidence, patch=patch, checks=await runner.checks())
    before = [
        await asyncio.to_thread(workspace.check, check.name, plan.tree)
        for check in evidence.failing_checks
    ]
    evidence = replace(evidence, failed_before=tuple(it for it in before if not it.passed))
    unchecked = "" if plan.sandbox else f"The patch is unchecked, as there is {plan.no_sandbox}."
    return _with_note(evidence, unchecked)


def _with_tests(evidence: Evidence, plan: Plan, workspace: Workspace) -> Evidence:
    fixed = {step.id: step for step in evidence.fixed if step.proof}
    if not fixed:
        return _with_note(evidence, "No test was added: no fixed finding has a proof.")
    passing = [it.id for it in fixed.values() if it.proof and it.proof.passed]
    files, calls = workspace.add_tests([case for case in plan.cases if case.id in passing])
    for case_id, step in fixed.items():
        if isinstance(file := files.get(case_id, "it was not seen to pass."), TestFile):
            fixed[case_id] = replace(step, test=file.path)
        else:
            evidence = _with_note(evidence, f"The test of {case_id} is not in the patch: {file}")
    return replace(
        evidence,
        steps=tuple(fixed.get(step.id, step) for step in evidence.steps),
        lacks_tests=not all(step.test for step in fixed.values()),
        governance=replace(evidence.governance, tool_calls=tuple(calls)),
    )


async def _review_patch(evidence: Evidence, plan: Plan, run: Run, observe: Observer) -> Evidence:
    base, head = trees_of(evidence)
    claims = "\n".join(f"- {step.finding.claim}" for step in evidence.fixed)
    subject = Subject("the patch", "A model's fix", root=evidence.subject.root, head_tree=head.id)
    change = Change(subject, compare(base, head), f"It is meant to mend:\n{claims}", base, head)
    resolved = plan.terms_for(change)
    inputs = ReviewInput(change, resolved)
    async with open_session(run, resolved, observe, inputs, idle=not inputs.files) as session:
        jury = await review_in(session, inputs, resolved)
    calls = (*evidence.governance.tool_calls, *jury.governance.tool_calls)
    return replace(
        evidence,
        jury=jury,
        cost=sum((call.usage for call in jury.calls), evidence.cost),
        governance=replace(evidence.governance, tool_calls=calls),
    )


def _decide(evidence: Evidence, plan: Plan) -> Evidence:
    assert evidence.patch and evidence.jury
    if stop := _rejection(evidence.jury):
        return replace(evidence, outcome=stop)
    parent = _parent(plan)
    branch = plan.branch or f"{BRANCH_PREFIX}fix-{evidence.run_id}"
    granted = grant(
        plan.governance(evidence.patch.paths),
        branch,
        checked=not (evidence.unchecked or evidence.failing_checks),
        whole=evidence.fixed == evidence.steps,
        proved=not evidence.unproved,
    )
    evidence = _with_note(evidence, granted.reason)
    if not granted.branch:
        return replace(evidence, outcome=Outcome.PROPOSED)
    here = current_branch(plan.tree.repository)
    return replace(
        evidence,
        outcome=Outcome.WAITING if granted.needs_approval else Outcome.UNDELIVERED,
        destination=Destination(
            branch, granted.needs_approval, granted.auto_merge, parent, here, plan.repo
        ),
    )


def _rejection(jury: Review) -> Outcome | None:
    if any(case.blocks for case in jury.cases):
        return Outcome.BLOCKED
    all_read = all(entry.status is CoverageStatus.REVIEWED for entry in jury.coverage)
    return None if jury.outcome.complete and all_read else Outcome.UNREVIEWED


def _parent(plan: Plan) -> str | None:
    subject, repository = plan.review.subject, plan.tree.repository
    head, base = repository.find_commit("HEAD"), subject.base_commit
    is_on_head = head and (base is None or is_ancestor(repository, base, head))
    return subject.head_commit or (head if is_on_head else base)


def _with_note(evidence: Evidence, note: str) -> Evidence:
    return replace(evidence, notes=(*evidence.notes, note)) if note else evidence


@dataclass(frozen=True, slots=True)
class Grant:
    branch: bool = False
    needs_approval: bool = False
    auto_merge: bool = False
    reason: str = ""  # why it goes no further than it does


def grant(
    governance: Governance, branch: str, *, checked: bool, whole: bool, proved: bool = True
) -> Grant:
    """How far a patch may go.

    `checked`: checks could be run, and none fails. `whole`: every step was fixed. `proved`: every
    fixed step that has a proof passes it.
    """
    policy = governance.policy
    if policy.autonomy not in ("supervised", "bounded"):
        because = f" ({governance.decision.fallback})" if governance.decision.fallback else ""
        return Grant(reason=f"The policy only lets a patch be proposed{because}.")
    if policy.write_scope not in ("feature_branch", "any_branch"):
        return Grant(reason="The policy's write_scope lets no branch be written.")
    if policy.write_scope != "any_branch" and not branch.startswith(BRANCH_PREFIX):
        return Grant(reason=f"The policy's write_scope allows only branches {BRANCH_PREFIX}….")
    if policy.required_checks and not checked:
        return Grant(reason="A patch whose required checks have not passed is only proposed.")
    if policy.human_approval_required or governance.profile.require_human_approval:
        return Grant(branch=True, needs_approval=True)
    if policy.autonomy != "bounded" or not policy.auto_merge_allowed:
        return Grant(branch=True)
    if not (checked and whole):
        lack = "not every finding was fixed" if checked else "the patch is unchecked"
        return Grant(branch=True, reason=f"No auto-merge: {lack}.")
    if not proved:
        return Grant(branch=True, reason="No auto-merge: a finding's test was not seen to pass.")
    return Grant(branch=True, auto_merge=True)
