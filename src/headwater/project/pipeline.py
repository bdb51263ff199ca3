"""Waiting at a gate and running a job, which are the same for a project here and for one behind a server."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Protocol

from headwater.model.runs import Run
from headwater.model.timeline import parse_duration
from headwater.project.arguments import Names, names
from headwater.results.gate import BlockedError, GateResult
from headwater.workflows.runs.job_run import JobRun, Recorder, recorded
from headwater.workflows.workspace import Period

_POLL_SECONDS = 15


class Client(Protocol):
    """`Project` or `Remote`."""

    def gate(self, *, job: str, inputs: Names, outputs: Names, period: Period | None) -> GateResult: ...
    def record(self, run: Run) -> None: ...


def verdict(ask: Callable[[], GateResult], check: bool, wait: str | timedelta | None = None) -> GateResult:
    """Asks until the data passes or the wait is over. With `check`, data that does not pass raises BlockedError."""
    deadline = time.monotonic() + (parse_duration(wait).total_seconds() if wait else 0)
    while not (result := ask()).passed and (left := deadline - time.monotonic()) > 0:
        time.sleep(min(left, _POLL_SECONDS))
    if check and not result.passed:
        raise BlockedError(result)
    return result


def job(
    client: Client,
    clock: Callable[[], datetime],
    name: str,
    inputs: Names,
    outputs: Names,
    period: Period | None,
    gate: bool,
) -> Recorder:
    @contextmanager
    def one_run() -> Iterator[JobRun]:
        if gate:
            client.gate(job=name, inputs=inputs, outputs=outputs, period=period)
        with recorded(name, names(inputs), names(outputs), clock, client.record) as run:
            yield run

    return Recorder(one_run)


def run(job: Recorder, command: Sequence[str], stdout_to_stderr: bool) -> int:
    from headwater.workflows.runs.child import execute

    with job as its:
        code, its.failure = execute(command, stdout_to_stderr)
    return code
