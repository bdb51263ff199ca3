"""A table's series with their bands, worked out from its stored buckets just as a scan does."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from headwater.config.settings import Settings, TableSettings
from headwater.detect.bands import walk
from headwater.detect.bands.verdicts import Verdicts, with_pairs
from headwater.detect.context import DetectionContext
from headwater.detect.series.build import matrix_of
from headwater.detect.series.matrix import SeriesKey, SeriesMatrix
from headwater.detect.state import State
from headwater.metrics import catalogue
from headwater.model.errors import NotFoundError
from headwater.model.names import nearest, resolve
from headwater.results.series import Metrics, Point, Series
from headwater.store import histories
from headwater.store.histories import StoredTable
from headwater.store.memo import memo
from headwater.workflows.runner.steps import context_of
from headwater.workflows.runs.jobs import job_settings

_REMEMBERED = 500_000  # numbers, in the tables before the latest, so that going back to one does not replay it
_EMPTY_BUCKETS = 1000  # the most that are listed between two that have rows


@dataclass(frozen=True)
class Selection:
    column: str | None
    metric: str | None
    segment: str | None
    last: int | None
    offset: int
    limit: int | None
    at_a_glance: bool


class _Replay:
    """One table's, or one segment's. Each part is worked out when it is first needed."""

    def __init__(self, context: DetectionContext) -> None:
        self.context = context
        self.size = sum(len(each) for b in context.measurements.values() for each in (b.numbers, *b.points.values()))

    @cached_property
    def matrix(self) -> SeriesMatrix:
        return matrix_of(self.context.measurements.values(), self.context.spec, State(), self.context.maturing)

    @cached_property
    def verdicts(self) -> Verdicts:
        verdicts = walk.judge(self.matrix, self.context, State())
        verdicts.outside = with_pairs(verdicts.outside, verdicts.paired)
        return verdicts

    @cached_property
    def keys(self) -> list[SeriesKey]:
        """The matrix's, and then those of the points of a single series."""
        fields = () if self.context.segment else self.context.spec.point_fields
        return [*self.matrix.keys, *(SeriesKey(field.name, catalogue.POINT_VALUE) for field in fields)]

    def places(self, column: str | None, metric: str | None) -> Iterator[int]:
        """A column's series stay together, with its points first."""
        keys, is_empty = self.keys, np.flatnonzero(np.isnan(self.matrix.values).all(axis=0))
        order = {name: n for n, name in enumerate(dict.fromkeys(key.column for key in keys))}
        for place in sorted(range(len(keys)), key=lambda n: (order[keys[n].column], n < len(self.matrix.keys))):
            key = keys[place]
            is_wanted = column in (None, key.column) and metric in (None, key.metric.name) and not key.is_placeholder
            if is_wanted and (place not in is_empty or (key.metric is catalogue.ROW_COUNT and _empty(self.context))):
                yield place

    def ranks(self, last: int | None) -> list[int]:
        """The count of rows, what has been anomalous, what describes a column, the rest, and then the segments."""
        if self.context.segment:
            return [4] * len(self.matrix.keys)
        recent = slice(-(last or 0), None)
        values, is_plain = self.matrix.values[recent], np.array([key.metric.describes for key in self.matrix.keys])
        varies = np.fmax.reduce(values, initial=-np.inf) > np.fmin.reduce(values, initial=np.inf)
        ranks = np.select([self.verdicts.outside[recent].any(axis=0), is_plain & varies], [1, 2], 3)
        return [0, *ranks[1:].tolist(), *[0] * (len(self.keys) - len(ranks))]

    def series(self, place: int, last: int | None, only_judged: bool) -> Series:
        matrix, verdicts, context = self.matrix, self.verdicts, self.context
        if (key := self.keys[place]).metric is catalogue.POINT_VALUE:
            from headwater.workflows.views.points import series_of_points

            return series_of_points(context, str(key.column), last)
        rows = np.flatnonzero(~np.isnan(matrix.values[:, place]))[-(last or 0) :]
        if only_judged and key.metric.whole_bucket and len(rows) > 1 and context.is_loading(matrix.indexes[rows[-1]]):
            rows = rows[:-1]
        parts = (matrix.values, verdicts.expected, verdicts.lower, verdicts.upper)
        numbers = np.stack([each[rows, place] for each in parts], 1)
        cells = np.where(np.isfinite(numbers), numbers, np.array(None)).tolist()
        starts, odd = self._starts[rows].tolist(), verdicts.outside[rows, place].tolist()
        points = [Point(at, its[0], its[1], its[2], its[3], o) for at, its, o in zip(starts, cells, odd, strict=True)]
        if key.metric is catalogue.ROW_COUNT:
            points = sorted([*points, *_empty(context)], key=lambda point: point.start)[-(last or 0) :]
        model = verdicts.wordings[verdicts.models[-1, place]] if len(matrix.indexes) else None
        shown = key.detail, context.segment, key.metric.is_share, model, tuple(points)
        return Series(key.column, key.metric.name, *shown)

    @cached_property
    def _starts(self) -> NDArray[np.object_]:
        return np.array([self.context.timeline.start(index) for index in self.matrix.indexes.tolist()], dtype=object)


def metrics(connection: Connection, table: str, everything: Settings, wanted: Selection) -> Metrics:
    """The whole table's series come first, then each segment's."""
    stored = histories.some(connection, [table])[table]
    settings = job_settings(stored.table, everything) if stored.table.is_job else everything.table(table)
    replays = _replays(connection, stored, settings)
    column, metric = wanted.column, wanted.metric
    if column is not None:
        column = resolve(column, (field.name for field in replays[0].context.spec.fields), "column")
    known = {name.lower(): name for name in (*catalogue.BY_NAME, *settings.metrics)}
    if metric is not None and not (metric := known.get(name := metric.lower())):
        raise NotFoundError(f"unknown metric {name}", nearest(name, known, "metric"))
    if wanted.segment is not None:
        named = {",".join(value for _, value in each.context.segment): each for each in replays[1:]}
        replays = [named[resolve(re.sub(r"[^,=]*=", "", wanted.segment), named, "segment")]]
    places = [(replay, place) for replay in replays for place in replay.places(column, metric)]
    if wanted.at_a_glance:
        ranks = {replay: replay.ranks(wanted.last) for replay in {replay for replay, _ in places}}
        places.sort(key=lambda pair: ranks[pair[0]][pair[1]])
    chosen = [
        replay.series(place, wanted.last, wanted.at_a_glance)
        for replay, place in places[wanted.offset :][: wanted.limit]
    ]
    return Metrics(table, chosen, len(places))


def _replays(connection: Connection, stored: StoredTable, settings: TableSettings) -> list[_Replay]:
    recent = memo(connection).get("replays", [])
    if not (replays := next((its for s, chosen, its in recent if s == stored and chosen == settings), None)):
        loaded = histories.load(connection, str(stored.table.ref))
        assert loaded
        context = context_of(history := loaded.history, settings)
        replays = list(
            map(_Replay, replace(context, measurements=history.buckets.read(history.buckets)).with_segments())
        )
        others = [each for each in recent if each[0].id != stored.id]
        sizes = accumulate(sum(replay.size for replay in its) for _, _, its in others)
        kept = [each for each, size in zip(others, sizes, strict=True) if size <= _REMEMBERED]
        memo(connection)["replays"] = [(stored, settings, replays), *kept]
    return replays


def _empty(context: DetectionContext) -> list[Point]:
    """No rows is a count of zero, which is not the same as no measurement."""
    empty = {index for index, bucket in context.measurements.items() if not bucket.rows}
    if not context.kind.is_snapshot:
        filled = sorted(context.measurements.keys() - empty)
        for index, following in zip(filled, [*filled[1:], context.now], strict=False):
            if following - index <= _EMPTY_BUCKETS:
                empty.update(range(index + 1, following))
        empty -= {index for low, high in context.history.unseen for index in range(low, high)}
    return [Point(context.timeline.start(index), 0, None, None, None, False) for index in empty]
