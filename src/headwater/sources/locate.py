"""From what a user typed to the source that reads it."""

import glob
import os
from pathlib import Path
from typing import TYPE_CHECKING, TypeGuard
from urllib.parse import unquote

from headwater.model.errors import SourceError, UsageError, require
from headwater.model.names import nearest
from headwater.sources.base import Source
from headwater.sources.servers.registry import ENGINES, scheme_of
from headwater.sources.urls import URL, check_server_url, escaped, refuse_other_forms, secrets_in, without_secrets

if TYPE_CHECKING:
    from headwater.sources.files.paths import AnyPath

_DATABASE_SUFFIXES = (".db", ".duckdb", ".ddb", ".sqlite", ".sqlite3", ".db3")
_FILE_SCHEMES = ("sqlite", "duckdb", "file")
_S3_SCHEMES = ("s3", "s3a")
S3, CATALOG = "s3://", "iceberg://"


def place_of(location: str, base: Path) -> Path | str:
    """A URL, or else a path."""
    if not (url := URL.fullmatch(location.strip())):  # a secret that is read from a file ends with a newline
        if not os.path.lexists(path_of(location.partition("/")[0], base)):  # a partition's folder is key=value too
            refuse_other_forms(location.strip())
        return path_of(location, base)
    if url[1].lower() in _S3_SCHEMES:
        if {":", "@"} & set(url[2].partition("/")[0]) or not url[2].partition("/")[0] or secrets_in(url[0]):
            hint = "write s3://bucket/prefix; credentials and the endpoint come from the AWS environment and files"
            raise UsageError("an S3 URL must start with the name of a bucket, and hold no credentials", hint)
        return S3 + url[2].rstrip("/")
    if url[1].lower() in _FILE_SCHEMES:
        return path_of(url[0], base)
    if scheme_of(url[0]) in ENGINES:
        check_server_url(url[0])
    return escaped(url[0])


def is_files(place: Path | str | None) -> TypeGuard[Path | str]:
    """Whether it is on a disk or in S3, and not in a server or a catalogue."""
    return isinstance(place, Path) or str(place).startswith(S3)


def catalog_name(url: str) -> str | None:
    """NAME, of `iceberg://NAME`."""
    if not url.lower().startswith(CATALOG):
        return None
    require("iceberg", "pyiceberg")
    if not (name := without_secrets(url)[len(CATALOG) :].strip("/")):
        raise UsageError(f"{CATALOG} names no catalogue", f"write {CATALOG}NAME")
    return name


def path_of(location: str, base: Path) -> Path:
    """A path, a glob, or a `sqlite:///`, `duckdb:///` or `file://` URL, made absolute."""
    if url := URL.fullmatch(location):
        location = url[2] if url[1].lower() == "file" else url[2].removeprefix("/")
    # Links are not followed, since one such as current.duckdb may be pointed at a new file with each load.
    return Path(os.path.normpath(base / os.path.expanduser(location)))  # noqa: PTH111 (pathlib raises on ~nobody)


def is_glob(path: "AnyPath") -> bool:
    return not path.exists() and glob.has_magic(str(path))


def name_for(place: Path | str) -> str:
    """`data/Shop.duckdb` is `Shop`, `events/*.csv` is `events`, and a server is called after its database."""
    if isinstance(place, str) and not place.startswith(S3):
        if catalog := catalog_name(place):
            return catalog.replace(".", "_")
        scheme, _, rest = without_secrets(place).partition("://")
        parts = rest.partition("?")[0].partition(";")[0].split("/")
        return unquote("".join(parts[1:2])).replace(".", "_") or {"sc": "spark"}.get(scheme, scheme.partition("+")[0])
    from headwater.sources.files.lake_folders import lake_meant_by
    from headwater.sources.files.paths import path_at

    if lake := lake_meant_by(path := path_at(place)):
        path = lake.folder
    while is_glob(path):
        path = path.parent
    stem = path.name if path.is_dir() else path.name.lstrip(".").partition(".")[0]
    return stem.replace(".", "_") or "source"


def check_exists(path: "AnyPath", globs: bool = False) -> None:
    """With `globs`, a glob must also match something, and a path must not be a piece of a lake table."""
    if globs:
        from headwater.sources.files.discovery import discover
        from headwater.sources.files.lake_folders import lake_meant_by

        if not lake_meant_by(path) and is_glob(path) and not next(discover(path), None):
            raise SourceError(f"{path} matches no files", "check the pattern")
    if not path.exists() and not is_glob(path):
        beside = (
            [each.name for each in path.parent.iterdir()] if isinstance(path, Path) and path.parent.is_dir() else []
        )
        hint = nearest(path.name, beside, "file")
        raise SourceError(f"{path} does not exist", hint if hint.startswith("did") else "check the path")


def check_bucket(url: str) -> None:
    from headwater.sources.files.paths import path_at

    check_exists(path_at(url), globs=True)


def open_source(
    name: str,
    place: Path | str,
    encoding: str = "utf-8",
    entry_point: str | None = None,
    cache_folder: Path | None = None,
    *,
    header: bool | None = None,
    keep_names: bool = False,
) -> Source:
    """For a path or an S3 URL. The options are those of `Files`."""
    if isinstance(place, Path) and (database := _database(name, place)):
        return database
    from headwater.sources.files import Files
    from headwater.sources.files.name_settings import Naming

    return Files(name, place, encoding, entry_point, cache_folder, Naming(header, keep_names))


def _database(name: str, path: Path) -> Source | None:
    try:
        check_exists(path)
        head = _head(path) if path.is_file() else b""
    except OSError as error:
        raise SourceError(f"{path} cannot be read: {error.strerror}", "check its permissions") from None
    if head.startswith(b"SQLite format 3\0"):
        from headwater.sources.sqlite_file import SQLiteFile

        return SQLiteFile(name, path.resolve())
    if head[8:12] == b"DUCK":
        from headwater.sources.duckdb_file import DuckDBFile

        return DuckDBFile(name, path.resolve())
    if path.is_file() and path.suffix.lower() in _DATABASE_SUFFIXES:
        state = "is corrupt, or not a SQLite or DuckDB database" if head else "is empty"
        raise SourceError(f"{path} {state}", "check that it was copied whole, and is not encrypted")
    return None


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(16)
