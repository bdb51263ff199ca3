"""The anomalies among a table's points, from the runs that the state holds."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import inf, isfinite
from typing import Any, NamedTuple

import numpy as np

from headwater.detect import evidence
from headwater.detect.context import DetectionContext
from headwater.detect.points.repeats import joined_day_after_day, without_monthly_habits
from headwater.detect.points.runs import Run
from headwater.detect.points.series import PointSeries
from headwater.detect.state import State
from headwater.detect.windows import nan_quantile
from headwater.metrics import catalogue
from headwater.metrics.metric import Metric
from headwater.model.arrays import Ints
from headwater.model.incidents import Anomaly, Deviation, Outcome, Trace
from headwater.model.timeline import MINUTE, Grain, Timeline


class StoredRun(NamedTuple):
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


def stored_run(column: PointSeries, metric: Metric, run: Run) -> StoredRun:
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
    return StoredRun(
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
        found = [_anomaly(StoredRun(*each), field.name, context) for each in stored]
        leaps = [each for each in found if each.metric == catalogue.POINT_VALUE.name]
        leaps = list(joined_day_after_day(without_monthly_habits(leaps)))
        found = [*leaps, *(each for each in found if each.metric != catalogue.POINT_VALUE.name)]
        for anomaly in sorted(found, key=lambda each: (each.start, each.metric)):
            is_of_steps = anomaly.metric == catalogue.POINT_STEP.name
            if not (is_of_steps and any(each.start <= anomaly.last and anomaly.start <= each.last for each in leaps)):
                yield anomaly


def _anomaly(finding: StoredRun, column: str, context: DetectionContext) -> Anomaly:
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
