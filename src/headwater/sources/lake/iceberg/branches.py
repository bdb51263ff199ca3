"""The only writes to an Iceberg table's references. Each is one atomic commit, on a stated condition."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from functools import partial

from pyiceberg.exceptions import CommitFailedException, CommitStateUnknownException
from pyiceberg.table import Table as Loaded
from pyiceberg.table.refs import MAIN_BRANCH
from pyiceberg.table.update import (
    AssertRefSnapshotId,
    AssertTableUUID,
    RemoveSnapshotRefUpdate,
    SetSnapshotRefUpdate,
    TableUpdate,
)

from headwater.model.errors import MovedError, NotFoundError, SourceError, UsageError
from headwater.model.names import nearest
from headwater.model.tables import TableRef
from headwater.sources.base import Relation, Source
from headwater.sources.lake.iceberg.catalog import Catalog, CatalogTimeoutError, state_of
from headwater.sources.lake.relation import format_errors, opened
from headwater.sources.lake.table import Table

_TRIES = 10  # a catalogue may also refuse a commit because of one to another branch


class Branches:
    """As they were when this was made."""

    def __init__(self, catalog: Catalog, table: TableRef) -> None:
        self._catalog, self._ref = catalog, table
        self.table: Loaded = catalog.load(table)
        self.main = self.table.metadata.current_snapshot_id

    def head_of(self, branch: str) -> int:
        refs = self.table.metadata.refs
        if branch == MAIN_BRANCH:
            raise UsageError("main is what is published to", "name the branch that the data was staged on")
        if branch not in refs:
            hint = nearest(branch, refs.keys() - {MAIN_BRANCH}, "branch")
            raise NotFoundError(f"{self._ref} has no branch {branch}", hint)
        return refs[branch].snapshot_id

    def line_of(self, snapshot: int | None) -> list[int]:
        """It and its ancestors."""
        ancestors = state_of(self.table, snapshot=snapshot).ancestors() if snapshot else ()
        return [each.snapshot_id for each in ancestors]

    def time_of(self, snapshot: int) -> datetime:
        """By its writer's clock."""
        found = self.table.snapshot_by_id(snapshot)
        assert found
        return datetime.fromtimestamp(found.timestamp_ms / 1000, UTC)

    def move_main(self, snapshot: int) -> None:
        """pyiceberg's own way to do this would drop a commit that had landed meanwhile."""
        main = self.table.metadata.refs.get(MAIN_BRANCH)
        self._commit(_set(MAIN_BRANCH, snapshot, **(main.model_dump() if main else {})), MAIN_BRANCH, self.main)

    def create(self, branch: str) -> None:
        if self.main is None:
            raise UsageError(f"{self._ref} has no snapshot to branch from", "write its first rows straight to it")
        if branch in self.table.metadata.refs:
            raise UsageError(f"{self._ref} already has a branch {branch}", "publish or remove it, or name another")
        self._commit(_set(branch, self.main), branch, None)

    def remove(self, branch: str, at: int | None = None) -> None:
        """With `at`, one that has gone on from there is left."""
        if at in (None, head := self.head_of(branch)):
            self._commit(RemoveSnapshotRefUpdate.model_validate({"ref-name": branch}), branch, head)

    def source_at(self, snapshot: int) -> Source:
        """One that has only this table, at that snapshot."""
        return _Pinned(self._ref, partial(state_of, self.table, snapshot=snapshot))

    def _commit(self, update: TableUpdate, branch: str, expected: int | None) -> None:
        same = (
            AssertTableUUID(uuid=self.table.metadata.table_uuid),
            AssertRefSnapshotId.model_validate({"ref": branch, "snapshot-id": expected}),
        )
        for _ in range(_TRIES):
            with format_errors(str(self._ref), "written"):
                try:
                    self._catalog.request(partial(self.table.catalog.commit_table, self.table, same, (update,)))
                    return
                except (CommitStateUnknownException, CatalogTimeoutError):
                    hint = f"see where {branch} is before trying again"
                    raise SourceError(f"the catalogue did not say whether {self._ref} was changed", hint) from None
                except CommitFailedException:
                    now = self._catalog.load(self._ref).metadata.refs.get(branch)
            if (now.snapshot_id if now else None) != expected:
                raise MovedError.of(str(self._ref))
        raise SourceError(f"the catalogue refused {_TRIES} commits to {self._ref}, which is unchanged", "try again")


class _Pinned(Source):
    def __init__(self, table: TableRef, load: Callable[[], Table]) -> None:
        self._table, self._load = table, load

    def tables(self) -> list[TableRef]:
        return [self._table]

    def open(self, table: TableRef) -> AbstractContextManager[Relation]:
        return opened(self._load, str(table))


def _set(branch: str, snapshot: int, **kept: int) -> SetSnapshotRefUpdate:
    return SetSnapshotRefUpdate.model_validate({**kept, "ref-name": branch, "type": "branch", "snapshot-id": snapshot})
