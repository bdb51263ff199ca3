"""The report, and its file."""

from pathlib import Path

from headwater.model.timeline import parse_moment
from headwater.results.report import Report
from headwater.store import incidents
from headwater.workflows.views.report import report
from headwater.workflows.workspace import Moment, Workspace


def report_as_of(workspace: Workspace, days: int, as_of: Moment | None, html: Path | None) -> Report:
    settings = workspace.settings()
    with workspace.store().reading() as connection:
        end = workspace.now() if as_of is None else parse_moment(as_of, settings.timezone)
        found = report(connection, workspace.folder, settings, days, end)
        if html is not None:
            from headwater.pages.standalone import write_report

            write_report(html, found, lambda ids: incidents.some(connection, ids))
    return found
