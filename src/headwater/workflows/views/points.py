"""A single series' newest points, with their band."""

import numpy as np

from headwater.detect.context import DetectionContext
from headwater.detect.points.band import reach_of
from headwater.detect.points.peaks import Spacing
from headwater.detect.points.series import PointSeries
from headwater.metrics.catalogue import POINT_VALUE
from headwater.results.series import Point, Series

_MOST_POINTS = 5000


def series_of_points(context: DetectionContext, name: str, last: int | None) -> Series:
    """Those of the `last` buckets."""
    buckets, spacing = (
        [each for each in context.measurements.values() if name in each.points],
        Spacing(context.spec.interval),
    )
    in_a_bucket = context.timeline.grain.seconds // spacing.interval
    count = min(_MOST_POINTS, (last or len(buckets)) * in_a_bucket)
    oldest = max((each.index for each in buckets), default=0) - (count + reach_of(spacing)) // in_a_bucket - 1
    column = PointSeries(context, name, 0, np.zeros(0)).extended([each for each in buckets if each.index >= oldest])
    places, points = np.flatnonzero(np.isfinite(column.values))[-count:], []
    if places.size:
        with np.errstate(all="ignore"):
            (values, band), outside = column.with_band(POINT_VALUE), column.sides()[places] != 0
        numbers = np.stack([each[places] for each in (values, *band)], axis=1)
        cells = zip(
            places.tolist(),
            np.where(np.isfinite(numbers), numbers, np.array(None)).tolist(),
            outside.tolist(),
            strict=True,
        )
        points = [Point(column.start(place), its[0], its[1], its[2], its[3], odd) for place, its, odd in cells]
    return Series(name, POINT_VALUE.name, None, (), False, column.model(POINT_VALUE), tuple(points))
