"""A number that is a fixed multiple of another in its row, or a share of it that a category decides."""

import re
from collections.abc import Iterator, Sequence
from itertools import permutations

import numpy as np

from headwater.metrics.events import WRONG_RATIO
from headwater.model.arrays import Floats
from headwater.model.learned_relationships import LearnedRelationship
from headwater.model.spec import Reading, Role
from headwater.privacy import is_private_value
from headwater.profile.sample import Sample, Values
from headwater.relationships.arithmetic import FEWEST_ROWS, differs, measures, rounding, sums
from headwater.relationships.declaration import RowType, Scope

_MOST_COLUMNS, _MOST_VALUES = 16, 30
_TRIED_ROWS = 200  # which rule out nearly every pair of columns
_SAME_RATE = 0.001  # as a share of it, which is what rounding makes of one
_MOST_ROWS = 0.7  # must have a rate that is known
_PLAIN = re.compile(r"[A-Za-z0-9_ .&/+-]{1,40}")  # text that is the same literal in every engine


def _ratios(sample: Sample, scope: Scope) -> Iterator[LearnedRelationship]:
    """A rate may change by decision, so a break of one is soft."""
    taken = {each.columns[0] for each in sums(sample, scope)}
    columns = [(each, numbers) for each, numbers in measures(sample) if not each.field.private]
    for (base, x), (column, y) in sorted(permutations(columns, 2), key=lambda two: _is_backwards(sample, *two)):
        if not taken & {base.name, column.name} and (found := _factor(x, y)):
            taken.add(column.name)
            detail = base.name if found[0] == 1 else f"{found[0]:g} * {base.name}"
            statement, names = f"{column.name} = {detail}", (column.name, base.name)
            yield LearnedRelationship(WRONG_RATIO, statement, names, detail, found, is_hard=False)
    for (base, x), (column, y) in permutations(columns[:_MOST_COLUMNS], 2):
        if not taken & {base.name, column.name} and _has_few_rates(x, y):
            for by in filter(_may_decide, sample.columns):
                if rates := _rates(by, x, y):
                    taken.add(column.name)
                    yield _by_category(column.name, base.name, by.name, rates)
                    break


def _is_backwards(sample: Sample, base: tuple[Values, Floats], multiple: tuple[Values, Floats]) -> bool:
    return sample.columns.index(base[0]) > sample.columns.index(multiple[0])


def _factor(x: Floats, y: Floats) -> tuple[float, float] | None:
    """With the fewest digits that fit, and the tolerance."""
    usable = np.flatnonzero(np.isfinite(x + y) & (x != 0))
    if len(usable) < FEWEST_ROWS or np.ptp(np.sort(y[usable[:9]] / x[usable[:9]])[2:7]) > 0.1 * abs(
        y[usable[4]] / x[usable[4]]
    ):
        return None
    largest = usable[np.argsort(-np.abs(x[usable]))[:15]]  # whose rounding matters least
    ratio = float(np.median(y[largest] / x[largest]))
    factors = dict.fromkeys(float(f"{ratio:.{digits}g}") for digits in range(1, 7))
    fitted = ((each, rounding(y, each * x, 1)) for each in factors if each)
    return next(((factor, tolerance) for factor, tolerance in fitted if tolerance is not None), None)


def _has_few_rates(x: Floats, y: Floats) -> bool:
    """Shares only. A price for each item is no rate, and changes too often."""
    usable = np.flatnonzero(np.isfinite(x + y) & (x != 0) & (y != 0))[:_TRIED_ROWS]
    rates = np.sort(y[usable] / x[usable])
    are_shares = len(rates) >= FEWEST_ROWS and 0 < rates[0] <= rates[-1] < 1
    return bool(are_shares and np.median(np.diff(rates) / rates[1:]) < _SAME_RATE)


def _may_decide(column: Values) -> bool:
    field = column.field
    is_open = field.role is Role.CATEGORY and field.reading is Reading.TEXT and not field.private
    return is_open and len(column.labels) <= _MOST_VALUES


def _rates(by: Values, x: Floats, y: Floats) -> dict[str, tuple[float, float]]:
    """By value, the rate and its tolerance. A value with few rows is left out."""
    known, rates, rows = np.isfinite(x + y) & (x != 0), {}, 0
    for code, label in enumerate(by.labels):
        its = known & (by.codes == code)
        if label and _PLAIN.fullmatch(label) and not is_private_value(label) and its.sum() >= FEWEST_ROWS:
            if not (found := _factor(x[its], y[its]) if y[its].any() else (0, 0)):
                return {}
            rates[label], rows = found, rows + int(its.sum())
    return rates if len({rate for rate, _ in rates.values()}) > 1 and rows >= _MOST_ROWS * known.sum() else {}


def _by_category(column: str, base: str, by: str, rates: dict[str, tuple[float, float]]) -> LearnedRelationship:
    factors, tolerances = zip(*rates.values(), strict=True)
    statement, detail = f"{column} is a fixed share of {base} for each {by}", f"the share of {base} that its {by} has"
    terms = *factors, max(tolerances)
    return LearnedRelationship(
        WRONG_RATIO, statement, (column, base, by), detail, terms, labels=tuple(rates), is_hard=False
    )


def _is_off(relationship: LearnedRelationship, values: Sequence[str]) -> str:
    (column, base, *by), (*factors, tolerance) = values, relationship.terms
    cases = " ".join(f"WHEN '{label}' THEN {each!r}" for label, each in zip(relationship.labels, factors, strict=False))
    return differs(column, f"{f'CASE {by[0]} {cases} END' if by else repr(factors[0])} * {base}", tolerance)


RATIO = RowType(WRONG_RATIO, _ratios, _is_off)
