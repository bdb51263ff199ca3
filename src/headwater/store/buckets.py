"""Buckets. Their segments and drafts are rows of the same table."""

import hashlib
import json
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Row, bindparam, delete, insert, select

from headwater.model.history import Bucket, StatKey
from headwater.model.spec import Segment
from headwater.store.codec import decoder, encode
from headwater.store.columns import among
from headwater.store.schema import buckets, layouts


def load(connection: Connection, table: int) -> dict[int, Bucket]:
    listed = connection.execute(select(layouts.c.digest, layouts.c.stats).where(layouts.c.table_id == table))
    keys = {digest: tuple(map(tuple, stats)) for digest, stats in listed}
    found: dict[int, Bucket] = {}
    drafts: defaultdict[tuple[int, str], dict[datetime, Bucket]] = defaultdict(dict)
    segments: defaultdict[int, dict[Segment, Bucket]] = defaultdict(dict)
    inner_first = (buckets.c.segment.desc(), buckets.c.draft_until.desc())
    for row in connection.execute(select(buckets).where(buckets.c.table_id == table).order_by(*inner_first)):
        bucket = _bucket(row, keys)
        if row.draft_until:
            drafts[row.number, row.segment][datetime.fromisoformat(row.draft_until)] = bucket
        elif row.segment:
            segment = decoder(Segment)(json.loads(row.segment))
            segments[row.number][segment] = replace(bucket, drafts=drafts[row.number, row.segment])
        else:
            found[row.number] = replace(bucket, drafts=drafts[row.number, ""], segments=segments[row.number])
    return found


def save(connection: Connection, table: int, old: Mapping[int, Bucket], new: Mapping[int, Bucket]) -> None:
    """Writes only the buckets that are not the very ones in `old`."""
    stale = [{"n": index} for index, bucket in old.items() if new.get(index) is not bucket]
    fresh = [bucket for index, bucket in new.items() if old.get(index) is not bucket]
    if stale:
        connection.execute(
            delete(buckets).where(buckets.c.table_id == table, buckets.c.number == bindparam("n")), stale
        )
    if fresh or stale:
        digests = _save_layouts(connection, table, (part for bucket in new.values() for _, _, part in _parts(bucket)))
        if rows := [_row(table, *part, digests) for bucket in fresh for part in _parts(bucket)]:
            connection.execute(insert(buckets), rows)


def filled(connection: Connection, tables: Collection[int], first: int) -> dict[int, set[int]]:
    """By table, the numbers of its buckets with rows, from that one on."""
    whole = (buckets.c.row_count > 0, buckets.c.segment == "", buckets.c.draft_until == "")
    chosen = select(buckets.c.table_id, buckets.c.number).where(*whole, among(buckets.c.table_id, tables))
    found = defaultdict(set)
    for table, number in connection.execute(chosen.where(buckets.c.number >= first)).all():
        found[table].add(number)
    return found


def _parts(bucket: Bucket) -> Iterator[tuple[Segment, datetime | None, Bucket]]:
    for segment, its in (((), bucket), *bucket.segments.items()):
        yield segment, None, its
        yield from ((segment, until, draft) for until, draft in its.drafts.items())


def _save_layouts(connection: Connection, table: int, kept: Iterable[Bucket]) -> dict[int, str]:
    """Gives each list of keys' digest, by its identity."""
    lists = {id(bucket.keys): bucket.keys for bucket in kept}
    digests = {identity: hashlib.sha256(json.dumps(keys).encode()).hexdigest()[:16] for identity, keys in lists.items()}
    wanted = {digests[identity]: keys for identity, keys in lists.items()}
    there = set(connection.scalars(select(layouts.c.digest).where(layouts.c.table_id == table)))
    if unused := there - wanted.keys():
        connection.execute(delete(layouts).where(layouts.c.table_id == table, layouts.c.digest.in_(unused)))
    if new := [{"table_id": table, "digest": digest, "stats": wanted[digest]} for digest in wanted.keys() - there]:
        connection.execute(insert(layouts), new)
    return digests


def _row(
    table: int, segment: Segment, until: datetime | None, bucket: Bucket, digests: dict[int, str]
) -> dict[str, Any]:
    return {
        "table_id": table,
        "number": bucket.index,
        "segment": json.dumps(segment) if segment else "",
        "draft_until": encode(until) or "",
        "row_count": bucket.rows,
        "measured_at": bucket.measured_at,
        "since": encode(bucket.since),
        "token": bucket.token,
        "expired": bucket.expired,
        "earlier": encode(bucket.earlier),
        "layout": digests[id(bucket.keys)],
        "numbers": bucket.numbers.tobytes(),
        "top_values": bucket.values,
    }


def _bucket(row: Row[Any], keys: dict[str, tuple[StatKey, ...]]) -> Bucket:
    return Bucket(
        index=row.number,
        rows=row.row_count,
        measured_at=row.measured_at,
        keys=keys[row.layout],
        numbers=array("d", row.numbers),
        values=row.top_values,
        token=row.token,
        earlier=tuple((datetime.fromisoformat(at), rows) for at, rows in row.earlier),
        expired=row.expired,
        since=row.since and datetime.fromisoformat(row.since),
    )
