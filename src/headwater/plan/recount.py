"""Counts again only the buckets that may have changed."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from headwater.measure.extents import BucketTokens
from headwater.measure.row_counts import RowCounts, count_rows
from headwater.measure.rows import Rows, consecutive
from headwater.model.history import Bucket, History
from headwater.plan import schedule

_MUCH = 0.05  # of a bucket
_GAPS = 16  # the newest runs of empty buckets, which a backfill may fill and which cost nothing to count


def recount(rows: Rows, now: float, history: History, wanted: Collection[int]) -> RowCounts:
    """For a large table in a server: the old buckets whose turn it is not are taken to be as they were.

    If one that is counted has changed much, others may have too, and all are counted. So are they where the time column
    moves, since each update takes a row out of any bucket.
    """
    stored = {index: bucket.rows for index, bucket in history.live.items()}
    settled, turn = schedule.settled(history, rows.spec.timeline.index_of_wall(now))
    gaps = consecutive([index for index in settled if index not in stored])[-_GAPS:]
    trusted = set(settled).difference(turn, wanted, settled[:1], settled[-1:], *(range(*gap) for gap in gaps))
    if rows.spec.time_moves or not trusted:
        return count_rows(rows, now)
    counted = set(settled) - trusted
    let_go = dict([history.let_go]) if history.let_go and not schedule.is_last_turn(history) else {}
    for oldest in let_go:  # that one is counted, since a rolling window drops it first
        trusted |= set(range(oldest + 1, min(history.buckets)))
    row_counts = count_rows(rows, now, trusted, outside=True)
    changes = ((row_counts.by_bucket.get(index, 0), stored.get(index, 0)) for index in counted)
    has_rolled = not let_go.keys() <= row_counts.by_bucket.keys()
    if has_rolled or any(abs(new - old) > _MUCH * old + 5 or (old and not new) for new, old in changes):
        return count_rows(rows, now)
    counts = {**{index: stored[index] for index in trusted & stored.keys()}, **row_counts.by_bucket, **let_go}
    return replace(row_counts, by_bucket=counts, trusted=trusted)


def recount_dated(
    rows: Rows, now: float, known: Mapping[int, Bucket], tokens: Mapping[int, str], has_others: bool
) -> RowCounts:
    """For dated files: a bucket that is `known` and whose files are the same is as it was.

    With `has_others` the files that are in no bucket are counted too.
    """
    same = {index: bucket.rows for index, bucket in known.items() if index in tokens and bucket.token == tokens[index]}
    if has_others:
        row_counts = count_rows(rows, now, same, outside=True)
    else:
        row_counts = count_rows(rows, now, changed) if (changed := tokens.keys() - same.keys()) else RowCounts({})
    counts = {**same, **row_counts.by_bucket}
    latest = rows.spec.timeline.wall_start(max(counts)) if counts else None
    return RowCounts(counts, row_counts.undated, row_counts.later, latest=latest)


def recount_changed(rows: Rows, now: float, history: History, tokens: BucketTokens) -> RowCounts:
    """For a lake table: a bucket whose files are the same is as it was, unless the clock had cut it short."""
    timeline = rows.spec.timeline
    cut = None if history.token else timeline.index(history.last_scan)
    same = {
        index: bucket.rows for index, bucket in history.live.items() if bucket.token == tokens[index] and index != cut
    }
    row_counts = count_rows(rows, now, same, outside=True)
    if same and max(same) > max(row_counts.by_bucket, default=max(same) - 1):
        is_known = history.latest and timeline.index(history.latest) == max(same)
        latest = (
            timeline.wall(history.latest) if history.latest and is_known else count_rows(rows, now, [max(same)]).latest
        )
        row_counts = replace(row_counts, latest=latest)
    return replace(row_counts, by_bucket={**same, **row_counts.by_bucket})
