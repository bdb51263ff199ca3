"""Young buckets: rows that arrive late, and columns that mature. A bucket is compared with others at its age."""

from datetime import timedelta

import numpy as np

from headwater.detect.bands.scales import Scale
from headwater.detect.context import DetectionContext
from headwater.detect.series.matrix import SeriesKey, SeriesMatrix
from headwater.detect.windows import nan_quantile
from headwater.metrics import catalogue
from headwater.metrics.metric import Family
from headwater.model.arrays import Flags, Floats, Ints
from headwater.model.buckets import RECENT_BUCKETS, YOUNG_BUCKETS
from headwater.model.settling import Maturity

_PEERS = RECENT_BUCKETS - YOUNG_BUCKETS
_ENOUGH_PEERS = 4  # with fewer, a series that is seen to fill is not judged at all while young
_A_WEEK_OF_PEERS = 8  # and one of a column that matures needs these, since the work that moves it stops at weekends
_FILLS = 0.02  # on the scale: the least change with age that counts
_MOST = 0.75  # of the peers must have changed the same way, or it was a repair and not a habit
_BEYOND = 1.4  # on the log scale: fourfold, which is more than the first rows to be filled differ from the rest by
_OF_ANY_AGE = (Family.FORMAT, Family.LENGTH, Family.INVALID, Family.NEW_VALUES)  # these are as right in young rows


def youth_of(
    matrix: SeriesMatrix, context: DetectionContext, scale: Scale, scaled: Floats
) -> tuple[dict[int, Floats], dict[int, Floats]]:
    """By row: how far each series usually is from its final value at that age, and the doubt, maybe infinite."""
    if context.kind.is_snapshot:
        return {}, {}
    maturing, recent, first = context.maturing, context.now - RECENT_BUCKETS, context.now - YOUNG_BUCKETS
    own = [its if (its := maturing.get(key.column or "")) and _matures(key, its[1]) else None for key in matrix.keys]
    settled = _settled(matrix, scaled, np.array([each[0] if each else first for each in own]))
    young = np.searchsorted(matrix.indexes, [each[0] if each else np.inf for each in own])
    recent, first = np.searchsorted(matrix.indexes, [recent, first]).tolist()
    columns = np.array([key.column or "" for key in matrix.keys])
    derived = np.array([key.metric.relative for key in matrix.keys])
    derived &= [key.metric is not catalogue.NEW_VALUES or key.column not in maturing for key in matrix.keys]
    is_size = np.array([key.metric.is_level for key in matrix.keys])
    growth = np.array([each[1].growth if each else 0 for each in own])
    shifts, slacks, sizes = {}, {}, np.abs([settled, settled])  # the least and the greatest, down to this row's age
    for row in range(min(first, young.min()), len(matrix.indexes)):
        earlier = range(max(recent, row - _PEERS), row) if row >= first else range(row, row)
        peers, then = _peers(matrix, context, scale, scaled, earlier)
        shift = slack = np.zeros(len(columns))
        is_young = young <= row
        if peers:
            shift, slack = _learned(then, scaled[peers], settled, scale, is_young)
        if len(peers) < _ENOUGH_PEERS:
            slack = np.where(shift != 0, np.inf, slack)
        # Sizes mature by degrees. One that leaps, and not in the way that young rows differ, is wrong at any age.
        size = np.abs(scaled[row])
        apart = size - size.clip(*sizes)
        is_wrong = is_size & (np.abs(apart) > _BEYOND) & (apart * growth >= 0)
        sizes = np.where(is_young & ~is_wrong, [np.fmin(sizes[0], size), np.fmax(sizes[1], size)], sizes)
        has_peers = scale.is_rate & (len(peers) >= _A_WEEK_OF_PEERS) & (slack > 0)
        slack = np.where(is_young & ~has_peers & ~is_wrong, np.inf, slack)
        slack = np.where(derived & np.isin(columns, columns[slack > 0]), np.inf, slack)
        if slack.any():
            shifts[row], slacks[row] = np.where(np.isinf(slack), 0, shift), slack
    return shifts, slacks


def _matures(key: SeriesKey, maturity: Maturity) -> bool:
    """The rows that are filled or advance first are no fair sample, so most of what is said of them is off too."""
    if key.metric.invariant:
        return key.metric.name in maturity.rates
    if key.metric is catalogue.SHARE:
        return key.detail in maturity.values
    return key.metric.family not in _OF_ANY_AGE


def _settled(matrix: SeriesMatrix, scaled: Floats, ends: Ints) -> Floats:
    """The level of each series just before its first young bucket."""
    levels = np.full(len(ends), np.nan)
    for end in set(ends.tolist()):
        if len(rows := scaled[slice(*np.searchsorted(matrix.indexes, [end - _PEERS, end]))]):
            levels[ends == end] = nan_quantile(rows[:, ends == end].T, 0.5)
    return levels


def _peers(
    matrix: SeriesMatrix, context: DetectionContext, scale: Scale, scaled: Floats, earlier: range
) -> tuple[list[int], Floats]:
    """The earlier rows that were watched at the age of the one after them, and their values then."""
    history, start, row = context.history, context.timeline.start, earlier.stop
    slack = timedelta(seconds=context.timeline.grain.seconds / 24)  # scans do not run to the minute
    age = history.buckets[int(matrix.indexes[row])].measured_at - start(int(matrix.indexes[row])) + slack
    peers, values = [], []
    for peer in earlier:
        index = int(matrix.indexes[peer])
        moment, bucket = start(index) + age, history.buckets[index]
        was_absent = next((rows == 0 for until, rows in context.measurements[index].earlier if until > moment), False)
        if history.first_scan <= moment < bucket.measured_at and not was_absent:
            draft = next((its for until, its in sorted(matrix.drafts.get(peer, {}).items()) if until > moment), None)
            peers.append(peer)
            values.append(scaled[peer] if draft is None else scale.at(peer).to(draft))
    return peers, np.array(values)


def _learned(then: Floats, now: Floats, settled: Floats, scale: Scale, matures: Flags) -> tuple[Floats, Floats]:
    changes = then - now  # NaN where a peer had no value yet, which says nothing either way
    known = np.isfinite(changes).sum(axis=0)
    most = np.maximum((changes > _FILLS).sum(axis=0), (changes < -_FILLS).sum(axis=0))
    # A rate has a level to compare with, so its peers need not have finished filling.
    by_level = np.where(scale.is_rate, np.median(then, axis=0) - settled, np.nan)
    fills: Flags = np.where(matures, np.isfinite(by_level), (most > 0) & (most >= _MOST * known))
    if not fills.any():
        return np.zeros(len(fills)), np.zeros(len(fills))
    changes = np.where(np.isfinite(changes), changes, np.nansum(changes, axis=0) / np.maximum(known, 1))
    changes = np.where(matures & fills, then - settled, changes)
    shift = np.median(changes, axis=0)
    doubt = np.quantile(np.abs(changes - shift), 0.9, axis=0)
    shift = np.where(np.isfinite(by_level), by_level, shift)
    return shift * fills, (np.abs(shift) / 3 + 1.5 * doubt + 1e-9) * fills
