"""Tables, with their specs and buckets."""

from collections.abc import Collection, Iterable
from contextlib import nullcontext
from dataclasses import dataclass, fields, replace
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Row, bindparam, insert, select, update

from headwater.model.buckets import RECENT_BUCKETS, Buckets, Checkpoint
from headwater.model.history import History
from headwater.store import buckets, commits
from headwater.store.codec import decoder, encode
from headwater.store.columns import among
from headwater.store.database import memo
from headwater.store.schema import tables

_PLAIN = [field.name for field in fields(History) if field.name not in ("buckets", "commits")]
_TOUCH = update(tables).where(tables.c.id == bindparam("its_id"), tables.c.version == bindparam("its_version"))


@dataclass(frozen=True)
class Stored:
    id: int
    version: int
    watched: bool
    history: History
    filled: int = 0  # buckets with rows
    begins: datetime | None = None  # the first of them
    verified: datetime | None = None  # every bucket has been measured at this time or since


def every(connection: Connection) -> dict[str, Stored]:
    """By full name, without their buckets. Only those that have changed since the last call are read in full."""
    state = (tables.c.name, tables.c.id, tables.c.version, tables.c.last_scan, tables.c.error)
    keys = list(map(tuple, connection.execute(select(*state))))
    known: dict[tuple[Any, ...], Stored] = memo(connection).get("tables", {})
    if changed := {key[1]: key for key in keys if key not in known}:
        rows = connection.execute(select(tables).where(among(tables.c.id, changed)))
        known = known | {changed[row.id]: _stored(row) for row in rows}
    memo(connection)["tables"] = known = {key: known[key] for key in sorted(keys)}
    return {key[0]: stored for key, stored in known.items()}


def load(
    connection: Connection, name: str, known: Stored | None = None, reading: buckets.Reading | None = None
) -> Stored | None:
    """`known` is the table as `every` gave it, which saves decoding it again if it has not changed.

    Its measurements are read as they are needed: in this transaction, or if it will be over by then, by `reading`.
    """
    row = connection.execute(select(tables).where(tables.c.name == name)).first()
    if row is None:
        return None
    stored = known if known and (known.version, known.history.error) == (row.version, row.error) else _stored(row)
    its = commits.load(connection, row.id) if stored.history.is_lake else ()
    counts = buckets.load(connection, row.id, reading or (lambda: nullcontext(connection)))
    return replace(stored, history=replace(stored.history, buckets=counts, commits=its))


def version(connection: Connection, name: str) -> int | None:
    found: int | None = connection.scalar(select(tables.c.version).where(tables.c.name == name))
    return found


def save(
    connection: Connection, before: Stored | None, history: History, checkpoints: Collection[Checkpoint] | None = None
) -> int:
    """Writes only the buckets that have changed since `before`. Gives the table's id."""
    row = {name: encode(getattr(history, name)) for name in _PLAIN} | _coverage(history)
    if before:
        table = before.id
        connection.execute(
            update(tables).where(tables.c.id == table).values(version=before.version + 1, watched=before.watched, **row)
        )
    else:
        inserted = insert(tables).values(name=str(history.ref), version=1, watched=True, grouped=True, **row)
        table = connection.execute(inserted.returning(tables.c.id)).scalar_one()
    old, now = (
        before.history.buckets if before else Buckets(),
        history.spec.timeline.index(history.last_scan) if history.spec else 0,
    )
    buckets.save(connection, table, old, history.buckets, now - RECENT_BUCKETS)
    kept = history.buckets.checkpoints if checkpoints is None else checkpoints
    buckets.save_checkpoints(connection, table, old.stored_checkpoints, kept)
    commits.save(connection, table, before.history.commits if before else (), history.commits)
    return table


def touch(connection: Connection, before: Stored, history: History) -> bool:
    """For a scan that found nothing new. False if another has saved the table meanwhile."""
    changed = {
        "version": before.version + 1,
        "last_scan": encode(history.last_scan),
        "arrivals": encode(history.arrivals),
    }
    return bool(connection.execute(_TOUCH, {"its_id": before.id, "its_version": before.version, **changed}).rowcount)


def set_error(connection: Connection, ids: Iterable[int], error: str) -> None:
    connection.execute(update(tables).where(among(tables.c.id, ids)).values(error=error))


def retire(connection: Connection, table: int) -> None:
    """Its history is kept, in case it is watched again."""
    connection.execute(update(tables).where(tables.c.id == table).values(watched=False, version=tables.c.version + 1))


def _coverage(history: History) -> dict[str, Any]:
    filled = [bucket for bucket in history.buckets.values() if bucket.rows]
    newest = max((bucket.measured_at for bucket in filled), default=None)
    return {
        "filled": len(filled),
        "begins": history.spec.timeline.start(min(b.index for b in filled)) if filled and history.spec else None,
        "verified": min((bucket.measured_at for bucket in filled if not bucket.expired), default=newest),
    }


def _stored(row: Row[Any]) -> Stored:
    history = decoder(History)({name: getattr(row, name) for name in _PLAIN})
    return Stored(row.id, row.version, row.watched, history, row.filled, row.begins, row.verified)
