"""Incidents, what people say of them, who is told, and the report on it all."""

from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from sqlalchemy import Connection

from headwater.config.settings import FILE_NAME
from headwater.model.errors import NotFoundError, UsageError
from headwater.model.incidents import Incident, Marking, Severity
from headwater.model.names import nearest
from headwater.model.timeline import parse_duration, parse_moment
from headwater.model.triage import Entry, Happening, Order, Silence, Wanted
from headwater.project.base import Folder, Moment, ProjectBase, named, user
from headwater.results.activity import Alerts
from headwater.results.incidents import Explanation, Incidents
from headwater.store import incidents, outbox, timeline
from headwater.workflows.triage import alerts
from headwater.workflows.triage.owners import owners_of

if TYPE_CHECKING:
    from headwater.results.report import Report

MAX_TEXT = 10_000  # characters in a comment, a note or a name


class Triage(ProjectBase):
    def incidents(
        self,
        all: bool = False,
        table: str | None = None,
        *,
        status: Literal["open", "resolved"] | None = None,
        severity: Severity | None = None,
        order: Order = "oldest",
        offset: int = 0,
        limit: int | None = None,
    ) -> Incidents:
        """The open incidents, or all of them, or those of one status."""
        with self._store().reading() as connection:
            wanted = Wanted(status or (None if all else "open"), table and named(connection, table), severity, order)
            return Incidents(*incidents.page(connection, wanted, offset, limit))

    def explain(self, id: int) -> Explanation:
        """One incident in full."""
        from headwater.diagnose.story import finding, story

        with self._store().reading() as connection:
            incident = _incident(connection, id)
            entries = timeline.of(connection, incident.id)
        owners = tuple(owners_of(self._settings(), incident))
        incident = replace(incident, impact=replace(incident.impact, owners=owners))
        return Explanation(incident, [finding(anomaly) for anomaly in incident.anomalies], story(incident), entries)

    def mark(self, id: int, marking: str, note: str | None = None, *, by: str | None = None) -> Explanation:
        """Says that an incident is acknowledged, resolved, expected or a false-alarm. Gives it as it then stands."""
        from headwater.workflows.triage.mark import mark

        if (word := marking.lower().replace("_", "-").replace(" ", "-")) not in list(Marking):
            raise UsageError(f"an incident cannot be marked {marking}", nearest(word, Marking, "mark"))
        with self._changing() as connection:
            incident = _incident(connection, id)
            entry = self._entry(incident, Happening.MARKED, word, by)
            mark(connection, self.folder, self._settings(), incident, entry, _checked(note))
        return self.explain(id)

    def assign(self, id: int, assignee: str | None, *, by: str | None = None) -> Explanation:
        """To no one, if the name is empty."""
        with self._store().writing() as connection:
            entry = self._entry(_incident(connection, id), Happening.ASSIGNED, assignee, by)
            incidents.assign(connection, entry.incident, entry.text)
            timeline.add(connection, [entry])
        return self.explain(id)

    def comment(self, id: int, text: str, *, by: str | None = None) -> Explanation:
        if not text.strip():
            raise UsageError("the comment is empty", "say what you found")
        with self._store().writing() as connection:
            timeline.add(connection, [self._entry(_incident(connection, id), Happening.COMMENTED, text, by)])
        return self.explain(id)

    def silence(self, tables: str, reason: str, duration: str | timedelta, *, by: str | None = None) -> Silence:
        """Holds back the alerts of incidents that begin in a table, or in those that match a pattern, for a while."""
        if not (why := _checked(reason)):
            raise UsageError("a silence needs a reason", "say why no one need be told")
        end = self._now() + parse_duration(duration)
        with self._changing(create=True) as connection:
            pattern = tables if {"*", "?"} & set(_checked(tables) or "") else named(connection, tables)
            outbox.set_silence(
                connection, silence := Silence(pattern, why, end, user() if by is None else _checked(by))
            )
        return silence

    def alerts(self, incident: int | None = None, *, offset: int = 0, limit: int | None = None) -> Alerts:
        """Each notification, and why it was or was not sent."""
        with self._store().reading() as connection:
            its = None if incident is None else _incident(connection, incident).id
            return Alerts(*outbox.page(connection, its, offset, limit), outbox.silences_at(connection, self._now()))

    def send_alerts(self) -> list[str]:
        """Tries what is waiting in the outbox, as each scan does. Gives a warning for each channel that failed."""
        return alerts.deliver(self._store(), self._settings(), self._now)

    def test_alerts(self) -> dict[str, str | None]:
        """Sends a test to each channel. Gives why it failed, or None."""
        if not (settings := self._settings()).alerts:
            raise UsageError("there is no channel to test", f"add one under `alerts` in {FILE_NAME}")
        return dict(alerts.try_channels(settings))

    def report(self, days: int = 30, *, as_of: Moment | None = None, html: Folder | None = None) -> "Report":
        """Objectives, downtime and the scorecard. With `html`, it is also written to that file, with charts."""
        from headwater.workflows.views.report import report

        settings = self._settings()
        with self._store().reading() as connection:
            end = self._now() if as_of is None else parse_moment(as_of, settings.timezone)
            found = report(connection, self.folder, settings, days, end)
            if html is not None:
                from headwater.pages.standalone import write_report

                write_report(Path(html), found, lambda ids: incidents.some(connection, ids))
        return found

    def _entry(self, incident: Incident, kind: Happening, text: str | None, by: str | None) -> Entry:
        return Entry(incident.id, self._now(), kind, _checked(text), user() if by is None else _checked(by))


def _incident(connection: Connection, id_: int) -> Incident:
    if not (incident := incidents.find(connection, id_) if 0 < id_ < 2**31 else None):
        raise NotFoundError(f"there is no incident {id_}", "`headwater incidents --all` lists them")
    return incident


def _checked(text: str | None) -> str | None:
    if text and len(text) > MAX_TEXT:
        raise UsageError(f"that text is longer than {MAX_TEXT:,} characters", "shorten it")
    return (text or "").strip().replace("\0", "").encode(errors="replace").decode() or None
