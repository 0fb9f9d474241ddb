from pathlib import Path

import yaml


def test_the_hook_also_runs_on_a_commit_that_only_deletes():
    [hook] = yaml.safe_load((Path(__file__).parents[1] / ".pre-commit-hooks.yaml").read_text())
    assert hook["always_run"] is True
