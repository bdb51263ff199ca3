"""Which anomalies of one table are one thing."""

from datetime import UTC, datetime, timedelta

from headwater.diagnose.symptoms import symptoms
from headwater.model.incidents import Anomaly
from headwater.model.pillars import Pillar
from headwater.model.timeline import Grain


def anomaly(column, metric, first, last):
    start, end = (datetime(2025, 1, 1, tzinfo=UTC) + timedelta(day) for day in (first, last))
    return Anomaly("t", column, Pillar.DISTRIBUTION if column else Pillar.VOLUME, metric, start, end, Grain.DAY)


def shape(*anomalies):
    return [(each.column, len(each.members)) for each in symptoms(anomalies)]


def test_columns_that_break_together_stay_apart():
    found = [anomaly(column, metric, 0, 1) for column in "abc" for metric in ("median", "max")]
    assert shape(*found) == [("a", 2), ("b", 2), ("c", 2)]


def test_lost_rows_take_in_the_columns_that_moved_before_or_after():
    assert shape(anomaly(None, "row_count", 0, 2), anomaly("a", "median", 1, 2)) == [(None, 2)]
    assert shape(anomaly("a", "median", 0, 2), anomaly(None, "row_count", 1, 2)) == [(None, 2)]


def test_a_fault_long_over_takes_in_nothing():
    found = anomaly(None, "row_count", 0, 0), anomaly("a", "median", 9, 9), anomaly("a", "median", 20, 20)
    assert shape(*found) == [(None, 1), ("a", 1), ("a", 1)]
