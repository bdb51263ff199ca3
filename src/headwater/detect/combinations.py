"""An odd combination: every series is in its band, yet together they are like no bucket before."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from headwater.detect import evidence
from headwater.detect.bands.verdicts import Verdicts
from headwater.detect.context import DetectionContext
from headwater.detect.series.matrix import SeriesMatrix
from headwater.detect.state import State
from headwater.metrics.events import COMBINATION
from headwater.model.incidents import Anomaly
from headwater.model.pillars import Pillar

_NEIGHBOURS = 3
_PAST, _LEAST_PAST = 180, 28
_FURTHER = 1.5  # than all but the loneliest few of the past


def learn(matrix: SeriesMatrix, verdicts: Verdicts, context: DetectionContext, state: State) -> None:
    """Each bucket is a point, with a coordinate for each series: where in its band it lies."""
    points = np.where(verdicts.learned & ~verdicts.supporting, verdicts.strength.clip(-1, 1), 0)
    usable = ~verdicts.outside.any(axis=1) & np.isfinite(verdicts.expected[:, 0])
    distances, limits = np.full((len(points), 1), np.nan), np.full((len(points), 1), np.inf)
    by_series = state.by_series("series", matrix.names)
    for row in np.flatnonzero(usable & (matrix.indexes < context.first_pending)).tolist():
        past, usual = by_series.array("points", points[:0]), state.array("distances", distances[:0])
        if len(past) > _NEIGHBOURS:
            distances[row] = np.sort(np.linalg.norm(past - points[row], axis=1))[:_NEIGHBOURS].mean()
        if len(past) >= _LEAST_PAST:
            limits[row] = max(_FURTHER * np.nanquantile(usual, 0.97), 0.5)
        if distances[row] > limits[row]:
            keys = [matrix.keys[place] for place in np.argsort(-np.abs(points[row]), kind="stable")[:3]]
            named = dict.fromkeys(f"{key.column or 'table'} {key.metric.name}" for key in keys)
            state.value("details", {})[str(matrix.indexes[row])] = ", ".join(named)
        else:
            by_series.put("points", np.vstack([past, points[row]])[-_PAST:])
            state.put("distances", np.vstack([usual, distances[row]])[-_PAST:])
    evidence.keep(state, [(COMBINATION,)], matrix.indexes, distances > limits, distances, limits)


def anomalies(context: DetectionContext, state: State) -> Iterator[Anomaly]:
    for _, indexes, (distances, limits) in evidence.kept(state, [(COMBINATION,)]):
        for first, end in evidence.stretches(distances > limits):
            anomaly = replace(
                context.anomaly(Pillar.DISTRIBUTION, COMBINATION, None, *indexes[[first, end - 1]].tolist()),
                detail=state.value("details", {})[str(indexes[first])],
                observed=float(distances[first]),
                upper=float(limits[first]),
                model=f"its distance from the {_NEIGHBOURS} most alike of earlier buckets",
            )
            yield anomaly.ended(context.timeline.start(int(indexes[end]))) if end < len(indexes) else anomaly
