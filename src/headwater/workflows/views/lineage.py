"""The graph that `lineage` shows, with each table's health: one script's, the last scan's, or the project's now."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sqlalchemy import Connection

from headwater.config.settings import FILE_NAME
from headwater.lineage.cache import Cache
from headwater.lineage.catalog import Catalog
from headwater.lineage.graph import Graph, overlap
from headwater.model.errors import SourceError, UsageError
from headwater.model.incidents import Severity
from headwater.model.lineage import Node
from headwater.model.tables import TableRef
from headwater.results.tables import Health
from headwater.store import anomalies, histories, lineage, received, sources, tables
from headwater.workflows.discovery.targets import closing, known_targets
from headwater.workflows.scanning.lineage import columns_of, known_tables, lost_by, of_sources, read
from headwater.workflows.views.health import states
from headwater.workflows.workspace import Workspace

_BY_COLUMN = (Health.BROKEN, Health.WARNING)  # any other state is that of each of the table's columns


def graph_and_health(
    workspace: Workspace, node: str | None, as_scanned: bool, sql: Path | None, dialect: str | None, schema: Path | None
) -> tuple[Graph, dict[Node, str | None]]:
    if sql is not None:
        from headwater.lineage.standalone import read_standalone

        return Graph(read_standalone(sql, dialect, schema)), {}
    if dialect or schema:
        hint = f"for the project's scripts, set lineage in {FILE_NAME}"
        raise UsageError("--dialect and --schema go with --sql", hint)
    if not as_scanned:
        return _current(workspace)
    with workspace.store().reading() as connection:  # links give a table's full name, perhaps with a column's
        names = list(tables.some(connection, [node, node.rpartition(".")[0]])) if node else []
        graph = Graph(lineage.load(connection, names or None, downstream=True))
        return graph, _health(workspace, connection, {*names, *graph.tables} if names else None)


def _current(workspace: Workspace) -> tuple[Graph, dict[Node, str | None]]:
    """Files are read afresh; a source is only opened if it has never been scanned. It saves nothing."""
    settings, views = workspace.settings(), dict[TableRef, tuple[str, str]]()
    with workspace.store().reading() as connection:
        known = known_targets(workspace.folder, settings, seen := sources.every(connection))
        before, cache = lineage.load(connection), Cache(lineage.load_cache(connection))
        columns, events = known_tables(connection, known, ()), received.reports(connection)
        health = _health(workspace, connection, None)
    with closing(known.values()):
        for source in (known[each].source for each in known.keys() - seen.keys()):
            for ref in source.tables():
                with suppress(SourceError), source.open(ref) as relation:
                    columns[ref] = list(relation.columns)
            views |= source.views()
    catalog = Catalog(columns, {each.name: each.path for each in known.values() if each.path})
    found = read(workspace.folder, settings.lineage, catalog, views, of_sources(before, seen), cache, events)
    if lost_by(before, found):
        found = replace(before, problems=found.problems)
    return Graph(found), dict.fromkeys(Node(str(ref)) for ref in columns) | health


def _health(workspace: Workspace, connection: Connection, names: Collection[str] | None) -> dict[Node, str | None]:
    """Also of the columns of the tables that are not well. A fault in the rows is one in every column."""
    watched = None if names is None else [name for name, each in tables.some(connection, names).items() if each.watched]
    by_table = states(connection, workspace.settings(), workspace.now(), watched)
    found: dict[Node, str | None] = {Node(name): state.health.value for name, state in by_table.items()}
    wrong = defaultdict(list)
    for anomaly in anomalies.summaries(
        connection, [name for name, its in by_table.items() if its.health in _BY_COLUMN]
    ):
        wrong[anomaly.table].append(anomaly)
    for table, stored in histories.some(connection, wrong).items():
        for column in columns_of(stored.table):
            its = {a.severity for a in wrong[table] if overlap(a.column or column.name, column.name)}
            found[Node(table, column.name)] = (
                Health.BROKEN if Severity.HARD in its else Health.WARNING if its else Health.OK
            )
    return found
