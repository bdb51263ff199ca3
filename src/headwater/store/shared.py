"""A team's store, in PostgreSQL. Scanners share out its tables through leases."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from threading import Event, Thread
from uuid import uuid4

from sqlalchemy import Engine, Executable, create_engine, delete, func, select, update
from sqlalchemy.dialects.postgresql import insert

from headwater.model.errors import ConfigError, StoreError, require
from headwater.sources.urls import check_server_url, escaped, secrets_in, without_secrets
from headwater.store.database import Leases, Store
from headwater.store.schema import REVISION, leases

SCHEMA = "headwater"
LEASE_SECONDS = 30  # after which a killed scanner's table is taken over
_NOW = func.date_part("epoch", func.clock_timestamp())  # the database's clock is the one that all scanners share
_SCANNING = "scan "
# Settings last one transaction, since a pooler such as PgBouncer may then hand the connection to another client.
# A writer whose machine has vanished must not hold the others up for ever.
_SETTINGS = f"SET LOCAL search_path = {SCHEMA}; SET LOCAL idle_in_transaction_session_timeout = '15min'"


class SharedStore(Store):
    is_shared = True
    _BEGIN_READING = f"SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY; {_SETTINGS}"
    _BEGIN_WRITING = f"{_SETTINGS}; SELECT pg_advisory_xact_lock(hashtext('headwater'))"

    def __init__(self, url: str) -> None:
        url = url.strip()
        if not url.lower().startswith(("postgresql://", "postgres://", "postgresql+psycopg://")):
            raise ConfigError("store must be a PostgreSQL URL", "write postgresql://user@host/database")
        check_server_url(url)
        require("postgres", "psycopg")
        self._url = f"postgresql://{escaped(url).partition('://')[2]}"
        super().__init__(_engine(self._url), without_secrets(self._url))

    def checked(self) -> "SharedStore":
        """A scanner that was upgraded first must not change the format under the others."""
        if (found := self.revision()) != REVISION:
            state = "is in an older format" if found else "has not been set up"
            raise StoreError(f"the store {self.name} {state}", "stop any scanners, and run `headwater migrate`")
        return self

    def migrate(self) -> None:
        with self.writing() as connection:
            if not connection.scalar(select(func.to_regnamespace(SCHEMA))):
                connection.exec_driver_sql(f"CREATE SCHEMA {SCHEMA}")
        super().migrate()

    @contextmanager
    def scanning(self) -> Iterator[Leases]:
        held, stopped = _Held(self), Event()

        def renew() -> None:
            while not stopped.wait(LEASE_SECONDS / 3):
                with suppress(StoreError):
                    self.run(update(leases).where(leases.c.holder == held.holder).values(until=_NOW + LEASE_SECONDS))

        self.run(delete(leases).where(leases.c.until < _NOW))
        held.take(f"{_SCANNING}{held.holder}")
        Thread(target=renew, daemon=True).start()
        try:
            yield held
        finally:
            stopped.set()
            with suppress(StoreError):
                self.run(delete(leases).where(leases.c.holder == held.holder))

    @property
    def is_being_scanned(self) -> bool:
        return self.run(
            select(leases.c.name).where(leases.c.name == _SCANNING + leases.c.holder, leases.c.until > _NOW)
        )

    def run(self, statement: Executable) -> bool:
        """For leases, which wait for no writer and need not outlast a crash. Whether it touched a row."""
        with self._transaction(f"{_SETTINGS}; SET LOCAL synchronous_commit = off") as connection:
            return bool(connection.execute(statement, execution_options={"preserve_rowcount": True}).rowcount)

    def _explained(self, error: BaseException | None) -> tuple[str, str]:
        reason = str(error).partition("\n")[0]
        for secret in secrets_in(self._url):
            reason = reason.replace(secret, "***")
        return reason, f"check the server, and that the user owns the schema {SCHEMA} or may create it"


class _Held(Leases):
    def __init__(self, store: SharedStore) -> None:
        self._store, self.holder = store, uuid4().hex

    def take(self, table: str) -> bool:
        ours = {"holder": self.holder, "until": _NOW + LEASE_SECONDS}
        taken = insert(leases).values(name=table, **ours)
        return self._store.run(
            taken.on_conflict_do_update(index_elements=["name"], set_=ours, where=leases.c.until < _NOW)
        )

    def release(self, table: str) -> None:
        self._store.run(delete(leases).where(leases.c.name == table, leases.c.holder == self.holder))


@lru_cache(maxsize=8)
def _engine(url: str) -> Engine:
    import psycopg

    def connect() -> "psycopg.Connection[tuple[object, ...]]":
        return psycopg.connect(
            url, connect_timeout=15, application_name="headwater store", client_encoding="utf8", prepare_threshold=None
        )

    options: dict[str, object] = {"memo": {}}
    return create_engine(
        "postgresql+psycopg://", creator=connect, pool_pre_ping=True, max_overflow=45, execution_options=options
    )
