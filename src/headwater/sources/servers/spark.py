"""Spark 4, through Spark Connect or a session of the user's own, whose settings are left as they are."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import replace
from itertools import islice
from threading import Timer, get_ident
from typing import Any
from uuid import uuid4

from pyspark.errors import AnalysisException, PySparkException

from headwater.model.errors import QueryError, SourceError
from headwater.model.tables import MAX_DEPTH, MAX_FIELDS, Column, LogicalType, TableRef
from headwater.sources.base import Relation, Row
from headwater.sources.dialect import Dialect
from headwater.sources.functions import GRID
from headwater.sources.servers.limits import EngineLimits
from headwater.sources.servers.relation import Entry, ServerRelation
from headwater.sources.servers.server import ErrorKind, Server

_EPOCH = "TIMESTAMP_NTZ '1970-01-01 00:00:00'"
_FILES = "files"  # the schema that folders of files are in
_FORMATS = ("csv", "json", "orc", "avro", "delta", "parquet")


def _seconds(timestamp: str) -> str:
    return f"CAST(CAST(CAST({timestamp} AS TIMESTAMP_NTZ) - {_EPOCH} AS DECIMAL(20, 6)) AS DOUBLE)"


def _from_seconds(seconds: str) -> str:
    return f"({_EPOCH} + make_dt_interval(CAST(FLOOR({seconds} / 86400) AS INT), 0, 0, pmod({seconds}, 86400)))"


def _json_field(dialect: Dialect, document: str, keys: Sequence[str]) -> str:
    path = "".join(f"['{key}']" for key in keys)
    return f"get_json_object({document}, {dialect.literal(f'${path}')})"


SPARK = Dialect(
    "spark",
    {
        "AS_TEXT": "CAST({0} AS STRING)",
        "AS_NUMBER": "CAST({0} AS DOUBLE)",
        "PARSE_NUMBER": "TRY_CAST({0} AS DOUBLE)",
        "AS_TIMESTAMP": "TRY_CAST(translate({0}, '/', '-') AS TIMESTAMP_NTZ)",
        "YEAR_MONTH_DAY": "regexp_replace({0}, {1}, '${2}-${3}-${4}')",
        "SECONDS": _seconds("{0}"),
        "INSTANT_SECONDS": "(unix_micros({0}) / 1e6)",
        "FROM_SECONDS": _from_seconds("{0}"),
        "WALL_SECONDS": lambda d, x, zone: _seconds(f"convert_timezone('UTC', {d.literal(zone)}, {_from_seconds(x)})"),
        "MONTH_NUMBER": "CAST(months_between(trunc(date_from_unix_date(CAST({0} AS INT)), 'MM'), DATE '1970-01-01')"
        " AS BIGINT)",
        "MATCHES": "({0} RLIKE {1})",
        "END_OF_TEXT": r"\z",  # $ also matches before a last line break
        "WITHOUT": "regexp_replace({0}, {1}, '')",
        "DIGEST": "(xxhash64({0}) & 9223372036854775807)",
        # Its hash passes over nulls, so (1, NULL) would equal (NULL, 1).
        "ROW_DIGEST": lambda d, columns: d.call("DIGEST", ", ".join(f"{x}, {x} IS NULL" for x in columns)),
        "SHARED_DIGEST": "CAST(conv(left(md5({0}), 15), 16, 10) AS BIGINT)",
        "WIDE_SUM": "SUM(CAST({0} AS DECIMAL(38, 0)))",
        "SORTED": f"percentile({{0}}, array{GRID})",
        "ON_GRID": "try_element_at({0}, {1})",
        "JSON_FIELD": _json_field,
        "STACKED": lambda _, item, values: (
            f"(SELECT b, posexplode(array({', '.join(values)})) AS (place, v) FROM {item} AS r)"
        ),
        "TIMESTAMP_LITERAL": "TIMESTAMP_NTZ '{0}'",
        "INSTANT_LITERAL": "TIMESTAMP '{0}Z'",
    },
    max_columns=600,  # its planner slows down faster than a query grows
)
_KINDS = {
    **dict.fromkeys(("byte", "short", "integer", "long"), LogicalType.INTEGER),
    **dict.fromkeys(("float", "double", "decimal"), LogicalType.FLOAT),
    **dict.fromkeys(("string", "char", "varchar"), LogicalType.TEXT),
    **dict.fromkeys(("variant", "map"), LogicalType.JSON),
    "boolean": LogicalType.BOOLEAN,
    "date": LogicalType.DATE,
    "timestamp_ntz": LogicalType.TIMESTAMP,
    "timestamp": LogicalType.INSTANT,
}
_READ = {
    LogicalType.JSON: "to_json({0})",
    LogicalType.OTHER: "md5(CAST({0} AS STRING))",
    LogicalType.TEXT: "CAST({0} AS STRING COLLATE UTF8_BINARY)",
}


class Spark(Server):
    dialect = SPARK
    errors: tuple[type[Exception], ...] = (PySparkException, UnicodeError)

    def __init__(self, name: str, url: str, limits: EngineLimits, session: Any = None) -> None:
        super().__init__(name, url, limits)
        self._session, self._is_ours, self._views = session, session is None, list[str]()
        self._tag, self._tags = f"headwater-{uuid4().hex}", set[str]()
        if "py4j" in sys.modules:  # a classic session lets the JVM's own errors through
            self.errors = (*self.errors, sys.modules["py4j"].protocol.Py4JError)

    def connect(self) -> Any:
        """One session serves every thread, and outlasts their connections."""
        if self._session is None:
            from pyspark.sql.connect.client.retries import DefaultPolicy
            from pyspark.sql.connect.session import SparkSession

            session = SparkSession(self._url)  # the builder would make it the process's default
            session.client.set_retry_policies([DefaultPolicy(max_retries=4)])  # its own patience is ten minutes
            session.conf.set("spark.sql.session.timeZone", "UTC")
            self._session = session
        return nullcontext()

    def execute(self, connection: Any, sql: str) -> list[Row]:
        self._session.addTag(tag := f"{self._tag}-{get_ident()}")
        self._tags.add(tag)
        (timer := Timer(self.limits.timeout.total_seconds(), self._session.interruptTag, [tag])).start()
        try:  # Spark would fill in ${env:NAME} from its own environment
            return list(map(tuple, self._session.sql(sql.replace("${", "\\u0024{")).collect()))
        finally:
            timer.cancel()
            self._session.removeTag(tag)

    def catalogue(self) -> dict[TableRef, Entry]:
        """Of the session's current catalogue; or only the folders of files, where some are named."""
        entries = {
            TableRef(self.name, _FILES, name): Entry(path, ordered_by=None) for name, path in self.limits.files.items()
        }
        for schema in (name.strip("`") for (name,) in ([] if entries else self.query("SHOW SCHEMAS"))):
            quoted, views = SPARK.identifier(schema), set()
            with suppress(QueryError):  # not every catalogue has views
                views = {row[1] for row in self.query(f"SHOW VIEWS IN {quoted}")}
            for _, name, _ in (row for row in self.query(f"SHOW TABLES IN {quoted}") if not row[2]):
                entry = Entry(f"{quoted}.{SPARK.identifier(name)}", is_view=name in views, ordered_by=None)
                with suppress(SourceError):
                    entry.definition = self.query(f"SHOW CREATE TABLE {entry.item}")[0][0] if entry.is_view else None
                entries[TableRef(self.name, schema, name)] = entry
        return entries

    def described(self, table: TableRef, entry: Entry) -> Entry:
        self._connected()
        try:
            if not self.limits.files:
                return self.entry_of(self._session.table(entry.item), entry.item, entry)
            kind, _, path = entry.item.partition(":")  # `csv:/data/orders`, or a path of Parquet files
            kind, path = (kind, path) if kind in _FORMATS else ("parquet", entry.item)
            frame = self._session.read.load(path, kind, header=True, inferSchema=True, mergeSchema=True)
            return self.entry_of(frame, None, replace(entry, item=f"{kind}.{SPARK.identifier(path)}"))
        except PySparkException as error:
            raise SourceError(self._redacted(str(error)), "check that Spark itself reads it") from None

    def entry_of(self, frame: Any, item: str | None, entry: Entry) -> Entry:
        """What has no name in SQL gets one, which only this session sees."""
        if not item:
            frame.createTempView(item := f"headwater_{uuid4().hex}")
            self._views.append(item)
        fields = ((field.name, SPARK.identifier(field.name), field.dataType) for field in frame.schema.fields)
        leaves = [leaf for field in fields for leaf in islice(_leaves(*field, MAX_DEPTH), MAX_FIELDS)]
        columns = (
            Column(name, its.simpleString(), _KINDS.get(its.typeName(), LogicalType.OTHER)) for name, _, its in leaves
        )
        read = {column: _READ.get(column.logical_type, "{0}") for column in columns}
        return replace(entry, item=item, columns=read, bare={name: sql for name, sql, _ in leaves}, shown=entry.item)

    def change_signal(self, table: TableRef) -> None:
        """Spark keeps no record of change that holds for every format."""

    def sampled(self, entry: Entry, share: float) -> str:
        return f"{entry.item} TABLESAMPLE ({100 * share:.12f} PERCENT) REPEATABLE (0)"

    def identity(self) -> str | None:
        return f"sc://{self.url.netloc}" if self._is_ours else None

    def cancel(self, connection: Any) -> None:
        for tag in list(self._tags):
            self._session.interruptTag(tag)

    def close(self) -> None:
        super().close()
        with suppress(PySparkException):
            while self._views:
                self._session.catalog.dropTempView(self._views.pop())
            if self._is_ours and self._session:
                self._session, ours = None, self._session
                ours.stop()

    def trouble(self, error: Exception) -> tuple[ErrorKind, str]:
        condition = getattr(error, "getCondition", str)() or "".join(re.findall(r"\[([A-Z_.]+)\]", str(error))[:1])
        if isinstance(error, AnalysisException) and "PERMISSION" not in condition:
            return ErrorKind.QUERY, str(error)
        marks = {
            "CANCEL": ErrorKind.SLOW,
            "UNAVAILABLE": ErrorKind.LOST,
            "RETRIES": ErrorKind.LOST,
            "PERMISSION": ErrorKind.DENIED,
        }
        said = condition or str(error)
        kind = next((its for mark, its in marks.items() if mark in said), ErrorKind.VALUE)
        return kind, condition or type(error).__name__


@contextmanager
def open_frame(frame: Any, table: TableRef) -> Iterator[Relation]:
    with closing(Spark(table.source, "", EngineLimits(), frame.sparkSession)) as spark:
        yield ServerRelation(spark, table, spark.entry_of(frame, None, Entry(table.name, ordered_by=None)), None, False)


def _leaves(name: str, sql: str, type_: Any, depth: int) -> Iterator[tuple[str, str, Any]]:
    if type_.typeName() != "struct" or not depth or not type_.fields:
        yield name, sql, type_
        return
    for field in type_.fields:
        yield from _leaves(f"{name}.{field.name}", f"{sql}.{SPARK.identifier(field.name)}", field.dataType, depth - 1)
