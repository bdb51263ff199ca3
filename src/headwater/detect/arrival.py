"""When rows are due. History says when they happened; only earlier scans show how long they took to arrive."""

from bisect import bisect_right
from collections.abc import Sequence
from datetime import datetime, time

from headwater.model.buckets import Bucket
from headwater.model.history import History
from headwater.model.timeline import DAY, HOUR, Grain, Timeline

_REMEMBERED = 28  # grains, or hours where a grain is shorter
_SURE_AFTER = 5  # grains in which all had arrived by this time, before a deadline is brought forward
_HABITUAL = 2 / 3  # a rarer delay than this is an outage that was backfilled, not the table's way
_SAME_TIME = 1.5 * HOUR
_NIGHT_BATCH = (22, 6)  # a newest row between these hours looks like the cut-off of a nightly load


def first_pending(history: History, filled: Sequence[int], timeline: Timeline, ready_by: time | None) -> int:
    """Yesterday's rows may land at 03:00, so until scans have shown otherwise a bucket has one more grain to fill."""
    wall = timeline.wall(history.last_scan)
    if ready_by is not None:
        hours = ready_by.hour if timeline.grain.in_a_day == 1 else 0
        return timeline.index_of_wall(wall - hours * HOUR - ready_by.minute * 60)
    now, grain = timeline.index_of_wall(wall), timeline.buckets_in(HOUR / DAY)
    phase = wall - timeline.wall_start(now) + timeline.grain.seconds / 24
    ages, earlier_in_the_grain = {}, set()
    for at, latest in history.arrivals:
        then = timeline.index(at)
        if now - _REMEMBERED * grain <= then < now and latest != history.latest:
            is_earlier = timeline.wall(at) - timeline.wall_start(then) <= phase
            if is_earlier or then not in ages:
                ages[then] = then - min(_next(filled, timeline.index(latest), then), then)
            earlier_in_the_grain |= {then} if is_earlier else set()
    usual = _habitual(list(ages.values()))
    prompt = [ages[then] == 0 for then in earlier_in_the_grain]
    is_prompt = len(prompt) >= _SURE_AFTER and sum(prompt) >= 0.9 * len(prompt)
    return now if is_prompt else now - max(grain, round(usual) + (usual > 1))


def first_rows_after(buckets: Sequence[Bucket], timeline: Timeline) -> int:
    """Buckets that usually pass before one has any rows. A segment may always come later than the rest of its table."""
    recent = [bucket for bucket in buckets[-_REMEMBERED:] if bucket.earlier]
    return int(_habitual([timeline.index(b.earlier[0][0]) - b.index for b in recent if not b.earlier[0][1]]))


def is_overdue(buckets: Sequence[Bucket], timeline: Timeline, index: int, now: float) -> bool:
    """For a week or a month that is still empty: whether rows have always begun earlier in it than this."""
    recent = [bucket for bucket in buckets if bucket.rows][-12:]
    offsets = [first - timeline.wall_start(b.index) for b in recent if (first := b.stat("", "first")) is not None]
    grace = 2 * DAY if timeline.grain is Grain.WEEK else 4 * DAY  # the day itself, the night's load, and a weekend
    return len(offsets) >= 4 and now > timeline.wall_start(index) + max(offsets) + grace


def usual_lag(history: History, timeline: Timeline, now: float, hours: Sequence[int]) -> float | None:
    """Seconds by which the newest row usually trails the clock at this time of day, or None if it may be a day.

    `hours` are those that have rows.
    """
    latest = history.latest

    def lag(at: datetime, newest: datetime) -> float:
        """Only hours whose rows were still on their way count, not those that stayed empty."""
        wall = timeline.wall(at)
        return max(0, wall - HOUR * _next(hours, int(timeline.wall(newest) // HOUR), int(wall // HOUR) + 1))

    lags = [(now - timeline.wall(at), lag(at, newest)) for at, newest in history.arrivals if newest != latest]
    if same_time := [lag for ago, lag in lags if ago > DAY / 2 and abs((ago + DAY / 2) % DAY - DAY / 2) <= _SAME_TIME]:
        return _habitual(same_time)
    today = [lag for ago, lag in lags if ago <= DAY]
    if len(today) >= 2:
        return max(today)
    return None if not latest or _may_load_nightly(int(timeline.wall(latest) // HOUR), int(now // HOUR), hours) else 0


def _may_load_nightly(newest: int, now: int, hours: Sequence[int]) -> bool:
    """Its newest row is from the night, or from an earlier day that may well have had no later one."""
    if not _NIGHT_BATCH[1] <= newest % 24 < _NIGHT_BATCH[0]:
        return True
    recent, rest = set(hours[-_REMEMBERED * 24 :]), range(newest + 1, newest - newest % 24 + _NIGHT_BATCH[0])
    was_cut_short = any(all(hour - 24 * 7 * weeks in recent for weeks in (1, 2, 3)) for hour in rest)
    return newest // 24 < now // 24 and not was_cut_short


def _next(ordered: Sequence[int], after: int, default: int) -> int:
    place = bisect_right(ordered, after)
    return ordered[place] if place < len(ordered) else default


def _habitual(delays: Sequence[float]) -> float:
    return sorted(delays)[int(_HABITUAL * len(delays))] if delays else 0
