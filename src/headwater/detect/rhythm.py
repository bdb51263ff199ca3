"""Which periods a table is expected to have rows in, from the weeks before."""

from dataclasses import dataclass

import numpy as np

from headwater.model.arrays import Flags, Floats
from headwater.model.timeline import DAY, Grain

_WEEKS = 12
_SURELY_BUSY = 7  # with this many rows a period, none is no accident
_LOADS, _LEAST_INTERVALS = 200, 4
_REGULAR = 0.75  # the shortest interval over the longest: 13 and 17 days, from the 15th to the 1st


@dataclass(frozen=True)
class Expectation:
    """For each period of a run of empty ones."""

    chance: Floats  # that it is empty
    always: Flags  # its slot of the week has always had rows, and not by luck
    edge: Flags  # it is the first or last of several open hours


def expectation(past: Floats, length: int, grain: Grain, least: int) -> Expectation:
    """`past` is the rows in each period up to the run, NaN where it teaches nothing. `least` of them make a rule."""
    days, slots = 7 if grain.seconds <= DAY else 1, grain.in_a_day
    span = days * slots * (_WEEKS if days > 1 else 2 * _WEEKS)
    weeks = np.concatenate([np.full(span, np.nan), past[-span:]])[-span:].reshape(-1, days, slots)
    seen, empty = (~np.isnan(weeks)).sum(axis=0), (weeks == 0).sum(axis=0)
    is_open = np.where(seen > 0, 4 * empty < 3 * seen, 4 * empty.sum(axis=0) < seen.sum(axis=0))
    # A slot has been seen only a few times, so it borrows from the same time on the other days that are open then.
    # A busy one borrows only from busy ones, since a quiet weekend is often empty by chance.
    is_plenty = 2 * (weeks >= _SURELY_BUSY).sum(axis=0) >= seen
    pooled, gaps = (
        np.where(is_plenty, (each * is_open * is_plenty).sum(axis=0), (each * is_open).sum(axis=0))
        for each in (seen, empty)
    )
    skipped = (gaps + 0.5) / (pooled + 1)
    chance = np.where(is_open, (empty + 6 * skipped) / (seen + 6), (empty + 0.5) / (seen + 0.5))
    counts = weeks[:, is_open][~np.isnan(weeks[:, is_open])]
    # A scheduled load, not rows that come by chance:
    is_even = counts.size > 0 and counts.var() < counts.mean() / 5 and (counts == 0).mean() < 0.03
    if counts.size and not is_even:
        usual = np.sort(counts)[: max(len(counts) - 1, 1)]  # without the largest, which may be a first load
        chance = np.maximum(chance, np.exp(-usual.mean()))
    always = is_open & (empty == 0) & (seen > 1) & (pooled * slots >= least) & (skipped < 0.1) & (is_even | is_plenty)
    edge = is_open & (np.roll(is_open, 1) != np.roll(is_open, -1)) & (slots > 1)
    return Expectation(*(np.resize(each, length) for each in (chance, always, edge)))


def regular_silence(past: Floats) -> int | None:
    """The most empty periods between two loads, where they come like clockwork: every third day, or twice a month."""
    loads = np.flatnonzero(past > 0)[-_LOADS:]
    is_seen = np.diff(np.cumsum(np.isnan(past))[loads]) == 0
    intervals = np.diff(loads)[is_seen]
    if len(intervals) < _LEAST_INTERVALS or intervals.min() < _REGULAR * intervals.max():
        return None
    is_chance = past[loads].min() < _SURELY_BUSY and (np.ptp(past[loads]) > 0 or len(intervals) < 2 * _LEAST_INTERVALS)
    return None if is_chance else int(intervals.max()) - 1
