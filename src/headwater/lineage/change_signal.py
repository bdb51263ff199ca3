"""Tells whether the files that lineage comes from may have changed, without reading them."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from headwater.config.settings import LineageSettings, expand

_DBT_FILES = ("manifest.json", "catalog.json", "target/manifest.json", "target/catalog.json")


def change_signal(project: Path, settings: LineageSettings) -> list[tuple[object, ...]]:
    """It covers Headwater's own readers too, since a new release may find more in the same files."""

    def path(written: str) -> Path:
        return project / Path(expand(written)).expanduser()

    files = [file for each in (*settings.sql, *settings.openlineage) for file in _below(path(each))]
    for dbt in map(path, settings.dbt):
        files += map(str, (dbt, dbt.parent / "catalog.json", *(dbt / name for name in _DBT_FILES)))
    found: list[tuple[object, ...]] = []
    for file in sorted([*files, __file__]):
        with suppress(OSError, ValueError):
            status = os.stat(file)  # noqa: PTH116
            found.append((file, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return found


def _below(path: Path) -> Iterator[str]:
    """As text, since making a `Path` takes longer than asking for a file's status."""
    yield str(path)
    for parent, folders, names in os.walk(path):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from (f"{parent}/{name}" for name in (*folders, *names))
