"""A FROM clause: the sources that it brings into scope, and the columns that join them."""

from collections.abc import Iterable, Iterator

from sqlglot import exp

from headwater.lineage.sql.expressions import origins, trace
from headwater.lineage.sql.pivots import pivoted
from headwater.lineage.sql.relation import (
    Named,
    Relation,
    Trace,
    computed_from,
    either,
    file_name,
    table_name,
    tables_only,
)
from headwater.lineage.sql.scope import FromItem, Scope


def enter(node: exp.Expr, scope: Scope) -> None:
    """Bring in a table, and any that the parser hung on it as joins."""
    if _holds_tables(node) and not node.alias and not node.args.get("pivots"):
        scope.absorb(joined(node.this, scope))
    else:
        scope.add(source_of(node, scope))
    follow(node, scope)


def follow(node: exp.Expr, scope: Scope) -> None:
    for join in node.args.get("joins") or ():
        _join(join, scope)
    for lateral in node.args.get("laterals") or ():
        enter(lateral, scope)


def joined(node: exp.Expr, outer: Scope) -> Scope:
    """A scope of their own for tables that are joined in brackets, whose USING does not see the tables outside."""
    enter(node, scope := outer.child())
    return scope


def items_in(node: exp.Expr) -> Iterator[exp.Expr]:
    """The tables and subqueries that are joined, whatever brackets they are in."""
    yield from items_in(node.this) if _holds_tables(node) and not node.alias else [node]
    for join in node.args.get("joins") or ():
        yield from items_in(join.this)


def _holds_tables(node: exp.Expr) -> bool:
    """Whether these are brackets around items of a FROM clause, at any depth. Those around a query parse alike."""
    if not isinstance(node, exp.Subquery):
        return False
    inner = node.this
    if isinstance(inner, exp.Subquery | exp.Values):
        return bool(inner.alias or inner.args.get("joins")) or _holds_tables(inner)
    return isinstance(inner, exp.Table | exp.Unnest | exp.Lateral)


def source_of(node: exp.Expr, scope: Scope) -> FromItem:
    if isinstance(node, exp.Table) and isinstance(node.this, exp.Unnest):  # as the first item inside brackets
        node = node.this
    alias, names = node.alias, node.alias_column_names
    inner = node.this if isinstance(node, exp.Lateral) else node
    name = table_name(node) if isinstance(node, exp.Table) else ""
    if name and isinstance(node, exp.Table) and node.db and _is_array(node, scope):
        return _function(node, scope.resolve(name.split(".")).flat(), scope)
    if name:
        relation = scope.table(name)
    elif isinstance(inner, exp.Subquery):
        relation = joined(inner.this, scope).relation if _holds_tables(inner) else scope.query(inner.this, scope)
        alias, names = alias or inner.alias, names or inner.alias_column_names
    elif isinstance(inner, exp.Query | exp.Values):
        relation = scope.query(inner, scope)
    elif files := _files(node):
        relation = scope.table(files[0])
        for file in files[1:]:
            relation = relation.by_names(scope.table(file))
    else:
        arguments = node.expressions if isinstance(node, exp.Unnest) else [node.this]
        return _function(node, computed_from(trace(each, scope) for each in arguments if each), scope)
    source = FromItem(alias or name, relation.renamed(names), bool(alias))
    for pivot in node.args.get("pivots") or ():
        source = FromItem(pivot.alias or source.name, pivoted(pivot, source, scope), True)
    return source


def _is_array(table: exp.Table, scope: Scope) -> bool:
    """`FROM orders o, o.items` unnests a column."""
    source = scope.source(table.parts[0].name)
    return source is not None and source.aliased and source.relation.known(table.parts[1].name) is not None


def _files(node: exp.Expr) -> list[str]:
    """The paths in `read_csv('a.csv')` or `read_parquet(['a', 'b'])`."""
    call = node.this
    if not isinstance(call, exp.Func):
        return []
    function = (call.name if isinstance(call, exp.Anonymous) else call.sql_name()).lower()
    if not function.startswith("read_") and function not in ("parquet_scan", "delta_scan", "iceberg_scan"):
        return []
    first = next(call.iter_expressions(), None)
    paths = first.expressions if isinstance(first, exp.Array) else [first]
    return [file_name(each.name) or each.name for each in paths if each and each.is_string]


def _function(node: exp.Expr, value: Trace, scope: Scope) -> FromItem:
    """UNNEST, FLATTEN and the like. Their arguments give the values, and also decide how many rows there are."""
    names = node.alias_column_names
    values = [value] * len(names)
    if isinstance(node, exp.Unnest) and 1 < len(node.expressions) <= len(names):  # arrays side by side
        values[: len(node.expressions)] = [trace(each, scope).flat() for each in node.expressions]
    columns: list[Named] = list(zip(names, values, strict=True)) or [(node.alias or "value", value)]
    if isinstance(offset := node.args.get("offset"), exp.Expr):
        columns.append((offset.name, value))
    return FromItem(
        node.alias, Relation(tuple(columns), value.origins), True, value if value.origins or not names else None
    )


def _join(join: exp.Join, scope: Scope) -> None:
    left, count, shared = scope.relation, len(scope.sources), dict(scope.shared)
    if join.kind == "ARRAY":  # ClickHouse
        for each in (join.this, *join.expressions):
            value = (
                scope.resolve(table_name(each).split(".")) if isinstance(each, exp.Table) else trace(each, scope)
            ).flat()
            scope.shared[each.alias_or_name.casefold()] = value
            scope.rows |= value.origins
        return
    enter(join.this, scope)
    right = Relation(tuple(scope.visible[len(left.columns) :]))
    names = [each.name for each in join.args.get("using") or ()]
    if join.method == "NATURAL":
        names = [name for name, _ in left.columns if name and right.known(name)]
        scope.rows |= tables_only([left.whole, right.whole]).values if left.stars or right.stars else frozenset()
    if names:
        _share(names, left, shared, right, join.side, scope)
    scope.rows |= origins([join.args.get("on"), join.args.get("match_condition")], scope)
    if join.kind in ("SEMI", "ANTI"):
        scope.visible, scope.sources = list(left.columns), scope.sources[:count]
    for pivot in join.args.get("pivots") or ():
        relation = pivoted(pivot, FromItem("", Relation(tuple(scope.visible))), scope)
        scope.visible, scope.sources = [], []
        scope.add(FromItem(pivot.alias, relation, True))


def _share(
    names: Iterable[str], left: Relation, shared_in_left: dict[str, Trace], right: Relation, side: str, scope: Scope
) -> None:
    """USING leaves one column of each pair: that of the side whose rows are all kept."""
    merged: dict[str, Named] = {}
    for name in names:
        ours, theirs = shared_in_left.get(name.casefold()) or left.column(name), right.column(name)
        scope.rows |= ours.origins | theirs.origins
        value = {"RIGHT": theirs, "FULL": either(ours, theirs)}.get(side, ours)
        scope.shared[name.casefold()] = value
        merged[name.casefold()] = (name, value)
    kept = [merged.pop((column[0] or "").casefold(), column) for column in left.columns]
    shared = {name.casefold() for name in names}
    scope.visible = [
        *kept,
        *merged.values(),
        *(each for each in right.columns if (each[0] or "").casefold() not in shared),
    ]
