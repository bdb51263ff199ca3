"""What a file's name says about its format, and how its bytes become text."""

import bz2
import codecs
import glob
import gzip
import io
import json
import lzma
import os
import re
import shutil
import tempfile
import zipfile
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from enum import StrEnum
from itertools import count
from pathlib import Path
from typing import IO, TypeVar, cast

from headwater.model.errors import SourceError
from headwater.sources.files.errors import FileError
from headwater.sources.files.header_cache import HeaderCache
from headwater.sources.files.name_settings import Naming
from headwater.sources.files.paths import AnyPath
from headwater.sources.files.sql import quoted
from headwater.sources.files.workbooks import Sheet

T = TypeVar("T")
Readable = AnyPath | Sheet

MAX_LINE = 2_000_000  # characters in a CSV row; DuckDB's own default, since it sizes its buffers by it

SUPPORTED = (
    "give CSV, TSV, JSON, Parquet, ORC or Avro files, or workbooks"
    " (.csv, .tsv, .jsonl, .json, .parquet, .orc, .avro, .xlsx, .xls, .ods)"
)
_ENCODING_HINT = "set `encoding:` on the source in headwater.yml, for example cp1252"
_MARKED = ("utf-8-sig", "utf-16", "utf-32")  # by a byte order mark


class Format(StrEnum):
    PARQUET = "parquet"
    DELIMITED = "csv"
    JSON = "json"
    ORC = "orc"
    AVRO = "avro"
    WORKBOOK = "workbook"


_FORMATS = {
    **dict.fromkeys(("csv", "tsv"), Format.DELIMITED),
    **dict.fromkeys(("jsonl", "ndjson", "json"), Format.JSON),
    **dict.fromkeys(("parquet", "pq"), Format.PARQUET),
    "orc": Format.ORC,
    "avro": Format.AVRO,
}
_CODEC = r"gz|gzip|zst|zstd|bz2|xz|zip|snappy|lz4|lz4raw|brotli|zlib|deflate"
_NAME = re.compile(rf"(.*?)(?:\.(?:{_CODEC}))?\.({'|'.join(_FORMATS)})(?:\.(?:{_CODEC}))?", re.IGNORECASE | re.DOTALL)
_WORKBOOK = re.compile(r"(.*)\.(?:xls[xmb]?|ods)", re.IGNORECASE | re.DOTALL)
_PACKED = (".gz", ".gzip", ".zst", ".zstd", ".bz2", ".xz", ".zip")
# zipfile raises RuntimeError for a password or an unknown method.
_DAMAGE = (OSError, EOFError, RuntimeError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)


def split_name(name: str) -> tuple[str, Format | None]:
    """`orders.CSV.gz` is `orders` and delimited text."""
    if found := _WORKBOOK.fullmatch(name):
        return found[1], Format.WORKBOOK
    found = _NAME.fullmatch(name)
    return (found[1], _FORMATS[found[2].lower()]) if found else (name, None)


def identify(path: AnyPath) -> tuple[str, Format | None]:
    """As `split_name`, but `orders.zip` has the format of the file in it."""
    stem, format_ = split_name(path.name)
    if format_ or path.suffix.lower() != ".zip":
        return stem, format_
    try:
        with path.open("rb") as file, zipfile.ZipFile(file) as archive:
            members = _members(archive)
    except _DAMAGE:
        return path.stem, Format.DELIMITED  # reading it reports the damage; skipping it would hide a bad load
    inner = split_name(members[0])[1] if len(members) == 1 else None
    return path.stem, None if inner is Format.WORKBOOK else inner


def _members(archive: zipfile.ZipFile) -> list[str]:
    return [name for name in archive.namelist() if not re.search(r"/$|(^|/)(\.[^./]|__MACOSX/)", name)]


@contextmanager
def unpacked(path: Readable) -> Iterator[IO[bytes]]:
    try:
        with ExitStack() as stack:
            raw = stack.enter_context(path.open("rb"))
            # pandas names a Parquet file `.parquet.gzip` when only its pages are compressed.
            packed = raw.peek(4)[:4] not in (b"", b"PAR1")
            yield stack.enter_context(_decompressed(raw, path)) if packed else raw
    except _DAMAGE as error:
        if isinstance(error, OSError) and error.strerror:
            hint = "check that it is still there and readable, and that the temporary folder has room"
            raise FileError(f"{path} cannot be read: {error.strerror}", hint) from None
        hint = "check that it was copied whole, and is compressed as its name says"
        raise FileError(f"{path} is corrupt, cut short or encrypted", hint) from None


def _decompressed(raw: IO[bytes], path: Readable) -> IO[bytes]:
    match path.suffix.lower():
        case ".gz" | ".gzip":
            return cast("IO[bytes]", gzip.GzipFile(fileobj=raw))
        case ".bz2":
            return bz2.BZ2File(raw)
        case ".xz":
            return lzma.LZMAFile(raw)
        case ".zst" | ".zstd":
            import pyarrow

            return io.BufferedReader(pyarrow.CompressedInputStream(raw, "zstd"))
        case ".zip":
            archive = zipfile.ZipFile(raw)
            if len(members := _members(archive)) != 1:
                raise FileError(f"{path} holds {len(members)} files, not one", "unpack it, and scan the folder")
            return archive.open(members[0])
    return raw


def lines(file: IO[str], path: Readable) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE + 1), ""), 1):
        if len(line) > MAX_LINE:
            raise FileError(f"{path}, line {number}: longer than {MAX_LINE:,} characters", "check that it is CSV")
        yield line.replace("\0", "")


def ends_in_long_line(path: AnyPath) -> bool:
    """DuckDB refuses a line that is too long, but for the last one, which it drops in silence."""
    with unpacked(path) as raw:
        if path.suffix != ".gz":
            raw.seek(max(raw.seek(0, os.SEEK_END) - 2 * MAX_LINE, 0))
        tail = b"".join(deque(iter(lambda: raw.read(MAX_LINE), b""), 3)).rstrip()
    return len(tail) - 1 - max(tail.rfind(b"\n"), tail.rfind(b"\r")) > MAX_LINE


class FileOpener:
    """Opens a table's files, and keeps private copies of those that DuckDB cannot read as they are.

    It also keeps the errors of the files that cannot be read at all, and which the readers then leave out.
    """

    def __init__(self, encoding: str, header_cache: HeaderCache, naming: Naming) -> None:
        try:
            "".encode(encoding)  # also refuses codecs that are not for text, such as hex
        except LookupError:
            raise SourceError(f"unknown encoding {encoding}", _ENCODING_HINT) from None
        self._encoding = encoding
        self._header_cache = header_cache
        self.naming = naming
        self.evict = header_cache.evict
        self.bad: dict[Readable, FileError] = {}
        self._scratch: Path | None = None
        self._numbers = count()

    def close(self) -> None:
        if self._scratch:
            shutil.rmtree(self._scratch, ignore_errors=True)

    @contextmanager
    def skip_if_bad(self, path: Readable) -> Iterator[None]:
        try:
            yield
        except FileError as error:
            self.bad[path] = error
            self.evict(path)

    def cached(self, path: Readable, kind: object, read: Callable[[], T]) -> T | None:
        """As `HeaderCache.cached`, but None for a file that cannot be read."""
        with self.skip_if_bad(path):
            return self._header_cache.cached(path, kind, read)
        return None

    @contextmanager
    def text(self, path: Readable) -> Iterator[io.TextIOWrapper]:
        """With every kind of line end read as a newline."""
        with unpacked(path) as raw:
            buffered = io.BufferedReader(cast("io.RawIOBase", raw))
            marked = json.detect_encoding(buffered.peek(4)[:4])
            encoding = marked if marked in _MARKED else self._encoding
            try:
                with io.TextIOWrapper(buffered, encoding) as file:
                    yield file
            except UnicodeError:
                raise FileError(f"{path} is not {encoding.removesuffix('-sig')} text", _ENCODING_HINT) from None

    def native_text(self, path: Readable, skip: int = 0) -> Path:
        """The file, or else a plain, local copy of it without its first `skip` lines."""
        # DuckDB reads zstd too, but takes a file that is cut short for a whole one.
        known = path.suffix == ".gz" or path.suffix.lower() not in _PACKED
        with self.text(path) as file:
            is_utf8 = codecs.lookup(file.encoding).name in ("utf-8", "utf-8-sig")
            if is_utf8 and known and not skip and isinstance(path, Path) and _nameable(path):
                return path
            for _ in range(skip):
                file.readline()
            return self.copy(iter(lambda: file.read(1 << 20), ""))

    def native_bytes(self, path: AnyPath) -> AnyPath:
        if path.suffix.lower() not in _PACKED and _nameable(path):
            return path
        with unpacked(path) as raw, (copy := self.new_path()).open("wb") as file:
            shutil.copyfileobj(raw, file)
        return copy

    def copy(self, pieces: Iterable[str]) -> Path:
        with (copy := self.new_path()).open("w", encoding="utf-8", newline="") as file:
            file.writelines(pieces)
        return copy

    def new_path(self) -> Path:
        self._scratch = self._scratch or Path(tempfile.mkdtemp(prefix="headwater-"))
        return self._scratch / str(next(self._numbers))


def spelt(name: str | Readable) -> str:
    """A path as it was typed, even under an ASCII locale."""
    return os.fsencode(str(name)).decode(errors="replace")


def _nameable(path: AnyPath) -> bool:
    """DuckDB needs UTF-8, and splits a pattern at a backslash on every system."""
    return "\ufffd" not in spelt(path) and "\\" not in "".join(path.parts[1:])


def file_list(paths: Iterable[AnyPath]) -> str:
    """SQL for exactly these files: DuckDB takes each path as a pattern."""
    return f"[{', '.join(quoted(glob.escape(spelt(path))) for path in paths)}]"
