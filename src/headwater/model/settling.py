"""What is known of how a table's rows change after they arrive: how its columns mature, and what has been restated."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from headwater.model.timeline import Timeline

CHECKSUM = "checksum"  # the statistic that sums up a column's values in a bucket
SIGHTINGS_NEEDED = 3  # scans that must see a column mature, since one or two may have seen a repair
_DAYS, _FEWEST_BUCKETS, _MOST_BUCKETS = 180, 24, 2000


def window(timeline: Timeline) -> int:
    """The buckets of history that show how columns mature. Rows may take two thirds of that to settle."""
    return min(timeline.buckets_in(_DAYS, _FEWEST_BUCKETS), _MOST_BUCKETS)


@dataclass(frozen=True)
class Maturity:
    """A column whose young rows are unlike its settled ones, because they have yet to be filled or to advance."""

    column: str
    age: int  # in buckets, by when it has settled
    since: datetime
    rates: tuple[str, ...] = ()  # the metrics of wrong values, such as the null rate, that move with age
    values: tuple[str, ...] = ()  # those that a category passes through
    growth: int = 0  # 1 if its size grows with age, and -1 if it shrinks
    is_assumed: bool = False  # from its history alone, until it is seen to mature or to stand still
    sightings: int = 0

    @property
    def is_seen(self) -> bool:
        return self.sightings >= SIGHTINGS_NEEDED


Maturing = Mapping[str, tuple[int, Maturity]]  # by column, with the first bucket in which it has yet to settle


@dataclass(frozen=True)
class Edits:
    """The most that a column changed in the ordinary way between two scans, in the week from `at`."""

    column: str
    at: datetime
    days: float  # between those scans
    shares: tuple[float, ...]  # of the rows of each band of ages


@dataclass(frozen=True)
class RestatedPeriod:
    bucket: int  # 0 in a table that is watched as a whole
    rows: int
    changed: float  # of those rows; an estimate, unless the figure is a count
    before: float  # this and the next: the restatement's figure
    now: float


@dataclass(frozen=True)
class Restatement:
    """Between two scans, a column changed in rows that had settled."""

    column: str
    figure: str  # the statistic that shows it best: a count of wrong values, a size, a value's rows, or the checksum
    after: datetime  # the last scan before it
    began: datetime  # the scan that found it
    seen: datetime  # and the last that found more of it
    periods: tuple[RestatedPeriod, ...]  # that are not yet as they were, oldest first
    values: tuple[str, ...] = ()  # a category's old value, and its new one
    is_throughout: bool = False
    is_rename: bool = False
    had_settled: bool = False  # a week of scans had seen no edit to the column at those ages
    lapses: bool = False  # if it is soft, it becomes the new normal as a change in new rows does
    repeats: int = 0  # later scans that found the same periods changed again

    @property
    def buckets(self) -> set[int]:
        return {period.bucket for period in self.periods}


@dataclass(frozen=True)
class Settling:
    since: datetime | None = None  # the first scan that later ones could be compared with
    first_night: datetime | None = None  # and the first to see what a night, with its load, does to the table
    learned_from: int = 0  # buckets, when its history was last searched for columns that mature
    maturities: tuple[Maturity, ...] = ()
    edits: tuple[Edits, ...] = ()
    restatements: tuple[Restatement, ...] = ()

    @property
    def maturing(self) -> dict[str, Maturity]:
        """By column, without those that are only suspected."""
        return {each.column: each for each in self.maturities if each.is_assumed or each.is_seen}

    def suspected(self, at: datetime) -> list[str]:
        """The columns that the scan at this time has found may mature."""
        return [each.column for each in self.maturities if each.since == at and each.column not in self.maturing]

    def knew_a_night(self, at: datetime) -> bool:
        """Whether the scans before then had shown what is ordinary."""
        return self.first_night is not None and self.first_night < at
