"""How much each column changes between two scans in the ordinary way, at each age. It may never settle."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import zip_longest
from statistics import median

from headwater.model.history import History
from headwater.model.settling import Edits
from headwater.model.timeline import DAY, HOUR, Grain, Timeline
from headwater.settling.changes import ColumnChanges, Pair

REMEMBERED = timedelta(weeks=6)  # which takes in a monthly job
_BANDS = 10  # of ages in days, each twice as wide as the one before
_MARGIN = 3  # times the most that it has changed
_WEEKEND, _MONTHS = 3, 3  # days by which a monthly turn may be put off, and months that must have had one
_FILLED = 0.1  # of the rows: the most that filling counts for, since a backfill says little of other edits


class Habit:
    def __init__(self, history: History, column: str) -> None:
        self._settling, self.edits = (
            history.settling,
            [each for each in history.settling.edits if each.column == column],
        )

    def usual(self, pair: Pair) -> float:
        """The share of a bucket's rows that may change.

        Rows change no less than older ones do, and where edits thin out within a band, as much as younger ones.
        """
        band = _band(pair)
        near = ((e, e.shares[band - (band > 0 and any(e.shares[band : band + 1])) : band + 2]) for e in self.edits)
        shares = (max(its, default=0) * max(pair.days / each.days, 1) for each, its in near)
        return min(_MARGIN * max(shares, default=0), 1)

    def watched(self, pair: Pair) -> float:
        """Days for which this bucket had been compared from scan to scan, or 0 if that was not over a night."""
        since, night, until = self._settling.since, self._settling.first_night, pair.before.measured_at
        return (until - since).total_seconds() / DAY if since and night and night <= until else 0


def with_edits(edits: list[Edits], column: ColumnChanges, odd: Collection[int], clock: datetime) -> list[Edits]:
    """What changed in the `odd` buckets was a fault or its repair, and is not learned."""
    changed, rows = defaultdict[int, float](float), defaultdict[int, int](int)
    for index, pair in ((index, pair) for index, pair in column.pairs.items() if index not in odd):
        rows[_band(pair)] += pair.rows
        if change := column.changes.get(index):
            changed[_band(pair)] += max(change.weight, min(change.filled, _FILLED * pair.rows), *change.wrong.values())
    if not any(changed.values()):
        return edits
    shares = tuple(float(f"{changed[band] / (rows[band] or 1):.2g}") for band in range(max(changed) + 1))
    new = Edits(column.name, clock, max(median(column.pairs[i].days for i in column.changes), HOUR / DAY), shares)
    last = next((each for each in reversed(edits) if each.column == column.name), None)
    if not last or clock - last.at >= timedelta(weeks=1):
        return [*edits, new]
    most = tuple(map(max, zip_longest(last.shares, shares, fillvalue=0.0)))
    merged = replace(last, days=max(last, new, key=lambda each: sum(each.shares)).days, shares=most)
    return [merged if each is last else each for each in edits]


def remembered(history: History) -> Iterator[Edits]:
    """Where scans are far apart, so are the edits that they see."""
    edits = history.settling.edits
    return (each for each in edits if history.last_scan - each.at <= REMEMBERED + timedelta(days=2 * each.days))


def _band(pair: Pair) -> int:
    return int(min(max(pair.age, 0), 2 ** (_BANDS - 1) - 1)).bit_length()


def anniversaries(column: ColumnChanges, timeline: Timeline) -> set[int]:
    """The days whose rows have had their monthly turn, as loans and subscriptions do, if the edits gather in those."""
    if timeline.grain is not Grain.DAY:
        return set()

    def is_due(index: int, pair: Pair) -> bool:
        since, until = (timeline.index(each.measured_at) for each in (pair.before, pair.after))
        days = {timeline.start(each).day for each in range(max(since - _WEEKEND, until - 31), until + 1)}
        return index < since - _WEEKEND and min(timeline.start(index).day, 28) in {min(each, 28) for each in days}

    def share(indexes: Collection[int]) -> float:
        return sum(column.changes[i].weight for i in indexes if i in column.changes) / max(column.rows(indexes), 1)

    due = {index for index, pair in column.pairs.items() if is_due(index, pair)}
    months = {timeline.start(index).month for index in due & column.changes.keys()}
    return due if len(months) >= _MONTHS and share(due) > _MARGIN * share(column.pairs.keys() - due) else set()
