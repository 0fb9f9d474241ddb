"""Whole reviews, against jurors that fail in every way at every step."""

import asyncio
import json
import re
from dataclasses import dataclass, replace
from decimal import Decimal

from hypothesis import given, settings
from hypothesis import strategies as st

from impanel.change import Shard, parse_diff
from impanel.config import AgentSpec, JuryConfig
from impanel.domain.calls import Answer, CallFailure, FailureKind, ToolCall
from impanel.domain.events import ignore
from impanel.domain.phases import Phase
from impanel.domain.review import Seat, Verdict
from impanel.gate import Rules
from impanel.journal import Caps, Run, RunRow
from impanel.jury.caller import ModelCaller
from impanel.jury.citing import CitedCode
from impanel.jury.code import Code
from impanel.jury.deliberation import deliberate
from impanel.jury.depth import auto_depth
from impanel.jury.member import Member
from impanel.jury.requests import PromptBuilder
from impanel.jury.review import ShardInput
from impanel.jury.session import Session
from impanel.jury.verdict import decide
from impanel.tools import Toolbox

FILES = parse_diff(b"--- a/a.py\n+++ b/a.py\n@@ -0,0 +1 @@\n+wipe(everything)\n")
CRITICAL = {"severity": "critical", "file": "a.py", "quote": "wipe(everything)", "claim": "Wipes"}
FAULTS = {
    **{kind.value: CallFailure("down", kind) for kind in FailureKind},
    "timeout": TimeoutError(),
    "prose": Answer("All good, ship it."),
    "empty": Answer(""),
    "other ids": Answer('{"verdicts": [{"id": "F77", "status": "unsupported"}], "votes": []}'),
    "endless tools": Answer("", tool_calls=(ToolCall("shell", {}),)),
}
faults = st.sampled_from([None, None, None, *FAULTS])


@dataclass
class Actor:
    seat: Seat
    notices: bool
    faults: dict
    stance: str
    status: str
    provider: str = "script"
    concurrency: int = 4

    def worst_case(self, request):
        return Decimal(0)

    async def ask(self, request, run_tool):
        if fault := FAULTS.get(self.faults.get(request.phase)):
            if isinstance(fault, Exception):
                raise fault
            return fault
        ids = re.findall(r"\[(F\d+)\]", request.material)
        said = {
            "findings": [CRITICAL] if self.notices else [],
            "votes": [{"id": id, "stance": self.stance} for id in ids],
            "verdicts": [{"id": id, "status": self.status} for id in ids],
            "verdict": "APPROVE",
        }
        return Answer(json.dumps(said))


def panels(faults, stances, statuses):
    phases = st.fixed_dictionaries(dict.fromkeys(list(Phase)[:4], faults))
    parts = st.tuples(st.booleans(), phases, st.sampled_from(stances), st.sampled_from(statuses))
    return st.lists(parts, min_size=1, max_size=4).map(
        lambda drawn: [Actor(Seat(f"j{n}", "local"), *part) for n, part in enumerate(drawn)]
    )


configs = st.builds(
    JuryConfig,
    rounds=st.integers(1, 3),
    early_stop=st.booleans(),
    verify=st.booleans(),
    decision=st.sampled_from(["chair", "vote"]),
    chair=st.sampled_from(["j0", "rotate"]),
)


def outcome(actors, config):
    specs = [AgentSpec(actor.seat.name, "local") for actor in actors]
    config = replace(config, agents=specs)
    members = [
        Member(s, a, Toolbox(s.name, Rules(), ())) for s, a in zip(specs, actors, strict=True)
    ]

    async def hear():
        caller = ModelCaller(config, Run(RunRow.new("", "", None), print), Caps(), ignore, None)
        session = Session(config, caller, tuple(members), PromptBuilder(), CitedCode(Code(FILES)))
        return await deliberate(session, [ShardInput(Shard.of(FILES))])

    result = asyncio.run(hear())
    return decide(result.verdict, result.cases, result.shortfalls, ci=True)


@settings(max_examples=400)
@given(panels(faults, ["agree", "unsure"], ["verified", "needs_human_decision"]), configs)
def test_no_mix_of_failures_lets_a_critical_finding_pass(actors, config):
    result = outcome(actors, config)
    reviewed = [actor for actor in actors if not actor.faults[Phase.REVIEW]]
    if any(actor.notices for actor in reviewed) or 2 * len(reviewed) <= len(actors):
        assert result.exit_code in (1, 3)
        assert result.verdict is not Verdict.APPROVE
    else:
        assert (result.exit_code, result.verdict) == (0, Verdict.APPROVE)


@settings(max_examples=150)
@given(
    panels(st.none(), ["agree", "disagree"], ["verified", "unsupported"]),
    configs,
    st.sampled_from(["low", "medium", "high"]),
)
def test_auto_depth_never_turns_a_block_into_a_pass(actors, config, risk):
    assert outcome(actors, auto_depth(config, risk)).exit_code >= outcome(actors, config).exit_code
