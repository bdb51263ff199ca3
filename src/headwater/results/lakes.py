"""A lake table's commits, and what `publish` and `rollback` did or would do."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from headwater.model.commits import Commit, FileCounts
from headwater.model.phrases import counted
from headwater.results.base import Cells, Listing, Result, moment, plain
from headwater.results.gate import GateResult


class Commits(Listing[Commit]):
    """The newest first."""

    arrow_schema = "id, at time, operation, by, is_undone bool, added int64, deleted int64, rows int64"

    @property
    def upkeep(self) -> FileCounts | None:
        return next((each.upkeep for each in self if each.upkeep and not each.is_undone), None)

    def to_dict(self) -> dict[str, Any]:
        return {"commits": [_plain(each) for each in self], "upkeep": plain(self.upkeep)}

    def caption(self) -> str:
        said = f"{f'{len(self)} of ' * (len(self) < self.total)}{counted(self.total, 'commit')}"
        if not (its := self.upkeep):
            return said
        kept = f"; {counted(its.snapshots, 'snapshot')} retained" if its.snapshots else ""
        files = f"{counted(its.files, 'data file')}, {its.small_files:,} that compaction would be rid of"
        return f"{said}. {files}; {counted(its.delete_files, 'delete file')}{kept}."

    def cells(self) -> Cells:
        return [
            {
                each.noun: each.id,
                "at": moment(each.at),
                "operation": each.operation + " (undone)" * each.is_undone,
                "by": each.by or "",
                **{name: _count(getattr(each, name)) for name in ("added", "deleted", "rows")},
            }
            for each in self
        ]


@dataclass(frozen=True, repr=False)
class Publication(Result):
    table: str
    branch: str
    snapshot: str  # the branch's, as it was audited
    audit: GateResult | None  # None: main had it already
    published: bool

    @property
    def exit_code(self) -> int:
        return self.audit.exit_code if self.audit else 0

    def to_dict(self) -> dict[str, Any]:
        audit = self.audit.to_dict() if self.audit else {"state": None, "reasons": []}
        own = {name: getattr(self, name) for name in ("table", "branch", "snapshot", "published")}
        return own | {name: audit[name] for name in ("state", "reasons")}

    def caption(self) -> str:
        if not self.audit:
            return f"{self.table} already has everything on {self.branch}."
        if self.published:
            return f"Published {self.branch}: {self.table} is now at snapshot {self.snapshot}."
        return f"{self.branch} was not published, since the breaker for it is {self.audit.state}. Main is unchanged."

    def cells(self) -> Cells:
        return self.audit.cells() if self.audit else []


@dataclass(frozen=True, repr=False)
class Rollback(Result):
    table: str
    target: Commit | None  # None: there is nothing to undo
    undone: Sequence[Commit] = ()  # the newest first
    reasons: Sequence[str] = ()
    done: bool = False

    def to_dict(self) -> dict[str, Any]:
        commits = {"target": self.target and _plain(self.target), "undone": [_plain(each) for each in self.undone]}
        return {"table": self.table, "done": self.done, "reasons": list(self.reasons), **commits}

    def caption(self) -> str:
        if not self.target:
            return f"{self.table} has no fault that a commit is known to have begun, so there is nothing to undo."
        undone = counted(len(self.undone), "commit")
        if self.done:
            return f"{self.table} is back at {self.target.name}: {undone} undone."
        return f"Rolling {self.table} back to {self.target} would undo {undone}."

    def cells(self) -> Cells:
        return Commits(self.undone).cells()


def _plain(commit: Commit) -> dict[str, Any]:
    fields = ("id", "at", "operation", "by", "added", "deleted", "rows", "is_undone")
    columns = {each.column: {k: v for k, v in vars(each).items() if k != "column"} for each in commit.columns}
    return {**{name: plain(getattr(commit, name)) for name in fields}, "columns": columns}


def _count(rows: int | None) -> str:
    return "unknown" if rows is None else f"{rows:,}"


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
