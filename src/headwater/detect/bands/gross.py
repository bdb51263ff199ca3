"""Gross breaks: a steady level that moves about tenfold, or by a change of unit."""

import numpy as np

from headwater.detect.bands.cells import Cells
from headwater.detect.context import DetectionContext
from headwater.detect.series.matrix import SeriesMatrix
from headwater.metrics import catalogue
from headwater.metrics.metric import Family
from headwater.model.arrays import Flags, Floats
from headwater.model.units import TENFOLD, factor_between, is_gross

_STEADY = 3  # its noise reaches less than this factor from the forecast, so a ratio means something
_LEAST_NOISE = 0.1  # on the scale, so that a level which is all but zero is never steady
_LEAST_COUNT = 30  # rows that are expected, below which a tenth of them is a matter of a few rows
_SLACK = 0.5  # of the usual extremes
_SAMPLE = 10  # values that make a level more than a total or two


def gross_breaks(
    matrix: SeriesMatrix,
    context: DetectionContext,
    cells: Cells,
    row: int,
    expected: Floats,
    noise: Floats,
    asked: Flags,
) -> Flags:
    """Among the series that are `asked` about. `expected` and `noise` are on the scale."""
    found = np.zeros(len(matrix.keys), dtype=bool)
    noise = np.fmax(noise, _LEAST_NOISE)
    usual, edge = cells.scale.at(row).back(np.stack([expected, expected + np.copysign(noise, expected)]))
    for place in (each for each in np.flatnonzero(asked).tolist() if matrix.keys[each].metric.is_level):
        value = matrix.values[row, place]
        is_steady = 1 < factor_between(edge[place], usual[place]) < _STEADY
        if not place and (usual[0] < _LEAST_COUNT or _may_be_reload(matrix, context, cells, row, usual[0])):
            continue
        may_fill = abs(value) < abs(usual[place]) and _is_total_so_far(matrix, context, cells, row, place)
        is_moved = is_gross(matrix.keys[place].column, value, usual[place])
        found[place] = is_steady and is_moved and not may_fill and not _is_ordinary(matrix, cells, row, place, usual)
    return found


def _may_be_reload(matrix: SeriesMatrix, context: DetectionContext, cells: Cells, row: int, usual: float) -> bool:
    """Whether a flood of rows may be old ones that were written again, or the backlog of an outage."""
    rows, periods = matrix.values[row, 0], cells.elapsed[row]
    return bool(rows > usual and (context.kind.is_dated_by_write or (periods > 1 and rows < TENFOLD * usual * periods)))


def _is_ordinary(matrix: SeriesMatrix, cells: Cells, row: int, place: int, usual: Floats) -> bool:
    """Whether ordinary values can move it as far: more zeros, more of a dear plan, or a few rows all zero."""
    key, value = matrix.keys[place], matrix.values[row, place]
    if key.metric.family is not Family.QUANTILE:
        return bool(not value and matrix.counts[row, place] < _LEAST_COUNT and not cells.steady[row])
    low, high = (usual[matrix.places_of(each)[key.column or ""]] for each in (catalogue.MINIMUM, catalogue.MAXIMUM))
    low, high = low - _SLACK * abs(low), high + _SLACK * abs(high)
    return bool(not value or (low <= value <= high and factor_between(value, usual[place]) >= TENFOLD))


def _is_total_so_far(matrix: SeriesMatrix, context: DetectionContext, cells: Cells, row: int, place: int) -> bool:
    """Such as today's revenue in a mart, which is small because the day is young."""
    time = context.spec.time_field
    has_a_row_a_period = cells.steady[row] and not (time and time.has_clock)
    is_total = not matrix.keys[place].column or has_a_row_a_period or matrix.counts[row, place] < _SAMPLE
    return bool(is_total) and context.is_loading(int(matrix.indexes[row]))
