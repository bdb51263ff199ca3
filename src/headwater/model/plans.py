"""What a scan has decided to measure in one table, and why."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from headwater.model.history import History
from headwater.model.spec import TableSpec


@dataclass(frozen=True)
class RowCounts:
    by_bucket: Mapping[int, int]
    undated: int = 0
    later: int = 0  # rows dated at or after the clock
    earliest: float | None = None  # wall seconds, as is the next
    latest: float | None = None
    trusted: Collection[int] = frozenset()  # buckets that were not counted, and are taken to be as they were

    @property
    def rows(self) -> int:
        return sum(self.by_bucket.values()) + self.undated


class Due(StrEnum):
    """Why a bucket is measured."""

    CHANGED = "new or changed"
    RECENT = "recent enough to be changing"
    UPDATED = "with updated rows"
    ASKED = "asked for"
    VERIFIED = "due to be verified"
    BACKFILLED = "lacking a new field, metric or rule"

    @property
    def has_new_rows(self) -> bool:
        return self not in (Due.VERIFIED, Due.BACKFILLED)


@dataclass(frozen=True)
class Plan:
    history: History  # with the spec to measure by, and without the buckets that `retention` drops
    last_spec: TableSpec | None
    row_counts: RowCounts
    rows: Mapping[int, int] = field(default_factory=dict)  # in each bucket that is kept
    due: Mapping[int, Due] = field(default_factory=dict)
    change_signals: Mapping[int, str | None] = field(default_factory=dict)  # by bucket
    unverified: Collection[int] = ()  # not due, though they may have changed since their rules were counted
    spare_rows: float = 0  # that may be measured beyond those, if they show that history has been rewritten
    is_unchanged: bool = False  # the source says that no row has changed since the last scan

    @property
    def spec(self) -> TableSpec:
        assert self.history.spec
        return self.history.spec
