"""Each table's status, from the store alone."""

from collections.abc import Callable, Mapping
from datetime import datetime

from sqlalchemy import Connection

from headwater.config.settings import Settings, TableSettings
from headwater.results.jobs import Jobs, JobStatus, RuleStatus
from headwater.results.tables import ColumnStatus, Tables, TableStatus
from headwater.store import anomalies, histories, runs
from headwater.store.histories import Stored
from headwater.workflows.views.health import TableState, states

_SHOWN_RUNS = 20


def tables(connection: Connection, states: Mapping[str, TableState]) -> Tables:
    stored = histories.every(connection)
    return Tables([_status(stored[name], state) for name, state in states.items()])


def jobs(connection: Connection, settings: Settings, now: datetime, offset: int, limit: int | None) -> Jobs:
    """Those in trouble first."""
    stored = {
        name: each.history for name, each in histories.every(connection).items() if each.watched and each.history.is_job
    }
    found = [(state.health, stored[name]) for name, state in states(connection, settings, now, stored).items()]
    ordered = sorted(found, key=lambda pair: pair[0].rank)[offset:][:limit]
    its = runs.latest(connection, [history.job for _, history in ordered], _SHOWN_RUNS)
    return Jobs([JobStatus(h.job, health, h.reads, h.writes, tuple(its[h.job])) for health, h in ordered], len(found))


def rules(connection: Connection, settings_of: Callable[[str], TableSettings], table: str | None) -> list[RuleStatus]:
    found = []
    for name, stored in (
        pair for pair in histories.every(connection).items() if pair[1].watched and table in (None, pair[0])
    ):
        checks = {check.key: check for check in stored.history.checks}
        its = anomalies.of_tables(connection, [stored.id]).values() if checks else ()
        failing = {
            anomaly.detail for anomaly in its if anomaly.is_rule and anomaly.is_unsettled and not anomaly.repaired
        }
        for rule in () if stored.history.is_job else settings_of(name).rules:
            check = checks.get(rule.key)
            state = (
                "pending"
                if not check
                else "unevaluated"
                if check.error
                else "failing"
                if str(rule) in failing
                else "unevaluated"
                if stored.history.files.unread
                else "passing"
            )
            found.append(RuleStatus(name, str(rule), rule.severity, state, check.sql if check else None))
    return found


def _status(stored: Stored, state: TableState) -> TableStatus:
    history = stored.history
    name, spec = str(history.ref), history.spec
    count = history.table_counts[-1] if history.table_counts and not history.vanished else None
    learning = spec is not None and stored.filled < spec.kind.learned_after
    types = {column.name: column.type for version in history.schemas for column in version.columns or ()}
    columns = (
        ColumnStatus(
            field.name,
            "" if field.path else types.get(field.column, ""),
            field.role,
            field.private,
            field.reading
            if field.reading.is_time != field.kind.is_time or field.reading.is_number > field.kind.is_number
            else None,
        )
        for field in (spec.fields if spec else ())
    )
    return TableStatus(
        name=name,
        rows=count.rows if count else None,
        is_lake=history.is_lake,
        by_commit=bool(spec and not spec.kind.reads_rows),
        time_column=spec.time_column if spec else None,
        grain=spec.timeline.grain if spec else None,
        timezone=spec.timeline.zone if spec else None,
        whole=bool(spec and spec.kind.is_snapshot),
        last_update=history.latest,
        last_scan=history.last_scan if spec else None,
        verified=history.last_scan if spec and spec.kind.is_snapshot else stored.verified,
        health=state.health,
        reason=state.reason,
        pillars=state.pillars,
        learning=learning,
        error=history.error,
        unmeasured=dict(history.unmeasured),
        undated_rows=count.undated if count else 0,
        future_rows=count.future if count else 0,
        notes=spec.notes if spec else (),
        sample_rows=spec.sample_rows if spec else None,
        columns=tuple(columns),
        schema_versions=history.schemas,
    )
