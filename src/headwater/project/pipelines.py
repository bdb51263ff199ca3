"""Breakers, rules and the runs of jobs."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from headwater.model.errors import UsageError
from headwater.model.runs import Run
from headwater.model.timeline import parse_duration, parse_moment, parse_period
from headwater.model.verdicts import Override
from headwater.project.base import Moment, ProjectBase, named, user
from headwater.project.running import Asked, Running
from headwater.results.gate import BlockedError, BlockedJobs, Breakers, GateResult
from headwater.results.jobs import Jobs, Rules
from headwater.store import breakers, histories
from headwater.workflows.triage import alerts
from headwater.workflows.views import status


class Pipelines(ProjectBase, Running):
    def _ask(self, asked: Asked, as_of: Moment | None, sources: Sequence[object]) -> GateResult:
        from headwater.workflows.gating.gate import Ask, Gate

        settings = self._settings()
        period_in = None if asked.period is None else functools.partial(parse_period, asked.period)
        span = period_in(settings.table(asked.table or "").timezone or "UTC") if period_in else None
        gate = Gate(self.folder, settings, replace(self._orders(settings, as_of, sources), is_gate=True))
        result = gate.ask(Ask(asked.table, asked.columns, asked.job, asked.inputs, asked.outputs, span, period_in))
        alerts.deliver(gate.store, settings, self._now, alerts.TIME_LIMIT_IN_A_PIPELINE)
        return result

    def blocked(self, as_of: Moment | None = None) -> BlockedJobs:
        """Scans, and gives the jobs and dbt models that must not run."""
        from headwater.workflows.gating.gate import Gate

        settings = self._settings()
        gate = Gate(self.folder, settings, replace(self._orders(settings, as_of), is_gate=True))
        found = gate.blocked_jobs()
        alerts.deliver(gate.store, settings, self._now, alerts.TIME_LIMIT_IN_A_PIPELINE)
        return found

    def check(self, frame: object, table: str, *, partial: bool = False, check: bool = True) -> GateResult:
        """Judges a frame by a table's bands and rules before it is written. Raises as `gate` does, and saves nothing.

        With `partial`, the frame is only part of a period's rows, so that too few of them is no fault.
        """
        from headwater.workflows.gating.frame_check import check_frame

        with self._store().reading() as connection:
            name = named(connection, table)
            result = GateResult(
                check_frame(connection, self.folder, self._settings(), frame, name, self._now(), partial)
            )
        if check and not result.passed:
            raise BlockedError(result)
        return result

    def override(
        self, table: str, reason: str, duration: str | timedelta, *, start: Moment | None = None, approve: bool = False
    ) -> Override:
        """Lets a table's data through for a while. With `approve`, what breaks in it meanwhile is expected."""
        if not reason.strip():
            raise UsageError("an override needs a reason", "say why the data may go through")
        begins = self._now() if start is None else parse_moment(start, self._settings().timezone)
        ends = begins + parse_duration(duration)
        with self._changing(create=True) as connection:
            stored = histories.every(connection)  # none, if the source has never answered
            override = Override(named(connection, table) if stored else table, reason, begins, ends, user(), approve)
            breakers.add_override(connection, override)
        return override

    def breakers(self, *, newest_first: bool = False, offset: int = 0, limit: int | None = None) -> Breakers:
        """Each change of a breaker's state with its cause, and the overrides that have not run out."""
        with self._store().reading() as connection:
            overrides = [each for each in breakers.every_override(connection) if each.end > self._now()]
            changes, total = breakers.page(connection, newest_first, offset, limit)
        return Breakers(changes, overrides, total)

    def record(self, run: Run) -> None:
        from headwater.workflows.runs.jobs import record_run

        record_run(store := self._store(create=True), settings := self._settings(), run)
        alerts.deliver(store, settings, self._now, alerts.TIME_LIMIT_IN_A_PIPELINE)

    def receive(self, *events: object) -> int:
        """Takes OpenLineage events, and gives the number that were new. The next scan reads their lineage."""
        from headwater.workflows.runs.receive import receive

        return receive(self._store(create=True), self._settings(), events, self._now())

    def receive_batch(self, events: Sequence[object]) -> tuple[int, dict[int, str]]:
        """As `receive`, but an invalid event does not stop the others. Also gives why each was refused, by index."""
        from headwater.workflows.runs.receive import receive_batch

        return receive_batch(self._store(create=True), self._settings(), events, self._now())

    def read_lineage(self) -> None:
        """Reads the lineage and groups incidents by it, as a scan does, but measures nothing."""
        from headwater.workflows.runs.receive import read_lineage

        read_lineage(self._store(), self.folder, self._settings(), self._now())

    def jobs(self, *, offset: int = 0, limit: int | None = None) -> Jobs:
        """Every job, with its health and its latest runs."""
        with self._store().reading() as connection:
            return status.jobs(connection, self._settings(), self._now(), offset, limit)

    def rules(self) -> Rules:
        """Every rule with its state at the last scan, and what could not be imported."""
        from headwater.workflows.rules import listed_rules

        with self._store().reading() as connection:
            return listed_rules(connection, self.folder, self._settings(), None)
