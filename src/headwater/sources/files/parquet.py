"""Parquet, read in place. Files of one schema are read together, and cast to the table's types."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from headwater.model.tables import Column, LogicalType
from headwater.sources.base import Window
from headwater.sources.duckdb_dialect import DUCKDB, kind_of
from headwater.sources.embedded import Connection, DuckRelation, engine_errors
from headwater.sources.files.columns import distinct, folded, notes_on_names, spellings
from headwater.sources.files.errors import FileError
from headwater.sources.files.formats import FileOpener, file_list, spelt, unpacked
from headwater.sources.files.paths import AnyPath
from headwater.sources.files.s3 import S3Path
from headwater.sources.files.sql import FILE, ROW, item, named
from headwater.sources.files.staging import retry_without_bad_files

_NULL = '"NULL"'  # the type of a column that its writer saw no value in
_SCHEMAS = """
    SELECT file_name, md5(string_agg(
        concat_ws(',', name, type, num_children, repetition_type, converted_type, logical_type, duckdb_type),
        ';' ORDER BY column_id
    )) FROM parquet_schema({}) GROUP BY file_name
"""


@dataclass(frozen=True)
class _Schema:
    files: frozenset[int]
    names: list[str]  # before structs are flattened
    columns: dict[str, Column]  # by folded name


class Parquet:
    separators = frozenset[str]()

    def __init__(self, connection: Connection, opener: FileOpener, paths: Sequence[AnyPath]) -> None:
        self._connection = connection
        self._paths = paths
        self._opener = opener
        self._native: dict[int, AnyPath] = {}
        self.notes: dict[str, list[int]] = {}
        alike: dict[str, list[int]] = defaultdict(list)
        for file, digest in self._digests().items():
            if digest:
                alike[digest].append(file)
        if len(alike) > 1:  # a writer with no rows can only guess at their types
            alike = {digest: files for digest, files in alike.items() if self._has_rows(files)} or alike
        self._schemas = [self._schema(self._schema_file(digest, files), files) for digest, files in alike.items()]
        names = spellings(column.name for schema in self._schemas for column in schema.columns.values())
        self._columns = {name: self._common_type(name) for name in names.values()}
        self.columns = tuple(self._columns.values())
        self.headers: list[tuple[Column, ...] | None] = [None] * len(paths)
        for schema in self._schemas:
            header = tuple(self._own(names[key], column) for key, column in schema.columns.items())
            for file in schema.files:
                self.headers[file] = header

    def select(self, files: Sequence[int], columns: Sequence[str], window: Window | None) -> str:
        for file in files:
            if self.headers[file] and self._paths[file] not in self._opener.bad:
                with self._opener.skip_if_bad(self._paths[file]):
                    self._readable(file)
        files = [file for file in files if self._paths[file] not in self._opener.bad]
        batches = ((schema, [file for file in files if file in schema.files]) for schema in self._schemas)
        selects = [self._select(schema, batch, columns, window) for schema, batch in batches if batch]
        nulls = "".join(f", {named(f'CAST(NULL AS {self._columns[name].type})', name)}" for name in columns)
        return " UNION ALL ".join(selects) or f"SELECT 0 AS {FILE}, 0 AS {ROW}{nulls} WHERE false"

    def _select(self, schema: _Schema, files: Sequence[int], columns: Sequence[str], window: Window | None) -> str:
        own = {name: schema.columns.get(folded(name)) for name in columns}
        listed = ""
        for name, column in own.items():
            sql, type_ = DUCKDB.identifier(column.name) if column else "NULL", self._columns[name].type
            listed += f", {named(sql if column and column.type == type_ else f'CAST({sql} AS {type_})', name)}"
        bounded = window and schema.columns.get(folded(window.column))
        if window and bounded and bounded.logical_type == self._columns[window.column].logical_type:
            window = replace(window, column=bounded.name)
        else:
            window = None
        present = [column.name for column in own.values() if column]
        rows = self._relation(_scan(map(self._readable, files)), files, schema.names).rows(
            [FILE, ROW, *present], window
        )
        return f"SELECT {FILE}, {ROW}{listed} FROM {rows}"

    def _relation(self, scan: str, files: Sequence[int], names: Sequence[str]) -> DuckRelation:
        # Renaming the file's columns keeps one called `file_index` from hiding DuckDB's.
        slots = [f"c{place}" for place in range(len(names))]
        select = f"""(
            SELECT {item(files, "file_index")} AS {FILE}, file_row_number AS {ROW},
                {", ".join(map(named, slots, names))}
            FROM {scan} AS scan({", ".join(slots)})
        )"""
        return DuckRelation(self._connection, select, None)

    def _readable(self, file: int) -> AnyPath:
        if file not in self._native:
            self._native[file] = self._as_parquet(self._paths[file])
        return self._native[file]

    def _as_parquet(self, path: AnyPath) -> AnyPath:
        return self._opener.native_bytes(path)

    def _has_rows(self, files: Sequence[int]) -> bool:
        footers = (f"FROM parquet_file_metadata({file_list([self._readable(file)])})" for file in reversed(files))
        with engine_errors():
            return any(self._connection.execute(f"{each} WHERE num_rows > 0").fetchall() for each in footers)

    def _schema_file(self, digest: str, files: Sequence[int]) -> AnyPath:
        """A Parquet file with the schema of these."""
        return self._readable(files[-1])

    def _digests(self) -> dict[int, str | None]:
        """Of each file's schema. An empty file has none."""
        if isinstance(self._paths[0], S3Path):  # one by one, so that each is recalled until it changes
            cached, paths = self._opener.cached, enumerate(self._paths)
            return {file: cached(path, str | None, partial(self._digest, file)) for file, path in paths}
        return self._read_digests(range(len(self._paths)))

    def _digest(self, file: int) -> str | None:
        return self._read_digests([file]).get(file)

    def _read_digests(self, files: Sequence[int]) -> dict[int, str | None]:
        filled = []
        for file in files:
            with self._opener.skip_if_bad(self._paths[file]):
                if not is_empty(self._paths[file]):
                    self._readable(file)
                    filled.append(file)
        found = retry_without_bad_files(self._footers, filled, self._refuse, self._opener, self._paths)
        digests = {name: digest for rows in found for name, digest in rows}
        return {file: digests.get(spelt(self._readable(file))) for file in filled}

    def _footers(self, files: Sequence[int]) -> list[tuple[str, str]]:
        return self._connection.execute(_SCHEMAS.format(file_list(map(self._readable, files)))).fetchall()

    def _refuse(self, file: int) -> None:
        hint = "check that it was written and copied whole"
        raise FileError(f"{self._paths[file]} is corrupt, encrypted or not Parquet", hint)

    def _schema(self, specimen: AnyPath, files: Sequence[int]) -> _Schema:
        with engine_errors():
            given, keep = self._connection.sql(f"FROM {_scan([specimen])}").columns, self._opener.naming.keep
            names = distinct(given, keep)
            self.notes |= {note: [] for note in notes_on_names(given, keep)}
        relation = self._relation(_scan([specimen]), files[:1], names)
        self.notes |= {note: [] for note in relation.notes}
        return _Schema(frozenset(files), names, {folded(column.name): column for column in relation.columns[2:]})

    def _own(self, name: str, column: Column) -> Column:
        return self._columns[name] if column.type == _NULL else replace(column, name=name)

    def _common_type(self, name: str) -> Column:
        """The type that holds every file's values: text, where nothing narrower does."""
        found = (schema.columns.get(folded(name)) for schema in self._schemas)
        kinds = {column.type: column.logical_type for column in found if column and column.type != _NULL}
        if len(kinds) == 1:
            return Column(name, *kinds.popitem())
        if kinds and all(kind.is_number for kind in kinds.values()) and LogicalType.FLOAT in kinds.values():
            return Column(name, "DOUBLE", LogicalType.FLOAT)
        if set(kinds.values()) == {LogicalType.INTEGER} or (kinds and all(kind.is_time for kind in kinds.values())):
            (type_,) = self._connection.sql(" UNION ALL ".join(f"SELECT CAST(NULL AS {each})" for each in kinds)).types
            return Column(name, str(type_), kind_of(type_))
        return Column(name, "VARCHAR", LogicalType.TEXT, loose=True)


def _scan(paths: Iterable[AnyPath]) -> str:
    return f"read_parquet({file_list(paths)}, hive_partitioning = false)"


def is_empty(path: AnyPath) -> bool:
    with unpacked(path) as file:
        return not file.read(1)
