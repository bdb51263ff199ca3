"""A column whose value follows from another's, as a region does from a postcode."""

from collections.abc import Iterator
from itertools import permutations

import numpy as np

from headwater.measure.relationships import dependency_query
from headwater.measure.selection import Selection
from headwater.metrics.events import WRONG_MAPPING
from headwater.model.learned_relationships import LearnedRelationship
from headwater.model.spec import Role
from headwater.profile.dependencies import violations_among
from headwater.profile.sample import Sample, Values
from headwater.relationships.declaration import Counts, Scope, TableType

_LABELS = (Role.CATEGORY, Role.REFERENCE, Role.TEXT, Role.FLAG)
_MOST_COLUMNS, _MOST = 24, 6  # each takes a query that groups the table
_NEARLY = 0.01  # of the rows that could break it
_EXCEPTIONS = 0.001  # and none at all among dated rows, where they show that labels change with time
_BY_CHANCE = 30  # rows that would break it if the two were unrelated
_LEAST_VALUES = 3
_A_LOOKUP = 20  # values. That a few departments each have one office is only a habit


def _dependencies(sample: Sample, scope: Scope) -> Iterator[LearnedRelationship]:
    """Not those that follow from two others. Where rows are kept from before a label was changed, it is soft."""
    own = (each for each in sample.columns if sample.rows.spec.is_business(each.field))
    columns = [each for each in own if each.field.role in _LABELS and len(each.filled) > 1][:_MOST_COLUMNS]
    finest_first = sorted(columns, key=lambda each: -len(each.filled))
    held = [
        (by, column)
        for by, column in permutations(finest_first, 2)
        if finest_first.index(by) < finest_first.index(column) and _holds(by, column)
    ]
    direct = [(a, b) for a, b in held if not any((a, each) in held and (each, b) in held for each in columns)]
    for by, column in direct[:_MOST]:
        statement, is_current = f"{column.name} follows from {by.name}", scope.rows.spec.kind.is_snapshot
        is_hard = is_current and len(by.filled) >= _A_LOOKUP
        yield LearnedRelationship(
            WRONG_MAPPING,
            statement,
            (column.name, by.name),
            by.name,
            is_hard=is_hard,
            tolerance=_EXCEPTIONS * is_current,
        )


def _holds(by: Values, column: Values) -> bool:
    if len(by.filled) < _LEAST_VALUES or len(by.codes) - len(by.labels) < _BY_CHANCE:
        return False
    if not (both := by.is_filled & column.is_filled).any():
        return False
    wrong, could = violations_among(by.codes[both], column.codes[both])
    return bool(
        wrong <= _NEARLY * could and could * (1 - np.bincount(column.codes[both]).max() / both.sum()) >= _BY_CHANCE
    )


def _count(relationship: LearnedRelationship, scope: Scope) -> Counts:
    fields = scope.fields(relationship)
    return scope.counts(dependency_query(scope.rows, fields, scope.item(fields)))


def _select(relationship: LearnedRelationship, table: Selection) -> str:
    column, by = table.named(relationship.columns)
    return table.where(f"{by} IN (SELECT {by} FROM {table.table} GROUP BY {by} HAVING COUNT(DISTINCT {column}) > 1)")


DEPENDENCY = TableType(WRONG_MAPPING, _dependencies, _count, _select, looks_back=7)
