"""The fixer's worktree, tools, checks and proofs, for one run."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from threading import Event

from impanel.change import path_filter
from impanel.context import find_symbol_tool
from impanel.domain.calls import ToolCall
from impanel.domain.findings import Case
from impanel.domain.review import ToolDecision
from impanel.fix.evidence import ProofResult
from impanel.fix.plan import Plan
from impanel.fix.proving import ProofRunner
from impanel.fix.results import Results
from impanel.gate import ALLOW, decide
from impanel.git import Tree
from impanel.git.diffs import changed_paths
from impanel.git.exporting import link_targets
from impanel.governance import Governance, Role
from impanel.journal import Run
from impanel.proofs.permission import USE
from impanel.proofs.placing import TestFile, place
from impanel.tools import Refusal, Tool, Toolbox, ToolError, read_tools
from impanel.tools.checking import CheckResult, check_tool, run_check
from impanel.tools.editing import EDIT_FILE, Worktree, edit_tool
from impanel.tools.protection import Protection, folded
from impanel.tools.visible import normal

UNCONFINED = "none"


class Workspace:
    def __init__(self, plan: Plan, run: Run) -> None:
        self._plan = plan
        self._visible = path_filter(plan.terms.config.diff, plan.change)
        root, links = plan.tree.repository.root, link_targets(plan.tree)
        self._protection = Protection(root, links, plan.settings_files)
        self._stop = Event()
        self._results = Results(run, self._stop)
        self.worktree = Worktree(plan.tree, self._protection, self._visible)
        self.proofs = ProofRunner(plan, self._results, self._stop)
        self.proving: Case | None = None  # the step's finding, if its proof can judge a fix

    def close(self) -> None:
        """End a check or a proof that is running."""
        self._stop.set()
        self.proofs.close()

    @property
    def edited(self) -> tuple[str, ...]:
        return changed_paths(self._plan.tree, self.worktree.tree)

    @property
    def governance(self) -> Governance:
        return self._plan.governance(self.edited)

    @property
    def check_names(self) -> tuple[str, ...]:
        """The checks that the policy requires; where no rule applied, all that may run."""
        governance, tool = self.governance, self._check_tool()
        by_default = (
            not self._plan.terms.governance.policy.rule_ids
            and decide(governance.rules(Role.FIXER), tool.use).answer == ALLOW
        )
        defined = self._plan.terms.config.checks if by_default else ()
        return tuple(dict.fromkeys((*governance.policy.required_checks, *defined)))

    def tools(self) -> list[Tool]:
        def tree() -> Tree:
            return self.worktree.tree

        tools = (
            *read_tools(tree, self._visible, change=self._plan.change),
            find_symbol_tool(tree, self._visible),
            replace(edit_tool(self.worktree), function=self._edit),
            self._check_tool(),
            *([self._proof_tool()] if self._plan.proof_sandbox else []),
        )
        return list(map(self._with_path_rules, tools))

    def check(self, name: str, tree: Tree | None = None) -> CheckResult:
        """Run a check, once on each tree. A resumed run gets the stored output."""
        sandbox, tree = self._plan.sandbox, tree or self.worktree.tree
        assert sandbox is not None
        run = partial(run_check, name, self._plan.terms.config.checks, tree, sandbox, self._stop)
        return self._results.once(self._key(name, tree), CheckResult, run)

    def has_checked(self, name: str, tree: Tree | None = None) -> bool:
        return self._results.has(self._key(name, tree or self.worktree.tree))

    def prove(self, case: Case) -> ProofResult:
        """Run a finding's proof on the edits so far, if the rules of their paths allow that."""
        if (decision := decide(self.governance.rules(Role.FIXER), USE)).answer != ALLOW:
            return ProofResult(None, f"with these edits it is refused, as {decision.reason}")
        tree = self.worktree.tree
        result = self.proofs.on(tree, case)
        if result.passed and (paths := self.proofs.passes_without_the_code(tree, case)):
            reason = f"the test passes by the edits to {', '.join(paths)} alone"
            return ProofResult(None, f"{reason}, whatever the finding's code does", evaded=True)
        return result

    def add_tests(
        self, cases: Sequence[Case]
    ) -> tuple[Mapping[str, TestFile | str], Sequence[ToolDecision]]:
        """Add the cases' proofs as the fixer's own edits are added. Gives each file, or why not."""
        worktree, globs = self.worktree, self._plan.terms.config.proof.commands
        rules = self._plan.terms.governance.rules(Role.FIXER)
        toolbox = Toolbox("impanel", rules, [self._with_path_rules(edit_tool(worktree))])
        files = place(cases, worktree.tree, self._protection, globs)
        for case_id, file in files.items():
            if isinstance(file, TestFile) and not worktree.tree.has_file(file.path):
                edit = ToolCall(EDIT_FILE, {"path": file.path, "old": "", "new": file.content})
                with worktree.attempt():
                    answer = toolbox.run(edit)
                if not worktree.tree.has_file(file.path):
                    files[case_id] = answer.removesuffix(" Go on without it.")
        return files, toolbox.decisions

    def _key(self, name: str, tree: Tree) -> tuple[object, ...]:
        return tree.id, name, self._plan.terms.config.checks.get(name)

    def _edit(self, path: str, old: str, new: str) -> str:
        tests = (it.proof for it in self._plan.review.findings if it.shown_by_test)
        if any(test and folded(test.path) == folded(normal(path)) for test in tests):
            raise Refusal("path.protected", "the test of a finding may not be edited")
        return self.worktree.edit(path, old, new)

    def _check_tool(self) -> Tool:
        sandbox = self._plan.sandbox
        confined = sandbox is not None and sandbox.name != UNCONFINED
        return check_tool(self._plan.terms.config.checks, self.check, confined=confined)

    def _proof_tool(self) -> Tool:
        def run_proof() -> str:
            if self.proving is None:
                raise ToolError("this finding has no test that can run")
            result = self.prove(self.proving)
            return f"The test {result.summary}.\n{result.output}".strip()

        return Tool(
            name=USE.name,
            description="Run the finding's test on the files as you have edited them.",
            function=run_proof,
            category=USE.category,
            denied_with=USE.denied_with,
        )

    def _with_path_rules(self, tool: Tool) -> Tool:
        """Wrap a tool so that each call must also pass the rules of the paths edited so far."""

        def function(**arguments: str) -> object:
            target = [normal(arguments["path"])] if tool.name == EDIT_FILE else []
            rules = self._plan.governance((*self.edited, *target)).rules(Role.FIXER)
            if (decision := decide(rules, tool.use)).answer != ALLOW:
                raise Refusal(decision.rule, decision.reason)
            return tool.function(**arguments)

        return replace(tool, function=function)
