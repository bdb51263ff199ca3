"""Splits a table of workbooks into a table for each sheet."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from headwater.model.errors import HeadwaterError, UsageError
from headwater.sources.files.columns import folded
from headwater.sources.files.dates import split_stamp
from headwater.sources.files.errors import FileError
from headwater.sources.files.file_names import common_stem
from headwater.sources.files.formats import Format
from headwater.sources.files.header_cache import HeaderCache
from headwater.sources.files.layout import File, Listing, Names, Table, other_names, table_name
from headwater.sources.files.workbooks import Sheet, sheet_titles

_UNTITLED = re.compile(r"(sheet|tabelle|feuil(le)?|hoja|foglio|planilha|blad|arkusz|list|лист|工作表|シート) ?1?")

_UNLISTABLE = (FileError, UsageError)  # it is corrupt, or the extra is missing


def by_sheet(listing: Listing, header_cache: HeaderCache) -> Listing:
    tables, unlisted = listing.tables, dict[Names, HeadwaterError]()
    workbooks = {
        names: each for names, each in tables.items() if isinstance(each, Table) and each.format is Format.WORKBOOK
    }
    found = {names: each for names, each in tables.items() if names not in workbooks}
    for names, zone in tables.items():
        if isinstance(zone, Table) and zone.format is None:
            found[names] = replace(
                zone, files=tuple(each for file in zone.files for each in _sheets(file, header_cache, []))
            )
    for names, table in workbooks.items():
        errors: list[HeadwaterError] = []
        sheets = [_sheets(file, header_cache, errors) for file in table.files]
        if len(errors) == len(sheets):
            error = errors[0]
            unlisted[names] = table.mask.error(error, [table.files[0].path]) if isinstance(error, FileError) else error
            continue
        for wanted, files in _tables(names, sheets):
            its = other_names(wanted, Format.WORKBOOK, set(found)) if wanted in found else wanted
            found[its] = replace(table, files=tuple(files))
    return replace(listing, tables=found, unlisted=unlisted)


def schema_of(workbook: Names) -> str:
    """Of the sheets that are named after their titles."""
    schema, name = workbook
    return name if schema == "main" else f"{schema}/{name}"


def _sheets(file: File, header_cache: HeaderCache, errors: list[HeadwaterError]) -> list[File]:
    """A workbook whose sheets cannot be listed stands for itself, and tells why again when it is read."""
    if file.format is not Format.WORKBOOK:
        return [file]
    try:
        titles = header_cache.cached(file.path, dict[int, str], partial(sheet_titles, file.path))
    except _UNLISTABLE as error:
        errors.append(error)
        titles = {}
    return [replace(file, sheet=Sheet(file.path, *each)) for each in titles.items() or [(0, "")]]


def _tables(names: Names, workbooks: list[list[File]]) -> Iterator[tuple[Names, list[File]]]:
    """The first workbook settles whether a sheet has the file's own name: it has if it is alone, or has no other.

    A workbook that stands for itself is part of every table.
    """
    name = names[1]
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
            yield (schema_of(names), title), [*files, *unlisted]


def _title(file: File) -> str:
    return file.sheet.title if file.sheet else ""


def _key(file: File) -> str:
    return folded(_undated(_title(file)))


def _undated(title: str) -> str:
    """`Orders 2025-03-01` is `Orders`. One that is only a date keeps it."""
    rest, stamp = split_stamp(title)
    return (common_stem(rest) or title) if stamp else title
