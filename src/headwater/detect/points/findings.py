"""The anomalies among a table's points. The state holds those that are over, and the last weeks' points."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from math import inf, isfinite
from typing import Any, NamedTuple

import numpy as np

from headwater.detect import evidence
from headwater.detect.context import DetectionContext
from headwater.detect.points.band import reach_of
from headwater.detect.points.repeats import joined_day_after_day, without_monthly_habits
from headwater.detect.points.runs import Run
from headwater.detect.points.series import METRICS, PointSeries
from headwater.detect.state import State
from headwater.detect.windows import nan_quantile
from headwater.metrics import catalogue
from headwater.metrics.metric import Metric
from headwater.model.arrays import Ints
from headwater.model.buckets import Bucket
from headwater.model.incidents import Anomaly, Deviation, Outcome, Trace
from headwater.model.timeline import MINUTE, Grain, Timeline


class _StoredRun(NamedTuple):
    """In plain values, as the state keeps it."""

    metric: str
    model: str
    walls: Sequence[int | None]  # of its first and last points, of the one that showed it, and of its end
    is_adopted: bool
    began: Sequence[float | None]  # the first point's value, and its band
    summary: Sequence[float | None]  # the typical value, the usual one, and the furthest from that
    is_uneven: bool
    strength: float
    trace: Sequence[Any]


def learn(buckets: Sequence[Bucket], context: DetectionContext, state: State) -> None:
    with np.errstate(all="ignore"):
        for field in context.spec.point_fields:
            its = state.part(field.name)
            for stretch in _stretches([each for each in buckets if field.name in each.points], context):
                stored = PointSeries(context, field.name, its.value("first", [0])[0], its.array("values", np.zeros(0)))
                if stored.is_forgotten_by(stretch[0]):
                    stored = _forgotten(stored, its)
                if (column := stored.extended(stretch)) is not stored:
                    _search(column, its)


def _stretches(buckets: Sequence[Bucket], context: DetectionContext) -> Iterator[Sequence[Bucket]]:
    """Apart at each long silence, such as that after a stray row which is dated decades ago."""
    apart = context.timeline.buckets_in(7)
    starts = [n for n, each in enumerate(buckets) if not n or each.index - buckets[n - 1].index > apart]
    return (buckets[start:stop] for start, stop in pairwise([*starts, len(buckets)]))


def _forgotten(column: PointSeries, state: State) -> PointSeries:
    """It begins again, and what was open ends with its last point."""
    for finding in (_StoredRun(*each) for each in state.value("unsettled", [])):
        *walls, end = finding.walls
        state.value("found", []).append(
            finding._replace(walls=[*walls, end or (walls[1] or 0) + column.spacing.interval])
        )
    state.value("unsettled", []).clear()
    state.value("searched", {}).clear()
    return replace(column, values=state.put("values", np.zeros(0)))


def _search(column: PointSeries, state: State) -> None:
    """A run is final once a point has come after the one that showed it to be over, since the newest may change."""
    spacing, newest = column.spacing, int(np.flatnonzero(np.isfinite(column.values)).max(initial=0))
    searched, unsettled = state.value("searched", {}), state.value("unsettled", [])
    unsettled.clear()
    for metric in METRICS:
        since = searched.get(metric.name, column.first) - column.first
        resume = max(since, newest - spacing.week - spacing.block)  # a flat line may take that long to show
        for run in column.runs(metric, since):
            if run.over_at is not None and run.over_at < newest:
                state.value("found", []).append(_stored(column, metric, run))
                resume = max(resume, run.over_at)
            else:
                unsettled.append(_stored(column, metric, run))
                resume = min(resume, run.first)
        searched[metric.name] = column.first + resume
    dropped = max(min(searched.values()) - column.first - reach_of(spacing), 0) // spacing.block * spacing.block
    state.value("first", [0])[0] = column.first + dropped
    state.put("values", column.values[dropped:].copy())


def _stored(column: PointSeries, metric: Metric, run: Run) -> _StoredRun:
    (values, band), interval = column.with_band(metric), column.spacing.interval
    first, expected = run.first, band.expected[run.first]
    its = first + np.flatnonzero(np.isfinite(values[first : run.last + 1]))
    furthest = values[its][np.abs(values[its] - expected).argmax()]
    edge = (band.upper if values[first] > expected else band.lower)[first]
    strength = abs(values[first] - expected) / abs(edge - expected)
    typical, usual, is_uneven = _summary(column, metric, its)
    end = run.over_at if run.is_adopted or run.over_at is None else run.last + 1
    shown = np.arange(max(first - 2 * evidence.KEPT_BEFORE, 0), min(first + evidence.KEPT_BEFORE, len(values)))
    shown = shown[np.isfinite(values[shown]) & (shown <= (inf if run.over_at is None else run.over_at))]
    places = np.searchsorted(shown, [first, run.last + 1]).tolist()
    minutes = Timeline(Grain.MINUTE), (column.first + shown) * interval // MINUTE
    trace = evidence.trace(values[shown], places[0], places[1], *minutes, band.lower[shown], band.upper[shown])
    return _StoredRun(
        metric.name,
        column.model(metric),
        [None if at is None else (column.first + at) * interval for at in (first, run.last, run.shown_at, end)],
        run.is_adopted and end is not None,
        [_known(each[first]) for each in (values, *band)],
        [_known(each) for each in (typical, usual, furthest)],
        is_uneven,
        float(strength) if 0 < strength < inf else 1,
        list(vars(trace).values()),
    )


def _summary(column: PointSeries, metric: Metric, places: Ints) -> tuple[float, float, bool]:
    """A shift's typical value, or else the run's furthest, with what was expected before the band began to follow."""
    values, band = column.with_band(metric)
    early = places[: column.spacing.day]
    typical, usual = np.median(values[places]), nan_quantile(band.expected[early], 0.5)
    distances = np.nan_to_num(np.abs(values - band.expected)[early])
    if len(places) >= column.spacing.block and abs(typical - usual) >= np.quantile(distances, 0.9) / 2:
        return float(typical), float(usual), False
    furthest = early[distances.argmax()]
    return float(values[furthest]), float(band.expected[furthest]), bool(np.ptp(values[places]) > 0)


def _known(value: float) -> float | None:
    return float(value) if isfinite(value) else None


def anomalies(context: DetectionContext, state: State) -> Iterator[Anomaly]:
    """Values that leap also take large steps, which says nothing more."""
    for field in context.spec.point_fields:
        its = state.part(field.name)
        stored = (*its.value("found", []), *its.value("unsettled", []))
        found = [_anomaly(_StoredRun(*each), field.name, context) for each in stored]
        leaps = [each for each in found if each.metric == catalogue.POINT_VALUE.name]
        leaps = list(joined_day_after_day(without_monthly_habits(leaps)))
        found = [*leaps, *(each for each in found if each.metric != catalogue.POINT_VALUE.name)]
        for anomaly in sorted(found, key=lambda each: (each.start, each.metric)):
            is_of_steps = anomaly.metric == catalogue.POINT_STEP.name
            if not (is_of_steps and any(each.start <= anomaly.last and anomaly.start <= each.last for each in leaps)):
                yield anomaly


def _anomaly(finding: _StoredRun, column: str, context: DetectionContext) -> Anomaly:
    start, last, shown_at, end = (None if at is None else context.timeline.moment(at) for at in finding.walls)
    assert start and last
    metric, (typical, usual, furthest) = catalogue.BY_NAME[finding.metric], finding.summary
    observed, expected, lower, upper = finding.began
    has_band = metric is not catalogue.FLAT_LINE
    anomaly = replace(
        context.anomaly(metric.pillar, metric.name, column, context.now),
        start=start,
        last=last,
        grain=context.spec.finest_grain,
        observed=observed,
        expected=expected,
        lower=lower if has_band else None,
        upper=upper if has_band else None,
        typical=typical,
        model=finding.model,
        deviation=Deviation(
            finding.strength * has_band, furthest, usual, shown_at=shown_at, is_uneven=finding.is_uneven
        ),
        trace=Trace(*(each if isinstance(each, int) else tuple(each) for each in finding.trace)),  # type: ignore[arg-type]
    )
    return anomaly.ended(end, Outcome.ADOPTED if finding.is_adopted else Outcome.RECOVERED) if end else anomaly
