"""An odd combination: every series is in its band, yet together they are like no bucket before."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from headwater.detect.bands.verdicts import Verdicts
from headwater.detect.context import DetectionContext
from headwater.detect.runs import stretches
from headwater.detect.series import Panel
from headwater.model.incidents import Anomaly
from headwater.model.pillars import Pillar

COMBINATION = "odd_combination"
_NEIGHBOURS = 3
_PAST, _LEAST_PAST = 180, 28
_FURTHER = 1.5  # than all but the loneliest few of the past


def combinations(panel: Panel, verdicts: Verdicts, context: DetectionContext) -> Iterator[Anomaly]:
    """Each bucket is a point, with a coordinate for each series: where in its band it lies."""
    points = np.where(verdicts.learned & ~verdicts.supporting, verdicts.strength.clip(-1, 1), 0)
    usable = (
        ~verdicts.outside.any(axis=1) & np.isfinite(verdicts.expected[:, 0]) & (panel.indexes < context.first_pending)
    )
    distances, limits = np.full(len(points), np.nan), np.full(len(points), np.inf)
    past: list[int] = []
    for row in np.flatnonzero(usable).tolist():
        if len(past) > _NEIGHBOURS:
            apart = np.linalg.norm(points[past[-_PAST:]] - points[row], axis=1)
            distances[row] = np.sort(apart)[:_NEIGHBOURS].mean()
        if len(past) >= _LEAST_PAST:
            limits[row] = max(_FURTHER * np.nanquantile(distances[past[-_PAST:]], 0.97), 0.5)
        if not distances[row] > limits[row]:
            past.append(row)
    for first, end in stretches(distances > limits):
        keys = [panel.keys[place] for place in np.argsort(-np.abs(points[first]))[:3]]
        anomaly = replace(
            context.anomaly(Pillar.DISTRIBUTION, COMBINATION, None, *panel.indexes[[first, end - 1]].tolist()),
            detail=", ".join(dict.fromkeys(f"{key.column or 'table'} {key.metric.name}" for key in keys)),
            observed=float(distances[first]),
            upper=float(limits[first]),
            model=f"its distance from the {_NEIGHBOURS} most alike of earlier buckets",
        )
        yield anomaly.ended(context.timeline.start(int(panel.indexes[end]))) if end < len(points) else anomaly
