"""From an engine's counts: whether a candidate is adopted, and which violations are news."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime, timedelta

from headwater.detect.relationships import breaks
from headwater.metrics.events import EVENTS
from headwater.model.buckets import YOUNG_BUCKETS
from headwater.model.history import History
from headwater.model.learned_relationships import EXCEPTIONS, Evidence, LearnedRelationship, Violations
from headwater.model.pillars import Pillar
from headwater.relationships.declaration import Counts

_LAG_UNSEEN = timedelta(days=8)  # which takes in a weekend
_FEWEST_ROWS = 20  # that could have broken it
_FEWEST_KEYS = 3  # of a column that was taken for the table's key on other grounds


def adopted(candidate: LearnedRelationship, counts: Counts, history: History) -> LearnedRelationship | None:
    """If it holds in all but the newest buckets. Violations in those are taken for the usual lag, until they age."""
    assert history.spec
    spec, clock, event = history.spec, history.last_scan, EVENTS[candidate.event]
    now, is_snapshot = spec.timeline.index(clock), spec.kind.is_snapshot
    if event.each_counts:
        return _taken_as_judged(candidate, counts, history)
    lag = 0 if is_snapshot else _lag(counts, now, max(YOUNG_BUCKETS, spec.timeline.buckets_in(2)))
    settled = {index: each for index, each in counts.items() if is_snapshot or index <= now - lag}
    rows, wrong = sum(each.checked for each in settled.values()), sum(each.failing for each in settled.values())
    fewest = (
        _FEWEST_KEYS
        if candidate.columns in [(key.name,) for key in spec.keys] and not candidate.other
        else _FEWEST_ROWS
    )
    if rows < max(fewest, sum(each.checked for each in counts.values()) / 2) or wrong > candidate.tolerance * rows:
        return None
    bursts = (1.5 * each.failing / each.checked for each in settled.values() if each.failing > 2)
    evidence = Evidence(clock, rows, wrong, max(event.least_share, 3 * wrong / rows, *bursts), lag)
    known = (
        Violations(now if is_snapshot else index, each.failing, each.failing * (index in settled), clock)
        for index, each in sorted(counts.items())
        if each.failing
    )
    return replace(candidate, evidence=evidence, violations=tuple(known), counted_at=clock)


def _taken_as_judged(candidate: LearnedRelationship, counts: Counts, history: History) -> LearnedRelationship | None:
    """What is usual has been allowed for in counting, so whatever is left is news. Only rows can lag."""
    assert history.spec
    now, rows = history.spec.timeline.index(history.last_scan), sum(each.checked for each in counts.values())
    wrong = sum(each.began for each in counts.values())
    may_lag = EVENTS[candidate.event].pillar is Pillar.VOLUME
    lag = _lag({index: each for index, each in counts.items() if index < now}, now, YOUNG_BUCKETS) if may_lag else 0
    candidate = replace(candidate, evidence=Evidence(history.last_scan, rows, wrong, lag=lag))
    return recounted(candidate, counts, history, None) if rows >= _FEWEST_ROWS else None


def _lag(counts: Counts, now: int, longest: int) -> int:
    """How many buckets back it fails, up to the newest. One more is allowed, since loads vary."""
    oldest = None
    for index in sorted((index for index, each in counts.items() if each.checked), reverse=True):
        fails, has_just_begun = counts[index].failing > EXCEPTIONS * counts[index].checked, index == now
        if index < now - longest or not (fails or has_just_begun):
            break
        oldest = index if fails else oldest
    return 0 if oldest is None else now - oldest + 2


def recounted(
    relationship: LearnedRelationship, counts: Counts, history: History, buckets: Collection[int] | None
) -> LearnedRelationship:
    """`counts` are of these buckets, or with None, of all."""
    assert history.spec
    clock, before = history.last_scan, {each.bucket: each for each in relationship.violations}
    if history.spec.kind.is_snapshot:
        return replace(relationship, violations=_of_snapshot(relationship, counts, history), counted_at=clock)
    live = history.buckets.live
    found = {i: each for i, each in before.items() if i in live and buckets is not None and i not in buckets}
    for index, count in counts.items():
        if count.failing and index in live and (buckets is None or index in buckets):
            was = before.get(index, Violations(index, 0, 0, clock))
            fresh = was if was.excess else Violations(index, 0, was.known, _first_seen(relationship, index, history))
            found[index] = replace(
                fresh, rows=count.failing, examples=count.examples, began=count.began, since=count.since
            )
    counted = replace(relationship, violations=tuple(found[index] for index in sorted(found)), counted_at=clock)
    return _with_its_lag(counted, history)


def _first_seen(relationship: LearnedRelationship, index: int, history: History) -> datetime:
    """A panel's periods that are new since the last count are judged as they would have been live."""
    assert history.spec
    timeline, counted = history.spec.timeline, relationship.counted_at
    is_new = EVENTS[relationship.event].each_counts and (not counted or index >= timeline.index(counted) - 1)
    return min(history.last_scan, timeline.start(index + 1)) if is_new else history.last_scan


def _with_its_lag(relationship: LearnedRelationship, history: History) -> LearnedRelationship:
    """A lag that is not seen again was a fault that was under way when it was adopted."""
    assert history.spec and relationship.evidence
    evidence, clock = relationship.evidence, history.last_scan
    if not evidence.lag:
        return relationship
    if any(each.bucket > history.spec.timeline.index(clock) - evidence.lag for each in relationship.violations):
        return replace(relationship, evidence=replace(evidence, lagged_at=clock))
    is_over = clock - (evidence.lagged_at or evidence.at) > max(_LAG_UNSEEN, 2 * history.spec.timeline.grain.duration)
    return replace(relationship, evidence=replace(evidence, lag=0)) if is_over else relationship


def _of_snapshot(relationship: LearnedRelationship, counts: Counts, history: History) -> tuple[Violations, ...]:
    """Exceptions that come a few at a time are no news, however many they add up to."""
    assert history.spec
    clock, count = history.last_scan, counts.get(0)
    was = next(iter(relationship.violations), Violations(0, 0, 0, clock))
    fresh = was if was.excess else Violations(history.spec.timeline.index(clock), 0, was.known, clock)
    now = replace(fresh, rows=count.failing, examples=count.examples) if count else replace(fresh, rows=0)
    if not breaks(relationship, [now], history):
        now = replace(now, known=max(now.known, now.rows), examples=())
    return (now,) if now.rows or now.known else ()
