"""Cells outside their bands become anomalies, one a run."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from headwater.detect import evidence
from headwater.detect.bands.verdicts import NEARLY, Verdicts, with_pairs
from headwater.detect.context import DetectionContext
from headwater.detect.series.matrix import SeriesKey, SeriesMatrix
from headwater.detect.state import State
from headwater.metrics import catalogue
from headwater.model.arrays import Floats, Ints
from headwater.model.incidents import Anomaly, Deviation, Extent, Outcome, Severity

_A_RATE = 10  # rows, from which their share of zeros can speak for itself


class _Cells(NamedTuple):
    """Those that were kept of one series."""

    values: Floats
    counts: Floats
    expected: Floats
    lower: Floats
    upper: Floats
    strength: Floats
    models: Floats
    judged: Floats
    outside: Floats
    paired: Floats
    hard: Floats
    adopted: Floats
    restored: Floats


@dataclass(frozen=True)
class _Run:
    place: int
    key: SeriesKey
    indexes: Ints
    cells: _Cells
    rows: list[int]
    after: int | None  # the next bucket that was judged

    @property
    def start(self) -> tuple[str | None, int]:
        return self.key.column, int(self.indexes[self.rows[0]])


def learn(matrix: SeriesMatrix, verdicts: Verdicts, state: State) -> None:
    notable, names = verdicts.outside | verdicts.restored, matrix.names
    is_open = state.by_series("series", names).array("open", np.zeros(len(names), dtype=bool))
    for place in np.flatnonzero(verdicts.outside.any(axis=0) | is_open).tolist():
        judged = np.flatnonzero(verdicts.judged[:, place])
        was_outside = np.append(is_open[place], verdicts.outside[judged, place])
        notable[judged[was_outside[:-1]], place], is_open[place] = True, was_outside[-1]
    matrices = (getattr(verdicts, name) for name in _Cells._fields[2:])
    evidence.keep(state, names, matrix.indexes, notable, matrix.values, matrix.counts, *matrices)
    labels, may_begin = state.value("labels", {}), verdicts.outside | (np.abs(verdicts.strength) > NEARLY)
    labels |= {f"{names[p]} {matrix.indexes[row]}": its for (row, p), its in matrix.labels.items() if may_begin[row, p]}
    state.value("began", matrix.indexes[:1].tolist())


def anomalies(matrix: SeriesMatrix, verdicts: Verdicts, context: DetectionContext, state: State) -> Iterator[Anomaly]:
    """Of all the buckets that have been learned. `matrix` and `verdicts` are of the last of them."""
    runs: list[_Run] = []
    mended: set[tuple[str | None, int | None]] = set()  # after a long fault, the weeks before show nothing usual
    for place, indexes, vectors in evidence.kept(state, matrix.names):
        key, cells = matrix.keys[place], _Cells(*vectors)
        runs += (_Run(place, key, indexes, cells, rows, after) for rows, after in _runs(indexes, cells))
        mended |= {(key.column, index) for index in indexes[cells.restored > 0].tolist()}
    mended |= {(run.key.column, run.after) for run in runs if len(run.rows) > context.adopt_after}
    runs = [run for run in runs if not (run.key.metric.relative and run.start in mended)]
    spoken = {run.start for run in runs if not verdicts.supporting[run.place] or _fell_to_zero(run, context)}
    for run in (each for each in runs if each.start in spoken):
        label = state.value("labels", {}).get(f"{run.key.name} {run.start[1]}")
        model = verdicts.wordings[int(run.cells.models[run.rows[0]])]
        anomaly = replace(_anomaly(run, context), detail=label or run.key.detail, model=model)
        if run.cells.adopted[run.rows[-1]]:
            yield _adopted(anomaly, run, context, state.value("began", [])[0])
        else:
            yield anomaly if run.after is None else anomaly.ended(context.timeline.start(run.after))


def _anomaly(run: _Run, context: DetectionContext) -> Anomaly:
    cells, rows, first, metric = run.cells, run.rows, run.rows[0], run.key.metric

    def typical(values: Floats) -> float:
        """A share is of all these buckets' rows together, so that a few hours of today weigh less than a whole day."""
        if metric.is_share and len(rows) > 1:
            return float(np.average(values[rows], weights=np.fmax(cells.counts[rows], 1)))
        return float(np.median(values[rows]))

    shown = evidence.trace(cells.values, first, rows[-1] + 1, context.timeline, run.indexes, cells.lower, cells.upper)
    furthest = float(max(cells.values[rows], key=lambda value: abs(value - cells.expected[first])))
    return replace(
        context.anomaly(metric.pillar, metric.name, run.key.column, *run.indexes[[first, rows[-1]]].tolist()),
        severity=Severity.HARD if cells.hard[rows[-1]] else Severity.SOFT,
        observed=float(cells.values[first]),
        expected=_known(cells.expected[first]),
        lower=_known(cells.lower[first]),
        upper=_known(cells.upper[first]),
        typical=typical(cells.values),
        deviation=Deviation(abs(float(cells.strength[first])), furthest, _known(typical(cells.expected))),
        trace=shown,
    )


def _adopted(anomaly: Anomaly, run: _Run, context: DetectionContext, began: int) -> Anomaly:
    """Values that were grossly off before the first scan are learned, so that the next break shows, but stay open."""
    last, start = run.rows[-1], context.timeline.start
    reverted = next(map(start, run.indexes[last:][run.cells.restored[last:] > 0].tolist()), None)
    had_settled = run.start[1] - began >= context.always_after  # first rows are often trials
    is_gross = anomaly.severity is Severity.HARD and anomaly.column and had_settled
    if is_gross and context.was_lived_with(anomaly.column, anomaly.start):
        return anomaly.ended(reverted) if reverted else anomaly
    return replace(anomaly.ended(start(int(run.indexes[last]) + 1), Outcome.ADOPTED), extent=Extent(reverted=reverted))


def _fell_to_zero(run: _Run, context: DetectionContext) -> bool:
    """A daily total. Zeros have no typical size and one row makes no rate, so only the mean can tell of it."""
    values, row = run.cells.values, run.rows[0]
    is_total = run.key.metric is catalogue.MEAN and run.cells.counts[row] < _A_RATE
    return bool(is_total and not context.is_loading(run.start[1])) and bool(
        values[row] == 0 and values[max(0, row - evidence.SHOWN_BEFORE) : row].all()
    )


def _runs(indexes: Ints, cells: _Cells) -> Iterator[tuple[list[int], int | None]]:
    """Each run's rows, and the next bucket that was judged. One that could not be judged does not end a run."""
    rows: list[int] = []
    outside, adopted = with_pairs(cells.outside > 0, cells.paired > 0).tolist(), cells.adopted.tolist()
    below = np.signbit(cells.strength).tolist()
    for row in np.flatnonzero(cells.judged).tolist():
        if rows and (not outside[row] or adopted[rows[-1]] or below[row] != below[rows[0]]):
            yield rows, int(indexes[row])
            rows = []
        if outside[row]:
            rows.append(row)
    if rows:
        yield rows, None


def _known(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
