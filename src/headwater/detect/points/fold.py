"""Goes through a table's points. The state holds the runs that were found, and the points of the last weeks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from headwater.detect.context import DetectionContext
from headwater.detect.points.band import reach_of
from headwater.detect.points.findings import StoredRun, stored_run
from headwater.detect.points.series import METRICS, PointSeries
from headwater.detect.state import State
from headwater.model.buckets import Bucket


def learn(buckets: Sequence[Bucket], context: DetectionContext, state: State) -> None:
    with np.errstate(all="ignore"):
        for field in context.spec.point_fields:
            its = state.part(field.name)
            for stretch in _stretches([each for each in buckets if field.name in each.points], context):
                stored = PointSeries(context, field.name, its.value("first", [0])[0], its.array("values", np.zeros(0)))
                if stored.is_forgotten_by(stretch[0]):
                    stored = _forgotten(stored, its)
                if (series := stored.extended(stretch)) is not stored:
                    _search(series, its)


def _stretches(buckets: Sequence[Bucket], context: DetectionContext) -> Iterator[Sequence[Bucket]]:
    """Apart at each long silence, such as that after a stray row which is dated decades ago."""
    apart = context.timeline.buckets_in(7)
    starts = [n for n, each in enumerate(buckets) if not n or each.index - buckets[n - 1].index > apart]
    return (buckets[start:stop] for start, stop in pairwise([*starts, len(buckets)]))


def _forgotten(series: PointSeries, state: State) -> PointSeries:
    """It begins again, and what was open ends with its last point."""
    for finding in (StoredRun(*each) for each in state.value("unsettled", [])):
        *walls, end = finding.walls
        state.value("found", []).append(
            finding._replace(walls=[*walls, end or (walls[1] or 0) + series.spacing.interval])
        )
    state.value("unsettled", []).clear()
    state.value("searched", {}).clear()
    return replace(series, values=state.put("values", np.zeros(0)))


def _search(series: PointSeries, state: State) -> None:
    """A run is final once a point has come after the one that showed it to be over, since the newest may change."""
    spacing, newest = series.spacing, int(np.flatnonzero(np.isfinite(series.values)).max(initial=0))
    searched, unsettled = state.value("searched", {}), state.value("unsettled", [])
    unsettled.clear()
    for metric in METRICS:
        since = searched.get(metric.name, series.first) - series.first
        resume = max(since, newest - spacing.week - spacing.block)  # a flat line may take that long to show
        for run in series.runs(metric, since):
            if run.over_at is not None and run.over_at < newest:
                state.value("found", []).append(stored_run(series, metric, run))
                resume = max(resume, run.over_at)
            else:
                unsettled.append(stored_run(series, metric, run))
                resume = min(resume, run.first)
        searched[metric.name] = series.first + resume
    dropped = max(min(searched.values()) - series.first - reach_of(spacing), 0) // spacing.block * spacing.block
    state.value("first", [0])[0] = series.first + dropped
    state.put("values", series.values[dropped:].copy())
