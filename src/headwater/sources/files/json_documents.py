"""JSON files that are one object with the records inside it, as APIs and pandas write them."""

import json
import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import IO, Any

from headwater.model.tables import MAX_DEPTH
from headwater.privacy.data_names import are_data, private_among
from headwater.sources.files.cells import shape
from headwater.sources.files.columns import distinct

MAX_DOCUMENT = 200 * 2**20  # characters; it is parsed in memory, where it takes ten times as much

Keys = tuple[str, ...]
_FOR_RECORDS = ("data", "records", "results", "rows", "result", "value", "values", "hits", "features", "entries")
_FOR_NAMES = ("columns", "fields", "headers", "header", "column_names", "columnNames")
_ALIKE = 3  # so many objects with the same fields are records, whatever their keys look like
_KEY = "key"  # the column for the keys of records that are stored by key


def first_object(file: IO[str]) -> tuple[dict[str, Any], bool] | None:
    """With whether the file holds nothing more. None if it starts with anything else."""
    text = next((line for line in iter(lambda: file.readline(MAX_DOCUMENT), "") if line.strip()), "")
    if not text.lstrip().startswith("{"):
        return None
    if not text.rstrip().endswith("}"):
        text += file.read(MAX_DOCUMENT - len(text))
    try:
        found = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return found, not any(piece.strip() for piece in iter(lambda: file.read(2**16), ""))


def is_usual(keys: Keys) -> bool:
    return bool(keys) and keys[-1].lower() in _FOR_RECORDS


def record_arrays_in(value: object, keys: Keys = ()) -> Iterator[tuple[Keys, list[Any]]]:
    """Each place that may hold records, with them."""
    if (records := _records(value, not keys or is_usual(keys))) is not None:
        yield keys, records
    elif isinstance(value, dict) and len(keys) < MAX_DEPTH and not are_data(value):
        private = private_among(value)
        for place, (key, inner) in enumerate(value.items(), 1):
            yield from record_arrays_in(inner, (*keys, f"key_{place}" if key in private else key))


def _records(value: object, expected: bool) -> list[Any] | None:
    """A list of objects, or the same table stored in another way. Some ways count only where records are `expected`."""
    if isinstance(value, list):
        return value if not value or 2 * sum(isinstance(each, dict) for each in value) > len(value) else None
    if not isinstance(value, dict) or not value:
        return None
    if (rows := _by_row(value)) is not None:
        return rows
    if are_data(value):
        return _by_key(value) if expected or all(isinstance(each, dict | list) for each in value.values()) else None
    shapes = {frozenset(each) if isinstance(each, dict) else None for each in value.values()}
    is_keyed = len(value) >= _ALIKE and len(shapes) == 1 and all(shapes)
    return (_by_column(value) if expected else None) or (_by_key(value) if is_keyed else None)


def _are_lists(value: object, of: type) -> bool:
    return isinstance(value, list) and all(isinstance(each, of) for each in value)


def _by_row(value: dict[str, Any]) -> list[Any] | None:
    """`{"columns": ["id"], "rows": [[1], [2]]}`, or a range from Google Sheets, which cuts off empty cells."""
    rows = next((value[key] for key in _FOR_RECORDS if _are_lists(value.get(key), list)), None)
    if rows and "majorDimension" in value:
        rows = list(zip_longest(*rows)) if value["majorDimension"] == "COLUMNS" else rows
        has_header = all(isinstance(cell, str) and not shape(cell) for cell in rows[0])
        names, rows = (list(rows[0]), rows[1:]) if has_header else ([], rows)
        names = distinct(names + [""] * (max(map(len, rows), default=0) - len(names)))
        return [{n: None if cell == "" else cell for n, cell in zip_longest(names, row)} for row in rows]
    listed: list[Any] = next((value[key] for key in _FOR_NAMES if isinstance(value.get(key), list)), [])
    names = [each.get("name") if isinstance(each, dict) else each for each in listed]
    if rows is None or not names or not _are_lists(names, str) or any(len(row) != len(names) for row in rows):
        return None
    names = distinct(names)
    return [dict(zip(names, row, strict=True)) for row in rows]


def _by_key(value: dict[str, Any]) -> list[Any]:
    """`{"a@b.org": {"plan": "pro"}}`, where each key may also have a list of records, or a plain value."""
    pairs = ((key, each) for key, inner in value.items() for each in (inner if _are_lists(inner, dict) else [inner]))
    records = [(key, each if isinstance(each, dict) else {"value": each}) for key, each in pairs]
    name = f"_{_KEY}" if any(_KEY in record for _, record in records) else _KEY
    return [{name: key, **record} for key, record in records]


def _by_column(value: dict[str, Any]) -> list[Any] | None:
    """`{"id": [1, 2]}`, or with each value under the number of its row."""
    columns = [
        list(each.values()) if isinstance(each, dict) and all(re.fullmatch(r"\d+", key) for key in each) else each
        for each in value.values()
    ]
    lengths = {len(each) if isinstance(each, list) else 0 for each in columns}
    if len(lengths) > 1 or lengths.pop() < 2 or all(isinstance(each[0], dict) for each in columns):
        return None
    return [dict(zip(value, row, strict=True)) for row in zip(*columns, strict=True)]
