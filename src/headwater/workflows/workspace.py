"""What every command begins with: a project's folder, clock, settings and store."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date, datetime
from pathlib import Path

from sqlalchemy import Connection

from headwater.config.settings import FILE_NAME, Settings
from headwater.model.errors import NotFoundError, UsageError
from headwater.model.names import resolve
from headwater.model.timeline import parse_moment
from headwater.store import histories, sources
from headwater.store.database import Store
from headwater.workflows import upkeep
from headwater.workflows.triage import alerts

Moment = str | date | datetime
Period = str | date | tuple[Moment, Moment]


@dataclass(frozen=True)
class GateRequest:
    table: str | None
    columns: Sequence[str]
    job: str | None
    inputs: Sequence[str]
    outputs: Sequence[str]
    period: Period | None


@dataclass
class Workspace:
    folder: Path
    clock: Callable[[], datetime]
    port: int | None = None  # while it is served, for the links in alerts

    def now(self) -> datetime:
        return parse_moment(self.clock(), "UTC")

    def settings(self) -> Settings:
        settings = Settings()
        if (path := self.folder / FILE_NAME).exists():
            from headwater.config.load import load

            settings = load(path)
        elif path.with_suffix(".yaml").exists():
            raise UsageError(f"headwater.yaml would be ignored in {self.folder}", f"rename it to {FILE_NAME}")
        return replace(settings, serve=replace(settings.serve, port=self.port)) if self.port else settings

    def store(self, create: bool = False) -> Store:
        store = upkeep.store_of(self.folder, settings := self.settings(), create)
        upkeep.settle(store, settings)
        return store

    def scanned_sources(self) -> dict[str, sources.Seen]:
        with self.store().reading() as connection:
            return sources.every(connection)

    @contextmanager
    def served_at(self, port: int) -> Iterator[None]:
        self.port = port
        try:
            yield
        finally:
            self.port = None

    @contextmanager
    def changing(self, create: bool = False) -> Iterator[Connection]:
        """A write that can open or close breakers and incidents, and so have news to send."""
        from headwater.workflows.gating.breaker import note_states

        with (store := self.store(create)).writing() as connection:
            yield connection
        note_states(store, settings := self.settings(), self.now())
        alerts.deliver(store, settings, self.now)


def table_named(connection: Connection, table: str) -> str:
    """The full name of the stored table that a user means."""
    if not (stored := histories.every(connection)):
        raise NotFoundError(f"unknown table {table}", "nothing has been scanned here yet: run `headwater scan SOURCE`")
    watched = (name for name, each in stored.items() if each.watched)
    return table if table in stored else resolve(table, watched, "table")
