"""The commands that ask a breaker, and then send the news."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from headwater.model.timeline import parse_period
from headwater.results.gate import BlockedJobs, GateResult
from headwater.workflows.commands.scan import request_at
from headwater.workflows.gating.gate import Ask, Gate
from headwater.workflows.triage import alerts
from headwater.workflows.workspace import GateRequest, Moment, Workspace, table_named


def gate(workspace: Workspace, gated: GateRequest, as_of: Moment | None, sources: Sequence[object]) -> GateResult:
    settings = workspace.settings()
    period_in = None if gated.period is None else partial(parse_period, gated.period)
    span = period_in(settings.table(gated.table or "").timezone or "UTC") if period_in else None
    its = Gate(workspace.folder, settings, replace(request_at(workspace, settings, as_of, sources), is_gate=True))
    result = its.ask(Ask(gated.table, gated.columns, gated.job, gated.inputs, gated.outputs, span, period_in))
    alerts.deliver(its.store, settings, workspace.now, alerts.TIME_LIMIT_IN_A_PIPELINE)
    return result


def check_before_writing(workspace: Workspace, frame: object, table: str, is_partial: bool) -> GateResult:
    from headwater.workflows.gating.frame_check import check_frame

    with workspace.store().reading() as connection:
        name, settings = table_named(connection, table), workspace.settings()
        return GateResult(check_frame(connection, workspace.folder, settings, frame, name, workspace.now(), is_partial))


def blocked(workspace: Workspace, as_of: Moment | None) -> BlockedJobs:
    settings = workspace.settings()
    its = Gate(workspace.folder, settings, replace(request_at(workspace, settings, as_of), is_gate=True))
    found = its.blocked_jobs()
    alerts.deliver(its.store, settings, workspace.now, alerts.TIME_LIMIT_IN_A_PIPELINE)
    return found
