"""Relationships that were found to hold in a table, with the rows that break them now."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from headwater.model.incidents import Anomaly, Mark, Marking
from headwater.model.lineage import Node
from headwater.model.phrases import counted
from headwater.model.spec import Segment

EXCEPTIONS = 0.005  # the share of rows that may break most relationships, with nothing wrong


class Blame(StrEnum):
    """Which table is at fault for a broken reference."""

    OWN = "own"
    OTHER = "other"
    PENDING = "pending"  # the other table's rows may only be late


@dataclass(frozen=True)
class Violations:
    """In one bucket. A snapshot has one entry, for all its rows."""

    bucket: int  # for a snapshot: the one that they were first seen in
    rows: int
    known: int  # of those, the ones that are no news, because they were there when it was learned
    seen: datetime  # the scan that first found more than that
    blame: Blame = Blame.OWN
    examples: tuple[str, ...] = ()  # values of the data, such as an entity's name
    key_digest: int | None = None  # of a snapshot's keys that are waited for: a short digest of one
    began: int = 0  # of a panel's entities: those that went wrong in this bucket, and not in an earlier one
    since: int | None = None  # the bucket in which those began to, if it took until this one to show

    @property
    def excess(self) -> int:
        return max(self.rows - self.known, 0)


@dataclass(frozen=True)
class Evidence:
    """What the engine counted when a relationship was adopted."""

    at: datetime
    rows: int  # that could have broken it
    exceptions: int = 0
    usual_share: float = 0  # of a bucket's rows, which may break it with nothing wrong
    lag: int = 0  # the newest buckets, in which it does not hold yet
    lagged_at: datetime | None = None  # the last later scan to see that

    def __str__(self) -> str:
        held = f"all but {self.exceptions:,} of" if self.exceptions else "all"
        but = f", and is not judged in the newest {counted(self.lag, 'period')}" * bool(self.lag)
        return f"held in {held} {counted(self.rows, 'row')} on {self.at.day} {self.at:%B %Y}{but}"


@dataclass(frozen=True)
class LearnedRelationship:
    event: str  # what a break of it is called, which also names its type
    statement: str  # in plain words
    columns: tuple[str, ...]  # a break is put down to the first
    detail: str = ""  # for its event's sentence
    terms: tuple[float, ...] = ()  # the numbers that its type needs, such as signs and a tolerance
    labels: tuple[str, ...] = ()  # the values of a category that those are for, or a column that its type consults
    quoted: tuple[str, ...] = ()  # other columns, whose values its examples give
    other: Node | None = None  # for a reference: the column at its other end
    origin: str = "found in the data"
    is_hard: bool = True  # where a break is material
    tolerance: float = EXCEPTIONS  # the greatest share of exceptions with which it is adopted
    evidence: Evidence | None = None  # None while it is only a candidate
    violations: tuple[Violations, ...] = ()
    sql: str | None = None  # gives the rows that break it
    segment: Segment = ()  # that holds them
    located_in: int = 0  # their number when that was looked for
    is_ignored: bool = False  # by a setting
    unchecked: str | None = None  # what the last count left out, and why
    counted_at: datetime | None = None
    punctual_days: int | None = 0  # for a reference: days on which no key was late, or None once some have been

    @property
    def identity(self) -> tuple[object, ...]:
        return self.event, frozenset(self.columns), self.other

    def is_broken_by(self, anomaly: Anomaly) -> bool:
        return (anomaly.metric, anomaly.column, anomaly.detail) == (self.event, self.columns[0], self.detail)

    def dismissals(self, marks: Iterable[Mark]) -> list[Anomaly]:
        """Its breaks that were marked as false alarms, any of which drops it."""
        return [m.anomaly for m in marks if m.marking is Marking.FALSE_ALARM and self.is_broken_by(m.anomaly)]


@dataclass(frozen=True)
class Relationships:
    """A table's, with what they were last searched for in."""

    learned: tuple[LearnedRelationship, ...] = ()
    searched_rows: int = 0
    searched_fields: int = 0
    references_searched: bool = False
    dated_by: tuple[str, ...] = ()  # the entity and the times of a panel or of versions, as they were then
