"""The commands that measure, and then send the news."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from headwater.config.settings import FILE_NAME, Settings
from headwater.model.errors import HeadwaterError, NotFoundError, SourceError, UsageError
from headwater.model.timeline import parse_moment
from headwater.results.scan import ScanResult
from headwater.workflows import upkeep
from headwater.workflows.scanning import scan as scanning
from headwater.workflows.scanning.failure import record_failure
from headwater.workflows.scanning.request import ScanRequest, open_store
from headwater.workflows.triage import alerts
from headwater.workflows.workspace import Moment, Workspace


def request_at(
    workspace: Workspace, settings: Settings, as_of: Moment | None, sources: Sequence[object] = ()
) -> ScanRequest:
    if as_of is None:
        return ScanRequest(sources, workspace.now())
    return ScanRequest(sources, parse_moment(as_of, settings.timezone), real_time=workspace.now())


def scan(
    workspace: Workspace,
    sources: Sequence[object],
    tables: Sequence[str],
    as_of: Moment | None,
    full: bool,
    dry_run: bool,
    progress: Callable[[str, float], None],
) -> ScanResult:
    try:
        request = request_at(workspace, settings := workspace.settings(), as_of, sources)
        request = replace(request, tables=tables, full=full, dry_run=dry_run, progress=progress)
        store = open_store(workspace.folder, settings, request)
        result = scanning.scan(workspace.folder, settings, request, store)
    except Exception as error:
        is_bad_argument = type(error) in (UsageError, NotFoundError) and (sources or tables)
        if not dry_run and not is_bad_argument:
            with suppress(HeadwaterError):  # the first error is the one to tell
                _report_failure(workspace, error, as_of)
        raise
    undelivered = [] if dry_run else alerts.deliver(store, settings, workspace.now)
    is_alive = result.saved and result.exit_code != UsageError.exit_code
    return replace(result, undelivered=(*undelivered, *(alerts.beat(settings) if is_alive else ())))


def _report_failure(workspace: Workspace, error: Exception, as_of: Moment | None) -> None:
    """By what can be read of the settings. If their channels cannot be, the alert waits for them."""
    from headwater.config.salvage import salvage

    try:
        settings, is_whole = workspace.settings(), True
    except UsageError:
        settings, is_whole = salvage(workspace.folder / FILE_NAME), False
    store = upkeep.store_of(workspace.folder, settings, create=False)
    if not isinstance(error, SourceError):  # where no source answers, the scan has recorded that
        record_failure(store, settings, error, request_at(workspace, settings, as_of))
    if is_whole or settings.alerts:
        alerts.deliver(store, settings, workspace.now)
