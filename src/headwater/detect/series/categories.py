"""A category's stored counts as series: each value's share, new and vanished values, and the whole mix."""

from collections.abc import Container

import numpy as np

from headwater.detect.series.matrix import Series, Stats
from headwater.detect.state import State
from headwater.detect.windows import USUAL_DAYS, Windows
from headwater.metrics import catalogue
from headwater.metrics.metric import Metric
from headwater.model.arrays import Flags, Floats, Ints
from headwater.model.spec import TableSpec

_MAX_SHARES = 100  # the values that are seen first have series of their own
_MAX_OTHERS = 2000  # and this many of the latest others are remembered, so as not to be new again
_NEARLY_ALWAYS = 0.8  # of recent buckets: such a value can vanish
_SURELY_THERE = 8  # with this many rows expected, none is no accident
_NOTABLE = 0.02
CHURN_DAYS, CHURN_COUNT = 150, 2  # where new values keep coming to stay, such as versions, they are no news
_TAKEOVER = 0.6  # unless the mix is all but replaced at once


class Category:
    def __init__(self, name: str, stats: Stats, indexes: Ints, earlier: int, spec: TableSpec, state: State) -> None:
        self._totals, self._state = stats.of(name, "filled"), state
        self._settles = spec.timeline.buckets_in(7, at_least=3)  # rows for which a value is new, or missed
        self._churn = spec.timeline.buckets_in(CHURN_DAYS, at_least=CHURN_DAYS)
        counted = zip(stats.buckets, self._totals.tolist(), strict=True)
        shares = [{label: n / total for label, n in bucket.values.get(name, {}).items()} for bucket, total in counted]
        self._chief: dict[str, int] = state.value("chief", {})  # this and the next: the row that each was first in
        self._others: dict[str, int] = state.value("others", {})
        followed = [self._follow(row, its) for row, its in enumerate(shares, earlier)]
        self._new, self._excused = [new for new, _ in followed], np.array([churns for _, churns in followed], bool)
        self._labels = [*(chief := sorted(self._chief)), None]
        self._known = np.array([[*(its.get(label, 0) for label in chief), 0] for its in shares], float)
        self._known = np.nan_to_num(self._known.reshape(len(shares), len(self._labels)))
        self._shares = np.where(self._totals[:, None] > 0, self._known, np.nan)
        self._windows = Windows(state, indexes, spec)
        self._by_label = Windows(state.by_series("labels", [(label,) for label in self._labels]), indexes, spec)
        self._errors = self._clumping()

    def passes_through(self, values: Container[str], is_young: Flags) -> None:
        """Values that only young rows have are not new there, though no settled bucket has shown them."""
        for row in np.flatnonzero(is_young).tolist():
            self._new[row] = {label: share for label, share in self._new[row].items() if label not in values}

    def series(self, metric: Metric) -> list[Series]:
        if metric is catalogue.SHARE:
            shares = zip(self._shares.T, self._labels, strict=True)
            return [Series(values, self._errors, excused=self._excused, detail=label) for values, label in shares]
        if metric is catalogue.MIX_CHANGE:
            return [self._mix_change()]
        if metric is catalogue.NEW_VALUES:
            rates = np.array([sum(new.values()) for new in self._new], float)
            labels = {row: max(sorted(new), key=new.__getitem__) for row, new in enumerate(self._new) if new}
        else:
            labels = self._largest(parts := self._vanished(), rates := parts.sum(axis=1))
        return [Series(np.where(self._totals > 0, rates, np.nan), self._errors, 0, self._excused, labels)]

    def _follow(self, row: int, shares: dict[str, float]) -> tuple[dict[str, float], bool]:
        """The shares of the values that are still new in a bucket, and whether such change is the column's way."""
        chief, others, stays = self._chief, self._others, self._state.value("stays", [])
        for label in sorted(shares.keys() - chief.keys() - others.keys(), key=lambda label: (-shares[label], label)):
            (chief if len(chief) < _MAX_SHARES else others)[label] = row
        first = next(iter(chief.values()), row) + self._settles
        ages = {label: row - debut for label in shares if (debut := chief.get(label, others.get(label, row))) >= first}
        while len(others) > _MAX_OTHERS:
            del others[next(iter(others))]
        if any(age == self._settles and shares[label] >= _NOTABLE for label, age in ages.items()):
            stays[:] = [*stays, row][-CHURN_COUNT:]
        last = self._state.value("last", {})
        churns = len(stays) == CHURN_COUNT and row - stays[0] < self._churn
        churns = churns and sum(abs(shares.get(each, 0) - last.get(each, 0)) for each in shares | last) / 2 < _TAKEOVER
        last.clear()
        last.update(shares)
        return {label: shares[label] for label, age in ages.items() if age < self._settles}, churns

    def _vanished(self) -> Floats:
        """The usual share of the values that were nearly always there until lately, and are absent now."""
        skipped = max(self._settles // self._windows.in_a_day, 3) - 1
        buckets = self._windows.total("buckets", self._totals[:, None] > 0, skipped)
        usual = self._by_label.total("sums", self._known, skipped) / buckets
        present = self._by_label.total("present", self._known > 0, skipped) / buckets
        # One that has been absent before may come in clumps, of which far fewer are expected than of rows.
        variance = self._by_label.total("squares", self._known**2, skipped) / buckets - usual**2
        clump = np.where(present < 1, np.fmax((variance * self._totals[:, None] / usual + 1) / 2, 1), 1)
        is_expected = usual * self._totals[:, None] >= _SURELY_THERE * clump
        was_there = (present >= _NEARLY_ALWAYS) & (buckets >= 5) & is_expected
        return np.where(was_there & (self._known == 0), usual, 0)

    def _mix_change(self) -> Series:
        """The share of rows that would have to change value to give the usual mix, less what sampling explains."""
        usual = self._by_label.quantile("shares", self._shares)
        changes = np.abs(self._shares - usual)
        by_chance = np.sqrt(2 * usual * (1 - usual) / (np.pi * self._totals[:, None]))
        distances = (changes - by_chance).sum(axis=1).clip(0) / 2
        return Series(distances, self._errors, 0, self._excused, self._largest(changes, distances))

    def _largest(self, parts: Floats, totals: Floats) -> dict[int, str]:
        return {row: self._labels[parts[row].argmax()] or "" for row in np.flatnonzero(totals > 0).tolist()}

    def _clumping(self) -> Floats:
        """Rows that come in clumps make every share noisier alike. Common values show by how much, and rare ones,
        which would look steady until a clump hit them, borrow that. It compares like days, a week apart.
        """
        angles = np.arcsin(np.sqrt(self._shares.clip(0, 1)))
        steps = np.abs(angles - self._by_label.previous("angles", angles, self._settles))
        deviation = self._windows.quantile("steps", (steps * self._known).sum(axis=1), 2 * USUAL_DAYS) / 1.05
        sampling = 1.5 * 0.25 / self._windows.quantile("totals", self._totals)
        return np.asarray(np.sqrt(np.fmax(deviation**2 - sampling, 0)))
