"""A table's series side by side, as matrices with a row a bucket and a column a series."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np

from headwater.detect.state import Name
from headwater.metrics import catalogue
from headwater.metrics.metric import Metric
from headwater.model.arrays import Flags, Floats, Ints
from headwater.model.buckets import Bucket, StatKey


@dataclass(frozen=True)
class SeriesKey:
    column: str | None
    metric: Metric
    detail: str | None = None  # the category's value, for a share

    @property
    def name(self) -> Name:
        return self.column, self.metric.name, self.detail

    @property
    def is_placeholder(self) -> bool:
        """The share of values that are yet to be seen, which is always zero."""
        return self.metric is catalogue.SHARE and self.detail is None


@dataclass(frozen=True)
class SeriesMatrix:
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
    earlier: int = 0  # rows that came before these

    @property
    def names(self) -> list[Name]:
        return [key.name for key in self.keys]

    def places_of(self, metric: Metric) -> dict[str, int]:
        """By column."""
        return {key.column: place for place, key in enumerate(self.keys) if key.column and key.metric is metric}


@dataclass(frozen=True)
class Series:
    """One column of a matrix."""

    values: Floats
    errors: Floats | float = 0.0
    spreads: Floats | float = 0.0
    excused: Flags | bool = False
    labels: dict[int, str] = field(default_factory=dict)
    detail: str | None = None


class Stats:
    """Stored statistics as vectors over some buckets."""

    def __init__(self, buckets: Sequence[Bucket]) -> None:
        self.buckets = buckets
        by_layout = defaultdict(list)
        for row, bucket in enumerate(buckets):
            by_layout[id(bucket.layout)].append(row)
        self._places: dict[StatKey, int] = {}
        for first, *_ in by_layout.values():
            for key in buckets[first].layout:
                self._places.setdefault(key, len(self._places))
        self._matrix = np.full((len(buckets), len(self._places) + 1), np.nan, order="F")
        for rows in by_layout.values():
            places = [self._places[key] for key in buckets[rows[0]].layout]
            numbers = np.frombuffer(b"".join(buckets[row].numbers for row in rows))
            self._matrix[np.ix_(rows, places)] = numbers.reshape(len(rows), len(places))

    def of(self, name: str, stat: str) -> Floats:
        key = ("", catalogue.ROW_COUNT.stat) if stat == "rows" else (name, stat)
        return self._matrix[:, self._places.get(key, -1)]

    def values(self, name: str, metric: Metric) -> Floats:
        return self.of(name, metric.stat) / (self.of(name, metric.over) if metric.is_share else 1)
