"""What is asked of a path in one way on a disk, and in another in S3."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path

from headwater.sources.embedded import file_signal
from headwater.sources.files.s3 import Denied, S3Path

AnyPath = Path | S3Path


def path_at(place: Path | str) -> AnyPath:
    """An s3:// URL is looked at anew."""
    return S3Path.of(place) if isinstance(place, str) else place


def is_folder(path: AnyPath) -> bool:
    """False where it may not be looked at, as above the prefix that a role is confined to."""
    if isinstance(path, Path):
        return os.path.isdir(path)  # noqa: PTH112
    try:
        return path.is_dir()
    except Denied:
        return False


def has_folder(folder: AnyPath, name: str) -> bool:
    """For the names that mark a table format, which nearly all folders lack."""
    path = folder / name
    return (isinstance(path, Path) or path.bucket.may_be_folder(path.parts)) and is_folder(path)


def is_file(path: AnyPath) -> bool:
    return os.path.isfile(path) if isinstance(path, Path) else path.is_file()  # noqa: PTH113


def holds(folder: AnyPath, name: str) -> bool:
    return os.path.lexists(f"{folder}/{name}") if isinstance(folder, Path) else (folder / name).exists()


def matching(root: AnyPath, pattern: Sequence[str]) -> list[AnyPath]:
    if isinstance(root, S3Path):
        return [*sorted(set(root.matching(pattern)))]
    found = glob.glob("/".join(pattern) or ".", root_dir=root, recursive=True)  # noqa: PTH207
    return [*sorted(root / match for match in found)]


def size_of(path: AnyPath) -> int:
    if isinstance(path, Path):
        return path.stat().st_size if path.exists() else 0
    return found.size if (found := path.bucket.object(path.parts)) else 0


def signal_of(path: AnyPath) -> str:
    return file_signal(path) if isinstance(path, Path) else str(path.bucket.object(path.parts))
