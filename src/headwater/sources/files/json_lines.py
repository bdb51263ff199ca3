"""JSON Lines, and JSON files that hold one array or one object of records. Each top-level key is a text column."""

import json
import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import IO

from headwater.model.phrases import listing
from headwater.model.tables import Column
from headwater.privacy.data_names import data_keys
from headwater.sources.base import Window
from headwater.sources.embedded import Connection
from headwater.sources.files.columns import distinct, folded, loose
from headwater.sources.files.errors import FileError
from headwater.sources.files.formats import FileOpener, file_list
from headwater.sources.files.json_documents import Keys, first_object, record_arrays_in
from headwater.sources.files.json_envelopes import Document, left_out, may_hold_rows, records_in, summarised
from headwater.sources.files.name_settings import KEEP_HINT
from headwater.sources.files.paths import AnyPath
from headwater.sources.files.s3 import S3Path
from headwater.sources.files.sql import item, quoted
from headwater.sources.files.staging import Stage, retry_without_bad_files

MAX_KEYS = 1_000  # beyond it the keys are data, such as ids, rather than columns
MAX_RECORD = 16 * 2**20  # bytes; DuckDB's own default, since it sizes its buffers by it
_CANDIDATE_KEYS = 10 * MAX_KEYS  # fetched before spellings are merged and the cap applies
_ORDERING_RECORDS = 1_000  # the first records set the order of columns; numbering them all would take one thread
_FIRST_VALUES = 1_000
_SURELY_SOME = 30  # with this many records expected to have a key in the earlier files, none is no accident
_PIECE = 2**16  # characters read at a time

_LINES = re.compile(r"\.(jsonl|ndjson)\b", re.IGNORECASE)  # each line is a record, even if there is only one
_FILLER = re.compile(r"(?:[\s,]++|(?://|```|~~~).*+\n)*+")
_HINT = "fix or remove it; the file should hold one JSON object a line, or one array of objects"
_KEYS = """
    WITH shapes AS (
        SELECT json_keys(CASE WHEN prefix(json, '{{') THEN json ELSE error('untidy') END) AS keys,
            count(*) AS records, {file} AS file
        FROM {records} GROUP BY keys, file
    ), uses AS (
        SELECT unnest(keys) AS key, generate_subscripts(keys, 1) AS place, records, file,
            CASE WHEN list_unique(list_transform(keys, lambda k: lower(trim(k)))) < list_unique(keys) THEN keys END
            AS clashing
        FROM shapes
    ), in_files AS (
        SELECT key, file, sum(records) AS records, min(place) AS place,
            bool_or(list_unique(list_filter(clashing, lambda k: lower(trim(k)) = lower(trim(key)))) > 1) AS has_twin
        FROM uses GROUP BY key, file
    )
    SELECT key, sum(records), min(file), min(place), arg_min(records, file), bool_or(has_twin),
        (SELECT sum(records) FROM shapes)
    FROM in_files GROUP BY key ORDER BY 2 DESC, 3, 4, 1 LIMIT {limit}
"""


@dataclass(frozen=True)
class _Key:
    name: str
    records: int
    first: tuple[int, int, int]  # file, rank among the first records' keys, place in its record
    at_first: int  # records that have it in its first file
    has_twin: bool  # a record holds it beside one that differs only in case, so the two are not one column
    among: tuple[int, int]  # the first of the files that were read together, and the records in them all


class JsonLines:
    separators = frozenset[str]()

    def __init__(self, connection: Connection, opener: FileOpener, paths: Sequence[AnyPath]) -> None:
        self._connection = connection
        self._opener = opener
        self._paths = paths
        layouts = (opener.cached(path, str | None, partial(_layout, opener, path)) for path in paths)
        self._layouts = {file: layout for file, layout in enumerate(layouts) if layout}
        self._native: dict[int, AnyPath] = {}
        self.notes: dict[str, list[int]] = defaultdict(list)
        self._documents = self._summarised()
        self._inside = self._record_arrays()
        if isinstance(paths[0], S3Path):  # one by one, so that each is recalled until it changes
            keys = [key for file in self._layouts for key in self._cached_keys(file)]
        else:
            keys = [key for batch in self._batches(list(self._layouts)) for key in self._all_keys(batch)]
        keys = keys if opener.naming.keep else self._without_data(keys)
        self._layouts = {file: each for file, each in self._layouts.items() if paths[file] not in opener.bad}
        self._sources, capped = _columns(keys)
        self.columns = tuple(map(loose, self._sources))
        since = _since(keys)
        starts = [min(since[key] for key in spellings) for spellings in self._sources.values()]
        header: tuple[Column, ...] = ()
        self.headers: list[tuple[Column, ...] | None] = []
        for file in range(len(paths)):
            if file in starts:
                header = tuple(column for column, start in zip(self.columns, starts, strict=True) if start <= file)
            self.headers.append(header if file in self._layouts else None)
        if capped:
            self.notes[f"the records have over {MAX_KEYS:,} keys; the commonest {MAX_KEYS:,} are watched"] = []
        self._stage = Stage(connection, "records", self.columns, len(paths))

    def select(self, files: Sequence[int], columns: Sequence[str], window: Window | None) -> str:
        for batch in self._batches([file for file in self._stage.missing(files) if file in self._layouts]):
            retry_without_bad_files(self._load, self._prepared(batch), self._tidy, self._opener, self._paths)
        return self._stage.select(files, columns)

    def leaves_out(self, column: str) -> bool:
        return any(may_hold_rows(self._documents[file], read, column) for file, read in self._inside.items() if read)

    def writes_numbers(self, column: str) -> bool:
        """Whether a value of the newest file that has any is a JSON number."""
        if column not in self._sources:  # a path gives it
            return False
        types = ", ".join(f"nullif(json_type(json, {_pointer(key)}), 'NULL')" for key in self._sources[column])

        def first(files: Sequence[int]) -> list[tuple[str]]:
            typed = f"SELECT coalesce({types}) AS type FROM {self._records(files)}"
            return self._connection.execute(f"FROM ({typed}) WHERE type IS NOT NULL LIMIT {_FIRST_VALUES}").fetchall()

        for file in reversed(self._layouts):
            for found in filter(
                None, retry_without_bad_files(first, self._prepared([file]), self._tidy, self._opener, self._paths)
            ):
                return any(type_ in ("DOUBLE", "BIGINT", "UBIGINT") for (type_,) in found)
        return False

    def _batches(self, files: Sequence[int]) -> list[list[int]]:
        alike: dict[str, list[int]] = defaultdict(list)
        for file in files:
            alike[self._layouts[file]].append(file)
        return list(alike.values())

    def _summarised(self) -> dict[int, Document]:
        cached, paths = self._opener.cached, self._paths
        objects = [f for f, layout in self._layouts.items() if layout != "array" and not _LINES.search(paths[f].name)]
        found = {f: cached(paths[f], Document | None, partial(_document, self._opener, paths[f])) for f in objects}
        return {file: document for file, document in found.items() if document}

    def _record_arrays(self) -> dict[int, list[Keys]]:
        """For the files that are one object with the records inside."""
        paths, documents = self._paths, self._documents
        chosen = {file: [array.keys for array in its] for file, its in records_in(documents).items()}
        if not chosen and len(paths) == 1 and any(each.is_sole for each in documents.values()):
            self.notes["it holds one object, and is read as one row"] = [0]
        if outvoted := [file for file, each in documents.items() if each.is_envelope and file not in chosen]:
            self.notes["it holds a list of records, but is one row, as the table's oldest files are"] = outvoted
        usual = next((places for places in chosen.values() if places), [])
        for file, places in chosen.items():
            if not places:
                error = FileError(f"{paths[file]} has no records under {_named(usual)}", "check the job that writes it")
                self._opener.bad[paths[file]] = error
                continue
            self._layouts[file] = "newline_delimited"
            others = [each.keys for each in left_out(documents[file], places)]
            rest = f"; those under {_named(others)} are of another kind, and were left out" if others else ""
            if any(places):
                self.notes[f"the rows are the records under {_named(places)}{rest}"].append(file)
        return chosen

    def _without_data(self, keys: list[_Key]) -> list[_Key]:
        uses = Counter[str]()
        for key in keys:
            uses[key.name] += key.records
        records, widest = sum(dict(key.among for key in keys).values()), max((key.first[2] for key in keys), default=0)
        if data := data_keys(uses, records, widest):
            self.notes[f"some keys are data, such as names or ids, and are not watched as columns; {KEEP_HINT}"] = []
        for key in (each for each in keys if each.name in data):
            self._opener.evict(self._paths[key.first[0]])
        return [key for key in keys if key.name not in data]

    def _cached_keys(self, file: int) -> list[_Key]:
        """With the file's place in the table, which may have moved."""
        keys = self._opener.cached(self._paths[file], list[_Key], partial(self._all_keys, [file])) or ()
        return [replace(key, first=(file, *key.first[1:]), among=(file, key.among[1])) for key in keys]

    def _all_keys(self, files: Sequence[int]) -> list[_Key]:
        found = retry_without_bad_files(self._keys, self._prepared(files), self._tidy, self._opener, self._paths)
        return [key for some in found for key in some]

    def _prepared(self, files: Sequence[int]) -> Sequence[int]:
        for file in (each for each in files if each not in self._native and self._paths[each] not in self._opener.bad):
            with self._opener.skip_if_bad(path := self._paths[file]):
                if file in self._inside:
                    self._native[file] = self._opener.copy(_unwrapped(self._opener, path, self._inside[file]))
                else:
                    self._native[file] = self._opener.native_text(path)
        return files

    def _records(self, files: Sequence[int]) -> str:
        return f"""read_json_objects(
            {file_list(self._native[file] for file in files)}, format = '{self._layouts[files[0]]}',
            hive_partitioning = false, maximum_object_size = {MAX_RECORD}
        )"""

    def _keys(self, files: Sequence[int]) -> list[_Key]:
        records = self._records(files)
        query = _KEYS.format(records=records, file=item(files, "file_index"), limit=_CANDIDATE_KEYS)
        found = self._connection.execute(query).fetchall()
        head = f"SELECT unnest(json_keys(json)) FROM (FROM {records} LIMIT {_ORDERING_RECORDS})"
        earliest = self._connection.execute(f"{head} LIMIT {_CANDIDATE_KEYS}").fetchall()
        ranks = {key: rank for rank, (key,) in enumerate(dict.fromkeys(earliest))}
        return [
            _Key(key, count, (file, ranks.get(key, len(ranks)), place), at_first, bool(has_twin), (files[0], total))
            for key, count, file, place, at_first, has_twin, total in found
        ]

    def _load(self, files: Sequence[int]) -> None:
        places = {key: place for place, key in enumerate((key for keys in self._sources.values() for key in keys), 1)}
        pointers = ", ".join(map(_pointer, places))
        values = {
            name: f"nfc_normalize(coalesce({', '.join(f'v[{places[key]}]' for key in keys)}))"
            for name, keys in self._sources.items()
        }
        extracted = f", json_extract_string(json, [{pointers}]) AS v" if places else ""
        self._stage.load(files, values, f"FROM (SELECT file_index{extracted} FROM {self._records(files)})")

    def _tidy(self, file: int) -> None:
        if file in self._inside:
            raise FileError(f"{self._paths[file]} has a record that is not an object, or is too long", _HINT)
        with self._opener.text(self._paths[file]) as text:
            self._native[file] = self._opener.copy(_tidied(self._paths[file], text))
        self._layouts[file] = "newline_delimited"


def _document(opener: FileOpener, path: AnyPath) -> Document | None:
    with opener.text(path) as file:
        found = first_object(file)
    return summarised(*found) if found else None


def _unwrapped(opener: FileOpener, path: AnyPath, places: Sequence[Keys]) -> Iterator[str]:
    with opener.text(path) as file:
        document, _ = first_object(file) or ({}, False)
    arrays = (records for keys, records in record_arrays_in(document) if keys in places)
    return (json.dumps(record) + "\n" for records in arrays for record in records)


def _named(places: Sequence[Keys]) -> str:
    return listing([".".join(keys) or "its keys" for keys in places])


def _pointer(key: str) -> str:
    return quoted("/" + key.replace("~", "~0").replace("/", "~1"))


def _layout(opener: FileOpener, path: AnyPath) -> str | None:
    """DuckDB's name for it, or None for a file with nothing in it."""
    with opener.text(path) as file:
        pieces = filter(str.strip, iter(partial(file.read, _PIECE), ""))
        start = next(pieces, "").lstrip()
        # DuckDB takes an array that is cut off between two records for a whole one.
        if start.startswith("[") and deque(chain([start], pieces), maxlen=1)[0].rstrip().endswith((",", "[")):
            raise _cut_short(path)
    if not start:
        return None
    first_line, more, _ = start.partition("\n")
    indented = more and not first_line.rstrip().endswith("}")
    return "array" if start[0] == "[" else "unstructured" if indented else "newline_delimited"


def _columns(keys: Sequence[_Key]) -> tuple[dict[str, list[str]], bool]:
    """Each column's name and the keys that spell it, and whether there were too many."""
    twins = {folded(key.name) for key in keys if key.has_twin}
    spelt: dict[str, dict[str, None]] = defaultdict(dict)
    records: Counter[str] = Counter()
    for key in sorted(keys, key=lambda key: (key.first, key.name)):
        column = key.name if folded(key.name) in twins else folded(key.name)
        spelt[column][key.name] = None
        records[column] += key.records
    commonest = dict(records.most_common(MAX_KEYS))
    kept = [list(names) for column, names in spelt.items() if column in commonest]
    return dict(zip(distinct((names[0] for names in kept), keep_private=True), kept, strict=True)), len(
        spelt
    ) > MAX_KEYS


def _since(keys: Sequence[_Key]) -> dict[str, int]:
    """The file that each key is new in. A rare key is optional, and so counts as there from the start."""
    earliest = {key.name: key for key in sorted(keys, key=lambda key: key.first, reverse=True)}
    return {
        name: key.first[0] if key.at_first > 2 and key.at_first * key.first[0] >= _SURELY_SOME else 0
        for name, key in earliest.items()
    }


def _tidied(path: AnyPath, file: IO[str]) -> Iterator[str]:
    """One record a line, without the comments, fences, commas and brackets between them."""
    decode = json.JSONDecoder().raw_decode
    text, at, line, ended, in_array, started = "", 0, 1, False, False, False
    while True:
        filler = _FILLER.match(text, at)
        start = filler.end() if filler else at
        line, at = line + text.count("\n", at, start), start
        first = text[at : at + 1]
        if (first == "[" and not started) or (first == "]" and in_array):
            at, in_array, started = at + 1, first == "[", True
            continue
        if not first and ended:
            break
        try:
            record, end = decode(text, at)
            raw = text[at:end]
            if "\\ud" in raw.lower():
                json.dumps(record, ensure_ascii=False).encode()  # half a surrogate pair is no character
        except (ValueError, RecursionError):
            if ended or len(text) - at > MAX_RECORD:
                cause = "not valid JSON" if ended else f"not valid JSON, or a record of over {MAX_RECORD >> 20} MB"
                raise FileError(f"{path}, line {line}: {cause}", _HINT) from None
            more = file.read(max(_PIECE, len(text) - at))  # the record may only be cut off by the buffer's end
            text, at, ended = text[at:] + (more.replace("\0", "") if more else "\n"), 0, not more
            continue
        if not isinstance(record, dict):
            raise FileError(f"{path}, line {line}: a record that is not a JSON object", _HINT)
        if len(raw) > MAX_RECORD:
            raise FileError(f"{path}, line {line}: a record of over {MAX_RECORD >> 20} MB", _HINT)
        yield raw.replace("\n", " ") + "\n"
        line, at, started = line + raw.count("\n"), end, True
    if in_array:
        raise _cut_short(path)


def _cut_short(path: AnyPath) -> FileError:
    return FileError(f"{path} ends before its array is closed", "check that it was copied whole")
