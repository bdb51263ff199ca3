"""Iceberg and Delta tables. `publish`, `staged` and `rollback` are all that ever writes to a user's table."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from headwater.model.errors import UsageError
from headwater.model.incidents import Severity
from headwater.project.base import ProjectBase, named
from headwater.results.gate import BlockedError
from headwater.results.lakes import Commits, Publication, Rollback
from headwater.store import commits, histories

if TYPE_CHECKING:
    from headwater.workflows.lakes.lake_table import LakeTable


@dataclass
class Stage:
    """A new branch of `table`, which is pyiceberg's. Writes that go around these methods must name the branch."""

    table: Any
    branch: str
    result: Publication | None = None  # once the block has ended

    def append(self, rows: Any, **options: Any) -> None:
        self.table.append(rows, branch=self.branch, **options)

    def overwrite(self, rows: Any, **options: Any) -> None:
        self.table.overwrite(rows, branch=self.branch, **options)

    def delete(self, where: Any, **options: Any) -> None:
        self.table.delete(where, branch=self.branch, **options)


class Lakes(ProjectBase):
    def commits(self, table: str, *, offset: int = 0, limit: int | None = None) -> Commits:
        """A lake table's commits as of the last scan, the newest first."""
        with self._store().reading() as connection:
            stored = histories.every(connection)[name := named(connection, table)]
            if not stored.history.is_lake:
                raise UsageError(f"{name} is not an Iceberg or Delta table", "only those record their commits")
            return Commits(*commits.page(connection, stored.id, offset, limit))

    def publish(self, table: str, branch: str, *, block_on: str | None = None, check: bool = True) -> Publication:
        """Audits an Iceberg branch, and moves main to it. If the breaker blocks it, `check` raises BlockedError.

        Any finding in the staged rows blocks it, unless `block_on` is "hard", here or in the table's settings.
        """
        from headwater.workflows.lakes.publish import publish

        severity = _severity(block_on)
        with self._up_to_date(table) as its:
            result = publish(self.folder, self._settings(), its, branch, severity, self._now)
        if check and result.audit and not result.published:
            raise BlockedError(result.audit)
        return result

    @contextmanager
    def staged(self, table: str, branch: str | None = None, *, block_on: str | None = None) -> Iterator[Stage]:
        """Write, audit, publish. A branch that is refused stays to be looked into, and any other is removed."""
        branch, block_on = branch or f"headwater_{os.urandom(6).hex()}", _severity(block_on)
        with self._up_to_date(table) as its:
            its.branches().create(branch)
            stage = Stage(its.branches().table, branch)
            try:
                yield stage
            except BaseException:
                its.branches().remove(branch)
                raise
            stage.result = self.publish(its.name, branch, block_on=block_on)
            its.branches().remove(branch, int(stage.result.snapshot))

    def rollback(
        self, table: str, *, to: str | int | None = None, confirm: bool | Callable[[Rollback], bool] = False
    ) -> Rollback:
        """Gives what going back to the last good commit would undo. It acts only if `confirm` is or returns true."""
        from headwater.workflows.lakes import rollback

        with self._up_to_date(table) as its:
            planned = rollback.plan(its, None if to is None else str(to))
            if not planned.target or not (confirm(planned) if callable(confirm) else confirm):
                return planned
            done = rollback.carry_out(its, planned)
        with self._up_to_date(its.name):  # which closes the breaker
            return done

    @contextmanager
    def _up_to_date(self, table: str) -> Iterator["LakeTable"]:
        from headwater.workflows.lakes.lake_table import up_to_date
        from headwater.workflows.triage import alerts

        settings = self._settings()
        with up_to_date(self.folder, settings, self._orders(settings, None), table) as its:
            try:
                yield its
            finally:
                alerts.deliver(its.store, settings, self._now)


def _severity(word: str | None) -> Severity | None:
    if word is not None and word not in list(Severity):
        raise UsageError(f"block_on cannot be {word}", "give soft or hard")
    return None if word is None else Severity(word)
