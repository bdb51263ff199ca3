"""The incidents that anomalies are grouped into."""

from collections import defaultdict
from collections.abc import Collection, Container, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, delete, func, insert, select, true, update

from headwater.model.causes import Cause, Impact
from headwater.model.incidents import Anomaly, Incident, Marking, Outcome, Severity
from headwater.model.triage import Brief, Wanted
from headwater.store.anomalies import decoded
from headwater.store.codec import decoder, encode
from headwater.store.columns import among
from headwater.store.schema import anomalies, incidents, tables

_WELL_BEFORE = timedelta(days=2)
_IS_LIVE = incidents.c.merged_into.is_(None)
_IS_OPEN = _IS_LIVE & incidents.c.end.is_(None)
_NEWEST = (incidents.c.start.desc(), incidents.c.id.desc())
_ORDERS: dict[str, tuple[ColumnElement[Any], ...]] = {
    "oldest": (incidents.c.start, incidents.c.id),
    "newest": _NEWEST,
    "gravest": (incidents.c.severity != Severity.HARD, incidents.c.reach.desc(), *_NEWEST),
}


def save(connection: Connection, incident: Incident, rows: Sequence[int], absorbed: Collection[int]) -> int:
    """Gives its id, which is new if it was 0. `rows` are its anomalies' ids; `absorbed` were merged into it."""
    values = {
        "summary": incident.summary,
        "causes": encode(incident.causes),
        "impact": encode(incident.impact),
        "root_table": incident.root_cause.table,
    } | {name: getattr(incident, name) for name in ("severity", "start", "onset", "end", "reach", "is_repaired")}
    if id_ := incident.id:
        connection.execute(update(incidents).where(incidents.c.id == id_).values(merged_into=None, **values))
    else:
        id_ = connection.execute(insert(incidents).values(values).returning(incidents.c.id)).scalar_one()
    placed = update(anomalies).where(anomalies.c.id == bindparam("row")).values(incident_id=id_, place=bindparam("at"))
    connection.execute(placed, [{"row": row, "at": place} for place, row in enumerate(rows)])
    if absorbed:
        merged = incidents.c.id.in_(absorbed) | incidents.c.merged_into.in_(absorbed)
        connection.execute(update(incidents).where(merged).values(merged_into=id_, summary=""))
    return id_


def set_mark(connection: Connection, id_: int, marking: Marking, note: str | None) -> None:
    connection.execute(update(incidents).where(incidents.c.id == id_).values(mark=marking, note=note))


def assign(connection: Connection, id_: int, assignee: str | None) -> None:
    connection.execute(update(incidents).where(incidents.c.id == id_).values(assignee=assignee))


def finish_grouping(connection: Connection) -> None:
    in_use = select(anomalies.c.incident_id).where(anomalies.c.incident_id.is_not(None))
    connection.execute(delete(incidents).where(incidents.c.merged_into.is_(None), incidents.c.id.not_in(in_use)))
    connection.execute(update(tables).where(~tables.c.grouped).values(grouped=True))


def every(connection: Connection, only_open: bool = False, but: Container[int] | None = None) -> list[Incident]:
    """`but` leaves out these, unless they are open."""
    if but is not None:
        ids = [
            id_ for id_, is_open in connection.execute(select(incidents.c.id, _IS_OPEN)) if is_open or id_ not in but
        ]
        return list(some(connection, ids).values())
    return _incidents(connection, _IS_OPEN if only_open else true())


def every_with(connection: Connection, found: Mapping[int, Anomaly]) -> list[Incident]:
    """`found` are all the anomalies by their row's id, which saves decoding them again."""
    members = defaultdict(list)
    for row in connection.scalars(select(anomalies.c.id).order_by(anomalies.c.place)):
        members[found[row].incident].append(found[row])
    return _of_members(connection, true(), members)


def some(connection: Connection, ids: Collection[int]) -> dict[int, Incident]:
    return {each.id: each for each in _incidents(connection, among(incidents.c.id, ids))}


def page(connection: Connection, wanted: Wanted, offset: int, limit: int | None) -> tuple[list[Incident], int]:
    """With how many there are in all."""
    of_table = select(anomalies.c.incident_id).join(tables).where(tables.c.name == wanted.table)
    chosen = select(incidents.c.id).where(
        {None: _IS_LIVE, "open": _IS_OPEN, "resolved": _IS_LIVE & ~_IS_OPEN}[wanted.status],
        incidents.c.id.in_(of_table) if wanted.table else true(),
        incidents.c.severity == wanted.severity if wanted.severity else true(),
    )
    total = connection.scalar(select(func.count()).select_from(chosen.subquery())) or 0
    ordered = chosen.order_by(*_ORDERS[wanted.order]).offset(offset).limit(limit)
    found = {each.id: each for each in _incidents(connection, incidents.c.id.in_(ordered))}
    return [found[id_] for id_ in connection.scalars(ordered) if id_ in found], total


def briefs(connection: Connection, since: datetime | None = None) -> dict[int, Brief]:
    """With `since`, only those that had not ended by then, or that only began to hold then."""
    names = ("id", "summary", "root_table", "severity", "start", "onset", "end", "reach", "is_repaired", "mark")
    recent = _IS_OPEN | (incidents.c.end > since) | (incidents.c.onset > since) if since else true()
    rows = connection.execute(select(*incidents.c[(*names, "assignee")]).where(_IS_LIVE, recent))
    return {
        id_: Brief(id_, summary, table, Severity(severity), start, onset, end, reach, repaired, m and Marking(m), who)
        for id_, summary, table, severity, start, onset, end, reach, repaired, m, who in rows.all()
    }


def open_by_severity(connection: Connection) -> dict[str, int]:
    counted = select(incidents.c.severity, func.count()).where(_IS_OPEN).group_by(incidents.c.severity)
    return dict.fromkeys(reversed(Severity), 0) | {row[0]: row[1] for row in connection.execute(counted)}


def tables_that_may_block(connection: Connection, least: Severity) -> set[str]:
    """Those with such an anomaly, unless it was over well before their first scan or nothing can be left of it."""
    facts = (tables.c.name, tables.c.first_scan, incidents.c.onset, anomalies.c.end, anomalies.c.rule)
    is_left = ~incidents.c.is_repaired | anomalies.c.outcome.in_([Outcome.CLEARED, Outcome.ADOPTED])
    is_grave = anomalies.c.severity.in_([least, Severity.HARD])
    chosen = select(*facts).select_from(anomalies).join(tables).join(incidents).where(is_left, is_grave)
    return {
        name
        for name, first_scan, onset, end, rule in connection.execute(chosen)
        if rule or not end or max(onset, end) > datetime.fromisoformat(first_scan) - _WELL_BEFORE
    }


def marked_tables(connection: Connection) -> set[str]:
    joined = select(tables.c.name).select_from(anomalies).join(tables).join(incidents)
    return set(connection.scalars(joined.where(incidents.c.mark.is_not(None))))


def ended(connection: Connection) -> set[int]:
    return set(connection.scalars(select(incidents.c.id).where(~_IS_OPEN)))


def find(connection: Connection, id_: int) -> Incident | None:
    """The id of an incident that was merged leads to the one that it became part of."""
    merged_into = connection.scalar(select(incidents.c.merged_into).where(incidents.c.id == id_))
    return next(iter(_incidents(connection, incidents.c.id == (merged_into or id_))), None)


def _incidents(connection: Connection, chosen: ColumnElement[bool]) -> list[Incident]:
    members = defaultdict(list)
    joined = select(anomalies.c.incident_id, anomalies.c.finding).join(incidents).where(chosen)
    for id_, finding in connection.execute(joined.order_by(anomalies.c.place)):
        members[id_].append(decoded(finding, id_))
    return _of_members(connection, chosen, members)


def _of_members(
    connection: Connection, chosen: ColumnElement[bool], members: Mapping[Any, list[Anomaly]]
) -> list[Incident]:
    rows = connection.execute(select(incidents).where(chosen))
    found = (
        Incident(
            row.id,
            row.summary,
            decoder(tuple[Cause, ...])(row.causes),
            decoder(Impact)(row.impact),
            tuple(members[row.id]),
            row.mark and Marking(row.mark),
            row.note,
            row.assignee,
        )
        for row in rows
        if row.id in members
    )
    return sorted(found, key=lambda incident: (incident.start, incident.id))
