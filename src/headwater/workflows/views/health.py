"""A table's state. Every command, page and API call that shows one asks here."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from sqlalchemy import Connection

from headwater.config.settings import Settings
from headwater.model.incidents import Severity
from headwater.model.phrases import duration
from headwater.model.pillars import Pillar
from headwater.model.runs import JOBS
from headwater.model.summaries import AnomalySummary, TableSummary, longest_pause
from headwater.model.triage import ScanRecord
from headwater.model.verdicts import State, Verdict
from headwater.results.tables import Health
from headwater.store import anomalies, breakers, incidents, scans, stamps, tables
from headwater.store.memo import memo

_OF_TABLES: Sequence[Pillar] = [each for each in Pillar if each is not Pillar.JOB]
_RECENT_SCANS = 100

_Finding = tuple[Health, str | None]  # with a whole sentence, where no open incident of the table's own says why


@dataclass(frozen=True)
class TableState:
    table: TableSummary
    anomalies: Sequence[AnomalySummary]  # those that are open
    doubt: _Finding | None  # why what is stored may not be how the table is
    verdict: Verdict | None  # where a fault may block it

    @property
    def health(self) -> Health:
        return self._gravest[0]

    @property
    def reason(self) -> str | None:
        return self._gravest[1]

    @property
    def pillars(self) -> dict[Pillar, Health]:
        doubted = [self.doubt[0]] if self.doubt else []
        return {each: min([self._by_anomalies(each), *doubted], key=lambda its: its.rank) for each in _OF_TABLES}

    @cached_property
    def _gravest(self) -> _Finding:
        found = [(self._by_anomalies(None), None), *filter(None, (_by_breaker(self.verdict), self.doubt))]
        return self.doubt if self.doubt and self.table.error else min(found, key=lambda each: each[0].rank)

    def _by_anomalies(self, pillar: Pillar | None) -> Health:
        severities = {each.severity for each in self.anomalies if pillar in (None, each.pillar)}
        if Severity.HARD in severities:
            return Health.BROKEN
        if severities or (self.table.has_unmeasured_columns and pillar in (None, Pillar.DISTRIBUTION)):
            return Health.WARNING
        return Health.LEARNING if self.table.is_young and pillar is not Pillar.SCHEMA else Health.OK


def states(
    connection: Connection, settings: Settings, now: datetime, names: Collection[str] | None = None
) -> dict[str, TableState]:
    """Of these tables or jobs, in their order, or else of each watched table."""
    stored = tables.watched(connection) if names is None else tables.some(connection, names)
    wrong = defaultdict[str, list[AnomalySummary]](list)
    for anomaly in anomalies.summaries(connection, names):
        wrong[anomaly.table].append(anomaly)
    verdicts, recent = _verdicts(connection, settings, now, names), scans.page(connection, 0, _RECENT_SCANS)[0]
    failure, pause = _failure(recent), longest_pause([each.started for each in recent if not each.is_partial])
    return {
        name: TableState(stored[name], wrong[name], _doubt(stored[name], failure, pause, now), verdicts.get(name))
        for name in (stored if names is None else names)
        if name in stored
    }


def _verdicts(
    connection: Connection, settings: Settings, now: datetime, names: Collection[str] | None
) -> Mapping[str, Verdict]:
    """On the tables that a fault may block. A server keeps them until something changes, for its lists."""
    if not (due := incidents.tables_that_may_be_blocked(connection, settings.least_blocking, names)):
        return {}
    from headwater.workflows.gating.breaker import verdicts_on

    overrides = breakers.in_force(connection, now)
    basis = tables.saves(connection), stamps.get(connection, stamps.GRAPH), overrides, settings.tables
    last, known = memo(connection).get("verdicts", (None, {}))
    known = known if last == basis else {}
    if new := [name for name in due if name not in known]:
        known = known | {each.subject: each for each in verdicts_on(connection, settings, now, new)}
        memo(connection)["verdicts"] = basis, known
    return {name: known[name] for name in due}


def _by_breaker(verdict: Verdict | None) -> _Finding | None:
    if verdict and verdict.state is State.OPEN:
        return Health.BLOCKED, f"{verdict.subject} is blocked by {verdict.reasons[0].text}"
    if verdict and verdict.would_be is State.OPEN:
        return Health.WARNING, f"{verdict.subject} would be blocked, but for an override or shadow mode"
    return None


def _doubt(table: TableSummary, failure: ScanRecord | None, pause: float, now: datetime) -> _Finding | None:
    if table.ref.source == JOBS:
        return None
    if table.error:
        return Health.UNKNOWN, f"{table.ref} could not be measured: {table.error}"
    if table.absence:
        return Health.UNKNOWN, f"{table.ref} {table.absence}"
    if failure and table.last_scan <= failure.started:
        return Health.UNKNOWN, f"The last scan failed: {failure.failure}"
    if table.rule_error:
        return Health.UNKNOWN, f"A rule of {table.ref} could not be evaluated: {table.rule_error}"
    if (silence := now - table.last_scan).total_seconds() > max(pause, table.longest_pause):
        return Health.STALE, f"{table.ref} has not been scanned for {duration(silence)}"
    return None


def _failure(recent: Sequence[ScanRecord]) -> ScanRecord | None:
    """The newest scan that failed, unless one of all tables has gone well since."""
    last = next((each for each in recent if each.failure or not each.is_partial), None)
    return last if last and last.failure else None
