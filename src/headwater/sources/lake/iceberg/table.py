"""An Iceberg table at one snapshot, with the line of snapshots that led to it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, cached_property
from typing import Any

from pyiceberg.manifest import DataFileContent, ManifestEntryStatus
from pyiceberg.table.metadata import TableMetadata
from pyiceberg.table.snapshots import Snapshot

from headwater.model.commits import ColumnStats, Commit
from headwater.model.errors import SourceError
from headwater.model.tables import SchemaVersion
from headwater.sources.base import CommitLog
from headwater.sources.files.sql import quoted
from headwater.sources.lake.iceberg.files import Entry, Manifests
from headwater.sources.lake.iceberg.storage import Storage
from headwater.sources.lake.table import DataFile, Table, figures_of, total

_WRITERS = ("trino_user", "engine-name", "engine-version", "app-name", "spark.app.id", "flink.job-id", "wap.id")


class Iceberg(Table):
    def __init__(
        self, metadata: TableMetadata, path: str, storage: Storage, as_of: datetime | None, snapshot: int | None = None
    ) -> None:
        """At `snapshot`, or else at main's: the newest may be of a branch."""
        self._metadata, self._storage, self._manifests = metadata, storage, Manifests(metadata, storage)
        self._by_id = {each.snapshot_id: each for each in metadata.snapshots}
        is_past = as_of is not None and as_of < _moment(metadata.last_updated_ms)
        id_ = self._snapshot_at(as_of) if as_of and is_past else snapshot or metadata.current_snapshot_id
        self._snapshot = None if id_ is None else self._by_id[id_]
        self.head, self.snapshots = None if id_ is None else str(id_), len(metadata.snapshots)
        self.change_signal = f"{metadata.table_uuid} {id_} {metadata.last_updated_ms}"
        self.address = f"iceberg_scan({quoted(path)})"
        self._leaves_of = cache(lambda id_: self._manifests.leaves(metadata.schema_by_id(id_) or metadata.schema()))
        then = self._snapshot if is_past else None
        self.leaves = self._leaves_of(then.schema_id if then else metadata.current_schema_id)
        if then:
            spec = max((each.spec for each in self._entries if each.is_data), default=metadata.default_spec_id)
            self.schema = self._version(then.timestamp_ms, then.schema_id, spec)
        else:
            self.schema = self._version(metadata.last_updated_ms, metadata.current_schema_id, metadata.default_spec_id)

    def _snapshot_at(self, moment: datetime) -> int:
        earlier = [each.snapshot_id for each in self._metadata.snapshot_log if _moment(each.timestamp_ms) <= moment]
        if not earlier or earlier[-1] not in self._by_id:
            raise SourceError(f"it has no snapshot as old as {moment:%Y-%m-%d %H:%M}", "give a later --as-of")
        return earlier[-1]

    def _version(self, millis: int, schema: int | None, spec: int) -> SchemaVersion:
        """Partitions go by their columns' present names, so that a rename is not a new partitioning."""
        names = {id_: each.find_column_name(id_) for each in self._metadata.schemas for id_ in each.field_ids}
        fields = ((str(field.transform), names[field.source_id]) for field in self._metadata.specs()[spec].fields)
        said = (str(name) if how == "identity" else f"{how}({name})" for how, name in fields if how != "void")
        return SchemaVersion(_moment(millis), tuple(leaf.column for leaf in self._leaves_of(schema)), ", ".join(said))

    @cached_property
    def _entries(self) -> list[Entry]:
        return list(self._manifests.entries(self._snapshot)) if self._snapshot else []

    def files(self) -> Sequence[DataFile]:
        return self._manifests.with_deletes(self._entries)

    def filesystem(self, url: str) -> Any:
        return self._storage.filesystem(url)

    def deleted_places(self, files: Sequence[DataFile]) -> Iterator[tuple[str, Any]]:
        wanted = defaultdict(set)
        for file in files:
            for deletes in file.position_deletes:
                wanted[deletes].add(file.path)
        formats = {each.file.file_path: each.file.file_format.lower() for each in self._entries if not each.is_data}
        for deletes, paths in wanted.items():
            for recorded, places in self._positions(deletes, formats[deletes]):
                if (path := self._storage.place(recorded)) in paths:
                    yield path, places

    def _positions(self, deletes: str, format_: str) -> Iterator[tuple[str, Any]]:
        import pyarrow as pa
        import pyarrow.parquet as pq
        from pyiceberg.table.deletion_vector import deletion_vectors_from_puffin_file
        from pyiceberg.table.puffin import PuffinFile

        if format_ not in ("parquet", "puffin"):
            raise SourceError(f"its delete files are {format_.upper()}, and cannot be applied", "compact the table")
        with self._storage.new_input(deletes).open() as file:
            if format_ == "puffin":
                for vector in deletion_vectors_from_puffin_file(PuffinFile(file.read())):
                    yield vector.referenced_data_file, vector.to_vector()
                return
            for batch in pq.ParquetFile(file).iter_batches(columns=["file_path", "pos"]):
                grouped = pa.table(batch).group_by("file_path").aggregate([("pos", "list")])
                for path, places in zip(grouped["file_path"], grouped["pos_list"], strict=True):
                    yield path.as_py(), places.values

    def ancestors(self) -> Iterator[Snapshot]:
        """From its own snapshot back, for as long as they are retained."""
        snapshot = self._snapshot
        for _ in self._by_id:
            if snapshot:
                yield snapshot
                snapshot = self._by_id.get(snapshot.parent_snapshot_id or 0)

    def retains(self, commit: str) -> bool:
        return any(str(each.snapshot_id) == commit for each in self.ancestors())

    def log(self, known: Mapping[str, datetime]) -> CommitLog:
        new: list[Snapshot] = []
        parent = self.head
        for snapshot in self.ancestors():
            if parent in known:
                break
            new.insert(0, snapshot)
            parent = str(snapshot.parent_snapshot_id)
        still_there = defaultdict(list)
        for entry in (each for each in (self._entries if new else ()) if each.is_live):
            still_there[entry.listed.snapshot_id].append(entry)
        commits, schemas, spec, shape = [], [], None, None
        for snapshot in new:
            try:
                added, removed = self._changes(snapshot, still_there[snapshot.snapshot_id])
            except FileNotFoundError:  # it is being expired, or its files were cleaned up
                its = self._commit(snapshot, [], [])
                commits.append(its if its.operation == "replace" else replace(its, added=None, deleted=None))
                continue
            commits.append(self._commit(snapshot, added, removed))
            spec = max((each.spec for each in added if each.is_data), default=spec)
            if spec is not None and snapshot.schema_id is not None and shape != (shape := (snapshot.schema_id, spec)):
                schemas.append(self._version(snapshot.timestamp_ms, snapshot.schema_id, spec))
        return CommitLog(parent if parent in known else None, commits, schemas)

    def _changes(self, snapshot: Snapshot, still_there: list[Entry]) -> tuple[list[Entry], list[Entry]]:
        """Each manifest list names every manifest so far, so one is read only where the newest does not tell."""
        if _operation(snapshot) == "append" and _summary(snapshot).get("added-data-files") == str(len(still_there)):
            return still_there, []
        own = [e for e in self._manifests.entries(snapshot, own=True) if e.listed.snapshot_id == snapshot.snapshot_id]
        return [e for e in own if e.listed.status == ManifestEntryStatus.ADDED], [e for e in own if not e.is_live]

    def _commit(self, snapshot: Snapshot, added: list[Entry], removed: list[Entry]) -> Commit:
        summary, operation = _summary(snapshot), _operation(snapshot)
        if operation == "replace":  # compaction, which changes no row
            added, removed = [], []
        files = [self._manifests.file(each) for each in added if each.is_data]
        gone = [
            None if each.file.content == DataFileContent.EQUALITY_DELETES else sign * each.file.record_count
            for sign, its in ((1, added), (-1, removed))
            for each in its
            if not each.is_data
        ]
        deleted = total([*gone, *(each.file.record_count for each in removed if each.is_data)])
        is_exact = summary.get("total-delete-files", "0") == "0" and summary.get("total-records", "").isdigit()
        figures = {each.column: each for each in figures_of(files, self.leaves)}
        for name, distinct in self._distinct(snapshot):
            figures[name] = replace(figures.get(name, ColumnStats(name)), distinct=distinct)
        return Commit(
            "snapshot",
            str(snapshot.snapshot_id),
            _moment(snapshot.timestamp_ms),
            operation,
            " ".join(summary[key] for key in _WRITERS if summary.get(key)) or None,
            total(file.rows for file in files),
            deleted and max(deleted, 0),
            int(summary["total-records"]) if is_exact else None,
            tuple(figures.values()),
        )

    def _distinct(self, snapshot: Snapshot) -> Iterator[tuple[str, int]]:
        """The table's metadata repeats the estimate of each sketch in a Puffin file."""
        its = (each for each in self._metadata.statistics if each.snapshot_id == snapshot.snapshot_id)
        for blob in (blob for each in its for blob in each.blob_metadata):
            if (estimate := (blob.properties or {}).get("ndv", "")).isdigit():
                yield from ((leaf.column.name, int(estimate)) for leaf in self.leaves if [leaf.key] == blob.fields)


def _summary(snapshot: Snapshot) -> Mapping[str, str]:
    return snapshot.summary.additional_properties if snapshot.summary else {}


def _operation(snapshot: Snapshot) -> str:
    return snapshot.summary.operation.value if snapshot.summary else "commit"


def _moment(millis: int) -> datetime:
    return datetime.fromtimestamp(millis / 1000, UTC)
