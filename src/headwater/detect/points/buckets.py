"""The figures of a whole bucket often show what its points do, later and less exactly."""

from collections.abc import Sequence
from dataclasses import replace

from headwater.detect.context import DetectionContext
from headwater.detect.feedback import FIXED_THRESHOLD
from headwater.metrics.catalogue import metric_of
from headwater.metrics.metric import Family
from headwater.model.incidents import Anomaly, Outcome, Severity

_WHOLE = 0.9  # of a bucket's usual rows


def with_points(by_bucket: Sequence[Anomaly], by_point: Sequence[Anomaly], context: DetectionContext) -> list[Anomaly]:
    """A bucket's soft anomaly gives way to the points. A hard one begins when they do, and they last as long as it."""
    kept, points = [], list(by_point)
    for anomaly in by_bucket:
        end = anomaly.last + anomaly.grain.duration
        same = [
            n for n, e in enumerate(points) if e.column == anomaly.column and e.start < end and anomaly.start <= e.last
        ]
        if not _is_shown_by_points(anomaly, context) or not (same or _is_of_some_hours(anomaly, context)):
            kept.append(anomaly)
        elif same and anomaly.severity is Severity.HARD:
            first = points[same[0]]
            is_in_its_first_bucket = anomaly.start < first.start < anomaly.start + anomaly.grain.duration
            start = first.start if is_in_its_first_bucket else anomaly.start
            kept.append(replace(anomaly, start=start, last=max(start, anomaly.last)))
            if first.outcome is Outcome.ADOPTED and len(same) == 1 and first.last < anomaly.last:
                points[same[0]] = replace(first, last=anomaly.last, end=anomaly.end, outcome=anomaly.outcome)
    return [*kept, *points]


def _is_shown_by_points(anomaly: Anomaly, context: DetectionContext) -> bool:
    metric, has_points = metric_of(anomaly), any(field.name == anomaly.column for field in context.spec.point_fields)
    is_of_numbers = metric.family.is_of_size or metric.family is Family.VARIETY or metric.suits == "number"
    return has_points and is_of_numbers and anomaly.left_band and anomaly.model != FIXED_THRESHOLD


def _is_of_some_hours(anomaly: Anomaly, context: DetectionContext) -> bool:
    """A morning is no sample of its day. A value that has always been wrong is so at any hour."""
    buckets, is_wrong = context.history.buckets, anomaly.severity is Severity.HARD and metric_of(anomaly).invariant
    counts = (buckets[index].rows for index in context.buckets_of([anomaly]) if index in buckets)
    return not is_wrong and all(rows < _WHOLE * buckets.usual_rows for rows in counts)
