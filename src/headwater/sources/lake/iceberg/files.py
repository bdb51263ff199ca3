"""The files that an Iceberg table's manifests list, each with the deletes that apply to it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

from pyiceberg.conversions import from_bytes
from pyiceberg.manifest import DataFileContent, ManifestEntry, ManifestEntryStatus, ManifestFile
from pyiceberg.schema import Schema
from pyiceberg.table.metadata import TableMetadata
from pyiceberg.table.snapshots import Snapshot
from pyiceberg.transforms import IdentityTransform, VoidTransform
from pyiceberg.types import DoubleType, FloatType, IntegerType, LongType

from headwater.model.errors import SourceError
from headwater.model.tables import LogicalType
from headwater.sources.lake.iceberg.storage import Storage
from headwater.sources.lake.table import DataFile, EqualityDeletes, FieldRef, Leaf, Stats, as_number, as_text, leaves_of

_DELETED_FILE_PATH = 2147483546  # the field id of that column in a file of position deletes
_SECONDS = {"date": 86400, "timestamp": 1e-6, "timestamptz": 1e-6, "timestamp_ns": 1e-9, "timestamptz_ns": 1e-9}
_WAS_NARROWER = {LongType(): IntegerType(), DoubleType(): FloatType()}


class Entry(NamedTuple):
    spec: int
    listed: ManifestEntry

    @property
    def file(self) -> Any:
        return self.listed.data_file

    @property
    def is_data(self) -> bool:
        return bool(self.file.content == DataFileContent.DATA)

    @property
    def is_live(self) -> bool:
        return self.listed.status != ManifestEntryStatus.DELETED

    @property
    def sequence(self) -> int:
        return self.listed.sequence_number or 0

    @property
    def partition(self) -> tuple[int, tuple[Any, ...]]:
        return self.spec, tuple(self.file.partition[n] for n in range(len(self.file.partition)))


class Manifests:
    def __init__(self, metadata: TableMetadata, storage: Storage) -> None:
        self._metadata, self._storage, self._specs = metadata, storage, metadata.specs()
        self._read: dict[str, list[Entry]] = {}

    def leaves(self, schema: Schema) -> list[Leaf]:
        """Files that were imported have no field ids. The table's name mapping then says what each was called."""
        names: dict[int | None, tuple[str, ...]] = {}
        mapped = list(mapping.root) if (mapping := self._metadata.name_mapping()) else []
        for each in mapped:
            names[each.field_id] = tuple(each.names)
            mapped += each.fields
        fields = schema.model_dump(mode="json")["fields"]
        return leaves_of(fields, lambda field: FieldRef(field["id"], names.get(field["id"]) or (field["name"],)))

    @cached_property
    def _every_leaf(self) -> dict[object, Leaf]:
        """With those that have been dropped, which an equality delete may still name."""
        return {leaf.key: leaf for schema in self._metadata.schemas for leaf in self.leaves(schema)}

    @cached_property
    def _types(self) -> dict[int, Any]:
        return {id_: schema.find_type(id_) for schema in self._metadata.schemas for id_ in schema.field_ids}

    def entries(self, snapshot: Snapshot, own: bool = False) -> Iterator[Entry]:
        """With `own`, only from the manifests that it wrote."""
        for manifest in snapshot.manifests(self._storage):
            if not own or manifest.added_snapshot_id in (snapshot.snapshot_id, None):
                yield from self._entries(manifest)

    def _entries(self, manifest: ManifestFile) -> list[Entry]:
        if manifest.manifest_path not in self._read:
            listed = manifest.fetch_manifest_entry(self._storage, discard_deleted=False)
            self._read[manifest.manifest_path] = [Entry(manifest.partition_spec_id, each) for each in listed]
        return self._read[manifest.manifest_path]

    def with_deletes(self, entries: Iterable[Entry]) -> list[DataFile]:
        """Oldest first. A position delete applies from its own sequence number down, an equality delete below it."""
        data, scoped = [], defaultdict(list)
        for entry in (each for each in entries if each.is_live):
            if entry.is_data:
                data.append(entry)
            else:
                scoped[self._scope(entry)].append(entry)
        found = []
        for entry in sorted(data, key=lambda each: (each.sequence, each.file.file_path)):
            near = [each for scope in (None, entry.partition, entry.file.file_path) for each in scoped.get(scope, ())]
            by_place = sorted({d.file.file_path for d in near if not _is_equality(d) and d.sequence >= entry.sequence})
            by_value = [self._equality(each) for each in near if _is_equality(each) and each.sequence > entry.sequence]
            found.append(self.file(entry, by_place, by_value))
        return found

    def _scope(self, deletes: Entry) -> object:
        """One file, one partition, or with None, the table."""
        file = deletes.file
        if _is_equality(deletes):  # a partition field that was dropped under format 1 stays in the spec, as void
            is_global = all(isinstance(each.transform, VoidTransform) for each in self._specs[deletes.spec].fields)
            return None if is_global else deletes.partition
        low, high = ((bounds or {}).get(_DELETED_FILE_PATH) for bounds in (file.lower_bounds, file.upper_bounds))
        return low.decode() if low and low == high else deletes.partition

    def _equality(self, entry: Entry) -> EqualityDeletes:
        ids = sorted(entry.file.equality_ids or ())
        if entry.file.file_format.lower() != "parquet" or not ids or not set(ids) <= self._every_leaf.keys():
            hint = "compact the table, or set `metadata_only: true` on it in headwater.yml"
            raise SourceError(f"the equality deletes in {entry.file.file_path} cannot be applied", hint)
        return EqualityDeletes(self._storage.place(entry.file.file_path), tuple(self._every_leaf[n] for n in ids))

    def file(self, entry: Entry, by_place: Sequence[str] = (), by_value: Sequence[EqualityDeletes] = ()) -> DataFile:
        file, fields = entry.file, zip(self._specs[entry.spec].fields, entry.partition[1], strict=False)
        values = {field.source_id: value for field, value in fields if isinstance(field.transform, IdentityTransform)}
        return DataFile(
            self._storage.place(file.file_path),
            file.file_size_in_bytes,
            file.record_count if file.record_count >= 0 else None,
            partial(self._stats, file, values),
            entry.partition,
            {id_: self._text(id_, value) for id_, value in values.items()},
            None if by_place or by_value else 0,
            tuple(by_place),
            tuple(by_value),
            file.file_format.lower(),
        )

    def _text(self, id_: int, value: Any) -> str | None:
        is_time = isinstance(value, int) and str(self._types[id_]) in _SECONDS
        return IdentityTransform().to_human_string(self._types[id_], value) if is_time else as_text(value)

    def _stats(self, file: Any, constants: Mapping[int, Any], leaf: Leaf) -> Stats:
        id_, kind = leaf.path[-1].id or 0, leaf.column.logical_type
        nulls, type_ = (file.null_value_counts or {}).get(id_), self._types[id_]
        if id_ in constants:
            nulls = file.record_count if constants[id_] is None else 0
        if not (kind.is_number or kind.is_time):
            return Stats(nulls)

        def bound(bounds: Any) -> float | None:
            value, raw = constants.get(id_), (bounds or {}).get(id_)
            was_a_date = len(raw or b"") == 4 and kind in (LogicalType.TIMESTAMP, LogicalType.INSTANT)
            if raw and not was_a_date:
                value = from_bytes(_WAS_NARROWER.get(type_, type_) if len(raw) == 4 else type_, raw)
            return as_number(value * _SECONDS.get(str(type_), 1) if isinstance(value, int) else value)

        return Stats(nulls, bound(file.lower_bounds), bound(file.upper_bounds))


def _is_equality(entry: Entry) -> bool:
    return bool(entry.file.content == DataFileContent.EQUALITY_DELETES)
