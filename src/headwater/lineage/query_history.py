"""Lineage from a server's record of what it has run: who writes each table, and who reads it."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from headwater.lineage.batch import Script, read_batch
from headwater.lineage.cache import Cache
from headwater.lineage.catalog import Catalog
from headwater.model.lineage import Consumer, Lineage

ORIGIN, READER = "query", "database user"
_RESULT = "the result of a query"
# Literals may be values of the data, and `interval $1` is no SQL. A cached read must not load sqlglot for this.
_LITERAL = re.compile(r"'(?:[^']|'')*'|\$\d+")


def read_query_history(
    source: str, statements: Iterable[tuple[str, str, str]], dialect: str | None, catalog: Catalog, cache: Cache
) -> Lineage:
    """Each is an id, a user and its SQL. One that cannot be read, or touches no table of ours, is passed over."""
    users = {f"{source}.query {id_} by {user}": (user, _LITERAL.sub("'1'", sql)) for id_, user, sql in statements}
    near = ((source, "public"),)
    scripts = [Script(name, ORIGIN, sql, dialect, _RESULT, near) for name, (_, sql) in sorted(users.items())]
    written, read = [], defaultdict[str, set[str]](set)
    for found, job in ((each, job) for each in read_batch(scripts, catalog, cache) for job in each.jobs):
        user = users[job.name][0]
        if job.outputs == (_RESULT,):
            read[user].update(catalog.tables.keys() & job.inputs)
        elif found.edges and not catalog.tables.keys().isdisjoint(job.outputs):
            written.append(Lineage(found.edges, (replace(job, owners=(user,), definition="", digest=""),)))
    readers = (Consumer(user, READER, inputs=tuple(sorted(tables))) for user, tables in sorted(read.items()) if tables)
    return Lineage(consumers=tuple(readers)).merge(*written)
