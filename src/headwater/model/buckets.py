"""A table's buckets: the row count of each, which a scan always reads, and measurements, which it reads as needed."""

from array import array
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from functools import cached_property
from math import inf, nan
from statistics import median
from typing import Any

from headwater.model.spec import Segment

YOUNG_BUCKETS = 21  # for how long after its end a bucket may still be filling in the ordinary way
RECENT_BUCKETS = YOUNG_BUCKETS + 28  # the young ones, and those before that show what they were like at each age
StatKey = tuple[str, str]  # (field, statistic); the field is "" for the table as a whole


# Never changed in place; but frozen, the thousands that a scan reads take thrice as long to make.
@dataclass(slots=True)
class BucketCount:
    index: int
    rows: int
    measured_at: datetime
    change_signal: str | None = None  # the source's, when this was measured
    earlier: tuple[tuple[datetime, int], ...] = ()  # (when it changed, rows until then), oldest first
    expired: bool = False  # some or all of its rows have left in the ordinary way; its measurements stand as history
    since: datetime | None = None  # when it was first seen as it is now, if that was before `measured_at`

    @property
    def changed_at(self) -> datetime:
        return self.since or self.measured_at

    def count_fields(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _COUNT_FIELDS}


_COUNT_FIELDS = [each.name for each in fields(BucketCount)]


class Layout(dict[StatKey, int]):
    """The place of each statistic among a bucket's numbers. Buckets that have the same ones share it."""


class Layouts(dict[tuple[StatKey, ...], Layout]):
    """Makes each one once."""

    def __missing__(self, keys: tuple[StatKey, ...]) -> Layout:
        return self.setdefault(keys, Layout((key, place) for place, key in enumerate(keys)))


@dataclass(slots=True)
class Bucket(BucketCount):
    """One period's measurements. A statistic that is absent or NaN is missing, which is not zero."""

    layout: Layout = field(default_factory=Layout)
    numbers: "array[float]" = field(default_factory=lambda: array("d"))
    values: Mapping[str, Mapping[str, int]] = field(default_factory=dict)  # the commonest values of each category
    points: Mapping[str, "array[float]"] = field(default_factory=dict)  # in a single series, by field and interval
    drafts: Mapping[datetime, "Bucket"] = field(default_factory=dict)  # as it was while young, by when that changed
    segments: Mapping[Segment, "Bucket"] = field(default_factory=dict)

    def stat(self, field: str, name: str) -> float | None:
        place = self.layout.get((field, name))
        return None if place is None else self.numbers[place]

    def figure(self, field: str, name: str) -> float:
        """As `stat`, but NaN where it is absent too."""
        return nan if (place := self.layout.get((field, name))) is None else self.numbers[place]

    @property
    def stats(self) -> dict[StatKey, float]:
        return dict(zip(self.layout, self.numbers, strict=True))

    def with_stats(self, stats: Mapping[StatKey, float], layouts: Layouts) -> "Bucket":
        """In place of its own."""
        return replace(self, layout=layouts[tuple(stats)], numbers=array("d", stats.values()))


@dataclass(frozen=True)
class Checkpoint:
    """What the detector had learned from the buckets before one. It is only a cache."""

    index: int
    digest: str  # of all else that went into it: the spec, the settings, the marks and the detector's version
    state: bytes


Reader = Callable[[Collection[int]], Mapping[int, Bucket]]


class Buckets(dict[int, BucketCount]):
    """By index, and never changed in place. A `Bucket` among them has measurements that are not in the store yet."""

    def __init__(
        self, counts: Iterable[BucketCount] = (), stored: Reader = lambda _: {}, checkpoints: Iterable[Checkpoint] = ()
    ) -> None:
        super().__init__({count.index: count for count in counts})
        self.stored, self.stored_checkpoints = stored, tuple(checkpoints)

    @cached_property
    def live(self) -> dict[int, BucketCount]:
        """Those whose measurements are of rows that the table still holds."""
        return {index: count for index, count in self.items() if count.rows and not count.expired}

    @cached_property
    def filled(self) -> list[int]:
        """Those that have or had rows, oldest first."""
        return sorted(index for index, count in self.items() if count.rows)

    def newest(self, now: int) -> int:
        """The bucket that ages count from. They stand still while no rows come, since no updates do either."""
        return min(now, self.filled[-1] + 1) if self.filled else now

    @cached_property
    def usual_rows(self) -> float:
        return median([count.rows for count in self.values() if count.rows] or [0])

    @cached_property
    def unsaved(self) -> dict[int, Bucket]:
        return {index: count for index, count in self.items() if isinstance(count, Bucket)}

    @property
    def checkpoints(self) -> tuple[Checkpoint, ...]:
        """Those that no measurement before them has changed since."""
        first = min(self.unsaved, default=inf)
        return tuple(each for each in self.stored_checkpoints if each.index <= first)

    def read(self, indexes: Iterable[int]) -> dict[int, Bucket]:
        """Those of them that there are, with their measurements, oldest first."""
        wanted = sorted(self.keys() & indexes)
        stored = self.stored([index for index in wanted if index not in self.unsaved])
        found = self.unsaved | {i: replace(bucket, **self[i].count_fields()) for i, bucket in stored.items()}
        return {index: found[index] for index in wanted if index in found}

    def updated(self, changed: Iterable[BucketCount]) -> "Buckets":
        if not (new := {count.index: count for count in changed}):
            return self
        buckets = Buckets((), self.stored, self.stored_checkpoints)
        buckets |= self
        buckets |= new
        return buckets

    def without(self, indexes: Collection[int]) -> "Buckets":
        if not indexes:
            return self
        kept = (each for each in self.stored_checkpoints if each.index <= min(indexes))
        return Buckets((count for index, count in self.items() if index not in indexes), self.stored, kept)
