"""Makes the matrix of some buckets, going on from those before them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime

import numpy as np

from headwater.detect.series.categories import Category
from headwater.detect.series.matrix import Series, SeriesKey, SeriesMatrix, Stats
from headwater.detect.series.numbers import Measure
from headwater.detect.state import State
from headwater.detect.windows import Windows
from headwater.metrics import catalogue, matching
from headwater.metrics.metric import Family, Metric
from headwater.model.arrays import Flags, Floats, Ints
from headwater.model.buckets import Bucket
from headwater.model.settling import Maturing
from headwater.model.spec import Field, TableSpec

_BATCH_DAYS = 90


def matrix_of(measured: Iterable[Bucket], spec: TableSpec, state: State, maturing: Maturing) -> SeriesMatrix:
    """`measured` are oldest first."""
    stats = Stats(buckets := [bucket for bucket in measured if bucket.rows])
    indexes = np.array([bucket.index for bucket in buckets], dtype=np.int64)
    earlier = int((seen := state.array("rows", np.zeros(1)))[0])
    seen += len(buckets)
    with np.errstate(all="ignore"):
        by_field = (_series_of(each, spec, stats, indexes, earlier, state, maturing) for each in (None, *spec.fields))
        series = dict(pair for pairs in by_field for pair in pairs)
        drafts = _drafts(buckets, list(series))

    def stacked(columns: Iterator[Floats | Flags | float]) -> Floats:
        stacked = np.empty((len(series), len(buckets)))
        for place, column in enumerate(columns):
            stacked[place] = column
        return np.ascontiguousarray(np.where(np.isfinite(stacked), stacked, np.nan).T)

    return SeriesMatrix(
        indexes=indexes,
        keys=tuple(series),
        values=stacked(one.values for one in series.values()),
        counts=stacked(stats.of(key.column or "", key.metric.over) for key in series),
        errors=np.nan_to_num(stacked(one.errors for one in series.values())),
        spreads=np.nan_to_num(stacked(one.spreads for one in series.values())),
        excused=stacked(one.excused for one in series.values()) > 0,
        labels={(row, place): label for place, one in enumerate(series.values()) for row, label in one.labels.items()},
        drafts=drafts,
        earlier=earlier,
    )


def _series_of(
    field: Field | None, spec: TableSpec, stats: Stats, indexes: Ints, earlier: int, state: State, maturing: Maturing
) -> Iterator[tuple[SeriesKey, Series]]:
    column, name = (field.name, field.name) if field else (None, "")
    metrics, state = matching.metrics_of(spec, field), state.part(name)
    windows = Windows(state, indexes, spec)
    category = Category(name, stats, indexes, earlier, spec, state) if catalogue.SHARE in metrics else None
    if category and name in maturing:
        category.passes_through(maturing[name][1].values, indexes >= maturing[name][0])
    measure = Measure(name, stats, windows, state) if catalogue.MAXIMUM in metrics else None
    is_unpunctual = _is_unpunctual_batch(name, stats, windows) if catalogue.HOUR_SHARES[0] in metrics else False
    for metric in metrics:
        if category and metric.suits == "category":
            found = category.series(metric)
        elif metric is catalogue.FORMAT_CHANGE:
            found = [_format_change(name, stats, windows)]
        elif metric.is_time_of_day:
            found = [Series(stats.values(name, metric), excused=is_unpunctual, detail=metric.detail)]
        else:
            plain = Series(stats.values(name, metric), _errors(name, metric, stats), detail=metric.detail)
            found = [measure.refined(metric, plain) if measure else plain]
        yield from ((SeriesKey(column, metric, one.detail), one) for one in found)


def _errors(name: str, metric: Metric, stats: Stats) -> Floats | float:
    counts = stats.of(name, metric.over)
    if metric.deviation:  # from the bucket's own spread, so one huge value widens the band as it moves the mean
        return stats.of(name, metric.deviation) / np.sqrt(counts)
    if metric.family is Family.RELATIONSHIP and not metric.is_share:  # a correlation
        return np.asarray((1 - stats.values(name, metric) ** 2) / np.sqrt(counts))
    if metric.stat == catalogue.DISTINCT.stat:
        return np.asarray(stats.values(name, metric) / np.sqrt(stats.of(name, metric.stat)))
    return 0.0


def _is_unpunctual_batch(name: str, stats: Stats, windows: Windows) -> Flags:
    """Rows that share one time move to other hours all at once. Where they have done so lately, that is no news."""
    is_batch = windows.quantile("commonest", stats.values(name, catalogue.COMMONEST)) > 0.5
    shares = np.stack([stats.values(name, metric) for metric in catalogue.HOUR_SHARES], axis=1)
    were_chief = windows.quantile("hours", shares, _BATCH_DAYS, share=1) > 0.5
    return np.asarray(is_batch & (were_chief.sum(axis=1) > 1))


def _format_change(name: str, stats: Stats, windows: Windows) -> Series:
    """The largest change in the share of values that hold some kind of character."""
    counts, marks = stats.of(name, "sampled"), list(catalogue.FORMAT_TESTS)
    shares = np.stack([stats.of(name, mark) / counts for mark in marks], axis=1)
    changes = np.abs(shares - windows.quantile("format", shares))
    largest = changes.max(axis=1)
    labels = {row: marks[changes[row].argmax()] for row in np.flatnonzero(largest > 0.01).tolist()}
    return Series(largest, 0.5 / np.sqrt(counts), labels=labels)


def _drafts(buckets: list[Bucket], keys: list[SeriesKey]) -> dict[int, dict[datetime, Floats]]:
    """Only the series that a bucket has by itself. Those that compare it with others are missing."""
    drafts = [(row, until, draft) for row, bucket in enumerate(buckets) for until, draft in bucket.drafts.items()]
    if not drafts:
        return {}
    stats = Stats([draft for _, _, draft in drafts])
    values = np.stack([stats.values(key.column or "", key.metric) for key in keys], axis=1)
    for place, key in enumerate(keys):
        if key.metric is catalogue.SHARE and key.column and key.detail is not None:
            counts = [draft.values.get(key.column, {}).get(key.detail, 0) for draft in stats.buckets]
            values[:, place] = counts / stats.of(key.column, "filled")
    found: defaultdict[int, dict[datetime, Floats]] = defaultdict(dict)
    for (row, until, _), its in zip(drafts, values, strict=True):
        found[row][until] = its
    return found
