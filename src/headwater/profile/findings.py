"""What a profile holds. A share is from 0 to 1, and a count of rows is of the whole table."""

from dataclasses import dataclass
from datetime import datetime

from headwater.model.relationships import Relationship
from headwater.model.rules import Rule
from headwater.model.spec import Role

Value = float | datetime


@dataclass(frozen=True)
class ColumnProfile:
    name: str
    type: str
    true_type: str  # what its values are, however they are stored
    role: Role
    private: bool  # then nothing below says what its values are
    nulls: int
    unreadable: int  # values that are not of its true type
    distinct: int
    is_distinct_exact: bool
    domain: str | None = None
    min: Value | None = None
    max: Value | None = None
    mean: float | None = None
    stddev: float | None = None
    # The rest are of the sample.
    quantiles: tuple[tuple[float, Value], ...] = ()
    histogram: tuple[tuple[Value, Value, float], ...] = ()  # (from, to, share)
    values: tuple[tuple[str, float], ...] = ()
    patterns: tuple[tuple[str, float], ...] = ()


@dataclass(frozen=True)
class Dependency:
    determinant: tuple[str, ...]
    column: str
    violations: int = 0  # the fewest rows that would have to go for it to be exact
    is_telling: bool = True  # false where its determinant hardly ever repeats, so that it could not but hold


@dataclass(frozen=True)
class Correlation:
    columns: tuple[str, str]
    measure: str
    value: float


@dataclass(frozen=True)
class Association:
    """Values go with their columns, and None is null."""

    when: tuple[tuple[str, str | None], ...]
    then: tuple[str, str | None]
    rows: int  # where `when` holds
    confidence: float
    lift: float


@dataclass(frozen=True)
class Ordering:
    lesser: str
    greater: str
    rows: int  # with both
    violations: int


@dataclass(frozen=True)
class Cluster:
    share: float
    medians: tuple[tuple[str, float], ...]  # of the columns that set the clusters apart


@dataclass(frozen=True)
class Outlier:
    key: tuple[str, str] | None
    values: tuple[tuple[str, float], ...]  # those that are furthest from its neighbours'
    distance: float  # to them, as a multiple of what only one row in a hundred exceeds


@dataclass(frozen=True)
class Inclusion:
    table: str
    column: str
    parent_table: str
    parent_column: str
    score: float  # how much it looks like a foreign key
    rows: int  # that are not null
    orphans: int | None  # None: it could not be counted


@dataclass(frozen=True)
class Suggestion:
    what: Rule | Relationship
    evidence: str


@dataclass(frozen=True)
class TableProfile:
    name: str
    rows: int
    sampled_rows: int
    columns: tuple[ColumnProfile, ...]
    keys: tuple[tuple[str, ...], ...] = ()
    dependencies: tuple[Dependency, ...] = ()
    approximate_dependencies: tuple[Dependency, ...] = ()
    correlations: tuple[Correlation, ...] = ()
    associations: tuple[Association, ...] = ()
    orderings: tuple[Ordering, ...] = ()
    clusters: tuple[Cluster, ...] = ()
    outliers: tuple[Outlier, ...] = ()
    unsearched: tuple[str, ...] = ()
    suggestions: tuple[Suggestion, ...] = ()
    notes: tuple[str, ...] = ()  # what was left out or assumed

    def column(self, name: str) -> ColumnProfile:
        return next(each for each in self.columns if each.name == name)
