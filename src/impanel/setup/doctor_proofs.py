"""Whether proofs can run in a repository, by trying one that should pass."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from impanel.change import from_worktree
from impanel.config import JuryConfig, Settings, detected_config
from impanel.domain.errors import InputError
from impanel.git import Repository, Tree
from impanel.governance import Role, govern
from impanel.jurors.readiness import Diagnosis
from impanel.proofs.languages.common import Example
from impanel.proofs.output import telling_line
from impanel.proofs.permission import Permission, Work, permission
from impanel.proofs.prover import Prover
from impanel.proofs.trials import trials
from impanel.tools.sandbox import NoSandbox, find_sandbox

_SECONDS = 30  # for a trial's build, and again for its run


def diagnose_proofs(settings: Settings, folder: Path, env: Mapping[str, str]) -> list[Diagnosis]:
    """None of these checks is required: a review can do without proofs."""
    try:
        return _diagnose(settings, folder, env)
    except (NoSandbox, InputError) as error:
        return [Diagnosis("trial", "no proof can be run", str(error), required=False)]


def _diagnose(settings: Settings, folder: Path, env: Mapping[str, str]) -> list[Diagnosis]:
    if (repository := Repository.containing(folder)) is None:
        return [Diagnosis("trial", "not tried", "run doctor in a git repository", required=False)]
    change = from_worktree(repository, repository.find_commit("HEAD"))
    assert change.head is not None
    config = settings.config or detected_config([])
    work = Work.of(change, env, from_fork=True)
    usual = _permission(work, config, settings)
    detail = "on for local work" if usual.granted else "off"
    checks = [Diagnosis("settings", detail, usual.why_not, required=False)]
    # Asking doctor counts as --prove, and allows no more than that.
    proof = replace(config.proof, enabled=config.proof.enabled is not False)
    if _permission(work, replace(config, proof=proof), settings).granted:
        quick = replace(proof, timeout=min(proof.timeout, _SECONDS))
        with Prover(find_sandbox(env), quick, build_seconds=_SECONDS) as prover:
            checks += [_try(prover, change.head, *it) for it in trials(change.head).items()]
    return checks


def _permission(work: Work, config: JuryConfig, settings: Settings) -> Permission:
    governance = govern(
        action=settings.action_safety("review"),
        project=settings.project_safety,
        global_=settings.global_safety,
    )
    rules = governance.rules(Role.JUROR)
    return permission(work, config, settings.config, rules, by_default=True, ci=False)


def _try(prover: Prover, tree: Tree, kind: str, test: Example) -> Diagnosis:
    reading = prover.run(tree, test.path, test.content)
    if (runner := reading.runner) is None:
        return Diagnosis(kind, "no test can be run", reading.reason, required=False)
    if reading.passed:
        detail, fix = f"{test.path} passed, run by {runner.name}", ""
    elif reading.stopped == "time":
        detail = f"{test.path} was not done within doctor's short wait"
        fix = "perhaps nothing: a review waits ten minutes for a first build, and proof.timeout "
        fix += "for a test"
    else:
        why = f": {telling_line(reading.run.output)}" if reading.run else ""
        detail = f"{test.path} did not pass{why}"
        fix = reading.reason or runner.mend
    facts = {"path": test.path, "command": runner.command}
    return Diagnosis(kind, detail, fix, required=False, facts=facts)
