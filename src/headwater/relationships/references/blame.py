"""A broken reference is the fault of the table that changed: its own values went wrong, or the other lacks rows."""

from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise

from headwater.detect.relationships import Break, breaks, is_hard, is_of_old_rows
from headwater.metrics.events import ORPHANS
from headwater.model.history import History
from headwater.model.learned_relationships import Blame, LearnedRelationship, Violations
from headwater.relationships.references.join import Join, Orphans

_LATE = timedelta(hours=20)  # keys that are missing for less may be waiting for a nightly load
_PUNCTUAL_DAYS = 5  # on which no key was late, after which none is waited for
_SAME_TIME = timedelta(hours=1.5)
_PLACEHOLDERS = 2  # distinct values: so few in many rows stand for "unknown", or are a new code
_USUAL_BUCKETS = 14


def blamed(before: LearnedRelationship, now: LearnedRelationship, join: Join) -> LearnedRelationship:
    """With each new violation put down to one of the tables, or left pending. A decision stands while it lasts."""
    own, other = join.own.history, join.other.history
    assert own.spec
    clock, is_snapshot = own.last_scan, own.spec.kind.is_snapshot
    now = _waited_for(before, now, join) if is_snapshot else now
    earlier = {(each.bucket, each.seen): each.blame for each in before.violations if each.excess}
    is_punctual = Blame.PENDING not in earlier.values() and _is_punctual(before, clock)
    decided = {each: earlier.get((each.bucket, each.seen), Blame.PENDING) for each in now.violations if each.excess}
    for found in breaks(now, now.violations, own):
        if undecided := [each for each in found if decided[each] is Blame.PENDING]:
            blame = next((decided[each] for each in reversed(found) if each not in undecided), None)
            blame = blame or _culprit(
                now, found, own, other, join.orphans(None if is_snapshot else [e.bucket for e in found])
            )
            waits = blame is Blame.OTHER and not (_has_lost_rows(other, found) or is_punctual)
            for each in undecided:
                is_old = not is_snapshot and is_of_old_rows(now, [each], own)
                decided[each] = Blame.PENDING if waits and not is_old and clock - each.seen < _LATE else blame
    violations = tuple(replace(each, blame=decided.get(each, Blame.OWN)) for each in now.violations)
    return replace(now, violations=violations, punctual_days=_punctual_days(before, now, own))


def _waited_for(before: LearnedRelationship, now: LearnedRelationship, join: Join) -> LearnedRelationship:
    """A snapshot's count does not show whether the same keys are missing. If they have come, the wait begins anew."""
    own, was = join.own.history, next((each for each in before.violations if each.excess), None)
    if not breaks(now, now.violations, own) or (was and was.blame is not Blame.PENDING):
        return now
    assert own.spec
    (violations,), (key_digest, is_still_missing) = (
        now.violations,
        join.missing_key_digest(was.key_digest if was else None),
    )
    if was and is_still_missing:
        return now
    index = own.spec.timeline.index(own.last_scan)
    return replace(now, violations=(replace(violations, bucket=index, seen=own.last_scan, key_digest=key_digest),))


def _culprit(reference: LearnedRelationship, found: Break, own: History, other: History, orphans: Orphans) -> Blame:
    assert own.spec
    if _has_lost_rows(other, found) and 2 * orphans.unlike < orphans.rows:
        return Blame.OTHER
    is_old = not own.spec.kind.is_snapshot and is_of_old_rows(reference, found, own)
    if is_old and 2 * sum(own.buckets[each.bucket].changed_at >= each.seen for each in found) <= len(found):
        return Blame.OTHER  # these rows are as they were when they had a match
    if is_old or 2 * orphans.unlike >= orphans.rows or orphans.distinct <= min(_PLACEHOLDERS, orphans.rows / 3):
        return Blame.OWN
    if (usual := _usual_gain(other, found)) == 0:  # nothing new was to be expected there
        return Blame.OWN
    if 2 * orphans.inside >= orphans.rows or usual is None:  # holes in its numbering
        return Blame.OTHER
    is_short = usual - _gain(other, found) >= orphans.distinct / 2
    return Blame.OTHER if is_short or _has_kept_its_children(other, own) else Blame.OWN


def _count_before(history: History, found: Break) -> int:
    """The place of its last count before the break showed."""
    seen = min(each.seen for each in found)
    return max((place for place, each in enumerate(history.table_counts) if each.at < seen), default=0)


def _gain(history: History, found: Break) -> int:
    return history.table_counts[-1].rows - history.table_counts[_count_before(history, found)].rows


def _has_lost_rows(history: History, found: Break) -> bool:
    seen = min(each.seen for each in found)
    shrunk = (each for each in history.buckets.values() if each.earlier and not each.expired)
    lost = sum(max(each.earlier[-1][1] - each.rows, 0) for each in shrunk if each.earlier[-1][0] >= seen)
    return _gain(history, found) < 0 or (lost > 2 and not (history.spec and history.spec.kind.is_snapshot))


def _usual_gain(history: History, found: Break) -> float | None:
    """The rows that it would usually have gained since the break began, if that is known."""
    assert history.spec
    seen, timeline = min(each.seen for each in found), history.spec.timeline
    buckets = 1 + (history.last_scan - seen) / timeline.grain.duration
    if history.spec.bucket_field:
        recent = range(timeline.index(seen) - _USUAL_BUCKETS - 1, timeline.index(seen) - 1)
        return buckets * sum(history.buckets[i].rows for i in recent if i in history.buckets) / _USUAL_BUCKETS
    counts = history.table_counts[: _count_before(history, found) + 1][-_USUAL_BUCKETS:]
    watched = (seen - counts[0].at) / timeline.grain.duration - 1
    return None if watched < 0.5 else buckets * sum(max(b.rows - a.rows, 0) for a, b in pairwise(counts)) / watched


def _has_kept_its_children(other: History, own: History) -> bool:
    """Had the values been mangled, the rows that they used to refer to would now have no children."""
    back = (each for each in other.relationships.learned if each.event == ORPHANS and each.other)
    return any(e.other and e.other.table == str(own.ref) and not breaks(e, e.violations, other) for e in back)


def _is_punctual(reference: LearnedRelationship, clock: datetime) -> bool:
    """That is known only for the time of day at which it has been counted. Another may fall between two loads."""
    apart = (clock - (reference.counted_at or clock) + _SAME_TIME) % timedelta(1)
    return (reference.punctual_days or 0) >= _PUNCTUAL_DAYS and apart <= 2 * _SAME_TIME


def _punctual_days(before: LearnedRelationship, now: LearnedRelationship, own: History) -> int | None:
    still = {each.bucket for each in now.violations if each.excess}
    waiting = [each for each in before.violations if each.blame is Blame.PENDING]
    if before.punctual_days is None or any(e.bucket not in still for its in breaks(before, waiting, own) for e in its):
        return None
    is_new_day = before.counted_at is not None and before.counted_at.date() < own.last_scan.date()
    return before.punctual_days + (is_new_day and not breaks(now, now.violations, own))


def missing_keys(
    other_end: LearnedRelationship, reference: LearnedRelationship, own: History, other: History, after: datetime
) -> LearnedRelationship:
    """The other table's share of the blame. `after` is the scan before this one."""
    assert other.spec
    its = [each for each in reference.violations if each.blame is Blame.OTHER and not reference.is_ignored]
    if not (found := breaks(reference, its, own)):
        return replace(other_end, violations=())
    seen = min(each.seen for run in found for each in run)
    # Rows go missing before the scan that sees it, but a snapshot is dated by its scan.
    began = seen if other.spec.kind.is_snapshot else min(after, seen - min(other.last_scan - after, timedelta(1)))
    first = next(iter(other_end.violations), Violations(other.spec.timeline.index(began), 0, 0, seen))
    return replace(
        other_end,
        is_hard=any(is_hard(reference, run, own) for run in found),
        violations=(replace(first, rows=sum(each.excess for run in found for each in run)),),
    )
