"""A model's counts and sums, period by period, beside what its SQL gives or its parent leads one to expect."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

_EXCEPTIONS = 30  # the newest, since every list of tables reads them
_CLOSE = 0.5  # of the least difference that matters


class Standing(StrEnum):
    AGREES = "agrees"
    PENDING = "pending"  # the inputs may have changed since the model was built
    OUTDATED = "outdated"  # the model has kept it as it was, as an incremental one does, while the inputs changed
    EXPLAINED = "explained"  # it differed from the start, or follows from an input's incident
    WRONG = "wrong"
    STALE = "stale"


@dataclass(frozen=True)
class Figure:
    """A period's rows, or its sum of one column."""

    column: str | None = None
    source: str | None = None  # this and the next two: for a ratio to the parent. The parent's column
    ratio: float = 1  # 0 for rows that keep no ratio, where sums do
    tolerance: float = 0  # as a share
    youngest: int | None = None  # the age in buckets from which it is held. None until it has been seen to agree
    oldest: int | None = None  # where older periods did not agree

    def is_held(self, age: int) -> bool:
        return self.youngest is not None and self.youngest <= age and (self.oldest is None or age <= self.oldest)


@dataclass(frozen=True)
class Period:
    """The numbers are in the order of the figures, rows first. A model that is compared whole has one, bucket 0."""

    bucket: int
    stored: tuple[float, ...]
    expected: tuple[float, ...]
    gaps: tuple[float, ...]  # each difference, in units of the least that matters
    is_identical: bool = False  # so are the columns that have no sum
    standing: Standing = Standing.AGREES
    differing: tuple[int, ...] = ()  # the places of the held figures that differ
    since: datetime | None = None  # the scan that first saw them differ
    is_certain: bool = False  # that it is broken: no late load, tie or weekend could be the reason
    expected_at_build: tuple[float, ...] = ()  # at the scan that last found the model rebuilt, if that was otherwise
    usual_movement: tuple[float, ...] = ()  # in what is expected, from scan to scan, of a model that is compared whole

    @property
    def at_build(self) -> tuple[float, ...]:
        return self.expected_at_build or self.expected

    @property
    def is_broken(self) -> bool:
        return self.standing in (Standing.WRONG, Standing.STALE)

    def is_close(self, place: int) -> bool:
        return self.gaps[place] <= _CLOSE

    def difference(self, place: int) -> float:
        return abs(self.stored[place] - self.expected[place])


@dataclass(frozen=True)
class Builds:
    """What scans have seen of a model's schedule."""

    seen: tuple[datetime, ...] = ()  # recent scans that found it rebuilt, one a day
    punctual: int = 0  # builds in a row with no sign of a later load. After such a sign it starts below zero
    longest_wait: float = 0  # in seconds, of a difference for the build that ended it


@dataclass(frozen=True)
class Agreement:
    """Where a model was last seen to be what its SQL gives, so that a fault there is not of its making."""

    at: datetime
    inputs: tuple[str, ...]
    changed: tuple[str, ...]  # those of them that had, most lately
    columns: tuple[str, ...]  # beside its rows
    first: int  # bucket
    exceptions: tuple[int, ...]


@dataclass(frozen=True)
class Reconciliation:
    parent: str | None = None  # None: it is against the model's own SQL
    basis: str = ""  # a digest of how rows fall into periods
    job: str | None = None
    digest: str = ""  # of its SQL, and of the columns that there are to sum
    inputs: tuple[str, ...] = ()  # that its SQL reads
    changed: tuple[str, ...] = ()  # those of them that had, most lately
    is_whole: bool = False  # it is not compared by period
    is_incremental: bool = False  # or, for a ratio, may be
    may_vary: bool = False  # its SQL may give slightly other rows here than it gave in the build
    figures: tuple[Figure, ...] = ()
    checksummed: tuple[str, ...] = ()  # the columns behind `is_identical`
    periods: tuple[Period, ...] = ()  # oldest first
    first: int | None = None  # the oldest bucket that is compared, if there are older ones
    last: int | None = None  # and the newest, if the model has rows in the future
    to_agree_from: int = 0  # the newest bucket at the first comparison
    builds: Builds = Builds()
    compared_at: datetime | None = None
    signal: str | None = None  # of the model and its inputs then, if all have one
    unchecked: str | None = None  # what was left out, and why
    sql: str | None = None  # gives the rows that differ
    is_ignored: bool = False  # by a setting

    @property
    def parent_name(self) -> str | None:
        return self.parent and self.parent.split(".", 2)[-1]

    @property
    def statement(self) -> str:
        return f"keeps its ratio to {self.parent_name}" if self.parent else "matches its SQL"

    @property
    def held(self) -> list[Figure]:
        return [each for each in self.figures if each.youngest is not None]

    @property
    def broken(self) -> list[Period]:
        return [each for each in self.periods if each.is_broken]

    def agreements(self) -> Iterator[Agreement]:
        """Of its rows alone, with its sums, and with its other columns too."""
        if self.parent or self.is_ignored or not (self.compared_at and self.periods):
            return
        sums = tuple(each.column for each in self.figures if each.column)
        for columns, unlike in (
            ((), [each for each in self.periods if not each.is_close(0)]),
            (sums, [each for each in self.periods if max(each.gaps) > _CLOSE]),
            (self.checksummed, [each for each in self.periods if not each.is_identical]),
        ):
            if self.is_whole and unlike:
                continue
            exceptions = tuple(each.bucket for each in unlike[-_EXCEPTIONS:])
            first = exceptions[0] if len(unlike) > _EXCEPTIONS else self.periods[0].bucket
            yield Agreement(self.compared_at, self.inputs, self.changed, columns, first, exceptions)
