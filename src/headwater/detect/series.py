"""A table's series side by side, as matrices with a row a bucket and a column a series."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from headwater.metrics.metric import Metric

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Ints = NDArray[np.int64]


@dataclass(frozen=True)
class SeriesKey:
    column: str | None
    metric: Metric
    detail: str | None = None  # the category's value, for a share


@dataclass(frozen=True)
class Panel:
    """Only buckets with rows are in it. The first series is the row count. NaN is missing."""

    indexes: Ints
    keys: tuple[SeriesKey, ...]
    values: Floats
    counts: Floats  # how many values each figure rests on
    errors: Floats  # noise that is known beforehand: in the series' units, or for a rate, beyond the binomial's
    spreads: Floats  # how far apart the column's values lie within the bucket
    excused: Flags  # cells that the nature of their column explains, wherever they lie
    labels: Mapping[tuple[int, int], str] = field(default_factory=dict)  # the chief part of a cell that sums several
    drafts: Mapping[int, Mapping[datetime, Floats]] = field(default_factory=dict)  # a row's values until a moment


def past_quantile(values: Floats, window: int, share: float = 0.5) -> Floats:
    """For each row, a quantile of the `window` rows before it, leaving out NaN."""
    padded = np.concatenate([np.full((window, *values.shape[1:]), np.nan), values])
    ordered = np.sort(np.lib.stride_tricks.sliding_window_view(padded, window, axis=0)[:-1], axis=-1)
    places = share * np.maximum((~np.isnan(ordered)).sum(axis=-1, keepdims=True) - 1, 0)
    below, above = (np.take_along_axis(ordered, end(places).astype(np.int64), -1) for end in (np.floor, np.ceil))
    return np.asarray((below + above)[..., 0] / 2)
