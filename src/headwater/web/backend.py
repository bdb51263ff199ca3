"""What the server needs of a project. `Project.serve` passes itself, so the server need not import it."""

from collections.abc import Sequence
from typing import Literal, Protocol

from headwater.model.incidents import Severity
from headwater.model.runs import Run
from headwater.model.triage import Order, Silence
from headwater.results.activity import Alerts, Scans
from headwater.results.gate import Breakers, GateResult
from headwater.results.incidents import Explanation, Incidents
from headwater.results.jobs import Jobs
from headwater.results.lakes import Commits
from headwater.results.lineage import LineageResult
from headwater.results.overviews import Overview, TableOverview
from headwater.results.profiles import Profile
from headwater.results.report import Report
from headwater.results.scan import ScanResult
from headwater.results.series import Metrics
from headwater.results.tables import Health, Tables


class Backend(Protocol):
    def scan(self) -> ScanResult: ...
    def scans(self, *, offset: int = ..., limit: int = ...) -> Scans: ...
    def overview(self) -> Overview: ...
    def table(self, table: str) -> TableOverview: ...
    def commits(self, table: str, *, offset: int = ..., limit: int = ...) -> Commits: ...
    def profile(self, subject: str) -> Profile: ...
    def lineage(self, node: str | None, *, depth: int | None, as_scanned: bool) -> LineageResult: ...
    def receive(self, *events: object) -> int: ...
    def receive_batch(self, events: Sequence[object]) -> tuple[int, dict[int, str]]: ...
    def read_lineage(self) -> None: ...
    def explain(self, id: int) -> Explanation: ...
    def mark(self, id: int, marking: str, note: str | None = ..., *, by: str | None) -> Explanation: ...
    def assign(self, id: int, assignee: str | None, *, by: str | None) -> Explanation: ...
    def comment(self, id: int, text: str, *, by: str | None) -> Explanation: ...
    def silence(self, tables: str, reason: str, duration: str, *, by: str | None) -> Silence: ...
    def alerts(self, incident: int | None = ..., *, offset: int = ..., limit: int = ...) -> Alerts: ...
    def send_alerts(self) -> list[str]: ...
    def report(self, days: int) -> Report: ...
    def breakers(self, *, newest_first: bool, offset: int, limit: int) -> Breakers: ...
    def record(self, run: Run) -> None: ...
    def jobs(self, *, offset: int, limit: int) -> Jobs: ...

    def tables(
        self,
        table: str | None = ...,
        *,
        search: str = ...,
        health: Health | None = ...,
        worst_first: bool = ...,
        offset: int = ...,
        limit: int = ...,
    ) -> Tables: ...

    def metrics(
        self,
        table: str,
        column: str | None,
        metric: str | None = ...,
        segment: str | None = ...,
        *,
        last: int | None,
        at_a_glance: bool = ...,
        offset: int,
        limit: int,
    ) -> Metrics: ...

    def incidents(
        self,
        all: bool = ...,
        table: str | None = ...,
        *,
        status: Literal["open", "resolved"] | None = ...,
        severity: Severity | None = ...,
        order: Order,
        offset: int = ...,
        limit: int,
    ) -> Incidents: ...

    def gate(
        self,
        table: str | None,
        *,
        columns: Sequence[str],
        job: str | None,
        inputs: Sequence[str],
        outputs: Sequence[str],
        period: str | None,
        check: bool,
    ) -> GateResult: ...
