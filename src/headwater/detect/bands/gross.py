"""Gross breaks: a steady level that moves about tenfold, or by a change of unit."""

import numpy as np

from headwater.detect.bands.cells import Cells
from headwater.model.series import Flags, Floats, Panel
from headwater.model.units import factor_between, is_gross

_STEADY = 3  # the band reaches less than this factor from the forecast, so a ratio means something
_CLEARLY = 1.5  # bands away
_LEAST_COUNT = 30  # rows that are expected, below which a tenth of them is a matter of a few rows
_SAMPLE = 10  # values that make a level more than a total or two


def gross_breaks(
    panel: Panel, cells: Cells, row: int, expected: Floats, reach: Floats, strength: Floats, is_pending: bool
) -> Flags:
    """Totals in a bucket that is still filling are small because it is, so their falls do not count."""
    found = np.zeros(len(panel.keys), dtype=bool)
    places = [place for place in np.flatnonzero(np.abs(strength) > _CLEARLY) if panel.keys[place].metric.is_level]
    if not places:
        return found
    usual, edge = cells.scale.back(np.stack([expected, expected + np.copysign(reach, expected)]))
    for place in places:
        value, column = panel.values[row, place], panel.keys[place].column
        is_steady = 1 < factor_between(edge[place], usual[place]) < _STEADY and (place or usual[0] >= _LEAST_COUNT)
        are_totals = not column or cells.steady[row] or panel.counts[row, place] < _SAMPLE
        may_fill = is_pending and are_totals and abs(value) < abs(usual[place])
        found[place] = is_steady and not may_fill and is_gross(column, value, usual[place])
    return found
