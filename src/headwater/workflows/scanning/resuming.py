"""Keeps a backfill's chunks in the store as they are measured."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from hashlib import sha256

from headwater.measure.buckets import Found
from headwater.measure.queries import Measured
from headwater.measure.rows import Rows
from headwater.store import unfinished
from headwater.store.database import Store

_GOOD_FOR = timedelta(days=2)


@dataclass(frozen=True)
class StoredStash:
    store: Store
    table: str
    clock: datetime

    def load(self, rows: Rows) -> Found:
        found = Found()
        with self.store.reading() as connection:
            for chunk in unfinished.chunks(connection, self.table, _plan(rows), self.clock - _GOOD_FOR):
                for results, stored in zip((found.table, found.segments), chunk, strict=True):
                    results.update({b: Measured({(f, s): n for f, s, n in stats}, top) for b, stats, top in stored})
        return found

    def add(self, rows: Rows, chunk: Found) -> None:
        stored = [
            [(b, [(*key, n) for key, n in its.stats.items()], its.values) for b, its in results.items()]
            for results in (chunk.table, chunk.segments)
        ]
        with self.store.writing() as connection:
            unfinished.add(connection, self.table, rows.spec.settings, _plan(rows), self.clock, stored)


def _plan(rows: Rows) -> str:
    """What the measurements mean. A sample of a table that has grown since gives slightly other leads."""
    fields = tuple(replace(field, lead_days=round(field.lead_days)) for field in rows.spec.fields)
    spec = replace(rows.spec, fields=fields, based_on=(0, 0), notes=())
    return sha256(repr((spec, rows.checks)).encode()).hexdigest()
