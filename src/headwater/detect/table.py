"""Every anomaly in one table's history."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from headwater.detect import combinations, commits, drift, feedback, files, freshness, revisions, rules, runs, schema
from headwater.detect.bands import walk
from headwater.detect.context import DetectionContext
from headwater.detect.series import Panel
from headwater.model.incidents import Anomaly, Outcome, Severity
from headwater.model.pillars import Pillar


def anomalies_of(judged: Sequence[tuple[Panel, DetectionContext]]) -> list[Anomaly]:
    """The first is the table as a whole, and the others are its segments."""
    (panel, context), *segments = judged
    learned = [*in_series(panel, context), *freshness.gaps(context)]
    in_segments = _in_segments(segments, learned)
    found = [*learned, *_events(panel, context, learned)]
    found = [*(each for each in found if not _left_with_its_segments(each, segments, in_segments)), *in_segments]
    found += [loss for loss in revisions.older_losses(context) if not any(map(loss.overlaps, found))]
    dormant = next((anomaly for anomaly in learned if anomaly.metric == freshness.DORMANT), None)
    found = [_as_inherited(anomaly, context, dormant) for anomaly in found]
    found += (*rules.violations(panel, context), *files.findings(context))
    return [feedback.as_marked(anomaly, context.history.marks) for anomaly in found]


def learned_of(panel: Panel, context: DetectionContext) -> list[Anomaly]:
    """From its series and its rhythm alone."""
    learned = [*in_series(panel, context), *freshness.gaps(context)]
    dormant = next((anomaly for anomaly in learned if anomaly.metric == freshness.DORMANT), None)
    return [feedback.as_marked(_as_inherited(each, context, dormant), context.history.marks) for each in learned]


def in_series(panel: Panel, context: DetectionContext) -> list[Anomaly]:
    verdicts = walk.judge(panel, context)
    found = [*runs.anomalies(panel, verdicts, context), *drift.drifts(panel, verdicts, context)]
    if context.tuning.combinations:
        found += combinations.combinations(panel, verdicts, context)
    return found


def _events(panel: Panel, context: DetectionContext, learned: list[Anomaly]) -> Iterator[Anomaly]:
    if context.spec.is_job:
        return
    yield from schema.events(context, panel)
    yield from commits.events(context)
    if context.spec.by_commit:
        return
    if context.whole or context.spec.time_moves:
        yield from revisions.shrank(context)
    if context.whole:
        yield from revisions.emptied(context)
        return
    yield from revisions.unbucketed(context)
    yield from revisions.values_rewritten(context)
    odd, missing = (context.buckets_of(a for a in learned if a.pillar is p) for p in (Pillar.VOLUME, Pillar.FRESHNESS))
    yield from revisions.rewritten(context, odd, missing)


def _in_segments(segments: Sequence[tuple[Panel, DetectionContext]], in_table: list[Anomaly]) -> list[Anomaly]:
    """What most segments show, and the table too, is simply the table's. A segment that stays away has closed."""
    found = [anomaly for panel, context in segments for anomaly in in_series(panel, context)]
    for _, context in segments:
        gaps = (gap for gap in freshness.gaps(context) if gap.metric == freshness.GAP)
        found += (gap if gap.end else context.as_news(gap, gap.start) for gap in gaps)
    silent = [gap for gap in in_table if gap.pillar is Pillar.FRESHNESS]
    found = [
        a for a in found if a.pillar is not Pillar.FRESHNESS or not any(g.start <= a.start <= g.last for g in silent)
    ]
    for general in (anomaly for anomaly in in_table if anomaly.pillar is not Pillar.FRESHNESS):
        alike = [a for a in found if a.column == general.column and general.start <= a.start <= general.last]
        if 2 * len({anomaly.segment for anomaly in alike}) > len(segments):
            found = [anomaly for anomaly in found if anomaly not in alike]
    return found


def _left_with_its_segments(
    anomaly: Anomaly, segments: Sequence[tuple[Panel, DetectionContext]], in_segments: list[Anomaly]
) -> bool:
    """Whether a column is empty only because the segments that fill it are silent, which is the news."""
    if anomaly.metric not in (schema.FELL_EMPTY, "null_rate"):
        return False
    gaps = (each for each in in_segments if each.metric == freshness.GAP)
    silent = {gap.segment for gap in gaps if gap.start <= anomaly.start and (not gap.end or anomaly.last < gap.end)}
    filling = {
        context.segment
        for panel, context in (segments if silent else ())
        for place, key in enumerate(panel.keys)
        if (key.column, key.metric.name) == (anomaly.column, "null_rate") and (panel.values[:, place] < 1).any()
    }
    return bool(filling) and filling <= silent


def _as_inherited(anomaly: Anomaly, context: DetectionContext, dormant: Anomaly | None) -> Anomaly:
    """A break that had already lasted weeks at the first scan has been lived with, and must not block by surprise."""
    if anomaly.end or anomaly is dormant or anomaly.metric == revisions.DELETED:
        return anomaly
    if dormant and anomaly.start < dormant.start:
        return anomaly.ended(dormant.start, Outcome.DORMANT)
    is_old = context.was_lived_with(anomaly.column, anomaly.start)
    return replace(anomaly, severity=Severity.SOFT) if is_old else anomaly
