"""Stored buckets become a panel: every series of a table, side by side."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime

import numpy as np

from headwater.detect.panel.categories import Category
from headwater.detect.panel.numbers import Measure
from headwater.detect.panel.stats import USUAL_WINDOW, Series, Stats
from headwater.detect.series import Flags, Floats, Panel, SeriesKey, past_quantile
from headwater.metrics import catalogue
from headwater.metrics.metric import Metric
from headwater.model.history import Bucket
from headwater.model.laws import CORRELATION
from headwater.model.spec import Field, TableSpec


def panel_of(stored: Mapping[int, Bucket], spec: TableSpec) -> Panel:
    buckets = [bucket for _, bucket in sorted(stored.items()) if bucket.rows]
    stats = Stats(buckets)
    with np.errstate(all="ignore"):
        series = dict(pair for each in (None, *spec.fields) for pair in _series_of(each, spec, stats))
        drafts = _drafts(buckets, list(series))

    def matrix(columns: Iterator[Floats | Flags | float]) -> Floats:
        stacked = np.empty((len(series), len(buckets)))
        for place, column in enumerate(columns):
            stacked[place] = column
        return np.ascontiguousarray(np.where(np.isfinite(stacked), stacked, np.nan).T)

    return Panel(
        indexes=np.array([bucket.index for bucket in buckets], dtype=np.int64),
        keys=tuple(series),
        values=matrix(one.values for one in series.values()),
        counts=matrix(stats.of(key.column or "", key.metric.over) for key in series),
        errors=np.nan_to_num(matrix(one.errors for one in series.values())),
        spreads=np.nan_to_num(matrix(one.spreads for one in series.values())),
        excused=matrix(one.excused for one in series.values()) > 0,
        labels={(row, place): label for place, one in enumerate(series.values()) for row, label in one.labels.items()},
        drafts=drafts,
    )


def _series_of(each: Field | None, spec: TableSpec, stats: Stats) -> Iterator[tuple[SeriesKey, Series]]:
    column, name = (each.name, each.name) if each else (None, "")
    metrics = catalogue.metrics_of(spec, each)
    category = Category(name, stats, spec.timeline) if catalogue.SHARE in metrics else None
    measure = Measure(name, stats) if any(metric.suits == "measure" for metric in metrics) else None
    for metric in metrics:
        if category and metric.suits == "category":
            found = category.series(metric)
        elif metric is catalogue.FORMAT_CHANGE:
            found = [_format_change(name, stats)]
        else:
            plain = Series(_values(name, metric, stats), _errors(name, metric, stats), detail=metric.detail)
            found = [measure.refined(metric, plain) if measure else plain]
        yield from ((SeriesKey(column, metric, one.detail), one) for one in found)


def _values(name: str, metric: Metric, stats: Stats) -> Floats:
    return stats.of(name, metric.stat) / (stats.of(name, metric.over) if metric.is_share else 1)


def _errors(name: str, metric: Metric, stats: Stats) -> Floats | float:
    counts = stats.of(name, metric.over)
    if metric.name == CORRELATION:
        return np.asarray((1 - _values(name, metric, stats) ** 2) / np.sqrt(counts))
    if metric.name == "mean_length":
        return stats.of(name, "length_stddev") / np.sqrt(counts)
    if metric.name == catalogue.DISTINCT.name:  # it falls as a bucket grows, at most in proportion
        larger = np.log(counts / past_quantile(counts, USUAL_WINDOW)).clip(0)
        return np.asarray(_values(name, metric, stats) * np.hypot(larger / 4, 1 / np.sqrt(stats.of(name, metric.stat))))
    return 0.0


def _format_change(name: str, stats: Stats) -> Series:
    """The largest change in the share of values that hold some kind of character."""
    counts, marks = stats.of(name, "sampled"), list(catalogue.FORMAT_TESTS)
    shares = np.stack([stats.of(name, mark) / counts for mark in marks], axis=1)
    changes = np.abs(shares - past_quantile(shares, USUAL_WINDOW))
    largest = changes.max(axis=1)
    labels = {row: marks[changes[row].argmax()] for row in np.flatnonzero(largest > 0.01).tolist()}
    return Series(largest, 0.5 / np.sqrt(counts), labels=labels)


def _drafts(buckets: list[Bucket], keys: list[SeriesKey]) -> dict[int, dict[datetime, Floats]]:
    """Only the series that a bucket has by itself. Those that compare it with others are missing."""
    drafts = [(row, until, draft) for row, bucket in enumerate(buckets) for until, draft in bucket.drafts.items()]
    if not drafts:
        return {}
    stats = Stats([draft for _, _, draft in drafts])
    values = np.stack([_values(key.column or "", key.metric, stats) for key in keys], axis=1)
    for place, key in enumerate(keys):
        if key.metric is catalogue.SHARE and key.column and key.detail is not None:
            counts = [draft.values.get(key.column, {}).get(key.detail, 0) for draft in stats.buckets]
            values[:, place] = counts / stats.of(key.column, "filled")
    found: defaultdict[int, dict[datetime, Floats]] = defaultdict(dict)
    for (row, until, _), its in zip(drafts, values, strict=True):
        found[row][until] = its
    return found
