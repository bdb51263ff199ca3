"""The types that a rule can ask of a column, under the names that engines and file formats give them."""

import re
from dataclasses import dataclass
from enum import StrEnum

from headwater.model.spec import Field, Reading
from headwater.model.tables import Column, LogicalType

ANY, OR, STORED_AS = "any", " or ", "stored as "


class Family(StrEnum):
    INTEGER = "integer"
    DECIMAL = "decimal"
    FLOAT = "float"
    NUMBER = "number"  # any of those three
    TEXT = "text"
    UUID = "uuid"
    BOOLEAN = "boolean"
    DATE = "date"
    LOCAL_TIMESTAMP = "timestamp_ntz"
    INSTANT = "timestamptz"
    TIMESTAMP = "timestamp"  # either of those two
    TIME = "time"
    INTERVAL = "interval"
    BINARY = "binary"
    ARRAY = "array"
    JSON = "json"  # or any other nested type


@dataclass(frozen=True)
class ColumnType:
    family: Family
    size: int | None = None  # the most bits of an integer, digits of a decimal, or characters of text
    scale: int | None = None
    is_unsigned: bool = False


# `int` and `integer` have no size here, since theirs differs between engines.
_BITS = {
    name: bits
    for bits, names in {
        8: "tinyint int1 byte",
        16: "smallint int2 int16 short smallserial",
        24: "mediumint",
        32: "int4 int32 serial",
        64: "bigint int8 int64 long bigserial",
        128: "hugeint int128",
    }.items()
    for name in names.split()
}
_ALIASES = {
    Family.INTEGER: f"int|byteint|bignum|{'|'.join(_BITS)}",
    Family.DECIMAL: "numeric|dec|bignumeric|bigdecimal|decimal128|money|smallmoney",
    Family.FLOAT: "real|double|double precision|float4|float8|float32|float64|binary_float|binary_double",
    Family.TEXT: "string|str|utf8|varchar|varchar2|nvarchar|nvarchar2|char|nchar|bpchar|character|character varying"
    "|citext|ntext|tinytext|mediumtext|longtext|clob|nclob|enum",
    Family.UUID: "uniqueidentifier",
    Family.BOOLEAN: "bool",
    Family.DATE: "date32",
    Family.LOCAL_TIMESTAMP: "timestamp without time zone|timestampntz",
    Family.INSTANT: "timestamp with time zone|timestamp with local time zone|timestamp_tz|timestamp_ltz|datetimeoffset",
    Family.TIMESTAMP: "datetime|datetime2|datetime64|smalldatetime|timestamp_s|timestamp_ms|timestamp_ns",
    Family.TIME: "timetz|time with time zone|time without time zone|time_ns|time32|time64",
    Family.INTERVAL: "duration",
    Family.BINARY: "bytea|bytes|varbinary|blob|tinyblob|mediumblob|longblob|raw|fixed",
    Family.ARRAY: "list",
    Family.JSON: "jsonb|variant|super|object|struct|record|map",
}
_FAMILIES = {name: family for family, names in _ALIASES.items() for name in names.split("|")} | {
    family.value: family for family in Family
}
_OF_LOGICAL_TYPES = {
    LogicalType.INTEGER: Family.INTEGER,
    LogicalType.TEXT: Family.TEXT,
    LogicalType.BOOLEAN: Family.BOOLEAN,
    LogicalType.DATE: Family.DATE,
    LogicalType.TIMESTAMP: Family.LOCAL_TIMESTAMP,
    LogicalType.INSTANT: Family.INSTANT,
    LogicalType.JSON: Family.JSON,
}
_ALSO = {
    Family.NUMBER: (Family.INTEGER, Family.DECIMAL, Family.FLOAT),
    Family.TIMESTAMP: (Family.LOCAL_TIMESTAMP, Family.INSTANT),
    Family.TEXT: (Family.UUID,),
    Family.UUID: (Family.TEXT,),
    Family.JSON: (Family.ARRAY,),
    Family.ARRAY: (Family.JSON,),
}
_NEVER_FROM_VALUES = (Family.TEXT, Family.INTERVAL, Family.BINARY)


def parse_type(spelt: str) -> ColumnType | None:
    """None for a type that is not known here."""
    spelt = spelt.lower().strip()
    if re.search(r"\[\d*\]$", spelt) and not spelt.startswith("fixed["):
        return ColumnType(Family.ARRAY)
    words = re.sub(r"\(.*\)|<.*>|\[.*\]", " ", spelt).split()
    name = " ".join(word for word in words if word not in ("signed", "unsigned", "zerofill"))
    signed = name[1:] if name.startswith("u") and _FAMILIES.get(name[1:]) is Family.INTEGER else name
    if not (family := _FAMILIES.get("interval" if words[:1] == ["interval"] else signed)):
        return None
    if family is Family.INTEGER:
        return ColumnType(family, _BITS.get(signed), 0, signed != name or "unsigned" in words)
    if not (sized := re.search(r"\(\s*(\d+)\s*(?:,\s*(\d+)\s*)?\)", spelt)):
        return ColumnType(family)
    if family in (Family.DECIMAL, Family.NUMBER):
        return ColumnType(Family.DECIMAL, int(sized[1]), int(sized[2] or 0))
    return ColumnType(family, int(sized[1]) if family is Family.TEXT else None)


def includes(wanted: ColumnType, own: ColumnType) -> bool:
    """Whatever their sizes, which only the values can break. Some engines' integers are decimals with no scale."""
    if {wanted.family, own.family} == {Family.INTEGER, Family.DECIMAL}:
        return own.scale == 0 and not wanted.scale
    return own.family in (wanted.family, *_ALSO.get(wanted.family, ()))


def satisfies(types: str, column: Column | None, field: Field | None) -> bool:
    """Whether the catalogue allows one of a rule's types. `left_to_values` says what the rows have still to show."""
    return any(_satisfies(each, column, field) for each in types.lower().split(OR))


def left_to_values(types: str, column: Column | None) -> ColumnType | None:
    """The first of a rule's types, unless the engine itself holds every value to it."""
    name = types.lower().split(OR)[0].removeprefix(STORED_AS)
    wanted = parse_type(name)
    if not wanted or (wanted.family in _NEVER_FROM_VALUES and not wanted.size):
        return None
    if not column or column.loose or not (own := _type_of(column)):
        return wanted if not column or column.loose else None
    if column.type.lower() == name:
        return None
    if not includes(wanted, own):
        return wanted if own.family in (Family.TEXT, Family.FLOAT, Family.DECIMAL) else None
    if wanted.family is Family.UUID:
        return None if parse_type(column.type) == wanted else wanted
    return None if _is_within(own, wanted) else wanted


def _satisfies(type_: str, column: Column | None, field: Field | None) -> bool:
    name = type_.removeprefix(STORED_AS)
    spelt = column.type.lower() if column else ""
    if name in (ANY, spelt):
        return True
    if not (wanted := parse_type(name)):
        return spelt.startswith(name)
    if not column or not spelt:  # its format has no types
        return bool(field) or not left_to_values(name, None)
    if (own := _type_of(column)) and includes(wanted, own):
        return True
    if wanted.family is Family.JSON:
        return column.logical_type is LogicalType.OTHER or bool(field and field.nested)
    if not field or wanted.family in _NEVER_FROM_VALUES:
        return False
    return column.loose or (column.logical_type is LogicalType.TEXT and name == type_ and name in _read_as(field))


def _read_as(field: Field) -> tuple[Family, ...]:
    """The general types that a column of text may have."""
    if field.reading.is_number:
        return Family.INTEGER, Family.NUMBER
    if field.reading.is_time:
        return Family.DATE, Family.TIMESTAMP
    return (Family.BOOLEAN if field.reading is Reading.BOOLEAN else Family.TIME,)


def _type_of(column: Column) -> ColumnType | None:
    """The logical type knows what a name such as `timestamp` or `number` means in this engine."""
    spelt, family = parse_type(column.type), _OF_LOGICAL_TYPES.get(column.logical_type)
    if family:
        return spelt if spelt and spelt.family is family else ColumnType(family, scale=0)
    if spelt and spelt.family is Family.NUMBER:
        return ColumnType(Family.DECIMAL)
    return spelt or (ColumnType(Family.FLOAT) if column.logical_type is LogicalType.FLOAT else None)


def _is_within(own: ColumnType, wanted: ColumnType) -> bool:
    if wanted.size is None:
        return own.is_unsigned or not wanted.is_unsigned
    if own.family is not wanted.family or own.is_unsigned != wanted.is_unsigned:
        return False
    size = own.size or (32 if own.family is Family.INTEGER else None)
    scales = own.scale or 0, wanted.scale or 0
    return size is not None and scales[0] <= scales[1] and size - scales[0] <= wanted.size - scales[1]
