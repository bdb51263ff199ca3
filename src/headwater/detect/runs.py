"""Cells outside their bands become anomalies, one a run."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from math import isfinite

import numpy as np

from headwater.detect.bands.verdicts import Verdicts
from headwater.detect.context import DetectionContext
from headwater.detect.series import Flags, Floats, Ints, Panel
from headwater.model.incidents import Anomaly, Outcome, Severity, Trace
from headwater.model.timeline import Timeline

_BEFORE, _DURING, _AFTER = 20, 14, 3  # buckets of a series that are kept as evidence


def anomalies(panel: Panel, verdicts: Verdicts, context: DetectionContext) -> Iterator[Anomaly]:
    places = np.flatnonzero(verdicts.outside.any(axis=0)).tolist()
    runs = [(place, rows, after) for place in places for rows, after in _runs(verdicts, place)]
    # When a long fault ends, the weeks before are no measure of what is usual.
    mended = {(panel.keys[place].column, after) for place, rows, after in runs if len(rows) > context.adopt_after}
    mended |= {(panel.keys[place].column, row) for row, place in np.argwhere(verdicts.restored).tolist()}
    runs = [
        run
        for run in runs
        if not (panel.keys[run[0]].metric.relative and (panel.keys[run[0]].column, run[1][0]) in mended)
    ]
    spoken = {(panel.keys[place].column, rows[0]) for place, rows, _ in runs if not verdicts.supporting[place]}
    spoken |= {
        (panel.keys[place].column, rows[0]) for place, rows, _ in runs if _fell_to_zero(panel, context, place, rows[0])
    }
    for place, rows, after in runs:
        key, first = panel.keys[place], rows[0]
        if (key.column, first) not in spoken:
            continue
        indexes = panel.indexes[[first, rows[-1]]].tolist()
        band = verdicts.lower[:, place], verdicts.upper[:, place]
        origin = verdicts.expected[first, place]
        anomaly = replace(
            context.anomaly(key.metric.pillar, key.metric.name, key.column, *indexes),
            severity=Severity.HARD if verdicts.hard[rows[-1], place] else Severity.SOFT,
            detail=panel.labels.get((first, place)) or key.detail,
            observed=float(panel.values[first, place]),
            expected=_known(verdicts.expected[first, place]),
            lower=_known(verdicts.lower[first, place]),
            upper=_known(verdicts.upper[first, place]),
            typical=_typical(panel, panel.values, rows, place),
            furthest=float(max(panel.values[rows, place], key=lambda value: abs(value - origin))),
            usual=_known(_typical(panel, verdicts.expected, rows, place)),
            strength=abs(float(verdicts.strength[first, place])),
            model=verdicts.wordings[verdicts.models[first, place]],
            trace=trace(panel.values[:, place], first, rows[-1] + 1, context.timeline, panel.indexes, *band),
        )
        if verdicts.adopted[rows[-1], place]:
            back = panel.indexes[rows[-1] :][verdicts.restored[rows[-1] :, place]].tolist()
            anomaly = _adopted(anomaly, context, context.timeline.start(back[0]) if back else None)
        elif after is not None:
            anomaly = anomaly.ended(context.timeline.start(int(panel.indexes[after])))
        yield anomaly


def _typical(panel: Panel, matrix: Floats, rows: list[int], place: int) -> float:
    """A share is of all these buckets' rows together, so that a few hours of today weigh less than a whole day."""
    if panel.keys[place].metric.is_share and len(rows) > 1:
        return float(np.average(matrix[rows, place], weights=np.fmax(panel.counts[rows, place], 1)))
    return float(np.median(matrix[rows, place]))


def _adopted(anomaly: Anomaly, context: DetectionContext, reverted: datetime | None) -> Anomaly:
    """Values that were grossly off before the first scan are learned, so that the next break shows, but stay open."""
    had_settled = context.timeline.index(anomaly.start) - min(context.history.buckets) >= context.always_after
    is_gross = anomaly.severity is Severity.HARD and anomaly.column and had_settled  # first rows are often trials
    if is_gross and context.was_lived_with(anomaly.column, anomaly.start):
        return anomaly.ended(reverted) if reverted else anomaly
    end = context.timeline.start(context.timeline.index(anomaly.last) + 1)
    return replace(anomaly.ended(end, Outcome.ADOPTED), reverted=reverted)


def _fell_to_zero(panel: Panel, context: DetectionContext, place: int, row: int) -> bool:
    """A daily total. Zeros have no typical size and one row makes no rate, so only the mean can tell of it."""
    values = panel.values[:, place]
    is_final = panel.keys[place].metric.name == "mean" and not context.is_loading(int(panel.indexes[row]))
    return is_final and bool(values[row] == 0 and values[max(0, row - _BEFORE) : row].all())


def _runs(verdicts: Verdicts, place: int) -> Iterator[tuple[list[int], int | None]]:
    """Each run's rows, and the next row that was judged. A bucket that could not be judged does not end a run."""
    rows: list[int] = []
    outside, adopted = verdicts.outside[:, place].tolist(), verdicts.adopted[:, place].tolist()
    below = np.signbit(verdicts.strength[:, place]).tolist()
    for row in np.flatnonzero(verdicts.judged[:, place]).tolist():
        if rows and (not outside[row] or adopted[rows[-1]] or below[row] != below[rows[0]]):
            yield rows, row
            rows = []
        if outside[row]:
            rows.append(row)
    if rows:
        yield rows, None


def _known(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def trace(values: Floats, first: int, end: int, timeline: Timeline, indexes: Ints, *band: Floats) -> Trace:
    start = max(0, first - _BEFORE)
    shown = slice(start, end + _AFTER if end - first <= _DURING else first + _DURING)
    rounded = [
        tuple(float(f"{value:.4g}") if isfinite(value) else None for value in each[shown].tolist())
        for each in (values, *band)
    ]
    walls = tuple(map(timeline.wall_start, indexes[shown].tolist()))
    return Trace(rounded[0], first - start, min(end - start, len(walls)), walls, *rounded[1:])


def stretches(flags: Flags) -> Iterator[tuple[int, int]]:
    """The half-open runs of true values."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return zip(edges[::2], edges[1::2], strict=True)
