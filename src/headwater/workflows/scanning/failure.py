"""A scan that dies is recorded, so that its tables do not look healthy and someone is told."""

from headwater.config.settings import Settings
from headwater.model.errors import HeadwaterError, UsageError
from headwater.model.runs import SCAN_OF, Failure, Run
from headwater.model.triage import ScanRecord
from headwater.store import histories, scans, sources
from headwater.store.database import Store
from headwater.workflows.runs import jobs
from headwater.workflows.scanning.request import ScanRequest
from headwater.workflows.triage.group import regroup


def record_failure(store: Store, settings: Settings, error: Exception, request: ScanRequest) -> None:
    """As a failed run of each source's scan. A project that has never been scanned is left without state."""
    message = error.message if isinstance(error, HeadwaterError) else f"unexpected {type(error).__name__}"
    kind = Failure.SETTINGS if isinstance(error, UsageError) else Failure.FAILED
    with store.writing() as connection:
        now, tables = request.clock, histories.every(connection).values()
        if (names := sources.every(connection)) and not request.looks_back(tables):
            scans.add(connection, ScanRecord(now, 0, 0, False, (message,), 0, 0, message), ())
            runs = [Run(f"{SCAN_OF}{name}", now.isoformat(), now, now, kind, warns_only=True) for name in names]
            jobs.record(connection, settings, runs, now, every_job=False)
            regroup(connection)
