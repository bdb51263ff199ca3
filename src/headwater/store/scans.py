"""The record of past scans, and of how fresh they found each table."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime

from sqlalchemy import Connection, delete, func, insert, select, update

from headwater.model.history import History
from headwater.model.timeline import Timeline
from headwater.model.triage import QueryRecord, ScanRecord, Watermark
from headwater.store.codec import decoder, encode
from headwater.store.columns import among
from headwater.store.schema import queries, scans, watermarks

_KEPT, _KEPT_WITH_QUERIES, _MOST_QUERIES = 2000, 20, 2000


def add(connection: Connection, scan: ScanRecord, its_queries: Iterable[QueryRecord]) -> None:
    added = insert(scans).values(is_partial=scan.is_partial, scan=encode(scan)).returning(scans.c.id)
    id_, slowest = connection.execute(added).scalar_one(), sorted(its_queries, key=lambda query: -query.seconds)
    connection.execute(insert(queries).values(scan_id=id_, queries=encode(tuple(slowest[:_MOST_QUERIES]))))
    connection.execute(delete(queries).where(queries.c.scan_id <= id_ - _KEPT_WITH_QUERIES))
    connection.execute(delete(scans).where(scans.c.id <= id_ - _KEPT))


def queries_of(connection: Connection, ago: int) -> tuple[QueryRecord, ...]:
    """The slowest first, of the scan so many before the last."""
    found = connection.scalar(select(queries.c.queries).order_by(queries.c.scan_id.desc()).offset(ago).limit(1))
    return tuple(map(decoder(QueryRecord), found or ()))


def page(connection: Connection, offset: int, limit: int | None) -> tuple[list[ScanRecord], int]:
    """Newest first, with how many there are in all."""
    rows = connection.scalars(select(scans.c.scan).order_by(scans.c.id.desc()).offset(offset).limit(limit))
    return list(map(decoder(ScanRecord), rows)), connection.scalar(select(func.count()).select_from(scans)) or 0


def last(connection: Connection) -> ScanRecord | None:
    """Of all tables, if there has been one."""
    row = connection.scalar(select(scans.c.scan).order_by(scans.c.is_partial, scans.c.id.desc()).limit(1))
    found: ScanRecord | None = decoder(ScanRecord | None)(row)
    return found


def note_watermark(connection: Connection, table: int, history: History) -> None:
    if not history.spec or history.is_job or not history.latest:
        return
    day, at = Timeline(zone=history.spec.timeline.zone).index(history.latest), history.last_scan
    its = update(watermarks).where(watermarks.c.table_id == table, watermarks.c.day == day)
    if not connection.execute(its.values(last=at)).rowcount:
        connection.execute(insert(watermarks).values(table_id=table, day=day, first=at, last=at))


def watermarks_of(connection: Connection, tables: Collection[int], since: datetime) -> dict[int, list[Watermark]]:
    chosen = select(watermarks).where(among(watermarks.c.table_id, tables), watermarks.c.last >= since)
    found = defaultdict(list)
    for table, *watermark in connection.execute(chosen.order_by(watermarks.c.day)):
        found[table].append(Watermark(*watermark))
    return found
