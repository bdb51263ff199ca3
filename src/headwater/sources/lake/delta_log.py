"""The commits in a Delta table's log. deltalake gives a table's state, but not what each commit did to it."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property, partial, reduce
from typing import Any
from urllib.parse import unquote

from headwater.model.commits import Commit
from headwater.model.errors import SourceError
from headwater.model.tables import SchemaVersion
from headwater.sources.base import CommitLog
from headwater.sources.lake.table import DataFile, FieldRef, Leaf, Stats, as_number, figures_of, leaves_of, total

_Actions = Mapping[str, list[Any]]
_Rows = Mapping[str, int | None]  # by file


class DeltaSchema:
    def __init__(self, schema: str, partition_columns: Sequence[str], configuration: Mapping[str, str]) -> None:
        mode = configuration.get("delta.columnMapping.mode", "none").lower()
        self.leaves = leaves_of(json.loads(schema)["fields"], partial(_field_ref, mode), instants=True)
        self.partitions = [leaf for name in partition_columns for leaf in self.leaves if leaf.column.name == name]

    def version(self, at: datetime) -> SchemaVersion:
        partitioning = ", ".join(leaf.column.name for leaf in self.partitions)
        return SchemaVersion(at, tuple(leaf.column for leaf in self.leaves), partitioning)


def _field_ref(mode: str, field: Any) -> FieldRef:
    """Files from before a table was mapped by name may have field ids of their own."""
    about = (field.get("metadata") or {}) if mode != "none" else {}
    name = about.get("delta.columnMapping.physicalName", field["name"])
    return FieldRef(about.get("delta.columnMapping.id"), (name,), by_name=mode == "name")


def stats_of(rows: int | None, partition: Mapping[object, Any], nulls: Any, lows: Any, highs: Any, leaf: Leaf) -> Stats:
    def bound(value: Any) -> float | None:
        with suppress(ValueError):
            if isinstance(value, str) and (leaf.column.logical_type.is_time or leaf.column.logical_type.is_number):
                value = datetime.fromisoformat(value) if leaf.column.logical_type.is_time else float(value)
        return as_number(value)

    def inside(tree: Any) -> Any:
        return reduce(lambda at, step: at.get(step.names[0]) if isinstance(at, dict) else None, leaf.path, tree)

    if leaf.key in partition:
        value = partition[leaf.key]
        return Stats(rows if value in (None, "") else 0, bound(value), bound(value))
    count = inside(nulls)
    return Stats(count if isinstance(count, int) else None, bound(inside(lows)), bound(inside(highs)))


class DeltaLog:
    def __init__(self, filesystem: Any, location: str) -> None:
        self._filesystem, self._folder = filesystem, f"{location}/_delta_log"
        self._times: dict[int, datetime] = {}

    @cached_property
    def _listed(self) -> dict[int, str]:
        """Each version's commit, or else its checkpoint."""
        self._filesystem.invalidate_cache()
        found = (
            re.search(r"/(\d{20})\.(json|checkpoint\..*)$", path) for path in self._filesystem.ls(self._folder, False)
        )
        return {int(each[1]): each.string for each in sorted(filter(None, found), key=lambda each: each[2] == "json")}

    def _actions(self, version: int) -> _Actions | None:
        if not self._listed.get(version, "").endswith(f"{version:020}.json"):
            return None
        actions: dict[str, list[Any]] = {}
        for line in filter(bytes.strip, self._filesystem.cat_file(self._listed[version]).splitlines()):
            for kind, action in json.loads(line).items():
                actions.setdefault(kind, []).extend([action] if action else [])
        info: Any = next(iter(actions.get("commitInfo", ())), {})
        if millis := info.get("inCommitTimestamp") or info.get("timestamp"):
            self._times[version] = datetime.fromtimestamp(millis / 1000, UTC)
        return actions

    def time_of(self, version: int) -> datetime:
        """The time that its writer noted, since copying a table changes those of its files."""
        if version not in self._times:
            self._actions(version)
        return self._times.get(version) or self._filesystem.modified(self._listed[version]).astimezone(UTC)

    def version_at(self, moment: datetime) -> int:
        found = next((each for each in sorted(self._listed, reverse=True) if self.time_of(each) <= moment), None)
        if found is None:
            raise SourceError(f"it has no version as old as {moment:%Y-%m-%d %H:%M}", "give a later --as-of")
        return found

    def read(
        self,
        head: int,
        known: Mapping[str, datetime],
        schema: DeltaSchema,
        earlier: Callable[[int], tuple[DeltaSchema, _Rows] | None],
    ) -> CommitLog:
        """`schema` is that of `head`. `earlier` gives that of another version, with the rows in each of its files."""
        new: dict[int, _Actions] = {}
        parent = head
        while (actions := self._actions(parent)) is not None and known.get(str(parent)) != self.time_of(parent):
            new[parent], parent = actions, parent - 1
        schemas, commits = [], list[Commit]()
        needs_start = parent >= 0 and any(its.get("remove") or its.get("metaData") for its in new.values())
        then = (earlier(parent) or earlier(parent + 1)) if needs_start else None
        current, rows = (then[0], dict(then[1])) if then else (schema, {})
        for version, actions in sorted(new.items()):
            for each in actions.get("metaData", ()):
                current = DeltaSchema(each["schemaString"], each["partitionColumns"], each.get("configuration") or {})
            if actions.get("metaData") or not commits:
                schemas.append(current.version(self.time_of(version)))
            commits.append(_commit(version, self.time_of(version), actions, current, schema, rows))
        return CommitLog(str(parent) if str(parent) in known else None, commits, schemas)


def _commit(
    version: int, at: datetime, actions: _Actions, then: DeltaSchema, now: DeltaSchema, rows: dict[str, int | None]
) -> Commit:
    """`rows` gains the files that it adds. One that is removed and added again has only had rows deleted."""
    info: Any = next(iter(actions.get("commitInfo", ())), {})
    files = [(_file(each, then), each.get("dataChange", True)) for each in actions.get("add", ())]
    rows |= {file.path: file.rows for file, _ in files}
    added = {file.path: file for file, is_change in files if is_change}
    removed = {unquote(e["path"]): _file(e, then) for e in actions.get("remove", ()) if e.get("dataChange", True)}
    new = [file for path, file in added.items() if path not in removed]

    def live(file: DataFile) -> int | None:
        return None if (written := rows.get(file.path, file.rows)) is None else written - (file.deleted or 0)

    def lost(file: DataFile) -> int | None:
        return (added[file.path].deleted or 0) - (file.deleted or 0) if file.path in added else live(file)

    # Writers spell these in camel or snake case. Rows that a delete or a merge only copied are neither added nor lost.
    metrics = {key.replace("_", "").lower(): value for key, value in (info.get("operationMetrics") or {}).items()}
    copied = int(metrics.get("numcopiedrows") or metrics.get("numtargetrowscopied") or 0) * bool(new)
    written = metrics.get("numoutputrows") if new and not removed else None
    count, operation = total(map(live, new)), str(info.get("operation") or "commit").lower()
    writers = info.get("userName"), info.get("engineInfo") or info.get("clientVersion")
    restores = (info.get("operationParameters") or {}).get("version") if operation == "restore" else None
    return Commit(
        "version",
        str(version),
        at,
        operation,
        ", ".join(map(str, filter(None, writers))) or None,
        int(written) if count is None and written else total([count, -copied]),
        total([*map(lost, removed.values()), -copied]),
        columns=() if copied else figures_of(new, now.leaves),
        restores=None if restores is None else str(restores),
    )


def _file(action: Any, schema: DeltaSchema) -> DataFile:
    stats, values = json.loads(action.get("stats") or "{}"), action.get("partitionValues") or {}
    partition = {leaf.key: values.get(leaf.path[0].names[0]) for leaf in schema.partitions}
    nulls, lows, highs = (
        stats.get(key) if stats.get("tightBounds", True) else None for key in ("nullCount", "minValues", "maxValues")
    )
    rows, deleted = stats.get("numRecords"), (action.get("deletionVector") or {}).get("cardinality", 0)
    return DataFile(
        unquote(action["path"]), 0, rows, partial(stats_of, rows, partition, nulls, lows, highs), deleted=deleted
    )
