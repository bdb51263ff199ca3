"""Rows that outlive those they refer to, in a table that keeps a rolling window, break nothing."""

from dataclasses import replace

from headwater.model.history import History
from headwater.model.learned_relationships import LearnedRelationship

_LEFT = 0.75  # of the rows of the expired buckets, at most
_OLD_END = 0.25  # of the window: a row may come well after the one that it refers to


def without_expired(reference: LearnedRelationship, own: History, other: History) -> LearnedRelationship:
    """With no time of their own, such rows cannot be told from others, so all are taken for them."""
    assert own.spec and other.spec
    if not _keeps_a_window(other):
        return reference
    oldest = other.spec.timeline.start(min(other.buckets.live))
    edge = own.spec.timeline.index(oldest + _OLD_END * (other.last_scan - oldest))
    is_undated = own.spec.kind.is_snapshot
    violations = (replace(e, known=e.rows) if is_undated or e.bucket < edge else e for e in reference.violations)
    note = f"{other.ref.name} drops its oldest rows, and this table has no time to tell by" if is_undated else None
    return replace(reference, violations=tuple(violations), unchecked=note or reference.unchecked)


def _keeps_a_window(history: History) -> bool:
    """Its oldest bucket also expires when a few rows are lost from all of them."""
    assert history.spec
    count, live = history.table_counts[-1], sum(each.rows for each in history.buckets.live.values())
    expired = sum(each.rows for each in history.buckets.values() if each.expired)
    left = count.rows - count.undated - count.future - live
    return bool(live and expired) and left <= _LEFT * expired and not history.spec.kind.is_dated_by_write
