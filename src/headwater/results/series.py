"""Series with their bands."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from headwater.metrics import catalogue
from headwater.model.phrases import conditions, number, percent
from headwater.model.spec import Segment
from headwater.model.timeline import iso
from headwater.results.base import Cells, Listing, Records
from headwater.results.sparkline import sparkline

TREND_POINTS = 30


class Point(NamedTuple):
    start: datetime
    value: float | None
    expected: float | None  # None, as are the next two, while there is too little history
    lower: float | None
    upper: float | None
    anomalous: bool


@dataclass(frozen=True)
class Series:
    column: str | None
    metric: str
    detail: str | None  # the category's value for `share`, and the hours for `hour_share`
    segment: Segment
    is_share: bool
    model: str | None  # what its latest band came from
    points: tuple[Point, ...]

    @property
    def name(self) -> str:
        return f"{self.metric} {self.detail}" if self.detail is not None else self.metric

    @property
    def subject(self) -> str:
        return f"{self.column or 'the table'}{f' where {conditions(self.segment)}' if self.segment else ''}"

    def shown(self, value: float | None) -> str:
        show: Callable[[float], str] = percent if self.is_share else number
        return "" if value is None else show(value)

    def band(self, point: Point) -> str:
        if point.lower is None and point.upper is None:
            return "learning" if point.value or self.metric != catalogue.ROW_COUNT.name else ""
        low, high = self.shown(point.lower), self.shown(point.upper)
        return f"{low} to {high}" if low and high else f"at least {low}" if low else f"at most {high}"


class Metrics(Listing[Series]):
    arrow_schema = (
        "column, metric, detail, segment, start time, "
        "value double, expected double, lower double, upper double, anomalous bool"
    )

    def __init__(self, table: str, series: list[Series], total: int | None = None) -> None:
        super().__init__(series, total)
        self.table = table

    def to_dict(self) -> dict[str, Any]:
        starts = {point.start: iso(point.start) for series in self for point in series.points}
        return {
            "table": self.table,
            "series": [
                {
                    "column": series.column,
                    "metric": series.metric,
                    "detail": series.detail,
                    "segment": dict(series.segment) or None,
                    "model": series.model,
                }
                | {"points": [point._asdict() | {"start": starts[point.start]} for point in series.points]}
                for series in self
            ],
        }

    def records(self) -> Records:
        return [
            vars(series) | {"segment": conditions(series.segment) or None} | point._asdict()
            for series in self
            for point in series.points
        ]

    def caption(self) -> str:
        return f"{self.table}: {len(self):,} series"

    def cells(self) -> Cells:
        return [
            {
                "column": series.subject,
                "metric": series.name,
                "trend": sparkline([point.value for point in series.points[-TREND_POINTS:]]),
                "latest": series.shown(series.points[-1].value),
                "band": series.band(series.points[-1]),
            }
            for series in self
        ]
