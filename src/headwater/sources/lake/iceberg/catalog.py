"""The tables of any catalogue that pyiceberg supports."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager
from datetime import datetime, timedelta
from functools import cached_property, partial
from threading import Thread
from typing import Any, TypeVar

from pyiceberg.catalog import Catalog as Client
from pyiceberg.catalog import load_catalog
from pyiceberg.exceptions import ForbiddenError, NoSuchNamespaceError
from pyiceberg.io import PY_IO_IMPL
from pyiceberg.table import Table as Loaded

from headwater.model.errors import SourceError
from headwater.model.tables import TableRef
from headwater.sources.base import Relation, Source
from headwater.sources.lake.iceberg.storage import Storage
from headwater.sources.lake.iceberg.table import Iceberg
from headwater.sources.lake.relation import format_errors, opened, source_error

_MAX_DEPTH = 8  # of namespaces
_LOGIN_TIMEOUT = timedelta(seconds=30)
_MAX_TIMEOUTS = 2  # in a row. The first may be one table's fault
_T = TypeVar("_T")


class CatalogTimeoutError(SourceError):
    """The request may still be carried out."""


class Catalog(Source):
    def __init__(self, name: str, url: str, properties: Mapping[str, str], timeout: timedelta) -> None:
        """Properties that are not given come from pyiceberg's own file and environment variables."""
        self._name, self._url, self._properties = name, url, properties
        self._identifiers: dict[TableRef, tuple[str, ...]] = {}
        self._unlisted: dict[str, SourceError] = {}  # by schema, or by the "schema/" that begins nested ones
        self._listing_errors: dict[str, SourceError] = {}
        self._timeout, self._timeouts = timeout, 0

    @cached_property
    def _client(self) -> Client:
        name = self._url.partition("://")[2].strip("/")
        properties = {"init_catalog_tables": "false", **self._properties}
        client = self.request(partial(load_catalog, name, **properties), _LOGIN_TIMEOUT)
        hands_out = type(client).__name__ == "RestCatalog"  # credentials, mixed with the table's properties

        def storage(properties: Mapping[str, Any] = {}, location: str | None = None) -> Storage:
            """pyiceberg would import whatever class the table's own properties name."""
            return Storage(dict(properties) if hands_out else client.properties)

        client._load_file_io = storage  # type: ignore[method-assign]
        return client

    def request(self, call: Callable[[], _T], timeout: timedelta = timedelta.max) -> _T:
        """pyiceberg sets no time limit and takes none, so the call is made in a thread that can be left behind."""
        answer, seconds = Future[_T](), min(timeout, self._timeout).total_seconds()
        hint = "check the catalogue's address and its log, or raise the source's timeout"
        if self._timeouts >= _MAX_TIMEOUTS:
            raise SourceError(f"{self._url} has stopped answering", hint)

        def run() -> None:
            try:
                answer.set_result(call())
            except BaseException as error:
                answer.set_exception(error)

        Thread(target=run, daemon=True).start()
        self._timeouts = 0 if wait([answer], seconds).done else self._timeouts + 1
        if self._timeouts:
            raise CatalogTimeoutError(f"{self._url} did not answer within {seconds:g}s", hint)
        return answer.result()

    def tables(self) -> list[TableRef]:
        self._identifiers, self._unlisted, self._listing_errors = {}, {}, {}
        with format_errors(self._url):
            namespaces = self.request(partial(self._client.list_namespaces, ()))
        for namespace in namespaces:
            self._list(namespace)
        if self._unlisted and not self._identifiers:
            raise next(iter(self._unlisted.values()))
        return sorted(self._identifiers)

    def _list(self, namespace: tuple[str, ...]) -> None:
        for its in self._listed(self._client.list_tables, namespace, _schema(namespace)):
            self._identifiers[TableRef(self._name, _schema(its[:-1]), its[-1])] = its
        if len(namespace) < _MAX_DEPTH:
            for child in self._listed(self._client.list_namespaces, namespace, f"{_schema(namespace)}/"):
                if len(child) > len(namespace):
                    self._list(child)

    def _listed(
        self, method: Callable[[tuple[str, ...]], list[tuple[str, ...]]], namespace: tuple[str, ...], hides: str
    ) -> list[tuple[str, ...]]:
        """A catalogue is often shared, so to be denied a namespace is an error only of the tables known to be there."""
        try:
            return self.request(partial(method, namespace))
        except NoSuchNamespaceError:  # it has just been dropped
            pass
        except Exception as error:
            failure = self._unlisted[hides] = source_error(error, f"the namespace {'.'.join(namespace)}", "listed")
            if not isinstance(error, ForbiddenError):
                self._listing_errors.setdefault(_schema(namespace), failure)
        return []

    def listing_errors(self) -> list[SourceError]:
        return list(self._listing_errors.values())

    def may_hide(self, table: TableRef) -> bool:
        return bool(self._why_unlisted(table))

    def _why_unlisted(self, table: TableRef) -> SourceError | None:
        parents = (why for its, why in self._unlisted.items() if its.endswith("/") and table.schema.startswith(its))
        return self._unlisted.get(table.schema) or next(parents, None)

    def open(self, table: TableRef) -> AbstractContextManager[Relation]:
        return opened(lambda: state_of(self.load(table), self.as_of), self._url)

    def load(self, table: TableRef) -> Loaded:
        """With the storage settings of the catalogue and those that it hands out, but none of the table's own."""
        if table not in (self._identifiers or self.tables()):
            raise self._why_unlisted(table) or SourceError(f"{self._url} holds no table {table.name}")
        with format_errors(self._url):
            loaded = self.request(partial(self._client.load_table, self._identifiers[table]))
        own = loaded.metadata.properties
        handed = {key: value for key, value in loaded.io.properties.items() if own.get(key) != value}
        signing = {"auth.manager": manager} if (manager := getattr(self._client, "_auth_manager", None)) else {}
        properties = {**self._client.properties, **loaded.config, **handed, **signing}
        loaded.io = Storage({key: value for key, value in properties.items() if key != PY_IO_IMPL})
        return loaded


def _schema(namespace: tuple[str, ...]) -> str:
    return "/".join(namespace).replace(".", "_")


def state_of(loaded: Loaded, as_of: datetime | None = None, snapshot: int | None = None) -> Iceberg:
    assert isinstance(loaded.io, Storage)
    return Iceberg(loaded.metadata, loaded.metadata_location, loaded.io, as_of, snapshot)
