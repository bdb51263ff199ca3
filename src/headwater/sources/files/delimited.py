"""CSV and TSV. DuckDB reads strictly; only a file that it rejects is gone through row by row."""

import csv
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice

from headwater.model.errors import SourceError
from headwater.model.phrases import counted
from headwater.sources.base import Window
from headwater.sources.embedded import Connection, engine_errors
from headwater.sources.files.columns import UNTRIMMED, distinct, folded, loose, spellings
from headwater.sources.files.errors import FileError
from headwater.sources.files.first_row import FirstRow
from headwater.sources.files.formats import MAX_LINE, FileOpener, Readable, ends_in_long_line, file_list, lines
from headwater.sources.files.header import FENCE, MAX_COLUMNS, Header, Judged, read_header
from headwater.sources.files.headerless import headerless
from headwater.sources.files.name_settings import HEADER_HINT
from headwater.sources.files.paths import AnyPath
from headwater.sources.files.reporter import NO_HEADER
from headwater.sources.files.sql import quoted
from headwater.sources.files.staging import Span, Stage, retry_without_bad_files
from headwater.sources.files.totals import adds_up, total_label
from headwater.sources.files.workbooks import Sheet

_FIRST_ROWS = 200
_QUOTE_HINT = 'close the quote, and write a quote inside a quoted field as ""'
# The first test spares a clean value the rest. DuckDB takes a quote after two spaces for text, so that is refused.
_CLEANED = r"""CASE
    WHEN NOT (prefix({0}, ' ') OR suffix({0}, ' ') OR contains({0}, chr(0)) OR contains({0}, chr(13)))
        THEN CASE WHEN {0} <> '' THEN nfc_normalize({0}) END
    WHEN regexp_matches({0}, '^  +"') THEN error('untidy')
    ELSE nullif(nfc_normalize(trim(regexp_replace(replace({0}, chr(0), ''), '\r\n?', chr(10), 'g'), ' ')), '')
END"""
_WITH_SPACES = (
    "CASE WHEN (prefix({0}, ' ') OR suffix({0}, ' ')) AND trim({0}) <> '' THEN nfc_normalize({0}) ELSE {1} END"
)


class Delimited:
    def __init__(
        self, connection: Connection, opener: FileOpener, paths: Sequence[Readable], entry_points: Sequence[str]
    ) -> None:
        self._connection = connection
        self._opener = opener
        self._paths = paths
        self.notes: dict[str, list[int]] = defaultdict(list)
        seen: Judged = {}
        headers = (opener.cached(path, Header | None, partial(read_header, opener, path, seen)) for path in paths)
        self._headers = {file: header for file, header in enumerate(headers) if header}
        for file, others in list(headerless(self._headers, entry_points)):
            with opener.skip_if_bad(paths[file]):
                self._headers[file] = self._without_header(file, self._headers.pop(file), others)
        self._drop_garbled()
        is_text = not any(isinstance(path, Sheet) for path in paths)
        self.separators = frozenset(header.separator for header in self._headers.values() if is_text)
        self._names = spellings(name for header in self._headers.values() for name in header.names)
        if len(self._names) > MAX_COLUMNS:
            message = f"the files beside {paths[0]} have {len(self._names):,} columns between them"
            raise SourceError(f"{message}, and the limit is {MAX_COLUMNS:,}", "check that each file has a header")
        own = {header: tuple(map(loose, self._spelt(header))) for header in set(self._headers.values())}
        self.columns = tuple(map(loose, self._names.values()))
        self.headers = [own[self._headers[file]] if file in self._headers else None for file in range(len(paths))]
        for file, header in self._headers.items():
            for note in header.notes:
                self.notes[note].append(file)
        self._native: dict[int, AnyPath] = {}
        self._stage = Stage(connection, "staged", self.columns, len(paths))

    def select(self, files: Sequence[int], columns: Sequence[str], window: Window | None) -> str:
        self._stage.add([name for name in columns if name not in self._stage.slots])
        alike: dict[Header, list[int]] = defaultdict(list)
        for file in self._stage.missing(files):
            if (header := self._headers.get(file)) and (path := self._paths[file]) not in self._opener.bad:
                with self._opener.skip_if_bad(path):
                    self._native[file] = self._opener.native_text(path, 0 if header.plain else header.lines)
                    if ends_in_long_line(self._native[file]):
                        self._tidy(file)
                    alike[header].append(file)
        for header, batch in alike.items():
            retry_without_bad_files(partial(self._load, header), batch, self._tidy, self._opener, self._paths)
        return self._stage.select(files, columns)

    def _drop_garbled(self) -> None:
        """A header that no other file has is a change of schema only if rows that fit it follow."""
        uses = Counter(header.names for header in self._headers.values())
        for file, header in list(self._headers.items()) if len(uses) > 1 else ():
            path = self._paths[file]
            if uses[header.names] == 1 and self._opener.cached(path, int, partial(self._valid_rows, file)) is None:
                del self._headers[file]

    def _valid_rows(self, file: int) -> int:
        path, header = self._paths[file], self._headers[file]
        with self._opener.text(path) as text:
            return len(list(islice(_checked(path, header, _records(path, header, lines(text, path))), _FIRST_ROWS)))

    def _without_header(self, file: int, header: Header, others: Sequence[Header]) -> Header:
        """Its columns are those of the nearest file that has as many."""
        if header.first_row is not FirstRow.DATA:
            self._opener.evict(self._paths[file])
        if not others:
            if self._opener.naming.header is None:
                self.notes[f"there is no header, so the columns are named by their place; {HEADER_HINT}"].append(file)
            return header.as_data(distinct([""] * len(header.names)))
        if not (alike := next((each for each in others if len(header.names) <= len(each.names) <= header.width), None)):
            found = f"{counted(len(header.names), 'field')} where the other files have {len(others[0].names):,}"
            hint = f"check the job that writes it, or {HEADER_HINT}"
            raise FileError(f"{self._paths[file]} has no header, and {found}", hint)
        self.notes[NO_HEADER].append(file)
        return header.as_data(alike.names)

    def _spelt(self, header: Header) -> list[str]:
        return [self._names[folded(name)] for name in header.names]

    def _load(self, header: Header, files: Sequence[int]) -> None:
        fields = [f"f{place}" for place in range(header.width)]
        values = {name: _CLEANED.format(field) for name, field in zip(self._spelt(header), fields, strict=False)}
        surplus = " OR ".join(f"trim({field}) <> ''" for field in fields[len(values) :]) or "false"
        for name, field in zip(self._spelt(header), fields, strict=False):
            if name + UNTRIMMED in self._stage.slots:
                values[name + UNTRIMMED] = (
                    values[name] if header.is_padded else _WITH_SPACES.format(field, values[name])
                )
        # With a `nullstr` that is never met, a stray separator in a row that ends in an empty cell is an error too.
        null = "chr(1)" if header.width > 1 else "''"  # but DuckDB would then skip the blank lines of a single column
        self._stage.load(
            files,
            values,
            f"""FROM read_csv(
                {file_list(self._native[file] for file in files)},
                columns = {{{", ".join(f"{field}: 'VARCHAR'" for field in fields)}}},
                header = {header.plain}, delim = {quoted(header.separator)}, quote = '"', escape = '"',
                nullstr = {null}, auto_detect = false, hive_partitioning = false,
                max_line_size = {MAX_LINE}, buffer_size = {2 * MAX_LINE}
            ) WHERE CASE
                WHEN {surplus} THEN error('untidy')
                ELSE NOT ({header.width == 1} AND regexp_full_match(coalesce(f0, ''), {quoted(FENCE.pattern)}))
            END""",
        )
        self._drop_blanks(files, [self._stage.slots[name] for name in self._spelt(header)])
        self._drop_totals([span for span in self._stage.spans(files) if span.last > span.first], self._spelt(header))

    def _drop_blanks(self, files: Sequence[int], slots: Sequence[str]) -> None:
        """In a single column, a blank line is how a null is written, unless the file ends with it."""
        if len(slots) == 1:
            last = f"SELECT coalesce(max(rowid), -1) FROM staged WHERE file = r.file AND {slots[0]} IS NOT NULL"
            self._stage.drop(files, f"{slots[0]} IS NULL AND rowid > ({last})")
            return
        is_blank = f"CASE WHEN {slots[0]} >= '!' THEN false ELSE trim(concat({', '.join(slots)}), ' \t') = '' END"
        for file in self._stage.drop(files, is_blank):
            self.notes["rows with no value at all were left out"].append(file)

    def _drop_totals(self, spans: Sequence[Span], names: Sequence[str]) -> None:
        if not spans or len(names) == 1:
            return
        slots = [self._stage.slots[name] for name in names]
        ids = ", ".join(str(span.last) for span in spans)
        execute = self._connection.execute
        with engine_errors():
            last = execute(f"SELECT rowid, file, {', '.join(slots)} FROM staged WHERE rowid IN ({ids})").fetchall()
            for row, file, *cells in last:
                if (place := total_label(cells)) is None:
                    continue
                above = f"staged WHERE file = {file} AND rowid < {row}"
                if execute(f"FROM {above} AND {slots[place]} = {quoted(cells[place])} LIMIT 1").fetchall():
                    continue  # the word is one of the column's values
                if adds_up(self._connection, above, slots, cells):
                    execute(f"DELETE FROM staged WHERE rowid = {row}")
                    self.notes["a totals row at the bottom was left out"].append(file)
                else:
                    self.notes["the last row looks like totals, but does not add up, and was kept"].append(file)

    def _tidy(self, file: int) -> None:
        path, header = self._paths[file], self._headers[file]
        with self._opener.text(path) as text:
            rows = _checked(path, header, _records(path, header, lines(text, path)))
            self._native[file] = self._opener.copy(_written(header, rows))


def _records(path: Readable, header: Header, source: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    """Each row, with its line number."""
    separator = re.escape(header.separator)
    field = rf' *+(?:"(?:[^"]++|"")*+" *+|(?!")[^{separator}]*+)'
    well_quoted = re.compile(rf"{field}(?:{separator}{field})*+\n?")  # csv's own check refuses a space after a quote
    raw: list[str] = []
    number = header.lines + 1

    def kept() -> Iterator[str]:
        for line in islice(source, header.lines, None):
            raw.append(line)
            yield line

    try:
        for fields in csv.reader(kept(), delimiter=header.separator, skipinitialspace=True):
            text = "".join(raw)
            if '"' in text and not well_quoted.fullmatch(text):
                raise FileError(f"{path}, line {number}: a quote is not closed where its field ends", _QUOTE_HINT)
            if len(text) > MAX_LINE // 4 and len(text.encode()) + 3 * len(fields) > MAX_LINE:
                raise csv.Error
            if "".join(fields).strip() and not FENCE.fullmatch(text):
                is_bare = '"' not in text  # beside a quote, a space is no part of the value
                yield number, text.rstrip("\n").split(header.separator) if is_bare else [f.strip(" ") for f in fields]
            elif not FENCE.fullmatch(text) and (len(fields) > 1 or header.width == 1):
                yield number, [""] * len(header.names)
            number += len(raw)
            raw.clear()
    except csv.Error:
        raise FileError(f"{path}, line {number}: a row of over {MAX_LINE:,} bytes", _QUOTE_HINT) from None


def _checked(path: Readable, header: Header, records: Iterator[tuple[int, list[str]]]) -> Iterator[list[str]]:
    """Rows of exactly the header's names."""
    size = len(header.names)
    for number, fields in records:
        if size <= len(fields) <= header.width and not "".join(fields[size:]).strip():
            yield fields[:size]
        elif len(fields) < size and total_label(fields) is not None and not any(any(cells) for _, cells in records):
            yield fields + [""] * (size - len(fields))
        else:
            found = f"{len(fields):,} field{'s' * (len(fields) > 1)} where the header has {size:,}"
            hint = f"fix or remove that line; a field that holds {header.separator!r} or a line break needs quotes"
            raise FileError(f"{path}, line {number}: {found}", hint)


def _written(header: Header, rows: Iterable[list[str]]) -> Iterator[str]:
    """In the file's own dialect, so that it is read as the others are."""
    if header.plain:
        yield header.separator.join("h" * header.width) + "\n"
    end = '"' + header.separator * (header.width - len(header.names)) + "\n"
    between = f'"{header.separator}"'
    for row in rows:
        yield '"' + between.join([field.replace('"', '""') for field in row]) + end
