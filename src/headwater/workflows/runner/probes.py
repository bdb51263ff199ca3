"""Looks at the rows behind a table's anomalies, while its source is open. What it finds is kept with them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from headwater.detect.context import DetectionContext
from headwater.diagnose.symptoms import symptoms
from headwater.measure.lookups import Lookup
from headwater.measure.rows import Rows, consecutive
from headwater.metrics.events import FAILING_ROWS, OUT_OF_BOUNDS
from headwater.model.causes import Probe
from headwater.model.errors import SourceError
from headwater.model.incidents import Anomaly
from headwater.model.rules import Rule
from headwater.model.timeline import Grain
from headwater.sources.base import Relation

_OCCASIONS_A_SCAN = 30  # the newest; any others are left for later scans


def with_probes(
    relation: Relation | None,
    context: DetectionContext,
    found: list[Anomaly],
    stored: Collection[Anomaly],
    lookups: Sequence[Lookup] = (),
) -> list[Anomaly]:
    """A probe stands for as long as its symptom is unchanged, or where the rows are no longer to be had."""
    earlier = {(anomaly.series, anomaly.start): anomaly for anomaly in stored if anomaly.probe}
    occasions: defaultdict[object, list[list[Anomaly]]] = defaultdict(list)
    for symptom in symptoms(found):  # a gap or a new schema has no bad rows, and those of points are known
        if with_rows := [each for each in symptom.anomalies if each.left_band and not each.is_of_points]:
            occasions[symptom.start].append(with_rows)
        elif bound := next(filter(_is_beyond_a_bound, symptom.anomalies), None):
            occasions[_as_series(bound, context).start].append([bound])
    probes: dict[int, Probe | None] = {}
    budget = _OCCASIONS_A_SCAN
    for together in reversed(occasions.values()):
        leads = [symptom[0] for symptom in together]
        before = [earlier.get((lead.series, lead.start)) for lead in leads]
        probes |= {id(lead): was.probe for lead, was in zip(leads, before, strict=True) if was}
        is_same = all(
            was and (was.last, was.observed) == (lead.last, lead.observed)
            for lead, was in zip(leads, before, strict=True)
        )
        is_gone = not context.kind.reads_rows or (context.kind.is_snapshot and all(lead.end for lead in leads))
        if relation and budget and not is_same and not is_gone:
            budget -= 1
            probes |= zip(map(id, leads), _probed(relation, context, together, found, lookups), strict=False)
    for each in (e for e in found if (e.deviation.restated or e.is_of_points) and not (probes.get(id(e)) or e.probe)):
        was = earlier.get((each.series, each.start))
        probes[id(each)] = _of_its_periods(relation, context, each) if relation else was.probe if was else None
    for each in (e for e in found if e.metric == FAILING_ROWS and e.extent.periods and e.probe):
        probes[id(each)] = _of_failing_rows(relation, context, each, earlier.get((each.series, each.start)))
    return [replace(anomaly, probe=probes[id(anomaly)]) if id(anomaly) in probes else anomaly for anomaly in found]


def _rule_of(anomaly: Anomaly, context: DetectionContext) -> Rule | None:
    return next((rule for rule in context.tuning.rules if str(rule) == anomaly.detail), None)


def _of_failing_rows(
    relation: Relation | None, context: DetectionContext, anomaly: Anomaly, was: Anomaly | None
) -> Probe:
    """Adds a segment to the rule's own query. It is sought again when the number of failing rows has changed."""
    assert anomaly.probe
    segment = was.probe.segment if was and was.probe else ()
    is_new = not was or (was.last, was.typical) != (anomaly.last, anomaly.typical)
    if relation and is_new and context.kind.reads_rows and (rule := _rule_of(anomaly, context)):
        from headwater.diagnose.probes.breaks import of_broken_rule

        rows = Rows(relation, context.spec.without(context.history.unmeasured))
        newest_first = [context.timeline.index(start) for start in reversed(anomaly.extent.periods)]
        with suppress(SourceError):
            segment = of_broken_rule(rows, context.history, newest_first, rule, anomaly.extent.columns)
    return replace(anomaly.probe, segment=segment, quoted=tuple(dict(segment)))


def _is_beyond_a_bound(anomaly: Anomaly) -> bool:
    return anomaly.metric == OUT_OF_BOUNDS and bool(anomaly.extent.periods)


def _as_series(anomaly: Anomaly, context: DetectionContext) -> Anomaly:
    """A broken bound as an anomaly of the metric that it bounds, over its latest run of bad periods."""
    if not _is_beyond_a_bound(anomaly):
        return anomaly
    name = (rule.metric if (rule := _rule_of(anomaly, context)) else None) or ""
    metric = next((own for own, _ in context.spec.custom if own.lower() == name.lower()), name.lower())
    first, _ = consecutive(map(context.timeline.index, anomaly.extent.periods))[-1]
    value = anomaly.typical or 0
    bound = anomaly.upper if anomaly.upper is not None and value > anomaly.upper else anomaly.lower
    start = context.timeline.start(first)
    return replace(anomaly, metric=metric, detail=None, start=start, observed=value, expected=bound)


def _of_its_periods(relation: Relation, context: DetectionContext, anomaly: Anomaly) -> Probe:
    """It selects all that their periods hold, unless the value that the changed rows now have is known."""
    from headwater.diagnose.probes.selection import selecting

    spec, last = context.spec, anomaly.last
    if anomaly.is_of_points:
        spec = replace(spec, timeline=replace(spec.timeline, grain=Grain.MINUTE))
        last += timedelta(seconds=spec.interval - 1)
    index = spec.timeline.index
    buckets = None if anomaly.deviation.rewritten else range(index(anomaly.start), index(last) + 1)
    now = tuple((str(anomaly.column), value) for value in anomaly.examples[1:])
    return Probe(selecting(Rows(relation, spec), buckets, now, None), quoted=tuple(dict(now)))


def _probed(
    relation: Relation,
    context: DetectionContext,
    together: list[list[Anomaly]],
    found: list[Anomaly],
    lookups: Sequence[Lookup],
) -> list[Probe]:
    from headwater.diagnose.probes.drill_down import probe

    history = context.history
    odd = context.buckets_of(anomaly for anomaly in found if anomaly.left_band and not anomaly.deviation.faint)
    odd.update(context.timeline.index(start) for a in found if _is_beyond_a_bound(a) for start in a.extent.periods)
    together = [[_as_series(anomaly, context) for anomaly in symptom] for symptom in together]
    try:
        return probe(Rows(relation, context.spec.without(history.unmeasured)), history, together, odd, lookups)
    except SourceError:  # the anomalies stand without it, and the next scan tries again
        return []
