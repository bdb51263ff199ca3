"""A category's share falls when its rows are lost, and also when they are relabelled. Only the total tells which."""

from collections.abc import Collection, Sequence
from statistics import median

from headwater.diagnose.probes.segments import Cell
from headwater.model.buckets import BucketCount
from headwater.model.timeline import Grain, Timeline

_SEASONS = 4  # enough to outvote a holiday, and few enough to follow growth
_GONE, _MOVED = 0.5, 0.25  # of the rows that a value lacks: the least the table must, and the most another may gain


def usual_rows(
    bad: Sequence[BucketCount], filled: Sequence[BucketCount], odd: Collection[int], grain: Grain
) -> float | None:
    """What the bad buckets would have held, going by the same times in the weeks before."""
    season, total = Timeline(grain).buckets_in(7), 0.0
    healthy = [each for each in filled if each.index < bad[0].index and each.index not in odd]
    for bucket in bad:
        alike = [each.rows for each in healthy if (bucket.index - each.index) % season == 0]
        if not alike:
            return None
        total += median(alike[-_SEASONS:])
    return total


def were_lost(total: Cell, values: Sequence[Cell], usual: float) -> bool:
    """Whether the table is short by about as many rows as one of a column's values is, and no other has gained them."""

    def missing(cell: Cell) -> float:
        return cell.healthy_denominator / total.healthy_denominator * usual - cell.denominator

    if len(values) < 2:
        return False
    shortest, *others = sorted(values, key=missing, reverse=True)
    # Daily totals are noisy, so the other values are held to their shares among themselves.
    scale = sum(each.denominator for each in others) / max(sum(each.healthy_denominator for each in others), 1)
    moved = max(abs(each.denominator - each.healthy_denominator * scale) for each in others)
    return usual - total.denominator > _GONE * missing(shortest) and moved < _MOVED * missing(shortest)
