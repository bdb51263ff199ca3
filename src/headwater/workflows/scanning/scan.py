"""The main job: list each source, measure and judge its tables, then group what was found."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from pathlib import Path

from headwater.config.settings import FILE_NAME, Settings
from headwater.lineage.graph import Graph
from headwater.model.errors import ConfigError, HeadwaterError, SourceError, UsageError
from headwater.model.lineage import LostLineageError, Problem
from headwater.model.names import matches, resolve
from headwater.model.runs import SCAN_OF, Failure, Run
from headwater.model.tables import TableRef
from headwater.model.triage import ScanRecord
from headwater.results.incidents import Incidents
from headwater.results.scan import ScanResult
from headwater.store import histories, incidents, retention, scans, sources
from headwater.store import runs as stored_runs
from headwater.store.database import Leases, Store
from headwater.workflows import upkeep
from headwater.workflows.gating.breaker import Breaker, note_states
from headwater.workflows.locating import listing
from headwater.workflows.locating.listing import Listing
from headwater.workflows.locating.targets import GIVEN, Target, chosen_targets, closing, known_targets
from headwater.workflows.runs import jobs
from headwater.workflows.scanning import diagnosis, slips
from headwater.workflows.scanning.one_table import Outcome, TableScans
from headwater.workflows.scanning.request import ScanRequest, open_store
from headwater.workflows.scanning.worker_pool import work_through
from headwater.workflows.triage.group import regroup
from headwater.workflows.triage.mark import approve_planned
from headwater.workflows.views import status
from headwater.workflows.views.health import states

_RECORDED_ERRORS = 20
_TABLES_A_WORKER = 4  # fewer are scanned in turn, since each may then use every core


@dataclass(frozen=True)
class _Past:
    """The store as the scan found it."""

    tables: dict[str, histories.Stored]
    sources: dict[str, sources.Seen]
    ended: set[int]  # incidents that are old news
    has_failed: bool  # the last run of a source's scan


def scan(project: Path, settings: Settings, request: ScanRequest, store: Store | None = None) -> ScanResult:
    store = store or open_store(project, settings, request)
    with store.reading() as connection:
        seen = sources.every(connection)
        last_runs = stored_runs.latest(connection, [f"{SCAN_OF}{name}" for name in seen], 1).values()
        has_failed = any(run.failure for its in last_runs for run in its)
        past = _Past(histories.every(connection), seen, incidents.ended(connection), has_failed)
    known = known_targets(project, settings, past.sources)
    targets = chosen_targets(request.sources, known, project)
    known |= {target.name: target for target in targets}
    if request.only_sources is not None:
        targets = [target for name, target in known.items() if name in request.only_sources]
    with closing(known.values()), store.scanning() as leases:
        result = _Scan(project, settings, store, request, known, past).run(
            targets, Leases() if request.is_gate or request.dry_run else leases
        )
    return replace(result, saved=store.is_saved and not request.dry_run)


class _Scan:
    def __init__(
        self,
        project: Path,
        settings: Settings,
        store: Store,
        request: ScanRequest,
        known: dict[str, Target],
        past: _Past,
    ) -> None:
        self._project, self._settings, self._store, self._request, self._known = (
            project,
            settings,
            store,
            request,
            known,
        )
        self._covered: list[str] = []
        self._jobs: set[str] = set()
        self._errors: list[HeadwaterError] = []
        self._problems: tuple[Problem, ...] = ()
        self._wrong_lineage: str | None = None  # then every gate refuses
        self._failed: dict[str, HeadwaterError] = {}  # the sources that did not answer
        self._outcomes: dict[str, Outcome] = {}
        self._stored, self._seen, self._ended = past.tables, past.sources, past.ended
        self._has_failed = past.has_failed

    def run(self, targets: Sequence[Target], leases: Leases) -> ScanResult:
        started = time.monotonic()
        for target in targets:
            listing.check_binding(target, self._seen.get(target.name))
        listings = [found for target in targets if (found := self._list(target))]
        if not self._request.tables:
            self._errors += (error for each in listings for error in each.source.listing_errors())
        listing.check_names(listings, self._known, self._settings, self._stored)
        self._check_slips(listings)
        work = self._work(listings)
        if not self._request.dry_run:
            self._remember(listings)
        self._scan_tables(listings, work, leases)
        if not self._request.dry_run:
            self._conclude(listings)
            if not self._request.is_gate:
                self._record(time.monotonic() - started)
        result = self._result(listings)
        if not listings and self._errors:
            self._errors[0].exit_code = result.exit_code
            raise self._errors[0]
        return result

    def _check_slips(self, listings: list[Listing]) -> None:
        settings, found = self._settings, list[ConfigError]()
        answered, refs = {each.target.name for each in listings}, [ref for each in listings for ref in each.tables]
        if answered.issuperset(self._known) and answered.isdisjoint(GIVEN):  # or the table may be in another source
            found += slips.unmatched(self._project, settings, {*map(str, refs), *self._stored})
        if any(each.watched and listing.is_dropped(each, self._known, settings) for each in self._stored.values()):
            with self._store.reading() as connection:
                found += slips.abandoned(
                    Breaker(connection, settings, self._request.clock), settings, self._known, refs
                )
        if found:
            raise found[0]

    def _scan_tables(self, listings: list[Listing], work: list[tuple[Listing, TableRef]], leases: Leases) -> None:
        tables = TableScans(
            self._project, self._settings, self._store, self._request, self._known, self._stored, self._seen
        )
        shares: dict[TableRef, float] = {}

        def report(ref: TableRef, share: float) -> None:
            shares[ref] = share
            self._request.progress(ref.name, sum(shares.copy().values()) / len(work))

        def scan_table(found: Listing, refs: dict[str, TableRef], name: str) -> Outcome:
            report(refs[name], 0)
            outcome = tables.scan(found, refs[name], partial(report, refs[name]))
            report(refs[name], 1)
            return outcome

        for found in listings:
            refs = {str(ref): ref for its, ref in work if its is found}
            workers = min(found.source.connections, len(refs) // _TABLES_A_WORKER) if self._store.is_saved else 1
            outcomes = work_through(list(refs), partial(scan_table, found, refs), leases, max(workers, 1))
            if any(each.unchanged for each in outcomes.values()):
                tables.touch(outcomes.values())
            self._outcomes |= outcomes
            self._covered += refs
            self._errors += (error for each in outcomes.values() for error in each.errors)

    def _list(self, target: Target) -> Listing | None:
        try:
            return listing.list_source(
                target, target.name in self._seen, self._request.real_time and self._request.clock
            )
        except SourceError as error:
            self._errors.append(error)
            self._failed[target.name] = error
            its = {name: s.id for name, s in self._stored.items() if s.watched and s.history.ref.source == target.name}
            self._covered += its
            if not self._request.dry_run:
                with self._store.writing() as connection:
                    histories.set_error(connection, its.values(), error.message)
            return None

    def _work(self, listings: list[Listing]) -> list[tuple[Listing, TableRef]]:
        work = {
            str(ref): (each, ref)
            for each in listings
            for ref in listing.watched(each, self._settings, self._stored, self._request.tables)
        }
        if not self._request.tables:
            if listings and not work and not self._errors:
                raise ConfigError("every table is left out", f"check `include` and `exclude` in {FILE_NAME}")
            return list(work.values())
        # A name that matches nothing may be in the source that did not answer.
        if self._errors or self._request.only_sources is not None:
            return [work[name] for name in work if any(matches(name, wanted) for wanted in self._request.tables)]
        return [work[name] for name in dict.fromkeys(resolve(wanted, work, "table") for wanted in self._request.tables)]

    def _remember(self, listings: list[Listing]) -> None:
        """Before any table is saved, so that a kill leaves none without its source."""
        with self._store.writing() as connection:
            seen = sources.every(connection)
            for found in listings:
                name, location = found.target.name, found.target.remembered_as(self._project)
                before = seen.get(name, sources.Seen(None, frozenset(map(str, found.tables)), found.source.identity()))
                if before.location and location and before.location != location and name not in self._seen:
                    raise UsageError(f"another scan has just given the name {name} to {before.location}", "scan again")
                if name not in seen or before.location != location:
                    sources.save(connection, name, replace(before, location=location))

    def _conclude(self, listings: list[Listing]) -> None:
        with self._store.writing() as connection:
            for each in () if self._request.tables else listings:
                seen = sources.Seen(
                    each.target.remembered_as(self._project), frozenset(map(str, each.tables)), each.source.identity()
                )
                if seen != self._seen.get(each.target.name, seen):
                    sources.save(connection, each.target.name, seen)
            for stored in self._stored.values():
                if stored.watched and listing.is_dropped(stored, self._known, self._settings):
                    upkeep.retire(connection, stored, self._request.clock)
        scanned = (each.history.last_scan for each in self._stored.values() if not each.history.is_job)
        last_scan = max(scanned, default=None)
        try:
            found = diagnosis.refresh_lineage(
                self._store, self._project, self._settings, self._known, listings, self._request.clock, last_scan
            )
        except UsageError as error:  # the tables are still worth grouping, by the lineage that was stored
            self._errors.append(error)
            self._wrong_lineage = None if isinstance(error, LostLineageError) else error.message
        else:
            self._problems = found.problems
            if found.edges:
                diagnosis.look_upstream(self._store, self._settings, Graph(found), listings)
        runs, unread = jobs.runs_in_files(self._project, self._settings)
        runs += self._own_runs(listings)
        self._problems += tuple(unread)
        with self._store.writing() as connection:
            judged = jobs.record(
                connection, self._settings, runs, self._request.clock, every_job=not self._request.tables
            )
            self._jobs = set(() if self._request.tables else judged)
            regroup(connection)
            approve_planned(connection, self._project, self._settings, self._request.clock)

    def _record(self, seconds: float) -> None:
        request, errors = self._request, tuple(error.message for error in self._errors[:_RECORDED_ERRORS])
        queries = [query for each in self._outcomes.values() for query in each.queries]
        asked = len(queries), sum(query.seconds for query in queries)
        note_states(self._store, self._settings, request.clock)
        with self._store.writing() as connection:
            scans.add(
                connection,
                ScanRecord(
                    request.clock,
                    seconds,
                    len(self._covered),
                    bool(request.tables),
                    errors,
                    *asked,
                    self._wrong_lineage,
                ),
                queries,
            )
            if kept_for := self._settings.kept_for:
                retention.trim(connection, request.clock - kept_for)

    def _own_runs(self, listings: list[Listing]) -> Iterator[Run]:
        """A source's scans are a job, so that it shows when the source is unreachable or slow, or scans had stopped."""
        request = self._request
        if request.tables or request.is_gate:
            return
        is_wrong = any(isinstance(error, UsageError) for error in self._errors)
        if request.real_time and not is_wrong and not self._has_failed:  # --as-of says nothing of when scans run
            return
        failures: dict[str, Failure | None] = dict.fromkeys(self._failed.keys() & self._seen.keys(), Failure.READ)
        failures |= {
            each.target.name: Failure.SETTINGS if is_wrong else Failure.BEHIND if each.behind else None
            for each in listings
            if each.target.place
        }
        for name, failure in failures.items():
            seconds = sum(each.seconds for table, each in self._outcomes.items() if table.startswith(f"{name}."))
            ended = request.clock + timedelta(seconds=round(seconds))
            yield Run(f"{SCAN_OF}{name}", request.clock.isoformat(), request.clock, ended, failure, warns_only=True)

    def _result(self, listings: list[Listing]) -> ScanResult:
        covered = {*self._covered, *self._jobs}
        with self._store.reading() as connection:
            tables = status.tables(connection, states(connection, self._settings, self._request.clock, self._covered))
            news = [] if self._request.dry_run else incidents.every(connection, but=self._ended)
        relevant = Incidents([incident for incident in news if not covered.isdisjoint(incident.tables)])
        queries = {name: each.planned for name, each in self._outcomes.items()} if self._request.dry_run else None
        behind = {each.target.name: each.behind for each in listings if each.behind}
        skipped = tuple(f"{each.target.name}: {note}" for each in listings for note in each.source.notes())
        return ScanResult(
            self._request.clock,
            tables,
            relevant,
            tuple(self._errors),
            True,
            queries,
            self._problems,
            behind,
            skipped=skipped,
        )
