"""A landing zone's files as one table, whatever their formats and however they spell their columns.

Every column is text, to be read by its values. So one entry point's bad values are counted, and retype nothing.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from headwater.model.tables import Column, LogicalType
from headwater.sources.base import Window
from headwater.sources.duckdb_dialect import DUCKDB
from headwater.sources.files.columns import UNTRIMMED, folded, loose
from headwater.sources.files.delimited import Delimited
from headwater.sources.files.formats import Format
from headwater.sources.files.relation import JsonReader, Reader
from headwater.sources.files.sql import FILE, ROW, item, named, quoted


@dataclass(frozen=True)
class _Member:
    """The files of one format."""

    reader: Reader
    files: list[int]  # their places in the table
    columns: Mapping[str, list[Column]]  # by `_key`; files may spell one in several ways


class Landing:
    def __init__(self, formats: Sequence[Format], reader_of: Callable[[Format, list[int]], Reader]) -> None:
        self._members = []
        own: dict[int, tuple[Column, ...] | None] = {}
        for format_ in sorted(set(formats)):
            files = [file for file, each in enumerate(formats) if each is format_]
            reader = reader_of(format_, files)
            own |= zip(files, reader.headers, strict=True)
            columns: dict[str, list[Column]] = {}
            for column in reader.columns:
                columns.setdefault(_key(column.name), []).append(column)
            self._members.append(_Member(reader, files, columns))
        separators = [member.reader.separators for member in self._members]
        self.separators = frozenset[str]().union(*separators) if all(separators) else frozenset[str]()
        # A header holds every column so far, or the schema would change with each entry point that skips a day.
        aligned: dict[str, Column] = {}
        seen: set[tuple[Column, ...]] = set()
        self.columns: tuple[Column, ...] = ()
        self.headers: list[tuple[Column, ...] | None] = []
        for _, header in sorted(own.items()):
            if header and header not in seen:
                seen.add(header)
                for column in header:
                    aligned.setdefault(_key(column.name), loose(_snake_case(column.name)))
                self.columns = tuple(aligned.values())
            self.headers.append(None if header is None else self.columns)

    @property
    def notes(self) -> dict[str, list[int]]:
        notes: dict[str, list[int]] = {}
        for member in self._members:
            for note, files in member.reader.notes.items():
                notes.setdefault(note, []).extend(member.files[file] for file in files)
        return notes

    def leaves_out(self, column: str) -> bool:
        return any(isinstance(each.reader, JsonReader) and each.reader.leaves_out(column) for each in self._members)

    def writes_numbers(self, column: str) -> bool:
        return any(
            member.reader.writes_numbers(each.name)
            if isinstance(member.reader, JsonReader)
            else each.logical_type.is_number
            for member in self._members
            for each in member.columns.get(_key(column), ())
        )

    def select(self, files: Sequence[int], columns: Sequence[str], window: Window | None) -> str:
        return " UNION ALL ".join(_select(member, set(files), columns) for member in self._members)


def _select(member: _Member, files: set[int], columns: Sequence[str]) -> str:
    listed, used = "", dict[str, str]()
    for name in columns:
        values = _values(member, name)
        used |= values
        first = f"coalesce({', '.join(values.values())})" if values else "CAST(NULL AS VARCHAR)"
        listed += f", {named(first, name)}"
    own = [place for place, file in enumerate(member.files) if file in files]
    rows = member.reader.select(own, list(used), None)
    return f"SELECT {item(member.files, FILE)} AS {FILE}, {ROW}{listed} FROM ({rows})"


def _values(member: _Member, name: str) -> dict[str, str]:
    """SQL for it from each column that may hold it. What is a struct's field in one format is JSON in another."""
    name, is_untrimmed, _ = name.partition(UNTRIMMED)
    if same := member.columns.get(_key(name)):
        if is_untrimmed and isinstance(member.reader, Delimited):
            same = [loose(column.name + UNTRIMMED) for column in same]
        return {column.name: _as_text(column) for column in same}
    outer, *inner = name.split(".")
    pointer = quoted("".join(f"/{key}" for key in inner))
    documents = member.columns.get(_key(outer), ()) if inner else ()
    return {each.name: f"json_extract_string(TRY_CAST({_as_text(each)} AS JSON), {pointer})" for each in documents}


def _as_text(column: Column) -> str:
    sql = DUCKDB.identifier(column.name)
    is_nested = column.logical_type is LogicalType.OTHER and column.type.endswith(("]", ")"))
    return f"CAST({f'to_json({sql})' if is_nested else sql} AS VARCHAR)"


def _key(name: str) -> str:
    """The same for `userId`, `USER_ID` and `User Id`."""
    return re.sub(r"[\s_-]", "", folded(name)) or name


def _snake_case(name: str) -> str:
    """The fields of a struct keep their spelling, as those of a JSON column do."""
    outer, dot, inner = name.partition(".")
    return re.sub(r"[\s-]+|(?<=[a-z\d])(?=[A-Z])", "_", outer).lower() + dot + inner
