"""Buckets: their counts, their measurements with those of their segments and drafts, and the checkpoints."""

import hashlib
import json
from array import array
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from functools import cache
from typing import Any

from sqlalchemy import Connection, Double, Text, delete, insert, select, type_coerce

from headwater.model.buckets import Bucket, BucketCount, Buckets, Checkpoint, Layout, Layouts
from headwater.model.spec import Segment
from headwater.store.codec import decoder, encode
from headwater.store.columns import among
from headwater.store.schema import bucket_counts, buckets, checkpoints, layouts

Reading = Callable[[], AbstractContextManager[Connection]]
_Earlier = tuple[tuple[datetime, int], ...]


def load(connection: Connection, table: int, reading: Reading) -> Buckets:
    """Measurements are read in a transaction from `reading`, once each, when they are first asked for."""
    read: dict[int, Bucket] = {}

    def stored(indexes: Collection[int]) -> dict[int, Bucket]:
        if missing := (counted.keys() & indexes) - read.keys():
            with reading() as later:
                read.update(_measurements(later, table, missing))
        return {index: read[index] for index in indexes if index in read}

    saved = select(*checkpoints.c["number", "digest", "state"]).where(checkpoints.c.table_id == table)
    its = [Checkpoint(*row) for row in connection.execute(saved.order_by(checkpoints.c.number))]
    counted = Buckets(counts(connection, [table])[table], stored, its)
    return counted


def counts(connection: Connection, tables: Collection[int]) -> defaultdict[int, list[BucketCount]]:
    """By table. There are many, but few different times and changes among them, so each of those is decoded once."""
    column = bucket_counts.c
    raw = (type_coerce(column.measured_at, Double), type_coerce(column.earlier, Text))
    chosen = select(*column["table_id", "number", "row_count", "change_signal", "expired", "since"], *raw)
    moment, time = cache(lambda seconds: datetime.fromtimestamp(seconds, UTC)), cache(decoder(datetime | None))
    changes = cache(lambda text: decoder(_Earlier)(json.loads(text)))
    found = defaultdict(list)
    stored: Sequence[Any] = connection.execute(chosen.where(among(column.table_id, tables))).all()
    for table, index, rows, signal, expired, since, at, earlier in stored:
        found[table].append(BucketCount(index, rows, moment(at), signal, changes(earlier), expired, time(since)))
    return found


def filled(connection: Connection, tables: Collection[int], first: int) -> dict[int, set[int]]:
    """By table, the numbers of its buckets with rows, from that one on."""
    column, found = bucket_counts.c, defaultdict(set)
    chosen = select(column.table_id, column.number).where(among(column.table_id, tables), column.row_count > 0)
    for table, number in connection.execute(chosen.where(column.number >= first)).all():
        found[table].add(number)
    return found


def save(connection: Connection, table: int, old: Buckets, new: Buckets, first_with_drafts: int) -> None:
    """Writes only the counts that are not the very ones in `old`, and the measurements that are not yet saved."""
    gone, changed = old.keys() - new.keys(), [count for index, count in new.items() if old.get(index) is not count]
    for stored, indexes in ((bucket_counts, {each.index for each in changed}), (buckets, new.unsaved.keys())):
        if stale := gone | (old.keys() & indexes):
            connection.execute(delete(stored).where(stored.c.table_id == table, among(stored.c.number, stale)))
    if changed:
        rows = [_counted(table, c) | {"change_signal": c.change_signal, "expired": c.expired} for c in changed]
        connection.execute(insert(bucket_counts), rows)
    if parts := [part for bucket in new.unsaved.values() for part in _parts(bucket)]:
        digests = _save_layouts(connection, table, (bucket.layout for _, _, bucket in parts))
        connection.execute(insert(buckets), [_row(table, *part, digests) for part in parts])
        is_old_draft = buckets.c.table_id == table, buckets.c.number < first_with_drafts, buckets.c.draft_until != ""
        connection.execute(delete(buckets).where(*is_old_draft))


def save_checkpoints(
    connection: Connection, table: int, old: Collection[Checkpoint], new: Collection[Checkpoint]
) -> None:
    if gone := [each.index for each in old if each not in new]:
        connection.execute(
            delete(checkpoints).where(checkpoints.c.table_id == table, among(checkpoints.c.number, gone))
        )
    if rows := [
        {"table_id": table, "number": c.index, "digest": c.digest, "state": c.state} for c in new if c not in old
    ]:
        connection.execute(insert(checkpoints), rows)


def _measurements(connection: Connection, table: int, indexes: Collection[int]) -> dict[int, Bucket]:
    listed, made = select(layouts.c.digest, layouts.c.stats).where(layouts.c.table_id == table), Layouts()
    by_digest = {digest: made[tuple(map(tuple, stats))] for digest, stats in connection.execute(listed)}
    found: dict[int, Bucket] = {}
    drafts: defaultdict[tuple[int, str], dict[datetime, Bucket]] = defaultdict(dict)
    segments: defaultdict[int, dict[Segment, Bucket]] = defaultdict(dict)
    for row in connection.execute(select(buckets).where(buckets.c.table_id == table, among(buckets.c.number, indexes))):
        bucket = Bucket(
            row.number,
            row.row_count,
            row.measured_at,
            earlier=decoder(_Earlier)(row.earlier),
            since=decoder(datetime | None)(row.since),
            layout=by_digest[row.layout],
            numbers=array("d", row.numbers),
            values=row.top_values,
            points=_points(row.point_fields, row.points) if row.points else {},
            drafts={} if row.draft_until else drafts[row.number, row.segment],
            segments={} if row.draft_until or row.segment else segments[row.number],
        )
        if row.draft_until:
            drafts[row.number, row.segment][datetime.fromisoformat(row.draft_until)] = bucket
        elif row.segment:
            segments[row.number][decoder(Segment)(json.loads(row.segment))] = bucket
        else:
            found[row.number] = bucket
    return found


def _points(fields: Sequence[str], stored: bytes) -> dict[str, "array[float]"]:
    size = len(stored) // len(fields)
    return {name: array("d", stored[n * size : (n + 1) * size]) for n, name in enumerate(fields)}


def _parts(bucket: Bucket) -> Iterator[tuple[Segment, datetime | None, Bucket]]:
    for segment, its in (((), bucket), *bucket.segments.items()):
        yield segment, None, its
        yield from ((segment, until, draft) for until, draft in its.drafts.items())


def _save_layouts(connection: Connection, table: int, used: Iterable[Layout]) -> dict[int, str]:
    """Gives each one's digest, by its identity."""
    lists = {identity: list(layout) for identity, layout in {id(layout): layout for layout in used}.items()}
    digests = {identity: hashlib.sha256(json.dumps(keys).encode()).hexdigest()[:16] for identity, keys in lists.items()}
    wanted = {digests[identity]: keys for identity, keys in lists.items()}
    there = set(connection.scalars(select(layouts.c.digest).where(layouts.c.table_id == table)))
    if new := [{"table_id": table, "digest": digest, "stats": wanted[digest]} for digest in wanted.keys() - there]:
        connection.execute(insert(layouts), new)
        in_use = select(buckets.c.layout).where(buckets.c.table_id == table)
        unused = layouts.c.digest.not_in(in_use), layouts.c.digest.not_in(wanted)
        connection.execute(delete(layouts).where(layouts.c.table_id == table, *unused))
    return digests


def _counted(table: int, count: BucketCount) -> dict[str, Any]:
    when = {"measured_at": count.measured_at, "since": encode(count.since), "earlier": encode(count.earlier)}
    return {"table_id": table, "number": count.index, "row_count": count.rows, **when}


def _row(
    table: int, segment: Segment, until: datetime | None, bucket: Bucket, digests: dict[int, str]
) -> dict[str, Any]:
    return _counted(table, bucket) | {
        "segment": json.dumps(segment) if segment else "",
        "draft_until": encode(until) or "",
        "layout": digests[id(bucket.layout)],
        "numbers": bucket.numbers.tobytes(),
        "top_values": bucket.values,
        "point_fields": list(bucket.points),
        "points": b"".join(each.tobytes() for each in bucket.points.values()) or None,
    }
