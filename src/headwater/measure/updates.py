"""Brings a table's history up to date with what a scan has measured."""

from array import array
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from math import isclose, isnan

from headwater.model.buckets import YOUNG_BUCKETS, Bucket, BucketCount, Buckets
from headwater.model.history import TABLE_COUNTS_KEPT, History, TableCount
from headwater.model.timeline import Timeline

_EARLIER_COUNTS = 12
_ARRIVALS, _ARRIVALS_APART = 200, timedelta(minutes=45)
_ROUNDING = 1e-9  # sums of floats come out a little differently each time


def with_table_count(history: History, count: TableCount) -> History:
    if history.table_counts and replace(history.table_counts[-1], at=count.at) == count:
        return history
    first, *rest = *history.table_counts, count
    return replace(history, table_counts=(first, *rest[-TABLE_COUNTS_KEPT:]))


def with_arrival(history: History) -> History:
    """Notes how far the data had come at this scan. Scans a few minutes apart count as one."""
    if history.latest is None or (history.arrivals and history.last_scan - history.arrivals[-1][0] < _ARRIVALS_APART):
        return history
    return replace(history, arrivals=(*history.arrivals[-_ARRIVALS:], (history.last_scan, history.latest)))


def with_buckets(history: History, measured: Sequence[Bucket], clock: datetime) -> History:
    """Replaces the measured buckets, and remembers how each was before."""
    assert history.spec
    timeline, old = history.spec.timeline, history.buckets
    before = old.read(each.index for each in measured)
    now, then = timeline.index(clock), timeline.index(history.last_scan)
    buckets = old.updated(_after(before.get(b.index), b, timeline) if old and b.index <= then else b for b in measured)
    return replace(history, buckets=buckets.without({index for index in buckets if index > now}))


def _after(before: Bucket | None, bucket: Bucket, timeline: Timeline) -> Bucket:
    """A new measurement, with the count that it replaces and, while the bucket is young, the whole draft."""
    clock = bucket.measured_at
    before = before or Bucket(bucket.index, 0, clock)
    earlier, drafts, now = before.earlier, dict(before.drafts), timeline.index(clock)
    if before.rows != bucket.rows:
        earlier = (*earlier[-_EARLIER_COUNTS:], (clock, before.rows))
    is_first_this_grain = all(timeline.index(until) < now for until in drafts)
    differs = before.rows != bucket.rows or differ(before, bucket)
    if before.rows and is_first_this_grain and 0 < now - bucket.index <= YOUNG_BUCKETS and differs:
        drafts[clock] = replace(before, earlier=(), drafts={}, segments={}, points={})
    segments = {key: _after(before.segments.get(key), its, timeline) for key, its in bucket.segments.items()}
    since = None if differs else before.changed_at
    return replace(bucket, earlier=earlier, drafts=drafts, segments=segments, since=since)


def differ(a: Bucket, b: Bucket) -> bool:
    """In what both have."""
    if any(a.values[name] != b.values[name] for name in a.values.keys() & b.values.keys()):
        return True
    if a.layout == b.layout and a.numbers.tobytes() == b.numbers.tobytes():
        return False
    theirs = b.stats
    return any(abs(number - theirs.get(key, number)) > _ROUNDING * abs(number) for key, number in a.stats.items())


def replaced(buckets: Buckets, rebuilt: Mapping[int, Bucket], first: int) -> Buckets:
    """Those from `first` on, by ones that are worked out afresh from a log. One that is as it was stays so."""
    stored = buckets.read(rebuilt)
    kept = buckets.without({index for index in buckets if index >= first and index not in rebuilt})
    return kept.updated(
        new for index, new in rebuilt.items() if index not in stored or not _is_same(stored[index], new)
    )


def without_repeats(history: History) -> History:
    """A bucket that was measured again and is as it is stored keeps those measurements, and so the checkpoints."""
    buckets = history.buckets
    stored = buckets.stored(buckets.unsaved.keys())
    same = (new for index, new in buckets.unsaved.items() if index in stored and _is_same(stored[index], new))
    return replace(history, buckets=buckets.updated(BucketCount(**each.count_fields()) for each in same))


def _is_same(a: Bucket, b: Bucket) -> bool:
    parts = [
        (each.rows, each.layout, each.values, each.points.keys(), each.drafts.keys(), each.segments.keys())
        for each in (a, b)
    ]
    if parts[0] != parts[1] or not all(_is_same(its, b.segments[key]) for key, its in a.segments.items()):
        return False
    vectors = ((a.numbers, b.numbers), *((its, b.points[name]) for name, its in a.points.items()))
    return all(_are_close(*pair) for pair in vectors) and all(
        _is_same(its, b.drafts[until]) for until, its in a.drafts.items()
    )


def _are_close(a: "array[float]", b: "array[float]") -> bool:
    pairs = () if a.tobytes() == b.tobytes() else zip(a, b, strict=False)
    return len(a) == len(b) and all(isclose(x, y, rel_tol=_ROUNDING) or (isnan(x) and isnan(y)) for x, y in pairs)


def as_never_written(history: History, indexes: Collection[int]) -> History:
    """Rows that a rollback has taken out of bad buckets were not lost."""
    cleared = (replace(bucket, earlier=(), drafts={}) for bucket in history.buckets.read(indexes).values())
    return replace(history, buckets=history.buckets.updated(cleared))
