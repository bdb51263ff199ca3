"""Tells an object that wraps a table's records from one that is a record with a list in it, such as an order.

It goes by names, and by lengths only in the oldest files, so that no one day changes how a table is read.
"""

import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any
from zlib import crc32

from headwater.model.names import words
from headwater.sources.files.json_documents import Keys, is_usual, record_arrays_in

_ENVELOPE_WORDS = frozenset(
    """request trace correlation batch run job export exported query next last previous prev first scroll report
    meta metadata info header page pages paging pagination per size limit offset skip start end from to cursor token
    has more is complete incomplete count total num results records rows items returned found link links self href
    url uri status success ok code message msg error errors warnings api version schema odata context object kind type
    format source generated created updated fetched extracted retrieved at on by as of date day time timestamp took
    elapsed ms etag""".split()  # noqa: SIM905
)
_IDS = frozenset({"id", "uuid", "number", "no", "nr", "key", "ref"})
_COUNTS = frozenset({"count", "total", "num"})
_METADATA_KEYS = frozenset(
    {"errors", "warnings", "failures", "links", "tags", "included", "facets", "meta", "metadata", "pagination"}
)
_FAILURES = frozenset({"error", "errors", "message"})
_SEVERAL, _MANY = 10, 30  # records that outweigh an object's own text, and its own numbers or id
_VOTERS = 5
_ALIKE = 0.75  # of the fields of the narrower records
_FIRST_RECORDS = 100


@dataclass(frozen=True)
class RecordArray:
    keys: Keys
    records: int
    needed: int  # with fewer records, they are a detail of the object
    fields: frozenset[int]  # digests, here and below, since names may be private and this is kept between scans
    is_metadata: bool  # such as errors or links, which come with the records


@dataclass(frozen=True)
class Document:
    """The first object of a file."""

    fields: frozenset[int]
    arrays: tuple[RecordArray, ...] = ()
    is_sole: bool = False

    @property
    def is_envelope(self) -> bool:
        return any(array.records >= array.needed for array in self.arrays)


def summarised(document: dict[str, Any], is_sole: bool) -> Document:
    if not is_sole:
        return Document(_digests(document))
    found = dict(record_arrays_in(document))
    own = dict(_own_fields(document, (), found))
    arrays = tuple(_record_array(keys, records, own) for keys, records in found.items())
    if not own and not _FAILURES.isdisjoint(document) and all(array.records < array.needed for array in arrays):
        return Document(frozenset(), arrays, True)  # an API's error says nothing of the other files
    return Document(_digests([""] if () in found else document), arrays, True)


def records_in(documents: Mapping[int, Document]) -> dict[int, list[RecordArray]]:
    """For each file that is not read as it stands, where its records are: nowhere, if it should have some and has not.

    The files come oldest first. Each follows the oldest of those that share a key with it.
    """

    @cache
    def usual(fields: frozenset[int]) -> RecordArray | None:
        voters = _voters(each for each in documents.values() if each.fields & fields)
        envelopes = [each for each in voters if each.is_envelope]
        return _main(array for each in envelopes for array in each.arrays) if 2 * len(envelopes) > len(voters) else None

    sole = {file: each for file, each in documents.items() if each.is_sole}
    found = {file: _like(main, each) for file, each in sole.items() if (main := usual(each.fields))}
    voters = _voters(each for each in documents.values() if each.fields)
    are_wrapped = 2 * sum(bool(usual(each.fields)) for each in voters) > len(voters)
    return {file: found.get(file, []) for file in sole} if are_wrapped else found


def left_out(document: Document, read: Sequence[Keys]) -> list[RecordArray]:
    return [array for array in document.arrays if array.records and array.keys not in read]


def may_hold_rows(document: Document, read: Sequence[Keys], column: str) -> bool:
    """Whether records that are left out have the column. Beside a filled `data` or the like, they only describe it."""
    if any(array.records and is_usual(array.keys) for array in document.arrays if array.keys in read):
        return False
    return any(_digests([column]) <= array.fields and not array.is_metadata for array in left_out(document, read))


def _voters(documents: Iterable[Document]) -> list[Document]:
    """Until there are enough for one odd day to be outvoted, the oldest decides alone."""
    oldest = list(islice(documents, _VOTERS))
    return oldest if len(oldest) == _VOTERS else oldest[:1]


def _main(arrays: Iterable[RecordArray]) -> RecordArray | None:
    enough = (array for array in arrays if array.records >= array.needed)
    return max(enough, key=lambda p: (not p.is_metadata, is_usual(p.keys), p.records), default=None)


def _like(main: RecordArray, document: Document) -> list[RecordArray]:
    """The table's own list, and any other with records of the same kind, as where each region has one."""
    if all(array.keys != main.keys for array in document.arrays):
        main = _main(document.arrays) or main
    if not main.fields:  # the oldest files had no records to go by
        filled = [array for array in document.arrays if array.records and not array.is_metadata]
        main = next((array for array in filled if array.keys == main.keys), None) or _main(filled) or main

    def is_alike(array: RecordArray) -> bool:
        shared = len(array.fields & main.fields)
        return not array.is_metadata and shared >= max(_ALIKE * min(len(array.fields), len(main.fields)), 1)

    return [array for array in document.arrays if array.keys == main.keys or is_alike(array)]


def _own_fields(value: dict[str, Any], keys: Keys, arrays: Mapping[Keys, object]) -> Iterator[tuple[str, object]]:
    """Those beside the lists that say something of their own, and not only how the lists were delivered."""
    listed = {word.removesuffix("s") for each in arrays for key in each[-1:] for word in words(key)}
    for key, inner in () if keys in arrays else value.items():
        path = (*keys, key)
        if path in arrays or _is_envelope_field(key, inner, listed):
            continue
        if isinstance(inner, dict) and any(each[: len(path)] == path for each in arrays):
            yield from _own_fields(inner, path, arrays)
        else:
            yield key, inner


def _is_envelope_field(key: str, value: object, listed: Container[str]) -> bool:
    """`order_count` is, beside `orders`. A `total` with a fraction is a sum of money, and no count of records."""
    named = set(words(key)) - _IDS
    if not _COUNTS.isdisjoint(named):
        rest = named - _ENVELOPE_WORDS
        return not isinstance(value, float) and all(word.removesuffix("s") in listed for word in rest)
    return bool(named) and named <= _ENVELOPE_WORDS


def _record_array(keys: Keys, records: list[Any], own: Mapping[str, object]) -> RecordArray:
    has_id = any(not _IDS.isdisjoint(words(key)[-1:]) for key in own)
    fields = _digests({key for each in records[:_FIRST_RECORDS] if isinstance(each, dict) for key in each})
    is_metadata = not _METADATA_KEYS.isdisjoint(key.lower().strip("_") for key in keys)
    if is_usual(keys) and not is_metadata:
        needed = _SEVERAL if has_id else 0
    elif has_id or any(type(each) in (int, float) for each in own.values()):
        needed = _MANY
    else:
        needed = _SEVERAL if own or is_metadata else 0
    return RecordArray(keys, len(records), needed, fields, is_metadata)


def _digests(names: Iterable[str]) -> frozenset[int]:
    return frozenset(crc32(re.sub(r"[\s_-]", "", name).casefold().encode(errors="surrogatepass")) for name in names)
