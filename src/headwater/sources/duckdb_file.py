"""A DuckDB database file."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

import duckdb

from headwater.model.errors import SourceError
from headwater.model.lineage import Node
from headwater.model.tables import TableRef
from headwater.sources.base import Relation, Source, as_references
from headwater.sources.duckdb_dialect import DUCKDB
from headwater.sources.embedded import Connection, DuckRelation, connect, engine_errors, file_signal

_CATALOGUE = """
    SELECT schema_name, table_name, NULL FROM duckdb_tables() WHERE database_name = current_database()
    UNION ALL
    SELECT schema_name, view_name, sql FROM duckdb_views() WHERE database_name = current_database() AND NOT internal
"""
# A foreign key cannot leave its schema, and names its target in the letter case that it was written in.
_FOREIGN_KEYS = """
    SELECT k.schema_name, k.table_name, k.constraint_column_names[1], c.schema_name, c.table_name, c.column_name
    FROM duckdb_constraints() AS k JOIN duckdb_columns() AS c USING (database_name, schema_name)
    WHERE k.database_name = current_database() AND constraint_type = 'FOREIGN KEY' AND len(constraint_column_names) = 1
        AND lower(c.table_name) = lower(referenced_table) AND lower(c.column_name) = lower(referenced_column_names[1])
"""


class _InDatabase(DuckRelation):
    native_dialect: str | None = DUCKDB.name


class DuckDBFile(Source):
    connections = 2

    def __init__(self, name: str, path: Path) -> None:
        self._name = name
        self._path = path
        self._views: dict[TableRef, tuple[str, str]] = {}

    def tables(self) -> list[TableRef]:
        with self._connect() as connection, engine_errors():
            found = {TableRef(self._name, *names): view for *names, view in connection.execute(_CATALOGUE).fetchall()}
        self._views = {table: (sql, DUCKDB.name) for table, sql in found.items() if sql}
        return sorted(found)

    def views(self) -> dict[TableRef, tuple[str, str]]:
        return self._views

    def foreign_keys(self) -> list[tuple[Node, Node]]:
        with self._connect() as connection, engine_errors():
            return as_references(self._name, connection.execute(_FOREIGN_KEYS).fetchall())

    def change_signal(self, table: TableRef) -> str | None:
        """A view may read files or the clock, so the database's change signal does not cover it."""
        return None if table in self._views else file_signal(self._path, self._path.with_name(f"{self._path.name}.wal"))

    @contextmanager
    def open(self, table: TableRef) -> Iterator[Relation]:
        with self._connect() as connection:
            (database,) = connection.execute("SELECT current_database()").fetchall()[0]
            item = ".".join(map(DUCKDB.identifier, (database, table.schema, table.name)))
            yield _InDatabase(connection, item, self.change_signal(table), None if table in self._views else "rowid")

    def kept_loaded(self) -> AbstractContextManager[object]:
        """Further connections share this one's database."""
        return self._connect()

    @contextmanager
    def _connect(self) -> Iterator[Connection]:
        with ExitStack() as stack:
            try:
                connection = stack.enter_context(connect(self._path))
            except duckdb.Error as error:
                raise self._explained(error) from None
            yield connection

    def _explained(self, error: duckdb.Error) -> SourceError:
        reason = str(error).partition("\n")[0]
        if "lock" in reason.replace("block", "") or "another process" in reason:
            hint = "DuckDB lets no one read a file that is open for writing: scan once the writer has closed it"
            return SourceError(f"{self._path} is locked by another process", hint)
        if isinstance(error, duckdb.ConnectionException):
            return SourceError(f"{self._path} is locked by this program", "close your own connection to it first")
        return SourceError(f"{self._path} is corrupt or unreadable: {reason}", "check that DuckDB itself opens it")
