"""A table's own key is a relationship too, but its repeats are among the table's measurements."""

from headwater.detect.relationships import has_settled
from headwater.metrics.events import REPEATED_KEY
from headwater.model.history import History
from headwater.model.learned_relationships import LearnedRelationship
from headwater.model.spec import TableSpec


def is_measured(relationship: LearnedRelationship, spec: TableSpec) -> bool:
    return relationship.event == REPEATED_KEY and relationship.columns in [(key.name,) for key in spec.keys]


def has_a_band(relationship: LearnedRelationship, spec: TableSpec) -> bool:
    """In a table with a time, those repeats have a history from the first scan, and are judged by it."""
    return is_measured(relationship, spec) and spec.bucket_field is not None


def late_rows(history: History) -> dict[int, int]:
    """By bucket, the rows that it gained once it had settled. Their repeats may be too thinly spread for a band."""
    assert history.spec
    timeline = history.spec.timeline
    gains = (
        (index, each.rows - rows)
        for index, each in history.buckets.live.items()
        for at, rows in reversed(each.earlier)
        if has_settled(index, at, timeline)
    )
    return {index: rows for index, rows in dict(gains).items() if rows > 0}
