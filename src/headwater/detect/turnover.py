"""In a panel, the labels change whenever entities come or go. That says nothing about the labels."""

from bisect import bisect_left
from statistics import median

from headwater.detect.context import DetectionContext
from headwater.detect.windows import USUAL_DAYS
from headwater.metrics.catalogue import VANISHED_VALUES, metric_of
from headwater.metrics.events import event_of
from headwater.model.incidents import Anomaly, Severity
from headwater.model.pillars import Pillar
from headwater.model.spec import Role

_LABELS = (Role.CATEGORY, Role.TEXT, Role.REFERENCE, Role.KEY)
_UNSEEN = 2  # times the change in the row count, which nets the entities that came against those that went


def explains(anomaly: Anomaly, context: DetectionContext) -> bool:
    """Whether it is a soft change in a label, and no larger than the change in the number of entities."""
    spec, field = context.spec, context.spec.field(anomaly.column or "")
    if not (spec.periods and spec.entity and field and field.role in _LABELS):
        return False
    is_learned = anomaly.left_band or anomaly.deviation.drift or event_of(anomaly).outlasts
    if not is_learned or anomaly.severity is Severity.HARD or anomaly.pillar is not Pillar.DISTRIBUTION:
        return False
    if metric_of(anomaly) is VANISHED_VALUES:  # it may be all that tells of a missing entity
        return False
    buckets, index = context.history.buckets, context.timeline.index
    place = bisect_left(buckets.filled, index(anomaly.start))
    before = [
        buckets[each].rows
        for each in buckets.filled[max(place - context.timeline.buckets_in(USUAL_DAYS, 7), 0) : place]
    ]
    then = buckets.get(index(anomaly.last if anomaly.deviation.drift else anomaly.start))
    if not (before and then and then.rows):
        return False
    turnover = max(abs(then.rows - rows) for rows in (before[-1], median(before))) / then.rows
    value, usual = (anomaly.typical if anomaly.deviation.drift else anomaly.observed) or 0, anomaly.expected or 0
    is_share = metric_of(anomaly).is_share or not value
    return abs(value - usual) <= _UNSEEN * turnover * (1 if is_share else abs(usual))
