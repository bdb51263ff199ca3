"""A running total does not fall. Where its source keeps revising it, a fall of the usual size is only a revision."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from math import inf
from typing import NamedTuple

from headwater.measure.selection import Selection
from headwater.metrics.events import TOTAL_FELL, TOTAL_REVISED
from headwater.model.learned_relationships import LearnedRelationship
from headwater.model.phrases import listing
from headwater.model.spec import Field
from headwater.profile.sample import Sample
from headwater.relationships.declaration import Counts, Reach, Scope, TableType
from headwater.relationships.panels import episodes
from headwater.relationships.panels.episodes import Episode
from headwater.relationships.panels.grid import LOOKS_BACK, RECENT, Grid, grid_of, value_in, with_previous
from headwater.relationships.panels.jumps import Limits, jumps, limits_of_a_total
from headwater.relationships.panels.movements import ROUNDING, least_that_matters, movements
from headwater.relationships.panels.running_totals import REVISIONS, is_reset, running_totals

_MARGIN = 3  # times what a period's revisions have been adding up to
_SLIGHT = 0.01  # of the entity's own total: a smaller revision is not worth telling
_FEW = 3  # entities
_SAWTOOTH = 2  # falls that show a single series to be no running total, but one that is purged now and then
_UNDOES = 0.8  # a rise of this share of a fall, just before it, may have been the fault


class _Terms(NamedTuple):
    past: float  # periods before there is a habit to go by
    is_count: float
    is_revised: float
    resets: float


def _suggest(event: str, sample: Sample, scope: Scope) -> Iterator[LearnedRelationship]:
    """A level that has only ever grown may yet shrink, so a fall blocks only where the name agrees."""
    if not (grid := grid_of(scope)):
        return
    for total in running_totals(sample, grid):
        name, entity = total.field.name, scope.rows.spec.entity
        statement = f"{name} {'never falls' if event == TOTAL_FELL else 'is not revised downwards'}"
        statement += f" for any {listing(entity)}" if entity else ""
        if event == TOTAL_FELL:
            statement += ", but for its usual revisions" * total.is_revised + ", until a month begins" * total.resets
        terms = tuple(_Terms(grid.least_past, total.is_count, total.is_revised, total.resets))
        is_hard = event == TOTAL_FELL and total.is_named_so and not total.is_revised
        yield LearnedRelationship(
            event,
            statement,
            (name,),
            listing(entity) if entity else "",
            terms,
            is_hard=is_hard,
            quoted=grid.quoted(total.field),
        )


def _falls(grid: Grid, field: Field) -> list[Episode]:
    """Each is tagged with whether it undoes a rise of its own size, and whether it is slight for its entity."""
    lags = [f"LAG(x, {n}) OVER (PARTITION BY k ORDER BY at_time) AS before{n}" for n in range(1, grid.lasting + 2)]
    values = f"SELECT k, p, at_time, v0 AS x FROM {grid.readings([field])} AS r"
    around = f"SELECT r.*, {', '.join(lags)}, {episodes.next_values(grid, 'at_time')} FROM ({values}) AS r"
    fell = f"SELECT r.*, before1 AS was, before1 - x AS size FROM ({around}) AS r"
    undoes = " OR ".join(f"before{n} - before{n + 1} >= {_UNDOES} * size" for n in range(1, len(lags)))
    item = f"""(SELECT k, was, x, size, p AS first_p, p + FLOOR({episodes.stays(grid, "was")} / {grid.in_a_bucket})
        AS last_p, CASE WHEN {undoes} THEN 1 ELSE 0 END AS undoes, CASE WHEN size < {_SLIGHT} * was THEN 1 ELSE 0 END
        AS slight FROM ({fell}) AS r WHERE size > {ROUNDING} * ABS(was))"""
    return episodes.episodes(grid, item, ("undoes", "slight"))


def _count(relationship: LearnedRelationship, scope: Scope) -> Counts:
    if not (grid := grid_of(scope)):
        return {}
    (field,), terms = scope.fields(relationship), _Terms(*relationship.terms)
    moved = movements(grid, field)
    losses = {place: each.loss for place, each in moved.items() if not is_reset(grid, place, each.falls)}
    least = {place: least_that_matters(grid, moved, place, bool(terms.is_count)) for place in losses}
    by_period = defaultdict[int, list[Episode]](list)
    for each in _falls(grid, field) if any(losses[place] > least[place] for place in losses) else ():
        by_period[each.first].append(each)
    found: dict[str, list[Episode]] = {TOTAL_FELL: [], TOTAL_REVISED: []}
    for place, falls in ((place, its) for place, its in by_period.items() if place in losses):
        if not grid.entity and sum(place - 2 * RECENT <= each < place for each in by_period) >= _SAWTOOTH:
            continue
        usual = episodes.ordinary(losses, place, _MARGIN)
        if terms.is_revised and place < terms.past:  # too soon to tell which stand out
            usual = inf
        elif not terms.is_revised and moved[place].falls > max(REVISIONS * grid.entities(place), _FEW):
            usual = 0  # a fault that goes on is no habit
        if _loss(falls) > max(usual, least[place]):
            falls = _without_repairs(grid, field, limits_of_a_total(terms.past, terms.is_count), falls)
        large = [each for each in falls if each.size > least[place]]
        if _loss(falls) <= max(usual, least[place]):
            # They are one habit for as long as each comes within weeks of the last.
            found[TOTAL_REVISED] += (replace(each, last=place + RECENT) for each in large if not each.tags[1])
        else:  # the usual small ones are no part of it, unless they are most of it
            found[TOTAL_FELL] += large if usual and 2 * _loss(large) > _loss(falls) else falls
    return episodes.counts(grid, found[relationship.event], field)


def _loss(falls: list[Episode]) -> float:
    return sum(each.entities * each.size for each in falls)


def _without_repairs(grid: Grid, field: Field, limits: Limits, falls: list[Episode]) -> list[Episode]:
    """Of one period. Where readings were reported as too high, the fault was the jump, and the fall is its repair."""
    if not any(each.tags[0] for each in falls):
        return falls
    high = [each for each in jumps(grid, field, limits) if each.first <= falls[0].first <= each.last + 1]
    are_all_named, keys = all(each.worst for each in high), {e.key for each in high for e in each.worst}
    return [e for e in falls if not e.tags[0] or (are_all_named and keys.isdisjoint(its.key for its in e.worst))]


def _select(relationship: LearnedRelationship, table: Selection) -> str:
    x = value_in(relationship, table)
    fell = f"{x} < previous_value{episodes.in_its_periods(relationship, table)}"
    return f"{with_previous(x, table)} WHERE {fell} ORDER BY previous_value - {x} DESC"


def _is_revised(relationship: LearnedRelationship) -> bool:
    return bool(_Terms(*relationship.terms).is_revised)


RUNNING_TOTAL, NO_REVISIONS = (
    TableType(event, partial(_suggest, event), _count, _select, LOOKS_BACK, Reach.EARLIER, _is_revised)
    for event in (TOTAL_FELL, TOTAL_REVISED)
)
