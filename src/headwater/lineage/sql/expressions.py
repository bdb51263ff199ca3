"""The columns that an expression is computed from, and those that only steer it."""

import re
from collections.abc import Iterable, Iterator
from functools import reduce

from sqlglot import exp

from headwater.lineage.sql.relation import Named, Origin, Trace, computed_from, tables_only
from headwater.lineage.sql.scope import Scope
from headwater.model.tables import MAX_FIELDS

_JSON = (exp.JSONExtract, exp.JSONExtractScalar, exp.JSONBExtract, exp.JSONBExtractScalar)
_ACCESS = (exp.Dot, exp.Bracket, exp.StructExtract, *_JSON)
_LEAVES = (exp.Literal, exp.Identifier, exp.DataType, exp.Var, exp.Star)
_WRAPPERS = (exp.Alias, exp.Paren, exp.ParseJSON)
_KEY = re.compile(r"[^\W\d][\w -]*")


def trace(node: exp.Expr, scope: Scope) -> Trace:
    while isinstance(node, _WRAPPERS) or (isinstance(node, exp.Cast) and node.to.is_type("json", "jsonb", "variant")):
        node = node.this
    if isinstance(node, exp.Column):
        return _column(node, scope)
    if isinstance(node, _ACCESS):
        return _access(node, scope)
    if isinstance(node, exp.Struct) and all(each.alias_or_name for each in node.expressions):
        values = [each.expression if isinstance(each, exp.PropertyEQ) else each for each in node.expressions]
        names = [each.alias_or_name for each in node.expressions]
        struct = Trace(fields=tuple((name, trace(value, scope)) for name, value in zip(names, values, strict=True)))
        return struct if struct.width <= MAX_FIELDS else struct.flat()
    return computed_from(_parts(node, scope))


def origins(nodes: Iterable[exp.Expr | None], scope: Scope) -> frozenset[Origin]:
    """All that the expressions read, for when they filter."""
    return computed_from(part for node in nodes if node for part in _parts(node, scope)).origins


def _parts(root: exp.Expr, scope: Scope) -> Iterator[Trace]:
    """Without recursion, since a thousand terms joined by OR are a tree a thousand deep."""
    stack = [root]
    while stack:
        node = stack.pop()
        if isinstance(node, exp.Column):
            yield _column(node, scope)
        elif isinstance(node, _LEAVES):
            if isinstance(node, exp.Star) and not isinstance(node.parent, exp.Count):
                yield computed_from(each for _, each in expand(node, scope))
        elif isinstance(node, _ACCESS):
            yield _access(node, scope)
        elif isinstance(node, exp.Exists) and isinstance(node.this, exp.Query):
            yield Trace(filters=scope.query(node.this, scope).rows)
        elif isinstance(node, exp.Query):
            relation = scope.query(node, scope)
            yield relation.whole.filtered(relation.rows)
        elif isinstance(node, exp.Window):
            stack.append(node.this)
            yield Trace(filters=origins(_window_keys(node, scope), scope))
        elif isinstance(node, exp.Filter | exp.Order):  # FILTER (WHERE ...) and ORDER BY, inside an aggregate
            keys = [node.expression] if isinstance(node, exp.Filter) else node.expressions
            if _is_sorted_argument(node):
                stack += keys
            else:
                stack += [node.this] if node.this else []
                yield Trace(filters=origins(keys, scope))
        elif isinstance(node, exp.Comprehension):
            inner, items = scope.child(), node.args["iterator"]
            inner.shared[node.expression.name.casefold()] = trace(items, scope).flat()
            yield from (trace(each, inner) for each in node.iter_expressions() if each is not items)
        elif isinstance(node, exp.Columns):
            yield computed_from(each for _, each in expand(node, scope))
        elif isinstance(node, exp.PositionalColumn):
            yield by_ordinal(scope.visible, int(node.name))
        else:
            stack.extend(node.iter_expressions())


def _is_sorted_argument(order: exp.Expr) -> bool:
    """`percentile_cont(0.5) WITHIN GROUP (ORDER BY x)` is computed from x. `listagg(y)` is only ordered by it."""
    within = order.parent
    return isinstance(within, exp.WithinGroup) and order is within.expression and not within.this.find(exp.Column)


def by_ordinal(columns: list[Named], ordinal: int) -> Trace:
    if 0 < ordinal <= len(columns) and all(name is not None for name, _ in columns[:ordinal]):
        return columns[ordinal - 1][1]
    return tables_only(each for _, each in columns)


def _column(node: exp.Column, scope: Scope) -> Trace:
    if isinstance(node.this, exp.Star):
        return Trace() if isinstance(node.parent, exp.Count) else computed_from(each for _, each in expand(node, scope))
    return scope.resolve([part.name for part in node.parts] if node.args.get("table") else [node.name])


def _access(node: exp.Expr, scope: Scope) -> Trace:
    """A field of a struct, or a path into JSON. It is followed as far as its keys are constant names."""
    base = trace(node.this, scope)
    step = node.expressions[0] if isinstance(node, exp.Bracket) and node.expressions else node.expression
    keys: list[str | None] = [None]
    if isinstance(step, exp.JSONPath):
        keys = [each.name if isinstance(each, exp.JSONPathKey) else None for each in step.expressions[1:]]
    elif isinstance(step, exp.Identifier):
        keys = [step.name]
    elif isinstance(step, exp.Literal) and step.is_string:
        path = step.name.strip("{}").split(",") if isinstance(node, _JSON) else [step.name]
        keys = [key if _KEY.fullmatch(key) else None for key in path]
    if None not in keys and all(keys) and not (isinstance(node, _JSON) and node.expressions):
        return reduce(Trace.field, filter(None, keys), base)
    known = keys[: keys.index(None)] if None in keys else []
    rest = [trace(each, scope) for each in node.iter_expressions() if each is not node.this]
    return computed_from([reduce(Trace.field, filter(None, known), base), *rest])


def _window_keys(window: exp.Expr, scope: Scope) -> Iterator[exp.Expr]:
    named: exp.Expr | None = window
    seen = set()
    while named and id(named) not in seen:
        seen.add(id(named))
        yield from named.args.get("partition_by") or ()
        if order := named.args.get("order"):
            yield from order.expressions
        named = scope.windows.get(named.alias.casefold())


def is_star(node: exp.Expr) -> bool:
    if isinstance(node, exp.Column):
        return isinstance(node.this, exp.Star)
    return isinstance(node, exp.Star | exp.Columns) or (isinstance(node, exp.Dot) and node.is_star)


def expand(node: exp.Expr, scope: Scope) -> list[Named]:
    """The columns of `*`, `t.*`, `struct.*` or `COLUMNS(...)`."""
    if isinstance(node, exp.Columns):
        return expand(node.this, scope) if is_star(node.this) else _matching(node.this, scope.visible)
    if isinstance(node, exp.Star):
        return _modified(node, scope.visible, scope)
    if isinstance(node, exp.Column):
        parts = [part.name for part in node.parts[:-1]]
        if source := scope.source(".".join(parts)):
            return _modified(node.this, list(source.relation.columns), scope)
        star, struct = node.this, scope.resolve(parts)
    else:
        star, struct = node.expression, trace(node.this, scope)
    fields: list[Named] = [(name, struct.field(name)) for name, _ in struct.fields]
    return _modified(star, fields or [(None, struct)], scope)


def _matching(pattern: exp.Expr, columns: list[Named]) -> list[Named]:
    # A pattern that repeats a group, or repeats many times, can take for ever to match.
    if pattern.is_string and not re.search(r"\)[*+{]|([*+{].*){4}", pattern.name):
        try:
            return [(name, each) for name, each in columns if name is None or re.search(pattern.name, name)]
        except re.error:
            pass
    return [(None, tables_only(each for _, each in columns))]


def _modified(star: exp.Expr, columns: list[Named], scope: Scope) -> list[Named]:
    for excluded in star.args.get("except_") or ():
        key = excluded.name.casefold()
        source = scope.source(excluded.table) if isinstance(excluded, exp.Column) and excluded.table else None
        only = source.relation.known(key) if source else None
        columns = [
            (name, each) for name, each in columns if (name or "").casefold() != key or (only and each is not only)
        ]
    changes = [(each.alias, each) for each in star.args.get("replace") or ()]
    changes += [(each.this.name, each) for each in star.args.get("rename") or ()]
    for old, change in changes:
        new: Named = (change.alias, trace(change, scope))
        changed = [new if (column[0] or "").casefold() == old.casefold() else column for column in columns]
        columns = changed if new in changed else [*changed, new]
    return list(columns)
