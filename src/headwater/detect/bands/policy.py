"""What is asked of each series: its model, its share of the table's false-alarm budget, and what change matters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import log1p
from statistics import NormalDist

import numpy as np

from headwater.detect.context import DetectionContext
from headwater.detect.series.matrix import SeriesKey, SeriesMatrix
from headwater.metrics import catalogue
from headwater.metrics.metric import Direction, Metric
from headwater.model.arrays import Flags, Floats
from headwater.model.timeline import DAY
from headwater.model.tuning import Model, Monitor, Sensitivity

_DEFAULT = Monitor(model=Model.SMOOTHING)
_VOLUME_SHARE = 0.3  # of the budget: the row count is one series, and matters as much as a third of the rest
_CHANCES_A_COLUMN = 2  # most of a column's series are constant or move together


@dataclass(frozen=True)
class Policy:
    monitors: list[Monitor]  # by series, with all that cover it merged
    harms: Flags  # a row for falls, and a row for rises
    supporting: Flags
    smallest: Floats  # a share of rows for a rate, else a log ratio
    chosen_smallest: Flags  # the user has set it, so it stands as it is
    deviations: Floats  # by bucket and series
    floors: Floats  # a fixed threshold's bounds, else NaN
    ceilings: Floats


def policy_of(matrix: SeriesMatrix, context: DetectionContext) -> Policy:
    monitors = [monitor_of(key.column, key.metric, context.tuning.monitors) for key in matrix.keys]
    pairs = list(zip(matrix.keys, monitors, strict=True))
    directions = [_direction(key, monitor) for key, monitor in pairs]
    sides = (Direction.DOWN, Direction.UP)
    harms = np.array([[each in (side, Direction.BOTH) for each in directions] for side in sides])
    fixed = np.array([np.nan if each.deviations is None else each.deviations for each in monitors])
    bounds = np.array([_bounds(monitor) for monitor in monitors])
    return Policy(
        monitors,
        harms,
        np.array([key.metric.supporting and monitor.metric != key.metric.name for key, monitor in pairs]),
        np.array([_smallest(key, monitor, context.tuning.sensitivity) for key, monitor in pairs]),
        np.array([monitor.smallest_change is not None for monitor in monitors]),
        np.where(np.isnan(fixed), _budgeted(matrix, context), fixed),
        *bounds.T,
    )


def _smallest(key: SeriesKey, monitor: Monitor, sensitivity: Sensitivity) -> float:
    if monitor.smallest_change is None:
        return key.metric.smallest * sensitivity.smallest_change
    return monitor.smallest_change if key.metric.is_share else log1p(monitor.smallest_change)


def monitor_of(column: str | None, metric: Metric, monitors: Sequence[Monitor]) -> Monitor:
    merged = _DEFAULT
    for monitor in monitors:
        if monitor.covers(column, metric.name):
            merged = replace(merged, **{name: value for name, value in vars(monitor).items() if value is not None})
            if not monitor.model and (monitor.min, monitor.max) != (None, None):
                merged = replace(merged, model=Model.THRESHOLD)
    return merged


def _direction(key: SeriesKey, monitor: Monitor) -> Direction:
    """A metric that is only shown is judged once a monitor names it."""
    if monitor.model is Model.OFF:
        return Direction.NEITHER
    named = monitor.metric == key.metric.name and key.metric.direction is Direction.NEITHER
    return Direction.BOTH if named or monitor.model is Model.THRESHOLD else key.metric.direction


def _bounds(monitor: Monitor) -> tuple[float, float]:
    if monitor.model is not Model.THRESHOLD:
        return np.nan, np.nan
    return -np.inf if monitor.min is None else monitor.min, np.inf if monitor.max is None else monitor.max


def _budgeted(matrix: SeriesMatrix, context: DetectionContext) -> Floats:
    """The more columns a table has, and the more buckets a day, the wider each band. A new column changes no past."""
    a_day = min(1, context.timeline.grain.seconds / DAY) * context.budget / 100
    counted = list(matrix.places_of(catalogue.NULL_RATE).values())
    columns = np.maximum(1, (matrix.values[:, counted] < 1).sum(axis=1))
    by_columns = {n: _deviations((1 - _VOLUME_SHARE) * a_day / (_CHANCES_A_COLUMN * n)) for n in set(columns.tolist())}
    deviations = np.repeat(
        np.array([by_columns[n] for n in columns.tolist()], float)[:, None], len(matrix.keys), axis=1
    )
    deviations[:, 0] = _deviations(_VOLUME_SHARE * a_day)
    return deviations


def _deviations(chance: float) -> float:
    return -NormalDist().inv_cdf(chance / 2)
