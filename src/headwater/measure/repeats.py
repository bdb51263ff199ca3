"""Values of the main key that an earlier bucket already holds: rows delivered again under a new time."""

from collections.abc import Collection, Iterable
from math import inf, isfinite, ulp

from headwater.measure.rows import MAX_RANGES, Rows
from headwater.model.outline import Field
from headwater.sources.base import Window

_Range = tuple[float, float]


def key_of(rows: Rows) -> Field | None:
    """None for dated files, each of which may be a full snapshot."""
    return None if rows.outline.whole or rows.is_by_file else next(iter(rows.outline.keys), None)


def counted(rows: Rows, key: Field, buckets: Collection[int], now: float, are_all: bool) -> dict[int, int]:
    """Keys that rise with time need no join: their ranges do not meet, and an index or a file's bounds can show it."""
    window = None
    if key.reading.is_number:
        own = _ranges(rows, key, rows.select([key], buckets, now))
        window = _window(key, own.values()) if rows.can_skip and not are_all else None
        every = own if are_all or not own else _ranges(rows, key, rows.select([key], None, now, window=window))
        buckets = own.keys() & _overlapping(every)
    found = rows.relation.query(query(rows, key, buckets, now, window)) if buckets else []
    return {index: count for index, count in found if index in buckets}


def query(rows: Rows, key: Field, buckets: Collection[int], now: float, window: Window | None = None) -> str:
    """`window` holds every key of those buckets."""
    items = rows.select([key], None, now, window=window), rows.select([key], buckets, now)
    older, newer = (f"(SELECT b, {rows.symbols(key)['raw']} AS k FROM {item} AS r)" for item in items)
    return f"SELECT b, COUNT(DISTINCT k) FROM {rows.dialect.call('SEEN_BEFORE', newer, older)} GROUP BY b"


def _ranges(rows: Rows, key: Field, item: str) -> dict[int, _Range]:
    """A bucket with a key that is no finite number may meet any other."""
    listed = "COUNT({raw}), COUNT({x}), MIN({x}), MAX({x})".format(**rows.symbols(key))
    found = rows.relation.query(f"SELECT b, {listed} FROM {item} AS r GROUP BY b")
    return {b: (low, high) if read == filled else (-inf, inf) for b, filled, read, low, high in found if filled}


def _overlapping(ranges: dict[int, _Range]) -> set[int]:
    """The buckets that reach into the span of those before them."""
    found, least, most = set(), inf, -inf
    for index, (low, high) in sorted(ranges.items()):
        if low <= most and least <= high:
            found.add(index)
        least, most = min(least, low), max(most, high)
    return found


def _window(key: Field, ranges: Iterable[_Range]) -> Window | None:
    """A little wider than the ranges, whose ends were rounded to doubles."""
    ranges = sorted(ranges)
    if key.parsed or not ranges or not all(isfinite(end) for each in ranges for end in each):
        return None
    merged: list[_Range] = []
    for low, high in ((low - ulp(low), high + ulp(high) + 1) for low, high in ranges):
        if merged and (low <= merged[-1][1] + 1 or len(merged) == MAX_RANGES):
            merged[-1] = merged[-1][0], max(merged[-1][1], high)
        else:
            merged.append((low, high))
    return Window(key.column, tuple(merged))
