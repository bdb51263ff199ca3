"""The graph that `lineage` shows: one script's, the last scan's, or the project's as it is now."""

from pathlib import Path

from headwater.config.settings import FILE_NAME
from headwater.lineage.graph import Graph
from headwater.model.errors import UsageError
from headwater.model.lineage import Node
from headwater.workflows.workspace import Workspace


def graph_and_health(
    workspace: Workspace, as_scanned: bool, sql: Path | None, dialect: str | None, schema: Path | None
) -> tuple[Graph, dict[Node, str | None]]:
    if sql is not None:
        from headwater.lineage.standalone import read_standalone

        return Graph(read_standalone(sql, dialect, schema)), {}
    if dialect or schema:
        raise UsageError(
            "--dialect and --schema go with --sql", f"for the project's scripts, set lineage in {FILE_NAME}"
        )
    from headwater.workflows.tracing import lineage_view

    if not as_scanned:
        return lineage_view.current(workspace.store(), workspace.folder, workspace.settings(), workspace.now())
    with workspace.store().reading() as connection:
        return lineage_view.as_scanned(connection, workspace.settings(), workspace.now())
