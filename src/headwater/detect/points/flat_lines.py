"""A series that stands still for far longer than it has before, as a stuck sensor or a cached answer does."""

from collections.abc import Iterator

import numpy as np

from headwater.detect.points.peaks import REMEMBERED
from headwater.detect.points.runs import Run, Search

_LONGER = 3  # times the longest that it has stood still, and one point more
_FEWEST_POINTS = 6


def flat_lines(search: Search) -> Iterator[Run]:
    values, spacing = search.values, search.spacing
    places = np.flatnonzero(np.isfinite(values))
    starts = np.flatnonzero(np.diff(values[places], prepend=np.nan) != 0)
    lengths, least = np.diff(starts, append=len(places)), max(_FEWEST_POINTS, spacing.hour)
    for n in np.flatnonzero((lengths >= least) & (places[starts] >= search.since)).tolist():
        first = int(places[starts[n]])
        oldest = int(np.searchsorted(places, first - REMEMBERED * spacing.block))
        earlier = starts[np.searchsorted(starts, oldest) : n + 1]
        longest = int(np.diff(earlier, prepend=oldest).max())
        # One that has paused before, such as each night, may do so for a weekend.
        is_known = first - places[oldest] >= (spacing.week if longest >= least else spacing.day)
        if not is_known or lengths[n] < (needed := max(least, _LONGER * (longest + 1))):
            continue
        if (shown_at := int(places[starts[n] + needed - 1])) < first + spacing.week:
            its, after = search.week_from(first)
            over_at = int(its[lengths[n]]) if lengths[n] < len(its) else after
            yield Run(first, int(its[: lengths[n]][-1]), shown_at, over_at, bool(lengths[n] > len(its)))
