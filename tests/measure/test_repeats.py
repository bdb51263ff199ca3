"""Repeats are counted outside the engine, so they are checked against a plain count."""

import random
from collections import Counter
from datetime import datetime, timedelta

import pyarrow as pa
import pytest
from warehouse import DAYS, anomalies, configure, day, orders, save


@pytest.mark.parametrize("seed", range(4))
def test_repeats_match_a_plain_count(project, seed):
    chance, rows = random.Random(seed), []
    for number in range(12):
        kinds, nulls = chance.choice([1, 3, 50, 10**6]), chance.choice([0, 0.3, 1])
        for _ in range(chance.choice([1, 2, 40, 300])):
            value = None if chance.random() < nulls else chance.randrange(kinds)
            key = None if value is None else number * 10**7 + value
            rows.append({"created_at": datetime(2025, 1, 1) + timedelta(number), "id": key, "size": value})
    configure(project, "tables: {t: {grain: day, columns: {id: {role: key}, size: {role: measure}}}}")
    project.scan({"t": pa.Table.from_pylist(rows)}, as_of="2025-01-13")

    def stored(column, metric):
        (series,) = project.metrics("t", column, metric)
        return {point.start.replace(tzinfo=None): point.value for point in series.points if point.value is not None}

    days = {row["created_at"] for row in rows if row["size"] is not None}
    counts = {d: Counter(r["size"] for r in rows if r["created_at"] == d and r["size"] is not None) for d in days}
    assert stored("id", "duplicate_rate") == pytest.approx({d: 1 - len(c) / c.total() for d, c in counts.items()})
    assert stored("size", "distinct_share") == pytest.approx({d: len(c) / c.total() for d, c in counts.items()})
    assert stored("size", "commonest_share") == pytest.approx(
        {d: max(c.values()) / c.total() for d, c in counts.items()}
    )


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("are_snapshots", [False, True])
def test_a_dated_file_that_is_delivered_again_repeats_its_keys(project, clock, suffix, are_snapshots):
    def deliver(number, rows_of):
        rows = (
            [row | {"order_id": n} for n, row in enumerate(orders([rows_of]))] if are_snapshots else orders([rows_of])
        )
        save(project.folder / "in" / f"orders_{day(number):%Y-%m-%d}.{suffix}", rows)

    for number in range(DAYS):
        deliver(number, number)
    assert not project.scan(project.folder / "in").incidents
    deliver(DAYS, DAYS - 3)
    clock.to(DAYS + 1)
    found = anomalies(project.scan().incidents, "duplicate_rate")
    assert [(each.column, each.observed, each.severity) for each in found] == [("order_id", 1, "hard")] * (
        not are_snapshots
    )
