"""A table's state. Every command, page and API call that shows one asks here."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise

from sqlalchemy import Connection

from headwater.config.settings import Settings
from headwater.model.history import History
from headwater.model.incidents import Severity
from headwater.model.phrases import duration
from headwater.model.pillars import Pillar
from headwater.model.triage import ScanRecord, Spell
from headwater.model.verdicts import State, Verdict, absence
from headwater.results.tables import Health
from headwater.store import anomalies, histories, incidents, scans
from headwater.store.histories import Stored

_OF_TABLES: Sequence[Pillar] = [each for each in Pillar if each is not Pillar.JOB]
_RECENT_SCANS = 100
_SCHEDULED = 24  # scans, after which they are taken to run on a schedule
_LEAST_PAUSE, _LEAST_PAUSE_UNSCHEDULED = timedelta(hours=6), timedelta(days=2)


@dataclass(frozen=True)
class TableState:
    health: Health
    reason: str | None  # a whole sentence, where no open incident of its own says why
    pillars: Mapping[Pillar, Health]


def states(
    connection: Connection, settings: Settings, now: datetime, names: Collection[str] | None = None
) -> dict[str, TableState]:
    """Of these tables or jobs, or else of each watched table."""
    stored, wrong = histories.every(connection), defaultdict[str, list[Spell]](list)
    for spell in anomalies.spells(connection):
        wrong[spell.table].append(spell)
    if names is None:
        names = [name for name, each in stored.items() if each.watched and not each.history.is_job]
    verdicts: Mapping[str, Verdict] = {}
    if incidents.tables_that_may_block(connection, settings.least_blocking):
        from headwater.workflows.gating.breaker import doubted

        verdicts = doubted(connection, settings, now, names)
    recent = scans.page(connection, 0, _RECENT_SCANS)[0]
    failure, pause = _failure(recent), _longest_pause([each.started for each in recent if not each.is_partial])
    return {
        name: _state(stored[name], wrong[name], _doubt(stored[name].history, failure, pause, now), verdicts.get(name))
        for name in names
        if name in stored
    }


def is_young(stored: Stored) -> bool:
    """Whether it has under half the buckets that its bands take to settle."""
    spec = stored.history.spec
    return spec is not None and not stored.history.is_job and 2 * stored.filled < spec.kind.learned_after


def _state(
    stored: Stored, wrong: Sequence[Spell], doubt: tuple[Health, str] | None, verdict: Verdict | None
) -> TableState:
    """The gravest thing that is known of it."""
    found = [(_by_findings(stored, wrong), None), *filter(None, (_by_breaker(verdict), doubt))]
    health, reason = doubt if doubt and stored.history.error else min(found, key=lambda each: each[0].rank)
    pillars = {pillar: _by_findings(stored, wrong, pillar) for pillar in _OF_TABLES}
    if doubt:
        pillars = {pillar: min(health, doubt[0], key=lambda each: each.rank) for pillar, health in pillars.items()}
    return TableState(health, reason, pillars)


def _by_findings(stored: Stored, wrong: Sequence[Spell], pillar: Pillar | None = None) -> Health:
    severities = {each.severity for each in wrong if pillar in (None, each.pillar)}
    if Severity.HARD in severities:
        return Health.BROKEN
    if severities or (stored.history.unmeasured and pillar in (None, Pillar.DISTRIBUTION)):
        return Health.WARNING
    return Health.LEARNING if is_young(stored) and pillar is not Pillar.SCHEMA else Health.OK


def _by_breaker(verdict: Verdict | None) -> tuple[Health, str] | None:
    if verdict and verdict.state is State.OPEN:
        return Health.BLOCKED, f"{verdict.subject} is blocked by {verdict.reasons[0].text}"
    if verdict and verdict.would_be is State.OPEN:
        return Health.WARNING, f"{verdict.subject} would be blocked, but for an override or shadow mode"
    return None


def _doubt(history: History, failure: ScanRecord | None, pause: timedelta, now: datetime) -> tuple[Health, str] | None:
    """Why what is stored may not be how the table is."""
    table, silence = history.ref, now - history.last_scan
    if history.is_job:
        return None
    if history.error:
        return Health.UNKNOWN, f"{table} could not be measured: {history.error}"
    if missing := absence(history):
        return Health.UNKNOWN, f"{table} {missing}"
    if failure and history.last_scan <= failure.started:
        return Health.UNKNOWN, f"The last scan failed: {failure.failure}"
    if error := next((check.error for check in history.checks if check.error), None):
        return Health.UNKNOWN, f"A rule of {table} could not be evaluated: {error}"
    if silence > pause and silence > _longest_pause([at for at, _ in history.arrivals]):
        return Health.STALE, f"{table} has not been scanned for {duration(silence)}"
    return None


def _failure(recent: Sequence[ScanRecord]) -> ScanRecord | None:
    """The newest scan that failed, unless one of all tables has gone well since."""
    last = next((each for each in recent if each.failure or not each.is_partial), None)
    return last if last and last.failure else None


def _longest_pause(times: Sequence[datetime]) -> timedelta:
    """That can pass between scans before they have stopped: twice the longest so far, apart from two outages."""
    pauses = sorted((abs(later - earlier) for earlier, later in pairwise(times)), reverse=True)
    least = _LEAST_PAUSE if len(times) >= _SCHEDULED else _LEAST_PAUSE_UNSCHEDULED
    return max([least, *(2 * each for each in pauses[2:3])])
