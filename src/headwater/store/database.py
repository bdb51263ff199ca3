"""What any store has: transactions, a format that is kept up to date, and leases for scans."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from json import JSONDecodeError
from pathlib import Path

from sqlalchemy import Connection, Engine, inspect, text
from sqlalchemy.exc import DBAPIError

from headwater.model.errors import StoreError
from headwater.store import histories, lineage
from headwater.store.codec import UndecodableError
from headwater.store.memo import memo
from headwater.store.schema import REVISION, metadata

MIGRATIONS = Path(__file__).parent / "migrations"
START_AGAIN = "restore it, or move it away and scan again"


class Leases:
    """Which scan has which table. Where they are not kept, two may do the same work, and the second save is dropped."""

    def take(self, table: str) -> bool:
        return True

    def release(self, table: str) -> None:
        pass


class Store(ABC):
    is_saved, is_shared = True, False
    _BEGIN_READING: str
    _BEGIN_WRITING: str

    def __init__(self, engine: Engine, name: str) -> None:
        self._engine, self.name = engine, name

    def reading(self) -> AbstractContextManager[Connection]:
        return self._transaction(self._BEGIN_READING)

    def writing(self) -> AbstractContextManager[Connection]:
        """One writer at a time, from the start, so that what it has read still holds when it writes."""
        return self._transaction(self._BEGIN_WRITING)

    @abstractmethod
    def scanning(self) -> AbstractContextManager[Leases]:
        """Says that a scan is under way, until the block ends or the process dies."""

    @property
    @abstractmethod
    def is_being_scanned(self) -> bool: ...

    @abstractmethod
    def _explained(self, error: BaseException | None) -> tuple[str, str]:
        """A driver's error as a reason and a hint."""

    def revision(self) -> str | None:
        with self.reading() as connection:
            return self._known_revision(connection)

    def migrate(self) -> None:
        with self.writing() as connection:
            memo(connection).clear()
            if (found := self._known_revision(connection)) is None:
                # The same as running every migration, without the time that Alembic takes to load.
                metadata.create_all(connection)
                connection.execute(text("CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY)"))
                connection.execute(text("INSERT INTO alembic_version VALUES (:revision)"), {"revision": REVISION})
            elif found < REVISION:
                upgrade(connection)
                histories.rebuild_derived(connection)
                lineage.rebuild_parts(connection)

    def _known_revision(self, connection: Connection) -> str | None:
        if not inspect(connection).has_table("alembic_version"):
            return None
        found: str | None = connection.scalar(text("SELECT version_num FROM alembic_version")) or None
        if found and found > REVISION:
            raise StoreError(f"{self.name} was written by a newer Headwater", "upgrade Headwater to use this project")
        if found and found != REVISION and not any((MIGRATIONS / "versions").glob(f"{found}_*")):
            raise self._unusable("its format is unknown", START_AGAIN)
        return found

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                connection.exec_driver_sql(begin)
                yield connection
        except BaseException as error:
            if begin == self._BEGIN_WRITING:
                memo(self._engine).clear()  # it may hold what was rolled back
            if isinstance(error, DBAPIError):
                raise self._unusable(*self._explained(error.orig)) from None
            if isinstance(error, JSONDecodeError | UndecodableError):
                raise self._unusable("a record in it is damaged", START_AGAIN) from error
            raise

    def _unusable(self, reason: str, hint: str) -> StoreError:
        return StoreError(f"the project's state in {self.name} cannot be used: {reason}", hint)


def upgrade(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")
