"""The flags that say how a review is run. Most of them stand for a key of jury.toml."""

import sys
from collections.abc import Callable
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any

import click

from impanel.cli.options import bundle, intent_option, profile_option
from impanel.cli.settings import ask
from impanel.jury.spans import span
from impanel.pipeline.options import RunOptions

_MOCK_PAUSE = 0.8
_POSITIVE, _COUNT = click.IntRange(min=1), click.IntRange(min=0)
_KEYS: dict[str, str] = {}  # by the parameter's name


def _key(key: str, flags: str, help: str, **settings: Any) -> Callable[..., Any]:
    name = f"key_{len(_KEYS)}"
    _KEYS[name] = key
    return click.option(flags, name, default=None, help=help, **settings)


def _number(key: str, flag: str, help: str, kind: Any = _POSITIVE) -> Callable[..., Any]:
    return _key(key, flag, help, type=kind, metavar="N")


def _usd(context: click.Context, option: click.Parameter, text: str | None) -> Decimal | None:
    if text is None:
        return None
    try:
        if (amount := Decimal(text.removeprefix("$"))).is_finite() and amount >= 0:
            return amount
    except InvalidOperation:
        pass
    raise click.BadParameter(f"{text!r} is not an amount of USD, such as 0.50")


def _words(context: click.Context, option: click.Parameter, text: str | None) -> list[str] | None:
    if text is not None and not text.strip(", "):  # an unset variable must not let everything pass
        raise click.BadParameter("name at least one severity")
    return None if text is None else text.split(",")


cache_dir_option = click.option(
    "--cache-dir",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Use the journal in this folder instead of your own.",
)
max_cost_option = click.option(
    "--max-cost", metavar="USD", callback=_usd, help="Make no call that could exceed this total."
)
_OPTIONS = (
    click.option("--ci", is_flag=True, help="Exit 1 if a finding blocks."),
    _key(
        "ci.fail_on",
        "--fail-on",
        "Severities that block, by commas.",
        metavar="A,B",
        callback=_words,
    ),
    _number("ci.min_vendors", "--min-vendors", "Vendors that must give a review.", _COUNT),
    _key("ci.min_vendors", "--no-min-vendors", "Require none.", flag_value=0, type=int),
    _number("ci.min_reviews", "--min-reviews", "Jurors that must give a review.", _COUNT),
    click.option("--strict", is_flag=True, help="Do not start unless every juror is ready."),
    _number("rounds", "--rounds", "1 is the review alone; each further round is a debate."),
    _number("max_rounds", "--max-rounds", "The most rounds under --early-stop."),
    _key("early_stop", "--early-stop/--no-early-stop", "Debate only while jurors disagree."),
    _key("verify", "--verify/--no-verify", "Check each finding against the code."),
    _key("proof.enabled", "--prove/--no-prove", "Let a verifier run its tests in the sandbox."),
    _key("auto_depth", "--auto/--no-auto", "Fit the depth to the change's size and risk."),
    _key("routing", "--tiered", "Seat the economical jurors first.", flag_value="tiered"),
    _key("hints", "--hints/--no-hints", "Show jurors the analysers' findings, seated or not."),
    _key("chair", "--chair", "The juror who chairs, or rotate.", metavar="NAME"),
    _key(
        "decision",
        "--decision",
        "Who gives the verdict.",
        type=click.Choice(["chair", "vote"], case_sensitive=False),
    ),
    _number("seed", "--seed", "Seeds the order of the debate and the rotating chair.", int),
    click.option(
        "--effort",
        type=click.Choice(["low", "medium", "high"]),
        help="Every model's reasoning effort.",
    ),
    click.option("--mock", is_flag=True, help="Seat scripted jurors in place of the models."),
    _key(
        "context.mode",
        "--context-mode",
        "What jurors see beside the diff.",
        type=click.Choice(["diff-only", "expanded", "repo"]),
    ),
    _key("context.redact_secrets", "--redact/--no-redact", "Take secrets out of what is sent."),
    click.option("--include", multiple=True, metavar="GLOB", help="Review only these files."),
    click.option("--exclude", multiple=True, metavar="GLOB", help="Leave these files out."),
    _number("diff.max_bytes", "--max-diff-bytes", "A larger diff is chunked or refused."),
    _key("diff.chunk", "--chunk/--no-chunk", "Review a larger diff in shards."),
    _number("total_timeout", "--total-timeout", "Seconds for the whole run."),
    _number("phase_timeout", "--phase-timeout", "Seconds for each phase."),
    _number("retries", "--retries", "Extra attempts after a transient failure.", _COUNT),
    max_cost_option,
    profile_option,
    intent_option,
    click.option(
        "--resume", metavar="RUN", help="Take up this run. With no change named, also its flags."
    ),
    click.option("--cache", is_flag=True, help="Also use the answers of finished runs."),
    cache_dir_option,
)
_AS_THEY_ARE = (
    *("ci", "strict", "effort", "mock", "include", "exclude", "max_cost"),
    *("profile", "resume", "cache", "cache_dir"),
)


def _gather(given: dict[str, Any]) -> RunOptions:
    flagged = [(key, given.pop(name)) for name, key in _KEYS.items()]
    options = RunOptions(
        overrides={key: value for key, value in flagged if value is not None},
        prove_by_default=True,
        mock_pause=_MOCK_PAUSE if sys.stderr.isatty() else 0,
        intent=given.pop("intent_file"),
        confirm=lambda question: bool(ask("", question)),
        **{name: given.pop(name) for name in _AS_THEY_ARE},
    )
    click.get_current_context().with_resource(span("impanel review"))
    return options


jury_options = bundle("options", _OPTIONS, _gather)
