"""The commands that a pipeline calls: breakers, jobs and rules."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

import headwater
from headwater.cli import output, verdicts
from headwater.cli.common import PATH, project_at
from headwater.model.errors import UsageError
from headwater.results.base import moment, plain

if TYPE_CHECKING:
    from headwater import Project, Remote

app = click.Group()

BLOCKED = 75  # EX_TEMPFAIL, so that a scheduler can tell a block from the job's own failure
_as_of = click.option("--as-of", metavar="TIME", help="Answer as if it were this date or time.")
_period = click.option("--period", metavar="P", help="Only this month, day or hour, or START/END.")
_wait = click.option("--wait", metavar="DURATION", help="Poll until it closes, for at most this long.")
_server = click.option(
    "--server",
    metavar="URL",
    envvar="HEADWATER_SERVER",
    show_envvar=True,
    help="Ask `headwater serve`, with HEADWATER_TOKEN.",
)


def _client(server: str | None, project: Path | None) -> "Project | Remote":
    return headwater.Remote(server) if server else project_at(project)


@app.command()
@click.argument("table", required=False)
@click.option("--column", multiple=True, metavar="C", help="Only what reaches this column.")
@click.option("--job", metavar="NAME", help="Ask about this job's inputs.")
@_period
@_as_of
@_wait
@click.option("--safe", is_flag=True, help="List the periods that are safe to read.")
@click.option("--junit", type=PATH, metavar="FILE", help="Write a JUnit report.")
@_server
def gate(
    table: str | None,
    column: Sequence[str],
    job: str | None,
    period: str | None,
    as_of: str | None,
    wait: str | None,
    safe: bool,
    junit: Path | None,
    server: str | None,
    project: Path | None,
    as_json: bool,
) -> int:
    """Measure what is new, and say whether it may be read."""
    opened = _client(server, project)
    result = opened.gate(table, columns=column, job=job, period=period, as_of=as_of, wait=wait, check=False)
    if junit:
        try:
            junit.write_text(result.to_junit(), "utf-8")
        except OSError as error:
            raise UsageError(f"{junit} cannot be written: {error.strerror}", "name another file") from None
    output.show(result, as_json, lambda: verdicts.gate(result, safe))
    return result.exit_code


@app.command()
@click.argument("table")
@click.option("--reason", required=True, metavar="TEXT", help="Why the data may go through.")
@click.option("--for", "duration", required=True, metavar="DURATION", help="Such as 90m, 6h or 2d.")
@click.option("--from", "start", metavar="TIME", help="When it begins. Default: now.")
@click.option("--approve", is_flag=True, help="A planned change: take what it does as expected.")
def override(
    table: str, reason: str, duration: str, start: str | None, approve: bool, project: Path | None, as_json: bool
) -> int:
    """Let a table's data through for a while."""
    lifted = project_at(project).override(table, reason, duration, start=start, approve=approve)
    text = f"{lifted.table} is let through from {moment(lifted.start)} to {moment(lifted.end)}."
    output.say(plain(lifted), as_json, text)
    return 0


@app.command()
@click.argument("job")
@click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")
@click.option("--input", "inputs", multiple=True, metavar="T", help="A table or table.column it reads.")
@click.option("--output", "outputs", multiple=True, metavar="T", help="A table that it writes.")
@_period
@_wait
@_server
def run(
    job: str,
    command: Sequence[str],
    inputs: Sequence[str],
    outputs: Sequence[str],
    period: str | None,
    wait: str | None,
    server: str | None,
    project: Path | None,
    as_json: bool,
) -> int:
    """Run a job behind its breaker, and record the run."""
    opened = _client(server, project)
    verdict = opened.gate(job=job, inputs=inputs, outputs=outputs, period=period, wait=wait, check=False)
    if verdict.reasons and not as_json:
        output.show_on_stderr(verdicts.gate(verdict, safe=False))
    code = BLOCKED
    if verdict.passed:
        code = opened.run(job, command, inputs=inputs, outputs=outputs, gate=False, stdout_to_stderr=as_json)
    if as_json:
        output.say({"job": job, "ran": verdict.passed, "exit_code": code, "gate": verdict.to_dict()}, True, "")
    return code


@app.command()
@click.option("--dbt", is_flag=True, help="Print only an --exclude option for dbt, or nothing.")
@_as_of
def blocked(dbt: bool, as_of: str | None, project: Path | None, as_json: bool) -> int:
    """Scan, and list the jobs and dbt models that must not run."""
    result = project_at(project).blocked(as_of)
    if dbt and not as_json:
        print(*(["--exclude", *result.dbt_exclude] if result.dbt_exclude else []))
        return 0
    output.show(result, as_json, lambda: verdicts.listed(result))
    return int(bool(result))


@app.command()
def breakers(project: Path | None, as_json: bool) -> int:
    """List each change of a breaker's state, and the overrides."""
    result = project_at(project).breakers()
    output.show(result, as_json, lambda: verdicts.listed(result))
    return 0


@app.command()
def jobs(project: Path | None, as_json: bool) -> int:
    """List each job with its last run and its health."""
    result = project_at(project).jobs()
    output.show(result, as_json, lambda: verdicts.listed(result))
    return 0


@app.command()
def rules(project: Path | None, as_json: bool) -> int:
    """List each rule with its state, and what could not be imported."""
    result = project_at(project).rules()
    output.show(result, as_json, lambda: verdicts.listed(result))
    for each in () if as_json else result.unmapped:
        output.warn(f"not imported: {each}")
    return 0
