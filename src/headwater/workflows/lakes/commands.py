"""`publish`, `staged` and `rollback`, which are all that ever writes to a user's table."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from headwater.model.incidents import Severity
from headwater.results.gate import BlockedError
from headwater.results.lakes import Publication, Rollback, Stage
from headwater.workflows.lakes import publish as publishing
from headwater.workflows.lakes.lake_table import up_to_date
from headwater.workflows.lakes.rollback import carry_out, plan
from headwater.workflows.workspace import Workspace


def publish(workspace: Workspace, table: str, branch: str, block_on: Severity | None, check: bool) -> Publication:
    with up_to_date(workspace, table) as its:
        result = publishing.publish(workspace.folder, workspace.settings(), its, branch, block_on, workspace.now)
    if check and result.audit and not result.published:
        raise BlockedError(result.audit)
    return result


@contextmanager
def staged(workspace: Workspace, table: str, branch: str | None, block_on: Severity | None) -> Iterator[Stage]:
    branch = branch or f"headwater_{os.urandom(6).hex()}"
    with up_to_date(workspace, table) as its:
        its.branches().create(branch)
        stage = Stage(its.branches().table, branch)
        try:
            yield stage
        except BaseException:
            its.branches().remove(branch)
            raise
        stage.result = publish(workspace, its.name, branch, block_on, check=True)
        its.branches().remove(branch, int(stage.result.snapshot))


def rollback(
    workspace: Workspace, table: str, to: str | int | None, confirm: bool | Callable[[Rollback], bool]
) -> Rollback:
    with up_to_date(workspace, table) as its:
        planned = plan(its, None if to is None else str(to))
        if not planned.target or not (confirm(planned) if callable(confirm) else confirm):
            return planned
        done = carry_out(its, planned)
    with up_to_date(workspace, its.name):  # which closes the breaker
        return done
