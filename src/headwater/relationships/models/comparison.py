"""What one look at a model finds, and how large each difference is."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from headwater.model.reconciliations import Period, Reconciliation

# The least difference that matters is three rows' worth, but within these shares of a period's figure.
FEW_ROWS, _LEAST_SHARE, _MOST_SHARE = 3, 0.001, 0.01
NEGLIGIBLE = 1e-4  # what adding fractions in another order may leave of a sum that is zero


@dataclass(frozen=True)
class Comparison:
    """What one scan has found."""

    periods: Sequence[Period]  # with rows on either side, oldest first
    buckets: Collection[int] | None = None  # that were looked at, if not all
    is_behind: bool = False  # there are newer rows than the model's newest
    has_clock: bool = False  # so that even a minute's would show
    last: int | None = None  # the current bucket, if the model has rows in later ones

    @classmethod
    def as_before(cls, before: Reconciliation) -> "Comparison":
        periods = [Period(e.bucket, e.stored, e.expected, e.gaps, e.is_identical) for e in before.periods]
        return cls(periods, last=before.last)


def period_of(
    bucket: int,
    stored: tuple[float, ...],
    expected: tuple[float, ...],
    sizes: Sequence[float],
    tolerances: Sequence[float] = (),
) -> Period:
    """`sizes` are what each figure's difference is a share of."""
    share = min(max(FEW_ROWS / max(sizes[0], 1), _LEAST_SHARE), _MOST_SHARE)
    least = (max(share, tolerance) * size for size, tolerance in zip_longest(sizes, tolerances, fillvalue=0))
    gaps = (round(abs(a - b) / max(each, NEGLIGIBLE), 2) for a, b, each in zip(stored, expected, least, strict=True))
    return Period(bucket, stored, expected, tuple(gaps))
