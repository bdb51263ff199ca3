"""Counts repeats among digests, where the engine runs in this process: sorting is thrice as fast as its hashing."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Digests = NDArray[np.uint64]
_LEAST = np.uint64(1)


class Repeats(NamedTuple):
    """Each has a figure for each list."""

    repeats: list[float]
    distinct: list[float]  # NaN for no values, as is the next
    commonest: list[float]


def count_repeats(lists: Sequence[Digests]) -> Repeats:
    """A digest of 0 stands for a null, and is left out."""
    for each in lists:
        each.sort()
    filled = {place: each[each.searchsorted(_LEAST) :] for place, each in enumerate(lists) if each[-1]}
    figures = np.tile([[0], [np.nan], [np.nan]], len(lists))
    if filled:
        sizes, digests = np.array([len(each) for each in filled.values()]), np.concatenate([*filled.values()])
        starts = np.cumsum(sizes) - sizes
        is_repeat = np.concatenate([[False], digests[1:] == digests[:-1]])
        is_repeat[starts] = False
        # Only repeats are looked at from here on, since a key has next to none.
        places = np.flatnonzero(is_repeat)
        runs = np.flatnonzero(np.diff(places, prepend=-2) > 1)
        owners, lengths = np.searchsorted(starts, places[runs], "right") - 1, np.diff(runs, append=len(places))
        repeats, longest = np.bincount(owners, lengths, len(sizes)), np.zeros(len(sizes), np.int64)
        np.maximum.at(longest, owners, lengths)
        figures[:, [*filled]] = repeats, sizes - repeats, longest + 1
    return Repeats(*figures.tolist())
