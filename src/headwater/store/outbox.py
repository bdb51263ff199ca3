"""Notifications on their way and past, and the silences that hold them back."""

from collections.abc import Collection, Iterable
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, true, update

from headwater.model.triage import Delivery, DeliveryStatus, Silence
from headwater.store.activity import entry_of
from headwater.store.columns import among
from headwater.store.schema import activity, deliveries, incidents, silences

_CHANGING = ("fate", "reason", "at", "due", "attempts")
_OWN = [deliveries.c[name].label(f"its_{name}") for name in ("channel", *_CHANGING, "batch", "id")]


def add(connection: Connection, new: Iterable[Delivery]) -> None:
    names = ("channel", *_CHANGING, "batch")
    if rows := [{"entry_id": each.entry.id} | {name: getattr(each, name) for name in names} for each in new]:
        connection.execute(insert(deliveries), rows)


def save(connection: Connection, changed: Iterable[Delivery]) -> None:
    for each in changed:
        values = {name: getattr(each, name) for name in _CHANGING}
        connection.execute(update(deliveries).where(deliveries.c.id == each.id).values(values))


def pending(connection: Connection) -> list[Delivery]:
    """Oldest first."""
    return _deliveries(connection, deliveries.c.fate == DeliveryStatus.PENDING)


def under_way(connection: Connection, ids: Collection[int]) -> list[Delivery]:
    """Those of these incidents that have been sent or will be."""
    return _deliveries(connection, among(activity.c.incident, ids) & (deliveries.c.fate != DeliveryStatus.SKIPPED))


def skipped_for(connection: Connection, reasons: Collection[str]) -> list[Delivery]:
    """Those of open incidents."""
    is_open = activity.c.incident.in_(select(incidents.c.id).where(incidents.c.end.is_(None)))
    return _deliveries(
        connection, is_open & (deliveries.c.fate == DeliveryStatus.SKIPPED) & deliveries.c.reason.in_(reasons)
    )


def of_batch(connection: Connection, channel: str, batch: str) -> list[Delivery]:
    return _deliveries(connection, (deliveries.c.channel == channel) & (deliveries.c.batch == batch))


def last_attempt(connection: Connection, channels: Collection[str]) -> datetime | None:
    tried = select(deliveries.c.at).where(deliveries.c.channel.in_(channels), deliveries.c.attempts > 0)
    last: datetime | None = connection.scalar(tried.order_by(deliveries.c.at.desc()).limit(1))
    return last


def page(connection: Connection, incident: int | None, offset: int, limit: int | None) -> tuple[list[Delivery], int]:
    """Newest first, with how many there are in all."""
    ids = select(deliveries.c.id).join(activity).where(activity.c.incident == incident if incident else true())
    total = connection.scalar(select(func.count()).select_from(ids.subquery())) or 0
    chosen = ids.order_by(deliveries.c.id.desc()).offset(offset).limit(limit).correlate(None)
    return _deliveries(connection, deliveries.c.id.in_(chosen))[::-1], total


def set_silence(connection: Connection, silence: Silence) -> None:
    connection.execute(delete(silences).where(silences.c.tables == silence.tables))
    connection.execute(insert(silences).values(vars(silence)))


def silences_at(connection: Connection, now: datetime) -> list[Silence]:
    rows = connection.execute(select(silences).where(silences.c.end > now).order_by(silences.c.end))
    return [Silence(*row) for row in rows]


def _deliveries(connection: Connection, chosen: ColumnElement[bool]) -> list[Delivery]:
    rows = connection.execute(select(*_OWN, activity).join_from(deliveries, activity).where(chosen).order_by(_OWN[-1]))
    return [Delivery(entry_of(row), row[0], DeliveryStatus(row[1]), *row[2 : len(_OWN)]) for row in rows]
