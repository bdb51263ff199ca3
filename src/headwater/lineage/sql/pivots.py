"""PIVOT and UNPIVOT, as a clause and as DuckDB's statements."""

from itertools import cycle, product

from sqlglot import exp

from headwater.lineage.sql.expressions import expand, is_star, origins, trace
from headwater.lineage.sql.relation import Named, Relation, computed_from
from headwater.lineage.sql.scope import FromItem, Scope


def pivoted(pivot: exp.Expr, source: FromItem, outer: Scope) -> Relation:
    scope = outer.child()
    scope.add(source)
    relation = _unpivot(pivot, scope) if pivot.args.get("unpivot") else _pivot(pivot, scope)
    return relation.renamed(pivot.alias_column_names)


def _pivot(pivot: exp.Expr, scope: Scope) -> Relation:
    is_statement = pivot.this is not None
    aggregates = (pivot.args.get("using") or []) if is_statement else pivot.expressions
    fields = pivot.expressions if is_statement else pivot.args.get("fields") or []
    keys = [each.this if isinstance(each, exp.In) else each for each in fields]
    if group := pivot.args.get("group"):
        kept: list[Named] = [(each.alias_or_name, trace(each, scope)) for each in group.expressions]
    else:
        kept = _others([*aggregates, *keys], scope)
    values = [trace(each, scope).filtered(origins(keys, scope)) for each in aggregates or [exp.null()]]
    names = [each.name for each in pivot.args.get("columns") or ()] or _names(fields, aggregates)
    made: list[Named] = list(zip(names, cycle(values))) or [(None, computed_from(values))]
    return Relation((*kept, *made), scope.rows | computed_from(each for _, each in kept).origins)


def _names(fields: list[exp.Expr], aggregates: list[exp.Expr]) -> list[str]:
    """Empty when the data decides the columns."""
    choices = [
        [each.alias_or_name for each in field.expressions] if isinstance(field, exp.In) else [] for field in fields
    ]
    suffixes = [each.alias for each in aggregates] or [""]
    if not all(all(each) for each in choices) or (len(suffixes) > 1 and not all(suffixes)):
        return []
    return ["_".join(filter(None, parts)) for parts in product(*choices, suffixes)]


def _unpivot(pivot: exp.Expr, scope: Scope) -> Relation:
    if pivot.this is not None:
        into = pivot.args.get("into")
        label, entries = into.this.name if into else "name", pivot.expressions
        names = [each.name for each in into.expressions] if into else ["value"]
    else:
        field = pivot.args["fields"][0]
        label, entries = field.this.name, field.expressions
        names = [each.name for value in pivot.expressions for each in _items(value)]
    groups = [_items(each.this if isinstance(each, exp.Alias | exp.PivotAlias) else each) for each in entries]
    values = [computed_from(trace(group[at % len(group)], scope) for group in groups) for at in range(len(names))]
    return Relation(
        (*_others(entries, scope), (label, computed_from(values)), *zip(names, values, strict=True)), scope.rows
    )


def _items(node: exp.Expr) -> list[exp.Expr]:
    return node.expressions if isinstance(node, exp.Tuple) else [node]


def _others(used: list[exp.Expr], scope: Scope) -> list[Named]:
    names: set[str] = set()
    for node in used:
        if is_star(node):
            names.update((name or "").casefold() for name, _ in expand(node, scope))
        else:
            names.update(each.name.casefold() for each in node.find_all(exp.Column))
    return [(name, each) for name, each in scope.visible if name is None or name.casefold() not in names]
