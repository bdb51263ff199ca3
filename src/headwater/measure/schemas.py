"""What a source's catalogue says of a table: its columns, and which of its files could be read."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from itertools import groupby

from headwater.measure import lake_log
from headwater.model.errors import SourceError
from headwater.model.files import BadFile, FileReport
from headwater.model.history import History
from headwater.model.tables import Column, SchemaVersion
from headwater.model.timeline import Timeline
from headwater.sources.base import DatedFiles, Lake, Relation


def with_columns(history: History, relation: Relation, zone: str, clock: datetime) -> History:
    if not relation.columns:
        raise SourceError("it is empty, without even a header", "check the job that writes it")
    if isinstance(relation, Lake):
        return _with_versions(history, relation.log(lake_log.known(history)).schemas, relation.schema(), clock)
    if relation.dated_files:
        return _with_headers(history, relation.dated_files, zone, clock)
    return with_schema(history, relation.columns, clock)


def with_schema(history: History, columns: tuple[Column, ...] | None, at: datetime) -> History:
    return replace(history, schemas=_distinct([*history.schemas, SchemaVersion(at, columns)]))


def _with_headers(history: History, parts: DatedFiles, zone: str, clock: datetime) -> History:
    """Dated files are their own record of the schema. Older versions outlive the files that showed them."""
    timeline = Timeline(zone=zone)
    headers = []
    for time, together in groupby((part for part in parts.files if part.columns), lambda part: part.time):
        columns = {column.name: column for part in together for column in part.columns or ()}
        if (at := timeline.localised(time)) < clock:
            headers.append(SchemaVersion(at, tuple(columns.values())))
    if not headers:
        return history
    older = [each for n, each in enumerate(history.schemas) if each.at < headers[0].at or not (n or each.columns)]
    return replace(history, schemas=_distinct([*older, *headers]))


def _with_versions(history: History, versions: Sequence[SchemaVersion], now: SchemaVersion, clock: datetime) -> History:
    """A lake table's commits date its schemas. What has been stored stands."""
    last = history.schemas[-1].at if history.schemas else None
    new = [each for each in versions if not last or each.at > last]
    since = max([min(now.at, clock), *(each.at for each in (*history.schemas[-1:], *new))])
    return replace(history, schemas=_distinct([*history.schemas, *new, replace(now, at=since)]))


def _distinct(versions: Sequence[SchemaVersion]) -> tuple[SchemaVersion, ...]:
    """A new order of the same columns is not a new version."""
    alike = groupby(versions, lambda each: (each.columns and frozenset(each.columns), each.partitioning))
    return tuple(next(same) for _, same in alike)


def with_files(history: History, report: FileReport, parts: DatedFiles | None) -> History:
    """What a bad file is part of loses its change signal, so that each scan tries the file again."""
    assert history.spec
    spec, earlier = history.spec, history.files
    since, private = {file.name: file.since for file in earlier.bad}, {f.name for f in spec.fields if f.private}
    is_by_path = parts and parts.column == spec.time_column

    def stored(file: BadFile) -> BadFile:
        name = re.sub(r"([^/=]+)=[^/]*", lambda found: f"{found[1]}=*" if found[1] in private else found[0], file.name)
        return replace(
            file, name=name, time=file.time if is_by_path else None, since=since.get(name, history.last_scan)
        )

    report = replace(report, bad=tuple(dict.fromkeys(map(stored, report.bad))))
    stale = set(map(str, earlier.notes))
    notes = dict.fromkeys((*(note for note in spec.notes if note not in stale), *map(str, report.notes)))
    short = {spec.timeline.index_of_naive(file.time) for file in report.unread if file.time}
    unsigned = (replace(history.buckets[index], change_signal=None) for index in short & history.buckets.keys())
    return replace(
        history,
        files=report,
        spec=replace(spec, notes=tuple(notes)),
        buckets=history.buckets.updated(unsigned),
        change_signal=None if report.unread else history.change_signal,
    )
