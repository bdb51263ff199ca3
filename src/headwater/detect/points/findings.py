"""The anomalies among a table's points. The state holds those that are over, and the last weeks' points."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from math import inf, isfinite
from typing import Any, NamedTuple

import numpy as np

from headwater.detect import evidence
from headwater.detect.context import DetectionContext
from headwater.detect.points.band import reach_of
from headwater.detect.points.column import METRICS, Column
from headwater.detect.points.runs import Run
from headwater.detect.state import State
from headwater.metrics import catalogue
from headwater.metrics.metric import Metric
from headwater.model.arrays import Ints
from headwater.model.buckets import Bucket
from headwater.model.incidents import Anomaly, Deviation, Outcome, Trace
from headwater.model.timeline import MINUTE, Grain, Timeline

_A_DAY, _AN_HOUR = timedelta(days=1), timedelta(hours=1)


class _Finding(NamedTuple):
    """In plain values, as the state keeps it."""

    metric: str
    model: str
    walls: Sequence[int | None]  # of its first and last points, of the one that showed it, and of its end
    is_adopted: bool
    began: Sequence[float | None]  # the first point's value, and its band
    summary: Sequence[float | None]  # the typical value, the usual one, and the furthest from that
    strength: float
    trace: Sequence[Any]


def learn(buckets: Sequence[Bucket], context: DetectionContext, state: State) -> None:
    with np.errstate(all="ignore"):
        for field in context.spec.point_fields:
            its = state.part(field.name)
            stored = Column(context, field.name, its.value("first", [0])[0], its.array("values", np.zeros(0)))
            if (column := stored.extended(buckets)) is not stored:
                _search(column, its)


def _search(column: Column, state: State) -> None:
    """A run is final once a point has come after the one that showed it to be over, since the newest may change."""
    spacing, newest = column.spacing, int(np.flatnonzero(np.isfinite(column.values)).max(initial=0))
    searched, unsettled = state.value("searched", {}), state.value("unsettled", [])
    unsettled.clear()
    for metric in METRICS:
        since = searched.get(metric.name, column.first) - column.first
        resume = max(since, newest - spacing.week - spacing.block)  # a flat line may take that long to show
        for run in column.runs(metric, since):
            if run.over_at is not None and run.over_at < newest:
                state.value("found", []).append(_finding(column, metric, run))
                resume = max(resume, run.over_at)
            else:
                unsettled.append(_finding(column, metric, run))
                resume = min(resume, run.first)
        searched[metric.name] = column.first + resume
    dropped = max(min(searched.values()) - column.first - reach_of(spacing), 0) // spacing.block * spacing.block
    state.value("first", [0])[0] = column.first + dropped
    state.put("values", column.values[dropped:].copy())


def _finding(column: Column, metric: Metric, run: Run) -> _Finding:
    (values, band), interval = column.series(metric), column.spacing.interval
    first, expected = run.first, band.expected[run.first]
    its = first + np.flatnonzero(np.isfinite(values[first : run.last + 1]))
    furthest = values[its][np.abs(values[its] - expected).argmax()]
    edge = (band.upper if values[first] > expected else band.lower)[first]
    strength = abs(values[first] - expected) / abs(edge - expected)
    end = run.over_at if run.is_adopted or run.over_at is None else run.last + 1
    shown = np.arange(max(first - 2 * evidence.KEPT_BEFORE, 0), min(first + evidence.KEPT_BEFORE, len(values)))
    shown = shown[np.isfinite(values[shown]) & (shown <= (inf if run.over_at is None else run.over_at))]
    places = np.searchsorted(shown, [first, run.last + 1]).tolist()
    minutes = Timeline(Grain.MINUTE), (column.first + shown) * interval // MINUTE
    trace = evidence.trace(values[shown], places[0], places[1], *minutes, band.lower[shown], band.upper[shown])
    return _Finding(
        metric.name,
        column.model(metric),
        [None if at is None else (column.first + at) * interval for at in (first, run.last, run.shown_at, end)],
        run.is_adopted and end is not None,
        [_known(each[first]) for each in (values, *band)],
        [_known(each) for each in (*_summary(column, metric, its), furthest)],
        float(strength) if 0 < strength < inf else 1,
        list(vars(trace).values()),
    )


def _summary(column: Column, metric: Metric, places: Ints) -> tuple[float, float]:
    """A shift's typical value, or else the run's furthest, with what was expected before the band began to follow."""
    values, band = column.series(metric)
    early = places[: column.spacing.day]
    typical, usual = np.median(values[places]), np.nanmedian(band.expected[early])
    distances = np.nan_to_num(np.abs(values - band.expected)[early])
    if len(places) >= column.spacing.block and abs(typical - usual) >= np.quantile(distances, 0.9) / 2:
        return float(typical), float(usual)
    return float(values[early[distances.argmax()]]), float(band.expected[early[distances.argmax()]])


def _known(value: float) -> float | None:
    return float(value) if isfinite(value) else None


def anomalies(context: DetectionContext, state: State) -> Iterator[Anomaly]:
    """Values that leap also take large steps, which says nothing more."""
    for field in context.spec.point_fields:
        its = state.part(field.name)
        stored = (*its.value("found", []), *its.value("unsettled", []))
        found = [_anomaly(_Finding(*each), field.name, context) for each in stored]
        leaps = list(_day_after_day(each for each in found if each.metric == catalogue.POINT_VALUE.name))
        found = [*leaps, *(each for each in found if each.metric != catalogue.POINT_VALUE.name)]
        for anomaly in sorted(found, key=lambda each: (each.start, each.metric)):
            is_of_steps = anomaly.metric == catalogue.POINT_STEP.name
            if not (is_of_steps and any(each.start <= anomaly.last and anomaly.start <= each.last for each in leaps)):
                yield anomaly


def _day_after_day(anomalies: Iterable[Anomaly]) -> Iterator[Anomaly]:
    """What goes the same way at the same hour as on the day before is one anomaly with that."""
    joined, before = None, None
    for anomaly in anomalies:
        if (
            joined
            and before
            and anomaly.is_high == before.is_high
            and abs(anomaly.start - before.start - _A_DAY) <= _AN_HOUR
        ):
            joined = replace(joined, last=anomaly.last, end=anomaly.end, outcome=anomaly.outcome)
        else:
            yield from filter(None, [joined])
            joined = anomaly
        before = anomaly
    yield from filter(None, [joined])


def _anomaly(finding: _Finding, column: str, context: DetectionContext) -> Anomaly:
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
        deviation=Deviation(finding.strength * has_band, furthest, usual, shown_at=shown_at),
        trace=Trace(*(each if isinstance(each, int) else tuple(each) for each in finding.trace)),  # type: ignore[arg-type]
    )
    return anomaly.ended(end, Outcome.ADOPTED if finding.is_adopted else Outcome.RECOVERED) if end else anomaly
