"""One table's profile, from its parts."""

from collections.abc import Callable
from dataclasses import replace

from headwater.model.spec import Role
from headwater.profile import columns, dependencies, implications
from headwater.profile.correlations import correlations
from headwater.profile.findings import TableProfile
from headwater.profile.geometry import Points
from headwater.profile.sample import Sample

_MOST_PAIRED = 60  # columns


def profile_of(name: str, sample: Sample, exhaustive: bool, is_late: Callable[[], bool]) -> TableProfile:
    each_column = columns.profiles(sample, exhaustive)
    found = dependencies.discover(sample, exhaustive, is_late)
    paired, unsearched = [each for each in sample.columns if each.field.role is not Role.EMPTY], found.unsearched
    if len(paired) > _MOST_PAIRED and not exhaustive:
        unsearched += (f"correlations, rules and orderings beyond the first {_MOST_PAIRED} columns",)
        paired = paired[:_MOST_PAIRED]
    keys = [
        each.name for each in each_column if (each.name,) in found.keys and each.role in (Role.REFERENCE, Role.TEXT)
    ]
    points = Points(paired, keys)
    return TableProfile(
        name,
        sample.table_rows,
        sample.size,
        tuple(replace(each, role=Role.KEY) if each.name in keys else each for each in each_column),
        found.keys,
        found.exact,
        found.approximate,
        correlations(paired),
        implications.associations(sample, paired, (*found.exact, *found.approximate)),
        implications.orderings(sample, paired),
        points.clusters(),
        points.outliers(),
        unsearched,
    )
