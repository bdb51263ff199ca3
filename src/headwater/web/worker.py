"""What the server does between requests: scans on a schedule, alerts that wait, and lineage that was sent."""

import sys
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from threading import Event, Lock, Thread

from headwater.model.errors import HeadwaterError
from headwater.results.base import printable
from headwater.results.profiles import Profile
from headwater.web.backend import Backend

_POLL_SECONDS = 5


class Worker:
    def __init__(self, project: Backend, every: timedelta | None) -> None:
        self.project, self._every = project, every
        self.problems: dict[str, str] = {}  # of the last try at each task
        self._wanted, self._stopped, self._stale, self._reading = Event(), Event(), Event(), Lock()
        self._is_busy, self._profiling = False, Lock()

    @property
    def is_scanning(self) -> bool:
        return self._is_busy or self._wanted.is_set()

    def start(self) -> None:
        """They are daemons, since a scan that is cut off loses nothing."""
        self._stale.set()
        for loop in (self._scans, self._between_scans):
            Thread(target=loop, daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        self._wanted.set()

    def scan_soon(self) -> None:
        self._wanted.set()

    def lineage_came(self) -> None:
        self._stale.set()

    def read_lineage(self) -> None:
        with self._reading:
            if self._stale.is_set():
                self._stale.clear()
                self._tried("Reading the lineage", self.project.read_lineage)

    def profile(self, table: str) -> Profile:
        """One at a time, and only of a table that has been scanned: a request must not name a path or a URL."""
        with self._profiling:
            return self.project.profile(self.project.tables(table)[0].name)

    def _scans(self) -> None:
        pause = self._first_pause()
        while True:
            self._wanted.wait(pause)
            if self._stopped.is_set():
                return
            self._is_busy, began = True, time.monotonic()
            self._wanted.clear()
            self._tried("The last scan", self.project.scan)
            self._is_busy = False
            if self._every:  # a scan that outlasts the interval is followed by a pause all the same
                pause = max(self._every - timedelta(seconds=time.monotonic() - began), self._every / 10).total_seconds()

    def _first_pause(self) -> float | None:
        """A restart does not bring the next scan forward."""
        if self._every is None:
            return None
        last = self.project.overview().last_scan
        return max(0, min(self._every, last.started + self._every - datetime.now(UTC)).total_seconds()) if last else 0

    def _between_scans(self) -> None:
        while True:
            self.read_lineage()
            self._tried("Sending alerts", self.project.send_alerts)
            self._tried("Reading the store", self.project.overview)  # so that no request waits for what a scan changed
            if self._stopped.wait(_POLL_SECONDS):
                return

    def _tried(self, task: str, work: Callable[[], object]) -> None:
        try:
            work()
        except Exception as error:  # whatever it was, the next try may go well
            told = f"{error.message}; {error.hint}" if isinstance(error, HeadwaterError) else type(error).__name__
            if self.problems.get(task) != (problem := f"{task} failed: {told}"):
                print(f"warning: {printable(problem)}", file=sys.stderr)
            self.problems = self.problems | {task: problem}
        else:
            self.problems = {name: problem for name, problem in self.problems.items() if name != task}
