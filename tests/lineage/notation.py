"""A short way to write expected edges, and catalogues to read against.

out.total: o.amount ~o.day     a value edge from o.amount, and a filter on this column alone from o.day
out where: o.status            a filter that decides the rows: an edge to each column that is listed for `out`
out where(a b): o.status       the same, to the columns a and b
out table: o                   a table edge
out rows: o                    only the rows of o count
"""

import re

from headwater.lineage.catalog import Catalog
from headwater.model.lineage import EdgeKind
from headwater.model.tables import Column, LogicalType, TableRef


def catalog(tables, paths=None):
    """From {"source.schema.table": "a b c"}."""
    return Catalog(
        {
            TableRef(*name.split(".")): [Column(column, "", LogicalType.OTHER) for column in columns.split()]
            for name, columns in tables.items()
        },
        paths,
    )


def found(lineage):
    def kind(edge):
        if edge.source.column is None and edge.kind is EdgeKind.FILTER:
            return "rows"
        return "local" if edge.local else edge.kind.value

    return {(str(edge.source), str(edge.target), kind(edge)) for edge in lineage.edges}


def expected(text):
    lines = [[part.strip() for part in line.split(":")] for line in re.split(r"[;\n]", text) if line.strip()]
    edges = set()
    for target, sources in lines:
        table, _, kind = target.partition(" ")
        if kind == "where":
            targets = [each for each, _ in lines if each.startswith(f"{table}.")]
        elif kind.startswith("where("):
            targets = [f"{table}.{column}" for column in kind[6:-1].split()]
        else:
            targets = [table]
        for source in sources.split():
            named = "filter" if kind.startswith("where") else kind or ("local" if source[0] == "~" else "value")
            edges |= {(source.lstrip("~"), each, named) for each in targets}
    return edges
