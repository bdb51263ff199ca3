"""A Delta table, through deltalake."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from functools import cached_property, partial
from typing import Any
from urllib.parse import unquote

import fsspec
import pyarrow as pa
import pyarrow.compute as pc
from deltalake import CommitProperties, DeltaTable
from deltalake.exceptions import DeltaError

from headwater.model.errors import MovedError, SourceError
from headwater.sources.base import CommitLog, Relation
from headwater.sources.files.sql import quoted
from headwater.sources.lake import delta_log
from headwater.sources.lake.relation import LakeRelation, format_errors
from headwater.sources.lake.table import DataFile, Table, as_text

# Those of the protocol's reader features whose effect on rows is applied here.
_FEATURES = {
    "columnMapping",
    "deletionVectors",
    "timestampNtz",
    "timestampWithoutTimezone",  # its earlier name
    "typeWidening",
    "typeWidening-preview",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantShredding",
    "variantShredding-preview",
    "variantType",
    "variantType-preview",
}


class Delta(Table):
    def __init__(self, location: str, as_of: datetime | None = None, version: int | None = None) -> None:
        self.location = location.rstrip("/")
        self._log = delta_log.DeltaLog(self.filesystem(location), self.location)
        # deltalake reads the endpoint from the environment as s3fs does, but must be told that it may be plain HTTP.
        options = {"AWS_ALLOW_HTTP": "true"} if os.environ.get("AWS_ENDPOINT_URL", "").startswith("http:") else None
        self.table = DeltaTable(self.location, self._log.version_at(as_of) if as_of else version, options)
        if unknown := set(self.table.protocol().reader_features or ()) - _FEATURES:
            hint = "its rows could be miscounted; exclude it in headwater.yml"
            raise SourceError(f"it uses the Delta feature {min(unknown)}, which is not supported", hint)
        self._version, metadata = self.table.version(), self.table.metadata()
        self.head, self.change_signal = str(self._version), f"{metadata.id} {self._version}"
        self.address = f"delta_scan({quoted(self.location)})"
        self._schema = delta_log.DeltaSchema(
            self.table.schema().to_json(), metadata.partition_columns, metadata.configuration
        )
        self.leaves, self.schema = self._schema.leaves, self._schema.version(self._log.time_of(self._version))

    def filesystem(self, url: str) -> Any:
        return fsspec.url_to_fs(url)[0]

    def files(self) -> Sequence[DataFile]:
        return self._files

    @cached_property
    def _files(self) -> list[DataFile]:
        actions = pa.table(self.table.get_add_actions(flatten=False))
        ordered = actions.sort_by([("modification_time", "ascending"), ("path", "ascending")]) if actions else actions
        return [self._file(row) for row in ordered.to_pylist()]

    def _file(self, row: Mapping[str, Any]) -> DataFile:
        vector, values = row.get("deletion_vector"), row.get("partition") or {}
        partition = {leaf.key: values.get(leaf.column.name) for leaf in self._schema.partitions}
        stats = row.get("null_count"), row.get("min"), row.get("max")
        return DataFile(
            self._path(row["path"]),
            row["size_bytes"],
            row["num_records"],
            partial(delta_log.stats_of, row["num_records"], partition, *stats),
            tuple(partition.values()),
            {key: as_text(value) for key, value in partition.items()},
            vector["cardinality"] if vector else 0,
            (f"{vector['pathOrInlineDv']} {vector['offset']}",) if vector else (),
        )

    def _path(self, recorded: str) -> str:
        """A shallow clone names the files of another table, which must be in the same kind of store."""
        path = unquote(recorded)
        scheme, is_url, rest = path.partition(":/")
        if not is_url or "/" in scheme or "=" in scheme:
            return path if path.startswith("/") else f"{self.location}/{path}"
        found = f"/{rest.lstrip('/')}" if scheme == "file" else f"{scheme.replace('s3a', 's3')}:/{rest}"
        if found.rpartition("://")[0] != self.location.rpartition("://")[0]:
            raise SourceError(f"it names a file in another store, at {scheme}://", "scan the table where its files are")
        return found

    def deleted_places(self, files: Sequence[DataFile]) -> Iterator[tuple[str, Any]]:
        by_name = defaultdict(list)
        for file in files:
            by_name[file.path.rpartition("/")[2]].append(file.path)
        left = {file.path for file in files}
        for batch in pa.RecordBatchReader.from_stream(self.table.deletion_vectors()) if files else ():
            for url, kept in zip(batch["filepath"].to_pylist(), batch["selection_vector"], strict=True):
                for path in by_name[unquote(url).rpartition("/")[2]]:
                    if unquote(url).endswith(path.removeprefix(self.location)):
                        left.discard(path)
                        yield path, pc.indices_nonzero(pc.invert(kept.values))
        if left:
            raise SourceError(f"the deletion vector of {min(left)} was not found, so its rows cannot be counted")

    def log(self, known: Mapping[str, datetime]) -> CommitLog:
        return self._log.read(self._version, known, self._schema, self._earlier)

    def retains(self, commit: str) -> bool:
        """A vacuum takes the files of old versions, and leaves their log."""
        if not (then := self._at(int(commit))):
            return False
        removed = {file.path for file in then.files()} - {file.path for file in self.files()}
        return all(map(self.filesystem(self.location).exists, removed))

    def _at(self, version: int) -> "Delta | None":
        try:
            return Delta(self.location, version=version)
        except DeltaError:  # the log has been cleaned up
            return None

    def _earlier(self, version: int) -> tuple[delta_log.DeltaSchema, Mapping[str, int | None]] | None:
        if not (then := self._at(version)):
            return None
        return then._schema, {file.path.removeprefix(f"{self.location}/"): file.rows for file in then.files()}


def restore(relation: Relation, name: str, head: str, version: str) -> None:
    """As the version after `head`, or not at all."""
    delta = relation.table if isinstance(relation, LakeRelation) else None
    assert isinstance(delta, Delta)
    if delta.head != head:
        raise MovedError.of(name)
    with format_errors(name, "restored"):
        try:
            delta.table.restore(int(version), commit_properties=CommitProperties(max_commit_retries=0))
        except DeltaError:
            if Delta(delta.location).head != head:
                raise MovedError.of(name) from None
            raise
