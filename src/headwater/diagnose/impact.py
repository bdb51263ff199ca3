"""What an event reaches: tables, columns, consumers, and whose they are."""

from collections import defaultdict

from headwater.diagnose.grouping import Group
from headwater.lineage.graph import Graph
from headwater.model.causes import AffectedTable, Impact


def impact_of(group: Group, graph: Graph) -> Impact:
    """Everything downstream of where it began, whether or not that has shown anything yet."""
    columns: defaultdict[str, set[str | None]] = defaultdict(set)
    for symptom in group.origin:
        for node in graph.reach(symptom.spreads_from).nodes:
            columns[node.table].add(node.column)
    for symptom in group.symptoms:
        columns[symptom.table].add(symptom.column)
    anomalous, everywhere = {symptom.table for symptom in group.symptoms}, list(columns)
    tables = (
        AffectedTable(table, () if None in its else tuple(sorted(filter(None, its))), table in anomalous)
        for table, its in sorted(columns.items())
        if table != group.root.table
    )
    return Impact(tuple(tables), tuple(graph.consumers(everywhere)), tuple(graph.owners(everywhere)))
