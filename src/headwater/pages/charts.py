"""A series with its band, as coordinates. Both run from 0 to 100, with y downward."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import groupby, zip_longest
from math import ceil, floor, log10
from statistics import median
from typing import NamedTuple

from headwater.diagnose.wording import shown
from headwater.metrics import events
from headwater.model.incidents import Anomaly, Incident
from headwater.model.phrases import percent
from headwater.model.pillars import Pillar
from headwater.model.timeline import Timeline
from headwater.results.series import Point, Series

_MARGIN = 0.08  # of the range, above and below it
_MOST_CHARTS = 6
_SUFFIXES = ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"))


class Mark(NamedTuple):
    x: float
    y: float
    text: str


@dataclass(frozen=True)
class Chart:
    line: str
    band: str
    dots: tuple[Mark, ...]  # the anomalous points
    lone: tuple[Mark, ...]  # points with no neighbour to draw a line to
    shaded: tuple[tuple[float, float], ...]  # the left and width of each anomalous stretch
    levels: tuple[Mark, ...]
    dates: tuple[Mark, ...]
    readings: tuple[Mark, ...]


def of_series(series: Series) -> Chart | None:
    return _chart(series.points, series.shown)


def of_anomaly(anomaly: Anomaly) -> Chart | None:
    """As it was judged, even if the data has since been repaired."""
    trace, at = anomaly.trace, Timeline().moment
    cells = enumerate(zip_longest(trace.walls, trace.values, trace.lower, trace.upper))
    points = [Point(at(wall), v, None, low, high, trace.first <= n < trace.end) for n, (wall, v, low, high) in cells]
    return _chart(points, percent if anomaly.pillar is Pillar.SCHEMA else partial(shown, anomaly))


def charted(anomaly: Anomaly) -> str:
    """What an anomaly's trace is of."""
    if anomaly.pillar is Pillar.SCHEMA:
        return "share of rows with a value"
    counted = "runs" if anomaly.pillar is Pillar.JOB else "rows"
    return counted if anomaly.metric in (events.GAP, events.DORMANT) else anomaly.metric.replace("_", " ")


def telling(incident: Incident, most: int = _MOST_CHARTS) -> list[Anomaly]:
    """The anomalies worth a chart: each table's best, and then each further column's."""
    best: dict[tuple[str, str | None], Anomaly] = {}
    for anomaly in (each for each in incident.anomalies if each.trace.values):
        best.setdefault((anomaly.table, anomaly.column), anomaly)
    firsts = {anomaly.table: anomaly for anomaly in reversed(best.values())}
    return sorted(best.values(), key=lambda anomaly: firsts[anomaly.table] is not anomaly)[:most]


def _chart(points: Sequence[Point], show: Callable[[float], str]) -> Chart | None:
    if not (values := [point.value for point in points if point.value is not None]):
        return None
    low, high = _range(values, points)
    times = [point.start.timestamp() for point in points]
    span, half = times[-1] - times[0], 50 / len(points)
    xs = [round(half + (100 - 2 * half) * (at - times[0]) / span, 2) if span else 50 for at in times]

    def y(value: float) -> float:
        return round(min(100, max(0, 100 * (high - value) / (high - low))), 1)

    has_hours = any(point.start.hour for point in points)
    marks = [
        None if point.value is None else Mark(x, y(point.value), _reading(point, point.value, show, has_hours))
        for x, point in zip(xs, points, strict=True)
    ]
    lines = [[mark for mark in run if mark] for known, run in groupby(marks, bool) if known]
    odd = (list(run) for is_odd, run in groupby(range(len(xs)), lambda n: points[n].anomalous) if is_odd)
    return Chart(
        "".join("M" + "L".join(f"{mark.x} {mark.y}" for mark in run) for run in lines),
        "".join(_band(xs, points, y, half)),
        tuple(mark for mark, point in zip(marks, points, strict=True) if mark and point.anomalous),
        tuple(run[0] for run in lines if len(run) == 1),
        tuple((xs[run[0]] - half, xs[run[-1]] - xs[run[0]] + 2 * half) for run in odd),
        tuple({_brief(level, show): Mark(0, y(level), _brief(level, show)) for level in _levels(low, high)}.values()),
        tuple(Mark(xs[n], 0, _date(points[n].start, has_hours)) for n in sorted({0, len(xs) // 2, len(xs) - 1})),
        tuple(filter(None, marks)),
    )


def _range(values: list[float], points: Sequence[Point]) -> tuple[float, float]:
    """It takes in the usual band, not its widest, which would flatten the series."""
    edges = ([p.lower for p in points if p.lower is not None], [p.upper for p in points if p.upper is not None])
    reach = [*values, *(median(edge) for edge in edges if edge)]
    low, high = min(reach), max(reach)
    margin = _MARGIN * (high - low) if high - low > 1e-9 * abs(high) else abs(high) / 10 or 0.01
    return low - margin, high + margin


def _band(xs: list[float], points: Sequence[Point], y: Callable[[float], float], half: float) -> Iterator[str]:
    """A band with one edge runs to the end of the chart."""
    for has_band, group in groupby(zip(xs, points, strict=True), lambda p: (p[1].lower, p[1].upper) != (None, None)):
        if has_band:
            run = list(group)
            run = [(round(run[0][0] - half, 2), run[0][1]), *run, (round(run[-1][0] + half, 2), run[-1][1])]
            top = (f"{x} {0 if point.upper is None else y(point.upper)}" for x, point in run)
            bottom = (f"{x} {100 if point.lower is None else y(point.lower)}" for x, point in reversed(run))
            yield f"M{'L'.join((*top, *bottom))}Z"


def _levels(low: float, high: float) -> list[float]:
    """Two or three round numbers."""
    unit = 10.0 ** floor(log10((high - low) / 3))
    step = next(unit * times for times in (1, 2, 5, 10) if (high - low) / (unit * times) <= 3.2)
    return [step * n for n in range(ceil(low / step), floor(high / step) + 1)]


def _brief(level: float, show: Callable[[float], str]) -> str:
    """Short enough for the margin."""
    size, suffix = next(((size, suffix) for size, suffix in _SUFFIXES if size <= abs(level) < 1e15), (0, ""))
    return f"{level / size:.4g}{suffix}" if size else show(level)


def _date(at: datetime, has_hours: bool) -> str:
    return f"{at.day} {at:%b}{f' {at:%H:%M}' * has_hours}"


def _reading(point: Point, value: float, show: Callable[[float], str], has_hours: bool) -> str:
    edges = (f"{word} {show(edge)}" for word, edge in (("from", point.lower), ("to", point.upper)) if edge is not None)
    band = " ".join(edges)
    return f"{_date(point.start, has_hours)}: {show(value)}{f', band {band}' if band else ''}"
