"""The user's signed-in agent CLIs as jurors, with their own tools off and ours behind the gate."""

from impanel.jurors.agents.juror import make_agent_juror, signed_in
from impanel.jurors.agents.program import SignIn

__all__ = ["SignIn", "make_agent_juror", "signed_in"]
