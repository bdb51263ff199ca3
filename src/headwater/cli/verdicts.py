"""How the breaker's answers look in a terminal."""

from headwater.cli.output import Line
from headwater.cli.views import View, grid
from headwater.model.phrases import spans
from headwater.model.verdicts import State
from headwater.results.base import Result, printable
from headwater.results.gate import GateResult

_STYLES = {State.CLOSED: "green", State.WARNING: "yellow", State.OPEN: "red", State.UNKNOWN: "magenta"}
_SHOWN = 12


def gate(result: GateResult, safe: bool) -> View:
    from rich.text import Text

    yield Line(printable(result.caption()), f"bold {_STYLES[result.state]}")
    if not result.has_inputs:
        yield "No watched table is known to be its input. Name its inputs under `jobs` in headwater.yml."
    for reason in result.verdict.reasons[:_SHOWN]:
        incident = f" (incident {reason.incident})" * bool(reason.incident)
        label = "note" if reason.state is State.CLOSED else reason.state
        yield Text.assemble((f"  {label}  ", _STYLES[reason.state]), printable(f"{reason.text}{incident}"))
    if len(result.reasons) > _SHOWN:
        yield f"  and {len(result.reasons) - _SHOWN:,} more, which --json lists"
    if result.backfill:
        yield "\nIt closes by itself once these are repaired or rebuilt, in this order:"
    for number, step in enumerate(result.backfill, 1):
        when, how = f" for {spans(step.periods)}" if step.periods else "", f", by {step.job}" if step.job else ""
        yield printable(f"  {number}. {step.table}{when}{how}")
    if result.release:
        yield "\nTo release it as it is:"
        yield from (printable(f"  {command}") for command in result.release)
    if safe:
        yield f"\nSafe to read: {spans(result.safe_periods) if result.safe_periods else 'no period'}"
        yield from ([printable(f"  WHERE {result.safe_sql}")] if result.safe_sql else [])


def listed(result: Result) -> View:
    if cells := result.cells():
        yield grid(cells)
    yield printable(result.caption())
