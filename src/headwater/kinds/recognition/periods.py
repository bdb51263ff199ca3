"""Finds the fewest columns whose values come once in a period, and again in the next."""

from collections.abc import Sequence

import numpy as np

from headwater.kinds.kind import TableSample
from headwater.kinds.recognition.labels import DRAWN_ROWS, MOST_LABELS, labels_of, names_of, subsets, variety
from headwater.measure.groups import combined, whole_groups
from headwater.measure.rows import Rows
from headwater.model.arrays import Floats, Ints
from headwater.model.spec import Field, Periods, Role
from headwater.model.timeline import DAY, MINUTE

_FEWEST_BUCKETS, _MOST_BUCKETS = 4, 40  # that are looked at
_MOST_PARTS, _MOST_MEASURES = 4, 8
_CLEAN = 0.75  # of the periods have no entity twice: a fault may have spoilt the rest
_NEARLY = 0.002  # of a period's rows
_BY_CHANCE = 10  # repeats that there would be if rows fell into periods at random, so that none is no accident
_RECURRING = 0.4  # of a period's entities were in the one before, even in a sparse mart
_SAME_TIMES = 1.5  # different times in a bucket, up to which the bucket is the period
_UNCHANGED, _SLIGHT = (
    0.8,
    0.01,
)  # a balance mostly stays as it was, and a rate moves a little; a day's total does neither
_UNLABELLED = 0.05  # of the rows
_FALLING = 0.15  # of a period's totals are below the last, at least, which is more than of running totals


def panel_in(sample: TableSample) -> tuple[tuple[str, ...], Periods] | None:
    spec, rows = sample.spec, Rows(sample.relation, sample.spec)
    if not spec.bucket_field or spec.kind.is_dated_by_write:
        return None
    if rows.is_by_file and not sample.is_asked:  # each scan would have to read weeks of old files again
        return None
    times = {each for each in sample.values[spec.bucket_field.name] if each is not None and DAY <= each < sample.now}
    buckets = sorted(set(map(spec.timeline.index_of_wall, times)))
    is_one_time, is_round = len(times) <= _SAME_TIMES * len(buckets), not any(each % MINUTE for each in times)
    if not buckets or (spec.keys and not (is_one_time or is_round or sample.is_asked)):
        return None
    are_buckets = is_one_time or not is_round
    labels, measures = _labels(sample), [f for f in spec.business_fields if f.role is Role.MEASURE][:_MOST_MEASURES]
    size = max(spec.based_on[0] / len(buckets), 1)
    buckets = buckets[-int(np.clip(DRAWN_ROWS / size, _FEWEST_BUCKETS, _MOST_BUCKETS)) :]
    if (one_in := int(size * len(buckets) / DRAWN_ROWS) or 1) > 1 and labels:
        lead = max(labels, key=lambda field: variety(sample, field) * _may_lead(sample, field))
        labels, one_in = [lead, *(f for f in labels if f is not lead)], min(one_in, variety(sample, lead) // 3 or 1)
    numbers = ["b" if are_buckets else "t", *(rows.symbols(field)["x"] for field in measures)]
    item = rows.select([*labels, *measures], range(buckets[0], buckets[-1] + 1), sample.now)
    codes, (periods, *values) = whole_groups(rows, item, labels, numbers, one_in, 3 * DRAWN_ROWS)
    if (places := _entity(sample, labels, codes, periods, one_in > 1 and bool(labels))) is None:
        return None
    entities, key = combined(codes[places]), [labels[place] for place in places]
    others = [each for field, each in zip(measures, values, strict=True) if field not in key]
    in_a_bucket = 1 if are_buckets else max(round(len(np.unique(periods)) / len(buckets)), 2)
    return names_of(sample, key), Periods(in_a_bucket, are_buckets and _hold_totals(entities, periods, others))


def _may_lead(sample: TableSample, field: Field) -> bool:
    """The rows with no value are one group, which would seldom be drawn to show that they repeat."""
    values = sample.values[field.name]
    return field.role is not Role.MEASURE and values.count(None) <= _UNLABELLED * len(values)


def _labels(sample: TableSample) -> list[Field]:
    """Last come those that seldom are: a second date, such as a cohort's, and a whole number, such as an hour."""
    spec = sample.spec
    dates = (f for f in spec.business_fields if f.role is Role.TIME and not f.has_clock and f != spec.time_field)
    dates = (f for f in dates if None not in sample.values[f.name])  # or else it is the date of a later step
    counters = (f for f in spec.business_fields if f.role in (Role.CALENDAR, Role.MEASURE) and _is_even(sample, f))
    return [*(f for f in labels_of(sample) if f.role is not Role.KEY), *dates, *counters][:MOST_LABELS]


def _is_even(sample: TableSample, field: Field) -> bool:
    """Whether it holds whole numbers that are about equally common, as those of shops are and quantities are not."""
    values, counts = np.unique(np.array(sample.values[field.name], dtype=str), return_counts=True)
    is_whole = all(each.removesuffix(".0").isdigit() for each in values.tolist())
    return is_whole and len(values) > 1 and bool(np.median(counts) > 2 and counts.std() < 1.5 * np.sqrt(counts.mean()))


def _entity(
    sample: TableSample, labels: Sequence[Field], codes: Ints, periods: Floats, with_the_first: bool
) -> list[int] | None:
    """The places of its labels. There are none in a single series."""
    times, places = np.unique(periods, return_inverse=True)
    if len(times) >= _CLEAN * len(periods) and not with_the_first:
        return [] if sample.is_asked or (not sample.spec.keys and _is_a_series(times, len(periods))) else None
    least = 0 if sample.is_asked else _RECURRING
    for size in range(1, _MOST_PARTS + 1):
        found = [
            (round(share, 1), each)
            for each in subsets(labels, size, with_the_first)
            if (share := _recurring(combined(codes[each]), places, sample.is_asked)) >= least
        ]
        if found:
            return max(found, key=lambda pair: pair[0])[1]
    return None


def _is_a_series(times: Floats, rows: int) -> bool:
    """Its rows come at a fixed interval, but for weekends."""
    counts = np.unique(np.diff(times), return_counts=True)[1]
    return len(times) >= max(_BY_CHANCE, 0.95 * rows) and bool(counts.max() >= _CLEAN * counts.sum())


def _recurring(entities: Ints, periods: Ints, is_asked: bool) -> float:
    """The share of rows whose entity was in the period before, or -1 unless each comes at most once in a period."""
    sizes, width = np.bincount(periods), len(entities)
    cells = np.unique(periods * width + entities)
    repeats = sizes - np.bincount(cells // width)
    could_repeat = sizes > 1
    if could_repeat.any() and (repeats <= _NEARLY * sizes)[could_repeat].mean() < _CLEAN:
        return -1
    counts = np.bincount(cells % width)
    chance = (counts @ (counts - 1)) / max(len(cells) * (len(cells) - 1), 1) * (sizes @ (sizes - 1)) / 2
    if chance < _BY_CHANCE * (1 + np.sort(repeats)[: int(_CLEAN * len(sizes))].sum()) and not is_asked:
        return -1
    later = cells[cells >= width]
    return float(np.isin(later - width, cells).mean()) if later.size else 0


def _hold_totals(entities: Ints, periods: Floats, measures: Sequence[Floats]) -> bool:
    order = np.lexsort((periods, entities))
    is_same = entities[order][1:] == entities[order][:-1]
    moves = []
    for values in (each[order] for each in measures):
        with np.errstate(all="ignore"):
            its = (values[1:] / values[:-1] - 1)[is_same]
        if (its := its[np.isfinite(its)]).size and np.nanmax(values) > np.nanmin(values):
            moves.append(its)
    is_level = any((each == 0).mean() >= _UNCHANGED for each in moves)
    return not is_level and any(np.median(abs(each)) > _SLIGHT and (each < 0).mean() > _FALLING for each in moves)
