"""Breaks of the relationships that were learned, from the violations that a scan has counted."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import groupby, pairwise

from headwater.detect.bands.totals import may_be_partial
from headwater.detect.context import DetectionContext
from headwater.detect.feedback import MORE_THAN_MARKED
from headwater.detect.spans import dense_spans
from headwater.metrics import events
from headwater.metrics.catalogue import family_of
from headwater.metrics.events import event_of
from headwater.metrics.metric import Family
from headwater.model.causes import Probe
from headwater.model.history import History
from headwater.model.incidents import Anomaly, Extent, Marking, Severity
from headwater.model.learned_relationships import Blame, LearnedRelationship, Violations
from headwater.model.pillars import Pillar
from headwater.model.spec import Segment
from headwater.model.timeline import Timeline

_LEAST_SHARE = 0.002  # of a period's rows: fewer are corrections, or a few odd records
_LEAST_SHARE_OF_A_SNAPSHOT = 0.0001  # which is all of a table, so that a whole day's load may be little more
_SHARE_OF_A_SMALL_TABLE = 0.02  # which matters even if it is a single row
_MATERIAL_SHARE, _MATERIAL_ROWS_OF_A_SNAPSHOT = 0.01, 100
_ALWAYS = 0.001  # with a smaller share of exceptions, it has "always" held
_SETTLED = 3  # buckets: violations that appear in older ones are damage to old rows
_EXAMPLES = 3

Break = Sequence[Violations]  # oldest first


def anomalies(context: DetectionContext, learned: Iterable[Anomaly]) -> Iterator[Anomaly]:
    """Repeats of a key that its band has already found are not told twice."""
    history = context.history
    told = {(each.column,) for each in learned if family_of(each) is Family.DUPLICATES and not each.end}
    for relationship in (each for each in history.relationships.learned if each.violations and not each.is_ignored):
        if dismissed := relationship.dismissals(history.marks):
            yield from dismissed
            continue
        if relationship.event == events.REPEATED_KEY and relationship.columns in told:
            continue
        judged = _as_of_now(relationship, context)
        own = [each for each in judged.violations if each.blame is Blame.OWN]
        worse = _worse_than_accepted(relationship, own, context)
        every = [*breaks(judged, [each for each in own if each not in worse], history), *breaks(judged, worse, history)]
        for found in every:
            yield _anomaly(judged, found, judged.segment if found is every[-1] else (), context)


def _worse_than_accepted(
    relationship: LearnedRelationship, violations: Sequence[Violations], context: DetectionContext
) -> list[Violations]:
    """A break that was marked expected may go on. Later periods with a far greater share of wrong rows are another."""
    index, buckets, worse = context.timeline.index, context.history.buckets, list[Violations]()
    for marked in filter(relationship.is_broken_by, context.marked(Marking.EXPECTED)):
        if rows := sum(buckets[i].rows for i in map(index, marked.extent.periods) if i in buckets):
            later = (each for each in violations if each.bucket > index(marked.last) and each.bucket in buckets)
            most = MORE_THAN_MARKED * (marked.typical or 0) / rows
            worse = [e for e in later if e.excess > most * buckets[e.bucket].rows + event_of(marked).fewest_rows]
    return worse


def _as_of_now(relationship: LearnedRelationship, context: DetectionContext) -> LearnedRelationship:
    judged = (
        replace(each, blame=Blame.PENDING) if _is_undecided(relationship, each.bucket, context) else each
        for each in relationship.violations
    )
    return replace(relationship, violations=tuple(judged))


def _is_undecided(relationship: LearnedRelationship, index: int, context: DetectionContext) -> bool:
    """In a panel, an entity's row may yet come, and its total yet grow or mature. On a holiday it need do neither."""
    event, periods = events.EVENTS[relationship.event], context.spec.periods
    if not (event.each_counts and periods):
        return False
    if event.is_of_sizes and any(
        index >= context.maturing[c][0] for c in relationship.columns if c in context.maturing
    ):
        return True
    may_fill = event.pillar is Pillar.VOLUME or (periods.are_unfinished and event.is_of_sizes)
    return (may_fill and may_be_partial(context, index)) or context.is_quiet(index) or context.is_holiday(index)


def breaks(relationship: LearnedRelationship, violations: Sequence[Violations], history: History) -> list[Break]:
    """The violations that are too many to be the usual exceptions, in runs."""
    assert history.spec and relationship.evidence
    evidence, fewest = relationship.evidence, events.EVENTS[relationship.event].fewest_rows
    fewest *= 2 if evidence.exceptions else 1
    if relationship.event == events.MISSING_KEYS:  # they were judged in the table that needs them
        return [violations] if violations else []
    if history.spec.kind.is_snapshot:
        least = max(
            min(fewest, _SHARE_OF_A_SMALL_TABLE * _rows(history)), _LEAST_SHARE_OF_A_SNAPSHOT * _rows(history), 1
        )
        return [[each] for each in violations if each.excess >= max(least, 2 * each.known)]
    settled = history.spec.timeline.index(history.last_scan) - evidence.lag
    wrong = {each.bucket: each for each in violations if each.excess and each.bucket <= settled}
    rows = {index: each.rows for index, each in history.buckets.live.items()}
    if events.EVENTS[relationship.event].each_counts:
        undecided = {each.bucket for each in relationship.violations if each.blame is not Blame.OWN}
        runs = groupby(sorted(rows.keys() - undecided), wrong.__contains__)
        found = [[wrong[index] for index in run] for is_wrong, run in runs if is_wrong]
        return [
            part for run in found for part in (_by_onset(run) if events.EVENTS[relationship.event].fades else [run])
        ]
    excess, share = {index: each.excess for index, each in wrong.items()}, max(_LEAST_SHARE, evidence.usual_share)
    return [[wrong[i] for i in span if i in wrong] for span in dense_spans(excess, rows, share, fewest - 0.5)]


def _by_onset(run: Break) -> list[Break]:
    """Each period in which more entities went wrong begins a break of its own, so that those are named too."""
    starts = [place for place, each in enumerate(run) if each.began or not place]
    return [run[first:end] for first, end in pairwise([*starts, len(run)])]


def is_hard(relationship: LearnedRelationship, found: Break, history: History) -> bool:
    assert history.spec and relationship.evidence
    wrong, evidence = sum(each.excess for each in found), relationship.evidence
    if relationship.event == events.MISSING_KEYS:
        return relationship.is_hard
    if relationship.event == events.REPEATED_PERIOD and len(found) == 1:  # a holiday carries the numbers forward
        return False
    if history.spec.kind.is_snapshot:
        least = min(_MATERIAL_SHARE * _rows(history), _MATERIAL_ROWS_OF_A_SNAPSHOT)
    else:
        least = _MATERIAL_SHARE * sum(history.buckets[e.bucket].rows for e in found if e.bucket in history.buckets)
    has_held = evidence.exceptions <= _ALWAYS * evidence.rows or events.EVENTS[relationship.event].each_counts
    return relationship.is_hard and has_held and wrong >= least


def is_of_old_rows(relationship: LearnedRelationship, found: Break, history: History) -> bool:
    assert history.spec and relationship.evidence
    return has_settled(found[0].bucket + relationship.evidence.lag, found[0].seen, history.spec.timeline)


def has_settled(index: int, at: datetime, timeline: Timeline) -> bool:
    return timeline.index(at) - index > timeline.buckets_in(_SETTLED, at_least=_SETTLED)


def _anomaly(relationship: LearnedRelationship, found: Break, segment: Segment, context: DetectionContext) -> Anomaly:
    history, event = context.history, events.EVENTS[relationship.event]
    is_dated = not (context.kind.is_snapshot or event.undated)
    last = found[-1].bucket if is_dated else max(found[-1].bucket, context.now)
    periods = tuple(context.timeline.start(each.bucket) for each in found if is_dated)
    examples = tuple(dict.fromkeys(name for each in found for name in each.examples))[:_EXAMPLES]
    anomaly = replace(
        context.anomaly(
            event.pillar, relationship.event, relationship.columns[0], found[0].since or found[0].bucket, last
        ),
        severity=Severity.HARD if is_hard(relationship, found, history) else Severity.SOFT,
        detail=relationship.detail,
        observed=sum(each.began for each in found) or found[0].excess,
        expected=0,
        typical=sum(each.excess for each in found),
        model=f"a relationship ({relationship.statement}) that {relationship.evidence}",
        extent=Extent(relationship.columns, periods, quoted=relationship.quoted * bool(examples)),
        examples=examples,
        probe=Probe(relationship.sql, segment=segment, quoted=tuple(dict(segment))) if relationship.sql else None,
    )
    if not is_dated:
        return anomaly
    anomaly = anomaly if relationship.is_hard or event.stays else context.as_news(anomaly, found[0].seen)
    end = None if is_of_old_rows(relationship, found, history) else _recovery(relationship, found, context)
    recovered = context.timeline.start(end) if end else None
    return anomaly.ended(recovered) if recovered and not (anomaly.end and anomaly.end <= recovered) else anomaly


def _recovery(relationship: LearnedRelationship, found: Break, context: DetectionContext) -> int | None:
    """The first bucket after the break, once enough rows have come since to have shown it if it went on."""
    assert relationship.evidence
    live, last = context.history.buckets.live, found[-1].bucket
    share = sum(each.excess for each in found) / max(sum(live[e.bucket].rows for e in found if e.bucket in live), 1)
    doubtful = {each.bucket for each in relationship.violations if each.blame is not Blame.OWN}
    later = [index for index in live.keys() - doubtful if last < index <= context.now - relationship.evidence.lag]
    later = [index for index in later if not _is_undecided(relationship, index, context)]
    is_shown = share * sum(live[index].rows for index in later) >= 2 * events.EVENTS[relationship.event].fewest_rows
    return min(later, default=None) if is_shown else None


def _rows(history: History) -> int:
    return history.table_counts[-1].rows if history.table_counts else 0
