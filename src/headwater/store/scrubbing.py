"""Takes out the passwords that an earlier release stored, in errors and in the URLs that it remembered."""

from collections.abc import Callable, Iterator
from typing import Any

from sqlalchemy import Column, Connection, Text, Update, or_, select, type_coerce, update

from headwater.model.credentials import redacted
from headwater.sources.urls import URL, without_secrets
from headwater.store.schema import scans, sources, tables, transitions

# Each column, the marks of a value that is worth reading, and how it is cleaned.
_PLACES: tuple[tuple[Column[Any], tuple[str, ...], Callable[[Any], Any]], ...] = (
    (sources.c.location, ("=",), lambda location: without_secrets(location) if URL.match(location) else location),
    (tables.c.error, ("=", "@"), redacted),
    (scans.c.scan, ("=", "@"), lambda scan: scan | {"errors": [redacted(error) for error in scan["errors"]]}),
    (transitions.c.transition, ("could not be measured",), lambda each: each | {"cause": redacted(each["cause"])}),
)


def needed(connection: Connection) -> Iterator[Update]:
    for column, marks, cleaned in _PLACES:
        (key,) = column.table.primary_key
        is_marked = or_(*(type_coerce(column, Text).contains(mark) for mark in marks))
        for id_, stored in connection.execute(select(key, column).where(column.is_not(None), is_marked)).all():
            if (safe := cleaned(stored)) != stored:
                yield update(column.table).where(key == id_).values({column: safe})
