"""What in a model's SELECT may give another result at another run, on the same inputs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from sqlglot import exp

# Each of these takes one of several rows, and any of them if their order is tied.
_PICKS = (
    *(exp.RowNumber, exp.Ntile, exp.Lag, exp.Lead, exp.FirstValue, exp.LastValue, exp.NthValue),
    *(exp.First, exp.Last, exp.AnyValue, exp.ArgMax, exp.ArgMin, exp.Mode),
)
_WRAPPERS = (exp.Subquery, exp.SetOperation, exp.Paren)


@dataclass(frozen=True)
class Influence:
    """What depends on some expressions of a query."""

    columns: frozenset[str]  # in lower case, at any level of the query
    decides_rows: bool  # through a filter, a join or a grouping


def influence(tree: exp.Query, is_source: Callable[[exp.Expr], bool]) -> Influence:
    """Columns are followed by name alone, which can only overstate it."""
    columns, decides_rows = set[str](), False
    waiting = [node for node in tree.walk() if is_source(node)]
    while waiting:
        output = _output_with(waiting.pop())
        if not output or _makes_rows(output):
            decides_rows = True
            continue
        new = {name.casefold() for name in _names(output)} - columns
        columns |= new
        waiting += (each for each in tree.find_all(exp.Column) if each.name.casefold() in new)
    return Influence(frozenset(columns), decides_rows)


def name_of(output: exp.Expr) -> str:
    """One that has none is known by its SQL."""
    return output.alias_or_name if isinstance(output, exp.Alias | exp.Column) else output.sql()


def picks_among_ties(tree: exp.Query) -> bool:
    has_distinct_on = any(each.args.get("on") for each in tree.find_all(exp.Distinct))
    has_frame_of_rows = any(each.text("kind").lower() == "rows" for each in tree.find_all(exp.WindowSpec))
    return has_distinct_on or has_frame_of_rows or bool(tree.find(*_PICKS))


def _output_with(node: exp.Expr) -> exp.Expr | None:
    """The column of the query, a CTE or a derived table that it is part of. None if it is in another clause."""
    while node.parent and not isinstance(node.parent, exp.Select):
        node = node.parent
    if not node.parent or node.arg_key != "expressions":
        return None
    whole = list(_with_wrappers(node.parent))[-1]
    is_a_table = not whole.parent or (
        whole.arg_key == "this" and isinstance(whole.parent, exp.CTE | exp.From | exp.Join | exp.Table | exp.Lateral)
    )
    return node if is_a_table else _output_with(whole)


def _with_wrappers(query: exp.Expr) -> Iterator[exp.Expr]:
    yield query
    if isinstance(query.parent, _WRAPPERS):
        yield from _with_wrappers(query.parent)


def _makes_rows(output: exp.Expr) -> bool:
    """A constant, such as the time of the build, does not split a group."""
    clauses = output.parent.args if output.parent else {}
    is_grouped_by = (clauses.get("group") or clauses.get("distinct")) and not output.find(exp.AggFunc)
    return bool((is_grouped_by and output.find(exp.Column)) or output.find(exp.Explode, exp.GenerateSeries))


def _names(output: exp.Expr) -> Iterator[str]:
    """Its own, and those that a UNION or a list of columns gives to its place."""
    assert output.parent and output.index is not None
    place, queries = output.index, list(_with_wrappers(output.parent))
    yield name_of(output)
    yield from (each.alias for each in output.find_all(exp.Alias) if each.arg_key == "replace")
    for each in (*queries, *filter(None, [queries[-1].parent])):
        names = list(map(name_of, each.selects)) if isinstance(each, exp.SetOperation) else each.alias_column_names
        yield from names[place : place + 1]
