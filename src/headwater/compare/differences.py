"""Matches fetched rows by their key, and checks each difference again with a tolerance."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from headwater.compare.forms import SECOND, Pair, numeric
from headwater.compare.narrowing import Suspects
from headwater.compare.times import Recent
from headwater.model.comparison import ListedRow, RowStatus
from headwater.sources.base import Row


@dataclass(frozen=True, slots=True)
class Difference:
    status: RowStatus
    a: Row  # empty where that side has no such row
    b: Row
    changed: tuple[int, ...] = ()  # places among the pairs

    def listed(self, pairs: Sequence[Pair], key: Sequence[Pair]) -> ListedRow:
        row = self.a or self.b
        return ListedRow(
            self.status,
            {pair.name: pair.shown(row[pairs.index(pair)]) for pair in key},
            {pairs[n].name: (pairs[n].shown(self.a[n]), pairs[n].shown(self.b[n])) for n in self.changed},
        )


def differences(
    found: Suspects, pairs: Sequence[Pair], key: Sequence[Pair], horizons: Sequence[Recent]
) -> Iterator[Difference]:
    """In the order of their keys."""
    places = [pairs.index(pair) for pair in key]
    dated = [(pairs.index(each.pair), each.after * SECOND, each.until * SECOND) for each in horizons]
    by_key: defaultdict[Row, tuple[list[Row], list[Row]]] = defaultdict(lambda: ([], []))
    for side, rows in enumerate((found.a, found.b)):
        for row in rows:
            by_key[tuple(row[n] for n in places)][side].append(row)

    def is_recent(row: Row) -> bool:
        return bool(row) and any((time := numeric(row[n])) is not None and low < time <= high for n, low, high in dated)

    for its in sorted((its for its, (ours, theirs) in by_key.items() if ours != theirs), key=_order):
        ours, theirs = map(Counter, by_key[its])
        unmatched = (sorted(rows.elements(), key=_order) for rows in (ours - theirs, theirs - ours))
        for a, b in zip_longest(*unmatched, fillvalue=()):
            changed = tuple(n for n, pair in enumerate(pairs) if not pair.agree(a[n], b[n])) if a and b else ()
            if changed or not (a and b):
                unpaired = RowStatus.MISSING if a else RowStatus.DUPLICATE if ours else RowStatus.EXTRA
                status = RowStatus.CHANGED if changed else unpaired
                yield Difference(RowStatus.PENDING if is_recent(a) or is_recent(b) else status, a, b, changed)


def _order(texts: Row) -> list[tuple[int, str]]:
    """Shorter first, which puts whole numbers in order."""
    return [(-1, "") if text is None else (len(text), text) for text in texts]
