"""Gathers the evidence for a reliability report from the store."""

from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

from sqlalchemy import Connection

from headwater.config.settings import FILE_NAME, Settings
from headwater.model.errors import ConfigError, UsageError
from headwater.model.names import matches, nearest, short_name
from headwater.model.timeline import Timeline
from headwater.reliability import downtime
from headwater.reliability.evidence import Evidence, Watched
from headwater.reliability.objectives import attainment
from headwater.reliability.scorecard import dimension_of, scorecard
from headwater.results.report import Report
from headwater.store import anomalies, buckets, histories, incidents, scans, timeline
from headwater.workflows import rules
from headwater.workflows.views.health import is_young

MAX_DAYS = 3660
_RUN_UP = timedelta(days=2)  # the first day's deadline is for the rows of the day before


def report(connection: Connection, project: Path, settings: Settings, days: int, now: datetime) -> Report:
    if not 1 <= days <= MAX_DAYS:
        raise UsageError(f"a report cannot cover {days} days", f"ask for 1 to {MAX_DAYS}")
    start = now - timedelta(days=days)
    briefs = {id_: brief for id_, brief in incidents.briefs(connection, start).items() if brief.onset < now}
    evidence = Evidence(
        (start, now),
        _tables(connection, project, settings, start),
        briefs,
        timeline.since(connection, start),
        anomalies.spells(connection, min([start, *(each.start for each in briefs.values() if each.onset > start)])),
        {name: each.history.first_scan for name, each in histories.every(connection).items()},
        {name: settings.table(name).cost_per_hour for name in {brief.table for brief in briefs.values()}},
    )
    for pattern in (each for objective in settings.objectives.values() for each in objective.tables):
        if evidence.tables and not any(matches(table, pattern) for table in evidence.tables):
            hint = nearest(pattern, map(short_name, evidence.tables), "table")
            raise ConfigError(f"an objective in {FILE_NAME} names an unknown table, {pattern}", hint)
    objectives = tuple(attainment(name, objective, evidence) for name, objective in settings.objectives.items())
    outages = tuple(downtime.outages(evidence))
    return Report(start, now, objectives, outages, *downtime.precision(evidence), tuple(scorecard(evidence)))


def _tables(connection: Connection, project: Path, settings: Settings, start: datetime) -> dict[str, Watched]:
    stored, others, found = histories.every(connection), rules.imported(project, settings), {}
    for name, each in stored.items():
        if each.watched and each.begins and (spec := each.history.spec) and not each.history.is_job:
            chosen, evaluated = (
                rules.settings_of(name, settings, others),
                {c.key for c in each.history.checks if not c.error},
            )
            checks = {str(rule): dimension_of(rule) for rule in chosen.rules if rule.key in evaluated}
            known, first_scan = (each.begins, each.history.last_scan), each.history.first_scan
            found[name] = Watched(spec.timeline, spec.kind.is_snapshot, known, first_scan, is_young(each), checks)
    timed = [pattern for each in settings.objectives.values() if each.fresh_by is not None for pattern in each.tables]
    ids = {stored[name].id: name for name in found if any(matches(name, pattern) for pattern in timed)}
    seen = scans.sightings_of(connection, ids, start - _RUN_UP)
    # Only a table that has skipped a day can have had a day with nothing due.
    skipping = [id_ for id_, its in seen.items() if its[-1].day - its[0].day >= len(its)]
    filled = buckets.filled(connection, skipping, Timeline().index(start - _RUN_UP))
    return found | {name: replace(found[name], sightings=seen[id_], filled=filled[id_]) for id_, name in ids.items()}
