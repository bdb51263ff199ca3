"""The entities that each period has. They leave at their usual pace, which for a fixed set is never."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from headwater.measure.selection import Selection
from headwater.metrics.events import MISSING_ENTITIES
from headwater.model.incidents import Marking
from headwater.model.learned_relationships import LearnedRelationship
from headwater.model.phrases import listing
from headwater.profile.sample import Sample
from headwater.relationships.declaration import Counts, Reach, Scope, TableType
from headwater.relationships.panels.grid import LOOKS_BACK, Episode, Grid, grid_of, in_order, onsets, over, usual_pace

_SURE_AFTER = 31  # periods with no departure, a month's end among them, before a set is taken never to lose any
_UNTIL_THEN = 0.02  # of the entities
_BUSY = 8  # a count that is never below this does not reach zero by chance
_STEADY = 3  # nor does a total that is this many deviations above it


def _suggest(sample: Sample, scope: Scope) -> Iterator[LearnedRelationship]:
    if not (grid := grid_of(scope)) or not grid.entity or grid.settled <= (run := grid.least_past):
        return
    assert scope.rows.spec.periods
    names, are_totals = tuple(field.name for field in grid.entity), scope.rows.spec.periods.hold_totals
    activity, is_count = _activity(sample, grid) if are_totals else ((), False)
    draft = LearnedRelationship(MISSING_ENTITIES, "", (*names, *activity), listing(names), (run, is_count))
    began, sizes = onsets(_absences(draft, grid)), list(grid.rows.values())[: grid.settled]
    allowed = usual_pace([began[place] for place in range(run, grid.settled)])
    is_sure = grid.settled - run >= _SURE_AFTER
    if len(set(sizes)) > 1 and not is_sure:
        allowed = max(allowed, 1 + _UNTIL_THEN * sizes[-1])
    but = f", but for up to {int(allowed):,} that leave in one period" if allowed else ""
    statement = f"each period has every {draft.detail} that comes regularly{but}"
    # A mart has no row where nothing happened, as on a holiday.
    is_hard = is_sure and not allowed and not are_totals
    yield replace(
        draft, statement=statement, terms=(*draft.terms, allowed, sizes[-1]), is_hard=is_hard, quoted=grid.quoted()
    )


def _activity(sample: Sample, grid: Grid) -> tuple[tuple[str, ...], bool]:
    """The total that best shows how near an entity is to having no row, and whether it is a count."""
    numbers = ((field.name, sample[field.name].numbers) for field in grid.measures)
    positive = {name: its for name, its in numbers if its is not None and its.size and (its > 0).all()}
    if counts := {name: its.mean() for name, its in positive.items() if not (its % 1).any()}:
        return (min(counts, key=counts.__getitem__),), True
    return tuple(sorted(positive, key=lambda name: -np.log(positive[name]).std())[:1]), False


def _absences(relationship: LearnedRelationship, grid: Grid) -> list[Episode]:
    """Of entities that had been in every one of the periods before."""
    (run, is_count, *_), last = relationship.terms, len(grid.buckets) - 1
    activity = grid.scope.fields(relationship)[len(grid.entity) :]
    cells = grid.cells(grid.keyed(activity), f"AVG({grid.value(activity[0])}) AS v" if activity else "1 AS v")
    recent = over(int(run) - 1, until="CURRENT ROW")
    seen = f"""SELECT r.*, COALESCE(LEAD(p) OVER (PARTITION BY k ORDER BY p) - 1, {last}) AS last_p,
        COUNT(*) {recent} AS seen, MIN(v) {recent} AS lowest, AVG(v) {recent} AS weight,
        AVG(v * v) {recent} AS square FROM {cells} AS r"""
    is_sure = f"weight * weight >= {_STEADY**2} * (square - weight * weight)" + f" OR lowest >= {_BUSY}" * int(is_count)
    left = f"FROM ({seen}) AS r WHERE last_p > p AND seen = {run:.0f} AND ({is_sure})"
    return grid.episodes(f"(SELECT r.*, p + 1 AS since, p + 1 AS first_p {left})")


def _count(relationship: LearnedRelationship, scope: Scope) -> Counts:
    """Those whose absence was marked as expected have left for good."""
    if not (grid := grid_of(scope)):
        return {}
    index, absences = scope.rows.spec.timeline.index, _absences(relationship, grid)
    for mark in (m for m in scope.marks if m.marking is Marking.EXPECTED and relationship.is_broken_by(m.anomaly)):
        last = sum(each <= index(mark.anomaly.last) for each in grid.buckets) - 1
        absences = [replace(each, last=min(each.last, last)) if each.since <= last else each for each in absences]
    return grid.counts(absences, grid.at_pace(*relationship.terms[2:]))


def _select(_: LearnedRelationship, table: Selection) -> str:
    """Each entity's last row before an absence."""
    numbered = (
        f"SELECT r.*, DENSE_RANK() OVER ({in_order(table, by_entity=False)}) AS nth_period FROM ({table.where()}) AS r"
    )
    following = f"COALESCE(LEAD(nth_period) OVER ({in_order(table)}), MAX(nth_period) OVER () + 1)"
    with_next = f"SELECT r.*, {following} - nth_period - 1 AS periods_missed FROM ({numbered}) AS r"
    return f"SELECT * FROM ({with_next}) AS r WHERE periods_missed > 0 ORDER BY nth_period DESC"


PRESENCE = TableType(MISSING_ENTITIES, _suggest, _count, _select, LOOKS_BACK, Reach.EARLIER)
