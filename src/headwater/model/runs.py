"""One run of a job."""

import re
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from headwater.model.tables import TableRef

JOBS = "job"  # the source that jobs are kept under, so that they have series and incidents as tables do
JOB_SUFFIX = " (job)"  # a job is often named after the table that it makes
SCAN_OF = "scan of "  # each source's scans are a job too
ASSERTION = "assertion "  # as is each check whose result OpenLineage reports


def job_ref(job: str) -> TableRef:
    return TableRef(JOBS, "main", f"{job}{JOB_SUFFIX}")


def job_of(table: str) -> str | None:
    """The job that a full name stands for, if it is no table's."""
    prefix = f"{JOBS}.main."
    return table.removeprefix(prefix).removesuffix(JOB_SUFFIX) if table.startswith(prefix) else None


class Failure(StrEnum):
    """The kind alone is kept: an error's text may quote data or credentials."""

    FAILED = "failed"
    DENIED = "was denied access"
    READ = "could not read its input"
    WRITE = "could not write its output"
    SETTINGS = "was stopped by a fault in the settings"
    BEHIND = "found the replica behind"


@dataclass(frozen=True)
class Run:
    job: str
    id: str  # a run that is recorded again replaces itself
    started: datetime
    ended: datetime | None = None  # None while it is running
    failure: Failure | None = None
    retries: int = 0
    rows: int | None = None  # written, where that is known
    engine: str | None = None  # with its version, such as "dbt 1.11.17"
    inputs: tuple[str, ...] = ()  # tables, as the run names them
    outputs: tuple[str, ...] = ()  # for a test, the table that it tests
    warns_only: bool = False  # a failure is soft, as for a test of severity "warn"


_SIGNS = {
    Failure.DENIED: "permission|access ?denied|(not |un)authorized|forbidden|privilege",
    Failure.WRITE: "no space left|disk full|read-only|(could not|failed to) write|write error",
    Failure.READ: "no such file|filenotfound|does not exist|(could not|failed to) read|read error",
}


def failure_of(message: str) -> Failure:
    """The kind of failure that an error's text suggests."""
    return next((kind for kind, words in _SIGNS.items() if re.search(words, message.lower())), Failure.FAILED)
