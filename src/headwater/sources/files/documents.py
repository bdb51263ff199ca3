"""JSON files that are one object with the records inside it, as APIs and pandas write them."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

from headwater.model.data_names import are_data, private_among
from headwater.model.names import words
from headwater.model.tables import MAX_DEPTH

MAX_DOCUMENT = 200 * 2**20  # characters; it is parsed in memory, where it takes ten times as much

Keys = tuple[str, ...]
_FOR_RECORDS = ("data", "records", "results", "rows", "result", "value", "values", "hits", "features", "entries")
_OF_THE_DELIVERY = {
    "request",
    "trace",
    "correlation",
    "batch",
    "run",
    "job",
    "export",
    "query",
    "next",
    "last",
    "scroll",
}
_ALIKE = 3  # so many objects with the same fields are records, whatever their keys look like
_KEY = "key"  # the column for the keys of records that are stored by key


@dataclass(frozen=True)
class Document:
    """Where one object holds records."""

    places: tuple[tuple[Keys, int], ...]  # each with its number of records
    has_id: bool  # so it may be a record itself, such as an order with its items


def sole_object(file: IO[str]) -> dict[str, Any] | None:
    """None for a file that holds anything else, or more."""
    text = next((line for line in iter(lambda: file.readline(MAX_DOCUMENT), "") if line.strip()), "")
    if not text.lstrip().startswith("{"):
        return None
    if not text.rstrip().endswith("}"):
        text += file.read(MAX_DOCUMENT - len(text))
    elif any(piece.strip() for piece in iter(lambda: file.read(2**16), "")):
        return None
    try:
        found: dict[str, Any] = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return found


def outlined(document: dict[str, Any]) -> Document:
    named = map(words, document)
    has_id = any(each[-1:] in (["id"], ["uuid"]) and _OF_THE_DELIVERY.isdisjoint(each) for each in named)
    return Document(tuple((keys, len(records)) for keys, records in _places(document, ())), has_id)


def likeliest(documents: list[Document]) -> Keys | None:
    """Where a table's documents keep their records: under a key that is usual for them, or else where most are."""
    counts: dict[Keys, int] = {}
    for document in documents:
        is_record = document.has_id and len(documents) > 1
        for keys, count in document.places:
            if _is_usual(keys) or (count and not is_record):
                counts[keys] = counts.get(keys, 0) + count
    return max(counts, key=lambda keys: (bool(counts[keys]), _is_usual(keys), counts[keys]), default=None)


def records_at(document: dict[str, Any], keys: Keys) -> list[Any]:
    return dict(_places(document, ())).get(keys, [])


def _is_usual(keys: Keys) -> bool:
    return bool(keys) and keys[-1].lower() in _FOR_RECORDS


def _places(value: object, keys: Keys) -> Iterator[tuple[Keys, list[Any]]]:
    if (records := _records(value, not keys or _is_usual(keys))) is not None:
        yield keys, records
    elif isinstance(value, dict) and len(keys) < MAX_DEPTH and not are_data(value):
        private = private_among(value)
        for place, (key, inner) in enumerate(value.items(), 1):
            yield from _places(inner, (*keys, f"key_{place}" if key in private else key))


def _records(value: object, expected: bool) -> list[Any] | None:
    """A list of objects, or the same table stored in another way. Some ways count only where records are `expected`."""
    if isinstance(value, list):
        return value if not value or 2 * sum(isinstance(each, dict) for each in value) > len(value) else None
    if not isinstance(value, dict) or not value:
        return None
    if _are_lists(value.get("data"), list) and _are_lists(value.get("columns"), str):
        is_even = all(len(row) == len(value["columns"]) for row in value["data"])
        return [dict(zip(value["columns"], row, strict=True)) for row in value["data"]] if is_even else None
    if are_data(value):
        return _by_key(value) if expected or all(isinstance(each, dict | list) for each in value.values()) else None
    shapes = {frozenset(each) if isinstance(each, dict) else None for each in value.values()}
    is_keyed = len(value) >= _ALIKE and len(shapes) == 1 and all(shapes)
    return (_by_column(value) if expected else None) or (_by_key(value) if is_keyed else None)


def _are_lists(value: object, of: type) -> bool:
    return isinstance(value, list) and all(isinstance(each, of) for each in value)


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
