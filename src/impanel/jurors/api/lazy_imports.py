"""Importing only those parts of the providers' libraries that are used.

Their packages import all that they offer, such as agents and a class for each type of the whole
API. Here a name that a package's `__init__.py` merely passes on is imported when it is first asked
for. The rest of that file runs as usual, and so does all of one that does more than define names.
"""

import ast
import re
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import LazyLoader
from types import ModuleType

_LIBRARIES = ("openai", "anthropic", "pydantic_ai", "pydantic_graph")
_BY_NAME = re.compile(
    r"(openai\.types|anthropic\.types|anthropic\.resources)(\..+)?"
    r"|pydantic_graph|pydantic_ai(\.toolsets|\.models\.openai)?"
)
_WHOLE = ("pydantic_ai.agent",)  # `pydantic_ai.direct` imports it for a default that we override


def import_lazily(name: str) -> ModuleType:
    """Import a module, and from now on defer the libraries' packages in the whole process."""
    before = set(sys.modules)
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(sys.meta_path.index(PathFinder), _Finder)
    try:
        return import_module(name)
    except (ImportError, AttributeError):  # a release whose import cycles need the usual order
        sys.meta_path.remove(_Finder)
        for added in set(sys.modules) - before:
            if added.partition(".")[0] in _LIBRARIES:
                del sys.modules[added]
        return import_module(name)


class _Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not (name in _WHOLE or _BY_NAME.fullmatch(name)):
            return None
        spec = PathFinder.find_spec(name, path, target)
        if spec and spec.submodule_search_locations and isinstance(spec.loader, SourceFileLoader):
            usual = spec.loader
            spec.loader = LazyLoader(usual) if name in _WHOLE else _ByNameLoader(name, usual.path)
        return spec


class _ByNameLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        init = ast.parse(self.get_data(self.path))
        if not all(map(_only_defines, init.body)):
            super().exec_module(module)
            return
        deferred = _remove_passed_on(init)
        children = {origin.split(".")[1] for origin, _ in deferred.values()}
        own: Callable[[str], object] | None = None

        def find(name: str) -> object:
            if name in deferred:
                origin, original = deferred[name]
                source = __import__(self.name + origin, fromlist=[original])
                setattr(module, name, value := getattr(source, original))
                return value
            if name in children:  # importing from a submodule would have made it an attribute
                return import_module(f"{self.name}.{name}")
            if own:
                return own(name)
            if name == "__all__":  # for `import *`
                return [it for it in (*vars(module), *deferred, *children) if it[0] != "_"]
            raise AttributeError(f"module {self.name!r} has no attribute {name!r}")

        names = vars(module)
        names["__getattr__"] = find
        exec(compile(init, self.path, "exec", dont_inherit=True), names)
        if names["__getattr__"] is not find:
            own, names["__getattr__"] = names["__getattr__"], find


def _only_defines(statement: ast.stmt) -> bool:
    """Whether a statement does no more than give names their values."""
    match statement:
        case ast.ImportFrom(names=names):
            return names[0].name != "*"
        case ast.Assign(targets):
            return all(isinstance(target, ast.Name) for target in targets)
        case ast.If(_, body, orelse):
            return all(map(_only_defines, [*body, *orelse]))
        case ast.Try(body, handlers, [], []):  # one that only rewords an error
            handling = (step for handler in handlers for step in handler.body)
            return all(map(_only_defines, body)) and all(isinstance(s, ast.Raise) for s in handling)
        case ast.Import() | ast.AnnAssign(ast.Name()) | ast.Expr(ast.Constant()):
            return True
    return False


def _remove_passed_on(init: ast.Module) -> dict[str, tuple[str, str]]:
    """Remove the imports from submodules that the file itself has no use for.

    Returns their names, each with its submodule and its name there.
    """
    blocks = [init.body, *(it.body for it in init.body if isinstance(it, ast.Try))]
    others = (it for it in init.body if not isinstance(it, ast.ImportFrom))
    used = {node.id for it in others for node in ast.walk(it) if isinstance(node, ast.Name)}
    deferred: dict[str, tuple[str, str]] = {}
    for block in blocks:
        for index, statement in enumerate(block):
            if isinstance(statement, ast.ImportFrom) and statement.module and statement.level == 1:
                origin, child = f".{statement.module}", statement.module.partition(".")[0]
                names = {it.asname or it.name: (origin, it.name) for it in statement.names}
                # A name that is also its submodule's would be hidden by that.
                if child not in names and used.isdisjoint([child, *names]):
                    deferred |= names
                    block[index] = ast.copy_location(ast.Pass(), statement)
    return deferred
