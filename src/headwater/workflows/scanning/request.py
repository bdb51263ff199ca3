"""What a scan is asked to do, and what it works with."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from headwater.config.settings import Settings
from headwater.model.summaries import TableSummary
from headwater.model.timeline import parse_moment
from headwater.model.verdicts import Span
from headwater.store import breakers, sources, tables
from headwater.store.database import Store
from headwater.store.local import LocalStore
from headwater.store.sources import StoredSource
from headwater.workflows import store_sync
from headwater.workflows.discovery.targets import Target, chosen_targets, known_targets
from headwater.workflows.workspace import Moment, Workspace


@dataclass(frozen=True)
class ScanRequest:
    sources: Sequence[object]
    clock: datetime
    real_time: datetime | None = None  # only where --as-of has set the clock
    tables: Sequence[str] = ()
    full: bool = False
    dry_run: bool = False
    progress: Callable[[str, float], None] = lambda table, share: None  # the table in hand, and the share that is done
    # For a gate, which must be quick and never stale:
    is_gate: bool = False
    only_sources: Collection[str] | None = None
    again: Sequence[Span] = ()  # periods to measure whatever their counts say
    complete_until: datetime | None = None

    def looks_back(self, last_scan: datetime | None) -> bool:
        """Whether --as-of is before the last scan, so that nothing may be saved."""
        return bool(self.real_time and last_scan and last_scan > self.clock)


@dataclass(frozen=True)
class ScanContext:
    """What each part of a scan works with."""

    project: Path
    settings: Settings
    store: Store
    request: ScanRequest
    targets: Mapping[str, Target]  # all that the project knows, whether or not this scan reads them
    sources: Mapping[str, StoredSource]  # this and the next: as the scan found them in the store
    tables: Mapping[str, TableSummary]  # those that it could cover


def request_at(
    workspace: Workspace, settings: Settings, as_of: Moment | None, given: Sequence[object] = ()
) -> ScanRequest:
    if as_of is None:
        return ScanRequest(given, workspace.now())
    return ScanRequest(given, parse_moment(as_of, settings.timezone), real_time=workspace.now())


def open_store(project: Path, settings: Settings, request: ScanRequest) -> Store:
    """A scan as of a time before the last one gets a store in memory with no history, so that it saves nothing."""
    store = store_sync.store_of(project, settings, create=False)
    store_sync.sync(store, settings)
    with store.reading() as connection:
        last_scan, seen = tables.last_scan(connection), sources.every(connection)
        overrides = breakers.every_override(connection) if request.real_time else []
    if request.looks_back(last_scan):
        with (store := LocalStore()).writing() as connection:
            for name, source in seen.items():
                sources.save(connection, name, source)
            for override in overrides:
                breakers.add_override(connection, override)
        return store
    if request.sources or not request.is_gate:  # a typing error must leave no state behind, but a job needs no source
        chosen_targets(request.sources, known_targets(project, settings, seen), project)
    return store if request.dry_run else store_sync.store_of(project, settings, create=True)
