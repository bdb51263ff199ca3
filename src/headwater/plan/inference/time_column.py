"""Chooses the column that says when a row arrived, and the grain that suits how often rows do."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from math import gcd
from statistics import median

from headwater.measure.column_names import Moment, is_latest_of_many, moment_of, names_table
from headwater.model.timeline import DAY, HOUR, MINUTE, Grain, Timeline
from headwater.plan.inference.change_times import Times, hides_a_business_time

_SOME_ROWS = 5
_DAYS_LATE = 1.5  # more than lies between a date and a time on that day
_DOUBT = 0.25  # off the score of a time that has nulls or is backdated, which decides between names that say as much
_RECENT_DAYS = 120  # days with rows that the grain is judged on


def choose_time_column(candidates: Mapping[str, Times], dates: set[str], table: str, today: float) -> str | None:
    """Between equals a date wins, because it needs no time zone; then the first column."""
    scores = {name: (_score(name, candidates, table, today), name in dates) for name in candidates}
    ranked = sorted((name for name in scores if scores[name][0] > 0), key=scores.__getitem__, reverse=True)
    for place, name in enumerate(ranked):
        if not any(hides_a_business_time(name, other, candidates, today) for other in ranked[place + 1 :]):
            return name
    return None


def _score(name: str, candidates: Mapping[str, Times], table: str, today: float) -> float:
    times, moment = candidates[name], moment_of(name)
    known = [time for time in times if time is not None]
    others = {other: its for other, its in candidates.items() if other != name and moment_of(other) > Moment.CHANGE}
    always = {other: list(filter(None, its)) for other, its in others.items() if its and all(its)}
    if any(_is_filled_later(times, each) for each in always.values()):
        moment = min(moment, Moment.LATER_STEP)
    if moment is Moment.UNRELATED or len(known) < len(times) / 2:
        return 0
    if not known:
        return moment  # an empty table: only the name can tell
    if is_latest_of_many(name) and not any(time % DAY for time in known):  # a figure about the row, such as a MAX
        return 0
    if moment < Moment.LOAD and sum(time > today + DAY for time in known) > len(known) / 2:
        return 0
    rivals = (its for other, its in always.items() if moment_of(other) is moment)
    score = moment - _DOUBT * (len(known) < len(times) or any(_is_backdated(known, each) for each in rivals))
    if moment is not Moment.CHANGE:
        score += 2.5 * names_table(name, table)
        score += 2.5 * (moment is Moment.UNKNOWN and _is_each_rows_period(known))
        half = len(known) // 2
        rising = sum(a < b for a, b in zip(known, known[half:], strict=False)) / (len(known) - half)
        score += 1.5 * (len(known) >= 20 and abs(rising - 0.5) > 0.45)  # rows are stored in the order they came
    if len(known) < 0.95 * len(times):
        score /= 2
    in_one_day = max(Counter(time // DAY for time in known).values()) / len(known)
    return score / 10 if in_one_day > 0.8 else score  # the stamp of a rebuild or a backfill hides the history


def _is_each_rows_period(times: Sequence[float]) -> bool:
    """Each row has an interval of its own, around the clock, as in a table of readings. The rest say when it came."""
    distinct = sorted({round(time) for time in times})
    if len(distinct) < max(0.95 * len(times), 48) or len({time % DAY // HOUR for time in distinct}) < 20:
        return False
    step = gcd(*(b - a for a, b in pairwise(distinct)))
    return step >= 5 * MINUTE or (step >= MINUTE and median(b - a for a, b in pairwise(distinct)) == step)


def _is_filled_later(times: Times, other: Sequence[float]) -> bool:
    """Whatever its name says: most of its nulls are in the rows that are newest by another time."""
    newest = sorted(other)[len(other) * 9 // 10]
    nulls = [at >= newest for time, at in zip(times, other, strict=True) if time is None]
    return sum(nulls) >= max(_SOME_ROWS, len(nulls) / 2)


def _is_backdated(times: Sequence[float], later: Sequence[float]) -> bool:
    """Rows are written days after this time, as the other shows, so that its newest days are always short."""
    lags = sorted(at - time for time, at in zip(times, later, strict=True))
    lag, end = median(lags), max(later)
    if lags[0] < 0 or lag < _DAYS_LATE * DAY or end - max(times) > lag + DAY:  # or else the other is a plan
        return False
    since = end - max(lag, 3 * DAY)  # which spans a weekend
    own, others = (sum(time > since for time in each) for each in (times, later))
    return others >= 2 * max(own, _SOME_ROWS)


def lead_days(times: Times, anchors: Times) -> float:
    """How long after the row's own time this one usually lies."""
    leads = sorted(t - anchor for t, anchor in zip(times, anchors, strict=True) if t is not None and anchor is not None)
    return max(0, round(leads[len(leads) * 9 // 10] / DAY, 1)) if leads else 0


def is_too_sparse(rows_by_day: Mapping[int, int]) -> bool:
    """A row now and then, as in a list of staff: even months are mostly empty, and their gaps mean nothing."""
    months = sorted({Timeline(Grain.MONTH).index_of_wall(day * DAY) for day in rows_by_day})
    return len(months) >= 4 and median(b - a for a, b in pairwise(months)) > 1 and median(rows_by_day.values()) < 3


def choose_grain(rows_by_day: Mapping[int, int]) -> Grain:
    days = sorted(rows_by_day)[-_RECENT_DAYS:]
    if len(days) < 4:
        return Grain.DAY
    gap = median(b - a for a, b in pairwise(days))
    if gap <= 1 or (gap <= 3 and median(rows_by_day[day] for day in days) >= 3):
        return Grain.DAY
    weeks = sorted({Timeline(Grain.WEEK).index_of_wall(day * DAY) for day in days})
    return Grain.WEEK if median([b - a for a, b in pairwise(weeks)] or [1]) <= 1 else Grain.MONTH
