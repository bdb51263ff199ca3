"""A fault that was too small to fire upstream may still be there, once it is known when and where to look."""

from collections.abc import Collection
from dataclasses import replace

from headwater.detect import runs
from headwater.detect.bands import walk
from headwater.detect.context import DetectionContext
from headwater.detect.series import Panel
from headwater.model.incidents import Anomaly, Severity
from headwater.model.tuning import Monitor

# Only a few cells are looked at, not hundreds a day, so far less evidence is needed.
_CLOSER = Monitor(deviations=3.5, smallest_change=0.001)
_LEVELS = ("geometric_mean", "mean", "median", "p95", "p05", "p99", "p01", "max", "min", "shape_change", "stddev")

_ROWS_AND_MIXES = ("row_count", "share", "mix_change", "vanished_value_rate")
_FAIL_A_FILTER = ("share", "new_value_rate", "vanished_value_rate", "null_rate", "zero_rate", "negative_rate")


def faint_anomalies(panel: Panel, context: DetectionContext) -> list[Anomaly]:
    closer = replace(context, tuning=replace(context.tuning, monitors=(*context.tuning.monitors, _CLOSER)))
    found = runs.anomalies(panel, walk.judge(panel, closer), closer)
    return [replace(anomaly, hint=True, severity=Severity.SOFT) for anomaly in found]


def foreshadowing(
    faint: Collection[Anomaly], columns: Collection[str | None], effects: Collection[Anomaly]
) -> list[Anomaly]:
    """Those in these columns that began with the effects, and are of their kind and direction."""

    def kind(anomaly: Anomaly) -> tuple[str, bool]:
        return "level" if anomaly.metric in _LEVELS else anomaly.metric, (anomaly.observed or 0) > (
            anomaly.expected or 0
        )

    wanted = {(kind(effect), effect.start) for effect in effects}
    return [anomaly for anomaly in faint if anomaly.column in columns and (kind(anomaly), anomaly.start) in wanted]


def diverting(faint: Collection[Anomaly], effects: Collection[Anomaly]) -> list[Anomaly]:
    """Those that began with a change in the rows downstream, and would cause one if their column is a filter."""
    starts = {effect.start for effect in effects if effect.metric in _ROWS_AND_MIXES}
    return [anomaly for anomaly in faint if anomaly.metric in _FAIL_A_FILTER and anomaly.start in starts]
