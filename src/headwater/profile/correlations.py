"""How strongly two columns go together in the sample."""

from collections.abc import Iterator, Sequence
from itertools import combinations, product

import numpy as np

from headwater.model.arrays import Floats
from headwater.model.spec import Role
from headwater.profile.findings import Correlation
from headwater.profile.sample import Values

PEARSON = "Pearson"
_NOTABLE, _FEWEST_ROWS, _MOST = 0.5, 20, 50
_LEVELS = 200


def measures(columns: Sequence[Values]) -> list[tuple[str, Floats]]:
    its = (each for each in columns if each.field.role is Role.MEASURE and len(each.labels) > 2)
    return [(each.name, each.numbers) for each in its if each.numbers is not None]


def categories(columns: Sequence[Values]) -> list[Values]:
    return [
        each
        for each in columns
        if each.field.role in (Role.CATEGORY, Role.FLAG, Role.REFERENCE) and 1 < len(each.labels) <= _LEVELS
    ]


def correlations(columns: Sequence[Values]) -> tuple[Correlation, ...]:
    """The strongest first."""
    with np.errstate(all="ignore"):
        found = [each for each in _all(columns) if abs(each.value) >= _NOTABLE]
    return tuple(sorted(found, key=lambda each: -abs(each.value))[:_MOST])


def _all(columns: Sequence[Values]) -> Iterator[Correlation]:
    numbers, labelled = measures(columns), categories(columns)
    ranks = {name: _ranks(its) for name, its in numbers}
    for (a, x), (b, y) in combinations(numbers, 2):
        if (both := np.isfinite(x + y)).sum() >= _FEWEST_ROWS:
            straight, ranked = (float(np.corrcoef(p[both], q[both])[0, 1]) for p, q in ((x, y), (ranks[a], ranks[b])))
            # Ranks tell better where the line bends, and where a few far values make or break it.
            is_straight = abs(straight - ranked) < 0.1 or (abs(straight) > abs(ranked) >= _NOTABLE)
            yield Correlation((a, b), *((PEARSON, straight) if is_straight else ("Spearman", ranked)))
    for first, second in combinations(labelled, 2):
        yield Correlation((first.name, second.name), "Cramér's V", _cramer(first, second))
    for category, (name, _) in product(labelled, numbers):
        yield Correlation((category.name, name), "correlation ratio", _ratio(category, ranks[name]))


def _ranks(numbers: Floats) -> Floats:
    _, places, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    return np.where(np.isnan(numbers), np.nan, (np.cumsum(counts) - counts / 2)[places])


def _cramer(a: Values, b: Values) -> float:
    """Less what chance gives to so many cells."""
    rows, height, width = len(a.codes), len(a.labels), len(b.labels)
    cells = np.bincount(a.codes * width + b.codes, minlength=height * width).reshape(height, width)
    phi = np.nansum(cells**2 / np.outer(a.counts, b.counts)) - 1 - (height - 1) * (width - 1) / (rows - 1)
    levels = min(n - (n - 1) ** 2 / (rows - 1) for n in (height, width))
    return float(np.sqrt(np.clip(phi / (levels - 1), 0, 1))) if rows >= _FEWEST_ROWS and levels > 1 else 0


def _ratio(category: Values, ranks: Floats) -> float:
    """The root of the share of a measure's variance that the category explains, beyond chance."""
    codes, ranks = category.codes[np.isfinite(ranks)], ranks[np.isfinite(ranks)]
    counts = np.bincount(codes)
    if len(ranks) < max(_FEWEST_ROWS, 2 * (levels := int(np.count_nonzero(counts)))):
        return 0
    within = ((ranks - (np.bincount(codes, ranks) / counts)[codes]) ** 2).sum() / (len(ranks) - levels)
    return float(np.sqrt(np.clip(1 - within / ranks.var(ddof=1), 0, 1)))
