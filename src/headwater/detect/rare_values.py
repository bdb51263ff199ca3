"""A rare value that stops: a flag, a category's value, or any value in a column that is mostly null or zero.

No band sees it, since a day without it is no surprise. So the evidence is added up over the days without it.
"""

from collections.abc import Iterator
from dataclasses import replace
from math import log, log1p

import numpy as np

from headwater.detect import evidence
from headwater.detect.bands.verdicts import Verdicts
from headwater.detect.context import DetectionContext
from headwater.detect.series.categories import CHURN_COUNT, CHURN_DAYS
from headwater.detect.series.matrix import SeriesMatrix
from headwater.detect.state import State
from headwater.metrics import catalogue, events
from headwater.metrics.metric import Family
from headwater.model.arrays import Flags, Floats, Ints
from headwater.model.incidents import Anomaly, Extent
from headwater.model.pillars import Pillar

_USUAL, _FEWEST, _LATELY = 56, 14, 14  # days before: those that show its rate, the fewest that do, and a fading one's
_LONGEST = 42  # days without it. What they have not proved is let go
_LEAST_SHARE, _COMMON = 0.003, 0.1  # of rows. Below the first, values come and go. Above the second, a band sees it
_SHARE_OF_BUDGET = 0.3
_LEAST_EXPECTED = 4  # rows with it. To lack fewer proves nothing at any sensitivity
_FADED, _SURELY = 0.65, 2  # of its rate, and the sampling errors that make that a fall
_LONGER = 2  # times its longest silence before, since a value may keep to working days or to a month's end
_ABSENT = {catalogue.NULL_RATE.name: "null", catalogue.ZERO_RATE.name: "zero"}  # what these count is the usual state


def learn(matrix: SeriesMatrix, verdicts: Verdicts, context: DetectionContext, state: State) -> None:
    if context.kind.is_snapshot or not (places := _watched(matrix)).size:
        return
    names, past = [matrix.keys[place].name for place in places], _USUAL + _LONGEST
    starts, counts = _by_day(matrix, verdicts, context, places)
    counts = state.by_series("series", names).with_past("counts", counts, past)
    hits, rows, disturbed = np.nan_to_num(counts).swapaxes(0, 1)
    starts, found = state.with_past("starts", starts, past), state.value("found", [])
    positions = {name: position for position, name in enumerate(names)}
    for position, first, day, rivals in _suspects(hits, rows, past):
        before, name = slice(max(first - _USUAL, 0), first), list(names[position])
        is_told = any(each["series"] == name and each["first"] == starts[first] for each in found)
        if is_told or disturbed[first, position]:
            continue
        unlikely = surprise(hits[before, position], rows[before, position], rows[first : day + 1, position])
        if unlikely > log(rivals / (_SHARE_OF_BUDGET * context.budget / 100)):
            shown = np.arange(max(first - evidence.SHOWN_BEFORE, int(np.isnan(starts).sum())), day + 1)
            stop = {"series": name, "first": starts[first], "seen": starts[day], "end": None}
            stop["usual"] = hits[before, position].sum() / rows[before, position].sum()
            stop["shown"] = [
                starts[shown].tolist(),
                (hits[shown, position] / np.maximum(rows[shown, position], 1)).tolist(),
            ]
            found.append(stop)
    for stop in (each for each in found if each["end"] is None):
        back = starts[(starts > stop["first"]) & (hits[:, positions[tuple(stop["series"])]] > 0)]
        stop["end"] = back[0] if back.size else None


def anomalies(context: DetectionContext, state: State) -> Iterator[Anomaly]:
    timeline, edited = context.timeline, {each.column for each in context.history.settling.edits}
    for stop in (found := state.value("found", [])):
        (column, metric, value), first, (indexes, shares) = stop["series"], int(stop["first"]), stop["shown"]
        if column in edited and stop["end"] is None and column not in context.maturing:
            continue  # it is set later in some rows, at an age that is not known
        since = first - timeline.buckets_in(CHURN_DAYS, CHURN_DAYS)
        if len({e["first"] for e in found if e["series"][0] == column and since < e["first"] < first}) >= CHURN_COUNT:
            continue  # its values come and go
        event = events.VALUES_STOPPED if metric in _ABSENT else events.VALUE_VANISHED
        anomaly = context.anomaly(Pillar.DISTRIBUTION, event, column, first)
        shown = np.array(shares), indexes.index(first), len(shares), timeline, np.array(indexes, dtype=np.int64)
        anomaly = replace(
            anomaly,
            detail=_ABSENT.get(metric, value),
            observed=0,
            typical=0,
            expected=stop["usual"],
            model="its rate in the weeks before, at which so many rows would have had some",
            extent=Extent(columns=() if metric in _ABSENT else (column,)),
            trace=evidence.trace(*shown),
        )
        yield context.as_lasting(anomaly, int(stop["seen"]), stop["end"] and int(stop["end"]))


def _watched(matrix: SeriesMatrix) -> Ints:
    return np.flatnonzero([key.metric is catalogue.SHARE or key.metric.name in _ABSENT for key in matrix.keys])


def _by_day(matrix: SeriesMatrix, verdicts: Verdicts, context: DetectionContext, places: Ints) -> tuple[Floats, Floats]:
    """Each day's first bucket; and by series, its rows with the value, those that count, and any disturbance."""
    keys, indexes = [matrix.keys[place] for place in places], matrix.indexes
    shares, rows = matrix.values[:, places], np.nan_to_num(matrix.counts[:, places])
    hits = np.nan_to_num(np.where([key.metric.name in _ABSENT for key in keys], 1 - shares, shares) * rows).round()
    young = [context.maturing.get(key.column or "", (context.first_pending,))[0] for key in keys]
    is_settled = indexes[:, None] < np.minimum(young, context.first_pending)
    counts = verdicts.judged[:, places] & ~verdicts.young[:, places] & ~matrix.excused[:, places] & is_settled
    counts &= ~(disturbed := _is_disturbed(matrix, verdicts, places)) & verdicts.learned[places]
    in_a_day = context.timeline.grain.in_a_day
    days, firsts = np.unique(indexes // in_a_day, return_index=True)
    by_bucket = np.stack([hits, np.where(counts | (hits > 0), rows, 0), disturbed], axis=1)
    return (days * in_a_day).astype(float), np.add.reduceat(by_bucket, firsts) if len(days) else by_bucket


def _is_disturbed(matrix: SeriesMatrix, verdicts: Verdicts, places: Ints) -> Flags:
    """By bucket: whether a band has found a larger fault that explains it, in the rows or in the series' column."""
    metrics = [key.metric for key in matrix.keys]
    columns = np.array(["" if key.metric.family.is_table_wide else key.column or "" for key in matrix.keys])
    is_absence = np.array([each.family is Family.MIX for each in metrics]) & (
        np.abs(matrix.values - verdicts.expected) < _COMMON
    )
    is_absence |= [each.name in _ABSENT for each in metrics] & (verdicts.expected > 1 - _COMMON)
    disturbed = np.zeros((len(matrix.indexes), len(places)), dtype=bool)
    for row, place in np.argwhere(verdicts.outside & ~verdicts.supporting & ~is_absence).tolist():
        disturbed[row] |= (columns[places] == columns[place]) | metrics[place].family.is_table_wide
    return disturbed


def _suspects(hits: Floats, rows: Floats, new: int) -> Iterator[tuple[int, int, int, int]]:
    """Days from `new` on by when a rare value would have come, if rows were independent.

    Each is the series, the first day without it, the day, and the number of rare values that the table then had.
    """
    days = np.arange(len(hits))[:, None]
    firsts = np.maximum.accumulate(np.where(hits > 0, days + 1, 0))[new:]
    sums = [np.cumsum(np.vstack([np.zeros((1, hits.shape[1])), each]), axis=0) for each in (hits, rows)]
    had, among = (
        np.take_along_axis(each, firsts, 0) - np.take_along_axis(each, np.maximum(firsts - _USUAL, 0), 0)
        for each in sums
    )
    rates, since = had / np.maximum(among, 1), sums[1][new + 1 :] - np.take_along_axis(sums[1], firsts, 0)
    is_rare = (rates >= _LEAST_SHARE) & (rates < _COMMON) & (days[new:] - firsts < _LONGEST)
    for day, series in np.argwhere(is_rare & (rates * since > _LEAST_EXPECTED) & (rows[new:] > 0)).tolist():
        yield series, int(firsts[day, series]), new + day, int(is_rare[day].sum())


def surprise(hits: Floats, rows: Floats, without: Floats) -> float:
    """Minus the log of the chance that the rows of the days `without` it have none, given the days before."""
    hits, rows = hits[rows > 0], rows[rows > 0]
    if len(rows) < _FEWEST:
        return 0
    rate, silences = hits.sum() / rows.sum(), list(evidence.stretches(hits == 0))
    if np.count_nonzero(without) <= _LONGER * max((end - start for start, end in silences), default=0):
        return 0
    lately, clump = min(rate, hits[-_LATELY:].sum() / rows[-_LATELY:].sum()), _clump_size(hits, rows)
    earlier = hits[:-_LATELY].sum() / max(rows[:-_LATELY].sum(), 1)
    if lately < _FADED * earlier and (earlier - lately) ** 2 * rows[-_LATELY:].sum() > _SURELY**2 * earlier:
        return 0  # it did not stop but tapered off, as an outcome does that is set some weeks later
    # The rate is itself known only from so many rows.
    modelled = lately * rows.sum() * log1p(without.sum() / rows.sum()) / clump
    # Whatever the clumps are like, a day without it is as likely as such days have been.
    empty = rows[hits == 0].sum() / rows.sum()
    return float(min(modelled, -log(empty) * without.sum() / rows.mean()) if empty else modelled)


def _clump_size(hits: Floats, rows: Floats) -> float:
    """How many rows with a value come together, as an invoice's lines do, if those numbers are geometric.

    It follows from the dispersion of the buckets, or of sevens of them where the value comes in spells.
    """
    rate, weeks = hits.sum() / rows.sum(), np.arange(len(rows) % 7, len(rows), 7)
    spans = [(hits, rows), (np.add.reduceat(hits, weeks), np.add.reduceat(rows, weeks))]
    dispersion = max([1, *(((had - rate * n) ** 2 / (rate * n)).sum() / (len(n) - 1) for had, n in spans)])
    return float(dispersion + 1) / 2
