"""The SQL that the readers share. It is DuckDB's alone, and lists thousands of files, so it bypasses sqlglot."""

from collections.abc import Iterable

from headwater.sources.duckdb_dialect import DUCKDB
from headwater.sources.embedded import EmbeddedRelation

# Every reader adds these to a row: its file's number in the table, and its own number in that file.
FILE = "__headwater_file"
ROW = "__headwater_row"


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def item(values: Iterable[object], index: str) -> str:
    """The one of these SQL values at an index that starts from 0."""
    return f"[{', '.join(map(str, values))}][CAST({index} AS BIGINT) + 1]"


def named(sql: str, name: str) -> str:
    return f"{sql} AS {DUCKDB.identifier(name)}"


def sample_filter(relation: EmbeddedRelation, select: str, size: int) -> str:
    """A WHERE clause that keeps about `size` of a query's rows, the same ones each time."""
    ((count,),) = relation.query(f"SELECT count(*) FROM ({select})")
    return f"WHERE hash({ROW} + (CAST({FILE} AS BIGINT) << 40)) % {count} < {size}" if count > size else ""
