"""Tables and columns as a source's catalogue describes them."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

# How far one struct or JSON column is flattened: a payload can hold thousands of keys, each costing ten aggregates.
MAX_DEPTH = 5
MAX_FIELDS = 200


@dataclass(frozen=True, order=True)
class TableRef:
    source: str
    schema: str
    name: str

    def __str__(self) -> str:
        return f"{self.source}.{self.schema}.{self.name}"


class LogicalType(StrEnum):
    """What a column holds, in the same terms for every engine."""

    INTEGER = "integer"
    FLOAT = "float"  # decimals too
    TEXT = "text"
    BOOLEAN = "boolean"
    DATE = "date"
    TIMESTAMP = "timestamp"  # no zone: a reading of the table's wall clock
    INSTANT = "instant"
    JSON = "json"
    OTHER = "other"  # lists, blobs, intervals: counted and compared, never looked into

    @property
    def is_number(self) -> bool:
        return self in (LogicalType.INTEGER, LogicalType.FLOAT)

    @property
    def is_time(self) -> bool:
        return self in (LogicalType.DATE, LogicalType.TIMESTAMP, LogicalType.INSTANT)


@dataclass(frozen=True)
class Column:
    """One column, or one leaf of a struct, whose name is then dotted."""

    name: str
    type: str  # as the catalogue spells it; empty where the format declares none
    logical_type: LogicalType
    loose: bool = False  # the source does not enforce the type, so any value may arrive, as text
    id: str | None = None  # in a lake table: what stays the same through a rename


@dataclass(frozen=True)
class SchemaVersion:
    """A table's columns from a moment on. None means that the table was not there."""

    at: datetime
    columns: tuple[Column, ...] | None
    partitioning: str | None = None  # of a lake table
