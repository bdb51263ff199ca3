"""Takes what says anything of private values out of a table's history. No I/O but reading its buckets."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

from headwater.measure import checksums
from headwater.metrics import catalogue, events
from headwater.model.buckets import Bucket, Layouts
from headwater.model.commits import Commit
from headwater.model.history import History
from headwater.model.learned_relationships import LearnedRelationship
from headwater.model.settling import Settling
from headwater.model.spec import names_any


def measured_fields(history: History) -> set[str]:
    """With those that the table no longer has."""
    layouts = {id(bucket.layout): bucket.layout for bucket in history.buckets.read(history.buckets).values()}
    return {name for layout in layouts.values() for name, _ in layout}


def without_bounds(commit: Commit, keeps: Callable[[str], bool]) -> Commit:
    if all(each.low is None or keeps(each.column) for each in commit.columns):
        return commit
    columns = (each if keeps(each.column) else replace(each, low=None, high=None) for each in commit.columns)
    return replace(commit, columns=tuple(columns))


def purged(history: History, private: Collection[str]) -> History:
    """The checkpoints that have learned from those values go with the buckets that held them."""
    summed = checksums.stats(history.spec) if history.spec and checksums.reveal(history.spec) else []
    hidden, layouts = {(name, stat) for name in private for stat in (*catalogue.REVEALING, *summed)}, Layouts()

    def cleaned(bucket: Bucket) -> Bucket:
        values = {name: counts for name, counts in bucket.values.items() if name not in private}
        drafts = {until: cleaned(draft) for until, draft in bucket.drafts.items()}
        segments = {key: cleaned(its) for key, its in bucket.segments.items() if not names_any(key, private)}
        points = {name: its for name, its in bucket.points.items() if name not in private}
        if (values, drafts, segments, points) != (bucket.values, bucket.drafts, bucket.segments, bucket.points):
            bucket = replace(bucket, values=values, drafts=drafts, segments=segments, points=points)
        if hidden.isdisjoint(bucket.layout):
            return bucket
        return bucket.with_stats({key: n for key, n in bucket.stats.items() if key not in hidden}, layouts)

    spec, stored = history.spec, history.buckets.read(history.buckets if private else ())
    return replace(
        history,
        buckets=history.buckets.updated(new for old in stored.values() if (new := cleaned(old)) is not old),
        commits=tuple(without_bounds(each, lambda name: name not in private) for each in history.commits),
        settling=_without_values(history.settling, private),
        relationships=replace(history.relationships, learned=tuple(_private_too(history, private))),
        reconciliations=tuple(e for e in history.reconciliations if not any(f.column in private for f in e.figures)),
        marks=tuple(mark for mark in history.marks if not catalogue.reveals(mark.anomaly, private)),
        spec=spec and replace(spec, segments=tuple(s for s in spec.segments if not names_any(s, private))),
    )


def _private_too(history: History, private: Collection[str]) -> Iterator[LearnedRelationship]:
    """Without those that state a value of these fields, and without examples of them."""
    for learned in history.relationships.learned:
        each = replace(learned, segment=()) if names_any(learned.segment, private) else learned
        if {*each.columns, *each.quoted}.isdisjoint(private):
            yield each
        elif each.event not in (events.WRONG_RATIO, events.JUMPED) or set(each.columns).isdisjoint(private):
            yield replace(each, violations=tuple(replace(its, examples=()) for its in each.violations))


def _without_values(settling: Settling, private: Collection[str]) -> Settling:
    maturities = (replace(each, values=()) if each.column in private else each for each in settling.maturities)
    kept = (
        each for each in settling.restatements if each.column not in private or each.figure not in catalogue.REVEALING
    )
    return replace(settling, maturities=tuple(maturities), restatements=tuple(kept))
