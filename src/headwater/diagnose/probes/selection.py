"""The query that a user can run in their own tools to see the bad rows."""

import re

from headwater.diagnose.probes.conditions import Condition
from headwater.measure import readings
from headwater.model.spec import NULL_LABEL, Field, Reading, Segment, TableSpec
from headwater.model.tables import LogicalType
from headwater.model.timeline import DAY
from headwater.sources.base import Relation, Window
from headwater.sources.dialect import Dialect


def selecting(
    relation: Relation, spec: TableSpec, buckets: range | None, segment: Segment, bad: Condition | Field | None
) -> str:
    """With no buckets, in all the table. `bad` is what holds of the rows, or a key whose duplicates are wanted."""
    dialect, timeline, time = relation.dialect, spec.timeline, spec.bucket_field if buckets else None
    walls = (timeline.wall_start(buckets.start), timeline.wall_start(buckets.stop)) if buckets else (0, 0)
    low, high = (timeline.moment(wall).replace(tzinfo=None) for wall in walls)
    address = relation.address(Window(time.column, ((low, high),)) if time else None)

    def stored(field: Field) -> str:
        column = address.columns[field.column]
        return dialect.call("JSON_FIELD", column, field.path) if field.path else column

    def read(field: Field) -> str:
        """The bare column, unless a reader would not take it as Headwater does."""
        is_plain = not field.parsed or (field.reading in (Reading.NUMBER, Reading.BOOLEAN) and not field.path)
        if is_plain and not field.reading.is_time:
            return stored(field)
        if field.path and field.reading is Reading.NUMBER:
            return dialect.render("CAST(:x AS DOUBLE)", x=stored(field))
        return readings.value(dialect, field, stored(field), timeline.zone)

    tests = [f"({spec.where})"] if spec.where else []
    if time and time.column in address.columns:
        bounds = [dialect.literal(bound) for wall in walls if (bound := _bound(time, spec, wall)) is not None]
        column, bounds = (stored(time), bounds) if bounds else (read(time), list(map(str, walls)))
        tests += [f"{column} >= {bounds[0]}", f"{column} < {bounds[1]}"]
    for name, value in segment:
        if field := spec.field(name):
            tests.append(f"{stored(field)} {_equals(dialect, field, value)}")
    if isinstance(bad, Field):
        key = stored(bad)
        tests.append(f"{key} IN (SELECT {key} FROM {address.table} GROUP BY 1 HAVING COUNT(*) > 1)")
    elif bad:
        value = read(bad.field)
        tests.append(bad.sql(dialect, {"raw": stored(bad.field), "any": value, "x": value}))
    return f"SELECT * FROM {address.table}{' WHERE ' * bool(tests)}{' AND '.join(tests)}"


def _equals(dialect: Dialect, field: Field, value: str) -> str:
    is_bare = field.reading is not Reading.TEXT and re.fullmatch(r"-?[0-9.]+|true|false", value)
    return "IS NULL" if value == NULL_LABEL else f"= {value if is_bare else dialect.literal(value)}"


def _bound(time: Field, spec: TableSpec, wall: int) -> str | float | None:
    """A moment as the column stores it, where that can be compared directly."""
    moment = spec.timeline.moment(wall)
    if time.reading in readings.NUMERIC_TIMES:
        unit, origin = readings.NUMERIC_TIMES[time.reading]
        value = (wall if time.reading is Reading.SERIAL_DAY else moment.timestamp()) / unit + origin
        return round(value) if unit <= 1 else value
    if time.reading is not Reading.TIME:
        return None
    if time.logical_type is LogicalType.INSTANT:
        return moment.isoformat(" ")
    return f"{moment:%Y-%m-%d %H:%M:%S}" if wall % DAY else f"{moment:%Y-%m-%d}"
