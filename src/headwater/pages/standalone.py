"""The reliability report as one file, which loads nothing and runs no script."""

from collections.abc import Callable, Collection, Iterator, Mapping
from importlib.resources import files
from pathlib import Path

from markupsafe import Markup, escape

from headwater.diagnose.explanation import paragraphs
from headwater.model.errors import UsageError
from headwater.model.incidents import Incident, Severity
from headwater.pages.rendering import render
from headwater.privacy.data_names import personal_among
from headwater.results.report import Report

MOST_IN_FULL = 100


def write_report(path: Path, report: Report, load: Callable[[Collection[int]], Mapping[int, Incident]]) -> None:
    gravest = sorted(report.outages, key=lambda each: (each.severity is not Severity.HARD, -each.downtime))
    incidents = [(each, paragraphs(each)) for each in load([each.incident for each in gravest[:MOST_IN_FULL]]).values()]
    style = Markup(files(__package__).joinpath("static/app.css").read_text("utf-8"))
    page = render("standalone", report=report, incidents=incidents, style=style)
    for name in personal_among({name for each, _ in incidents for name in _columns(each)}):
        page = page.replace(escape(name), "*")
    try:
        path.write_text(page, "utf-8")
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error.strerror}", "name another file") from None


def _columns(incident: Incident) -> Iterator[str]:
    yield from (each.column for each in incident.anomalies if each.column)
    yield from incident.root_cause.columns
    yield from (name for each in incident.impact.tables for name in each.columns)
