"""Asking a verifier whether the patch so far has mended a finding."""

from dataclasses import replace

from impanel.change.comparing import compare
from impanel.domain.findings import Case, Ruling
from impanel.domain.review import ToolDecision
from impanel.domain.text import shortened
from impanel.fix.plan import Plan
from impanel.fix.records import describe_patch
from impanel.git import Tree
from impanel.governance import Role
from impanel.jury.requests import section
from impanel.jury.session import Session
from impanel.jury.verify import verify
from impanel.pipeline.inputs import ReviewInput
from impanel.tools import Toolbox

_LONGEST_PATCH = 40_000  # characters
_PATCHED = (
    "The finding is older than this patch, which is now applied (tree {tree}) and may have moved "
    "its lines. Rule on the patched code: it is unsupported only if it is mended at every place."
)


async def recheck(
    plan: Plan, session: Session, tree: Tree, case: Case, fixer: str
) -> tuple[Ruling | None, list[ToolDecision]]:
    """The ruling, if a verifier answered, and its tool calls. The fixer is asked last of all."""
    base = plan.change.base or plan.tree
    change = replace(plan.change, files=compare(base, tree), base=base, head=tree)
    resolved = plan.terms_for(change)
    inputs, rules = ReviewInput(change, resolved), resolved.governance.rules(Role.JUROR)
    tools = inputs.tools()
    members = [replace(it, toolbox=Toolbox(it.name, rules, tools)) for it in session.members]
    # With the fixer's caller, so that one budget holds for both.
    own = Session(session.config, session.caller, tuple(members), session.prompts, inputs.cited)
    patch = shortened(describe_patch(plan.tree, tree).text, _LONGEST_PATCH)
    beside = section(_PATCHED.format(tree=tree.id[:12]), "DIFF", patch)
    # An analyser was sure of the reviewed code only, so its finding needs a verifier too.
    case = replace(case, representative=replace(case.representative, heuristic=case.from_analyser))
    others = [it for it in members if it.name != fixer]
    itself = [it for it in members if it.name == fixer]
    (ruled,) = (await verify(own, others or itself, itself if others else (), [case], beside)).cases
    return ruled.ruling, own.tool_decisions()
