"""Making a juror from an agent's settings."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal

from impanel.config import AgentSpec, VendorKind
from impanel.domain.calls import Answer, CallFailure, FailureKind, Request
from impanel.domain.review import Seat
from impanel.jurors import api
from impanel.jurors.command import CommandJuror, without_bypass_flags
from impanel.jurors.juror import Juror, RunTool
from impanel.jurors.prices import Tokens


def warm_up(specs: Iterable[AgentSpec]) -> None:
    """Start to import the seated providers' libraries in a thread, and return at once."""
    for spec in specs:
        if spec.kind in (VendorKind.HOSTED_API, VendorKind.COMPATIBLE, VendorKind.EMBEDDED):
            api.start_loading(spec)


def make_juror(
    spec: AgentSpec,
    env: Mapping[str, str],
    *,
    allow_unsafe: bool = False,
    warn: Callable[[str], None] = lambda message: None,
    confirm: Callable[[str], bool] = lambda question: False,
) -> Juror:
    """Make the juror for `spec`. One that cannot work fails each call with the reason.

    `confirm` is asked before a model is downloaded, which happens before any timeout starts.
    """
    try:
        match spec.kind:
            case VendorKind.HOSTED_API | VendorKind.COMPATIBLE:
                return api.ApiJuror(spec, env, warn)
            case VendorKind.COMMAND:
                return CommandJuror(spec if allow_unsafe else without_bypass_flags(spec, warn), env)
            case VendorKind.EMBEDDED:
                from impanel.jurors.embedded import EmbeddedJuror

                return EmbeddedJuror(spec, env, warn, confirm)
            case VendorKind.AGENT_CLI:
                from impanel.jurors.agents import make_agent_juror

                return make_agent_juror(spec, env, allow_unsafe, warn)
            case VendorKind.ANALYSER:
                raise ValueError(f"{spec.name} is an analyser, which answers no prompts")
    except CallFailure as failure:
        seat = Seat(spec.name, spec.vendor, spec.effective_model or "")
        return UnavailableJuror(seat, str(failure))


@dataclass(frozen=True, slots=True)
class UnavailableJuror:
    """A juror that fails every call, so that it counts as failed rather than as not configured."""

    seat: Seat
    reason: str
    provider: str = "absent"
    concurrency: int = 1
    takes_tools: bool = False

    def price(self, tokens: Tokens) -> Decimal:
        return Decimal(0)

    def worst_case(self, request: Request) -> Decimal:
        return Decimal(0)

    async def ask(self, request: Request, run_tool: RunTool) -> Answer:
        raise CallFailure(self.reason, FailureKind.UNAVAILABLE)

    async def close(self) -> None:
        pass
