"""Which anomalies bear on a reader, and in which periods."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from headwater.detect import feedback
from headwater.diagnose.ranking import is_table_wide
from headwater.lineage.graph import Graph, overlap
from headwater.metrics import events
from headwater.metrics.events import event_of
from headwater.model.buckets import BucketCount
from headwater.model.history import History
from headwater.model.incidents import UNREPAIRED, Anomaly, Outcome
from headwater.model.lineage import Lineage, Node
from headwater.model.pillars import Pillar
from headwater.model.timeline import Timeline
from headwater.model.verdicts import Span


@dataclass(frozen=True)
class Fault:
    anomaly: Anomaly
    table: str  # where the bad rows are: the anomaly's own table, or one that was built from it
    periods: tuple[Span, ...]  # none: the table as a whole

    @property
    def is_inherited(self) -> bool:
        return self.table != self.anomaly.table


@dataclass(frozen=True)
class BreakerInput:
    """All that a verdict rests on."""

    histories: Mapping[str, History]  # of the tables in question and those upstream, and of their jobs
    anomalies: Sequence[Anomaly]
    graph: Graph = field(default_factory=lambda: Graph(Lineage()))
    rebuilt: Mapping[str, datetime] = field(default_factory=dict)  # when each table's last successful run began

    def faults(self, wanted: Sequence[Node], period: Span | None, spared: Iterable[str]) -> Iterator[Fault]:
        """`spared` are tables whose own faults do not count, because the reader is what repairs them."""
        spared = set(spared)
        tables = {node.table for node in wanted}
        tables = tables.union(*map(self.graph.above, tables))
        for anomaly in self.anomalies:
            if anomaly.table not in tables or event_of(anomaly).harmless:
                continue
            if anomaly.deviation.faint or anomaly.table in spared or not self.reaches(anomaly, wanted):
                continue
            faults = self._inherited(anomaly, wanted) if anomaly.tracking.repaired else self._own(anomaly, bool(period))
            for fault in (each for each in faults if each.table not in spared):
                within = tuple(span for span in fault.periods if not period or _overlap(span, period))
                if within or not fault.periods:
                    yield Fault(anomaly, fault.table, within)

    def reaches(self, anomaly: Anomaly, wanted: Sequence[Node]) -> bool:
        columns = () if is_table_wide(anomaly) else anomaly.extent.columns or tuple(filter(None, [anomaly.column]))
        nodes = [Node(anomaly.table, column) for column in columns] or [Node(anomaly.table)]
        return any(self._spreads(node, target) for node in nodes for target in wanted)

    def _spreads(self, node: Node, target: Node) -> bool:
        if target.table == node.table and (not (node.column and target.column) or overlap(node.column, target.column)):
            return True
        reach = self.graph.reach(node)
        return bool(reach.how(target)) if target.column else reach.touches(target.table)

    def _own(self, anomaly: Anomaly, by_period: bool) -> Iterator[Fault]:
        """Without a period, what ended before monitoring began is history."""
        history = self.histories[anomaly.table]
        periods = self._periods(anomaly, history)
        is_learned = not anomaly.extent.periods or event_of(anomaly).is_relationship
        is_history = not by_period and is_learned and predates_monitoring(anomaly, history)
        is_adopted = anomaly.outcome is Outcome.ADOPTED and (anomaly.end or anomaly.last) > history.first_scan
        lasts = periods or anomaly.outcome in (None, Outcome.RESOLVED, Outcome.ADOPTED)
        if (anomaly.outcome in UNREPAIRED or is_adopted) and lasts and not is_history:
            yield Fault(anomaly, anomaly.table, periods)

    def _periods(self, anomaly: Anomaly, history: History) -> tuple[Span, ...]:
        is_of_all_rows = event_of(anomaly).undated or anomaly.deviation.rewritten
        is_timeless = is_of_all_rows or anomaly.pillar in (Pillar.SCHEMA, Pillar.JOB)
        is_undated = (anomaly.is_rule or anomaly.metric == events.UNREAD) and not anomaly.extent.periods
        if not (current := timeline_of_periods(history)) or history.is_job or is_timeless or is_undated:
            return ()
        timeline = Timeline(anomaly.grain, current.zone)
        if anomaly.extent.periods:
            return merged((start, timeline.start(timeline.index(start) + 1)) for start in anomaly.extent.periods)
        is_silent = anomaly.pillar is Pillar.FRESHNESS and anomaly.end is None  # and so are the periods still pending
        goes_on = is_silent or (anomaly.outcome is Outcome.ADOPTED and anomaly.left_band)
        last = history.last_scan if goes_on else anomaly.last
        return ((anomaly.start, anomaly.extent.reverted or timeline.start(timeline.index(last) + 1)),)

    def _inherited(self, anomaly: Anomaly, wanted: Sequence[Node]) -> Iterator[Fault]:
        """The anomaly has been repaired. What was built while it was there still holds its rows."""
        source, graph = self.histories[anomaly.table], self.graph
        if feedback.is_accepted(anomaly, source.marks):
            return
        periods = self._periods(anomaly, source)
        for table, history in self.histories.items():
            if table not in graph.below(anomaly.table) or graph.is_view(table):
                continue
            feeds = any(each.table == table or table in graph.above(each.table) for each in wanted)
            if not history.spec or not feeds or not self.reaches(anomaly, [Node(table)]):
                continue
            if timeline := timeline_of_periods(history):
                built = (i for i, bucket in history.buckets.items() if self._is_built_from(anomaly, table, bucket))
                spans = ((timeline.start(index), timeline.start(index + 1)) for index in built)
                if stale := merged(span for span in spans if any(_overlap(span, each) for each in periods)):
                    yield Fault(anomaly, table, stale)
            elif history.buckets and self._is_built_from(anomaly, table, history.buckets[max(history.buckets)]):
                yield Fault(anomaly, table, ())

    def _is_built_from(self, anomaly: Anomaly, table: str, bucket: BucketCount) -> bool:
        assert anomaly.tracking.repaired
        (last_bad, repaired), after, at = anomaly.tracking.repaired, anomaly.tracking.found_after, bucket.changed_at
        is_rebuilt = self.rebuilt.get(table, last_bad) > last_bad
        return bool(bucket.rows) and not is_rebuilt and (not after or after < at) and at <= last_bad and at < repaired


def timeline_of_periods(history: History) -> Timeline | None:
    """None where the table is only ever good or bad as a whole."""
    return history.spec.timeline if history.spec and not history.spec.kind.is_snapshot else None


def _overlap(a: Span, b: Span) -> bool:
    return a[0] < b[1] and b[0] < a[1]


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
