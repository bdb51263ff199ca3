"""Counts the keys of one table that another lacks, wherever the two are."""

import re
from collections import Counter

from headwater.model.errors import SourceError
from headwater.sources.base import Relation, Row

MAX_MOVED_KEYS = 2_000_000
# As text, since two sources need not agree on a key's type. A float that is whole loses its zeros.
_WHOLE = "^-?[0-9]+[.]0+$"
KEY = f"CASE WHEN MATCHES(AS_TEXT(:raw), '{_WHOLE}') THEN WITHOUT(EXACT_TEXT(:raw), '[.]0+$') ELSE EXACT_TEXT(:raw) END"


def as_key(text: str) -> str:
    return text.partition(".")[0] if re.match(_WHOLE, text) else text


def unmatched(child: Relation, rows: str, parent: Relation, keys: str) -> list[tuple[int | None, int]]:
    """By bucket. `rows` is the child's query for (b, k), and `keys` the parent's for each k."""
    if child.server is not parent.server:  # nothing can be written to a server, so the keys meet in memory
        known, counts = {key for (key,) in _moved(parent, keys)}, Counter[int | None]()
        for bucket, key, count in _moved(child, f"SELECT b, k, COUNT(*) AS n FROM ({rows}) AS r GROUP BY b, k"):
            counts[bucket] += count * (key not in known)
        return list(counts.items())
    if not child.server:
        child.import_rows("parent_keys", parent.export_rows(keys))
        keys = "SELECT k FROM parent_keys"
    joined = f"({rows}) AS mine LEFT JOIN ({keys}) AS theirs ON mine.k = theirs.k"
    return child.query(f"SELECT b, COUNT(*) FROM {joined} WHERE theirs.k IS NULL GROUP BY b")


def _moved(relation: Relation, sql: str) -> list[Row]:
    if len(found := relation.query(f"{sql} LIMIT {MAX_MOVED_KEYS + 1}")) > MAX_MOVED_KEYS:
        raise SourceError(
            f"more than {MAX_MOVED_KEYS:,} keys would have to leave their source", "name a table of the same source"
        )
    return found
