"""The commands that look after the store, and show what scans have cost."""

from pathlib import Path

import click

from headwater.cli import output, verdicts
from headwater.cli.common import project_at
from headwater.results.activity import Queries

app = click.Group()
_LISTED = 30


@app.command()
def scans(project: Path | None, as_json: bool) -> int:
    """List the latest scans, with their time and errors."""
    result = project_at(project).scans(limit=None if as_json else _LISTED)
    output.show(result, as_json, lambda: verdicts.listed(result))
    return 0


@app.command()
@click.option(
    "--ago", type=click.IntRange(0, 10**6), default=0, metavar="N", help="Of the scan so many before the last."
)
def queries(ago: int, project: Path | None, as_json: bool) -> int:
    """List the last scan's queries, the slowest first."""
    result = project_at(project).queries(ago)
    output.show(result, as_json, lambda: verdicts.listed(Queries(result[:_LISTED], len(result))))
    return 0


@app.command()
def migrate(project: Path | None, as_json: bool) -> int:
    """Set up a shared store, or bring its format up to date."""
    store = project_at(project).migrate()
    output.say({"store": store}, as_json, f"{store} is up to date.")
    return 0


@app.command()
@click.option("--to-local", is_flag=True, help="The other way.")
def copy_state(to_local: bool, project: Path | None, as_json: bool) -> int:
    """Copy this project's state to its shared store."""
    rows = project_at(project).copy_state(to_local)
    output.say({"rows": rows}, as_json, f"Copied {rows:,} rows.")
    return 0


@app.command()
@click.argument("source")
def rebind(source: str, project: Path | None, as_json: bool) -> int:
    """Say that a source's data has moved to where it now points."""
    identity = project_at(project).rebind(source)
    output.say({"identity": identity}, as_json, f"The history of {source} is now of {identity or 'files'}.")
    return 0
