"""Rules and relationships to accept. A rule has held in every row, and there is reason to think it must."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from headwater.measure.column_names import is_identifier, is_own_identifier
from headwater.measure.domains import UUID
from headwater.model.names import words
from headwater.model.phrases import counted
from headwater.model.relationships import Relationship
from headwater.model.rules import Rule
from headwater.model.spec import Field, Reading, Role
from headwater.privacy import is_private_value
from headwater.profile.correlations import PEARSON
from headwater.profile.findings import ColumnProfile, Inclusion, Suggestion, TableProfile
from headwater.profile.inclusions import LIKELY
from headwater.profile.sample import Sample
from headwater.sources.duckdb_dialect import DUCKDB

_FEWEST_ROWS, _SURE_ROWS = 100, 1000
_MOST_VALUES, _RAREST = 12, 20
_STRONG, _MOST_RELATIONSHIPS = 0.8, 5
_PATTERNS = {"UUID": UUID, "email": "[^@ ]+@[^@ ]+[.][^@ ]+"}
_NEVER_NEGATIVE = {"price", "count", "age", "weight", "distance", "duration", "length", "size", "seconds", "minutes"}


def of_table(profile: TableProfile, sample: Sample, table: str) -> Iterator[Suggestion]:
    if profile.rows < _FEWEST_ROWS:
        return
    fields, time = {field.name: field for field in sample.fields}, sample.rows.spec.time_column
    first, last = (profile.column(time).min, profile.column(time).max) if time else (None, None)
    span = (
        f" from {first:%Y-%m-%d} to {last:%Y-%m-%d}"
        if isinstance(first, datetime) and isinstance(last, datetime)
        else ""
    )
    held = f"in all {counted(profile.rows, 'row')}{span}"
    has_gaps = any(c.nulls for c in profile.columns if c.role is Role.MEASURE)  # then any reading may go missing
    optional = (Role.TEXT, Role.MEASURE) if has_gaps else (Role.TEXT,)
    needed = [c for c in profile.columns if c.role not in optional and not fields[c.name].path]
    filled = [c.name for c in needed if not c.nulls and (c.role in (Role.KEY, Role.TIME) or profile.rows >= _SURE_ROWS)]
    if filled:
        yield Suggestion(Rule(not_null=tuple(filled)), f"filled {held}")
    if key := _key(profile, fields, table):
        yield Suggestion(Rule(unique=key), f"unique {held}")
    for column in profile.columns:
        yield from _of_column(column, fields[column.name], sample, held)
    for each in profile.orderings:
        are_times = all(_is_spelt_time(fields[name]) for name in (each.lesser, each.greater))
        if are_times and not each.violations and each.rows >= _FEWEST_ROWS:
            check = f"{DUCKDB.identifier(each.greater)} >= {DUCKDB.identifier(each.lesser)}"
            yield Suggestion(Rule(check=check), f"true in all {counted(each.rows, 'row')} with both{span}")
    yield from _relationships(profile, fields)


def of_inclusions(inclusions: Sequence[Inclusion]) -> Iterator[tuple[str, Suggestion]]:
    """A key that has always matched is a rule, and one that mostly does is a relationship."""
    seen = set()
    for each in (each for each in inclusions if "." not in each.parent_column):  # table.column could not name it
        if each.score >= LIKELY and each.orphans is not None and (each.table, each.column) not in seen:
            seen.add((each.table, each.column))
            parent = f"{each.parent_table}.{each.parent_column}"
            if each.orphans:
                evidence = f"{counted(each.orphans, 'orphan')} in {counted(each.rows, 'row')}"
                yield each.table, Suggestion(Relationship(each.column, references=parent), evidence)
            else:
                evidence = f"no orphan in {counted(each.rows, 'row')}"
                yield each.table, Suggestion(Rule(column=each.column, references=parent), evidence)


def _key(profile: TableProfile, fields: dict[str, Field], table: str) -> tuple[str, ...] | None:
    """Only one that is meant to be: times, amounts and names are unique by chance."""
    for key in profile.keys:
        if len(key) == 1 and (
            is_own_identifier(key[0], table)
            or (profile.column(key[0]).role is Role.KEY and is_identifier(key[0]) and profile.rows >= _SURE_ROWS)
        ):
            return key
    for key in (each for each in profile.keys if len(each) > 1 and profile.rows >= _SURE_ROWS):
        repeat = all(profile.column(name).distinct <= profile.rows / 2 for name in key)
        if repeat and all(is_identifier(n) or fields[n].role in (Role.CATEGORY, Role.TIME) for n in key):
            return key
    return None


def _of_column(column: ColumnProfile, field: Field, sample: Sample, held: str) -> Iterator[Suggestion]:
    is_amount = column.role is Role.MEASURE and not _NEVER_NEGATIVE.isdisjoint(words(column.name)[-1:])
    if is_amount and isinstance(column.min, float) and column.min >= 0 and not column.unreadable:
        yield Suggestion(Rule(column=column.name, min=0), f"not negative {held}")
    if field.reading is not Reading.TEXT:
        return
    if pattern := _PATTERNS.get(column.domain or ""):
        wrong = sample.sql(
            "COUNT(CASE WHEN NOT MATCHES(:x, :p) THEN 1 END)", field, p=sample.dialect.literal(f"^({pattern})$")
        )
        if not sample.aggregates([field], [wrong])[0]:
            yield Suggestion(Rule(column=column.name, pattern=pattern), f"a well-formed {column.domain} {held}")
    elif column.role is Role.CATEGORY and not field.private and 1 < column.distinct <= _MOST_VALUES:
        yield from _settled_values(field, sample)


def _settled_values(field: Field, sample: Sample) -> Iterator[Suggestion]:
    """A list that has a rare value, or that grew in the latter three quarters of history, will grow again."""
    x = sample.rows.symbols(field)["x"]
    found = sample.query(
        f"SELECT {x}, COUNT(*), MIN(t), MAX(t) FROM {sample.item([field])} AS r WHERE {x} IS NOT NULL GROUP BY {x}"
    )
    firsts, last = [row[2] for row in found if row[2] is not None], max((row[3] or 0 for row in found), default=0)
    is_growing = bool(firsts) and max(firsts) > min(firsts) + (last - min(firsts)) / 4
    rarest, values = min(row[1] for row in found), tuple(sorted(row[0] for row in found))
    if rarest >= _RAREST and not is_growing and not any(map(is_private_value, values)):
        evidence = f"the rarest is in {counted(rarest, 'row')}{', and none is new' * bool(firsts)}"
        yield Suggestion(Rule(column=field.name, values=values), evidence)


def _relationships(profile: TableProfile, fields: dict[str, Field]) -> Iterator[Suggestion]:
    relationships = [
        each
        for each in (*profile.dependencies, *profile.approximate_dependencies)
        if each.is_telling and len(each.determinant) == 1 and profile.column(each.column).distinct > 1
        if fields[each.determinant[0]].role is not Role.MEASURE  # two amounts are equal by chance
        if all(fields[n].role not in (Role.CALENDAR, Role.TIME, Role.OTHER) for n in (each.column, *each.determinant))
    ]
    for each in relationships[: 2 * _MOST_RELATIONSHIPS]:
        broken = f"broken by {each.violations:,} of {profile.rows:,} rows" if each.violations else "no row breaks it"
        yield Suggestion(Relationship(each.column, follows_from=each.determinant), broken)
    strong = [each for each in profile.correlations if each.measure == PEARSON and abs(each.value) >= _STRONG]
    for pair in strong[:_MOST_RELATIONSHIPS]:
        yield Suggestion(
            Relationship(pair.columns[0], correlates_with=pair.columns[1]), f"their correlation is {pair.value:.2f}"
        )


def _is_spelt_time(field: Field) -> bool:
    """A check compares epoch numbers as the numbers that they are."""
    return field.reading in (Reading.TIME, Reading.DAY_FIRST, Reading.MONTH_FIRST)
