"""Stored statistics as vectors over the buckets, and the series that is made of them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from headwater.detect.series import Flags, Floats
from headwater.metrics import catalogue
from headwater.model.history import Bucket, StatKey

USUAL_WINDOW = 28  # buckets that say what is usual for a column; their median outlasts a fault of two weeks


@dataclass(frozen=True)
class Series:
    """One column of a panel."""

    values: Floats
    errors: Floats | float = 0.0
    spreads: Floats | float = 0.0
    excused: Flags | bool = False
    labels: dict[int, str] = field(default_factory=dict)
    detail: str | None = None


class Stats:
    def __init__(self, buckets: Sequence[Bucket]) -> None:
        self.buckets = buckets
        by_layout = defaultdict(list)
        for row, bucket in enumerate(buckets):
            by_layout[id(bucket.keys)].append(row)
        self._places: dict[StatKey, int] = {}
        for first, *_ in by_layout.values():
            for key in buckets[first].keys:
                self._places.setdefault(key, len(self._places))
        self._matrix = np.full((len(buckets), len(self._places) + 1), np.nan, order="F")
        for rows in by_layout.values():
            places = [self._places[key] for key in buckets[rows[0]].keys]
            numbers = np.frombuffer(b"".join(buckets[row].numbers for row in rows))
            self._matrix[np.ix_(rows, places)] = numbers.reshape(len(rows), len(places))

    def of(self, name: str, stat: str) -> Floats:
        key = ("", catalogue.ROW_COUNT.stat) if stat == "rows" else (name, stat)
        return self._matrix[:, self._places.get(key, -1)]
