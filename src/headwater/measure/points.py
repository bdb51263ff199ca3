"""The points of a table that has one row an interval: each measure's value in each interval of a bucket."""

from array import array
from collections.abc import Collection, Iterator

import numpy as np

from headwater.measure.rows import Rows, batches

_CELLS = 2_000_000  # that one query returns


def queries(rows: Rows, buckets: Collection[int], now: float) -> Iterator[str]:
    """Rows that share an interval are averaged."""
    spec = rows.spec
    if not (fields := spec.point_fields):
        return
    place = rows.dialect.render(f"AS_WHOLE(t / {spec.interval})")
    means = ", ".join(rows.dialect.render("AVG(:x)", **rows.symbols(field)) for field in fields)
    for some in batches(sorted(buckets), max(_CELLS // (_in_a_bucket(rows) * len(fields)), 1)):
        item = f"(SELECT r.*, {place} AS p FROM {rows.select(fields, some, now)} AS r)"
        yield f"SELECT p, {means} FROM {item} AS r GROUP BY p"


def measure(rows: Rows, buckets: Collection[int], now: float) -> dict[int, dict[str, "array[float]"]]:
    """By bucket and field. An interval with no value is NaN."""
    found: dict[int, dict[str, array[float]]] = {}
    for sql in queries(rows, buckets, now):
        fields, size = rows.spec.point_fields, _in_a_bucket(rows)
        answer = np.array(rows.relation.query(sql), dtype=float).reshape(-1, 1 + len(fields))
        owners, places = np.divmod(answer[:, 0].astype(np.int64), size)
        indexes, owners = np.unique(owners, return_inverse=True)
        grid = np.full((len(indexes), len(fields), size), np.nan)
        grid[owners, :, places] = answer[:, 1:]
        for index, its in zip(indexes.tolist(), grid, strict=True):
            found[index] = {field.name: array("d", each.tobytes()) for field, each in zip(fields, its, strict=True)}
    return found


def _in_a_bucket(rows: Rows) -> int:
    return rows.spec.timeline.grain.seconds // rows.spec.interval
