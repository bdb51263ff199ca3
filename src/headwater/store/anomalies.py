"""Each table's anomalies."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, bindparam, delete, false, insert, select, true, update

from headwater.model.incidents import Anomaly, Outcome, Severity
from headwater.model.pillars import Pillar
from headwater.model.triage import Spell
from headwater.store.codec import decoder, encode
from headwater.store.columns import among
from headwater.store.schema import anomalies, tables


def of_tables(connection: Connection, table_ids: Collection[int] | None = None) -> dict[int, Anomaly]:
    """By their row's id. With no tables named, of all."""
    chosen = true() if table_ids is None else among(anomalies.c.table_id, table_ids)
    rows = connection.execute(select(anomalies).where(chosen).order_by(anomalies.c.id))
    return {row.id: decoded(row.finding, row.incident_id) for row in rows}


def exchange(connection: Connection, table: int, before: dict[int, Anomaly], after: Sequence[Anomaly]) -> None:
    """Leaves the table to be grouped again, unless nothing has changed."""
    kept, known = set(after), set(before.values())
    if gone := [{"gone": row} for row, anomaly in before.items() if anomaly not in kept]:
        connection.execute(delete(anomalies).where(anomalies.c.id == bindparam("gone")), gone)
    new = [anomaly for anomaly in after if anomaly not in known]
    rows = [
        {"table_id": table, "incident_id": a.incident, "finding": encode(replace(a, incident=None))}
        | {name: getattr(a, name) for name in ("column", "pillar", "metric", "severity", "start", "end", "outcome")}
        | {"rule": a.detail if a.is_rule else None}
        for a in new
    ]
    if rows:
        connection.execute(insert(anomalies), rows)
    if gone or rows:
        connection.execute(update(tables).where(tables.c.id == table).values(grouped=False))


def drop(connection: Connection, rows: Collection[int]) -> None:
    if rows:
        connection.execute(delete(anomalies).where(among(anomalies.c.id, rows)))


def ask_for_grouping(connection: Connection) -> None:
    connection.execute(update(tables).values(grouped=False))


def ungrouped(connection: Connection) -> set[int]:
    return set(connection.scalars(select(tables.c.id).where(~tables.c.grouped)))


def spells(connection: Connection, since: datetime | None = None) -> list[Spell]:
    """Of the watched tables: those that are open, and with `since`, those that ended after it."""
    names = ("incident_id", "column", "pillar", "metric", "rule", "severity", "start", "end", "outcome")
    recent = anomalies.c.end.is_(None) | (anomalies.c.end > since if since else false())
    rows = connection.execute(select(tables.c.name, *anomalies.c[names]).join(tables).where(recent, tables.c.watched))
    return [
        Spell(table, id_, column, Pillar(pillar), metric, rule, Severity(severity), start, end, out and Outcome(out))
        for table, id_, column, pillar, metric, rule, severity, start, end, out in rows.all()
    ]


def decoded(finding: dict[str, Any], incident: int | None) -> Anomaly:
    anomaly: Anomaly = decoder(Anomaly)(finding | {"incident": incident})
    return anomaly
