"""The periods in which a model is not what its SQL gives, or has left its ratio to its parent."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from headwater.detect.context import DetectionContext
from headwater.metrics import events
from headwater.model.causes import Probe
from headwater.model.incidents import Anomaly, Deviation, Extent, Mark, Marking, Severity
from headwater.model.phrases import percent
from headwater.model.reconciliations import Period, Reconciliation, Standing

_APART = 7  # buckets that agree between two that do not, which makes them two faults


def events_of(its: Reconciliation) -> tuple[str, ...]:
    """For its rows, for a sum, and against its SQL, for a build that has not come."""
    return (
        (events.RATIO_ROWS, events.RATIO_SUM) if its.parent else (events.SQL_ROWS, events.SQL_SUM, events.NOT_REBUILT)
    )


def dismissals(its: Reconciliation, marks: Iterable[Mark]) -> list[Anomaly]:
    """Its breaks that were marked as false alarms, any of which drops it."""
    return [m.anomaly for m in marks if m.marking is Marking.FALSE_ALARM and m.anomaly.metric in events_of(its)]


def anomalies(context: DetectionContext) -> Iterator[Anomaly]:
    history = context.history
    for its in (each for each in history.reconciliations if each.broken and not each.is_ignored):
        if dismissed := dismissals(its, history.marks):
            yield from dismissed
            continue
        accepted = [
            each for each in context.marked(Marking.EXPECTED) if each.metric in events_of(its) and each.extent.periods
        ]
        left = {context.timeline.index(start) for each in accepted for start in each.extent.periods}
        yield from (replace(each, incident=None) for each in accepted)
        broken = [each for each in its.broken if each.bucket not in left]
        if stale := [each for each in broken if each.standing is Standing.STALE and not its.parent]:
            yield _anomaly(its, events.NOT_REBUILT, 0, stale, context)
        for place in range(len(its.figures)):
            for run in _runs([each for each in broken if each not in stale and place in _told(its, each)]):
                yield _anomaly(its, events_of(its)[bool(place)], place, run, context)


def _told(its: Reconciliation, period: Period) -> tuple[int, ...]:
    """Where the rows differ, so do the sums, and only the rows are told: even a few, beside periods that have more."""
    has_a_few = not its.parent and period.difference(0) and any(0 in each.differing for each in its.broken)
    return (0,) if 0 in period.differing or has_a_few else period.differing


def _runs(periods: Sequence[Period]) -> list[list[Period]]:
    runs: list[list[Period]] = []
    for each in periods:
        if not runs or each.bucket - runs[-1][-1].bucket > _APART:
            runs.append([])
        runs[-1].append(each)
    return runs


def _anomaly(its: Reconciliation, metric: str, place: int, run: Sequence[Period], context: DetectionContext) -> Anomaly:
    timeline, seen = context.timeline, min(each.since or context.history.last_scan for each in run)
    is_whole, column = its.is_whole, its.figures[place].column
    first, last = (timeline.index(seen), context.now) if is_whole else (run[0].bucket, run[-1].bucket)
    anomaly = replace(
        context.anomaly(events.EVENTS[metric].pillar, metric, column, first, last),
        detail=its.parent_name,
        observed=run[0].stored[place],
        expected=run[0].expected[place],
        typical=sum(each.stored[place] for each in run),
        deviation=Deviation(usual=sum(each.expected[place] for each in run)),
        model=_judged_by(its, place),
        extent=Extent((column,) if column else (), () if is_whole else tuple(timeline.start(e.bucket) for e in run)),
        probe=Probe(its.sql) if its.sql else None,
    )
    if its.parent:
        return context.as_news(anomaly, seen)
    return replace(anomaly, severity=Severity.HARD) if any(each.is_certain for each in run) else anomaly


def _judged_by(its: Reconciliation, place: int) -> str:
    if not its.parent:
        return f"the SQL of {its.job}, run over its inputs"
    tolerance = its.figures[place].tolerance
    varied = f"kept within {percent(tolerance)}" if tolerance >= 0.001 else "not varied"
    return f"its ratio to {its.parent_name}, which had {varied}"
