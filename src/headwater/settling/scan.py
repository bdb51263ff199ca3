"""Measures a table, and compares each bucket with what it held before."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from math import inf
from typing import TYPE_CHECKING

from headwater.measure import table, updates
from headwater.measure.request import TableRequest
from headwater.model.buckets import Bucket, Buckets
from headwater.model.history import History
from headwater.model.plans import Due, Plan
from headwater.model.settling import SIGHTINGS_NEEDED, Maturity, Settling, window
from headwater.model.timeline import DAY
from headwater.sources.base import Relation

if TYPE_CHECKING:
    from headwater.settling.changes import ColumnChanges

_A_NIGHT = timedelta(hours=20)
_GROWTH = 1.5  # times the history that was searched for columns that mature, which may show slower ones
_STILL = timedelta(days=8)  # a column that matures would have changed by then, even in a weekly batch


def measure_due(relation: Relation, plan: Plan, request: TableRequest) -> tuple[History, list[Bucket]]:
    """As `table.measure_due`, with what has been restated and what has been learned of how its columns settle."""
    plan = replace(plan, history=replace(plan.history, settling=_of_rows_still_there(plan)))

    def needs_all(measured: Sequence[Bucket]) -> bool:
        if not (columns := _changes(plan, measured)):
            return False
        from headwater.settling import restatements

        return restatements.needs_all(columns, plan.history, plan.history.buckets.updated(measured), request)

    history, measured = table.measure_due(relation, plan, request, needs_all)
    settling, buckets = history.settling, history.buckets.updated(measured)
    if columns := _changes(plan, measured):
        from headwater.settling import restatements

        settling = restatements.updated(columns, history, buckets, request)
    if settling.restatements and not history.buckets.live and plan.spec.bucket_field:
        from headwater.settling import restatements

        settling = restatements.reloaded(settling, {each.index: each for each in measured})
    if plan.spec.bucket_field and buckets.filled:
        settling = _matured(settling, columns, buckets, plan, request.clock)
    return replace(history, settling=_watched(settling, plan, request.clock)), measured


def due(plan: Plan) -> dict[int, Due]:
    """A bucket is measured once more when a column has settled in it, since it is judged as settled from then on."""
    history, index = plan.history, plan.spec.timeline.index
    ages = () if plan.is_unchanged or history.unmeasured else {each.age for each in history.settling.maturing.values()}
    newest, stored = max(plan.rows, default=0), history.buckets.live
    ripe = (
        i for age in ages for i in stored.keys() & plan.rows if index(stored[i].measured_at) < i + age <= newest + 1
    )
    return {**dict.fromkeys(ripe, Due.VERIFIED), **plan.due}


def _watched(settling: Settling, plan: Plan, clock: datetime) -> Settling:
    since, counts = settling.since or clock, plan.history.table_counts
    was_loaded = plan.spec.kind.is_snapshot or len(counts) > 1 or any(e.rows != plan.row_counts.rows for e in counts)
    first_night = settling.first_night or (clock if was_loaded and clock - since >= _A_NIGHT else None)
    return replace(settling, since=since, first_night=first_night)


def _matured(
    settling: Settling, columns: Sequence["ColumnChanges"], buckets: Buckets, plan: Plan, clock: datetime
) -> Settling:
    spec, known = plan.spec, settling.learned_from
    has_grown = len(buckets.filled) >= _GROWTH * known and known < window(spec.timeline)
    if columns or has_grown:
        from headwater.settling import maturing

        settling = maturing.observed(settling, columns, buckets, spec, clock)
        settling = maturing.learned(settling, buckets, spec, clock) if has_grown else settling
    # Only a table that is being loaded can show that a column stands still.
    loaded = min(clock, spec.timeline.start(buckets.filled[-1] + 1))
    kept = (_doubted(each, loaded) for each in settling.maturities if spec.field(each.column))
    return replace(settling, maturities=tuple(kept))


def _doubted(maturity: Maturity, loaded: datetime) -> Maturity:
    """One that has stood still is only suspected, as a step is at the first scan."""
    is_still = maturity.is_assumed and not maturity.is_seen and loaded - maturity.since > _STILL
    return replace(maturity, is_assumed=False, sightings=SIGHTINGS_NEEDED - 1) if is_still else maturity


def _changes(plan: Plan, measured: Sequence[Bucket]) -> list["ColumnChanges"]:
    """Only a field that is read as it was at the last scan can be compared."""
    spec, old, timeline = plan.spec, plan.history.buckets, plan.spec.timeline
    stored = old.read([max(old, default=0)] if spec.kind.is_snapshot else (bucket.index for bucket in measured))
    earlier = dict(enumerate(stored.values())) if spec.kind.is_snapshot else stored
    both = {new.index: (was, new) for new in measured if (was := earlier.get(new.index)) and was.rows and new.rows}
    if not plan.last_spec or not any(updates.differ(*each) for each in both.values()):
        return []
    from headwater.settling import changes

    def age(bucket: Bucket) -> float:
        seconds = timeline.wall(bucket.measured_at) - timeline.wall_start(bucket.index + 1)
        return inf if spec.kind.is_snapshot else seconds / DAY

    pairs = {index: changes.Pair(was, new, age(was)) for index, (was, new) in sorted(both.items())}
    fields = [each for each in spec.business_fields if each in plan.last_spec.fields and each.name not in spec.closing]
    return list(changes.by_column(pairs, spec, fields))


def _of_rows_still_there(plan: Plan) -> Settling:
    """A table that is empty is being loaded again, perhaps with the same values."""
    settling, field, there = plan.history.settling, plan.spec.field, plan.rows or plan.history.buckets
    kept = (replace(e, periods=tuple(p for p in e.periods if p.bucket in there)) for e in settling.restatements)
    return replace(settling, restatements=tuple(each for each in kept if each.periods and field(each.column)))
