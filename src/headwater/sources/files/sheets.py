"""Splits a table of workbooks into a table for each sheet."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

from headwater.model.errors import SourceError, UsageError
from headwater.sources.files.columns import folded
from headwater.sources.files.dates import split_stamp
from headwater.sources.files.errors import FileError
from headwater.sources.files.formats import Format
from headwater.sources.files.lakes import Lake
from headwater.sources.files.layout import File, Names, Table, other_names, table_name
from headwater.sources.files.memo import Memo
from headwater.sources.files.stems import common_stem
from headwater.sources.files.workbooks import Sheet, sheet_titles

_UNTITLED = re.compile(r"(sheet|tabelle|feuil(le)?|hoja|foglio|planilha|blad|arkusz|list|лист|工作表|シート) ?1?")

Tables = Mapping[Names, Table | Lake | SourceError]


def by_sheet(tables: Tables, memo: Memo) -> Tables:
    found = {
        names: each
        for names, each in tables.items()
        if not isinstance(each, Table) or each.format is not Format.WORKBOOK
    }
    for names, table in tables.items():
        if isinstance(table, Table) and table.format is None:
            found[names] = replace(table, files=tuple(each for file in table.files for each in _sheets(file, memo)))
        elif isinstance(table, Table) and table.format is Format.WORKBOOK:
            for wanted, files in _tables(names, [_sheets(file, memo) for file in table.files]):
                its = other_names(wanted, Format.WORKBOOK, set(found)) if wanted in found else wanted
                found[its] = replace(table, files=tuple(files))
    return found


def _sheets(file: File, memo: Memo) -> list[File]:
    """A workbook whose sheets cannot be listed stands for itself, and tells why when it is read."""
    if file.format is not Format.WORKBOOK:
        return [file]
    try:
        titles = memo.recall(file.path, dict[int, str], partial(sheet_titles, file.path))
    except (FileError, UsageError):
        titles = {}
    return [replace(file, sheet=Sheet(file.path, *each)) for each in titles.items() or [(0, "")]]


def _tables(names: Names, workbooks: list[list[File]]) -> Iterator[tuple[Names, list[File]]]:
    """The first workbook settles whether a sheet has the file's own name: it has if it is alone, or has no other.

    A workbook that stands for itself is part of every table.
    """
    schema, name = names
    listed = [sheets for sheets in workbooks if _title(sheets[0])]
    unlisted = [sheets[0] for sheets in workbooks if not _title(sheets[0])]
    first = listed[0] if listed else []
    main = _key(first[0]) if first else ""
    is_named_as_the_file = len(first) == 1 or main == folded(name) or bool(_UNTITLED.fullmatch(main))
    groups: defaultdict[str | None, list[File]] = defaultdict(list)
    for sheets in listed:
        own = next((each for each in sheets if _key(each) == main), sheets[0]) if is_named_as_the_file else None
        for sheet in sheets:
            groups[None if sheet is own else _key(sheet)].append(sheet)
    for key, files in groups.items() or [(None, [])]:
        if key is None:
            yield names, [*files, *unlisted]
        else:
            title = table_name(_undated(_title(files[0])))
            yield (name if schema == "main" else f"{schema}/{name}", title), [*files, *unlisted]


def _title(file: File) -> str:
    return file.sheet.title if file.sheet else ""


def _key(file: File) -> str:
    return folded(_undated(_title(file)))


def _undated(title: str) -> str:
    """`Orders 2025-03-01` is `Orders`. One that is only a date keeps it."""
    rest, stamp = split_stamp(title)
    return (common_stem(rest) or title) if stamp else title
