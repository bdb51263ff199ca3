"""A number that is a sum or a product of others in its row."""

from collections.abc import Iterator, Sequence
from itertools import combinations, product

import numpy as np

from headwater.metrics.events import WRONG_PRODUCT, WRONG_SUM
from headwater.model.arrays import Floats
from headwater.model.learned_relationships import LearnedRelationship
from headwater.model.spec import Role, TableSpec
from headwater.profile.sample import Sample, Values
from headwater.relationships.declaration import RowType, Scope

_MOST_COLUMNS, _MOST_FACTORS, _MOST_TERMS = 40, 16, 6
FEWEST_ROWS, _FEWEST_VALUES = 30, 10
_NEARLY_ALL = 0.99  # of the sample
_TRIES = 3  # slices of the sample that a sum is fitted to, in case one holds an exception
_PRECISION = 1e-6  # of a single-precision float
_TELLING = 50  # times the tolerance that a number must vary by, or rounding alone would make anything fit
_TRIED_ROWS = 16  # which rule out nearly every product


def measures(sample: Sample) -> list[tuple[Values, Floats]]:
    its = ((each, each.numbers) for each in sample.columns if each.field.role is Role.MEASURE)
    return [(each, numbers) for each, numbers in its if numbers is not None and len(each.labels) > 1][:_MOST_COLUMNS]


def rounding(target: Floats, worked_out: Floats, roundings: float) -> float | None:
    """What rounding explains, if the two agree within that."""
    both = np.isfinite(target + worked_out)
    target, errors = target[both], np.abs(target - worked_out)[both]
    if np.count_nonzero(target) < FEWEST_ROWS:
        return None
    beyond = np.quantile(np.maximum(errors - _PRECISION * np.abs(target), 0), _NEARLY_ALL, method="lower")
    units = (10.0**-places for places in range(7))
    unit = next((each for each in units if np.allclose(target / each, np.round(target / each), 0, 1e-3)), 0)
    tolerance = float(f"{unit * (roundings + 0.1) if beyond or unit < 1 else 0:.2g}")
    is_telling = len(np.unique(target)) >= _FEWEST_VALUES and target.std() > _TELLING * beyond
    return tolerance if beyond <= tolerance and is_telling else None


def differs(target: str, worked_out: str, tolerance: float) -> str:
    return f"ABS({target} - ({worked_out})) > {tolerance!r} + {_PRECISION:f} * ABS({target})"


def sums(sample: Sample, _: Scope) -> Iterator[LearnedRelationship]:
    """Each column is fitted to those before it, since a total is nearly always the later. A null part counts as 0."""
    parts: list[tuple[Values, Floats]] = []
    for column, numbers in measures(sample):
        matrix = np.nan_to_num(np.column_stack([its for _, its in parts] or [numbers[:0]]))
        for signs in _signs(matrix, numbers) if len(parts) > 1 else ():
            terms = [(each.name, float(sign)) for (each, _), sign in zip(parts, signs, strict=True) if sign]
            if (tolerance := rounding(numbers, matrix @ signs, len(terms) / 2 + 0.5)) is not None:
                yield _sum(column.name, terms, tolerance)
                break
        else:
            parts.append((column, numbers))


def _sum(total: str, terms: Sequence[tuple[str, float]], tolerance: float) -> LearnedRelationship:
    names, signs = zip(*sorted(terms, key=lambda term: -term[1]), strict=True)
    detail = _added(names, signs)
    return LearnedRelationship(WRONG_SUM, f"{total} = {detail}", (total, *names), detail, (tolerance, *signs))


def _with_a_new_part(relationship: LearnedRelationship, spec: TableSpec) -> Iterator[LearnedRelationship]:
    """Such as a fee, which is null or zero in the older rows."""
    (total, *parts), (tolerance, *signs) = relationship.columns, relationship.terms
    others = [each for each in spec.business_fields if each.reading.is_number and each.name not in relationship.columns]
    for field, sign in product(others[-_MOST_COLUMNS:], (1.0, -1.0)):
        yield _sum(total, [*zip(parts, signs, strict=True), (field.name, sign)], tolerance)


def _signs(parts: Floats, total: Floats) -> Iterator[Floats]:
    for rows in np.array_split(np.flatnonzero(np.isfinite(total)), _TRIES):
        if len(rows) > parts.shape[1]:
            fitted = np.linalg.lstsq(parts[rows[:200]], total[rows[:200]])[0]
            signs = np.round(fitted)
            if np.abs(fitted - signs).max() < 0.3 and np.abs(signs).max() == 1 < np.abs(signs).sum() <= _MOST_TERMS:
                yield signs


def _added(terms: Sequence[str], signs: Sequence[float]) -> str:
    signed = (f"{'+' if sign > 0 else '-'} {term}" for term, sign in zip(terms, signs, strict=True))
    return " ".join(signed).removeprefix("+ ")


def _is_no_sum(relationship: LearnedRelationship, values: Sequence[str]) -> str:
    (total, *parts), (tolerance, *signs) = values, relationship.terms
    return differs(total, _added([f"COALESCE({each}, 0)" for each in parts], signs), tolerance)


def _products(sample: Sample, _: Scope) -> Iterator[LearnedRelationship]:
    columns, taken = measures(sample)[:_MOST_FACTORS], set[str]()
    tried = np.array([numbers[:_TRIED_ROWS] for _, numbers in columns])
    for (m, (a, x)), (n, (b, y)) in combinations(enumerate(columns), 2):
        near = np.isclose(tried, tried[m] * tried[n], 0.05, equal_nan=True).mean(axis=1) > 0.8
        for column, numbers in (columns[place] for place in np.flatnonzero(near) if place not in (m, n)):
            varies = min(np.mean(np.isfinite(each) & (each != 1)) for each in (x, y)) > 1 - _NEARLY_ALL**5
            if column.name not in taken and varies and (tolerance := rounding(numbers, x * y, 1)) is not None:
                taken.add(column.name)
                detail, names = f"{a.name} * {b.name}", (column.name, a.name, b.name)
                yield LearnedRelationship(WRONG_PRODUCT, f"{column.name} = {detail}", names, detail, (tolerance,))


SUM = RowType(WRONG_SUM, sums, _is_no_sum, _with_a_new_part)
PRODUCT = RowType(WRONG_PRODUCT, _products, lambda it, x: differs(x[0], f"{x[1]} * {x[2]}", it.terms[0]))
