"""A number that never falls from one of an entity's rows to the next, but for a reset as a month begins."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from math import inf

from headwater.measure.column_names import word_set
from headwater.measure.selection import Selection
from headwater.metrics.events import TOTAL_FELL
from headwater.model.learned_relationships import LearnedRelationship
from headwater.model.names import words
from headwater.model.phrases import listing
from headwater.model.spec import Field
from headwater.profile.sample import Sample
from headwater.relationships.declaration import Counts, Reach, Scope, TableType
from headwater.relationships.panels.grid import LOOKS_BACK, PAST, Grid, grid_of, in_order, onsets, over, usual_pace

_FEWEST_RISES = 30
_FALLS = 0.02  # for each rise, at most: corrections, or meters that are replaced
_RESET = 0.5  # of the entities
_SPIKE = 3  # times: the fall from such a height, back to where it had been, is a recovery
_ROUNDING = 1e-6
_OF_A_PERIOD = word_set("ytd qtd mtd")
# A level that has only ever grown may yet shrink, so a fall blocks only where the name agrees.
_CUMULATIVE = _OF_A_PERIOD | word_set("cumulative cum running lifetime ltd odometer counter register")


@dataclass(frozen=True)
class Total:
    field: Field
    allowed: float  # entities whose total may fall in one period
    resets: bool


def running_totals(grid: Grid) -> Iterator[Total]:
    if not (measures := grid.measures) or grid.settled < 1:
        return
    values = list(map(grid.value, measures))
    steps = ", ".join(f"{x} - LAG({x}) OVER (PARTITION BY k ORDER BY t) AS d{n}" for n, x in enumerate(values))
    listed = ", ".join(
        f"COUNT(CASE WHEN d{n} {test} {_ROUNDING} * ABS({x}) THEN 1 END)"
        for n, x in enumerate(values)
        for test in (">", "< -")
    )
    item = f"(SELECT r.*, {steps} FROM {grid.keyed(measures)} AS r)"
    found = grid.scope.query(f"SELECT p, {listed} FROM {item} AS r WHERE p < {grid.settled} GROUP BY p")
    for n, field in enumerate(measures):
        rises = sum(its[2 * n] for _, *its in found)
        falls = [its[2 * n + 1] for place, *its in found if not _is_reset(grid, place, its[2 * n + 1])]
        if rises >= _FEWEST_RISES and sum(falls) <= _FALLS * rises:
            resets = len(falls) < len(found) or not _OF_A_PERIOD.isdisjoint(words(field.name))
            yield Total(field, usual_pace(falls), resets)


def _is_reset(grid: Grid, place: int, falls: int) -> bool:
    return _may_reset(grid, place) and falls >= _RESET * grid.entities(place)


def _may_reset(grid: Grid, place: int) -> bool:
    """Whether it is the first period of a month. Where the periods are months, it must be a year's.

    A day to either side will do, since a snapshot may be taken before or after the books are closed.
    """
    before, now = (grid.scope.rows.spec.timeline.start(grid.buckets[each]) for each in (max(place - 1, 0), place))
    if now - before < timedelta(weeks=1):
        before, now = before - timedelta(1), now + timedelta(1)
    return now.year != before.year or (now.month != before.month and (now - before).days < 28)


def _suggest(_: Sample, scope: Scope) -> Iterator[LearnedRelationship]:
    if not (grid := grid_of(scope)):
        return
    for total in running_totals(grid):
        name, entity = total.field.name, scope.rows.spec.entity
        statement = f"{name} never falls" + (f" for any {listing(entity)}" if entity else "")
        statement += f", but for up to {int(total.allowed):,} in one period" * bool(total.allowed)
        statement += ", until a month begins" * total.resets
        is_named = not _CUMULATIVE.isdisjoint(named := words(name)) or named[-2:] == ["to", "date"]
        terms = total.allowed, max(grid.rows.values()), total.resets
        yield LearnedRelationship(
            TOTAL_FELL, statement, (name,), terms=terms, is_hard=is_named, quoted=grid.quoted(total.field)
        )


def _fell(value: str, previous: str) -> str:
    return f"{value} < {previous} - {_ROUNDING} * ABS({previous})"


def _count(relationship: LearnedRelationship, scope: Scope) -> Counts:
    if not (grid := grid_of(scope)):
        return {}
    (field,) = scope.fields(relationship)
    x = grid.value(field)
    past = f"LAG({x}) OVER (PARTITION BY k ORDER BY t, {x}) AS previous, MIN({x}) {over(PAST)} AS lowest"
    is_recovery = f"previous > {_SPIKE} * {x} AND {x} >= lowest AND {x} > 0"
    is_recovery += "".join(f" AND p <> {place}" for place in range(len(grid.buckets)) if _may_reset(grid, place))
    was = f"MAX(CASE WHEN {is_recovery} THEN NULL WHEN {_fell(x, 'previous')} THEN previous END)"
    rows = f"(SELECT r.*, {past} FROM {grid.keyed([field])} AS r)"
    falls = grid.lasting(grid.cells(rows, f"MIN({x}) AS v, {was} AS was, {was} AS mark"), field)
    resets = {place: inf for place, count in onsets(falls).items() if _is_reset(grid, place, count)}
    return grid.counts(falls, grid.at_pace(*relationship.terms[:2]) | resets)


def _select(relationship: LearnedRelationship, table: Selection) -> str:
    (x,) = (table.read(field) for field in table.spec.fields if field.name in relationship.columns)
    rows = f"SELECT r.*, LAG({x}) OVER ({in_order(table)}) AS previous_value FROM ({table.where()}) AS r"
    return f"SELECT * FROM ({rows}) AS r WHERE {x} < previous_value"


RUNNING_TOTAL = TableType(TOTAL_FELL, _suggest, _count, _select, LOOKS_BACK, Reach.EARLIER)
