"""Formats that DuckDB cannot read. A file is streamed into a private Parquet copy when its rows are first asked for."""

import json
from abc import ABC, abstractmethod
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, ClassVar

import pyarrow as pa
import pyarrow.parquet as pq

from headwater.model.errors import HeadwaterError
from headwater.sources.files.errors import FileError
from headwater.sources.files.formats import unpacked
from headwater.sources.files.parquet import Parquet, is_empty
from headwater.sources.files.paths import AnyPath


class Converted(Parquet, ABC):
    title: ClassVar[str]

    @abstractmethod
    def read(self, file: IO[bytes]) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
        """No row is read until a batch is taken."""

    def _digests(self) -> dict[int, str | None]:
        cached = self._opener.cached
        return {file: cached(path, str | None, partial(self._header, path)) for file, path in enumerate(self._paths)}

    def _header(self, path: AnyPath) -> str | None:
        if is_empty(path):
            return None
        with self._reading(path) as (schema, _):
            return b64encode(schema.remove_metadata().serialize()).decode() if schema.names else None

    def _has_rows(self, files: Sequence[int]) -> bool:
        """Only a reading could show otherwise."""
        return True

    def _schema_file(self, digest: str, files: Sequence[int]) -> AnyPath:
        return self._written(pa.ipc.read_schema(pa.py_buffer(b64decode(digest))), iter(()))

    def _as_parquet(self, path: AnyPath) -> AnyPath:
        with self._reading(path) as (schema, batches):
            return self._written(schema, batches)

    def _written(self, schema: pa.Schema, batches: Iterator[pa.RecordBatch]) -> Path:
        copy = self._opener.new_path()
        with pq.ParquetWriter(copy, schema, coerce_timestamps="us", allow_truncated_timestamps=True) as writer:
            for batch in batches:
                writer.write_batch(batch)
        return copy

    @contextmanager
    def _reading(self, path: AnyPath) -> Iterator[tuple[pa.Schema, Iterator[pa.RecordBatch]]]:
        with unpacked(path) as file:
            try:
                yield self.read(file)
            except HeadwaterError:
                raise
            except Exception as error:  # a decoder that has lost its place fails in any way, and may quote a value
                if isinstance(error, OSError) and (error.errno or error.__cause__):
                    raise
                hint = "check that it was written and copied whole"
                raise FileError(f"{path} is corrupt, cut short or not {self.title}", hint) from None


def as_text(value: object) -> str | None:
    """For a value whose type Parquet lacks. A record or a list is JSON."""
    if isinstance(value, dict | list | bool):
        return json.dumps(value, default=as_text, ensure_ascii=False)
    return None if value is None else value.hex() if isinstance(value, bytes) else str(value)
