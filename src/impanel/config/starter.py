"""The jury.toml that `impanel init` writes."""

from collections.abc import Mapping
from typing import Any

from impanel.config.model import AgentSpec, JuryConfig
from impanel.config.vendors import VendorKind
from impanel.config.writing import to_toml

PRESETS: Mapping[str, Mapping[str, Any]] = {
    "fast": {"rounds": 1, "verify": False},
    "balanced": {"rounds": 2, "early_stop": True},
    "thorough": {"rounds": 2},
    "offline": {"rounds": 1, "timeout": 1800},  # a model without a GPU is slow
}
UNMEASURED = (
    "The review quality of this open model is unmeasured. It needs `pip install 'impanel[local]'`\n"
    "and, for the proposed model, a download of about 19 GB, which impanel asks for first."
)
UNCONFINED = "A command juror is not confined: it can read and do whatever you can."
NO_MODEL = (
    "No model is seated yet. Each review seats those that are ready, and `--ci` exits 3 until\n"
    "one is. Set a vendor's API key: `impanel doctor` lists them."
)
ANALYSERS_ALONE = "The analysers review alone, as you chose, and `--ci` passes on their word."
_HEADING = "# impanel's settings. `impanel config show` prints them with the defaults filled in."
_COMMENTS = {
    "jury.detect": "also seat the models that are ready when a review starts",
    "jury.rounds": "1 is the review alone; each further round is a debate",
    "jury.chair": 'writes the summary: an agent\'s name, or "rotate"',
    "jury.verify": "check each finding against the code before it may block",
    "jury.early_stop": "debate only while jurors disagree",
    "jury.timeout": "seconds for one call",
    "jury.retries": "extra attempts after a transient failure",
    "jury.ci.fail_on": "severities that make `--ci` exit 1",
    "jury.context.mode": 'jurors may read the repository; "diff-only" sends the diff alone',
    "jury.proof.enabled": "a verifier proves findings with tests, which run in a sandbox",
    "jury.diff.chunk": "cut a large change into shards instead of refusing it",
}


def starter_text(config: JuryConfig, about: Mapping[str, str]) -> str:
    """The text of the file. `about` holds a comment for each agent, by name."""
    jury = {
        "detect": config.detect or None,
        "rounds": config.rounds,
        "chair": config.chair,
        "verify": config.verify,
        "early_stop": config.early_stop,
        "timeout": config.timeout,
        "retries": config.retries,
        "ci": {"fail_on": config.ci.fail_on},
        "context": {"mode": config.context.mode},
        "diff": {"chunk": config.diff.chunk},
        "proof": {"enabled": config.proof.enabled},
    }
    if config.chair in (agent.name for agent in config.agents if not agent.is_model):
        del jury["chair"]  # so that a model which is added later takes it
    heading = "\n".join([_HEADING, *map(_comment, cautions(config))])
    agents = [_agent(agent, about.get(agent.name, "")) for agent in config.agents]
    return "\n".join([f"{heading}\n", to_toml({"jury": jury}, _COMMENTS), *agents])


def cautions(config: JuryConfig) -> list[str]:
    kinds = {agent.kind for agent in config.agents}
    if kinds == {VendorKind.ANALYSER}:
        return [NO_MODEL if config.detect else ANALYSERS_ALONE]
    notes = {VendorKind.EMBEDDED: UNMEASURED, VendorKind.COMMAND: UNCONFINED}
    return [note for kind, note in notes.items() if kind in kinds]


def _agent(agent: AgentSpec, about: str) -> str:
    table = {
        "name": agent.name,
        "vendor": agent.vendor,
        "command": agent.command,
        "model": agent.effective_model,
        "endpoint": agent.endpoint,
        "api_key_env": agent.api_key_env,
        "extra_args": agent.extra_args,
        "prompt_mode": agent.prompt_mode,
    }
    return (f"{_comment(about)}\n" if about else "") + to_toml({"agent": [table]})


def _comment(text: str) -> str:
    return "\n".join(f"# {line}" for line in text.splitlines())
