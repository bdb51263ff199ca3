"""Gathers the evidence for a reliability report from the store."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

from sqlalchemy import Connection

from headwater.config.patterns import unmatched
from headwater.config.settings import FILE_NAME, Settings
from headwater.model.errors import ConfigError, UsageError
from headwater.model.names import matches, nearest, short_name
from headwater.model.summaries import TableSummary
from headwater.model.timeline import Timeline, parse_moment
from headwater.reliability import downtime
from headwater.reliability.evidence import Evidence, Watched
from headwater.reliability.objectives import attainment
from headwater.reliability.scorecard import dimension_of, scorecard
from headwater.results.report import Report
from headwater.store import activity, anomalies, buckets, incidents, scans, tables
from headwater.workflows import rules
from headwater.workflows.workspace import Moment, Workspace

MAX_DAYS = 3660
_RUN_UP = timedelta(days=2)  # the first day's deadline is for the rows of the day before


def report(workspace: Workspace, days: int, as_of: Moment | None, html: Path | None) -> Report:
    """With `html`, it is also written to that file."""
    settings = workspace.settings()
    with workspace.store().reading() as connection:
        end = workspace.now() if as_of is None else parse_moment(as_of, settings.timezone)
        found = _report(connection, workspace.folder, settings, days, end)
        if html is not None:
            from headwater.pages.standalone import write_report

            write_report(html, found, lambda ids: incidents.some(connection, ids))
    return found


def _report(connection: Connection, project: Path, settings: Settings, days: int, now: datetime) -> Report:
    if not 1 <= days <= MAX_DAYS:
        raise UsageError(f"a report cannot cover {days} days", f"ask for 1 to {MAX_DAYS}")
    start = now - timedelta(days=days)
    recent = {id_: each for id_, each in incidents.summaries_since(connection, start).items() if each.onset < now}
    stored, roots = tables.watched(connection), {each.table for each in recent.values()}
    since = min([start, *(each.start for each in recent.values() if each.onset > start)])
    evidence = Evidence(
        (start, now),
        _tables(connection, project, settings, stored, start),
        recent,
        activity.since(connection, start),
        anomalies.summaries(connection, since=since),
        {name: each.first_scan for name, each in (stored | tables.some(connection, roots)).items()},
        {name: settings.table(name).cost_per_hour for name in roots},
    )
    named = [pattern for objective in settings.objectives.values() for pattern in objective.tables]
    for pattern in unmatched(named, list(evidence.tables)) if evidence.tables else ():
        hint = nearest(pattern, map(short_name, evidence.tables), "table")
        raise ConfigError(f"an objective in {FILE_NAME} names an unknown table, {pattern}", hint)
    objectives = tuple(attainment(name, objective, evidence) for name, objective in settings.objectives.items())
    outages = tuple(downtime.outages(evidence))
    return Report(start, now, objectives, outages, *downtime.precision(evidence), tuple(scorecard(evidence)))


def _tables(
    connection: Connection, project: Path, settings: Settings, stored: Mapping[str, TableSummary], start: datetime
) -> dict[str, Watched]:
    settings_of, found = rules.table_settings(project, settings), {}
    for name, each in stored.items():
        if each.begins and each.timeline:
            its = settings_of(name).rules if each.evaluated_rules else ()
            checks = {str(rule): dimension_of(rule) for rule in its if rule.key in each.evaluated_rules}
            known = each.begins, each.last_scan
            found[name] = Watched(each.timeline, each.is_snapshot, known, each.first_scan, each.is_young, checks)
    timed = [pattern for each in settings.objectives.values() if each.fresh_by is not None for pattern in each.tables]
    ids = {stored[name].id: name for name in found if any(matches(name, pattern) for pattern in timed)}
    seen = scans.watermarks_of(connection, ids, start - _RUN_UP)
    # Only a table that has skipped a day can have had a day with nothing due.
    skipping = [id_ for id_, its in seen.items() if its[-1].day - its[0].day >= len(its)]
    filled = buckets.filled(connection, skipping, Timeline().index(start - _RUN_UP))
    return found | {name: replace(found[name], watermarks=seen[id_], filled=filled[id_]) for id_, name in ids.items()}
