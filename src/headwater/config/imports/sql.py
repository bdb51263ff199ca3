"""Writes what a file says as DuckDB's SQL. Parsers are imported late, since most files need none."""

import re
from math import isfinite
from typing import TYPE_CHECKING, Any

from headwater.config.imports.findings import Unmappable
from headwater.model.bounds import Bound, bound_of
from headwater.model.sql_dialects import sqlglot_name

if TYPE_CHECKING:
    from sqlglot import exp


def quoted(*parts: str) -> str:
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts)


def text_of(value: Any) -> str:
    if not isinstance(value, str | int | float):
        raise Unmappable("a value is not text, a number or a boolean")
    return str(value).lower() if isinstance(value, bool) else str(value)


def literal(value: Any) -> str:
    return "'" + text_of(value).replace("'", "''") + "'"


def is_number(value: Any) -> bool:
    return bool(re.fullmatch(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?", str(value)))


def number_of(value: Any) -> float:
    if not (is_number(value) and isfinite(float(value))):
        raise Unmappable(f"{str(value)[:40]} is not a number")
    return float(value)


def exact(value: Any) -> Bound:
    return bound_of(numeral(value))


def numeral(value: Any) -> str:
    """As it was written, since a float would round a long integer."""
    number_of(value)
    return str(value)


def whole_pattern(pattern: str) -> str:
    """A contract's pattern is ECMAScript's and may match anywhere. A rule's is RE2's and must match the whole value."""
    import duckdb

    pattern = re.sub(r"\\u([0-9a-fA-F]{4})|\\.", lambda m: rf"\x{{{m[1]}}}" if m[1] else m[0], pattern)
    try:
        with duckdb.cursor() as cursor:
            cursor.execute(f"SELECT regexp_full_match('', {literal(pattern)})")
    except duckdb.Error:
        raise Unmappable("the pattern is not valid in RE2, which has no lookaround or backreferences") from None
    return pattern if re.fullmatch(r"\^[^|]*(?<!\\)\$", pattern) else rf"[\s\S]*({pattern})[\s\S]*"


def condition(sql: str, engine: str) -> str:
    """An expression over one row, written for `engine`."""
    from sqlglot import exp

    tree = _parsed(sql, engine)
    if tree.find(exp.Select, exp.AggFunc, exp.Window):
        raise Unmappable("its SQL has a subquery, an aggregate or a window, and a check sees one row")
    if not isinstance(tree, exp.Condition):
        raise Unmappable("its SQL is not a condition")
    return _written(tree)


def query(sql: str, engine: str, names: dict[str, tuple[str, ...]]) -> tuple[str, str | None]:
    """The query with each {placeholder} filled in and, if all it does is count rows, a query for those rows."""
    from sqlglot import exp

    def filled(found: re.Match[str]) -> str:
        if found[1] is None:
            return found[0]
        if found[1] not in names:
            raise Unmappable(f"its query uses {found[0]}, which stands for nothing here")
        return ".".join(exp.to_identifier(part, quoted=True).sql(_dialect(engine)) for part in names[found[1]])

    tree = _parsed(re.sub(r"'[^']*'|[\"`]?\$?\{(\w+)\}[\"`]?", filled, sql), engine)
    if not isinstance(tree, exp.Query):
        raise Unmappable("its query is not a SELECT")
    if isinstance(tree, exp.Select) and [each.unalias().sql().upper() for each in tree.selects] in (
        ["COUNT(*)"],
        ["COUNT(1)"],
    ):
        clauses = {name.rstrip("_") for name, clause in tree.args.items() if clause}
        if clauses <= {"expressions", "from", "joins", "where", "with"}:
            return _written(tree), _written(tree.select("*", append=False))
    return _written(tree), None


def _dialect(engine: str) -> str:
    from sqlglot import Dialects

    name = sqlglot_name(engine)
    return name if name and name in {each.value for each in Dialects} else "duckdb"


def _parsed(sql: str, engine: str) -> "exp.Expr":
    import sqlglot

    if re.search(r"\{[{%]", sql):
        raise Unmappable("its SQL has Jinja in it")
    try:
        trees = [tree for tree in sqlglot.parse(sql, read=_dialect(engine)) if tree]
    except (sqlglot.errors.SqlglotError, RecursionError):
        raise Unmappable("its SQL could not be parsed") from None
    if len(trees) != 1:
        raise Unmappable("its SQL is not one statement")
    return trees[0]


def _written(tree: "exp.Expr") -> str:
    import sqlglot

    try:
        return tree.sql("duckdb", identify=True, comments=False, unsupported_level=sqlglot.ErrorLevel.RAISE)
    except (sqlglot.errors.SqlglotError, RecursionError):
        raise Unmappable("its SQL has no equivalent in DuckDB") from None
