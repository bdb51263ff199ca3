"""A table of files, open for queries: what the files hold, with the columns that their paths give."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Protocol, runtime_checkable

from headwater.model.files import FileReport
from headwater.model.tables import Column, LogicalType
from headwater.sources.base import Address, DatedFile, DatedFiles, FileBacked, Row, Window
from headwater.sources.duckdb_dialect import DUCKDB
from headwater.sources.embedded import Connection, CorruptFileError, EmbeddedRelation
from headwater.sources.files.columns import UNTRIMMED, folded, loose
from headwater.sources.files.formats import Format, spelt
from headwater.sources.files.partitions import Partitioning, is_time_key
from headwater.sources.files.paths import size_of
from headwater.sources.files.reporter import Reporter, digest
from headwater.sources.files.sql import FILE, ROW, item, named, quoted, sample_filter

# A sample parses whole files, so it takes few where they are large, and more where a few would hold too few rows.
SAMPLE_BYTES = 32 * 2**20
MIN_SAMPLE_FILES = 6
MAX_SAMPLE_FILES = 48

_NAMED_FILES = 31
_READ_BY_DUCKDB = (Format.DELIMITED, Format.JSON, Format.PARQUET)


class Reader(Protocol):
    """One format. Files go by their place in the list that it was given."""

    @property
    def columns(self) -> tuple[Column, ...]: ...

    @property
    def headers(self) -> Sequence[tuple[Column, ...] | None]: ...

    @property
    def separators(self) -> frozenset[str]: ...

    @property
    def notes(self) -> Mapping[str, Sequence[int]]:
        """Each with the files that it is about, or none if it is about the table."""

    def select(self, files: Sequence[int], columns: Sequence[str], window: Window | None) -> str:
        """A query for FILE, ROW and these columns, without the files that prove to be bad."""


@runtime_checkable
class JsonReader(Protocol):
    """A reader that answers these for `FileBacked`."""

    def leaves_out(self, column: str) -> bool: ...

    def writes_numbers(self, column: str) -> bool: ...


class FilesRelation(EmbeddedRelation, FileBacked):
    """`rows` and `sample` parse text files, so they may raise SourceError and add to `notes`."""

    def __init__(
        self,
        connection: Connection,
        name: str,
        format_: Format | None,
        reader: Reader,
        partitioning: Partitioning,
        reporter: Reporter,
    ) -> None:
        """A landing zone has no one format."""
        self._name = name
        self._connection = connection
        self._format = format_
        self.trims_text = format_ in (Format.DELIMITED, Format.WORKBOOK)
        self.caches_rows = self.trims_text or format_ is Format.JSON
        self.separators = reader.separators
        self._reporter = reporter
        self._is_tolerant = False
        self._selected: Sequence[int] = ()
        self._sampled: tuple[object, ...] = ()
        self._reader = reader
        self._paths = [file.path for file in partitioning.files]
        self._times = partitioning.times
        self._from_paths: dict[str, str] = {}
        self._in_both: set[str] = set()
        self._time_column: str | None = None
        added = self._path_columns(partitioning)
        self.columns = _with(reader.columns, added)
        change_signals = reporter.change_signals
        self.change_signal: str | None = digest(
            [
                *(f"{path} {change_signal}" for path, change_signal in zip(self._paths, change_signals, strict=True)),
                *reporter.listing_notes,
            ]
        )
        self.dated_files: DatedFiles | None = None
        if self._time_column:
            headers = {header: _with(header, added) for header in set(reader.headers) if header is not None}
            parts = (
                DatedFile(time, None if header is None else headers[header], digest([path.name, change_signal]))
                for path, time, header, change_signal in zip(
                    self._paths, self._times, reader.headers, change_signals, strict=True
                )
                if time
            )
            self.dated_files = DatedFiles(self._time_column, tuple(parts), not all(self._times))
        reporter.check((), reader.headers, tolerant=True)

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(map(str, self._reporter.notes(self._notes())))

    def leave_out_bad_files(self) -> None:
        self._is_tolerant = True

    def untrimmed(self, columns: Collection[str]) -> dict[str, str]:
        may_trim = self.trims_text or not self._format
        names = {name: name + UNTRIMMED for name in columns if may_trim and name not in self._from_paths}
        if names:
            self._reader.select([], list(names.values()), None)
        return names

    def leaves_out(self, column: str) -> bool:
        return isinstance(self._reader, JsonReader) and self._reader.leaves_out(column)

    def writes_numbers(self, column: str) -> bool:
        with self._reporter.masked():
            return isinstance(self._reader, JsonReader) and self._reader.writes_numbers(column)

    def report(self, earlier: FileReport) -> FileReport:
        return self._reporter.report(self._notes(), earlier)

    def _execute(self, sql: str) -> list[Row]:
        with self._reporter.masked():
            try:
                return super()._execute(sql)
            except CorruptFileError:
                self._find_damage()
                raise

    def _find_damage(self) -> None:
        """Parquet is read in place, so damage behind a sound footer shows only in a query, which names no file."""
        names = [column.name for column in self._reader.columns]
        for file in self._selected if self._format in (Format.PARQUET, None) else ():
            try:
                super()._execute(f"SELECT max(hash(COLUMNS(*))) FROM ({self._reader.select([file], names, None)})")
            except CorruptFileError:
                self._reporter.damaged(file)
        self._reporter.check(self._selected, self._reader.headers, self._is_tolerant)

    def _path_columns(self, partitioning: Partitioning) -> dict[str, Column]:
        """A key that the files repeat as a column is one column, with the path's value unless a row has another."""
        names = {folded(column.name): column.name for column in self._reader.columns}
        added = {}
        for key, values in partitioning.keys.items():
            is_repeated = folded(key) in names and not any(is_time_key(key, value) for value in set(values))
            name = names.setdefault(folded(key), key)
            added[name] = loose(name)
            self._from_paths[name] = _by_file(values, "VARCHAR")
            if is_repeated:
                self._in_both.add(name)
                self._from_paths[name] = _unless_another(self._from_paths[name], name)
        if any(partitioning.times):
            name = names[folded(partitioning.time_key)] if partitioning.time_key else "file_date"
            while not partitioning.time_key and name in names:
                name += "_"
            kind = LogicalType.TIMESTAMP if partitioning.has_clock else LogicalType.DATE
            added[name] = Column(name, kind.upper(), kind)
            self._from_paths[name] = _by_file(
                [str(time) if time else None for time in partitioning.times], kind.upper()
            )
            self._time_column = name
        return added

    def rows(self, columns: Sequence[str], window: Window | None = None) -> str:
        files = list(range(len(self._paths)))
        if window and window.column == self._time_column:
            files = [file for file in files if _within(self._times[file], window)]
        if window and (window.outside or window.column in self._from_paths):
            window = None
        return f"(SELECT {self._listed(columns)} FROM ({self._select(files, columns, window)}))"

    def sample(self, columns: Sequence[str], size: int) -> str:
        if self._sampled != (size, *columns):  # understanding a table looks at the same sample several times
            select = self._select(self._sampled_files(), columns, None)
            if not self.query(f"SELECT 1 FROM ({select}) LIMIT 1"):  # those were empty, and the largest may not be
                by_size = sorted(range(len(self._paths)), key=lambda file: size_of(self._paths[file]))
                select = self._select(sorted(by_size[-MIN_SAMPLE_FILES:]), columns, None)
            chosen = f"FROM ({select}) {sample_filter(self, select, size)} ORDER BY {FILE}, {ROW}"
            self.query(f"CREATE OR REPLACE TABLE sampled AS SELECT {self._listed(columns)} {chosen}")
            self._sampled = size, *columns
        return "(SELECT * FROM sampled)"

    def address(self, window: Window | None) -> Address:
        """For DuckDB. Where the paths give the time, it names the files of the window."""
        if self._format not in _READ_BY_DUCKDB:
            return Address(DUCKDB.identifier(self._name), {c.name: _spelt(c) for c in self.columns})
        dated = window if window and window.column == self._time_column else None
        timed = zip(self._paths, self._times, strict=True)
        files = [path for path, time in timed if not dated or _within(time, dated)]
        paths, mask = list(map(spelt, files)), self._reporter.mask
        if len(paths) > _NAMED_FILES or paths != list(map(mask.whole, files)):
            folder = next(each for each in self._paths[0].parents if all(each in path.parents for path in self._paths))
            paths, dated = [f"{mask.whole(folder)}/**/*{self._paths[0].suffix}"], None
        item = f"read_{self._format}([{', '.join(map(quoted, paths))}], union_by_name = true)"
        names = (column for column in self.columns if not (dated and column.name == dated.column))
        return Address(item, {column.name: _spelt(column) for column in names})

    def _select(self, files: Sequence[int], columns: Sequence[str], window: Window | None) -> str:
        in_files = [name for name in columns if name in self._in_both or name not in self._from_paths]
        with self._reporter.masked():
            select = self._reader.select(files, in_files, window)
        self._selected = files
        self._reporter.check(files, self._reader.headers, self._is_tolerant)
        return select

    def _listed(self, columns: Sequence[str]) -> str:
        return ", ".join(named(self._from_paths.get(name) or DUCKDB.identifier(name), name) for name in columns) or "1"

    def _sampled_files(self) -> list[int]:
        """Evenly spread from the first to the last, and one more for each header that those lack."""
        headers = self._reader.headers
        files = [file for file, header in enumerate(headers) if header is not None]
        if len(files) <= MIN_SAMPLE_FILES:
            return files
        total = sum(size_of(self._paths[file]) for file in files)
        count = min(max(SAMPLE_BYTES * len(files) // max(total, 1), MIN_SAMPLE_FILES), MAX_SAMPLE_FILES)
        spread = {files[step * (len(files) - 1) // (count - 1)] for step in range(count)}
        by_header = {headers[file]: file for file in (*files, *sorted(spread))}
        return sorted(spread.union(by_header.values()))

    def _notes(self) -> dict[str, Sequence[int]]:
        notes = dict(self._reader.notes)
        if self._time_column and (undated := [file for file, time in enumerate(self._times) if not time]):
            notes[f"the path gives no time, so {self._time_column} is null"] = undated
        return notes


def _spelt(column: Column) -> str:
    return ".".join(map(DUCKDB.identifier, [column.name] if column.loose else column.name.split(".")))


def _with(columns: Sequence[Column], added: Mapping[str, Column]) -> tuple[Column, ...]:
    return tuple(({column.name: column for column in columns} | dict(added)).values())


def _by_file(values: Sequence[str | None], type_: str) -> str:
    return item((f"{type_} {quoted(value)}" if value else f"CAST(NULL AS {type_})" for value in values), FILE)


def _unless_another(of_path: str, column: str) -> str:
    """A folder may spell the same value in its own way, as in `shop=007` or `country=de`."""
    own = f"CAST({DUCKDB.identifier(column)} AS VARCHAR)"
    is_same = f"lower({own}) = lower({of_path}) OR TRY_CAST({own} AS DOUBLE) = TRY_CAST({of_path} AS DOUBLE)"
    return f"CASE WHEN coalesce({own}, '') = '' OR {is_same} THEN {of_path} ELSE {own} END"


def _within(time: datetime | None, window: Window) -> bool:
    ranges = [(low, high) for low, high in window.ranges if isinstance(low, datetime) and isinstance(high, datetime)]
    return not ranges or window.outside != any(time and low <= time < high for low, high in ranges)
