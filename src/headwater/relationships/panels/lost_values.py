"""An entity that has always had a value goes on having one. Among many, its nulls are too few for a band to show."""

from collections.abc import Iterator

from headwater.measure.selection import Selection
from headwater.metrics.events import VALUE_LOST
from headwater.model.learned_relationships import LearnedRelationship
from headwater.model.phrases import listing
from headwater.profile.sample import Sample
from headwater.relationships.declaration import Counts, Reach, Scope, TableType
from headwater.relationships.panels import episodes
from headwater.relationships.panels.grid import (
    LOOKS_BACK,
    Grid,
    grid_of,
    has_come_each_time,
    is_young,
    over,
    value_in,
    with_few_rows,
    with_previous,
)
from headwater.relationships.panels.movements import movements

_SELDOM = 0.01  # of a measure's rows are null
_MARGIN = 3  # times as many entities as have been losing their values


def _suggest(_: Sample, scope: Scope) -> Iterator[LearnedRelationship]:
    if not (grid := grid_of(scope)) or not grid.entity or grid.settled <= grid.least_past:
        return
    entity = listing(scope.rows.spec.entity)
    for field in grid.measures:
        if sum(each.nulls for each in movements(grid, field).values()) <= _SELDOM * sum(grid.rows.values()):
            statement, terms = f"{field.name} keeps having a value for each {entity}", (grid.least_past,)
            yield LearnedRelationship(
                VALUE_LOST, statement, (field.name,), entity, terms, is_hard=False, quoted=grid.quoted()
            )


def _count(relationship: LearnedRelationship, scope: Scope) -> Counts:
    """Where most entities lose theirs at once, that is left to the band on its nulls."""
    if not (grid := grid_of(scope)):
        return {}
    (field,), past = scope.fields(relationship), int(relationship.terms[0])
    has_nulls = any(each.nulls for each in movements(grid, field).values())
    lost = episodes.episodes(grid, _lost(grid, grid.cells(field), past)) if has_nulls else []
    began = episodes.onsets(lost)
    odd = {p for p, count in began.items() if episodes.ordinary(began, p, _MARGIN) < count <= grid.entities(p) / 2}
    return episodes.counts(grid, [each for each in lost if each.first in odd and not is_young(each.first, past)])


def _lost(grid: Grid, cells: str, past: int) -> str:
    ahead = f"OVER (PARTITION BY k ORDER BY p ROWS BETWEEN CURRENT ROW AND {grid.lasting} FOLLOWING)"
    around = f"""SELECT r.*, COUNT(x) {over(past)} AS seen, AVG(ABS(x)) {over(past)} AS usual,
        {has_come_each_time("x")} AS is_regular, AVG(x * x) {over(past)} AS square,
        COALESCE(MIN(CASE WHEN x IS NOT NULL THEN p END) {ahead} - 1, MAX(p) {ahead}) AS last_p FROM {cells} AS r"""
    item, is_sure, periods = f"({around})", "", grid.scope.rows.spec.periods
    if periods and periods.hold_totals:
        item, is_sure = with_few_rows(item), " AND is_of_few_rows = 0"
    return f"""(SELECT k, p AS first_p, last_p, usual AS was, 0 AS x, usual AS size
        FROM {item} AS r WHERE r.x IS NULL AND seen = {past} AND is_regular = 1 AND usual > 0{is_sure})"""


def _select(relationship: LearnedRelationship, table: Selection) -> str:
    x = value_in(relationship, table)
    return f"{with_previous(x, table)} WHERE {x} IS NULL AND previous_value IS NOT NULL"


KEEPS_A_VALUE = TableType(VALUE_LOST, _suggest, _count, _select, LOOKS_BACK, Reach.EARLIER)
