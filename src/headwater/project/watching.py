"""Scanning, and what it has learned of tables and their lineage."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from headwater.config.settings import FILE_NAME, Settings
from headwater.model.errors import HeadwaterError, NotFoundError, SourceError, UsageError
from headwater.model.triage import Wanted
from headwater.project.base import Folder, Moment, Names, ProjectBase, listed, named
from headwater.results.activity import Queries, Scans
from headwater.results.incidents import Incidents
from headwater.results.overviews import Overview, TableOverview
from headwater.results.scan import ScanResult
from headwater.results.series import Metrics
from headwater.results.tables import Health, TableInFull, Tables
from headwater.results.tuning import Trials
from headwater.store import incidents, scans
from headwater.store import sources as seen_sources
from headwater.store.local import LocalStore
from headwater.workflows import upkeep
from headwater.workflows.triage import alerts
from headwater.workflows.views import status
from headwater.workflows.views.health import states

if TYPE_CHECKING:
    from headwater.results.lineage import LineageResult

_LATEST_INCIDENTS = 10


class Watching(ProjectBase):
    def init(self, *sources: Folder) -> Path:
        """Writes a short, commented headwater.yml for these sources."""
        from headwater.workflows.locating.init import init
        from headwater.workflows.locating.targets import chosen_targets, closing, known_targets

        with LocalStore.of(self.folder, create=False).reading() as connection:
            known = known_targets(self.folder, Settings(), seen_sources.every(connection))
        with closing(targets := chosen_targets(sources, known, self.folder)):
            return init(self.folder, targets, self._clock())

    def scan(
        self,
        *sources: object,
        tables: Names = (),
        as_of: Moment | None = None,
        full: bool = False,
        dry_run: bool = False,
        progress: Callable[[str, float], None] = lambda table, share: None,
    ) -> ScanResult:
        """Measures what is new, and reports what broke.

        A source is a path, a URL, a Spark session, a frame, or a mapping of names to frames. With none, the
        project's are scanned. Tables that cannot be measured are in `errors`; if no source answers, that is raised.
        """
        from headwater.workflows.scanning.orders import open_store
        from headwater.workflows.scanning.scan import scan

        try:
            settings = self._settings()
            orders = replace(self._orders(settings, as_of, sources), tables=listed(tables), progress=progress)
            orders = replace(orders, full=full, dry_run=dry_run)
            store = open_store(self.folder, settings, orders)
            result = scan(self.folder, settings, orders, store)
        except Exception as error:
            is_slip = type(error) in (UsageError, NotFoundError) and (sources or tables)  # in the arguments
            if not dry_run and not is_slip:
                with suppress(HeadwaterError):  # the first error is the one to tell
                    self._report_failure(error, as_of)
            raise
        undelivered = [] if dry_run else alerts.deliver(store, settings, self._now)
        is_alive = result.saved and result.exit_code != UsageError.exit_code
        return replace(result, undelivered=(*undelivered, *(alerts.beat(settings) if is_alive else ())))

    def _report_failure(self, error: Exception, as_of: Moment | None) -> None:
        """By what can be read of the settings. If their channels cannot be, the alert waits for them."""
        from headwater.config.salvage import salvage
        from headwater.workflows.scanning.failure import record_failure

        try:
            settings, is_whole = self._settings(), True
        except UsageError:
            settings, is_whole = salvage(self.folder / FILE_NAME), False
        store = upkeep.store_of(self.folder, settings, create=False)
        if not isinstance(error, SourceError):  # where no source answers, the scan has recorded that
            record_failure(store, settings, error, self._orders(settings, as_of))
        if is_whole or settings.alerts:
            alerts.deliver(store, settings, self._now)

    def scans(self, *, offset: int = 0, limit: int | None = None) -> Scans:
        """The record of past scans."""
        with self._store().reading() as connection:
            return Scans(*scans.page(connection, offset, limit))

    def queries(self, ago: int = 0) -> Queries:
        """Those of the last scan, or of the one so many before it, with their time."""
        with self._store().reading() as connection:
            return Queries(scans.queries_of(connection, max(ago, 0)))

    def overview(self) -> Overview:
        """Coverage, open incidents and breakers, and the last scan."""
        from headwater.workflows.views.overviews import overview

        with self._store().reading() as connection:
            return overview(connection, self._settings(), self._now())

    def tables(
        self,
        table: str | None = None,
        *,
        search: str = "",
        health: Health | None = None,
        worst_first: bool = False,
        offset: int = 0,
        limit: int | None = None,
    ) -> Tables:
        """Every watched table, or one, with how it is understood and its health."""
        with self._store().reading() as connection:
            if table is not None:
                return TableInFull(self._statuses(connection, [named(connection, table)]))
            every, words = states(connection, self._settings(), self._now()).items(), search.casefold().split()
            found = [
                (n, its) for n, its in every if health in (None, its.health) and all(w in n.casefold() for w in words)
            ]
            found.sort(key=lambda pair: pair[1].health.rank * worst_first)
            return Tables(status.tables(connection, dict(found[offset:][:limit])), len(found))

    def _statuses(self, connection: Connection, names: Collection[str]) -> Tables:
        return status.tables(connection, states(connection, self._settings(), self._now(), names))

    def table(self, table: str) -> TableOverview:
        """One table with its calendar of health, incidents, rules and breaker, as of the last scan."""
        from headwater.workflows.gating.breaker import Breaker
        from headwater.workflows.rules import listed_rules
        from headwater.workflows.views.overviews import calendar

        settings = self._settings()
        with self._store().reading() as connection:
            name, breaker = named(connection, table), Breaker(connection, settings, self._now())
            its = breaker.facts({name})
            return TableOverview(
                TableInFull(self._statuses(connection, [name])),
                tuple(day for history in its.histories.values() for day in calendar(history, its.anomalies)),
                Incidents(*incidents.page(connection, Wanted(table=name, order="newest"), 0, _LATEST_INCIDENTS)),
                listed_rules(connection, self.folder, settings, name),
                breaker.of_table(name),
            )

    def metrics(
        self,
        table: str,
        column: str | None = None,
        metric: str | None = None,
        segment: str | None = None,
        *,
        last: int | None = None,
        at_a_glance: bool = False,
        offset: int = 0,
        limit: int | None = None,
    ) -> Metrics:
        """A table's series, with their bands. `last` keeps only so many buckets of each.

        `at_a_glance` puts the most telling first, and leaves out values that mean nothing until a bucket is full.
        """
        from headwater.workflows.views.series import Selection, metrics

        with self._store().reading() as connection:
            wanted = Selection(column, metric, segment, last, offset, limit, at_a_glance)
            return metrics(connection, named(connection, table), self._settings(), wanted)

    def tune(
        self, table: str | None = None, labels: Folder | None = None, beta: float = 1, write: bool = False
    ) -> Trials:
        """Replays stored history under each setting, and scores it against a file of labels or else against marks."""
        from headwater.workflows.triage.tune import tune

        file = None if labels is None else Path(labels).absolute()
        return tune(self._store(), self.folder, self._settings(), table, file, beta, write)

    def lineage(
        self,
        node: str | None = None,
        *,
        upstream: bool = False,
        downstream: bool = False,
        depth: int | None = None,
        as_scanned: bool = False,
        sql: Folder | None = None,
        dialect: str | None = None,
        schema: Folder | None = None,
    ) -> "LineageResult":
        """The graph around a table or column, or all of it. With `sql`, that of one script, apart from the project.

        `as_scanned` gives it as the last scan read it, and so reads no file.
        """
        from headwater.lineage.graph import Graph
        from headwater.results.lineage import LineageResult

        if sql is not None:
            from headwater.lineage.standalone import read_standalone

            found = read_standalone(Path(sql), dialect, Path(schema) if schema else None)
            return LineageResult.of(Graph(found), {}, node, upstream, downstream, depth)
        if dialect or schema:
            raise UsageError(
                "--dialect and --schema go with --sql", f"for the project's scripts, set lineage in {FILE_NAME}"
            )
        from headwater.workflows.tracing import lineage_view

        if as_scanned:
            with self._store().reading() as connection:
                graph, health = lineage_view.as_scanned(connection, self._settings(), self._now())
        else:
            graph, health = lineage_view.current(self._store(), self.folder, self._settings(), self._now())
        return LineageResult.of(graph, health, node, upstream, downstream, depth)

    def forget(self, source: str) -> Tables:
        """Stops watching a source that a scan was given. Gives its tables, whose history is kept."""
        settings = self._settings()
        with self._changing() as connection:
            return self._statuses(connection, upkeep.forget(connection, self.folder, source, settings, self._now()))
