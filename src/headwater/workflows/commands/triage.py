"""Incidents, what people say of them, and what they hold back or let through."""

from dataclasses import replace
from datetime import timedelta

from sqlalchemy import Connection

from headwater.model.errors import NotFoundError
from headwater.model.incidents import Incident
from headwater.model.timeline import parse_moment
from headwater.model.triage import Entry, Happening, Silence, Wanted
from headwater.model.verdicts import Override
from headwater.results.incidents import Explanation, Incidents
from headwater.store import breakers, histories, incidents, outbox, timeline
from headwater.workflows.triage.owners import owners_of
from headwater.workflows.workspace import Moment, Workspace, table_named


def incident_numbered(connection: Connection, id_: int) -> Incident:
    if not (incident := incidents.find(connection, id_) if 0 < id_ < 2**31 else None):
        raise NotFoundError(f"there is no incident {id_}", "`headwater incidents --all` lists them")
    return incident


def listed(workspace: Workspace, wanted: Wanted, offset: int, limit: int | None) -> Incidents:
    with workspace.store().reading() as connection:
        wanted = replace(wanted, table=wanted.table and table_named(connection, wanted.table))
        return Incidents(*incidents.page(connection, wanted, offset, limit))


def explain(workspace: Workspace, id_: int) -> Explanation:
    from headwater.diagnose.story import finding, story

    with workspace.store().reading() as connection:
        incident = incident_numbered(connection, id_)
        entries = timeline.of(connection, incident.id)
    owners = tuple(owners_of(workspace.settings(), incident))
    incident = replace(incident, impact=replace(incident.impact, owners=owners))
    return Explanation(incident, [finding(anomaly) for anomaly in incident.anomalies], story(incident), entries)


def mark(workspace: Workspace, id_: int, marking: str, note: str | None, by: str | None) -> None:
    from headwater.workflows.triage.mark import mark

    with workspace.changing() as connection:
        incident = incident_numbered(connection, id_)
        entry = Entry(incident.id, workspace.now(), Happening.MARKED, marking, by)
        mark(connection, workspace.folder, workspace.settings(), incident, entry, note)


def add_entry(workspace: Workspace, id_: int, kind: Happening, text: str | None, by: str | None) -> None:
    """A comment, or an assignment."""
    with workspace.store().writing() as connection:
        entry = Entry(incident_numbered(connection, id_).id, workspace.now(), kind, text, by)
        if kind is Happening.ASSIGNED:
            incidents.assign(connection, entry.incident, text)
        timeline.add(connection, [entry])


def silence(workspace: Workspace, tables: str, reason: str, duration: timedelta, by: str | None) -> Silence:
    with workspace.changing(create=True) as connection:
        pattern = tables if {"*", "?"} & set(tables) else table_named(connection, tables)
        outbox.set_silence(connection, made := Silence(pattern, reason, workspace.now() + duration, by))
    return made


def override(
    workspace: Workspace,
    table: str,
    reason: str,
    duration: timedelta,
    start: Moment | None,
    approve: bool,
    by: str | None,
) -> Override:
    begins = workspace.now() if start is None else parse_moment(start, workspace.settings().timezone)
    with workspace.changing(create=True) as connection:
        name = table_named(connection, table) if histories.every(connection) else table  # no source has answered yet
        breakers.add_override(connection, made := Override(name, reason, begins, begins + duration, by, approve))
    return made
