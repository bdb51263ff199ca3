"""Keeps the store in step with headwater.yml, and finishes what a killed scan left. It needs no source."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime
from os.path import normpath
from pathlib import Path

from sqlalchemy import Connection

from headwater.config.settings import FILE_NAME, Settings, TableSettings, expand
from headwater.model.errors import UsageError
from headwater.model.history import History
from headwater.model.incidents import Anomaly, Outcome
from headwater.model.names import resolve
from headwater.store import anomalies, breakers, histories, scrubbing, sources, unfinished
from headwater.store.database import Store
from headwater.store.histories import Stored
from headwater.store.local import LocalStore
from headwater.workflows.triage.group import regroup


def store_of(project: Path, settings: Settings, create: bool) -> Store:
    if not settings.store:
        return LocalStore.of(project, create)
    from headwater.store.shared import SharedStore

    return SharedStore(expand(settings.store)).checked()


def settle(store: Store, settings: Settings) -> None:
    """Every command begins here. It takes the write lock only if there is something to do."""
    with store.reading() as connection:
        stored = histories.every(connection) if settings.has_private_columns else {}
        exposed = [name for name, each in stored.items() if _is_exposed(connection, each, settings.table(name))]
        outdated = [name for name, its in unfinished.every(connection) if its != settings.table(name).fingerprint]
        is_clean = not exposed and not outdated and not list(scrubbing.needed(connection))
        # A scan that is under way groups its tables when it has seen them all. Sooner, one cause would be several.
        if is_clean and (not anomalies.ungrouped(connection) or store.is_being_scanned):
            return
    with store.writing() as connection:
        for statement in scrubbing.needed(connection):
            connection.execute(statement)
        unfinished.drop(connection, outdated)  # a column may have been made private since
        for name in exposed:
            _purge(connection, name, settings.table(name))
        regroup(connection)


def retire(connection: Connection, stored: Stored, now: datetime) -> None:
    """For a table that is no longer watched: its open anomalies end."""
    histories.retire(connection, stored.id)
    before = anomalies.of_tables(connection, [stored.id])
    after = [anomaly if anomaly.end else anomaly.ended(now, Outcome.RETIRED) for anomaly in before.values()]
    anomalies.exchange(connection, stored.id, before, after)


def forget(connection: Connection, project: Path, source: str, settings: Settings, now: datetime) -> list[str]:
    """Takes a source's name or path, and gives the names of its tables."""
    if source in settings.sources:
        raise UsageError(f"{source} is listed in {FILE_NAME}", "take it out of that file, and scan")
    seen = sources.every(connection)
    given = {Path(normpath(base / source)) for base in (Path.cwd(), project)}
    by_path = (name for name, each in seen.items() if each.location and project / each.location in given)
    source = source if source in seen else next(by_path, None) or resolve(source, seen, "source")
    sources.forget(connection, source)
    tables = {name: each for name, each in histories.every(connection).items() if each.history.ref.source == source}
    for stored in tables.values():
        retire(connection, stored, now)
    regroup(connection, now)
    return list(tables)


def _is_exposed(connection: Connection, stored: Stored, settings: TableSettings) -> bool:
    """Whether anything is kept of a column that is marked private. Buckets are only read for a dropped one."""
    history = stored.history
    if not history.spec or not any(column.private for column in settings.columns.values()):
        return False
    fields = history.spec.fields
    if any(not field.private and settings.column(field.name).private for field in fields):
        return True
    dropped = {column.name for each in history.schemas for column in each.columns or ()} - {f.column for f in fields}
    if not dropped or not (loaded := histories.load(connection, str(history.ref))):
        return False
    found = list(anomalies.of_tables(connection, [stored.id]).values())
    purged, kept = _purged(loaded.history, found, settings)
    return kept != found or bool(purged.buckets.unsaved)


def _purge(connection: Connection, name: str, settings: TableSettings) -> None:
    stored = histories.load(connection, name)
    assert stored and stored.history.spec
    spec = stored.history.spec
    before = anomalies.of_tables(connection, [stored.id])
    history, kept = _purged(stored.history, before.values(), settings)
    histories.save(connection, stored, history)
    anomalies.exchange(connection, stored.id, before, kept)
    known = {column.name for each in history.schemas for column in each.columns or ()}
    known |= {field.name for field in spec.fields}
    already = {field.name for field in spec.fields if field.private}
    breakers.conceal(connection, history.ref.name, {each for each in known - already if settings.column(each).private})


def _purged(history: History, found: Collection[Anomaly], settings: TableSettings) -> tuple[History, list[Anomaly]]:
    from headwater.diagnose.continuity import without_values
    from headwater.measure import purge

    spec = history.spec
    assert spec
    names = purge.measured_fields(history) | {f.name for f in spec.fields} | {name for a in found for name in a.columns}
    private = {name for name in names if settings.column(name).private}
    fields = tuple(replace(f, private=True, public=False) if f.name in private else f for f in spec.fields)
    history = replace(history, spec=replace(spec, fields=fields))
    return purge.purged(history, private), without_values(found, private)
