"""Finds the interval of a table that has one row every few minutes or hours, and no entity."""

import numpy as np

from headwater.kinds.kind import TableSample
from headwater.kinds.recognition.totals import as_a_total
from headwater.measure.rows import Rows
from headwater.model.arrays import Floats
from headwater.model.spec import Field, Role
from headwater.model.timeline import DAY, HOUR, MINUTE

_INTERVALS = (*(n * MINUTE for n in (1, 2, 3, 5, 10, 15, 20, 30)), *(n * HOUR for n in (1, 2, 3, 4, 6, 8, 12)))
_NEWEST_DAYS, _NEWEST_ROWS, _FEWEST_ROWS = 30, 2000, 24
_DISTINCT = 0.9  # of the times: a load may have sent some rows twice
_JITTER, _REGULAR = 0.25, 0.45  # so many gaps are that near the usual one. Of rows that come by chance, a sixth are
_EARLY = 1.05  # stamps that wander may make the usual gap a little short
_ALIKE = 0.5  # the correlation of a value's rank with that of the one before. The amounts of events have none
_MOST_MEASURES = 8
_NO_LABELS = (Role.MEASURE, Role.TIME, Role.CALENDAR, Role.EMPTY, Role.FLAG)


def interval_of(sample: TableSample) -> int:
    """In seconds, or 0 where it is no such table. A grain that the settings give is the shortest that it can be."""
    spec, time = sample.spec, sample.spec.bucket_field
    measures = [f for f in spec.business_fields if as_a_total(f, sample).role is Role.MEASURE and f.reading.is_number]
    if not (time and time.has_clock and measures) or spec.kind.is_dated_by_write or spec.timeline.grain.seconds > DAY:
        return 0
    drawn = [each for each in sample.values[time.name] if each is not None and DAY <= each < sample.now]
    if len(drawn) < _FEWEST_ROWS or len(set(drawn)) < _DISTINCT * len(drawn):
        return 0
    times, *values = _newest(sample, measures[:_MOST_MEASURES], max(drawn))
    gaps = np.diff(np.unique(times))
    if len(gaps) < _DISTINCT * max(len(times), _FEWEST_ROWS):
        return 0
    usual = float(np.quantile(gaps, 0.5, method="lower"))
    if (np.abs(gaps - usual) <= _JITTER * usual).mean() < _REGULAR or usual > _INTERVALS[-1] * (1 + _JITTER):
        return 0
    labels = (f for f in spec.business_fields if f.role not in _NO_LABELS and f not in measures)
    may_be_events = any(len(set(sample.values[field.name])) > 1 for field in labels)
    own = (each for field, each in zip(measures, values, strict=False) if field.role is Role.MEASURE)
    if may_be_events and not sample.is_asked and (usual * _EARLY < MINUTE or not any(map(_follows_itself, own))):
        return 0
    interval = max((each for each in _INTERVALS if each <= usual * _EARLY), default=MINUTE)
    grain = spec.timeline.grain.seconds
    return interval if not sample.settings.grain else grain if interval <= grain < DAY else 0


def _newest(sample: TableSample, measures: list[Field], latest: float) -> Floats:
    rows, index = Rows(sample.relation, sample.spec), sample.spec.timeline.index_of_wall
    a_row = DAY * sample.spec.based_on[1] / max(sample.spec.based_on[0], 1)  # seconds
    since = latest - min(_NEWEST_DAYS * DAY, _NEWEST_ROWS * a_row)
    item = rows.select(measures, range(index(since), index(latest) + 1), latest + 1)
    listed = ", ".join(rows.symbols(field)["x"] for field in measures)
    found = rows.relation.query(
        f"SELECT t, {listed} FROM {item} AS r WHERE t >= {since} ORDER BY t LIMIT {2 * _NEWEST_ROWS}"
    )
    return np.array(found, dtype=float).reshape(-1, 1 + len(measures)).T


def _follows_itself(values: Floats) -> bool:
    ranks = np.unique(values[np.isfinite(values)], return_inverse=True)[1]
    return len(set(ranks[1:-1].tolist())) > 1 and bool(np.corrcoef(ranks[1:], ranks[:-1])[0, 1] > _ALIKE)
