"""Every key of [jury] has an effect as an override, or is refused."""

import json
import threading
from dataclasses import is_dataclass, replace

import pytest

import impanel
from impanel.config import AgentSpec, ConfigError, JuryConfig, load_config
from impanel.config.keys import keys_of
from impanel.config.overriding import override
from tests.support.court import raised_by

VALUES = {
    "rounds": 1,
    "chair": "b",
    "timeout": 7,
    "parallel": False,
    "verify": False,
    "ci.fail_on": ["minor"],
    "ci.ignore_unverified": False,
    "ci.min_vendors": 2,
    "ci.min_reviews": 2,
    "ci.quorum": 3,
    "ci.require_proof": True,
    "proof.enabled": True,
    "proof.forks": True,
    "proof.timeout": 9,
    "proof.setup": "make",
    "proof.commands": {"*.c": "sh {path}"},
    "context.mode": "repo",
    "context.redact_secrets": False,
    "context.budget": 9,
    "diff.max_bytes": 9,
    "diff.chunk": True,
    "diff.chunk_max_bytes": 9,
    "diff.exclude_generated": False,
    "diff.exclude": ["a"],
    "diff.include": ["b"],
    "output.attribution": False,
    "post.min_severity": "major",
    "post.max_comments": 1,
    "seed": 3,
    "anonymize_debate": False,
    "prefer_non_reviewer_chair": True,
    "demote_local_only": True,
    "total_timeout": 9,
    "phase_timeout": 9,
    "retries": 1,
    "max_rounds": 4,
    "early_stop": True,
    "auto_depth": True,
    "decision": "vote",
    "routing": "tiered",
    "hints": True,
    "language": "German",
    "pre_existing": "ignore",
}
REFUSED = {
    **dict.fromkeys(["transcript", "theater", "detect"], True),
    "theater_style": "pixel",
    **dict.fromkeys(["agents", "paths", "safety", "action", "checks", "guard"], ()),
}


def test_every_key_is_listed_here():
    def names(table, prefix=""):
        for name, key in keys_of(table).items():
            if is_dataclass(inner := getattr(table, name)) and not key.top_level:
                yield from names(inner, f"{name}.")
            else:
                yield prefix + name

    assert set(names(JuryConfig())) == VALUES.keys() | REFUSED.keys()


def in_file(tmp_path, line="", agent=""):
    agents = "".join(f'[[agent]]\nname = "{n}"\nvendor = "local"\nmodel = "m"\n' for n in "ab")
    (file := tmp_path / "jury.toml").write_text(f"[jury]\n{line}\n{agents}{agent}")
    return load_config(file, strict=True)


@pytest.mark.parametrize(("key", "value"), VALUES.items())
def test_an_override_gives_what_the_same_line_in_the_file_gives(tmp_path, key, value):
    plain = in_file(tmp_path)
    line = f"{key} = {json.dumps(value, separators=(', ', ' = '))}"
    assert override(plain, {key: value}) == in_file(tmp_path, line) != plain


@pytest.mark.parametrize(
    ("overrides", "said"),
    [
        *(({key: value}, "cannot be overridden") for key, value in REFUSED.items()),
        ({"timeuot": 1}, "did you mean 'timeout'"),
        ({"ci.quorom": 1}, "did you mean 'quorum'"),
        ({"ci": {"quorum": 1}}, "ci.fail_on"),
        ({"rounds.x": 1}, "unknown key"),
        ({"rounds": None}, "needs a value"),
        ({"timeout": 0}, "positive"),
        ({"context.mode": "rep"}, "did you mean 'repo'"),
    ],
    ids=str,
)
def test_what_would_do_nothing_is_an_error(court, overrides, said):
    with pytest.raises(ConfigError, match=said):
        impanel.review(commit="HEAD", config=court.config, overrides=overrides)


def test_none_lifts_a_limit(tmp_path):
    limited = in_file(tmp_path, "total_timeout = 5\nci.quorum = 1")
    assert override(limited, {"total_timeout": None, "ci.quorum": None}) == in_file(tmp_path)


@pytest.mark.parametrize("own", [30, 90, 600])
def test_an_agents_own_timeout_stays(tmp_path, own):
    config = override(in_file(tmp_path, "timeout = 90", f"timeout = {own}"), {"timeout": 1})
    assert [agent.timeout for agent in config.agents] == [1, own]


def test_the_timeout_reaches_agents_that_were_made_in_python():
    agent = AgentSpec("a", "local")
    config = JuryConfig(timeout=90, agents=[agent, replace(agent, name="b", timeout=30)])
    assert [each.timeout for each in override(config, {"timeout": 1}).agents] == [1, 30]


def test_the_timeout_ends_a_call(court):
    ended = threading.Event()
    court.seat(lambda call: ended.wait(60) and raised_by("")(call))
    try:
        review = impanel.review(commit="HEAD", config=court.config, overrides={"timeout": 1})
    finally:
        ended.set()
    assert [ballot.failure for ballot in review.ballots] == ["timeout"] * 3
