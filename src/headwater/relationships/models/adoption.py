"""Which of a model's figures have been seen to agree, and at which ages."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

from headwater.model.reconciliations import Figure, Period, Reconciliation

_MOSTLY = 0.9  # of the older periods must agree. Where the SQL may vary all must, since that would go on happening
_TO_MATURE = 2  # buckets more, for a ratio that the youngest periods had not yet reached


def adopted(its: Reconciliation, periods: Sequence[Period], first: int, age: Callable[[int], int]) -> Iterator[Figure]:
    """Each needs a period from the bucket `first` on: the newest may differ by a fault that is still going on."""
    for place, figure in enumerate(its.figures):
        agreeing = {each.bucket for each in periods if each.is_close(place)}
        newest = max(agreeing, default=first - 1)
        if figure.youngest is None and figure.ratio and newest >= first:
            older = [each.bucket for each in reversed(periods) if each.bucket <= newest]
            youngest = age(newest) + _TO_MATURE if its.parent and len(older) < len(periods) else 0
            if len(agreeing) >= (1 if its.may_vary else _MOSTLY) * len(older):
                figure = replace(figure, youngest=youngest)
            elif its.is_incremental:  # it keeps old values, so it is held only while they are young
                *_, last = takewhile(agreeing.__contains__, older)
                figure = replace(figure, youngest=youngest, oldest=age(last))
        yield figure
