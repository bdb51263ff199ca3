"""What a report rests on."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from headwater.model.incidents import Marking, Outcome
from headwater.model.rules import Dimension
from headwater.model.summaries import AnomalySummary, IncidentSummary
from headwater.model.timeline import Timeline
from headwater.model.triage import ActivityEntry, Watermark
from headwater.model.verdicts import Span

_NO_FAULT = (Outcome.EXPECTED, Outcome.FALSE_ALARM, Outcome.ADOPTED)


@dataclass(frozen=True)
class Watched:
    timeline: Timeline
    is_snapshot: bool
    known: Span  # from its first bucket to its last scan
    first_scan: datetime
    is_learning: bool  # too young for anything but rules to be checked
    rules: Mapping[str, Dimension]
    watermarks: Sequence[Watermark] = ()
    filled: Set[int] = field(default_factory=frozenset)  # its recent buckets that have rows, if it has skipped a day


@dataclass(frozen=True)
class Evidence:
    window: Span
    tables: Mapping[str, Watched]
    incidents: Mapping[int, IncidentSummary]
    entries: Sequence[ActivityEntry]
    anomalies: Sequence[AnomalySummary]  # with older ones, where an incident changed old rows
    first_scans: Mapping[str, datetime]  # of tables and jobs
    hourly_costs: Mapping[str, float | None]  # of those where incidents began

    @cached_property
    def faults(self) -> Mapping[str, list[AnomalySummary]]:
        """By table, without what people dismissed or what became the new normal."""
        found = defaultdict(list)
        for anomaly in self.anomalies:
            incident = self.incidents.get(anomaly.incident or 0)
            if anomaly.outcome not in _NO_FAULT and not (
                incident and incident.mark in (Marking.EXPECTED, Marking.FALSE_ALARM)
            ):
                found[anomaly.table].append(anomaly)
        return found

    def observed(self, table: str) -> Span:
        """Time that no scan has covered is neither good nor bad."""
        start = max(self.window[0], self.tables[table].known[0])
        return start, max(start, min(self.window[1], self.tables[table].known[1]))

    def hours(self, table: str, anomalies: Iterable[AnomalySummary]) -> tuple[float, float]:
        """Those in which any of these anomalies held, and all that were observed."""
        (start, end), bad = self.observed(table), 0.0
        reached = start
        for anomaly in sorted(anomalies, key=lambda each: each.start):
            first, last = max(reached, anomaly.start), min(end, anomaly.end or end)
            if first < last:
                bad, reached = bad + hours(first, last), last
        return bad, hours(start, end)


def hours(start: datetime, end: datetime) -> float:
    return max(0, end.timestamp() - start.timestamp()) / 3600
