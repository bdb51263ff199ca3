"""Reads the project's lineage from all its origins."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from headwater.config.settings import FILE_NAME, LineageSettings, expand
from headwater.lineage.cache import Cache
from headwater.lineage.catalog import Catalog
from headwater.lineage.query_history import ORIGIN, READER
from headwater.model.history import History
from headwater.model.lineage import Edge, Lineage, Problem
from headwater.model.tables import Column, TableRef
from headwater.store.codec import decoder
from headwater.store.histories import Stored

Views = Mapping[TableRef, tuple[str, str]]
_VIEW = "view"


def known_tables(stored: Iterable[Stored], listed: Iterable[str]) -> dict[TableRef, list[Column]]:
    """Those that are `listed` and not watched have no columns."""
    watched = (each.history for each in stored if each.watched and not each.history.is_job)
    tables: dict[TableRef, list[Column]] = {TableRef(*name.split(".", 2)): [] for name in listed}
    return tables | {history.ref: columns_of(history) for history in watched}


def columns_of(history: History) -> list[Column]:
    """With those that were dropped, which scripts may still read, and the fields found inside JSON."""
    columns = {column.name: column for version in reversed(history.schemas) for column in version.columns or ()}
    fields = history.spec.fields if history.spec else ()
    return [*columns.values(), *(Column(field.name, "", field.kind) for field in fields if field.path)]


def read(
    project: Path,
    settings: LineageSettings,
    catalog: Catalog,
    views: Views,
    kept: Lineage,
    cache: Cache,
    received: Sequence[Any],
) -> Lineage:
    """`kept` is what is known of the views of sources that are not at hand. `received` are stored events."""
    from headwater.lineage.dbt import read_dbt
    from headwater.lineage.declared import read_declared
    from headwater.lineage.events import Event
    from headwater.lineage.openlineage import read_openlineage
    from headwater.lineage.scripts import read_scripts
    from headwater.lineage.views import read_views

    def paths(written: Iterable[str]) -> list[Path]:
        return [Path(expand(each)).expanduser() for each in written]

    events = [decoder(Event)(report["event"]) for report in received]
    return kept.merge(
        read_views(views, catalog, cache),
        read_scripts(paths(settings.sql), project, settings.dialect or "duckdb", catalog, cache),
        read_dbt(paths(settings.dbt), project, catalog, cache),
        read_openlineage(paths(settings.openlineage), project, catalog, cache, events),
        read_declared(((edge.source, edge.target) for edge in settings.edges), catalog),
    )


def lost_by(before: Lineage, found: Lineage) -> Problem | None:
    """A problem that has cut a table off from one that feeds it, which would lift the blocks between them."""
    known = {(each.origin, each.message) for each in before.problems}
    if not (new := {p.origin: p for p in found.problems if p.is_unread or (p.origin, p.message) not in known}):
        return None
    lost = (edge.job or FILE_NAME for edge in _lost(before, found))
    unread = next((each for each in new.values() if each.is_unread), None)
    return next(filter(None, (new.get(origin, unread) for origin in lost)), None)


def cut_off(before: Lineage, found: Lineage, tables: Iterable[str]) -> set[tuple[str, str]]:
    """Each input that a table has lost, with that table, where nothing of ours is now known to make it.

    A model that reads other tables instead has been rewritten. One that reads an unknown table is misspelt.
    """
    reported = {job.name for job in before.jobs if job.origin not in ("sql", "dbt")}  # by a source, and so no slip
    if not (lost := {(e.source.table, e.target.table) for e in _lost(before, found) if e.job not in reported}):
        return lost
    known = {*tables, *(table for job in found.jobs for table in job.outputs), *(e.source.table for e in before.edges)}
    made = {edge.target.table for edge in found.edges}
    made -= {edge.target.table for edge in found.edges if edge.source.table not in known}
    return {(source, target) for source, target in lost if target not in made}


def _lost(before: Lineage, found: Lineage) -> Iterator[Edge]:
    """Between tables that are no longer joined at all."""
    joined = {(edge.source.table, edge.target.table) for edge in found.edges}
    return (edge for edge in before.edges if (edge.source.table, edge.target.table) not in joined)


def of_sources(stored: Lineage, sources: Iterable[str]) -> Lineage:
    """The part that came from these sources' views and queries. Their text is not stored: it may hold credentials."""
    prefixes = tuple(f"{source}." for source in sources)
    jobs = tuple(job for job in stored.jobs if job.origin in (_VIEW, ORIGIN) and job.name.startswith(prefixes))
    names = {job.name for job in jobs}
    return Lineage(
        tuple(edge for edge in stored.edges if edge.job in names),
        jobs,
        tuple(each for each in stored.consumers if each.kind == READER and each.inputs[0].startswith(prefixes)),
        problems=tuple(problem for problem in stored.problems if problem.origin in names),
    )
