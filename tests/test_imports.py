import subprocess
import sys
from graphlib import TopologicalSorter

import grimp


def test_no_module_imports_itself_through_others():
    """Imports inside functions count too. import-linter misses a cycle through an `__init__`."""
    graph = grimp.build_graph("impanel", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(TopologicalSorter(imports).static_order())  # raises an error that names a cycle
    assert order.index("impanel.guard.rulebook") < order.index("impanel.guard.compiling")


def test_a_review_loads_the_sandbox_only_for_proofs():
    script = "import sys, impanel.api; sys.exit('impanel.tools.sandbox' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
