"""The cheapest look at a table: how many rows each bucket holds now."""

from collections import defaultdict
from collections.abc import Collection

from headwater.measure.rows import REAL_TIME, Rows
from headwater.model.plans import RowCounts
from headwater.model.tables import LogicalType
from headwater.sources.base import Row


def count_rows(rows: Rows, now: float, buckets: Collection[int] | None = None, outside: bool = False) -> RowCounts:
    """A snapshot has one bucket, numbered 0, which holds every row."""
    timeline, item = rows.spec.timeline, rows.select([], buckets, outside=outside)
    found = _days(rows, item, now)
    if found is None:
        found = _groups(rows, item, "b")
    if any(first < now <= last for _, dated, first, last in found if dated):  # the clock cuts a bucket in two
        found = _groups(rows, item, f"b, CASE WHEN t < {now!r} THEN 1 ELSE 0 END")
    past, counts = [row for row in found if row[1] and row[3] < now], defaultdict[int, int](int)
    for _, dated, first, _ in past:
        counts[timeline.index_of_wall(first)] += dated
    total, dated = sum(row[0] for row in found), sum(row[1] for row in found)
    earliest, latest = min((row[2] for row in past), default=None), max((row[3] for row in past), default=None)
    if rows.spec.kind.is_snapshot:
        return RowCounts({0: total} if found else {}, earliest=earliest, latest=latest)
    return RowCounts(dict(counts), total - dated, dated - sum(counts.values()), earliest, latest)


def _days(rows: Rows, item: str, now: float) -> list[Row] | None:
    """As `_groups`, in half the time, since only the first and last times of each day are read. None if it cannot."""
    time, timeline, dialect = rows.spec.time_field, rows.spec.timeline, rows.dialect
    is_on_the_wall = time and not time.parsed and time.logical_type in (LogicalType.DATE, LogicalType.TIMESTAMP)
    if not (time and is_on_the_wall and "DAY_OF" in dialect.functions and timeline.grain.in_a_day == 1):
        return None
    raw = rows.symbols(time)["raw"]
    grouped = f"SELECT COUNT(*) AS n, MIN({raw}) AS low, MAX({raw}) AS high FROM {item} AS r"
    ends = ", ".join(dialect.render(REAL_TIME, w=dialect.call("SECONDS", end)) for end in ("low", "high"))
    days = rows.relation.query(f"SELECT n, {ends} FROM ({grouped} GROUP BY {dialect.call('DAY_OF', raw)}) AS r")
    for _, first, last in days:
        if (first is None) != (last is None):  # it holds both times and placeholders
            return None
        if first is not None and first < now and timeline.index_of_wall(first) != timeline.index_of_wall(last):
            return None  # a cast to a date rounds a day's last nanoseconds up
    return [(count, 0 if first is None else count, first, last) for count, first, last in days]


def _groups(rows: Rows, item: str, by: str) -> list[Row]:
    """Each one's rows, those that are dated, and its first and last times."""
    return rows.relation.query(f"SELECT COUNT(*), COUNT(t), MIN(t), MAX(t) FROM {item} AS r GROUP BY {by}")
