"""Finding and reading the files that lineage comes from."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from headwater.model.lineage import Problem

MAX_JSON_BYTES = 500_000_000  # the manifests of the largest dbt projects are a few hundred megabytes


class Unreadable(Exception):
    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.message, self.line = message, line

    def problem(self, origin: str) -> Problem:
        return Problem(origin, self.line, self.message, is_unread=True)


def find(paths: Iterable[Path], base: Path, suffixes: tuple[str, ...]) -> dict[str, Path]:
    """Each file once, by the name to show for it. What is missing or cannot be listed is kept, to be reported."""
    found: dict[str, Path] = {}
    for path in (base / path for path in paths):
        for file in sorted(_below(path, suffixes)) if os.path.isdir(path) else [path]:  # noqa: PTH112
            found.setdefault(os.path.realpath(file), file)
    return {shown(file, base): file for file in found.values()}


def shown(path: Path, base: Path) -> str:
    return (path.relative_to(base) if path.is_relative_to(base) else path).as_posix()


def _below(folder: Path, suffixes: tuple[str, ...]) -> Iterator[Path]:
    denied: list[OSError] = []
    for parent, folders, names in os.walk(folder, onerror=denied.append):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from (Path(parent, name) for name in names if name.lower().endswith(suffixes) and name[0] != ".")
    yield from (Path(error.filename) for error in denied)


def read_text(path: Path, limit: int) -> str:
    try:
        if not path.is_file():
            raise Unreadable("cannot be opened" if path.exists() else "does not exist")
        if path.stat().st_size > limit:
            raise Unreadable(f"is larger than {limit // 1_000_000} MB, and was not read")
        # A stray byte, most often in a comment, must not cost the whole file.
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise Unreadable(f"cannot be read: {error.strerror}") from None
    if "\0" in text:
        raise Unreadable("is not UTF-8 text; save it as UTF-8")
    return text


def parse_json(text: str) -> Any:
    try:
        document = json.loads(text)
        if re.search(r"\\u[dD][89a-fA-F]", text):
            json.dumps(document, ensure_ascii=False).encode()
        return document
    except UnicodeEncodeError:
        raise Unreadable("has a \\u escape that is half a character") from None
    except json.JSONDecodeError as error:
        raise Unreadable(f"is not valid JSON: {error.msg}", error.lineno) from None
    except (RecursionError, ValueError):
        raise Unreadable("is nested too deeply, or holds too long a number") from None


def read_json(path: Path) -> Any:
    return parse_json(read_text(path, MAX_JSON_BYTES))
