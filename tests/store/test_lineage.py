"""The stored lineage is saved only when it differs."""

from dataclasses import replace

from headwater.model.lineage import Edge, EdgeKind, Job, Lineage, Node
from headwater.store import lineage
from headwater.store.local import LocalStore
from headwater.store.memo import memo

EDGE = Edge(Node("a", "x"), Node("b", "x"), EdgeKind.FILTER, "job")
FIRST = Lineage((EDGE,), (Job("job", "sql", ("a",), ("b",)),))


def test_any_difference_is_saved_and_read_back():
    edges = replace(EDGE, local=True), replace(EDGE, kind=EdgeKind.VALUE), replace(EDGE, target=Node("b", "y"))
    with LocalStore().writing() as connection:
        assert not lineage.save(connection, Lineage())
        for each in (FIRST, *(replace(FIRST, edges=(edge,)) for edge in edges), Lineage(edges[-1:]), Lineage()):
            assert lineage.save(connection, each)
            memo(connection).clear()
            assert lineage.load(connection) == each
            assert not lineage.save(connection, each)
