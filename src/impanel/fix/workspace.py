"""The fixer's worktree, tools and checks, for one run."""

from dataclasses import replace
from threading import Event

from impanel.change import path_filter
from impanel.context import find_symbol_tool
from impanel.fix.plan import Plan
from impanel.gate import ALLOW, decide
from impanel.git import Tree
from impanel.git.diffs import changed_paths
from impanel.git.exporting import link_targets
from impanel.governance import Governance, Role
from impanel.journal import Run, digest
from impanel.tools import Refusal, Tool, read_tools
from impanel.tools.checking import CheckResult, check_tool, run_check
from impanel.tools.editing import EDIT_FILE, Worktree, edit_tool
from impanel.tools.protection import Protection
from impanel.tools.visible import normal

UNCONFINED = "none"
CHECK = "check "  # how the kind of a check's record begins


class Workspace:
    def __init__(self, plan: Plan, run: Run) -> None:
        self._plan = plan
        self._run = run
        self._visible = path_filter(plan.terms.config.diff, plan.change)
        root, links = plan.tree.repository.root, link_targets(plan.tree)
        protection = Protection(root, links, plan.settings_files)
        self.worktree = Worktree(plan.tree, protection, self._visible)
        self.stop = Event()  # ends a check that is running

    @property
    def edited(self) -> tuple[str, ...]:
        return changed_paths(self._plan.tree, self.worktree.tree)

    @property
    def governance(self) -> Governance:
        return self._plan.governance(self.edited)

    def tools(self) -> list[Tool]:
        def tree() -> Tree:
            return self.worktree.tree

        sandbox = self._plan.sandbox
        confined = sandbox is not None and sandbox.name != UNCONFINED
        tools = (
            *read_tools(tree, self._visible, change=self._plan.change),
            find_symbol_tool(tree, self._visible),
            edit_tool(self.worktree),
            check_tool(self._plan.terms.config.checks, self.check, confined=confined),
        )
        return list(map(self._with_path_rules, tools))

    def check(self, name: str) -> CheckResult:
        """Run a check, once on each tree. A resumed run gets the stored output."""
        sandbox, tree = self._plan.sandbox, self.worktree.tree
        commands = self._plan.terms.config.checks
        assert sandbox is not None
        key = f"{CHECK}{digest(tree.id, name, commands.get(name))}"
        if (result := self._run.get(key, CheckResult)) is None:
            result = run_check(name, commands, tree, sandbox, self.stop)
            if not self.stop.is_set():
                self._run.put(key, result)
        return result

    def _with_path_rules(self, tool: Tool) -> Tool:
        """Wrap a tool so that each call must also pass the rules of the paths edited so far."""

        def function(**arguments: str) -> object:
            target = [normal(arguments["path"])] if tool.name == EDIT_FILE else []
            rules = self._plan.governance((*self.edited, *target)).rules(Role.FIXER)
            if (decision := decide(rules, tool.use)).answer != ALLOW:
                raise Refusal(decision.rule, decision.reason)
            return tool.function(**arguments)

        return replace(tool, function=function)
