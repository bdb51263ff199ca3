"""The commands that show what is stored of tables."""

from collections.abc import Collection

from sqlalchemy import Connection

from headwater.model.errors import UsageError
from headwater.model.triage import Wanted
from headwater.results.incidents import Incidents
from headwater.results.lakes import Commits
from headwater.results.overviews import TableOverview
from headwater.results.tables import Health, TableInFull, Tables
from headwater.store import commits, histories, incidents
from headwater.workflows import upkeep
from headwater.workflows.views import status
from headwater.workflows.views.health import states
from headwater.workflows.workspace import Workspace, table_named

_LATEST_INCIDENTS = 10


def _statuses(workspace: Workspace, connection: Connection, names: Collection[str]) -> Tables:
    return status.tables(connection, states(connection, workspace.settings(), workspace.now(), names))


def tables(
    workspace: Workspace,
    table: str | None,
    search: str,
    health: Health | None,
    worst_first: bool,
    offset: int,
    limit: int | None,
) -> Tables:
    with workspace.store().reading() as connection:
        if table is not None:
            return TableInFull(_statuses(workspace, connection, [table_named(connection, table)]))
        every, words = states(connection, workspace.settings(), workspace.now()).items(), search.casefold().split()
        found = [(n, its) for n, its in every if health in (None, its.health) and all(w in n.casefold() for w in words)]
        found.sort(key=lambda pair: pair[1].health.rank * worst_first)
        return Tables(status.tables(connection, dict(found[offset:][:limit])), len(found))


def overview_of(workspace: Workspace, table: str) -> TableOverview:
    from headwater.workflows.gating.breaker import Breaker
    from headwater.workflows.rules import listed_rules
    from headwater.workflows.views.overviews import calendar

    settings = workspace.settings()
    with workspace.store().reading() as connection:
        name, breaker = table_named(connection, table), Breaker(connection, settings, workspace.now())
        its = breaker.facts({name})
        return TableOverview(
            TableInFull(_statuses(workspace, connection, [name])),
            tuple(day for history in its.histories.values() for day in calendar(history, its.anomalies)),
            Incidents(*incidents.page(connection, Wanted(table=name, order="newest"), 0, _LATEST_INCIDENTS)),
            listed_rules(connection, workspace.folder, settings, name),
            breaker.of_table(name),
        )


def forget(workspace: Workspace, source: str) -> Tables:
    with workspace.changing() as connection:
        names = upkeep.forget(connection, workspace.folder, source, workspace.settings(), workspace.now())
        return _statuses(workspace, connection, names)


def commits_of(workspace: Workspace, table: str, offset: int, limit: int | None) -> Commits:
    with workspace.store().reading() as connection:
        stored = histories.every(connection)[name := table_named(connection, table)]
        if not stored.history.is_lake:
            raise UsageError(f"{name} is not an Iceberg or Delta table", "only those record their commits")
        return Commits(*commits.page(connection, stored.id, offset, limit))
