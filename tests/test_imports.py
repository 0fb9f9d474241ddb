from graphlib import TopologicalSorter

import grimp


def test_no_module_imports_itself_through_others():
    """Imports inside functions count too. import-linter misses a cycle through an `__init__`."""
    graph = grimp.build_graph("impanel", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(TopologicalSorter(imports).static_order())  # raises an error that names a cycle
    assert order.index("impanel.guard.rulebook") < order.index("impanel.guard.compiling")
