"""Takes a user's metric apart, into sums over rows that can be added up by segment."""

from dataclasses import dataclass

from sqlglot import exp

from headwater.diagnose.probes.queries import Formula, Fraction
from headwater.measure import users_sql
from headwater.measure.rows import Rows
from headwater.model.spec import Field

_ONE, _ZERO = exp.Literal.number(1), exp.Literal.number(0)


@dataclass(frozen=True)
class Sums:
    """The sum of one expression over the rows, perhaps divided by that of another."""

    above: exp.Expr
    below: exp.Expr | None = None


def fields_of(rows: Rows, sql: str) -> tuple[Field, ...]:
    tree, known = users_sql.parsed(sql, rows.spec, rows.dialect), rows.spec.by_folded_name
    names = (name.casefold() for name in (users_sql.names_in(tree) if tree else ()))
    return tuple(known[name] for name in dict.fromkeys(names) if name in known)


def formula(rows: Rows, sql: str) -> Formula | None:
    tree, known = users_sql.parsed(sql, rows.spec, rows.dialect), rows.spec.by_folded_name
    if not (tree and all(n.casefold() in known for n in users_sql.names_in(tree)) and (sums := taken_apart(tree))):
        return None
    above, below = (
        users_sql.over_rows(each, rows.spec, rows.dialect, rows.symbols)[0] if each and each != _ONE else "1"
        for each in (sums.above, sums.below)
    )
    return Formula(Fraction(above, below), sums.below is None, fields_of(rows, sql))


def taken_apart(node: exp.Expr) -> Sums | None:
    """None for what is no sum and no ratio of two, such as a median or a count of distinct values."""
    match node:
        case exp.Paren() | exp.Cast() | exp.Round():
            return taken_apart(node.this)
        case exp.Nullif() | exp.Coalesce() | exp.Greatest() if all(
            map(_is_constant, list(node.iter_expressions())[1:])
        ):
            return taken_apart(node.this)  # these only guard against an empty bucket
        case exp.Case() | exp.If():
            results = [each.args.get("true") for each in node.args.get("ifs") or [node]]
            results += [node.args.get("default") or node.args.get("false")]
            varying = [each for each in results if each and not _is_constant(each)]
            return taken_apart(varying[0]) if len(varying) == 1 else None
        case exp.Neg():
            return _combined(exp.Sub, _ZERO, node.this)
        case exp.Add() | exp.Sub() | exp.Mul():
            return _combined(type(node), node.this, node.expression)
        case exp.Div() | exp.SafeDivide():
            return _combined(exp.Div, node.this, node.expression)
        case exp.Filter():
            return _aggregate(node.this, node.expression.this)
    return _aggregate(node, None)


def _aggregate(node: exp.Expr, only_where: exp.Expr | None) -> Sums | None:
    def where(test: exp.Expr | None, value: exp.Expr = _ONE) -> exp.Expr:
        tests = [each for each in (only_where, test) if each]
        return exp.case().when(exp.and_(*tests), value).else_(_ZERO) if tests else value

    if not isinstance(node, exp.Sum | exp.Count | exp.CountIf | exp.Avg) or node.find(exp.Distinct):
        return None
    value = node.this
    if isinstance(node, exp.CountIf):
        return Sums(where(value))
    if value is None or isinstance(value, exp.Star):
        return Sums(where(None))
    is_filled = exp.paren(value).is_(exp.null()).not_()
    if isinstance(node, exp.Count):
        return Sums(where(is_filled))
    total = where(is_filled, exp.cast(value, "DOUBLE"))  # whole numbers would overflow, or be divided as such
    return Sums(total, where(is_filled) if isinstance(node, exp.Avg) else None)


def _combined(operator: type[exp.Binary], left: exp.Expr, right: exp.Expr) -> Sums | None:
    def of(operator: type[exp.Binary], *sides: exp.Expr) -> exp.Expr:
        return operator(this=exp.paren(exp.cast(sides[0], "DOUBLE")), expression=exp.paren(sides[1]))

    first, second = taken_apart(left), taken_apart(right)
    is_linear = operator in (exp.Add, exp.Sub)
    if first and second:
        if is_linear and first.below == second.below:
            return Sums(of(operator, first.above, second.above), first.below)
        if operator is exp.Div and first.below == second.below:
            return Sums(first.above, second.above)
        return None
    sums, constant = (first, right) if first else (second, left)
    if not (sums and _is_constant(constant)) or (second and operator is exp.Div):
        return None
    if is_linear:  # 1 - a / b is (b - a) / b, and what is added to a total is no part of its change
        constant = of(exp.Mul, constant, sums.below) if sums.below else _ZERO
    return Sums(of(operator, *((sums.above, constant) if first else (constant, sums.above))), sums.below)


def _is_constant(node: exp.Expr) -> bool:
    return not node.find(exp.Column, exp.AggFunc, exp.Anonymous)
