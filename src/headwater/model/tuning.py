"""What a user can say about how a table is judged. None of it is needed."""

from collections.abc import Container
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from enum import StrEnum
from fnmatch import fnmatchcase
from math import inf

from headwater.model.rules import Rule

_LONGEST_WINDOW = 1000


class Sensitivity(StrEnum):
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"

    @property
    def budget(self) -> float:
        """False alarms that a table may raise in 100 days."""
        return {"low": 0.005, "medium": 0.2, "high": 3.0}[self]

    @property
    def smallest_change(self) -> float:
        """As a multiple of each metric's own."""
        return {"low": 1.6, "medium": 1.0, "high": 0.5}[self]


LEARNED = "learned"  # as max_silence: the table's own rhythm, and no fixed limit


class Model(StrEnum):
    SMOOTHING = "smoothing"
    ROLLING_AVERAGE = "rolling_average"
    ROBUST_Z = "robust_z"
    AUTOREGRESSIVE = "autoregressive"
    ENSEMBLE = "ensemble"
    THRESHOLD = "threshold"
    OFF = "off"


@dataclass(frozen=True)
class Monitor:
    """How some series are judged: those of a column, of a metric, of both, or with neither, all."""

    column: str | None = None
    metric: str | None = None
    model: Model | None = None
    window: int | None = None  # buckets that the model remembers
    deviations: float | None = None  # the band's half width, in place of the one that the budget gives
    smallest_change: float | None = None  # a share of rows for a rate, else a share of the expected value
    min: float | None = None
    max: float | None = None

    def __post_init__(self) -> None:
        if self.window is not None and not 2 <= self.window <= _LONGEST_WINDOW:
            raise ValueError(f"window must be from 2 to {_LONGEST_WINDOW} buckets")
        if not all(0 <= each < inf for each in (self.deviations or 0, self.smallest_change or 0)):
            raise ValueError("deviations and smallest_change cannot be negative")
        if self.model is Model.THRESHOLD and self.min is None and self.max is None:
            raise ValueError("a threshold needs a min, a max or both")
        if self.metric is None and (self.min, self.max) != (None, None):
            raise ValueError("a min or max needs a metric")

    def covers(self, column: str | None, metric: str) -> bool:
        in_column = self.column is None or fnmatchcase((column or "").casefold(), self.column.casefold())
        return in_column and fnmatchcase(metric.lower(), (self.metric or "*").lower())


@dataclass(frozen=True)
class Tuning:
    sensitivity: Sensitivity = Sensitivity.MEDIUM
    monitors: tuple[Monitor, ...] = ()  # a later one overrides an earlier
    ready_by: time | None = None
    max_silence: timedelta | None = None  # in place of the learned rhythm
    quiet: tuple[tuple[datetime, datetime], ...] = ()  # half open
    calendar: str | None = None  # the code of the next
    holidays: Container[date] | None = None
    combinations: bool = False
    blocks_on_soft: bool = False  # then a soft change waits for a person too, and does not become the new normal
    rules: tuple[Rule, ...] = ()
    complete_until: datetime | None = None  # a gate has been told that the periods before this are loaded
