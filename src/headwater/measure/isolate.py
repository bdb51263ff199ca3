"""Finds the columns that an engine fails on, so that the rest can still be measured."""

from collections.abc import Callable, Sequence

from headwater.model.errors import QueryError
from headwater.sources.base import Relation


def failing(relation: Relation, columns: Sequence[str]) -> dict[str, str]:
    """Each column that cannot be read, with the reason."""
    dialect = relation.dialect

    def read(some: Sequence[str]) -> None:
        if len(some) > dialect.max_columns:
            raise QueryError("too many columns")
        listed = ", ".join(dialect.render("MAX(DIGEST(:x))", x=dialect.identifier(name)) for name in some)
        relation.query(f"SELECT {listed} FROM {relation.rows(some)} AS r")

    return failing_at(read, columns)


def failing_at(work: Callable[[Sequence[str]], object], columns: Sequence[str]) -> dict[str, str]:
    """Halving finds a few among many in a few queries."""
    try:
        if columns:
            work(columns)
    except QueryError as error:
        if not (half := len(columns) // 2):
            return {columns[0]: error.message}
        return failing_at(work, columns[:half]) | failing_at(work, columns[half:])
    return {}
