"""Tells whether the files that lineage comes from may have changed, without reading them."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from headwater.config.settings import LineageSettings, expand

_DBT_FILES = ("manifest.json", "catalog.json", "target/manifest.json", "target/catalog.json")


def change_signal(project: Path, settings: LineageSettings) -> object:
    """It covers Headwater's own files too, since a new release may find more in the same scripts."""

    def path(written: str) -> Path:
        return project / Path(expand(written)).expanduser()

    files = sorted(file for each in (*settings.sql, *settings.openlineage) for file in _below(path(each)))
    return tuple(_statuses([*files, __file__])), tuple(dbt_signal(path(each)) for each in settings.dbt)


def dbt_signal(path: Path) -> object:
    """Of a file, or of the manifest and catalog that it or a folder stands for."""
    return tuple(_statuses(map(str, (path, path.parent / "catalog.json", *(path / name for name in _DBT_FILES)))))


def _statuses(files: Iterable[str]) -> Iterator[object]:
    for file in files:
        with suppress(OSError, ValueError):  # which the file's reader explains
            status = os.stat(file)  # noqa: PTH116
            yield file, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _below(path: Path) -> Iterator[str]:
    """As text, since making a `Path` takes longer than asking for a file's status."""
    yield str(path)
    for parent, folders, names in os.walk(path):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from (f"{parent}/{name}" for name in (*folders, *names))
