"""Points outside their band become runs, so that one spike, dip or shift is reported once."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from headwater.detect.points.peaks import Spacing
from headwater.model.arrays import Flags, Floats, Ints


class Run(NamedTuple):
    """By place among the values."""

    first: int
    last: int
    shown_at: int  # the point that showed it
    over_at: int | None  # the point that showed it to be over, or None while it is open
    is_adopted: bool = False


@dataclass(frozen=True)
class Search:
    """One column's points, in whole blocks, with NaN for one that is missing."""

    values: Floats
    spacing: Spacing
    since: int  # the runs that began before this place have been found
    adopts_until: float  # up to this place, a run that has lasted a week becomes the new normal

    def week_from(self, first: int) -> tuple[Ints, int | None]:
        """The places with values that a run from here can last for, and the one after them, if that has come."""
        stop = first + self.spacing.week if first + self.spacing.week <= self.adopts_until else len(self.values)
        later = np.isfinite(self.values[stop:])
        return first + np.flatnonzero(np.isfinite(self.values[first:stop])), (
            stop + int(later.argmax()) if later.any() else None
        )


def runs_of(search: Search, sides: Ints, expected: Floats | None) -> Iterator[Run]:
    """`sides` is 1 above the band and -1 below it. A run is over once a whole block of points has been calm,
    or when one goes the other way after a block within the band. A fixed limit has nothing `expected` to return to.
    """
    outside, since, block = np.flatnonzero(sides), search.since, search.spacing.block
    while (place := int(np.searchsorted(outside, since))) < len(outside):
        first = int(outside[place])
        places, after = search.week_from(first)
        is_outside = sides[places] != 0
        is_away = is_outside if expected is None else _away(search, sides, expected[first], places)
        stays_away = 2 * _among_the_last(is_away, block) > block
        was_inside = _among_the_last(is_outside, block + 1) == is_outside
        calm = np.flatnonzero(was_inside & np.where(is_outside, sides[places] != sides[first], ~stays_away))
        is_bad = (is_outside | (is_away & stays_away))[: calm[0] if calm.size else None]
        last, over_at = int(places[np.flatnonzero(is_bad)[-1]]), int(places[calm[0]]) if calm.size else after
        yield Run(first, last, first + int(sides[first] < 0), over_at, over_at == after and bool(stays_away[-1]))
        since = len(sides) if over_at is None else over_at


def _away(search: Search, sides: Ints, expected: float, places: Ints) -> Flags:
    """The band soon follows a shift. These points are nearer to how the run began than to the week before it.

    A shift may add to the values or multiply them, so either will do.
    """
    values, spacing, first = search.values, search.spacing, int(places[0])
    is_young = not np.isfinite(values[max(first - spacing.week - spacing.day, 0) : max(first - spacing.week, 0)]).any()
    season = spacing.day if is_young else spacing.week
    earlier = first - season + (places - first) % season
    usual = np.where((earlier >= 0) & np.isfinite(values[earlier]), values[earlier], expected)
    changes = sides[first] * (values[places] - usual)
    ratios = changes / np.maximum(np.abs(values[places]), np.abs(usual))
    began = (sides[places] == sides[first]) & (places < first + spacing.block)
    by_sum, by_ratio = (each > np.maximum.accumulate(np.where(began, each, 0)) / 2 for each in (changes, ratios))
    return np.asarray(by_sum | by_ratio)


def _among_the_last(flags: Flags, count: int) -> Ints:
    totals = np.cumsum(flags)
    return np.asarray(totals - np.concatenate([np.zeros(count, dtype=np.int64), totals])[: len(totals)])
