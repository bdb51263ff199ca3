"""What a type of relationship supplies: how candidates are found, and how the rows that break one are counted."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from headwater.measure.flagged_rows import selecting_unflagged, unflagged
from headwater.measure.rows import Rows
from headwater.measure.selection import Selection
from headwater.model.incidents import Mark
from headwater.model.learned_relationships import LearnedRelationship
from headwater.model.spec import Field, TableSpec
from headwater.profile.sample import Sample
from headwater.sources.base import Row


@dataclass(frozen=True)
class Count:
    """In one bucket."""

    checked: int  # rows that could have broken it
    failing: int
    examples: tuple[str, ...] = ()
    began: int = 0  # of a panel's entities that are failing, those that were not in the period before
    since: int | None = None  # the bucket in which those began to go wrong, if that only showed in this one


Counts = Mapping[int, Count]  # by bucket. All of a snapshot's rows are in bucket 0


@dataclass(frozen=True)
class Scope:
    """The rows that one scan looks at."""

    rows: Rows
    now: float  # in wall seconds
    buckets: Collection[int] | None = None  # None: all of them
    marks: Sequence[Mark] = ()
    answers: dict[str, list[Row]] = field(default_factory=dict)  # by SQL, for the types that share a query

    def fields(self, relationship: LearnedRelationship) -> list[Field]:
        return list(filter(None, map(self.rows.spec.field, relationship.columns)))

    def item(self, fields: Sequence[Field]) -> str:
        """Rows that are flagged as deleted break nothing."""
        return unflagged(self.rows, fields, self.buckets, self.now)

    def selection(self) -> Selection:
        """The same rows, for a user's own query. A deleted version still has its place among the others."""
        rows = self.rows
        return Selection(rows.relation, rows.spec) if rows.spec.validity else selecting_unflagged(rows)

    def query(self, sql: str) -> list[Row]:
        if sql not in self.answers:
            self.answers[sql] = self.rows.relation.query(sql)
        return self.answers[sql]

    def counts(self, sql: str) -> Counts:
        """From a query that gives each bucket, its rows checked and its rows failing."""
        return {b: Count(int(checked), int(failing or 0)) for b, checked, failing in self.rows.relation.query(sql)}


class Reach(Enum):
    """Which other rows a row is compared with."""

    ANY = auto()  # in a large table, those of nearby periods will do
    EARLIER = auto()  # those of the periods just before, so the rest are never read
    WHOLE = auto()  # all of them, or it is not checked


@dataclass(frozen=True)
class RowType:
    """One that each row keeps or breaks by itself. All of a table's are counted in one query."""

    event: str
    suggest: Callable[[Sample, Scope], Iterable[LearnedRelationship]]
    # What holds of a row that breaks it, given the SQL of its columns' values. It is null where it does not apply.
    fails: Callable[[LearnedRelationship, Sequence[str]], str]
    # What may hold in its place once it is broken, since the business has changed and the data is right.
    amendments: Callable[[LearnedRelationship, TableSpec], Iterable[LearnedRelationship]] = lambda *_: ()


@dataclass(frozen=True)
class TableType:
    """One that compares rows with each other, and so has a query of its own."""

    event: str
    suggest: Callable[[Sample, Scope], Iterable[LearnedRelationship]]
    count: Callable[[LearnedRelationship, Scope], Counts]
    select: Callable[[LearnedRelationship, Selection], str]  # a query for the user, of the rows that break it
    # Buckets before those that changed which a count must also read, where a table is too large to read whole.
    looks_back: int = 0
    reach: Reach = Reach.ANY
    # Whether one is broken so often that its older periods are worth reading, once, as it is adopted.
    has_a_history: Callable[[LearnedRelationship], bool] = lambda _: False
