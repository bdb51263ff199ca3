"""Digests of what some work was last done from, so that it is done again only when that has changed."""

from collections.abc import Mapping
from hashlib import sha256
from uuid import uuid4

from sqlalchemy import Connection, delete, insert, select

from headwater.store.schema import stamps

COLUMNS = "columns"  # renewed when a table comes or goes, or its columns change
GRAPH = "graph"  # renewed when the stored lineage changes


def get(connection: Connection, name: str) -> str | None:
    found: str | None = connection.scalar(select(stamps.c.digest).where(stamps.c.name == name))
    return found


def renew(connection: Connection, name: str) -> None:
    save(connection, {name: uuid4()})


def are_current(connection: Connection, inputs: Mapping[str, object]) -> bool:
    return all(get(connection, name) == _digest(value) for name, value in inputs.items())


def save(connection: Connection, inputs: Mapping[str, object]) -> None:
    for name, value in inputs.items():
        connection.execute(delete(stamps).where(stamps.c.name == name))
        connection.execute(insert(stamps).values(name=name, digest=_digest(value)))


def _digest(value: object) -> str:
    return sha256(ascii(value).encode()).hexdigest()
