"""What people's marks teach the bands."""

from collections import defaultdict

import numpy as np

from headwater.detect.bands.cells import Cells
from headwater.detect.context import DetectionContext
from headwater.detect.feedback import MARGIN
from headwater.detect.series.matrix import SeriesMatrix
from headwater.model.arrays import Flags, Floats
from headwater.model.incidents import Marking


def lessons(
    matrix: SeriesMatrix, context: DetectionContext, cells: Cells
) -> tuple[dict[int, Flags], dict[int, Floats]]:
    """By row: the series whose change is accepted there, and how far below and above each may stray from there on."""
    series, index = len(matrix.keys), context.timeline.index
    accepted: defaultdict[int, Flags] = defaultdict(lambda: np.zeros(series, dtype=bool))
    tolerated: defaultdict[int, Floats] = defaultdict(lambda: np.zeros((2, series)))
    for anomaly in (each for each in context.marked(Marking.EXPECTED) if each.end is None):
        last = index(anomaly.last)
        for row in np.flatnonzero((matrix.indexes >= last) & ~(matrix.indexes - cells.elapsed >= last)).tolist():
            # With the rest of its column, which may have been just about to follow.
            accepted[row] |= [key.column == anomaly.column for key in matrix.keys]
    for anomaly in context.marked(Marking.FALSE_ALARM):
        if (row := int(np.searchsorted(matrix.indexes, index(anomaly.last), "right"))) < len(matrix.indexes):
            numbers = np.array([anomaly.observed, anomaly.typical, anomaly.expected], dtype=float)
            observed, typical, expected = cells.scale.at(row).to(np.repeat(numbers[:, None], series, axis=1))
            its = [key.name[:2] == (anomaly.column, anomaly.metric) for key in matrix.keys]
            sizes = MARGIN * np.nan_to_num(np.fmax(np.abs(observed - expected), np.abs(typical - expected))) * its
            side = tolerated[row][int(numbers[0] > numbers[2])]
            side[:] = np.maximum(side, sizes)
    return dict(accepted), dict(tolerated)
