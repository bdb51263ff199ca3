"""The sample's rows as points, a measure to an axis: the clusters that they form, and those far from all others."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.cluster.vq import kmeans, vq
from scipy.spatial import KDTree

from headwater.model.arrays import Floats
from headwater.privacy import is_private_value
from headwater.profile.correlations import measures
from headwater.profile.findings import Cluster, Outlier
from headwater.profile.sample import Values

_AXES, _FEWEST_ROWS = 12, 50
_CLUSTERED_ROWS, _PIECES, _SMALLEST, _VALLEY, _STEPS = 2000, 8, 0.03, 0.3, 20
_NEIGHBOURS, _COMPARED_ROWS, _FAR, _MOST_OUTLIERS = 5, 3000, 4, 5


class Points:
    def __init__(self, columns: Sequence[Values], keys: Sequence[str]) -> None:
        """A far value is drawn in on a logarithmic scale, or a long tail would be all that counts."""
        public = [each for each in columns if not each.field.private]
        axes = [(name, its) for name, its in measures(public) if np.isfinite(its).mean() >= 0.8][:_AXES]
        self._names, self._key = [name for name, _ in axes], next((c for c in public if c.name in keys), None)
        values = np.stack([its for _, its in axes], axis=1) if axes else np.empty((0, 0))
        self._rows = np.flatnonzero(np.isfinite(values).all(axis=1))
        self._values = values[self._rows]
        if len(self._rows) >= _FEWEST_ROWS:
            low, middle, high = np.quantile(self._values, [0.05, 0.5, 0.95], axis=0)
            unit = np.where(high > low, high - low, np.fmax(self._values.std(axis=0), 1e-300))
            self._points: Floats = np.arcsinh((self._values - middle) / unit)

    def clusters(self) -> tuple[Cluster, ...]:
        """k-means cuts the rows into too many pieces, and those with no valley between them are joined again."""
        is_smooth = [len(np.unique(axis)) > _STEPS for axis in self._values.T]  # or each value would be a cluster
        if len(self._rows) < _FEWEST_ROWS or not any(is_smooth):
            return ()
        points, values = self._points * is_smooth, self._values
        pieces = min(_PIECES, len(points) // (_FEWEST_ROWS // 2))
        centres = kmeans(points[:: len(points) // _CLUSTERED_ROWS + 1], pieces, iter=3, thresh=1e-3, rng=0)[0]
        labels, joined = vq(points, centres)[0], np.arange(len(centres))
        for a, b in combinations(range(len(centres)), 2):
            if not _has_valley(points[(labels == a) | (labels == b)], centres[a], centres[b]):
                joined[joined == joined[b]] = joined[a]
        groups = sorted((joined[labels] == label for label in np.unique(joined)), key=lambda rows: -rows.sum())
        if len(groups := [rows for rows in groups if rows.mean() >= _SMALLEST]) < 2:
            return ()
        between = np.ptp([np.median(points[rows], axis=0) for rows in groups], axis=0)
        telling = [n for n in np.argsort(-between)[:3].tolist() if between[n] >= between.max() / 2]
        return tuple(
            Cluster(float(rows.mean()), tuple((self._names[n], float(np.median(values[rows, n]))) for n in telling))
            for rows in groups
        )

    def outliers(self) -> tuple[Outlier, ...]:
        if len(self._rows) < _FEWEST_ROWS:
            return ()
        others = self._points[:: len(self._rows) // _COMPARED_ROWS + 1]
        found, nearest = KDTree(others).query(self._points, [_NEIGHBOURS], eps=0.5)
        usual = max(float(np.quantile(found, 0.99)), 0.1)
        outliers = []
        for row in np.argsort(-found[:, 0])[:_MOST_OUTLIERS].tolist():
            if found[row, 0] >= _FAR * usual:
                off = np.abs(self._points[row] - others[nearest[row, 0]])
                axes = [n for n in np.argsort(-off)[:3].tolist() if off[n] >= off.max() / 2]
                values = tuple((self._names[n], float(self._values[row, n])) for n in axes)
                outliers.append(Outlier(self._key_of(row), values, float(found[row, 0] / usual)))
        return tuple(outliers)

    def _key_of(self, row: int) -> tuple[str, str] | None:
        if not (key := self._key):
            return None
        label = key.labels[int(key.codes[self._rows[row]])] or ""
        return (key.name, label) if key.field.public or not is_private_value(label) else None


def _has_valley(points: Floats, start: Floats, end: Floats) -> bool:
    """Whether few of them lie midway between two centres, beyond what chance would leave empty."""
    along = (points - start) @ (end - start) / ((end - start) ** 2).sum()
    first, middle, last = (int((np.abs(along - place) < 1 / 6).sum()) for place in (0, 0.5, 1))
    return middle + 3 < _VALLEY * min(first, last) or not middle
