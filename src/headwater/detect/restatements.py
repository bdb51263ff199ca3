"""The restatements that scans have found, as anomalies. They stand for what the bands make of the same periods."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import isnan

from headwater.detect.bands.invariants import NEVER
from headwater.detect.context import DetectionContext
from headwater.metrics import catalogue, events
from headwater.model.incidents import Anomaly, Deviation, Extent, Severity
from headwater.model.pillars import Pillar
from headwater.model.settling import CHECKSUM, Restatement
from headwater.model.units import factor_between, is_gross

_CERTAIN = 10  # band widths: the same rows were compared, so there is no noise
_TOLD_APART = 1.5  # times their size: rows that moved so far can be told from healthy ones, and so probed
_ERASED = 0.02  # of a table's rows
_MATERIAL = 1.03  # as a factor of a total
_OF_NULL_RATES = (events.FELL_EMPTY, events.ADDED)


def is_count(restatement: Restatement) -> bool:
    """Whether its figure is a number of rows, which is exact."""
    return bool(restatement.values) or is_of_wrong_values(restatement)


def is_hard(restatement: Restatement) -> bool:
    """Where a wrong value that never occurred now does, the values are of another size, or a settled total moved."""
    if restatement.values or restatement.figure == CHECKSUM:
        return False
    before, now = _overall(restatement)
    if is_count(restatement):
        return before < NEVER
    is_material = restatement.figure == catalogue.MEAN.stat and factor_between(now, before) >= _MATERIAL
    return (is_material and restatement.had_settled) or is_gross(restatement.column, now, before)


def with_restatements(found: Sequence[Anomaly], context: DetectionContext) -> list[Anomaly]:
    """A band sees restated periods as a fault that has ended, or as a new normal. It is neither."""
    left, restated = list(found), []
    for each in (each for each in context.history.settling.restatements if context.spec.field(each.column)):
        anomaly = _anomaly(each, context)
        explained = [other for other in left if _explains(each, anomaly, other, context)]
        left = [other for other in left if other not in explained]
        within = [other for other in explained if other.start <= anomaly.last and not each.is_rename]
        is_erasure = _is_erasure(each, context)
        is_severe = not is_erasure and (is_hard(each) or any(other.severity is Severity.HARD for other in within))
        anomaly = replace(anomaly, severity=Severity.HARD) if is_severe else anomaly
        if anomaly.extent.periods and (going_on := [other for other in within if not other.end]):
            periods = sorted({*anomaly.extent.periods, *map(context.timeline.start, context.buckets_of(going_on))})
            anomaly = replace(anomaly, last=periods[-1], extent=replace(anomaly.extent, periods=tuple(periods)))
        restated.append(context.as_news(anomaly, each.seen, is_severe) if each.lapses or is_erasure else anomaly)
    return [*left, *restated]


def _is_erasure(restatement: Restatement, context: DetectionContext) -> bool:
    """A few people's details are wiped, as privacy law asks."""
    field, counts = context.spec.field(restatement.column), context.history.table_counts
    is_few = sum(each.changed for each in restatement.periods) < _ERASED * counts[-1].rows
    return bool(field and field.private) and is_of_wrong_values(restatement) and is_few


def _anomaly(restatement: Restatement, context: DetectionContext) -> Anomaly:
    column, periods, timeline = restatement.column, restatement.periods, context.timeline
    metric, _, detail = restatement.figure.partition(" ")
    rows = min(sum(each.changed for each in periods), sum(each.rows for each in periods))
    if restatement.values or metric == CHECKSUM:
        metric, before, now, strength = events.VALUE_RENAMED if restatement.is_rename else events.RESTATED, 0.0, rows, 0
    else:
        before, now = _overall(restatement)
        strength = _CERTAIN * (is_count(restatement) or factor_between(now, before) >= _TOLD_APART)
    if context.kind.is_snapshot:
        span = timeline.index(restatement.began), context.now
    elif restatement.is_throughout:
        span = timeline.index(restatement.after), timeline.index(restatement.after)
    else:
        span = periods[0].bucket, periods[-1].bucket
    is_dated = not (context.kind.is_snapshot or restatement.is_throughout)
    starts = [timeline.start(each.bucket) for each in periods if is_dated]
    return replace(
        context.anomaly(Pillar.DISTRIBUTION, metric, column, *span),
        detail=detail or None,
        observed=now,
        typical=now,
        expected=before,
        model="what the same rows held at an earlier scan",
        examples=restatement.values,
        deviation=Deviation(strength, rewritten=restatement.is_throughout, restated=max(rows, 1)),
        extent=Extent((column,) if restatement.values else (), tuple(starts)),
    )


def _explains(restatement: Restatement, anomaly: Anomaly, other: Anomaly, context: DetectionContext) -> bool:
    """Whether the other is of its column and periods, or of the return to health after them, and came with it."""
    is_learned = other.left_band or other.deviation.drift or (other.metric in _OF_NULL_RATES and other.trace.values)
    if other.column != restatement.column or not is_learned:
        return False
    if anomaly.overlaps(other):
        return True
    start, periods = context.timeline.index(other.start), restatement.periods
    if context.kind.is_snapshot:
        is_within = 0 <= start - context.timeline.index(anomaly.start) <= 1
    else:
        is_past = other.end or start < context.timeline.index(restatement.seen) - 1
        after = context.adopt_after if is_past else 0
        is_within = periods[0].bucket <= start <= periods[-1].bucket + after
    earlier = (each.tracking.found_after for each in context.stored if each.overlaps(other))
    return is_within and not any(found is None or found < restatement.after for found in earlier)


def is_of_wrong_values(restatement: Restatement) -> bool:
    metric = catalogue.BY_NAME.get(restatement.figure.partition(" ")[0])
    return metric is not None and metric.invariant


def _overall(restatement: Restatement) -> Iterator[float]:
    """Its figure before and now, over all its periods: a share of their rows, or a size."""
    periods = [each for each in restatement.periods if not isnan(each.before + each.now)]
    weights = [1 if is_count(restatement) else each.rows for each in periods]
    for figures in ([each.before for each in periods], [each.now for each in periods]):
        total = sum(figure * weight for figure, weight in zip(figures, weights, strict=True))
        yield total / (sum(each.rows for each in periods) or 1)
