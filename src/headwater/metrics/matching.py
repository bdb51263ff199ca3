"""Which metrics a field has: each metric names the trait that it suits, and this says which fields have that trait."""

from dataclasses import replace
from functools import cache

from headwater.metrics import support
from headwater.metrics.catalogue import COMMONEST, DISTINCT, MAGNITUDE, METRICS, NULL_RATE, custom, of_relationship
from headwater.metrics.metric import Direction, Metric
from headwater.model.spec import Field, Reading, Role, TableSpec
from headwater.model.timeline import Grain


def traits(spec: TableSpec, field: Field | None) -> frozenset[str]:
    """What a field is, in the terms that metrics suit. None is the table as a whole."""
    if field is None:
        time = spec.bucket_field
        has = {
            "table": True,
            "keyless": not spec.keys and bool(spec.fields),
            "dated": time and not time.private,
            "hourly": time and time.has_clock and spec.timeline.grain is Grain.DAY,
        }
        return frozenset(trait for trait, holds in has.items() if holds).union(spec.kind.suits)
    is_time = field.role is Role.TIME and field.reading.is_time
    is_dated = spec.bucket_field is not None
    is_bucket = is_dated and field.name == spec.time_column
    is_measure = field.role is Role.MEASURE and field.reading.is_number
    is_id = field.role in (Role.KEY, Role.REFERENCE) and field.reading.is_number and field.name not in spec.entity
    is_category = field.role in (Role.CATEGORY, Role.FLAG)
    is_text = field.reading is Reading.TEXT and field.role is not Role.CALENDAR
    has = {
        "any": True,
        "key": field.role is Role.KEY,
        "parsed": field.parsed and not is_bucket,
        "number": field.reading.is_number and field.role in (Role.MEASURE, Role.REFERENCE),
        "measure": is_measure,
        "revealed measure": is_measure and not field.private,
        "unrevealed number": (is_measure and field.private)
        or (field.role is Role.REFERENCE and field.reading.is_number),
        support.ID: is_id and is_dated and not field.private and spec.is_business(field),
        "category": is_category,
        "text": is_text,
        "words": is_text and (field.private or not is_category),
        # Repeats among its values are news. A category's shares say more, and a date repeats by nature.
        "varied": field.private or field.role in (Role.REFERENCE, Role.MEASURE, Role.TEXT),
        "other time": is_time and not is_bucket,
        "second time": is_time and not is_bucket and is_dated,
        "clock": is_time and field.has_clock and is_dated and spec.timeline.grain.in_a_day == 1,
    }
    return frozenset(trait for trait, holds in has.items() if holds)


def metrics_of(spec: TableSpec, field: Field | None) -> tuple[Metric, ...]:
    suited = _suited(traits(spec, field), field is not None and field.private)
    if not spec.kind.reads_rows:
        return tuple(metric for metric in suited if metric.in_metadata)
    if field and not spec.is_business(field) and field != spec.bucket_field:  # it may move at any time
        is_null_ordinary = field.name in spec.null_until_changed
        suited = tuple(each for each in suited if each.in_bookkeeping and not (is_null_ordinary and each is NULL_RATE))
    if field is None:
        return (*suited, *(custom(name) for name, _ in spec.custom))
    return (*suited, *(of_relationship(each) for each in spec.relationships if each.column == field.name))


@cache
def _suited(has: frozenset[str], private: bool) -> tuple[Metric, ...]:
    def fitted(metric: Metric) -> Metric:
        if metric is MAGNITUDE and "measure" not in has:
            return replace(metric, is_level=False)  # an id has no unit, and may leap to a new range
        if metric in (COMMONEST, DISTINCT) and "varied" not in has:
            return replace(metric, direction=Direction.NEITHER)
        return metric

    return tuple(fitted(metric) for metric in METRICS if metric.suits in has and not (private and metric.reveals))
