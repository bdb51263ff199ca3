"""Rows that outlive those they refer to, in a table that keeps a rolling window, break nothing."""

from dataclasses import replace

from headwater.model.history import History
from headwater.model.learned_relationships import LearnedRelationship

_OLD_END = 0.25  # of the window: a row may come well after the one that it refers to


def without_expired(reference: LearnedRelationship, own: History, other: History) -> LearnedRelationship:
    """With no time of their own, such rows cannot be told from others, so all are taken for them."""
    assert own.spec and other.spec
    live, kind = other.buckets.live, other.spec.kind
    if kind.is_dated_by_write or not live or not any(each.expired for each in other.buckets.values()):
        return reference
    oldest = other.spec.timeline.start(min(live))
    edge = own.spec.timeline.index(oldest + _OLD_END * (other.last_scan - oldest))
    is_undated = own.spec.kind.is_snapshot
    violations = (replace(e, known=e.rows) if is_undated or e.bucket < edge else e for e in reference.violations)
    return replace(reference, violations=tuple(violations))
