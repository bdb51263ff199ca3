"""Values of the main key that an earlier bucket already holds: rows delivered again under a new time."""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Mapping
from math import ceil, floor, inf, isfinite, nan, ulp

from headwater.measure.queries import Results
from headwater.measure.rows import MAX_RANGES, Rows
from headwater.model.buckets import StatKey
from headwater.model.spec import Field
from headwater.sources.base import Row, Window

Range = tuple[float, float]
_EXACT = 2**53  # below this, a whole number is the same as a double
_EARLIER_FILES = 7  # buckets. Files have no index, so looking in them all would read every one at each scan


def key_of(rows: Rows) -> Field | None:
    is_snapshot = rows.spec.kind.is_snapshot or (rows.is_by_file and not rows.spec.files_add_rows)
    return None if is_snapshot else next(iter(rows.spec.keys), None)


def files_add_rows(rows: Rows, newest: int, now: float) -> bool:
    """Whether most of the dated files up to that bucket hold new keys alone, and so are no snapshots."""
    buckets = _files_up_to(rows, [newest])
    if len(buckets) < 2 or not rows.spec.keys:
        return False
    repeating = rows.relation.query(query(rows, rows.spec.keys[0], buckets[-1:], now))
    return 2 * len(repeating) < len(buckets) - 1


def _files_up_to(rows: Rows, buckets: Collection[int]) -> list[int]:
    """These buckets, each with the few before it that have files."""
    parts = rows.relation.dated_files.files if rows.relation.dated_files else ()
    filled = sorted({rows.spec.timeline.index_of_naive(part.time) for part in parts})
    ends = (bisect_right(filled, index) for index in buckets)
    return sorted({index for end in ends for index in filled[max(end - 1 - _EARLIER_FILES, 0) : end]})


def range_aggregates(rows: Rows) -> dict[StatKey, str]:
    """What gives the range of a bucket's keys, if they have one. Measured with the rest, it saves a pass."""
    if not (key := key_of(rows)) or not key.reading.is_number or rows.is_by_file:
        return {}
    templates = ("COUNT({raw})", "COUNT({x})", "MIN({x})", "MAX({x})")
    return {(key.name, each): each.format(**rows.symbols(key)) for each in templates}


def take_ranges(rows: Rows, results: Results) -> dict[int, Range]:
    """Removes those aggregates from the results."""
    stats = range_aggregates(rows)
    return _ranges((b, *(its.stats.pop(each, nan) for each in stats)) for b, its in results.items()) if stats else {}


def counted(
    rows: Rows, key: Field, buckets: Collection[int], known: Mapping[int, Range], now: float, are_all: bool
) -> dict[int, int]:
    """Keys that rise with time need no join: their ranges do not meet, and an index or a file's bounds can show it."""
    window = None
    if range_aggregates(rows):
        own = dict(known)
        if others := set(buckets) - known.keys():  # such as those of a backfill that was cut off
            own |= _ranges_in(rows, rows.select([key], others, now))
        every = own
        if own and not are_all:
            window = _window(key, own.values()) if rows.can_skip else None
            every = _ranges_in(rows, _between(rows, key, rows.select([key], None, now, window=window), own.values()))
        buckets = own.keys() & _overlapping(every)
    found = rows.relation.query(query(rows, key, buckets, now, window)) if buckets else []
    return {index: count for index, count in found if index in buckets}


def query(rows: Rows, key: Field, buckets: Collection[int], now: float, window: Window | None = None) -> str:
    """`window` holds every key of those buckets."""
    if rows.is_by_file:
        items = (rows.select([key], _files_up_to(rows, buckets), now),) * 2
    else:
        items = rows.select([key], None, now, window=window), rows.select([key], buckets, now)
    older, newer = (f"(SELECT b, {rows.symbols(key)['raw']} AS k FROM {item} AS r)" for item in items)
    return f"SELECT b, COUNT(DISTINCT k) FROM {rows.dialect.call('SEEN_BEFORE', newer, older)} GROUP BY b"


def _ranges_in(rows: Rows, item: str) -> dict[int, Range]:
    listed = ", ".join(range_aggregates(rows).values())
    return _ranges(rows.relation.query(f"SELECT b, {listed} FROM {item} AS r GROUP BY b"))


def _ranges(found: Iterable[Row]) -> dict[int, Range]:
    """A bucket with a key that is no finite number may meet any other."""
    return {b: (low, high) if read == filled else (-inf, inf) for b, filled, read, low, high in found if filled}


def _between(rows: Rows, key: Field, item: str, ranges: Collection[Range]) -> str:
    """For embedded DuckDB, which takes no window on a key but skips by its own bounds."""
    low, high = min(low for low, _ in ranges), max(high for _, high in ranges)
    if rows.can_skip or key.parsed or not max(abs(low), abs(high)) < _EXACT:
        return item
    return f"(SELECT * FROM {item} AS r WHERE {rows.symbols(key)['raw']} BETWEEN {floor(low)} AND {ceil(high)})"


def _overlapping(ranges: dict[int, Range]) -> set[int]:
    """The buckets that reach into the span of those before them."""
    found, least, most = set(), inf, -inf
    for index, (low, high) in sorted(ranges.items()):
        if low <= most and least <= high:
            found.add(index)
        least, most = min(least, low), max(most, high)
    return found


def _window(key: Field, ranges: Iterable[Range]) -> Window | None:
    """A little wider than the ranges, whose ends were rounded to doubles."""
    ranges = sorted(ranges)
    if key.parsed or not ranges or not all(isfinite(end) for each in ranges for end in each):
        return None
    merged: list[Range] = []
    for low, high in ((low - ulp(low), high + ulp(high) + 1) for low, high in ranges):
        if merged and (low <= merged[-1][1] + 1 or len(merged) == MAX_RANGES):
            merged[-1] = merged[-1][0], max(merged[-1][1], high)
        else:
            merged.append((low, high))
    return Window(key.column, tuple(merged))
