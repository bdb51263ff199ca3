"""Brings a table's history up to date with what a scan found. No I/O."""

import re
from array import array
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import compress, groupby

from headwater.metrics import catalogue
from headwater.model.commits import Commit
from headwater.model.files import BadFile, FileReport
from headwater.model.history import TABLE_COUNTS_KEPT, YOUNG_BUCKETS, Bucket, History, StatKey, TableCount
from headwater.model.spec import names_any
from headwater.model.tables import Column, SchemaVersion
from headwater.model.timeline import Timeline
from headwater.sources.base import DatedFiles

RUN_UP = 60  # buckets before the oldest that is shown, so that it is still judged by a past
_EARLIER_COUNTS = 12
_LOOKS, _LOOKS_APART = 200, timedelta(minutes=45)
_DRAFTS_KEPT = YOUNG_BUCKETS + 28


def with_schema(history: History, columns: tuple[Column, ...] | None, at: datetime) -> History:
    return replace(history, schemas=_distinct([*history.schemas, SchemaVersion(at, columns)]))


def with_headers(history: History, parts: DatedFiles, zone: str, clock: datetime) -> History:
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


def with_versions(history: History, versions: Sequence[SchemaVersion], now: SchemaVersion, clock: datetime) -> History:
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
    """What a bad file is part of loses its token, so that each scan tries the file again, and finds it if repaired."""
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
    unsigned = {index: replace(history.buckets[index], token=None) for index in short & history.buckets.keys()}
    return replace(
        history,
        files=report,
        spec=replace(spec, notes=tuple(notes)),
        buckets={**history.buckets, **unsigned},
        token=None if report.unread else history.token,
    )


def with_table_count(history: History, count: TableCount) -> History:
    if history.table_counts and replace(history.table_counts[-1], at=count.at) == count:
        return history
    first, *rest = *history.table_counts, count
    return replace(history, table_counts=(first, *rest[-TABLE_COUNTS_KEPT:]))


def with_retention(history: History, counts: Mapping[int, int], now: int, moves: bool) -> History:
    """Freezes the buckets whose rows left in the ordinary way, which is no deletion.

    A table that keeps a rolling window drops its oldest buckets about as fast as it gains new ones. And where the time
    column `moves`, each update takes a row out of an old bucket.
    """
    assert history.spec
    live = history.live
    shrunk = {index for index, bucket in live.items() if counts.get(index, 0) < bucket.rows}
    if not shrunk or not (counts or moves):
        return history
    then, oldest = history.spec.timeline.index(history.last_scan), min(counts, default=now)
    dropped = {index for index in shrunk if index < oldest}
    rolls = any(bucket.expired for bucket in history.buckets.values())
    if moves:
        expired = {index for index in shrunk if index < now}
    elif (rolls or now > then or not dropped) and len(dropped) <= now - then + 1:
        expired = dropped | (shrunk & {oldest} if len(counts) > 1 else set())
    else:
        expired = set()
    if not expired:
        return history
    unseen = (*history.unseen, (then, oldest)) if then < oldest and not moves else history.unseen
    frozen = {index: replace(live[index], expired=True) for index in expired}
    return replace(history, buckets={**history.buckets, **frozen}, unseen=unseen)


def live_after(history: History, counts: Mapping[int, int]) -> set[int]:
    """The buckets within `retention` that are sure to be live once these counts have been measured."""
    frozen, first = {index: each.rows for index, each in history.buckets.items() if each.expired}, history.first_kept
    return {index for index, rows in counts.items() if rows > frozen.get(index, 0) and index >= first}


def without_the_oldest(
    history: History, counts: Mapping[int, int], newest: int, retention: timedelta | None, pinned: datetime | None
) -> History:
    assert history.spec
    if retention is None:
        return replace(history, kept_from=None, let_go=None)
    timeline = history.spec.timeline
    first = min(timeline.index(timeline.start(newest) - retention), timeline.index(pinned) if pinned else newest)
    kept = {index: bucket for index, bucket in history.buckets.items() if index >= first - RUN_UP}
    older = {index: rows for index, rows in counts.items() if index < first - RUN_UP}
    let_go = (min(older), sum(older.values())) if older and not history.spec.whole else None
    return replace(history, buckets=kept, kept_from=timeline.start(first), let_go=let_go)


def with_look(history: History) -> History:
    """Notes how far the data had come at this scan. Scans a few minutes apart count as one."""
    if history.latest is None or (history.looks and history.last_scan - history.looks[-1][0] < _LOOKS_APART):
        return history
    return replace(history, looks=(*history.looks[-_LOOKS:], (history.last_scan, history.latest)))


def with_buckets(history: History, measured: Sequence[Bucket], counts: Mapping[int, int], clock: datetime) -> History:
    """Replaces the measured buckets, empties those whose rows are gone, and remembers how each was before."""
    assert history.spec
    timeline, old = history.spec.timeline, history.buckets
    now = timeline.index(clock)
    gone = [] if history.spec.whole else [index for index in history.live if index not in counts]
    buckets = {index: _aged(bucket, now) for index, bucket in old.items()}
    for bucket in (*measured, *(Bucket(index, 0, clock) for index in gone)):
        was_watched = bool(old) and bucket.index <= timeline.index(history.last_scan)
        buckets[bucket.index] = _after(buckets.get(bucket.index), bucket, timeline) if was_watched else bucket
    return replace(history, buckets={index: bucket for index, bucket in buckets.items() if index <= now})


def _after(before: Bucket | None, bucket: Bucket, timeline: Timeline) -> Bucket:
    """A new measurement, with the count that it replaces and, while the bucket is young, the whole draft."""
    clock = bucket.measured_at
    before = before or Bucket(bucket.index, 0, clock)
    earlier, drafts, now = before.earlier, dict(before.drafts), timeline.index(clock)
    if before.rows != bucket.rows:
        earlier = (*earlier[-_EARLIER_COUNTS:], (clock, before.rows))
    is_first_this_grain = all(timeline.index(until) < now for until in drafts)
    differs = before.rows != bucket.rows or _differ(before, bucket)
    if before.rows and is_first_this_grain and 0 < now - bucket.index <= YOUNG_BUCKETS and differs:
        drafts[clock] = Bucket(
            before.index, before.rows, before.measured_at, before.keys, before.numbers, before.values
        )
    segments = {key: _after(before.segments.get(key), its, timeline) for key, its in bucket.segments.items()}
    return replace(
        bucket, earlier=earlier, drafts=drafts, segments=segments, since=None if differs else before.changed_at
    )


def as_never_written(history: History, indexes: Collection[int]) -> History:
    """Rows that a rollback has taken out of bad buckets were not lost."""
    cleared = {i: replace(history.buckets[i], earlier=(), drafts={}) for i in history.buckets.keys() & set(indexes)}
    return replace(history, buckets={**history.buckets, **cleared})


def _differ(a: Bucket, b: Bucket) -> bool:
    """Sums of floats come out a little differently each time, and a statistic may be missing."""
    theirs = dict(zip(b.keys, b.numbers, strict=True))
    pairs = ((number, theirs.get(key, number)) for key, number in zip(a.keys, a.numbers, strict=True))
    shared = a.values.keys() & b.values.keys()
    return any(a.values[name] != b.values[name] for name in shared) or any(abs(x - y) > 1e-9 * abs(x) for x, y in pairs)


def _aged(bucket: Bucket, now: int) -> Bucket:
    """Drafts are only of use as peers of the buckets that are young now."""
    if now - bucket.index <= _DRAFTS_KEPT or not bucket.drafts:
        return bucket
    return replace(bucket, drafts={}, segments={key: replace(its, drafts={}) for key, its in bucket.segments.items()})


def measured_fields(history: History) -> set[str]:
    """With those that the table no longer has."""
    layouts = {id(bucket.keys): bucket.keys for bucket in history.buckets.values()}
    return {name for keys in layouts.values() for name, _ in keys}


def without_bounds(commit: Commit, keeps: Callable[[str], bool]) -> Commit:
    if all(each.low is None or keeps(each.column) for each in commit.columns):
        return commit
    columns = (each if keeps(each.column) else replace(each, low=None, high=None) for each in commit.columns)
    return replace(commit, columns=tuple(columns))


def purged(history: History, private: Collection[str]) -> History:
    """Without anything that says what the values of these fields were."""
    masks: dict[int, tuple[list[bool], tuple[StatKey, ...]]] = {}

    def cleaned(bucket: Bucket) -> Bucket:
        if id(bucket.keys) not in masks:
            mask = [name not in private or stat not in catalogue.REVEALING for name, stat in bucket.keys]
            masks[id(bucket.keys)] = mask, tuple(compress(bucket.keys, mask))
        mask, keys = masks[id(bucket.keys)]
        values = {name: counts for name, counts in bucket.values.items() if name not in private}
        drafts = {until: cleaned(draft) for until, draft in bucket.drafts.items()}
        segments = {key: cleaned(its) for key, its in bucket.segments.items() if not names_any(key, private)}
        if (len(keys), values, drafts, segments) == (len(mask), bucket.values, bucket.drafts, bucket.segments):
            return bucket
        numbers = array("d", compress(bucket.numbers, mask))
        return replace(bucket, keys=keys, numbers=numbers, values=values, drafts=drafts, segments=segments)

    spec = history.spec
    return replace(
        history,
        buckets={index: cleaned(bucket) for index, bucket in history.buckets.items()},
        commits=tuple(without_bounds(each, lambda name: name not in private) for each in history.commits),
        rewrites=tuple(r for r in history.rewrites if r.column not in private or r.metric not in catalogue.REVEALING),
        marks=tuple(mark for mark in history.marks if not catalogue.reveals(mark.anomaly, private)),
        spec=spec and replace(spec, segments=tuple(s for s in spec.segments if not names_any(s, private))),
    )
