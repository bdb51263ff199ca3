"""Everything that is known of one table."""

import sys
from array import array
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache

from headwater.model.commits import Commit
from headwater.model.files import FileReport
from headwater.model.incidents import Mark
from headwater.model.runs import JOB_SUFFIX, JOBS
from headwater.model.spec import Segment, TableSpec
from headwater.model.tables import SchemaVersion, TableRef

YOUNG_BUCKETS = 21  # for how long after its end a bucket may still be filling in the ordinary way
TABLE_COUNTS_KEPT = 200  # the newest, beside the very first
StatKey = tuple[str, str]  # (field, statistic); the field is "" for the table as a whole


@dataclass(frozen=True)
class Bucket:
    """One period's measurements. A statistic that is absent or NaN is missing, which is not zero."""

    index: int
    rows: int
    measured_at: datetime
    keys: tuple[StatKey, ...] = ()
    numbers: "array[float]" = field(default_factory=lambda: array("d"))
    values: Mapping[str, Mapping[str, int]] = field(default_factory=dict)  # the commonest values of each category
    token: str | None = None  # the source's change token when this was measured
    earlier: tuple[tuple[datetime, int], ...] = ()  # (when it changed, rows until then), oldest first
    expired: bool = False  # some or all of its rows have left in the ordinary way; its measurements stand as history
    since: datetime | None = None  # when it was first seen as it is now, if that was before `measured_at`
    drafts: Mapping[datetime, "Bucket"] = field(default_factory=dict)  # as it was while young, by when that changed
    segments: Mapping[Segment, "Bucket"] = field(default_factory=dict)

    @property
    def changed_at(self) -> datetime:
        return self.since or self.measured_at

    def stat(self, field: str, name: str) -> float | None:
        place = _places(_Layout(self.keys)).get((field, name))
        return None if place is None else self.numbers[place]


class _Layout:
    """Buckets share their tuples of keys, so one is known by its identity, without going through it."""

    def __init__(self, keys: tuple[StatKey, ...]) -> None:
        self.keys = keys

    def __hash__(self) -> int:
        return id(self.keys)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Layout) and other.keys is self.keys


@lru_cache(maxsize=16)
def _places(layout: _Layout) -> dict[StatKey, int]:
    return {key: place for place, key in enumerate(layout.keys)}


@dataclass(frozen=True)
class TableCount:
    """The whole table, from one scan until the counts changed."""

    at: datetime
    rows: int
    undated: int = 0  # rows whose time is null, unreadable or a placeholder
    future: int = 0


@dataclass(frozen=True)
class Rewrite:
    """Between two scans, a series changed throughout the table's history."""

    after: datetime
    seen: datetime
    column: str
    metric: str
    before: float
    value: float


@dataclass(frozen=True)
class Check:
    """One rule at the last scan. A rule about single rows keeps its counts in the buckets, where they are live."""

    key: str
    columns: tuple[str, ...] = ()
    sql: str | None = None  # gives the failing rows
    counts: tuple[tuple[int, int], ...] = ()  # (bucket, failing rows)
    undated: int = 0  # failing rows that are in no bucket
    since: int | None = None  # the bucket that those, or any older than `retention`, were first seen in
    error: str | None = None
    hint: str | None = None
    is_misspelt: bool = False  # the error is in the rule, not in the table
    found: str | None = None  # by a comparison, in words that hold no value
    version: int = 0  # of the way that rules are counted; one from an earlier release is counted again


@dataclass(frozen=True)
class History:
    ref: TableRef
    first_scan: datetime
    last_scan: datetime  # the last that could measure it
    spec: TableSpec | None = None
    buckets: Mapping[int, Bucket] = field(default_factory=dict)
    commits: tuple[Commit, ...] = ()  # of a lake table, oldest first. Like the buckets, they are loaded on request
    unseen: tuple[tuple[int, int], ...] = ()  # half-open runs of buckets that came and expired between two scans
    schemas: tuple[SchemaVersion, ...] = ()
    table_counts: tuple[TableCount, ...] = ()
    latest: datetime | None = None  # when data last arrived
    looks: tuple[tuple[datetime, datetime], ...] = ()  # (a recent scan, the time of the newest row then)
    rewrites: tuple[Rewrite, ...] = ()
    checks: tuple[Check, ...] = ()
    reads: tuple[str, ...] = ()  # this and the next: for a job, its tables
    writes: tuple[str, ...] = ()
    marks: tuple[Mark, ...] = ()
    token: str | None = None  # the source's change token, if the last count saw every row
    kept_from: datetime | None = None  # what is older has been let go, but for a run-up of buckets
    let_go: tuple[int, int] | None = None  # the first such bucket, and the rows in them all
    scans: int = 0  # that have read it
    judged_by: str | None = None  # fingerprint of the settings
    error: str | None = None  # why the last scan could not measure the table
    unmeasured: Mapping[str, str] = field(default_factory=dict)  # column -> why
    files: FileReport = field(default_factory=FileReport)

    @property
    def live(self) -> dict[int, Bucket]:
        """The buckets whose measurements are of rows that the table still holds."""
        return {index: bucket for index, bucket in self.buckets.items() if bucket.rows and not bucket.expired}

    @property
    def first_kept(self) -> int:
        """The oldest bucket that `retention` keeps, not counting the run-up."""
        return self.spec.timeline.index(self.kept_from) if self.spec and self.kept_from else -sys.maxsize

    @property
    def is_job(self) -> bool:
        return self.ref.source == JOBS

    @property
    def is_lake(self) -> bool:
        return any(each.partitioning is not None for each in self.schemas)

    @property
    def job(self) -> str:
        return self.ref.name.removesuffix(JOB_SUFFIX)

    @property
    def vanished(self) -> bool:
        return bool(self.schemas) and self.schemas[-1].columns is None
