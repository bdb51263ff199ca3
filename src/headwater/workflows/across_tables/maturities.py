"""A model's column whose young rows are unlike the rest is taken to mature, if one that it is made from does."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from headwater.lineage.graph import Graph
from headwater.model.lineage import Node
from headwater.store import lineage
from headwater.workflows.across_tables.scanned import ScannedTables


def inherit_maturities(tables: ScannedTables, suspected: Mapping[str, Collection[str]]) -> None:
    """A total that fills in one step, as a day's settled payments do, has the shape of a fault."""
    with tables.scan.store.reading() as connection:
        graph = Graph(lineage.load(connection, suspected))
    maturing = {Node(name, column) for name, each in tables.examined.items() for column in each.settling.maturing}
    for name, columns in suspected.items():
        settling = tables.examined[name].settling
        if inherited := {each for each in columns if maturing & graph.computed_from(Node(name, each)).nodes.keys()}:
            its = (replace(each, is_assumed=True) if each.column in inherited else each for each in settling.maturities)
            tables.amend(name, True, settling=replace(settling, maturities=tuple(its)))
