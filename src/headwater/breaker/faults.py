"""Which anomalies bear on a reader, and in which periods."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from headwater.detect import feedback
from headwater.diagnose.ranking import is_table_wide
from headwater.lineage.graph import Graph, overlap
from headwater.metrics import events
from headwater.metrics.events import event_of
from headwater.model.history import History
from headwater.model.incidents import UNREPAIRED, Anomaly, Outcome
from headwater.model.lineage import Node
from headwater.model.pillars import Pillar
from headwater.model.timeline import Timeline
from headwater.model.verdicts import Span


@dataclass(frozen=True)
class BreakerInput:
    """All that a verdict rests on."""

    histories: Mapping[str, History]  # of the tables in question and those upstream, and of their jobs
    anomalies: Sequence[Anomaly]
    graph: Graph
    rebuilt: Mapping[str, datetime]  # when the last successful run that writes each table began


@dataclass(frozen=True)
class Fault:
    anomaly: Anomaly
    table: str  # where the bad rows are: the anomaly's own table, or one that was built from it
    periods: tuple[Span, ...]  # none: the table as a whole

    @property
    def is_inherited(self) -> bool:
        return self.table != self.anomaly.table


class Faults:
    def __init__(self, inputs: BreakerInput) -> None:
        self._inputs = inputs

    def reaching(self, wanted: Sequence[Node], period: Span | None, spared: Iterable[str]) -> Iterator[Fault]:
        """`spared` are tables whose own faults do not count, because the reader is what repairs them."""
        spared = set(spared)
        tables = {node.table for node in wanted}
        tables = tables.union(*map(self._inputs.graph.above, tables))
        for anomaly in self._inputs.anomalies:
            if anomaly.table not in tables or event_of(anomaly).harmless:
                continue
            if anomaly.deviation.faint or anomaly.table in spared or not self.reaches(anomaly, wanted):
                continue
            faults = self._inherited(anomaly, wanted) if anomaly.tracking.repaired else self._own(anomaly, bool(period))
            for fault in (each for each in faults if each.table not in spared):
                within = tuple(
                    span for span in fault.periods if not period or (span[0] < period[1] and period[0] < span[1])
                )
                if within or not fault.periods:
                    yield Fault(anomaly, fault.table, within)

    def reaches(self, anomaly: Anomaly, wanted: Sequence[Node]) -> bool:
        columns = () if is_table_wide(anomaly) else anomaly.extent.columns or tuple(filter(None, [anomaly.column]))
        for node in [Node(anomaly.table, column) for column in columns] or [Node(anomaly.table)]:
            if any(self._spreads(node, target) for target in wanted):
                return True
        return False

    def _spreads(self, node: Node, target: Node) -> bool:
        if target.table == node.table and (not (node.column and target.column) or overlap(node.column, target.column)):
            return True
        reach = self._inputs.graph.reach(node)
        return bool(reach.how(target)) if target.column else reach.touches(target.table)

    def _own(self, anomaly: Anomaly, by_period: bool) -> Iterator[Fault]:
        """Without a period, what ended before monitoring began is history."""
        history = self._inputs.histories[anomaly.table]
        periods = self._periods(anomaly, history)
        is_history = not by_period and not anomaly.extent.periods and predates_monitoring(anomaly, history)
        is_adopted = anomaly.outcome is Outcome.ADOPTED and (anomaly.end or anomaly.last) > history.first_scan
        lasts = periods or anomaly.outcome in (None, Outcome.RESOLVED, Outcome.ADOPTED)
        if (anomaly.outcome in UNREPAIRED or is_adopted) and lasts and not is_history:
            yield Fault(anomaly, anomaly.table, periods)

    def _periods(self, anomaly: Anomaly, history: History) -> tuple[Span, ...]:
        spec, is_of_all_rows = history.spec, event_of(anomaly).undated or anomaly.deviation.rewritten
        is_timeless = is_of_all_rows or anomaly.pillar in (Pillar.SCHEMA, Pillar.JOB)
        is_undated = (anomaly.is_rule or anomaly.metric == events.UNREAD) and not anomaly.extent.periods
        if not spec or spec.kind.is_snapshot or history.is_job or is_timeless or is_undated:
            return ()
        timeline = Timeline(anomaly.grain, spec.timeline.zone)
        if anomaly.extent.periods:
            return merged((start, timeline.start(timeline.index(start) + 1)) for start in anomaly.extent.periods)
        is_silent = anomaly.pillar is Pillar.FRESHNESS and anomaly.end is None  # and so are the periods still pending
        goes_on = is_silent or (anomaly.outcome is Outcome.ADOPTED and anomaly.left_band)
        last = history.last_scan if goes_on else anomaly.last
        return ((anomaly.start, anomaly.extent.reverted or timeline.start(timeline.index(last) + 1)),)

    def _inherited(self, anomaly: Anomaly, wanted: Sequence[Node]) -> Iterator[Fault]:
        """The anomaly has been repaired. What was built while it was there still holds its rows."""
        source, graph = self._inputs.histories[anomaly.table], self._inputs.graph
        if feedback.is_accepted(anomaly, source.marks):
            return
        periods = self._periods(anomaly, source)
        for table, history in self._inputs.histories.items():
            if table not in graph.below(anomaly.table) or any(job.origin == "view" for job in graph.writers(table)):
                continue
            if not history.spec or not self.reaches(anomaly, [Node(table)]):
                continue
            feeds = any(each.table == table or table in graph.above(each.table) for each in wanted)
            if feeds and (stale := list(self._built_from(anomaly, periods, table))):
                yield Fault(anomaly, table, () if history.spec.kind.is_snapshot else merged(stale))

    def _built_from(self, anomaly: Anomaly, periods: tuple[Span, ...], table: str) -> Iterator[Span]:
        history, rebuilt = self._inputs.histories[table], self._inputs.rebuilt.get(table)
        assert history.spec and anomaly.tracking.repaired
        (last_bad, repaired), start = anomaly.tracking.repaired, history.spec.timeline.start
        buckets = sorted(history.buckets.items())[-1 if history.spec.kind.is_snapshot else 0 :]
        for index, bucket in buckets if not (rebuilt and rebuilt > last_bad) else ():
            span = start(index), start(index + 1)
            was_built = (
                not anomaly.tracking.found_after or bucket.changed_at > anomaly.tracking.found_after
            ) and bucket.changed_at <= last_bad
            overlaps = history.spec.kind.is_snapshot or any(span[0] < end and first < span[1] for first, end in periods)
            if bucket.rows and was_built and bucket.changed_at < repaired and overlaps:
                yield span


def predates_monitoring(anomaly: Anomaly, history: History) -> bool:
    """It was over before the last bucket that the first scan found complete, and is as it was then."""
    if not anomaly.end or not history.spec:
        return False
    index, began = history.spec.timeline.index, history.first_scan
    span = range(index(anomaly.start), index(anomaly.last) + 1)
    if anomaly.end > began or span.stop >= index(began):
        return False
    changes = (history.buckets[i].changed_at for i in span if i in history.buckets)
    return not anomaly.tracking.found_after or all(at <= began for at in changes)


def merged(spans: Iterable[Span]) -> tuple[Span, ...]:
    found: list[Span] = []
    for start, end in sorted(spans):
        if found and start <= found[-1][1]:
            start, end = found[-1][0], max(end, found.pop()[1])
        found.append((start, end))
    return tuple(found)
