"""What a user asks to have measured beyond the catalogue: segments, and metrics of their own."""

import re
from collections.abc import Collection
from dataclasses import replace
from datetime import datetime

from headwater.config.settings import TableSettings
from headwater.measure.rows import Rows
from headwater.metrics import catalogue, support
from headwater.model.errors import ConfigError, QueryError
from headwater.model.names import nearest
from headwater.model.spec import Field, Segment, TableSpec
from headwater.privacy import is_private_value
from headwater.sources.base import Relation

_DEFAULT_SEGMENTS = 25
_LABEL_LENGTH = 200
_CAPPED = "it has more segments than max_segments"


def with_extras(
    relation: Relation,
    spec: TableSpec,
    old: TableSpec | None,
    settings: TableSettings,
    new: Collection[int],
    clock: datetime,
) -> TableSpec:
    """Segments that are first seen in the `new` buckets are added, the largest first, up to the cap."""
    spec = replace(
        spec,
        custom=tuple(settings.metrics.items()),
        sample_rows=settings.sample_rows or relation.dialect.sample_rows,
    )
    if not old or (spec.custom, spec.fields) != (old.custom, old.fields):
        for name, sql in spec.custom:
            _check_metric(Rows(relation, spec), name, sql)
    fields = [_segmenting(spec, name) for name in settings.segment_by]
    spec = replace(spec, segment_by=tuple(field.name for field in fields))
    cap, is_same = settings.max_segments or _DEFAULT_SEGMENTS, old and old.segment_by == spec.segment_by
    segments = list(old.segments[:cap]) if old and is_same else []
    notes = [note for note in spec.notes if not note.startswith(_CAPPED)]
    if fields and (new or not is_same):
        found = _largest(Rows(relation, spec), fields, new if is_same else None, clock, cap + len(segments) + 1)
        segments = list(dict.fromkeys((*segments, *found)))
    if len(segments) > cap or (len(segments) == cap and len(notes) < len(spec.notes)):
        notes.append(f"{_CAPPED}, so {cap} have series of their own")
    return replace(spec, segments=tuple(segments[:cap]), notes=tuple(notes))


def need_history(spec: TableSpec, old: TableSpec) -> bool:
    """Whether older buckets must be measured again, to have what is now asked for."""
    return not set(spec.custom) <= set(old.custom) or spec.segment_by != old.segment_by


def _segmenting(spec: TableSpec, name: str) -> Field:
    if not (field := spec.by_folded_name.get(name.casefold())):
        raise ConfigError(f"segment_by names an unknown column, {name}", nearest(name, spec.by_folded_name, "column"))
    if field.private:
        hint = f"segment by another column, or set `{field.name}: {{private: false}}` under columns"
        raise ConfigError(f"segment_by would store the values of {field.name}, which is private", hint)
    return field


def _largest(
    rows: Rows, fields: list[Field], buckets: Collection[int] | None, clock: datetime, most: int
) -> list[Segment]:
    labels = ", ".join(map(rows.label, fields))
    item = rows.select(fields, buckets, rows.spec.timeline.wall(clock))
    places = ", ".join(str(n + 1) for n in range(len(fields)))
    found = rows.relation.query(
        f"SELECT {labels} FROM {item} AS r GROUP BY {places} ORDER BY COUNT(*) DESC, {places} LIMIT {most}"
    )
    storable = (values for values in found if all(map(_may_be_stored, fields, values)))
    return [tuple(zip((field.name for field in fields), values, strict=True)) for values in storable]


def _may_be_stored(field: Field, label: str) -> bool:
    return len(label) <= _LABEL_LENGTH and (field.public or not is_private_value(label))


def _check_metric(rows: Rows, name: str, sql: str) -> None:
    taken = {*catalogue.BY_NAME, *(each.name for each in support.STATISTICS), "rows"}
    if name.lower() in taken or not re.fullmatch(r"\w+", name):
        raise ConfigError(f"a metric cannot be called {name}", "choose a new name of letters, digits and _")
    try:
        aggregate = rows.aggregate(name, sql)
        rows.relation.query(f"SELECT {aggregate} + 0, COUNT(*) FROM {rows.sample(rows.used_by(aggregate), 100)} AS r")
    except QueryError as error:
        hint = "write an aggregate that gives a number, such as: sum(amount)"
        raise ConfigError(f"the metric {name} cannot be evaluated: {error.message}", hint) from None
