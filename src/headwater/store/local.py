"""A project's own store, in SQLite."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from sqlalchemy import Engine, NullPool, StaticPool, create_engine
from sqlalchemy.util import LRUCache

from headwater.model.errors import StoreError
from headwater.store.database import START_AGAIN, Leases, Store
from headwater.store.schema import REVISION

FOLDER = ".headwater"
_LOCK_WAIT_SECONDS = 120
# Compiling its statements is a tenth of a small scan. Engines can share them only if they share a dialect.
_SQLITE, _COMPILED = create_engine("sqlite://"), LRUCache[object, object](500)


class LocalStore(Store):
    _BEGIN_READING, _BEGIN_WRITING = "BEGIN", "BEGIN IMMEDIATE"

    def __init__(self, path: Path | None = None) -> None:
        """With no path it lives in memory, for a scan that must save nothing."""
        super().__init__(_engine(path) if path else _engine.__wrapped__(None), str(path))
        self._path, self.is_saved = path, path is not None
        if self.revision() != REVISION:
            self.migrate()

    @classmethod
    def of(cls, project: Path, create: bool) -> "LocalStore":
        """Without `create`, a project that has no state is left without one, and looks empty."""
        path = project / FOLDER / "state.db"
        return cls(state_folder(project) / path.name) if create or os.path.exists(path) else cls()  # noqa: PTH110

    @contextmanager
    def scanning(self) -> Iterator[Leases]:
        """Holds a shared lock on an empty file, which the system lets go of if the scan is killed."""
        with closing(self._scan_lock(_LOCK_WAIT_SECONDS)) as lock:
            lock.executescript("BEGIN; SELECT count(*) FROM sqlite_master")
            yield Leases()

    @property
    def is_being_scanned(self) -> bool:
        with closing(self._scan_lock(0)) as lock:
            try:
                lock.execute("BEGIN EXCLUSIVE")
            except sqlite3.OperationalError:
                return True
        return False

    def _scan_lock(self, wait: float) -> sqlite3.Connection:
        try:
            path = self._path.with_name("scan.lock") if self._path else ":memory:"
            return sqlite3.connect(path, timeout=wait, isolation_level=None)
        except sqlite3.Error as error:
            raise self._unusable(*self._explained(error)) from None

    def _explained(self, error: BaseException | None) -> tuple[str, str]:
        is_damaged = type(error) is sqlite3.DatabaseError or str(error).startswith("no such")
        return str(error), START_AGAIN if is_damaged else "check disk space and permissions"


def state_folder(project: Path) -> Path:
    folder = project / FOLDER
    try:
        if not (folder / "state.db").exists():  # a full disk may have left the folder, but nothing in it
            folder.mkdir(mode=0o700, exist_ok=True)
            (folder / ".gitignore").write_text("*\n")
    except OSError as error:
        hint = "check disk space and permissions, or name another folder with --project"
        raise StoreError(f"{folder} cannot be written: {error.strerror}", hint) from None
    return folder


@lru_cache(maxsize=8)
def _engine(path: Path | None) -> Engine:
    """It holds no connection open. Keeping it keeps its memo."""

    def connect() -> Any:  # SQLAlchemy's type for it does not fit sqlite3's
        connection = sqlite3.connect(path or ":memory:", timeout=_LOCK_WAIT_SECONDS, isolation_level=None)
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA secure_delete = ON")  # purged values must not linger in free pages
        return connection

    pool, options = NullPool if path else StaticPool, {"memo": {}, "compiled_cache": _COMPILED}
    return Engine(pool(connect), _SQLITE.dialect, _SQLITE.url, execution_options=options)
