"""How a table is read: its kind, its time column, its grain, and a role for each field."""

from collections.abc import Container
from dataclasses import dataclass, replace
from enum import StrEnum

from headwater.model.relationships import Relationship
from headwater.model.tables import LogicalType
from headwater.model.timeline import HOUR, Grain, Timeline

Segment = tuple[tuple[str, str], ...]  # (column, value) for each column that a table is segmented by
NULL_LABEL = "(null)"  # stands for null among a category's or a segment's values
MAX_SEGMENTS = 250
MAX_POINT_FIELDS = 50
TICK = 1.5  # seconds, at most, by which some tools end a version before the next one begins
SPEC_VERSION = 2  # rises when kinds, roles or private columns are recognised in a new way
NULL_WORDS = ("null", "none", "nil", "na", "n/a", "#n/a", "nan", "undefined", "unknown", "\\n", "-", "?")


class Role(StrEnum):
    KEY = "key"
    REFERENCE = "reference"
    MEASURE = "measure"
    CATEGORY = "category"
    TEXT = "text"
    FLAG = "flag"
    TIME = "time"
    CALENDAR = "calendar"  # follows from the time column, such as a month number
    OTHER = "other"  # a list or a blob
    EMPTY = "empty"  # no value seen yet; it gets a role with its first ones


class Reading(StrEnum):
    """How a stored value becomes the value that is measured."""

    OPAQUE = "opaque"
    TEXT = "text"
    NUMBER = "number"
    DECIMAL_COMMA = "number with a decimal comma"
    BOOLEAN = "boolean"
    TIME = "time"
    DAY_FIRST = "time, day first"
    MONTH_FIRST = "time, month first"
    EPOCH_SECONDS = "epoch seconds"
    EPOCH_MILLIS = "epoch milliseconds"
    EPOCH_MICROS = "epoch microseconds"
    EPOCH_NANOS = "epoch nanoseconds"
    YYYYMMDD = "yyyymmdd"
    SERIAL_DAY = "spreadsheet day number"
    JULIAN_DAY = "Julian day"

    @property
    def is_number(self) -> bool:
        return self in _NUMBERS

    @property
    def is_time(self) -> bool:
        return self not in _NO_TIMES


_NUMBERS = frozenset({Reading.NUMBER, Reading.DECIMAL_COMMA})
_NO_TIMES = _NUMBERS | {Reading.OPAQUE, Reading.TEXT, Reading.BOOLEAN}


@dataclass(frozen=True)
class Field:
    """A column, or a value inside a column of JSON objects."""

    column: str
    logical_type: LogicalType  # the column's
    path: tuple[str, ...] = ()
    reading: Reading = Reading.OPAQUE
    role: Role = Role.EMPTY
    private: bool = False
    public: bool = False  # the user has said so, so values that look private are stored too
    parsed: bool = False  # its values have to be converted, and some may fail to
    nested: bool = False  # holds JSON documents, whose fields follow it
    has_clock: bool = False  # a time with hours, not only a date
    fills_late: bool = False  # a time that is null until a later step has happened
    lead_days: float = 0  # how long after its row's own time a time usually lies
    unit: str = ""  # the word that follows its numbers, such as kg
    has_both_marks: bool = False  # its files differ in their decimal mark, so 1.750 cannot be read

    @property
    def name(self) -> str:
        return ".".join((self.column, *self.path))


@dataclass(frozen=True)
class KindTraits:
    """What the steps need to know of a kind of table. Each module in `kinds` states its own."""

    name: str
    is_snapshot: bool = False  # a bucket is the whole table as a scan saw it, and not the rows of a period
    is_dated_by_write: bool = False  # rows that are written again land in the newest bucket
    reads_rows: bool = True  # or else it has only the metrics that a lake table's log gives
    arrives_late: bool = True  # a period's rows may come after its end
    warm_up_days: int = 7  # before a series is judged: long enough to have seen each weekday
    least_buckets: int = 5  # and the buckets that it must have by then
    learned_after: int = 28  # buckets, by when bands have about the width that they will keep
    suits: tuple[str, ...] = ()  # the metrics that are declared for these are measured too


@dataclass(frozen=True)
class DeletedFlag:
    """The field that marks a row as deleted, though it is still in the table."""

    column: str
    values: tuple[str, ...] = ()  # those that mean deleted, as text in lower case; or else any does, as in deleted_at


@dataclass(frozen=True)
class Validity:
    """The interval that each version of an entity holds for."""

    start: str
    end: str
    open_from: float  # in wall seconds: an end this late stands for none, as null does
    step: int = 0  # seconds from one version's end to the next one's start: a day where the last day is included
    flag: str | None = None  # marks the open version


@dataclass(frozen=True)
class Periods:
    """Of a table that has a row for each entity and period."""

    in_a_bucket: int = 1  # 24 for hourly readings that are watched by the day
    hold_totals: bool = False  # its numbers may be sums, which are small until their period is over
    interval: int = 0  # seconds from one row to the next, in a single series whose points are judged

    @property
    def are_unfinished(self) -> bool:
        """Whether an entity's numbers for a bucket may change until that has ended."""
        return self.hold_totals or self.in_a_bucket > 1


@dataclass(frozen=True)
class TableSpec:
    fields: tuple[Field, ...]
    timeline: Timeline
    kind: KindTraits
    time_column: str | None = None
    kind_reason: str = ""  # why it is of its kind: a clause that holds no value
    update_time: str | None = None  # when each row was last changed at its source
    sync_time: str | None = None  # when a loader last wrote each row, which a re-sync moves too
    deleted_flag: DeletedFlag | None = None
    bookkeeping: tuple[str, ...] = ()  # the fields that a loader adds, and the update time: no business values
    null_until_changed: tuple[str, ...] = ()  # of those and the deleted flag, the ones in which a null is no fault
    entity: tuple[str, ...] = ()  # the fields that say what a version, or a period's row, is of
    validity: Validity | None = None
    periods: Periods | None = None
    files_add_rows: bool = False  # each of its dated files holds new keys, and is no snapshot
    where: str | None = None
    sample_rows: int | None = None  # the most of a bucket that shapes are measured on
    custom: tuple[tuple[str, str], ...] = ()  # the user's own metrics: (name, aggregate)
    relationships: tuple[Relationship, ...] = ()
    segment_by: tuple[str, ...] = ()
    segments: tuple[Segment, ...] = ()  # those that have series of their own, in the order that they were first seen
    based_on: tuple[int, int] = (0, 0)  # the rows, and the days with rows, that these choices were made from
    settings: str = ""  # fingerprint of the overrides that they obey
    notes: tuple[str, ...] = ()
    version: int = 0  # of the recognisers that last looked at the table's values

    def field(self, name: str) -> Field | None:
        return next((field for field in self.fields if field.name == name), None)

    @property
    def by_folded_name(self) -> dict[str, Field]:
        """A user may name a field in any letter case."""
        return {field.name.casefold(): field for field in self.fields}

    @property
    def basis(self) -> tuple[object, ...]:
        """What decides the rows of each bucket. Measurements taken on another basis say nothing of these."""
        kind, time = self.kind, self.bucket_field
        return self.timeline, kind.is_snapshot, kind.reads_rows, self.where, time and (time.name, time.reading)

    @property
    def bucket_field(self) -> Field | None:
        """The time that puts each row in its bucket. A snapshot may have a time column, but is not cut up by it."""
        return None if self.kind.is_snapshot else self.time_field

    @property
    def time_field(self) -> Field | None:
        return self.field(self.time_column) if self.time_column else None

    @property
    def change_field(self) -> Field | None:
        """The time that tells best when a row last changed."""
        return self.field(self.update_time or "") or self.field(self.sync_time or "")

    @property
    def business_fields(self) -> tuple[Field, ...]:
        return tuple(filter(self.is_business, self.fields))

    def is_business(self, field: Field) -> bool:
        """Whether a re-sync leaves it as it was, and it says more than that a row is deleted."""
        return field.name not in (*self.bookkeeping, self.deleted_flag and self.deleted_flag.column)

    @property
    def closing(self) -> tuple[str, ...]:
        """The fields that change when a version is closed, however old its row is. They never settle."""
        return tuple(filter(None, (self.validity.end, self.validity.flag))) if self.validity else ()

    @property
    def dated_key(self) -> tuple[str, ...]:
        """The entity with its version's start or its period, where a table has a row for each."""
        time = self.validity.start if self.validity else self.periods and self.time_column
        return (*self.entity, time) if time else ()

    @property
    def interval(self) -> int:
        """Seconds from one point to the next, or 0 where only whole buckets are judged."""
        return self.periods.interval if self.periods else 0

    @property
    def finest_grain(self) -> Grain:
        return (Grain.MINUTE if self.interval % HOUR else Grain.HOUR) if self.interval else self.timeline.grain

    @property
    def point_fields(self) -> tuple[Field, ...]:
        """Those whose points are kept and judged."""
        measures = (f for f in self.business_fields if f.role is Role.MEASURE and f.reading.is_number and not f.private)
        return tuple(measures)[:MAX_POINT_FIELDS] if self.interval else ()

    def without(self, columns: Container[str]) -> "TableSpec":
        return replace(self, fields=tuple(field for field in self.fields if field.column not in columns))

    @property
    def keys(self) -> tuple[Field, ...]:
        """The main key comes first."""
        return tuple(field for field in self.fields if field.role is Role.KEY)


def names_any(segment: Segment, columns: Container[str]) -> bool:
    return any(column in columns for column, _ in segment)
