"""Looks again upstream of what broke, for faults that were too faint to show there."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from headwater.config.settings import Settings
from headwater.detect import second_look
from headwater.lineage.graph import Graph
from headwater.model.errors import SourceError
from headwater.model.incidents import Anomaly
from headwater.model.lineage import Node
from headwater.store import anomalies, histories, lineage, regrouping, tables
from headwater.store.database import Store
from headwater.workflows.discovery.listing import Listing
from headwater.workflows.runner.probes import with_probes
from headwater.workflows.runner.steps import context_of

_TABLES_LOOKED_AT = 20  # upstream of one fault, the nearest first

_Question = tuple[str, set[str | None], list[Anomaly]]  # a broken table, the columns that feed it, and what it shows


def look_upstream(store: Store, settings: Settings, listings: Sequence[Listing]) -> None:
    """For each changed fault with healthy tables above it. What is found is stored as hints, and grouped as usual."""
    with store.reading() as connection:
        queued = regrouping.queued(connection)
        changed = {each.table for each in queued}
        if not changed or not any(map(Graph(lineage.load(connection, changed)).parents, changed)):
            return
        from headwater.diagnose.grouping import groups
        from headwater.workflows.triage.neighbourhood import neighbourhood

        near = neighbourhood(connection, queued)
        graph = Graph(lineage.load(connection, near.tables, downstream=True))
        watched = {
            name for name, each in tables.some(connection, {*near.tables, *graph.tables}).items() if each.watched
        }
    asked: defaultdict[str, list[_Question]] = defaultdict(list)
    for group in groups([each for each in near.anomalies.values() if each.table in watched], graph, near.buckets):
        root = group.root
        effects = [anomaly for anomaly in root.members if anomaly.left_band]
        if effects and root.table in changed and not root.lead.deviation.faint:
            for table, columns in list(_feeding(graph, root.node).items())[:_TABLES_LOOKED_AT]:
                asked[table].append((root.table, columns, effects))
    for name in asked.keys() & watched:
        _look_at(store, settings, graph, name, asked[name], listings)


def _feeding(graph: Graph, node: Node) -> dict[str, set[str | None]]:
    """The columns whose values it is computed from, or for a fault in the rows, the tables."""
    columns: defaultdict[str, set[str | None]] = defaultdict(set)
    sources = graph.computed_from(node) if node.column else None
    for each in graph.upstream(node):
        if each.table != node.table and (sources is None or (each.column and sources.how(each))):
            columns[each.table].add(each.column)
    return columns


def _look_at(
    store: Store,
    settings: Settings,
    graph: Graph,
    name: str,
    asked: list[_Question],
    listings: Sequence[Listing],
) -> None:
    with store.reading() as connection:
        stored = histories.load(connection, name, store.reading)
    assert stored
    history, chosen = stored.history, settings.table(name)
    context = context_of(history, chosen)
    needed = second_look.needs(context, [effect for _, _, effects in asked for effect in effects])
    faint = second_look.faint_anomalies(replace(context, measurements=history.buckets.read(needed)))
    wanted: set[Anomaly] = set()
    for table, columns, effects in asked:
        wanted.update(second_look.foreshadowing(faint, columns, effects))
        diverting = second_look.diverting(faint, effects)
        wanted.update(each for each in diverting if graph.reach(Node(name, each.column)).how(Node(table)))
    if not (hints := [each for each in faint if each in wanted]):
        return
    source = next((each.source for each in listings if history.ref in each.tables), None)
    if source:
        with suppress(SourceError), source.open(history.ref) as relation:
            hints = with_probes(relation, context, hints, ())
    with store.writing() as connection:
        before = anomalies.of_tables(connection, [stored.id])
        new = [
            replace(each, end=each.end or each.last) for each in hints if not any(map(each.overlaps, before.values()))
        ]
        anomalies.exchange(connection, stored.id, before, [*before.values(), *new])
