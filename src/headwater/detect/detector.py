"""Every anomaly in one table's history, from a saved state and the buckets since."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from headwater.detect import (
    checkpoints,
    combinations,
    commits,
    drift,
    empty_columns,
    feedback,
    files,
    freshness,
    id_ranges,
    missed_peaks,
    rare_values,
    reconciliations,
    relationships,
    revisions,
    rules,
    runs,
    schema,
    segments,
    turnover,
)
from headwater.detect.bands import walk
from headwater.detect.checkpoints import Resumption
from headwater.detect.clocks.findings import with_shifts
from headwater.detect.context import DetectionContext
from headwater.detect.series.build import matrix_of
from headwater.detect.series.matrix import SeriesMatrix
from headwater.detect.state import State
from headwater.metrics import events
from headwater.model.buckets import Bucket, Checkpoint
from headwater.model.incidents import Anomaly, Outcome, Severity

# What a kind of table makes of the anomalies in its series and its rhythm, with its own findings added.
Findings = Callable[[DetectionContext, list[Anomaly]], Iterable[Anomaly]]


@dataclass(frozen=True)
class Detection:
    anomalies: list[Anomaly]
    checkpoints: tuple[Checkpoint, ...]


class Detector:
    """Of a table or a segment. Its anomalies are the same however the buckets are split among calls to `learn`."""

    def __init__(self, context: DetectionContext, state: State) -> None:
        self.context, self.part = context, state.part
        self._has_points = bool(context.spec.interval and not context.segment)

    def learn(self, buckets: Sequence[Bucket]) -> "Detector":
        context, part = self.context, self.part
        self.learn_matrix(matrix_of(buckets, context.spec, part("matrix"), context.maturing))
        empty_columns.learn(self.matrix, context, part("empty columns"))
        freshness.learn(buckets, context, part("freshness"))
        if not context.segment:
            id_ranges.learn(buckets, context, part("id ranges"))
            rules.learn(buckets, self.matrix, context, part("rules"))
        return self.learn_points(buckets)

    def learn_points(self, buckets: Sequence[Bucket]) -> "Detector":
        if self._has_points:
            from headwater.detect.points import fold

            fold.learn(buckets, self.context, self.part("points"))
        return self

    def learn_matrix(self, matrix: SeriesMatrix) -> "Detector":
        context, part = self.context, self.part
        self.matrix, self.verdicts = matrix, walk.judge(matrix, context, part("bands"))
        runs.learn(matrix, self.verdicts, part("runs"))
        drift.learn(matrix, self.verdicts, context, part("drift"))
        missed_peaks.learn(matrix, context, part("peaks"))
        rare_values.learn(matrix, self.verdicts, context, part("rare values"))
        if context.tuning.combinations:
            combinations.learn(matrix, self.verdicts, context, part("combinations"))
        return self

    def in_series(self) -> list[Anomaly]:
        in_bands = list(runs.anomalies(self.matrix, self.verdicts, self.context, self.part("runs")))
        return [
            *in_bands,
            *drift.anomalies(self.matrix, self.verdicts, self.context, self.part("drift")),
            *missed_peaks.anomalies(self.matrix, self.verdicts, self.context, self.part("peaks")),
            *rare_values.anomalies(self.context, self.part("rare values")),
            *id_ranges.anomalies(self.context, self.part("id ranges"), in_bands),
            *combinations.anomalies(self.context, self.part("combinations")),
        ]

    def in_values(self) -> list[Anomaly]:
        """From its series and its points."""
        if not self._has_points:
            return self.in_series()
        from headwater.detect.points import buckets, findings

        by_point = list(findings.anomalies(self.context, self.part("points")))
        return buckets.with_points(self.in_series(), by_point, self.context)

    def learned(self) -> list[Anomaly]:
        """From its values and its rhythm."""
        return [*self.in_values(), *freshness.gaps(self.context, self.part("freshness"))]


def replayed(context: DetectionContext) -> Detector:
    return Detector(context, State()).learn(list(context.measurements.values()))


def detect(context: DetectionContext, resumed: Resumption, findings: Findings) -> Detection:
    """`context` has the measurements that `resumed` needs."""
    state, contexts, wanted = resumed.state, context.with_segments(), checkpoints.wanted(context)
    detectors = [Detector(each, state.part(each.segment)) for each in contexts]
    rows = state.value("rows", {})  # by segment, those that are in the state
    waiting = [_waiting(each, resumed) for each in contexts]
    saved = [each for each in resumed.checkpoints if each.index in wanted or each.index == resumed.index]
    for index in (each for each in wanted if resumed.index is None or each > resumed.index):
        if not checkpoints.is_worth_saving(bisect_left(context.history.buckets.filled, index)):
            continue
        unlearned: set[int] = set()
        for detector, its in zip(detectors, waiting, strict=True):
            name, before = repr(detector.context.segment), [each for each in its if each.index < index]
            count = rows.get(name, 0) + len(before)
            if count > walk.reviewed_after(context):
                detector.learn(before)
                rows[name], its[:] = count, its[len(before) :]
            else:
                unlearned.update(each.index for each in before)
        if rows:
            saved = [*(e for e in saved if e.index in wanted), checkpoints.saved(context, index, state, unlearned)]
    table, *others = (detector.learn(its) for detector, its in zip(detectors, waiting, strict=True))
    return Detection(_anomalies(table, others, findings), tuple(saved))


def gaps(context: DetectionContext, resumed: Resumption) -> list[Anomaly]:
    """Alone, which is quick. They are all that can change while neither the rows nor the current bucket do."""
    found = []
    for each in context.with_segments():
        state = resumed.state.part(each.segment).part("freshness")
        freshness.learn(_waiting(each, resumed), each, state)
        found += freshness.gaps(each, state)
    return found


def _waiting(context: DetectionContext, resumed: Resumption) -> list[Bucket]:
    first = resumed.index if repr(context.segment) in resumed.state.value("rows", {}) else None
    return [each for each in context.measurements.values() if each.rows and (first is None or each.index >= first)]


def _anomalies(table: Detector, others: Sequence[Detector], findings: Findings) -> list[Anomaly]:
    context = table.context
    learned = [each for each in table.learned() if not turnover.explains(each, context)]
    in_segments = segments.beside_the_table([a for each in others for a in each.learned()], learned, len(others))
    filled = {e.context.segment: empty_columns.ever_filled(e.matrix, e.part("empty columns")) for e in others}
    in_columns = empty_columns.anomalies(table.matrix, context, table.part("empty columns"))
    found = [*findings(context, learned), *schema.events(context, in_columns), *commits.events(context)]
    found = [*(each for each in found if not segments.left_with_its_segments(each, in_segments, filled)), *in_segments]
    found += [loss for loss in revisions.older_losses(context) if not any(map(loss.overlaps, found))]
    dormant = next((anomaly for anomaly in found if anomaly.metric == events.DORMANT), None)
    found = [_as_inherited(anomaly, context, dormant) for anomaly in found]
    if context.history.settling.restatements:
        from headwater.detect.restatements import with_restatements

        found = with_restatements(found, context)
    found += (*relationships.anomalies(context, learned), *_soft_deletes(context))
    found += reconciliations.anomalies(context)
    found += (*rules.violations(table.matrix, context, table.part("rules")), *files.findings(context))
    return [feedback.as_marked(anomaly, context.history.marks) for anomaly in with_shifts(found, context)]


def _soft_deletes(context: DetectionContext) -> Iterable[Anomaly]:
    flagged, flag = context.history.row_changes.flagged, context.spec.deleted_flag
    if not (flagged and flagged.deletions and flag and context.spec.field(flagged.column)):
        return ()
    from headwater.detect import soft_deletes

    return soft_deletes.anomalies(flagged, context)


def _as_inherited(anomaly: Anomaly, context: DetectionContext, dormant: Anomaly | None) -> Anomaly:
    """A break that had already lasted weeks at the first scan has been lived with, and must not block by surprise."""
    if anomaly.end or anomaly is dormant or anomaly.metric == events.DELETED:
        return anomaly
    if dormant and anomaly.start < dormant.start:
        return anomaly.ended(dormant.start, Outcome.DORMANT)
    is_old = context.was_lived_with(anomaly.column, anomaly.start)
    return replace(anomaly, severity=Severity.SOFT) if is_old else anomaly
