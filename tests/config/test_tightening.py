import pytest
from hypothesis import given
from hypothesis import strategies as st

from impanel.config import ConfigError, ignored_keys, repository_config, tighten
from impanel.config.loading import parse
from impanel.git import Repository, Tree
from impanel.governance import resolve_safety_profile
from impanel.jury.depth import auto_depth

AGENTS = [{"name": name, "vendor": "local", "model": "m"} for name in "abc"]


def operator(**tables):
    config, problems = parse({"agent": AGENTS, **tables})
    assert not problems.errors
    return config


def some(**keys):
    return st.fixed_dictionaries({}, optional=keys)


SMALL = st.integers(1, 3)
SEVERITIES = st.lists(st.sampled_from(["critical", "major", "minor"]), max_size=3)
TOOLS = st.lists(st.sampled_from(["search", "read_file", "edit_file"]), max_size=2)
PROFILE = some(
    require_sandbox=st.booleans(),
    allow_unsafe_tools=st.booleans(),
    max_cost_per_plan=SMALL,
    max_total_cost=st.integers(3, 5),
    allowed_tools=TOOLS,
    denied_tools=TOOLS,
)
MODES = ["diff-only", "expanded", "repo"]
TABLES = some(
    jury=some(
        rounds=SMALL,
        verify=st.booleans(),
        ci=some(fail_on=SEVERITIES, min_vendors=st.integers(0, 3), quorum=SMALL),
        context=some(mode=st.sampled_from(MODES), redact_secrets=st.booleans()),
        diff=some(exclude=st.just(["**"])),
    ),
    path=st.lists(
        st.fixed_dictionaries({"match": st.sampled_from(["a/", "*.py"]), "fail_on": SEVERITIES}),
        max_size=2,
    ),
    safety=PROFILE,
    action=some(review=PROFILE, fix=PROFILE),
)


@given(TABLES, TABLES)
def test_a_repository_never_loosens(ours, theirs):
    ceiling = operator(**ours)
    config = tighten(ceiling, theirs)
    for path in ("a/x.py", "a/x.md", "x.py", "x.md"):
        assert config.failing(path) >= ceiling.failing(path)
    assert config.rounds <= ceiling.rounds
    refused = theirs.get("jury", {}).get("rounds", 0) > ceiling.rounds
    assert ("jury.rounds" in ignored_keys(ceiling, theirs)) == refused
    assert (config.verify, config.diff) == (ceiling.verify, ceiling.diff)
    assert config.required_vendors >= ceiling.required_vendors
    assert (config.ci.quorum or 2) >= (ceiling.ci.quorum or 2)
    assert MODES.index(config.context.mode) <= MODES.index(ceiling.context.mode)
    assert config.context.redact_secrets >= ceiling.context.redact_secrets
    for action in ("review", "fix"):
        after, before = (
            resolve_safety_profile(None, getattr(each.action, action), each.safety)[0]
            for each in (config, ceiling)
        )
        assert after.looser_than(before) == []


@given(TABLES)
def test_it_adds_no_agent_command_or_trust(ours):
    theirs = {
        "agent": [{"name": "a", "vendor": "cli", "command": "sh"}],
        "checks": {"build": "sh"},
        "guard": {"trusted_hosts": ["a.example"]},
    }
    assert tighten(operator(**ours), theirs) == operator(**ours)


def test_the_keys_that_were_left_aside_are_named():
    ceiling = operator(safety={"max_total_cost": 9})
    taken = {
        "jury": {"rounds": 1, "verify": True, "ci": {"quorum": 2, "min_vendors": 3}},
        "safety": {"max_total_cost": 5},
        "action": {"fix": {"max_total_cost": 1}},
        "path": [{"match": "db/", "fail_on": ["minor", "major", "critical"]}],
    }
    assert ignored_keys(ceiling, taken) == []
    assert ignored_keys(operator(), {"safety": {"profile": "read-only"}}) == []
    looser = {
        "jury": {"rounds": 5, "verify": False, "ruonds": 1, "ci": {"fail_on": "critical"}},
        "safety": {"max_total_cost": 50, "require_human_approval": True},
        "path": [{"match": "db/", "fail_on": []}],
        "agent": AGENTS,
    }
    assert ignored_keys(ceiling, looser) == [
        *("jury.rounds", "jury.verify", "jury.ruonds", "jury.ci.fail_on"),
        *("safety.max_total_cost", "path.fail_on", "agent"),
    ]


def test_what_is_stricter_is_taken(repo):
    text = (
        "[jury]\nci = { fail_on = 'minor', quorum = 3 }\ncontext.mode = 'diff-only'\n"
        "[safety]\nmax_cost_per_plan = 50\nrequire_human_approval = true\n"
        "[[path]]\nmatch = 'db/'\nguidance = 'Mind locks.'"
    )
    tree = Tree.of(Repository(repo.path), repo.commit({"jury.toml": text}))
    ceiling = operator(jury={"context": {"mode": "repo"}}, safety={"max_total_cost": 9})
    config = tighten(ceiling, repository_config(tree))
    assert (config.ci.fail_on, config.ci.quorum) == (["critical", "major", "minor"], 3)
    assert (config.context.mode, config.paths[0].guidance) == ("diff-only", "Mind locks.")
    assert (config.safety.max_cost_per_plan, config.safety.require_human_approval) == (9, True)
    with pytest.raises(ConfigError, match="rounds"):
        tighten(ceiling, {"jury": {"rounds": "x"}})


@given(
    some(rounds=SMALL, max_rounds=st.integers(1, 5), early_stop=st.booleans()),
    st.booleans(),
    st.integers(1, 5),
    st.sampled_from(["low", "medium", "high"]),
)
def test_a_repositorys_rounds_bound_the_debate(ours, auto, asked, risk):
    def most_rounds(config):
        return (auto_depth(config, risk) if config.auto_depth else config).last_round

    ceiling = operator(jury=ours | {"auto_depth": auto})
    config = tighten(ceiling, {"jury": {"rounds": asked}})
    assert most_rounds(config) == min(asked, most_rounds(ceiling))
    assert config.early_stop == (ceiling.early_stop and asked > 1)
