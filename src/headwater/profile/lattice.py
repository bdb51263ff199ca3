"""The search for minimal keys and functional dependencies. A set of columns is a bit mask.

Two rows that agree on some columns show that those, and every subset of them, determine none of the others. So each
target keeps its minimal candidates, and each such witness replaces the candidates that it refutes by larger ones. A key
is what determines the row itself, on which no two rows agree.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from headwater.model.arrays import Ints

# Given a set, the rows of the sample that repeat it and its targets: those that the whole table refutes, if asked.
Refuter = Callable[[int, int, Collection[int]], Collection[int] | None]


@dataclass
class Found:
    holding: list[tuple[int, int, int]] = field(default_factory=list)  # (set, target, rows that repeat the set)
    unconfirmed: int = 0  # candidates that hold in the sample
    cut_at: int | None = None  # sets of this size and larger were not all searched


class Lattice:
    def __init__(self, codes: Ints) -> None:
        """A row a row, and a column a column."""
        self.row = width = codes.shape[1]  # the target that stands for the row itself
        self._codes = codes[np.lexsort(codes.T)].astype(np.int32)  # so that like rows meet, and make strong witnesses
        random = np.random.default_rng(0)
        sizes = (int(column.max(initial=0)) + 1 for column in self._codes.T)
        self._hashes = [random.integers(2**62, size=n)[its] for n, its in zip(sizes, self._codes.T, strict=True)]
        self._type: Any = np.int64 if width < 63 else object
        self._candidates = [np.zeros(1, self._type) for _ in range(width + 1)]

    def search(self, largest: int | None, is_late: Callable[[], bool], refute: Refuter | None) -> Found:
        found = Found()
        for size in range(self.row + 1):
            if not any(mask.bit_count() >= size for its in self._candidates for mask in its.tolist()):
                break
            if largest is not None and size > largest:
                found.cut_at = size
                break
            repeats, witnesses = {}, set()
            for mask, targets in self._of_size(size).items():
                if not is_late():
                    repeats[mask], its = self._in_sample(mask, targets)
                    witnesses.update(its)
                else:
                    found.cut_at = size
            self._learn(witnesses)
            self._confirm(size, repeats, refute, found)
            if found.cut_at is not None:
                break
        return found

    def _confirm(self, size: int, repeats: dict[int, int], refute: Refuter | None, found: Found) -> None:
        """Those with the most rows behind them first."""
        standing = self._of_size(size)
        for mask in sorted(standing.keys() & repeats.keys(), key=lambda each: (-repeats[each], each)):
            if (refuted := refute(mask, repeats[mask], standing[mask]) if refute else ()) is None:
                found.unconfirmed += len(standing[mask])
                continue
            for target in standing[mask]:
                if target in refuted:
                    self._refute(mask, target)
                else:
                    found.holding.append((mask, target, repeats[mask]))

    def _of_size(self, size: int) -> dict[int, list[int]]:
        targets = defaultdict(list)
        for target, its in enumerate(self._candidates):
            for mask in its.tolist():
                if mask.bit_count() == size:
                    targets[mask].append(target)
        return targets

    def _in_sample(self, mask: int, targets: Collection[int]) -> tuple[int, set[int]]:
        """The rows that repeat the set, and for each target that they refute, the witness that agrees on most."""
        hashes = sum((self._hashes[n] for n in members(mask)), np.zeros(len(self._codes), np.int64))
        order = np.argsort(hashes, kind="stable")
        ordered = hashes[order]
        if not (pairs := np.flatnonzero(ordered[1:] == ordered[:-1])).size:
            return 0, set()
        agree = self._codes[order[pairs]] == self._codes[order[pairs + 1]]
        sizes, witnesses = agree.sum(axis=1) + 1, set()
        for target in targets:
            scores = sizes if target == self.row else sizes * ~agree[:, target]
            if scores[best := scores.argmax()]:
                witnesses.add(sum(1 << n for n in np.flatnonzero(agree[best]).tolist()))
        return len(pairs), witnesses

    def _learn(self, witnesses: Iterable[int]) -> None:
        for witness in sorted(witnesses, key=lambda each: (-each.bit_count(), each)):
            for target in (n for n in range(self.row + 1) if not witness >> n & 1):
                self._refute(witness, target)

    def _refute(self, witness: int, target: int) -> None:
        its = self._candidates[target]
        if (is_refuted := (its & ~witness) == 0).any():
            kept, bits = its[~is_refuted], [1 << n for n in range(self.row) if n != target and not witness >> n & 1]
            self._candidates[target] = np.concatenate([kept, *_grown(its[is_refuted], bits, kept, witness)])


def _grown(refuted: Any, bits: Iterable[int], kept: Any, witness: int) -> Iterator[Any]:
    """Each with one more column, unless a smaller candidate is then within it."""
    outside = kept & ~witness
    for bit in bits:
        larger, rivals = refuted | bit, kept[outside == bit]
        yield larger[~((rivals[None, :] & ~larger[:, None]) == 0).any(axis=1)]


def members(mask: int) -> list[int]:
    return [n for n in range(mask.bit_length()) if mask >> n & 1]
