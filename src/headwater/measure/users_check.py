"""A rule's `check`. Each use of a column with no type of its own says whether its text or its value is meant."""

from collections.abc import Callable, Iterator
from decimal import Decimal

from sqlglot import exp

from headwater.measure.conditions import Operand, compared
from headwater.measure.users_sql import as_read, name_of, written
from headwater.model.bounds import Limit, limit_of
from headwater.model.spec import Reading
from headwater.sources.dialect import Dialect

_SIGNS: dict[type, str] = {exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">=", exp.EQ: "=", exp.NEQ: "<>"}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_OF_TEXT = (
    *(exp.Length, exp.Lower, exp.Upper, exp.Trim, exp.Substring, exp.Left, exp.Right, exp.Replace, exp.SplitPart),
    *(exp.Like, exp.ILike, exp.Glob, exp.StartsWith, exp.EndsWith, exp.Contains, exp.StrPosition, exp.Pad),
)
_TIMES = (*exp.DataType.TEMPORAL_TYPES, exp.DataType.Type.TIME, exp.DataType.Type.TIMETZ)


def breaks(tree: exp.Expr, dialect: Dialect, operand_of: Callable[[str], Operand]) -> str:
    """What holds of a row that does not meet the check, or that has a value which it needs and cannot read."""
    as_text = {name_of(column) for column in tree.find_all(exp.Column) if _is_text(column, operand_of(name_of(column)))}
    unreadable: dict[str, None] = {}

    def read(operand: Operand) -> Operand:
        if operand.field.parsed:
            unreadable[operand.unreadable] = None
        return operand

    def replaced(node: exp.Expr) -> exp.Expr:
        if found := _comparison(node, operand_of):
            operand, limits, by_day = found
            operand = read(operand.like(limits[0][1]))
            return exp.var(f"({' AND '.join(compared(operand, sign, limit, by_day) for sign, limit in limits)})")
        if not isinstance(node, exp.Column):
            return node
        operand = operand_of(name_of(node))
        is_null_test = isinstance(node.parent, exp.Is) and isinstance(node.parent.expression, exp.Null)
        if _is_text(node, operand) or (is_null_test and name_of(node) in as_text):
            return exp.var(operand.text)
        if is_null_test:
            return exp.var(operand.raw)
        return exp.var(as_read(read(operand).field, dialect, {"raw": operand.raw, "any": operand.value}))

    tree = _false_of_nan(tree, operand_of)
    return f"({' OR '.join([f'NOT {written(tree, dialect, replaced)}', *unreadable])})"


def _false_of_nan(tree: exp.Expr, operand_of: Callable[[str], Operand]) -> exp.Expr:
    """NaN is neither above nor below anything."""
    tree = exp.paren(tree)
    for node in list(tree.find_all(exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between)):
        sides = (column for column in node.find_all(exp.Column) if not column.find_ancestor(exp.Case, exp.If))
        operands = ((column, operand_of(name_of(column))) for column in sides)
        if tests := [test for column, each in operands if not _is_text(column, each) for test in each.nan_tests]:
            node.replace(guarded := exp.Paren())
            guarded.set("this", exp.And(this=node, expression=exp.var(f"NOT ({' OR '.join(tests)})")))
    return tree


def constants(tree: exp.Expr, dialect: Dialect) -> Iterator[tuple[str, str]]:
    """The parts that an engine only finds fault with at a row: each as written, and as SQL that needs no row."""
    for node in tree.find_all(exp.Func, exp.SimilarTo, exp.Interval):
        is_literal = type(node) in (exp.Cast, exp.Interval) and isinstance(node.this, exp.Literal)
        if is_literal or _is_pattern(node):
            alone = node.copy()
            for argument in [each for each in alone.iter_expressions() if each.find(exp.Column, exp.Identifier)]:
                argument.replace(exp.Literal.string(""))
            alone = exp.CurrentDate() + alone if isinstance(alone, exp.Interval) else alone  # MySQL has none by itself
            yield node.sql("duckdb"), written(alone, dialect, lambda each: each)


def _is_pattern(node: exp.Expr) -> bool:
    name = node.name if isinstance(node, exp.Anonymous) else node.key
    return isinstance(node, exp.SimilarTo) or name.lower().startswith("regexp")


def _is_text(column: exp.Column, operand: Operand) -> bool:
    field, use = operand.field, column.parent
    if field.reading is Reading.TEXT or not field.parsed or not use:
        return field.reading is Reading.TEXT
    if isinstance(use, exp.Cast):
        return use.to.is_type(*exp.DataType.TEXT_TYPES)
    if isinstance(use, exp.EQ | exp.NEQ | exp.In):
        is_word = any(each.is_string for each in use.iter_expressions())
        return is_word and field.reading.is_number and operand.is_text
    is_subject = column.arg_key == "this" and (isinstance(use, _OF_TEXT) or _is_pattern(use))
    return is_subject or isinstance(use, exp.DPipe | exp.Concat)


def _comparison(
    node: exp.Expr, operand_of: Callable[[str], Operand]
) -> tuple[Operand, list[tuple[str, Limit]], bool] | None:
    """A column against literals, where the engine's own comparison would not be in the type that is meant."""
    if isinstance(node, exp.Between) and not node.args.get("symmetric"):
        subject, given = node.this.unnest(), [(">=", node.args["low"]), ("<=", node.args["high"])]
    elif (sign := _SIGNS.get(type(node))) and _limit(node.this.unnest()) is not None:
        subject, given = node.expression.unnest(), [(_MIRRORED.get(sign, sign), node.this)]
    elif sign:
        subject, given = node.this.unnest(), [(sign, node.expression)]
    else:
        return None
    cast = subject.to if isinstance(subject, exp.Cast) and subject.to.is_type(*_TIMES) else None
    column = subject.this if cast else subject
    limits = [(sign, limit) for sign, each in given if (limit := _limit(each.unnest())) is not None]
    if not isinstance(column, exp.Column) or len(limits) < len(given) or len({type(each) for _, each in limits}) > 1:
        return None
    operand, is_number = operand_of(name_of(column)), isinstance(limits[0][1], Decimal)
    reading = operand.field.reading
    if cast:
        is_time_of_day = cast.is_type("time", "timetz")
        fits = not (is_number or (is_time_of_day and reading.is_time) or given[0][0] in ("=", "<>"))
    else:
        fits = operand.is_spelt and (reading.is_number or reading is Reading.TEXT if is_number else reading.is_time)
    return (operand, limits, bool(cast and cast.is_type("date"))) if fits else None


def _limit(node: exp.Expr) -> Limit | None:
    if node.is_number:
        return limit_of(node.sql())
    limit = limit_of(node.name) if node.is_string else None
    return None if isinstance(limit, Decimal) else limit
