"""SQL for the live rows of some of a table's files. DuckDB reads them in place, and spills what it must."""

import glob
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple

from headwater.model.errors import QueryError, SourceError
from headwater.model.tables import LogicalType
from headwater.sources.duckdb_dialect import DUCKDB
from headwater.sources.embedded import Connection, engine_errors
from headwater.sources.files.sql import FILE, ROW, item, named, quoted
from headwater.sources.lake.table import DataFile, EqualityDeletes, Leaf, Table

_FOOTERS = """
    SELECT layout, list(file_name) FROM (
        SELECT file_name, list((name, field_id, duckdb_type, coalesce(num_children, 0)) ORDER BY column_id) AS layout
        FROM parquet_schema({}) GROUP BY file_name
    ) GROUP BY layout
"""


class _Node(NamedTuple):
    """A field as one file has it."""

    name: str
    id: int | None
    type: str  # files that differ in one are read apart, or DuckDB would narrow the values of all to the first's type
    children: tuple["_Node", ...]


class Reader:
    def __init__(self, connection: Connection, table: Table) -> None:
        self._connection, self._table = connection, table
        self._layouts: dict[str, _Node] = {}
        self._numbers: defaultdict[str, int] = defaultdict(count().__next__)  # of files, by path
        self._prepared: set[str] = set()
        self._schemes: set[str] = set()
        connection.execute("CREATE TABLE gone (file INTEGER, place BIGINT); CREATE TABLE hits (file INT, by_file INT)")

    def select(self, files: Sequence[DataFile], leaves: Sequence[Leaf]) -> str:
        """A query for FILE, ROW and these leaves."""
        self._prepare([file for file in files if file.path not in self._prepared])
        alike = defaultdict(list)
        for file in files:
            keys = frozenset(each.leaves for each in file.equality_deletes)
            alike[self._layouts[file.path], keys, bool(file.position_deletes)].append(file)
        nulls = "".join(f", {named(_cast('NULL', leaf), leaf.column.name)}" for leaf in leaves)
        selects = (self._live(its, leaves) for its in alike.values())
        return " UNION ALL ".join(selects) or f"SELECT 0 AS {FILE}, 0 AS {ROW}{nulls} WHERE false"

    def _live(self, files: Sequence[DataFile], leaves: Sequence[Leaf]) -> str:
        deletes: defaultdict[tuple[Leaf, ...], dict[EqualityDeletes, None]] = defaultdict(dict)
        for each in (each for file in files for each in file.equality_deletes):
            deletes[each.leaves][each] = None
        read = {leaf: f"v{n}" for n, leaf in enumerate(dict.fromkeys([*leaves, *(k for ks in deletes for k in ks)]))}
        sql = f"({self._scan([file.path for file in files], read, [file.constants for file in files])}) AS r"
        if files[0].position_deletes:
            sql += f" ANTI JOIN gone ON gone.file = r.{FILE} AND gone.place = r.{ROW}"
        for n, (keys, its) in enumerate(deletes.items()):
            sql += self._without_equal(list(its), {key: read[key] for key in keys}, f"d{n}")
        listed = "".join(f", {named(f'r.{read[leaf]}', leaf.column.name)}" for leaf in leaves)
        return f"SELECT r.{FILE}, r.{ROW}{listed} FROM {sql}"

    def _without_equal(self, deletes: Sequence[EqualityDeletes], keys: Mapping[Leaf, str], alias: str) -> str:
        """`hits` says which delete files are of a later sequence number than a data file, and of its partition."""
        alike = defaultdict(list)
        for each in deletes:
            alike[self._layouts[each.path]].append(each.path)
        rows = " UNION ALL ".join(self._scan(paths, keys, [{}] * len(paths)) for paths in alike.values())
        same = " AND ".join(f"{alias}.{name} IS NOT DISTINCT FROM r.{name}" for name in keys.values())
        listed = ", ".join(keys.values())
        by_key = f"SELECT {listed}, list(DISTINCT {FILE}) AS files FROM ({rows}) GROUP BY ALL"
        return (
            f" LEFT JOIN (SELECT file, list(by_file) AS files FROM hits GROUP BY file) AS {alias}h"
            f" ON {alias}h.file = r.{FILE}"
            f" ANTI JOIN ({by_key}) AS {alias} ON {same} AND list_has_any({alias}.files, {alias}h.files)"
        )

    def _scan(
        self, paths: Sequence[str], leaves: Mapping[Leaf, str], constants: Sequence[Mapping[object, str | None]]
    ) -> str:
        """For files of one layout. Their columns are renamed, so that none can hide one of DuckDB's own."""
        layout, listed = self._layouts[paths[0]], ""
        for leaf, name in leaves.items():
            if not (sql := _stored(layout, leaf)):
                values = [its.get(leaf.key, leaf.default) for its in constants]
                texts = ["NULL" if value is None else quoted(value) for value in values]
                sql = item(texts, "file_index") if len(set(texts)) > 1 else texts[0]
            listed += f", {_cast(sql, leaf)} AS {name}"
        slots = ", ".join(f"c{place}" for place in range(len(layout.children)))
        return (
            f"SELECT {item((self._numbers[path] for path in paths), 'file_index')} AS {FILE},"
            f" file_row_number AS {ROW}{listed}"
            f" FROM read_parquet({_listed(paths)}, hive_partitioning = false) AS scan({slots})"
        )

    def _prepare(self, files: Sequence[DataFile]) -> None:
        import pyarrow as pa

        if other := next((file for file in files if file.format != "parquet"), None):
            hint = "set `metadata_only: true` on the table in headwater.yml"
            raise SourceError(f"its data files are {other.format.upper()}, and only Parquet ones are read", hint)
        hits = [(file.path, each.path) for file in files for each in file.equality_deletes]
        self._read_footers(list({file.path for file in files} | {path for _, path in hits} - self._layouts.keys()))
        for path, places in self._table.deleted_places([file for file in files if file.position_deletes]):
            self._insert("gone", pa.table([pa.repeat(self._numbers[path], len(places)), places], ["a", "b"]))
        if hits:
            self._insert("hits", pa.table([[self._numbers[hit[n]] for hit in hits] for n in (0, 1)], ["a", "b"]))
        self._prepared.update(file.path for file in files)

    def _insert(self, table: str, rows: Any) -> None:
        with engine_errors():
            self._connection.from_arrow(rows).insert_into(table)

    def _read_footers(self, paths: Sequence[str]) -> None:
        for path in paths:
            scheme, is_url, _ = path.partition("://")
            if is_url and scheme not in self._schemes:
                self._schemes.add(scheme)
                self._connection.register_filesystem(self._table.filesystem(path))
        try:
            with engine_errors():
                found = self._connection.execute(_FOOTERS.format(_listed(paths))).fetchall() if paths else []
        except QueryError as error:
            hint = "check that it has not been vacuumed, moved or cut short"
            raise SourceError(f"one of its files is missing or damaged: {error.message}", hint) from None
        for layout, names in found:
            self._layouts |= dict.fromkeys(names, _tree(iter(layout)))


def _tree(fields: Iterator[tuple[str, int | None, str, int]]) -> _Node:
    name, id_, type_, children = next(fields)
    return _Node(name, id_, type_, tuple(_tree(fields) for _ in range(children)))


def _stored(layout: _Node, leaf: Leaf) -> str | None:
    """None where the file was written without it."""
    sql, node = "", layout
    for step in leaf.path:
        by_id = not step.by_name and step.id is not None and any(child.id is not None for child in node.children)
        names = [name.casefold() for name in step.names]
        matches = (child.id == step.id if by_id else child.name.casefold() in names for child in node.children)
        if (place := next((place for place, is_it in enumerate(matches) if is_it), None)) is None:
            return None
        node = node.children[place]
        sql = f"({sql}).{DUCKDB.identifier(node.name)}" if sql else f"c{place}"
    if leaf.column.logical_type is LogicalType.JSON and node.type != "VARIANT":
        return _variant_as_json(sql, node, f"({sql}).metadata")
    return sql


def _variant_as_json(sql: str, node: _Node, metadata: str) -> str:
    """Spark before 4.1 does not mark a variant as one in Parquet, and DuckDB then gives the struct that stores it.

    A shredded one is put together from `value` and `typed_value`. A key whose value is null is left out.
    """
    parts, typed = {child.name: child for child in node.children}, f"({sql}).typed_value"
    rest = f"CAST(variant_bytes_to_variant({metadata} || ({sql}).value) AS JSON)" if "value" in parts else "NULL"
    if not (shredded := parts.get("typed_value")):
        return rest
    if shredded.type.endswith("[]"):
        element = _variant_as_json("element", shredded.children[0].children[0], metadata)
        typed_json = f"to_json(list_transform({typed}, lambda element: {element}))"
    elif shredded.children:
        fields = (
            f"{quoted(each.name)}, {_variant_as_json(f'({typed}).{DUCKDB.identifier(each.name)}', each, metadata)}"
            for each in shredded.children
        )
        typed_json = f"json_merge_patch(coalesce({rest}, '{{}}'), json_object({', '.join(fields)}))"
    else:
        typed_json = f"to_json({typed})"
    return f"CASE WHEN {typed} IS NULL THEN {rest} ELSE {typed_json} END"


def _cast(sql: str, leaf: Leaf) -> str:
    """Lists and maps change inside as a schema evolves, so they are compared as text."""
    return f"CAST({sql} AS {'VARCHAR' if leaf.column.logical_type is LogicalType.OTHER else leaf.column.type})"


def _listed(paths: Sequence[str]) -> str:
    """DuckDB takes each path as a pattern."""
    return f"[{', '.join(quoted(glob.escape(path)) for path in paths)}]"
