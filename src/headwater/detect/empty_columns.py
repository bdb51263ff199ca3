"""Schema events that only the null rates show: a column that is first filled, and one that falls empty."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from headwater.detect import evidence
from headwater.detect.context import DetectionContext
from headwater.detect.rare_values import surprise
from headwater.detect.series.matrix import SeriesMatrix
from headwater.detect.state import Name, State
from headwater.metrics import catalogue, events
from headwater.model.arrays import Floats
from headwater.model.incidents import Anomaly, Severity
from headwater.model.pillars import Pillar

_SURELY_SOME = 10  # with this many values expected, none is no accident
_LONGER_THAN_A_BLIP = 3  # buckets; until then it is a spike of nulls
_RARE = 0.5  # of the rows
_USUAL = evidence.KEPT_BEFORE  # buckets, all of which had values


def learn(matrix: SeriesMatrix, context: DetectionContext, state: State) -> None:
    places = list(matrix.places_of(catalogue.NULL_RATE).values())
    rates, rows = matrix.values[:, places], matrix.counts[:, places]
    past, fell = state.with_past("rates", rates, _USUAL), np.zeros(rates.shape, dtype=bool)
    is_fallen, was_filled, empty_rows = _totals(matrix, state)
    for place in np.flatnonzero((rates == 1).any(axis=0)).tolist():
        for start, end in evidence.stretches(rates[:, place] == 1):
            before = past[start : start + _USUAL, place]
            had_values = np.isfinite(before).sum() >= context.kind.least_buckets and 1 not in before
            fell[start:end, place] = had_values or (not start and is_fallen[place])
    fills = was_filled + np.cumsum(rates < 1, axis=0)
    empty_rows += np.where((rates == 1) & (fills == 0), rows, 0).sum(axis=0)
    is_first = (rates < 1) & (fills == 1) & (empty_rows > 0)
    evidence.keep(state, _names(matrix), matrix.indexes, fell | is_first, rates, rows, fell, is_first)
    if len(rates):
        is_fallen[:], was_filled[:] = fell[-1], fills[-1] > 0


def ever_filled(matrix: SeriesMatrix, state: State) -> set[str]:
    columns = zip(matrix.places_of(catalogue.NULL_RATE), _totals(matrix, state)[1], strict=True)
    return {column for column, was_filled in columns if was_filled}


def anomalies(matrix: SeriesMatrix, context: DetectionContext, state: State) -> Iterator[Anomaly]:
    columns, timeline = list(matrix.places_of(catalogue.NULL_RATE)), context.timeline
    for place, indexes, (rates, rows, fell, is_first) in evidence.kept(state, _names(matrix)):
        column, shares = columns[place], 1 - rates
        for first in () if context.kind.is_snapshot else np.flatnonzero(is_first).tolist():
            # It fills at a pace that the empty stretch cannot have had by chance.
            is_sure = shares[first] * _totals(matrix, state)[2, place] >= 3 * _SURELY_SOME
            if is_sure and (shares[first] * rows[first] >= 3 or shares[first] == 1):
                anomaly = context.anomaly(Pillar.SCHEMA, events.ADDED, column, int(indexes[first]))
                shown = evidence.trace(shares, first, first + 1, timeline, indexes)
                anomaly = replace(anomaly, observed=float(shares[first]), expected=0, trace=shown)
                yield context.as_news(anomaly, anomaly.start)
        young, maturity = context.maturing.get(column, (0, None))
        is_unfilled = (indexes >= young) & bool(maturity and catalogue.NULL_RATE.name in maturity.rates)
        for start, end in evidence.stretches(fell > 0):
            if column in context.spec.closing or is_unfilled[min(start + _LONGER_THAN_A_BLIP, end) - 1]:
                continue
            usual = float(np.nanmean(shares[max(0, start - _USUAL) : start]))
            if usual < _RARE and any(each.column == column for each in context.history.settling.edits):
                continue  # it is filled later in some rows, so the young ones may well have none
            before = slice(max(0, start - _USUAL), start)
            expected = usual * rows[start:end].sum()
            if usual < _RARE:  # its values may come in spells
                expected = surprise((shares[before] * rows[before]).round(), rows[before], rows[start:end])
            if end - start >= _LONGER_THAN_A_BLIP and expected >= _SURELY_SOME:
                anomaly = context.anomaly(Pillar.SCHEMA, events.FELL_EMPTY, column, *indexes[[start, end - 1]].tolist())
                shown = evidence.trace(shares, start, end, timeline, indexes)
                anomaly = replace(anomaly, severity=Severity.HARD, observed=0, expected=usual, trace=shown)
                yield anomaly if end == len(rates) else anomaly.ended(timeline.start(int(indexes[end])))


def _names(matrix: SeriesMatrix) -> list[Name]:
    return [(column,) for column in matrix.places_of(catalogue.NULL_RATE)]


def _totals(matrix: SeriesMatrix, state: State) -> Floats:
    """By column: whether it has fallen empty, whether it has ever had a value, and the rows before its first."""
    return state.array("totals", np.zeros((3, len(_names(matrix)))))
