"""One table's part of a scan: read what is stored, examine it, and commit."""

import re
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import partial
from hashlib import sha256
from pathlib import Path

from headwater.breaker.faults import predates_monitoring
from headwater.config.settings import FILE_NAME, Settings, TableSettings
from headwater.detect.context import DetectionContext
from headwater.measure import ledger
from headwater.model.errors import ConfigError, HeadwaterError, SourceError, unexpected
from headwater.model.history import History
from headwater.model.incidents import Anomaly, Severity
from headwater.model.pillars import Pillar
from headwater.model.spec import SPEC_VERSION
from headwater.model.tables import TableRef
from headwater.model.triage import QueryRecord
from headwater.model.tuning import Tuning
from headwater.plan.inference.revise import with_privacy
from headwater.store import anomalies, histories, scans, unfinished
from headwater.store.database import Store
from headwater.store.histories import Stored
from headwater.store.sources import Seen
from headwater.workflows import rules
from headwater.workflows.locating.listing import Listing
from headwater.workflows.locating.targets import FRAMES, Target
from headwater.workflows.scanning.request import ScanRequest
from headwater.workflows.scanning.resuming import StoredStash
from headwater.workflows.table import judge
from headwater.workflows.table.commit import commit
from headwater.workflows.table.examine import examined, if_unchanged
from headwater.workflows.table.observe import Request

_OF_ROWS = (Pillar.VOLUME, Pillar.DISTRIBUTION)
_OVERTAKEN = timedelta(hours=1)  # a save this little ahead of the real time is by a scan that began after this one


@dataclass
class Outcome:
    errors: list[HeadwaterError] = field(default_factory=list)
    queries: list[QueryRecord] = field(default_factory=list)
    planned: list[str] = field(default_factory=list)  # by a dry run
    seconds: float = 0
    unchanged: tuple[Stored, History] | None = None  # these are saved together, by `touch`


class TableScans:
    def __init__(
        self,
        project: Path,
        settings: Settings,
        store: Store,
        asked: ScanRequest,
        known: Mapping[str, Target],
        stored: Mapping[str, Stored],
        seen: Mapping[str, Seen],
    ) -> None:
        """`stored` and `seen` are the store as the scan found it."""
        self._settings, self._store, self._request = settings, store, asked
        self._known, self._stored, self._seen = known, stored, seen
        self._imported = rules.imported(project, settings)

    def scan(self, found: Listing, ref: TableRef, progress: Callable[[float], None]) -> Outcome:
        began, outcome = time.monotonic(), Outcome()
        while not self._attempt(found, ref, progress, outcome):
            pass  # another scan saved it meanwhile, so most of the work is now done
        if found.source.is_unpopulated(ref) and not rules.settings_of(str(ref), self._settings, self._imported).rules:
            outcome.errors = []  # it stays unknown, but nothing has failed
        outcome.seconds = time.monotonic() - began
        return outcome

    def touch(self, outcomes: Collection[Outcome]) -> None:
        with self._store.writing() as connection:
            for stored, history in (each.unchanged for each in outcomes if each.unchanged):
                if histories.touch(connection, stored, history):
                    scans.note_sighting(connection, stored.id, history)

    def _attempt(self, found: Listing, ref: TableRef, progress: Callable[[float], None], outcome: Outcome) -> bool:
        name, asked = str(ref), self._request
        clock = asked.clock if asked.real_time else asked.clock - found.behind  # a replica is judged as it stands
        with self._store.reading() as connection:
            stored = histories.load(connection, name, self._stored.get(name))
            known = anomalies.of_tables(connection, [stored.id]).values() if stored else ()
        history = with_privacy(stored.history) if stored else self._first_history(ref, clock)
        settings = rules.settings_of(name, self._settings, self._imported)
        if stored and self._is_done(stored, clock, found):
            outcome.errors = _errors(history, settings, SourceError(history.error) if history.error else None)
            return True
        if clock < history.last_scan < clock + _OVERTAKEN:  # it was set back a little, or another machine's is ahead
            clock = history.last_scan
        tuning = replace(judge.checked_tuning(settings), complete_until=asked.complete_until)
        judged_by = sha256(repr((settings, self._settings.kept_for, SPEC_VERSION)).encode()).hexdigest()[:16]
        is_as_stored = stored and stored.watched and history is stored.history
        is_routine = is_as_stored and not (asked.full or asked.is_gate or asked.dry_run)
        same = (
            is_routine
            and history.judged_by == judged_by
            and if_unchanged(found, history, known, settings, tuning, clock)
        )
        if stored and same:
            outcome.unchanged = replace(stored, history=_light(history)), _light(same)
            return True
        request = self._table_request(history, known, settings, found, clock, progress, outcome)
        try:
            observed, judged, error = examined(found, history, known, request, tuning)
        except Exception as bug:  # whatever odd data has set it off, the other tables are still worth a scan
            error = bug if isinstance(bug, SourceError) else unexpected(bug)  # a source may tell only as it closes
            observed, judged = replace(history, error=error.message), list(known)
        if hidden := _hidden_by_new_buckets(history, observed, known, judged, settings):
            error = ConfigError(
                f"its new grain, time column or time zone would hide incident {hidden.incident}, which blocks it",
                f"first repair the data, or run `headwater mark {hidden.incident} expected`",
            )
            observed, judged = replace(history, error=error.message), list(known)
        observed = replace(observed, judged_by=None if asked.is_gate else judged_by)  # a gate replays only part
        if not asked.dry_run:
            with self._store.writing() as connection:
                if not commit(connection, stored, observed, judged, settings, clock):
                    return False
                unfinished.drop(connection, [] if error else [name])
        outcome.errors = _errors(observed, settings, error)
        return True

    def _is_done(self, stored: Stored, clock: datetime, found: Listing) -> bool:
        """By a scan that began later, or by another scanner of a shared store since this one began."""
        asked, last, before = self._request, stored.history.last_scan, self._stored.get(str(stored.history.ref))
        is_by_another = not before or before.history.last_scan != last
        if clock < last and (asked.real_time or found.behind or (is_by_another and last < clock + _OVERTAKEN)):
            return True
        return self._store.is_shared and is_by_another and not (asked.is_gate or asked.full or asked.real_time)

    def _table_request(
        self,
        history: History,
        known: Collection[Anomaly],
        settings: TableSettings,
        found: Listing,
        clock: datetime,
        progress: Callable[[float], None],
        outcome: Outcome,
    ) -> Request:
        name, asked = str(history.ref), self._request
        context = DetectionContext(history, judge.spec_of(history, settings), Tuning())
        index = context.timeline.index
        marked = (each for each in known if each.lower is not None or each.periods)
        return Request(
            settings,
            self._settings.named_columns(name),
            clock,
            asked.real_time or (asked.clock if found.behind else None),
            asked.full,
            marked=context.buckets_of(marked),
            progress=progress,
            opener=partial(rules.other_table, self._known, history.ref.source),
            note_query=lambda sql, seconds, rows: outcome.queries.append(
                QueryRecord(name, seconds, rows, _masked(sql))
            ),
            retention=self._settings.kept_for,
            pinned=min((a.start for a in known if not a.end or _blocks(a, history, settings)), default=None),
            again={each for first, last in asked.again for each in range(index(first), index(last) + 1)},
            is_gate=asked.is_gate,
            stash=None if asked.dry_run else StoredStash(self._store, name, clock),
            planned=outcome.planned if asked.dry_run else None,
        )

    def _first_history(self, ref: TableRef, clock: datetime) -> History:
        """A table has appeared if its source was listed without it. One that was only excluded has not."""
        history = History(ref, clock, clock)
        appeared = ref.source != FRAMES and ref.source in self._seen and str(ref) not in self._seen[ref.source].listing
        return ledger.with_schema(history, None, clock) if appeared else history


def _blocks(anomaly: Anomaly, history: History, settings: TableSettings) -> bool:
    """Whether its bad rows hold readers back."""
    is_grave = anomaly.severity is Severity.HARD or settings.block_on is Severity.SOFT
    has_bad_rows = anomaly.is_unsettled and not anomaly.repaired and anomaly.pillar in _OF_ROWS
    return is_grave and has_bad_rows and not anomaly.is_rule and not predates_monitoring(anomaly, history)


def _hidden_by_new_buckets(
    before: History, after: History, known: Collection[Anomaly], found: Collection[Anomaly], settings: TableSettings
) -> Anomaly | None:
    """A fault in a column that blocked, and does not show now that settings put the same rows in other buckets."""
    old, new = before.spec, after.spec
    if not old or not new or old.basis == new.basis or old.settings == new.settings or old.where != new.where:
        return None
    shown = {each.column for each in found if each.severity is Severity.HARD or settings.block_on is Severity.SOFT}
    in_rows = (each for each in known if each.strength and each.column and new.field(each.column))
    return next((a for a in in_rows if _blocks(a, before, settings) and a.column not in shown), None)


def _light(history: History) -> History:
    return replace(history, buckets={})


def _masked(sql: str) -> str:
    """Its literals may be values of the data."""
    sql = re.sub(r"^SELECT b, a0.*? FROM \((?=SELECT b, )", "", sql)  # the outer query only renames
    return " ".join(re.sub(r"'(?:[^'\\]|\\.)*('|\\?$)|\b\d[\d.]*", "?", sql[:400]).split())[:200]


def _errors(history: History, settings: TableSettings, error: HeadwaterError | None) -> list[HeadwaterError]:
    found = []
    if error:
        hint = error.hint or f"check that SELECT * runs on it, or `exclude` it in {FILE_NAME}"
        found.append(type(error)(f"{history.ref} could not be measured: {error.message}", hint))
    for rule, check in ((r, c) for r in settings.rules for c in history.checks if c.error and c.key == r.key):
        kind = ConfigError if check.is_misspelt else SourceError
        found.append(kind(f"the rule [{rule}] of {history.ref} could not be evaluated: {check.error}", check.hint))
    return found
