"""Keeps a table's restatements up to date: it follows those that stand until they are undone, and adds new ones."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from headwater.detect.restatements import is_count, is_hard, is_of_wrong_values
from headwater.measure import checksums
from headwater.measure.request import TableRequest
from headwater.model.buckets import Bucket, Buckets
from headwater.model.history import History
from headwater.model.incidents import UNREPAIRED, Outcome
from headwater.model.settling import CHECKSUM, RestatedPeriod, Restatement, Settling
from headwater.settling import habits
from headwater.settling.changes import ColumnChanges
from headwater.settling.search import Search

_LEFT = 0.2  # of a change of size, or of the rows that a checksum tells of: with less left, it has been undone
_ROWS_LEFT = 0.05  # and of the rows that were counted
_STILL_OFF = 0.1  # of a size: with so much left it has not, however great the change was
_HABIT = 2  # times that the same periods change again, by when that is the column's way


def needs_all(columns: Sequence[ColumnChanges], history: History, buckets: Buckets, request: TableRequest) -> bool:
    """Whether what was measured has changed so that the other buckets may have too."""
    for column in columns:
        _, repaired = _followed(column, history)
        spared = _faulty(column, history, request)
        if repaired or Search(column, history, buckets, spared, request.clock).is_suspect():
            return True
    return False


def updated(columns: Sequence[ColumnChanges], history: History, buckets: Buckets, request: TableRequest) -> Settling:
    """`buckets` are the table's as they are now."""
    changed, edits = {column.name for column in columns}, list(habits.remembered(history))
    kept = [each for each in history.settling.restatements if each.column not in changed]
    for column in columns:
        standing, repaired = _followed(column, history)
        odd = repaired | _faulty(column, history, request)
        for found in Search(column, history, buckets, set(odd), request.clock).restatements():
            standing = _with(standing, found)
        new = (each.buckets for each in standing if each.seen == request.clock)
        edits = habits.with_edits(edits, column, odd.union(*new), request.clock)
        kept += standing
    return replace(history.settling, edits=tuple(edits), restatements=tuple(kept))


def reloaded(settling: Settling, buckets: Mapping[int, Bucket]) -> Settling:
    """Without the periods that have come back as they once were, in a table that a scan had found empty."""

    def stands(each: Restatement, period: RestatedPeriod) -> bool:
        if not (bucket := buckets.get(period.bucket)):
            return True
        counts = bucket.values.get(each.column, {})
        now = counts.get(each.values[1], 0) if each.values else bucket.figure(each.column, each.figure)
        return not abs(now - period.before) < abs(now - period.now)

    kept = (replace(e, periods=tuple(p for p in e.periods if stands(e, p))) for e in settling.restatements)
    return replace(settling, restatements=tuple(each for each in kept if each.periods))


def _faulty(column: ColumnChanges, history: History, request: TableRequest) -> set[int]:
    """The buckets in which this column, or the rows, have some other anomaly that a change may be the repair of."""
    assert history.spec
    index, found = history.spec.timeline.index, set[int]()
    for each in request.known:
        is_its = column.name in (each.column, *each.extent.columns) or not (each.column or each.extent.columns)
        if not is_its or each.deviation.is_restatement or each.deviation.drift:
            continue
        if history.spec.kind.is_snapshot:
            found |= set() if each.end else {0}
        elif each.outcome in (*UNREPAIRED, Outcome.ADOPTED):
            span = range(index(each.start), index(each.last) + 1)
            found.update(map(index, each.extent.periods) if each.extent.periods else span)
    return found


def _followed(column: ColumnChanges, history: History) -> tuple[list[Restatement], set[int]]:
    """The column's restatements that still stand, and the buckets that have gone some way back."""
    standing, repaired = [], set[int]()
    for each in (each for each in history.settling.restatements if each.column == column.name):
        moved = [_moved(period, each, column) for period in each.periods]
        both = list(zip(each.periods, moved, strict=True))
        if _is_undone(each, each.periods, moved):
            repaired |= each.buckets
            continue
        repaired |= {old.bucket for old, new in both if _left(each, [old], [new]) < 1 - _LEFT}
        if left := tuple(new for old, new in both if not _is_undone(each, [old], [new])):
            standing.append(replace(each, periods=left))
    return standing, repaired


def _moved(period: RestatedPeriod, restatement: Restatement, column: ColumnChanges) -> RestatedPeriod:
    """Only edits move it. What the rows that came or went have done to its figure is left out."""
    pair, change, name = column.pairs.get(period.bucket), column.changes.get(period.bucket), column.name
    if not pair or not change:
        return period
    stat = next((each.stat for each in column.metrics if each.name == restatement.figure), restatement.figure)
    step = change.moves.get(restatement.values[1], 0) if restatement.values else pair.step(name, stat)
    if is_count(restatement):
        now = period.now + min(step, max(step - max(pair.added, 0), 0))
        return replace(period, now=now, changed=now - period.before)
    is_resized = restatement.figure != CHECKSUM and 2 * abs(step) >= abs(period.now - period.before)
    if change.weight < _LEFT * min(period.changed, period.rows) and not is_resized:
        return period
    if restatement.figure != CHECKSUM:
        was = pair.before.figure(name, restatement.figure)
        return replace(period, now=period.now * (1 + step / was) if step and was else period.now + step)
    scale = max(pair.rows / pair.after.figure(name, "sampled"), 1) if pair.after.stat(name, "sampled") else 1
    return replace(
        period, now=period.now + step, changed=scale * checksums.rows_behind(period.now + step - period.before)
    )


def _left(restatement: Restatement, old: Collection[RestatedPeriod], new: Collection[RestatedPeriod]) -> float:
    """The share of the damage in these periods that is still there."""
    if is_count(restatement) or restatement.figure == CHECKSUM:
        was, now = (sum(each.changed for each in periods) for periods in (old, new))
    else:
        was, now = (abs(sum((each.now - each.before) * each.rows for each in periods)) for periods in (old, new))
    return now / was if was > 0 else 1


def _is_undone(restatement: Restatement, old: Collection[RestatedPeriod], new: Collection[RestatedPeriod]) -> bool:
    """Several periods together are, where less is left than would be let pass in one."""
    most = _ROWS_LEFT if is_count(restatement) else _LEFT
    if not is_count(restatement) and restatement.figure != CHECKSUM:
        off, size = (sum(abs(e.before - way * e.now) * e.rows for e in new) for way in (1, 0))
        if off > _STILL_OFF * size > 0:
            return False
    return _left(restatement, old, new) <= most / len(old)


def _with(standing: Sequence[Restatement], found: Restatement) -> list[Restatement]:
    """One that adjoins another of its sort is more of that. Soft ones that keep coming back are a habit."""
    again = [each for each in standing if each.buckets & found.buckets and _may_be_a_habit(each)]
    repeats = max((each.repeats + 1 for each in again if found.seen - each.seen <= habits.REMEMBERED), default=0)
    if repeats >= _HABIT and _may_be_a_habit(found):
        return [each for each in standing if each not in again]
    first, last = found.periods[0].bucket - 1, found.periods[-1].bucket + 1
    alike = (each for each in standing if (each.figure, each.values) == (found.figure, found.values))
    if not (same := next((e for e in alike if e.periods[0].bucket <= last and first <= e.periods[-1].bucket), None)):
        return [*standing, replace(found, repeats=repeats)]
    periods = {each.bucket: each for each in (*found.periods, *same.periods)}
    merged = replace(same, seen=found.seen, periods=tuple(periods[i] for i in sorted(periods)), repeats=repeats)
    return [merged if each is same else each for each in standing]


def _may_be_a_habit(restatement: Restatement) -> bool:
    return not (restatement.is_rename or is_of_wrong_values(restatement) or is_hard(restatement))
