"""Text files are parsed once, when first asked for, into one DuckDB table."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

import duckdb

from headwater.model.tables import Column
from headwater.sources.embedded import Connection, engine_errors, executed
from headwater.sources.files.errors import FileError
from headwater.sources.files.formats import FileOpener, Readable
from headwater.sources.files.sql import FILE, ROW, item, named

T = TypeVar("T")

_REJECTIONS = (
    duckdb.InvalidInputException,
    duckdb.ConversionException,
    duckdb.IOException,
    duckdb.NotImplementedException,
)


@dataclass(frozen=True)
class Span:
    """The ids of a file's first and last staged rows."""

    file: int
    first: int
    last: int


def retry_without_bad_files(
    work: Callable[[Sequence[int]], T],
    files: Sequence[int],
    tidy: Callable[[int], None],
    opener: FileOpener,
    paths: Sequence[Readable],
) -> list[T]:
    """Works on all the files that are not known to be bad at once, halving them to find those that DuckDB rejects.

    `tidy` then rewrites such a file, or says which line is wrong. DuckDB's own message would quote the line.
    """
    if not (files := [file for file in files if paths[file] not in opener.bad]):
        return []
    with engine_errors():
        with suppress(*_REJECTIONS):
            return [work(files)]
        if half := len(files) // 2:
            return [
                each
                for some in (files[:half], files[half:])
                for each in retry_without_bad_files(work, some, tidy, opener, paths)
            ]
        with opener.skip_if_bad(path := paths[files[0]]):
            tidy(files[0])
            try:
                return [work(files)]
            except duckdb.InvalidInputException:
                raise FileError(f"{path} is malformed", "check the job that writes it") from None
    return []


class Stage:
    """A table of a `file` number and one text column, `c0`, `c1`..., for each of the table's."""

    def __init__(self, connection: Connection, table: str, columns: Sequence[Column], count: int) -> None:
        self.slots = {column.name: f"c{place}" for place, column in enumerate(columns)}
        self._connection = connection
        self._table = table
        self._loaded: set[int] = set()
        self._first_rows = [0] * count
        slots = "".join(f", {slot} VARCHAR" for slot in self.slots.values())
        connection.execute(f"CREATE TABLE {table} (file INTEGER{slots})")

    def add(self, names: Sequence[str]) -> None:
        """More columns. The files that have been loaded lack them, and so are missing again."""
        for name in names:
            self.slots[name] = f"c{len(self.slots)}"
            self._connection.execute(f"ALTER TABLE {self._table} ADD {self.slots[name]} VARCHAR")
        if names and self._loaded:
            self._connection.execute(f"TRUNCATE {self._table}")
            self._loaded.clear()

    def missing(self, files: Sequence[int]) -> list[int]:
        return [file for file in files if file not in self._loaded]

    def load(self, files: Sequence[int], values: Mapping[str, str], rest: str) -> None:
        """`values` has SQL for some columns, and `rest` is the query from FROM on, which reads just these files."""
        listed = "".join(f", {sql} AS {self.slots[name]}" for name, sql in values.items())
        execute = self._connection.execute
        execute("SET disabled_optimizers = 'common_subexpressions'")  # it takes 9 s to plan 2,000 columns
        try:
            select = f"SELECT {item(files, 'file_index')} AS file{listed} {rest}"
            executed(self._connection, f"INSERT INTO {self._table} BY NAME {select}")
        finally:
            execute("RESET disabled_optimizers")
        self._loaded.update(files)
        for span in self.spans(files):
            self._first_rows[span.file] = span.first

    def spans(self, files: Sequence[int]) -> list[Span]:
        query = f"SELECT file, min(rowid), max(rowid) FROM {self._table} WHERE {_among(files)} GROUP BY 1 ORDER BY 1"
        return [Span(*row) for row in self._connection.execute(query).fetchall()]

    def drop(self, files: Sequence[int], condition: str) -> list[int]:
        """Gives those of the files that had such rows."""
        rows = f"FROM {self._table} AS r WHERE {_among(files)} AND {condition}"
        if found := [file for (file,) in self._connection.execute(f"SELECT DISTINCT file {rows}").fetchall()]:
            self._connection.execute(f"DELETE {rows}")
        return found

    def select(self, files: Sequence[int], columns: Sequence[str]) -> str:
        listed = "".join(f", {named(self.slots[name], name)}" for name in columns)
        where = "" if self._loaded.issubset(files) else f"WHERE {_among(files)}"
        row = f"rowid - {item(self._first_rows, 'file')}"
        return f"SELECT file AS {FILE}, {row} AS {ROW}{listed} FROM {self._table} {where}"


def _among(files: Sequence[int]) -> str:
    return f"file IN ({', '.join(map(str, files))})" if files else "false"
