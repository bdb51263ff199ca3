"""The inbox's figures and a table's calendar, from the store alone."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from sqlalchemy import Connection

from headwater.config.settings import Settings
from headwater.model.history import History
from headwater.model.incidents import Anomaly, Outcome, Severity
from headwater.model.timeline import Grain, Timeline
from headwater.model.verdicts import State, Transition
from headwater.results.overviews import Day, Overview
from headwater.store import breakers, incidents, outbox, scans, sources
from headwater.workflows.gating.breaker import doubted, transition
from headwater.workflows.views.health import states

_CALENDAR_DAYS = 182
_NO_LONGER_BAD = (Outcome.CLEARED, Outcome.EXPECTED, Outcome.FALSE_ALARM)


def overview(connection: Connection, settings: Settings, now: datetime) -> Overview:
    found, noted = states(connection, settings, now), breakers.states(connection)
    health = {name: state.health for name, state in found.items()}
    verdicts = doubted(connection, settings, now).values()
    opened = (transition(each, now) for each in verdicts if each.state is State.OPEN)
    listed = {name for source in sources.every(connection).values() for name in source.listing}
    return Overview(
        health,
        len(listed - health.keys()),
        incidents.open_by_severity(connection),
        tuple(_dated(each, noted.get(each.subject)) for each in opened),
        scans.last(connection),
        sum(bool(each.attempts) for each in outbox.pending(connection)),
    )


def _dated(now: Transition, noted: Transition | None) -> Transition:
    return replace(now, at=noted.at) if noted and noted.state is now.state else now


def calendar(history: History, anomalies: Iterable[Anomaly]) -> Iterator[Day]:
    if not history.spec or not history.buckets:
        return
    timeline = history.spec.timeline
    days, worst = Timeline(zone=timeline.zone), dict[int, Anomaly]()
    today = days.index(history.last_scan)
    first = max(today - _CALENDAR_DAYS + 1, days.index(timeline.start(min(history.buckets))))

    def covered(its: Timeline, index: int, last: int) -> range:
        end = days.index(its.start(last + 1) - timedelta(seconds=1))
        return range(max(first, days.index(its.start(index))), min(end, today) + 1)

    for anomaly in sorted(anomalies, key=lambda each: each.severity is Severity.HARD):
        its = Timeline(anomaly.grain, timeline.zone)
        spans = [(each, each) for each in anomaly.periods] or [(anomaly.start, anomaly.last)]
        if anomaly.outcome not in _NO_LONGER_BAD and not anomaly.hint:
            worst |= {day: anomaly for a, b in spans for day in covered(its, its.index(a), its.index(b))}
    rows = [index for index, bucket in history.buckets.items() if bucket.rows]
    filled = set(rows) if timeline.grain is Grain.DAY else {day for i in rows for day in covered(timeline, i, i)}
    for day in range(first, today + 1):
        bad = worst.get(day)
        state = bad.severity.value if bad else "ok" if day in filled else "empty"
        yield Day(days.start(day).date(), state, bad.incident if bad else None)
