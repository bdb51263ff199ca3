"""A row for each entity and period: daily snapshots, rates, a mart, or one series with no entity.

Entities come and go at their usual pace, and the newest period may be partial. What must hold is in
`relationships/panels`.
"""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from math import inf

from headwater.detect.context import DetectionContext
from headwater.kinds.events import EVENTS
from headwater.kinds.kind import TableSample
from headwater.metrics.catalogue import ZERO_RATE, metric_of
from headwater.metrics.events import TOTAL_FELL
from headwater.model.incidents import Anomaly, Severity
from headwater.model.phrases import listing
from headwater.model.spec import KindTraits, Periods, TableSpec

_BEYOND_A_MONTH = 40  # times its usual size, which no total reaches between the first day of a month and the last


def _fitted(sample: TableSample) -> TableSpec | None:
    from headwater.kinds.recognition.periods import panel_in
    from headwater.kinds.recognition.single_series import interval_of
    from headwater.kinds.recognition.totals import as_a_total

    interval = interval_of(sample)
    in_a_bucket = interval and sample.spec.timeline.grain.seconds // interval
    if not (found := ((), Periods(in_a_bucket, interval=interval)) if interval else panel_in(sample)):
        return None
    spec, (entity, periods) = sample.spec, found
    reason = f"it has one row for each {listing([*entity, str(spec.time_column)])}"
    fields = (as_a_total(field, sample) if field.name not in entity else field for field in spec.fields)
    return replace(spec, fields=tuple(fields), entity=entity, periods=periods, kind_reason=reason)


def _findings(context: DetectionContext, learned: list[Anomaly]) -> Iterator[Anomaly]:
    """A total that starts again each month has no level for a band to follow. Any other grows at its own pace."""
    totals = [each for each in context.history.relationships.learned if each.event == TOTAL_FELL]
    resetting = {each.columns[0] for each in totals if each.terms[-1]}
    growing = {each.columns[0] for each in totals if context.spec.entity}

    def is_its_growth(anomaly: Anomaly) -> bool:
        metric = metric_of(anomaly)
        is_of_size = metric.family.is_of_size or metric.relative or (metric is ZERO_RATE and not anomaly.is_high)
        return anomaly.column in growing and is_of_size and anomaly.severity is Severity.SOFT

    def is_its_cycle(anomaly: Anomaly) -> bool:
        metric, is_gross = metric_of(anomaly), (anomaly.typical or 0) > _BEYOND_A_MONTH * abs(anomaly.usual or inf)
        is_reset = metric is ZERO_RATE and anomaly.start == anomaly.last and (anomaly.start + timedelta(1)).day <= 3
        is_of_size = (metric.family.is_of_size or metric.relative) and not is_gross
        return anomaly.column in resetting and (is_of_size or is_reset)

    yield from EVENTS.findings(context, [each for each in learned if not (is_its_cycle(each) or is_its_growth(each))])


PANEL = replace(
    EVENTS,
    traits=KindTraits("panel"),
    recognises=lambda shape: False,
    fitted=_fitted,
    needs="a time column, and at most one row for each entity and period",
    findings=_findings,
)
