"""The lineage as it is now, for showing. It saves nothing."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from sqlalchemy import Connection

from headwater.config.settings import Settings
from headwater.lineage.cache import Cache
from headwater.lineage.catalog import Catalog
from headwater.lineage.graph import Graph, overlap
from headwater.model.errors import SourceError
from headwater.model.incidents import Severity
from headwater.model.lineage import Node
from headwater.model.tables import TableRef
from headwater.results.tables import Health
from headwater.store import anomalies, histories, received, sources
from headwater.store import lineage as stored_lineage
from headwater.store.database import Store
from headwater.workflows.locating.targets import closing, known_targets
from headwater.workflows.tracing import lineage
from headwater.workflows.tracing.graph import graph_of
from headwater.workflows.views.health import states

_BY_COLUMN = (Health.BROKEN, Health.WARNING)  # any other state is that of each of the table's columns


def current(store: Store, project: Path, settings: Settings, now: datetime) -> tuple[Graph, dict[Node, str | None]]:
    """With each table's health. Files are read afresh; a source is only opened if it has never been scanned."""
    with store.reading() as connection:
        stored, seen = histories.every(connection), sources.every(connection)
        before, cache = stored_lineage.load(connection), Cache(stored_lineage.load_cache(connection))
        health = {name: state.health for name, state in states(connection, settings, now).items()}
        events = received.reports(connection)
        by_column = _column_health(connection, health)
    known = known_targets(project, settings, seen)
    listed = (name for source in known.keys() & seen.keys() for name in seen[source].listing)
    tables = lineage.known_tables(stored.values(), listed)
    views: dict[TableRef, tuple[str, str]] = {}
    with closing(known.values()):
        for source in (known[each].source for each in known.keys() - seen.keys()):
            for ref in source.tables():
                with suppress(SourceError), source.open(ref) as relation:
                    tables[ref] = list(relation.columns)
            views |= source.views()
    catalog = Catalog(tables, {each.name: each.path for each in known.values() if each.path})
    found = lineage.read(project, settings.lineage, catalog, views, lineage.of_sources(before, seen), cache, events)
    if lineage.lost_by(before, found):
        found = replace(before, problems=found.problems)
    return Graph(found), {Node(str(ref)): health.get(str(ref)) for ref in tables} | by_column


def as_scanned(connection: Connection, settings: Settings, now: datetime) -> tuple[Graph, dict[Node, str | None]]:
    """As the last scan left it. It reads no file."""
    health = {name: state.health for name, state in states(connection, settings, now).items()}
    known = {Node(name): state.value for name, state in health.items()}
    return graph_of(connection, ()), known | _column_health(connection, health)


def _column_health(connection: Connection, health: Mapping[str, str]) -> dict[Node, str | None]:
    """For the columns of the tables that are not well. A fault in the rows is one in every column."""
    stored, found = histories.every(connection), dict[Node, str | None]()
    by_table = defaultdict(list)
    for spell in (each for each in anomalies.spells(connection) if health.get(each.table) in _BY_COLUMN):
        by_table[spell.table].append(spell)
    for table, wrong in by_table.items():
        for column in lineage.columns_of(stored[table].history):
            its = {a.severity for a in wrong if overlap(a.column or column.name, column.name)}
            found[Node(table, column.name)] = (
                Health.BROKEN if Severity.HARD in its else Health.WARNING if its else Health.OK
            )
    return found
