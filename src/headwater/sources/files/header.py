"""From the first lines of a delimited file: its separator, its column names and where its rows start."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import dropwhile, islice
from zlib import crc32

from headwater.sources.files.cells import is_missing, is_unit, names_values, shape, values_at
from headwater.sources.files.columns import distinct, notes_on_names
from headwater.sources.files.dates import YEAR
from headwater.sources.files.errors import FileError
from headwater.sources.files.first_row import FirstRow, classify_first_row
from headwater.sources.files.formats import MAX_LINE, FileOpener, Readable, lines
from headwater.sources.files.name_settings import Naming
from headwater.sources.files.workbooks import Sheet

MAX_COLUMNS = 2_000  # each costs a dozen aggregates, and staging this many takes seconds
HEAD_LINES = 40  # room for a long preamble and the rows that show it to be one, yet cheap for thousands of files
_CHECKSUMS = 2**16  # too few to give a row away

FENCE = re.compile(r"\s*(```|~~~)\w*\s*")
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)
_ABOVE, _UNITS = "the lines above the header were skipped", "a row of units below the header was skipped"

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))


@dataclass(frozen=True)
class Header:
    separator: str
    names: tuple[str, ...]
    width: int  # fields in a row; more than there are names where every row ends in a separator
    lines: int  # before the first row
    plain: bool  # the names are the first row, and data follows
    notes: tuple[str, ...]
    first_row: FirstRow
    data_from: int  # lines before the first row, should the names turn out to be data
    next_row: int = field(compare=False)  # a short checksum, which tells only whether two files go on alike
    is_padded: bool = False  # as in `id, name`: spaces are then its layout, and no part of a value

    def as_data(self, names: Sequence[str]) -> "Header":
        notes = ("the lines above the first row were skipped",) * (bool(self.data_from) and _ABOVE in self.notes)
        return replace(self, names=tuple(names), lines=self.data_from, plain=False, notes=notes)


@dataclass(frozen=True)
class _Row:
    cells: list[str]
    start: int  # lines before it
    end: int

    @property
    def is_comment(self) -> bool:
        return self.cells[0].startswith("#")

    @property
    def used(self) -> int:
        return max(place for place, cell in enumerate(self.cells, 1) if cell)


# By the first rows of a table's files: their names, what they are, and notes. Judging one takes longer than reading it.
Judged = dict[tuple[str, ...], tuple[tuple[str, ...], FirstRow, list[str]]]


def read_header(opener: FileOpener, path: Readable, seen: Judged) -> Header | None:
    """None for a file with nothing in it."""
    with opener.text(path) as file:
        numbered = dict(islice(dropwhile(lambda each: not each[1].strip(), enumerate(lines(file, path))), HEAD_LINES))
    blanks = min(numbered, default=0)
    head = ["\n" if FENCE.fullmatch(line) else line for line in numbered.values()]
    separators = "," if isinstance(path, Sheet) else "\t,;|" if ".tsv" in path.name.lower() else ",\t;|"
    first = next((place for place, line in enumerate(head) if line.strip()), 0)
    if head and (declared := _SEPARATOR_LINE.fullmatch(head[first])):
        separators, head[first] = declared[1], "\n"
    text = "".join(head)
    present = [each for each in separators if each in text or each == separators[0]]
    try:
        readings = {each: list(_rows(head, each, blanks)) for each in present}
    except csv.Error:
        raise FileError(f"{path} has a field of over {MAX_LINE:,} characters", "check its quotes") from None
    if not all(readings.values()):
        return None
    separator = max(readings, key=lambda each: _fit(readings[each]))
    header = _header(path, separator, readings[separator], seen, opener.naming)
    cells = head[header.lines - blanks - 1].rstrip("\n").split(separator)
    return replace(header, is_padded=2 * sum(cell != cell.strip(" ") for cell in cells) >= len(cells))


def _rows(head: Sequence[str], separator: str, blanks: int) -> Iterator[_Row]:
    """`blanks` is the number of lines above the head."""
    reader = csv.reader(head, delimiter=separator, skipinitialspace=True)
    start = blanks
    for fields in reader:
        if any(cells := [each.strip() for each in fields]):
            yield _Row(cells, start, blanks + reader.line_num)
        start = blanks + reader.line_num


def _usual_width(rows: Sequence[_Row]) -> int:
    widths = Counter(len(row.cells) for row in [row for row in rows if not row.is_comment] or rows)
    return max(widths, key=lambda width: (widths[width], width))


def _fit(rows: Sequence[_Row]) -> tuple[bool, float, bool, int]:
    """The right separator splits the rows evenly, and splits names too: a decimal comma splits only numbers."""
    width = _usual_width(rows)
    even = [row for row in rows if len(row.cells) == width]
    splits_first = len(rows[0].cells) > 1
    named = splits_first or not any(map(shape, even[0].cells))
    return width > 1 and named, len(even) / len(rows) if width > 1 else splits_first, splits_first, width


def _header(path: Readable, separator: str, rows: Sequence[_Row], seen: Judged, naming: Naming) -> Header:
    place = _header_place(rows)
    top, body = rows[place], rows[place + 1 :]
    notes, start = [_ABOVE] * bool(place), top.end
    if body and _is_units(body[0], body[1:]):
        notes.append(_UNITS)
        start, body = body[0].end, body[1:]
    used = min(max(row.used for row in (top, *body)), len(top.cells))
    if used > MAX_COLUMNS:
        message = f"{path}, line {top.start + 1}: {used:,} columns, and the limit is {MAX_COLUMNS:,}"
        raise FileError(message, "export fewer columns")
    if (cells := tuple(top.cells[:used])) not in seen or seen[cells][1] in (FirstRow.LIKELY_DATA, FirstRow.DATA):
        told = {True: FirstRow.NAMES, False: FirstRow.DATA, None: None}[naming.header]
        first_row = told or classify_first_row(top.cells, [row.cells for row in body])
        given = [""] * used if first_row is FirstRow.DATA else cells
        seen[cells] = tuple(distinct(given, naming.keep)), first_row, notes_on_names(given, naming.keep)
    names, first_row, on_names = seen[cells]
    width = min(max(used, min(len(row.cells) for row in body or [top])), MAX_COLUMNS)
    plain = not notes and top.start == 0 and top.end == 1
    first = next(row for row in rows if row is top or (len(row.cells) == len(top.cells) and not row.is_comment))
    next_row = crc32(ascii(body[0].cells).encode()) % _CHECKSUMS if body else 0
    return Header(separator, names, width, start, plain, (*notes, *on_names), first_row, first.start, next_row)


def _header_place(rows: Sequence[_Row]) -> int:
    """The first row that is as full as any, if it is plainly a header. In doubt, an earlier one: no row is lost."""
    width = _usual_width(rows)
    fullness = [
        0 if row.is_comment and (len(row.cells) != width or row.cells[0][:2] == "# ") else len({*row.cells} - {""})
        for row in rows
    ]
    full = max(each for each, row in zip(fullness, rows, strict=True) if len(row.cells) == width)
    place = next(place for place, each in enumerate(fullness) if each >= full)
    while place and not _is_header(rows[place], rows[:place], rows[place + 1 :]):
        place = max(range(place), key=lambda earlier: (fullness[earlier], rows[earlier].is_comment * earlier))
    return place


def _is_header(row: _Row, above: Sequence[_Row], below: Sequence[_Row]) -> bool:
    titles = all(each.used == 1 for each in above)
    comments = all(each.is_comment and len(each.cells) != len(row.cells) for each in above)
    gap = row.start > above[-1].end and all(each.used < row.used for each in above)
    padded = row.used > 2 and all(len(each.cells) == len(row.cells) for each in above)  # as a spreadsheet saves it
    if comments or (titles and (gap or padded)):
        return not any(shape(cell) == "number" and not re.fullmatch(YEAR, cell) for cell in row.cells)
    if any(map(shape, row.cells)):
        return False
    return gap or any(_names_values(cell, place, below) for place, cell in enumerate(row.cells))


def _is_units(row: _Row, below: Sequence[_Row]) -> bool:
    """Units above numbers, and nothing else. A lone word in the first column could as well be a key."""
    given = {place: cell for place, cell in enumerate(row.cells) if not is_missing(cell)}
    units = (is_unit(cell) and _names_values(cell, place, below) for place, cell in given.items())
    is_a_key = given.keys() == {0} and given[0].isalpha()
    return len(row.cells) > 1 and bool(given) and not is_a_key and all(units)


def _names_values(cell: str, place: int, below: Sequence[_Row]) -> bool:
    return names_values(cell, values_at(place, (row.cells for row in below)))
