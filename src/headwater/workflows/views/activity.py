"""What has happened: scans, their queries, alerts, and the changes of breakers."""

from headwater.results.activity import Alerts, Queries, Scans
from headwater.results.gate import Breakers
from headwater.store import breakers, incidents, outbox, scans
from headwater.workflows.workspace import Workspace


def past_scans(workspace: Workspace, offset: int, limit: int | None) -> Scans:
    with workspace.store().reading() as connection:
        return Scans(*scans.page(connection, offset, limit))


def queries(workspace: Workspace, ago: int) -> Queries:
    with workspace.store().reading() as connection:
        return Queries(scans.queries_of(connection, max(ago, 0)))


def notifications(workspace: Workspace, incident: int | None, offset: int, limit: int | None) -> Alerts:
    with workspace.store().reading() as connection:
        its = None if incident is None else incidents.find(connection, incident).id
        return Alerts(*outbox.page(connection, its, offset, limit), outbox.silences_at(connection, workspace.now()))


def breaker_changes(workspace: Workspace, newest_first: bool, offset: int, limit: int | None) -> Breakers:
    with workspace.store().reading() as connection:
        overrides = [each for each in breakers.every_override(connection) if each.end > workspace.now()]
        changes, total = breakers.page(connection, newest_first, offset, limit)
    return Breakers(changes, overrides, total)
