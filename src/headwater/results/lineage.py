"""The graph around a table or column, or all of it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from headwater.lineage import export
from headwater.lineage.graph import Graph, overlap, tables_of
from headwater.model.lineage import EdgeKind, Lineage, Node
from headwater.model.phrases import counted
from headwater.results.base import Cells, Records, Result


@dataclass(frozen=True)
class Branch:
    """A line of a tree."""

    depth: int
    node: Node
    kind: EdgeKind | None  # of the edge that led here, between columns
    again: bool  # it is shown in full above


class LineageResult(Result):
    arrow_schema = "from_table, from_column, to_table, to_column, kind"

    def __init__(
        self, lineage: Lineage, health: Mapping[Node, str | None], node: Node | None, upstream: bool, downstream: bool
    ) -> None:
        self.lineage, self.health, self.node = lineage, health, node
        self.upstream, self.downstream = upstream, downstream
        self.edges, self.problems = lineage.edges, lineage.problems

    @classmethod
    def of(
        cls,
        graph: Graph,
        health: Mapping[Node, str | None],
        name: str | None,
        upstream: bool,
        downstream: bool,
        depth: int | None = None,
    ) -> "LineageResult":
        """With neither direction asked for, both are given."""
        if name is None:
            return cls(graph.lineage, health, None, False, True)
        directions = upstream or not downstream, downstream or not upstream
        node = graph.find(name, (each.table for each in health))
        return cls(graph.around(node, *directions, depth), health, node, *directions)

    def part(self, offset: int, limit: int) -> "LineageResult":
        """Some of the edges, with the jobs and consumers that they concern."""
        if not offset and limit >= len(self.edges):
            return self
        whole, edges = self.lineage, self.edges[offset : offset + limit]
        tables, jobs = {end.table for edge in edges for end in (edge.source, edge.target)}, {edge.job for edge in edges}
        part = Lineage(
            edges,
            tuple(job for job in whole.jobs if job.name in jobs),
            tuple(each for each in whole.consumers if tables.intersection(each.inputs)),
            tuple(each for each in whole.owners if each.table in tables),
            whole.problems,
        )
        return LineageResult(part, self.health, self.node, self.upstream, self.downstream)

    def to_dict(self) -> dict[str, Any]:
        tables = [{"name": table, "health": self.health.get(Node(table))} for table in Graph(self.lineage).tables]
        return export.to_dict(self.lineage) | {"tables": tables}

    def to_mermaid(self, columns: bool = False) -> str:
        return export.to_mermaid(self.lineage, columns or bool(self.node and self.node.column))

    def to_dot(self, columns: bool = False) -> str:
        return export.to_dot(self.lineage, columns or bool(self.node and self.node.column))

    def records(self) -> Records:
        names, edges = self.arrow_schema.split(", "), export.to_dict(self.lineage)["edges"]
        return [dict(zip(names, (*e["from"].values(), *e["to"].values(), e["kind"]), strict=True)) for e in edges]

    def caption(self) -> str:
        return f"{counted(len(Graph(self.lineage).tables), 'table')}, {counted(len(self.cells()), 'edge')}"

    def cells(self) -> Cells:
        edges = export.to_dict(self.lineage)["edges"]
        return [{"from": str(Node(**e["from"])), "to": str(Node(**e["to"])), "kind": e["kind"]} for e in edges]

    def tree(self, forward: bool) -> Iterator[Branch]:
        """From the node; or with none, from each table that nothing feeds, and then from any cycle that is left."""
        by_column = bool(self.node and self.node.column)
        beside: dict[Node, dict[Node, EdgeKind | None]] = {}
        by_table: defaultdict[str, set[Node]] = defaultdict(set)
        for source, target, kind in self._links(by_column):
            here, there = (source, target) if forward else (target, source)
            kinds = beside.setdefault(here, {})
            by_table[here.table].add(here)
            kinds[there] = EdgeKind.VALUE if kinds.get(there) is EdgeKind.VALUE else kind
        fed = {there for here, kinds in beside.items() for there in kinds if there != here}
        starts = [self.node] if self.node else sorted(beside, key=lambda node: (node in fed, node.table))
        shown: set[Node] = set()
        for start in (each for each in starts if each not in shown):
            stack = [Branch(0, start, None, False)]
            while stack:
                branch = stack.pop()
                node = branch.node
                near = {
                    n: kind
                    for here in by_table[node.table]
                    if _touches(here, node)
                    for n, kind in beside[here].items()
                    if n != node
                }
                yield Branch(branch.depth, node, branch.kind, node in shown and bool(near))
                if node not in shown:
                    shown.add(node)
                    stack += [Branch(branch.depth + 1, n, near[n], False) for n in sorted(near, key=str, reverse=True)]

    def _links(self, by_column: bool) -> Iterator[tuple[Node, Node, EdgeKind | None]]:
        if by_column:
            return ((edge.source, edge.target, edge.kind) for edge in self.edges)
        return ((Node(source), Node(target), None) for source, target in dict.fromkeys(map(tables_of, self.edges)))


def _touches(here: Node, node: Node) -> bool:
    return here.column is None or node.column is None or overlap(here.column, node.column)
