"""A category's stored counts as series: each value's share, new and vanished values, and the whole mix."""

from collections.abc import Mapping, Sequence

import numpy as np

from headwater.detect.panel.stats import USUAL_WINDOW, Series, Stats
from headwater.detect.series import Flags, Floats, past_quantile
from headwater.metrics import catalogue
from headwater.metrics.metric import Metric
from headwater.model.timeline import Timeline

_MAX_LABELS = 2000  # a category that has burst into more is followed by its commonest
_MAX_SHARES = 100
_NEARLY_ALWAYS = 0.8  # of recent buckets: such a value can vanish
_SURELY_THERE = 8  # with this many rows expected, none is no accident
_NOTABLE = 0.02
_CHURN_WINDOW, _CHURN_DEBUTS = 150, 2  # where new values keep coming to stay, such as versions, they are no news
_TAKEOVER = 0.6  # unless the mix is all but replaced at once


class Category:
    def __init__(self, name: str, stats: Stats, timeline: Timeline) -> None:
        self._totals = stats.of(name, "filled")
        self._labels, counts = _counts([bucket.values.get(name, {}) for bucket in stats.buckets], self._totals)
        self._shares = counts / self._totals[:, None]
        self._known = np.nan_to_num(self._shares)
        self._settles = max(3, timeline.buckets_in(7))  # buckets for which a value is new, or missed
        self._rows = np.arange(len(counts))
        self._debuts = np.where(counts > 0, self._rows[:, None], len(counts)).min(axis=0, initial=len(counts))
        self._chief = sorted(np.argsort(-self._known.max(axis=0, initial=0), kind="stable")[:_MAX_SHARES].tolist())
        self._errors, self._excused = self._clumping(), self._churning()

    def series(self, metric: Metric) -> list[Series]:
        if metric is catalogue.SHARE:
            shares = ((self._shares[:, place], self._labels[place]) for place in self._chief)
            return [Series(values, self._errors, excused=self._excused, detail=label) for values, label in shares]
        if metric is catalogue.MIX_CHANGE:
            return [self._mix_change()]
        parts = self._new() if metric is catalogue.NEW_VALUES else self._vanished()
        rates = np.where(self._totals > 0, parts.sum(axis=1), np.nan)
        labels = {row: self._labels[parts[row].argmax()] for row in np.flatnonzero(rates > 0).tolist()}
        return [Series(rates, self._errors, excused=self._excused, labels=labels)]

    def _is_newcomer(self) -> Flags:
        return np.asarray(self._debuts >= self._debuts.min(initial=len(self._rows)) + self._settles)

    def _new(self) -> Floats:
        return np.where(self._is_newcomer() & (self._rows[:, None] < self._debuts + self._settles), self._known, 0)

    def _vanished(self) -> Floats:
        """The usual share of the values that were nearly always there until lately, and are absent now."""
        ends = np.maximum(self._rows - self._settles + 1, 0)

        def in_window(values: Floats | Flags) -> Floats:
            sums = np.concatenate([np.zeros((1, values.shape[1])), np.cumsum(values, axis=0)])
            return np.asarray(sums[ends] - sums[np.maximum(ends - USUAL_WINDOW, 0)])

        buckets = in_window(self._totals[:, None] > 0)
        usual, present = in_window(self._known) / buckets, in_window(self._known > 0) / buckets
        was_there = (present >= _NEARLY_ALWAYS) & (buckets >= 5) & (usual * self._totals[:, None] >= _SURELY_THERE)
        return np.where(was_there & (self._known == 0), usual, 0)

    def _mix_change(self) -> Series:
        """The share of rows that would have to change value to give the usual mix, less what sampling explains."""
        shares = self._shares[:, self._chief]
        usual = past_quantile(shares, USUAL_WINDOW)
        changes = np.abs(shares - usual)
        by_chance = np.sqrt(2 * usual * (1 - usual) / (np.pi * self._totals[:, None]))
        distances = (changes - by_chance).sum(axis=1).clip(0) / 2 if self._chief else self._totals * np.nan
        labels = {
            row: self._labels[self._chief[changes[row].argmax()]] for row in np.flatnonzero(distances > 0).tolist()
        }
        return Series(distances, np.hypot(0.4 / np.sqrt(self._totals), self._errors), 0, self._excused, labels)

    def _clumping(self) -> Floats:
        """Rows that come in clumps make every share noisier alike. Common values show by how much, and rare ones,
        which would look steady until a clump hit them, borrow that. It compares like days, a week apart.
        """
        angles = np.arcsin(np.sqrt(self._shares[:, self._chief].clip(0, 1)))
        lag = min(self._settles, len(angles))
        steps = np.abs(angles - np.concatenate([np.full((lag, len(self._chief)), np.nan), angles[: len(angles) - lag]]))
        typical = (steps * self._known[:, self._chief]).sum(axis=1)
        deviation = past_quantile(typical, 2 * USUAL_WINDOW) / 1.05
        return np.asarray(np.sqrt(np.fmax(deviation**2 - 1.5 * 0.25 / past_quantile(self._totals, USUAL_WINDOW), 0)))

    def _churning(self) -> Flags:
        settled = self._debuts + self._settles
        places = np.flatnonzero(self._is_newcomer() & (settled < len(self._rows)))
        stayed = np.flatnonzero(np.bincount(settled[places][self._known[settled[places], places] >= _NOTABLE]))
        since = self._rows[:, None] - stayed
        at_once = np.abs(np.diff(self._known, axis=0, prepend=0)).sum(axis=1) / 2
        return np.asarray(
            (((since >= 0) & (since < _CHURN_WINDOW)).sum(axis=1) >= _CHURN_DEBUTS) & (at_once < _TAKEOVER)
        )


def _counts(counted: Sequence[Mapping[str, int]], totals: Floats) -> tuple[list[str], Floats]:
    peaks: dict[str, float] = {}
    for counts, total in zip(counted, totals.tolist(), strict=True):
        for label, count in counts.items():
            peaks[label] = max(peaks.get(label, 0), count / total)
    labels = sorted(sorted(peaks, key=lambda label: -peaks[label])[:_MAX_LABELS])
    places = {label: place for place, label in enumerate(labels)}
    matrix = np.zeros((len(counted), len(labels) + 1))
    for row, counts in enumerate(counted):
        matrix[row, [places.get(label, -1) for label in counts]] = list(counts.values())
    return labels, matrix[:, :-1]
