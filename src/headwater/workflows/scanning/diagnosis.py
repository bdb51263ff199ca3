"""After the tables of a scan are saved: brings the lineage up to date, and looks again upstream of what broke."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import astuple, replace
from datetime import datetime
from pathlib import Path

from headwater.config.settings import FILE_NAME, LineageSettings, Settings
from headwater.detect import second_look
from headwater.diagnose.grouping import groups
from headwater.lineage.cache import Cache
from headwater.lineage.catalog import Catalog
from headwater.lineage.graph import Graph
from headwater.lineage.query_history import read_query_history
from headwater.model.errors import ConfigError, SourceError
from headwater.model.incidents import Anomaly
from headwater.model.lineage import Lineage, LostLineageError, Node
from headwater.store import anomalies, histories, received, sources
from headwater.store import lineage as stored_lineage
from headwater.store.database import Store
from headwater.workflows.gating.breaker import Breaker
from headwater.workflows.locating.listing import Listing
from headwater.workflows.locating.targets import Target
from headwater.workflows.runner.probes import with_probes
from headwater.workflows.runner.steps import context_of
from headwater.workflows.scanning import slips
from headwater.workflows.tracing import lineage

_TABLES_LOOKED_AT = 20  # upstream of one fault, the nearest first

_Question = tuple[str, set[str | None], list[Anomaly]]  # a broken table, the columns that feed it, and what it shows


def refresh_lineage(
    store: Store,
    project: Path,
    settings: Settings,
    known: Mapping[str, Target],
    listings: Sequence[Listing],
    now: datetime,
    last_scan: datetime | None,
) -> Lineage:
    views = {ref: view for each in listings for ref, view in each.source.views().items()}
    asked = {each.target.name: each.source.statements() for each in listings if each.target.options.query_history}
    with store.reading() as connection:
        before, stored = stored_lineage.load(connection), histories.every(connection)
        events, seen = received.reports(connection), sources.every(connection)
        if (
            not (views or any(its for its, _ in asked.values()) or events or before.jobs or before.edges)
            and settings.lineage == LineageSettings()
        ):
            return before
        cache = Cache(stored_lineage.load_cache(connection))
    listed = [name for source in known.keys() & seen.keys() for name in seen[source].listing]
    tables = lineage.known_tables(stored.values(), [*listed, *(str(ref) for each in listings for ref in each.tables)])
    catalog = Catalog(tables, {name: target.path for name, target in known.items() if target.path})
    kept = lineage.of_sources(before, known.keys() - {each.target.name for each in listings})
    for source, (statements, dialect) in asked.items():
        kept = kept.merge(read_query_history(source, map(astuple, statements), dialect, catalog, cache))
    found = lineage.read(project, settings.lineage, catalog, views, kept, cache, events)
    hint = f"mend it, or correct `lineage` in {FILE_NAME}"
    hint += "; `dbt compile` writes a manifest" * bool(settings.lineage.dbt)
    if problem := lineage.lost_by(before, found):
        kind = ConfigError if problem.is_unread else LostLineageError
        raise kind(f"the lineage could not be read: {problem}", f"{hint}. Until then the last good lineage stands")
    if cut := lineage.cut_off(before, found, map(str, tables)):
        with store.reading() as connection:
            slips.check_cut_off(Breaker(connection, settings, now), cut)
    cache.drop_unused()
    with store.writing() as connection:
        if cache.changed:
            stored_lineage.save_cache(connection, dict(cache.entries))
        stored_lineage.note_versions(connection, found.jobs, now, last_scan)
        if stored_lineage.save(connection, found):
            anomalies.ask_for_grouping(connection)
    if problem := next((each for each in found.problems if each.is_unread), None):
        raise ConfigError(f"the lineage could not be read: {problem}", hint)
    return found


def look_upstream(store: Store, settings: Settings, graph: Graph, listings: Sequence[Listing]) -> None:
    """For each fault with healthy tables above it. What is found is stored as hints, and grouped like any anomaly."""
    with store.reading() as connection:
        stored = {name: each for name, each in histories.every(connection).items() if each.watched}
        changed = anomalies.ungrouped(connection)
        if not any(each.id in changed and graph.parents(name) for name, each in stored.items()):
            return
        found = anomalies.of_tables(connection, [each.id for each in stored.values()]).values()
    asked: defaultdict[str, list[_Question]] = defaultdict(list)
    for group in groups(found, lambda table: stored[table].history.ref.source, graph):
        root = group.root
        if (
            stored[root.table].id in changed
            and not root.lead.hint
            and (effects := [a for a in root.members if a.strength])
        ):
            for table, columns in list(_feeding(graph, root.node).items())[:_TABLES_LOOKED_AT]:
                asked[table].append((root.table, columns, effects))
    for name in asked.keys() & stored.keys():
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
        stored = histories.load(connection, name, reading=store.reading)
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
