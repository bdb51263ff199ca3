"""Decides which buckets a scan measures, so that it costs what is new and still notices what changed."""

from collections.abc import Collection, Mapping

from headwater.model.history import YOUNG_BUCKETS, Bucket, History
from headwater.model.spec import TableSpec

_TRAILING = 2  # the newest buckets, whose rows are still being updated
_PROBED_AGE = 7  # the bucket of this age is verified first, which shows whether columns fill late
# Cells that one scan may spend on older buckets whose count has not moved: those with an anomaly, then the rest.
_MARKED_CELLS = 10_000_000
_VERIFIED_CELLS = 1_000_000
_SERVERS_SHARE = 0.1  # of those: a row store takes ten times as long over a cell
SMALL_IN_A_SERVER = 200_000  # rows, which can all be counted at each scan
_YOUNG_DAYS = 7  # which are counted at each scan, however fine the grain
_TURNS = 20  # scans, in which all of a larger table's old buckets are counted again


def due(
    counts: Mapping[int, int],
    stored: Mapping[int, Bucket],
    token: str | None,
    marked: Collection[int],
    spec: TableSpec,
    in_a_server: bool,
) -> tuple[set[int], set[int]]:
    """The buckets that are new, recent or have moved, and the older ones whose turn it is to be verified."""
    moved = {index for index, count in counts.items() if index not in stored or stored[index].rows != count}
    doubtful = {index for index in counts if index not in moved and (token is None or stored[index].token != token)}
    newest = sorted(counts)[::-1]
    recent = doubtful & set(newest[: _TRAILING + _filling(stored, spec)])
    probe, width = newest[_PROBED_AGE : _PROBED_AGE + 1], len(spec.fields) / (_SERVERS_SHARE if in_a_server else 1)
    in_turn = sorted(doubtful - recent, key=lambda index: (index not in probe, stored[index].measured_at, -index))
    verified = _within(_MARKED_CELLS / max(width, 1), [index for index in in_turn if index in marked], counts)
    verified |= _within(_VERIFIED_CELLS / max(width, 1), [index for index in in_turn if index not in verified], counts)
    return moved | recent, verified


def settled(history: History, now: int) -> tuple[range, range]:
    """The buckets that are not expected to change, and the run of them whose turn it is to be counted.

    The oldest are not among them, since a table that keeps a rolling window drops those. The first and last hold rows.
    """
    assert history.spec
    timeline = history.spec.timeline
    live = sorted(history.live)
    elapsed = now - timeline.index(history.last_scan)
    young = max(_PROBED_AGE, timeline.buckets_in(_YOUNG_DAYS), _TRAILING + _filling(history.buckets, history.spec))
    old = [index for index in live if live[0] + elapsed < index <= live[-1] - young]
    every = range(old[0], old[-1] + 1) if old else range(0)
    length = len(every) // _TURNS + 1
    return every, every[history.scans % _TURNS * length :][:length]


def is_last_turn(history: History) -> bool:
    return history.scans % _TURNS == _TURNS - 1


def _filling(stored: Mapping[int, Bucket], spec: TableSpec) -> int:
    """For how many more buckets this table's rows have been seen to change, or look as if they will."""
    timeline = spec.timeline
    ages = [timeline.index(max(bucket.drafts)) - index - 1 for index, bucket in stored.items() if bucket.drafts]
    leads = [timeline.buckets_in(2 * field.lead_days) for field in spec.fields if field.fills_late]
    return min(max([0, *ages, *leads]), YOUNG_BUCKETS)


def _within(budget: float, indexes: list[int], counts: Mapping[int, int]) -> set[int]:
    """At least one, so that a table of huge buckets is still worked through."""
    taken: set[int] = set()
    for index in indexes:
        budget -= counts[index]
        if budget < 0 and taken:
            break
        taken.add(index)
    return taken
