"""The command that profiles."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from headwater.cli import output
from headwater.cli.common import project_at
from headwater.cli.output import Line
from headwater.cli.views import View, grid
from headwater.model.phrases import counted
from headwater.results.base import printable

if TYPE_CHECKING:
    from headwater.results.profiles import Profile

app = click.Group()


@app.command()
@click.argument("subject", metavar="TABLE|SOURCE")
@click.option("--table", metavar="T", help="Only this table of the source.")
@click.option("--exhaustive", is_flag=True, help="Leave nothing unsearched.")
@click.option("--budget", default="10s", metavar="DURATION", help="For each search.")
@click.option("--suggest", is_flag=True, help="Print rules, with their evidence.")
@click.option("--write", is_flag=True, help="Add those to headwater.yml.")
def profile(
    subject: str,
    table: str | None,
    exhaustive: bool,
    budget: str,
    suggest: bool,
    write: bool,
    project: Path | None,
    as_json: bool,
) -> int:
    """Describe a table's columns, and find its keys and laws."""
    opened = project_at(project)
    result = opened.profile(subject, table, exhaustive=exhaustive, budget=budget, suggest=suggest, write=write)
    output.show(result, as_json, lambda: _suggested(result, write) if suggest or write else _profile(result))
    return 0


def _profile(result: "Profile") -> View:
    yield Line(printable(result.caption()), "bold")
    yield grid(result.cells())
    for heading, lines in result.sections().items():
        yield Line(f"\n{heading}", "bold")
        yield from (f"  {printable(line)}" for line in lines)


def _suggested(result: "Profile", is_written: bool) -> View:
    """All of it is YAML, so that it can be saved as it is."""
    from rich.text import Text

    from headwater.config.rewrite import as_text

    count = counted(sum(map(len, result.additions.values())), "suggestion")
    if result.additions:
        yield from (
            Text(printable(line), no_wrap=True, overflow="ignore") for line in as_text(result.additions).splitlines()
        )
    rest = "are now in headwater.yml" if is_written else "Copy those that you accept to headwater.yml, or add --write"
    yield (
        f"# {count}{' ' if is_written else '. '}{rest}."
        if result.additions
        else "# Nothing holds firmly enough to suggest."
    )
