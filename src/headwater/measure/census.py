"""The cheapest look at a table: how many rows each bucket holds now."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from headwater.measure import schedule
from headwater.measure.extents import BucketTokens
from headwater.measure.rows import Rows, consecutive
from headwater.model.history import Bucket, History
from headwater.model.tables import Kind
from headwater.model.timeline import Grain
from headwater.sources.base import Row

_MUCH = 0.05  # of a bucket
_GAPS = 16  # the newest runs of empty buckets, which a backfill may fill and which cost nothing to count


@dataclass(frozen=True)
class Census:
    counts: Mapping[int, int]
    undated: int = 0
    later: int = 0  # rows dated at or after the clock
    earliest: float | None = None  # wall seconds, as is the next
    latest: float | None = None
    trusted: Collection[int] = frozenset()  # buckets that were not counted, and are taken to be as they were

    @property
    def rows(self) -> int:
        return sum(self.counts.values()) + self.undated


def take_census(rows: Rows, now: float, buckets: Collection[int] | None = None, outside: bool = False) -> Census:
    """A table that is watched as a whole has one bucket, numbered 0, which holds every row."""
    timeline, item = rows.outline.timeline, rows.select([], buckets, outside=outside)
    found = _groups(rows, item, _cheapest_grouping(rows))
    spans = ((first, last) for _, dated, first, last in found if dated and first < now)
    # The clock may cut a bucket in two, and a cast to a date rounds a day's last nanoseconds up.
    if any(last >= now or timeline.index_of_wall(first) != timeline.index_of_wall(last) for first, last in spans):
        found = _groups(rows, item, f"b, CASE WHEN t < {now!r} THEN 1 ELSE 0 END")
    past, counts = [row for row in found if row[1] and row[3] < now], Counter[int]()
    for _, dated, first, _ in past:
        counts[timeline.index_of_wall(first)] += dated
    total, dated, whole = sum(row[0] for row in found), sum(row[1] for row in found), rows.outline.whole
    return Census(
        counts={0: total} if whole and found else dict(counts),
        undated=0 if whole else total - dated,
        later=0 if whole else dated - counts.total(),
        earliest=min((row[2] for row in past), default=None),
        latest=max((row[3] for row in past), default=None),
    )


def _cheapest_grouping(rows: Rows) -> str:
    time, grain = rows.outline.time_field, rows.outline.timeline.grain
    is_on_the_wall = time and not time.parsed and time.kind in (Kind.DATE, Kind.TIMESTAMP)
    if time and is_on_the_wall and "DAY_OF" in rows.dialect.functions and grain is not Grain.HOUR:
        return rows.dialect.call("DAY_OF", rows.symbols(time)["raw"])
    return "b"


def _groups(rows: Rows, item: str, by: str) -> list[Row]:
    """Each one's rows, those that are dated, and its first and last times."""
    return rows.relation.query(f"SELECT COUNT(*), COUNT(t), MIN(t), MAX(t) FROM {item} AS r GROUP BY {by}")


def recount(rows: Rows, now: float, history: History, wanted: Collection[int]) -> Census:
    """For a large table in a server: the old buckets whose turn it is not are taken to be as they were.

    If one that is counted has changed much, others may have too, and all are counted. So are they where the time column
    moves, since each update takes a row out of any bucket.
    """
    stored = {index: bucket.rows for index, bucket in history.live.items()}
    settled, turn = schedule.settled(history, rows.outline.timeline.index_of_wall(now))
    gaps = consecutive([index for index in settled if index not in stored])[-_GAPS:]
    trusted = set(settled).difference(turn, wanted, settled[:1], settled[-1:], *(range(*gap) for gap in gaps))
    if rows.outline.time_moves or not trusted:
        return take_census(rows, now)
    counted = set(settled) - trusted
    let_go = dict([history.let_go]) if history.let_go and not schedule.is_last_turn(history) else {}
    for oldest in let_go:  # that one is counted, since a rolling window drops it first
        trusted |= set(range(oldest + 1, min(history.buckets)))
    census = take_census(rows, now, trusted, outside=True)
    changes = ((census.counts.get(index, 0), stored.get(index, 0)) for index in counted)
    has_rolled = not let_go.keys() <= census.counts.keys()
    if has_rolled or any(abs(new - old) > _MUCH * old + 5 or (old and not new) for new, old in changes):
        return take_census(rows, now)
    counts = {**{index: stored[index] for index in trusted & stored.keys()}, **census.counts, **let_go}
    return replace(census, counts=counts, trusted=trusted)


def recount_dated(
    rows: Rows, now: float, known: Mapping[int, Bucket], tokens: Mapping[int, str], has_others: bool
) -> Census:
    """For dated files: a bucket that is `known` and whose files are the same is as it was.

    With `has_others` the files that are in no bucket are counted too.
    """
    same = {index: bucket.rows for index, bucket in known.items() if index in tokens and bucket.token == tokens[index]}
    if has_others:
        census = take_census(rows, now, same, outside=True)
    else:
        census = take_census(rows, now, changed) if (changed := tokens.keys() - same.keys()) else Census({})
    counts = {**same, **census.counts}
    latest = rows.outline.timeline.wall_start(max(counts)) if counts else None
    return Census(counts, census.undated, census.later, latest=latest)


def recount_changed(rows: Rows, now: float, history: History, tokens: BucketTokens) -> Census:
    """For a lake table: a bucket whose files are the same is as it was, unless the clock had cut it short."""
    timeline = rows.outline.timeline
    cut = None if history.token else timeline.index(history.last_scan)
    same = {
        index: bucket.rows for index, bucket in history.live.items() if bucket.token == tokens[index] and index != cut
    }
    census = take_census(rows, now, same, outside=True)
    if same and max(same) > max(census.counts, default=max(same) - 1):
        is_known = history.latest and timeline.index(history.latest) == max(same)
        latest = (
            timeline.wall(history.latest) if history.latest and is_known else take_census(rows, now, [max(same)]).latest
        )
        census = replace(census, latest=latest)
    return replace(census, counts={**same, **census.counts})
