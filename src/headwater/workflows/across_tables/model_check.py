"""One model in a scan: its inputs, whether it or they have changed, and whether one of them has an incident."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property, partial

from headwater.lineage.graph import Graph
from headwater.metrics import events
from headwater.metrics.events import event_of
from headwater.model.history import History
from headwater.model.incidents import Anomaly, Severity
from headwater.model.learned_relationships import LearnedRelationship
from headwater.model.lineage import Node, digest_of
from headwater.model.pillars import Pillar
from headwater.model.reconciliations import Figure, Reconciliation
from headwater.relationships.models.changes import Changes
from headwater.relationships.models.comparison import Comparison
from headwater.relationships.models.update import updated
from headwater.relationships.scan import is_ignored
from headwater.store import anomalies, tables
from headwater.workflows.across_tables.scanned import ScannedTables

_RECENT = timedelta(days=3)  # a difference may follow from an input's incident that began or ended this long before


class ModelCheck:
    def __init__(self, scanned: ScannedTables, graph: Graph, history: History) -> None:
        assert history.spec
        self.scanned, self.graph, self.history, self.spec = scanned, graph, history, history.spec
        self.name, self.now = str(history.ref), history.last_scan
        self.basis = digest_of(repr(history.spec.basis))
        self._settings = scanned.settings_of(self.name)
        self.blocks_on_soft = self._settings.block_on is Severity.SOFT

    def ignores(self, name: str | None) -> bool:
        """A statement, or a column."""
        return bool(name) and is_ignored(LearnedRelationship("", name or "", ()), self._settings.ignore_relationships)

    def can_sum(self, figures: Iterable[Figure]) -> bool:
        fields = (self.spec.field(each.column) for each in figures if each.column)
        return all(each and each.reading.is_number and not (each.private or self.ignores(each.name)) for each in fields)

    @cached_property
    def inputs(self) -> dict[str, History]:
        """The watched tables that it reads, also through views that are not watched."""
        found, waiting, seen = {}, self.graph.parents(self.name), {self.name}
        while waiting:
            if (name := waiting.pop(0)) not in seen:
                seen.add(name)
                if history := self.scanned.history(name):
                    found[name] = history
                elif self.graph.is_view(name):
                    waiting += self.graph.parents(name)
        return found

    def has_changed(self, before: Reconciliation) -> bool:
        """Since it was compared, or if it never could be, since the last scan."""
        since = before.compared_at or (self.scanned.scan_before(self.history) if before.unchecked else None)
        if not since or self.scanned.scan.request.full:
            return True
        return any(self.changed_buckets(each, since) for each in (self.history, *self.inputs.values()))

    def changed_buckets(self, history: History, since: datetime) -> list[int]:
        return [i for i, each in history.buckets.items() if each.changed_at > since or each.changed_at == self.now]

    def updated(self, before: Reconciliation, found: Comparison | None) -> Reconciliation:
        """With nothing `found`, only time has passed."""
        timeline = None if before.is_whole else self.spec.timeline
        changes = Changes(before, found or Comparison.as_before(before), self.now, timeline)
        after = updated(changes, partial(self._has_cause_upstream, before))
        return replace(after, compared_at=self.now if found else before.compared_at)

    def _has_cause_upstream(self, its: Reconciliation, bucket: int) -> bool:
        """One that blocks may have held the build. Any other is in a full build too, but a merge may drop its rows."""
        timeline, recently = self.spec.timeline, self.now - _RECENT
        start, end = timeline.start(bucket), timeline.start(bucket + 1)
        for each in (each for each in self._faults_upstream if its.is_incremental or self._blocks(each)):
            is_new = max(each.tracking.found_after or each.start, each.end or each.start) >= recently
            is_in_it = not its.is_whole and each.start < end and start < each.last + each.grain.duration
            if is_new or (not each.end and each.severity is Severity.HARD) or is_in_it:
                return True
        return False

    def _blocks(self, anomaly: Anomaly) -> bool:
        return anomaly.severity in (Severity.HARD, self.scanned.settings_of(anomaly.table).block_on)

    @cached_property
    def _faults_upstream(self) -> list[Anomaly]:
        """Those that are open, or that a scan has seen come. The rest are history."""
        with self.scanned.scan.store.reading() as connection:
            above = tables.some(connection, self.graph.above(self.name).keys() - {self.name})
            found = anomalies.of_tables(connection, [each.id for each in above.values()]).values()
        return list(self._reaching(e for e in found if e.is_unsettled and (e.tracking.found_after or not e.end)))

    def _reaching(self, found: Iterable[Anomaly]) -> Iterator[Anomaly]:
        for each in (e for e in found if not (e.deviation.faint or event_of(e).harmless or e.metric == events.ADDED)):
            is_of_columns = each.pillar in (Pillar.DISTRIBUTION, Pillar.SCHEMA)
            columns = each.extent.columns or (each.column,) if is_of_columns else (None,)
            if any(self.graph.reach(Node(each.table, column)).touches(self.name) for column in columns):
                yield each
