"""Which table feeds which, as an index that the database can walk without reading the lineage itself."""

from collections.abc import Collection, Iterable
from hashlib import blake2b

from sqlalchemy import ColumnElement, Connection, delete, insert, select

from headwater.store.columns import among
from headwater.store.schema import lineage_links as links


def key_of(name: str) -> int:
    """Names from lineage can be of any length and hold any character, so they are indexed by a hash."""
    return int.from_bytes(blake2b(name.encode(errors="surrogatepass"), digest_size=8).digest(), signed=True)


def named(key: ColumnElement[int], names: Iterable[str]) -> ColumnElement[bool]:
    return among(key, map(key_of, names))


def related(
    key: ColumnElement[int], names: Collection[str], upstream: bool = False, downstream: bool = False
) -> ColumnElement[bool]:
    """Whether it is one of these tables, or is any number of steps from one in a direction that is asked for."""
    found = named(key, names)
    for near, far in [("target", "source")] * upstream + [("source", "target")] * downstream:
        walk = select(links.c[far].label("key")).where(named(links.c[near], names)).correlate(None).cte(recursive=True)
        walk = walk.union(select(links.c[far]).join(walk, links.c[near] == walk.c.key).correlate(None))
        found |= key.in_(select(walk.c.key))
    return found


def children(key: ColumnElement[int], names: Iterable[str]) -> ColumnElement[bool]:
    return key.in_(select(links.c.target).where(named(links.c.source, names)))


def replace(
    connection: Connection, old: ColumnElement[bool], pairs: Iterable[tuple[str, str]], job_id: int | None = None
) -> None:
    connection.execute(delete(links).where(links.c.job_id == job_id, old))
    if rows := [{"source": key_of(source), "target": key_of(target), "job_id": job_id} for source, target in pairs]:
        connection.execute(insert(links), rows)
