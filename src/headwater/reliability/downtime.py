"""How long data was wrong, how soon that was known, and what it cost."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from headwater.model.incidents import Marking, Severity
from headwater.model.runs import SCAN_OF, job_of
from headwater.model.summaries import IncidentSummary
from headwater.model.triage import ActivityEntry, ActivityKind
from headwater.privacy.data_names import without_personal
from headwater.reliability.evidence import Evidence, hours

_SLACK = timedelta(days=2)  # a first scan leaves the latest buckets to be judged by the next


@dataclass(frozen=True)
class Outage:
    """An incident that did harm. Times are in hours."""

    incident: int
    summary: str
    severity: Severity
    start: datetime
    is_open: bool
    in_backfill: bool  # nothing was watching when it began, so it has no time to detect or to resolve
    to_detect: float | None
    to_resolve: float | None  # so far, while it is open
    to_trust: float | None  # from its onset until no bad period was left
    downtime: float
    cost: float | None


def outages(evidence: Evidence) -> Iterator[Outage]:
    entries, harmful = defaultdict(list), {each.incident for its in evidence.faults.values() for each in its}
    for entry in evidence.entries:
        entries[entry.incident].append(entry)
    for incident in sorted(evidence.incidents.values(), key=lambda each: (each.onset, each.id)):
        is_own = (job_of(incident.table) or "").startswith(SCAN_OF)  # a scan that fails says nothing of the data
        its = entries[incident.id]
        if incident.id in harmful and its and not is_own:
            if (
                its[0].kind is ActivityKind.FOUND
                or incident.onset < evidence.first_scans.get(incident.table, incident.onset) - _SLACK
            ):
                yield _in_backfill(incident, evidence.window[1])
            elif its[0].at <= evidence.window[1]:
                yield _live(incident, its, evidence.hourly_costs[incident.table], evidence.window[1])


def _in_backfill(incident: IncidentSummary, now: datetime) -> Outage:
    known = (
        incident.id,
        without_personal(incident.summary),
        incident.severity,
        incident.onset,
        incident.end is None or incident.end > now,
    )
    return Outage(*known, True, None, None, None, hours(incident.onset, min(incident.end or now, now)), None)


def _live(incident: IncidentSummary, entries: Sequence[ActivityEntry], rate: float | None, now: datetime) -> Outage:
    """As it stood at `now`, which may be past."""
    found, last = entries[0].at, {entry.kind: entry.at for entry in entries if entry.at <= now}
    ended = last.get(ActivityKind.ENDED) if incident.end else None
    repaired = last.get(ActivityKind.REPAIRED) if incident.is_repaired else None
    known = incident.id, without_personal(incident.summary), incident.severity, incident.onset, ended is None
    detect, resolve = hours(incident.onset, found), hours(found, ended or now)
    trust = hours(incident.onset, repaired) if repaired else None
    return Outage(*known, False, detect, resolve, trust, detect + resolve, rate and rate * (detect + resolve))


def precision(evidence: Evidence) -> tuple[int, int]:
    """Incidents that people took as real, and all that they marked."""
    marks = [incident.mark for incident in evidence.incidents.values() if incident.mark]
    return len(marks) - marks.count(Marking.FALSE_ALARM), len(marks)
