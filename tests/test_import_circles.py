from graphlib import TopologicalSorter

import grimp


def test_no_module_imports_itself_through_others():
    """Imports in functions and under TYPE_CHECKING count. import-linter's contract for circles compares whole
    sibling packages, and so misses one between a package's __init__.py and its modules."""
    graph = grimp.build_graph("headwater", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    in_order = list(TopologicalSorter(imports).static_order())  # raises CycleError, which lists the circle
    assert in_order.index("headwater.web.server") < in_order.index("headwater.project.facade")
