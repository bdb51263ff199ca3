"""A steady level that moves about tenfold, or by a change of unit, blocks until it is repaired or marked."""

import random
import re
from math import sin

import pyarrow as pa
import pytest
from warehouse import DAYS, anomalies, configure, day, execute, on, orders, save

from headwater import Severity


def scaled(rows, days, factor, column="amount", every=1):
    for row in on(rows, *days)[::every]:
        row[column] *= factor
    return rows


def state(project, **asked):
    return project.gate("orders", check=False, **asked).state


@pytest.mark.parametrize(
    ("factor", "said"),
    [
        (
            100,
            r"amount was about 100 times its usual size since .* \(median .* in cents instead of dollars",
        ),
        (0.01, "amount was about 1/100 of its usual size .* in dollars instead of cents"),
        (10, r"amount was about 10 times its usual size since .*, usually [\d.]+\)$"),
        (3600, "about 3,[567]00 times"),
    ],
)
def test_it_is_hard_and_its_factor_is_named(project, shop, factor, said):
    (incident,) = project.scan(save(shop, scaled(orders(), [DAYS - 1], factor))).incidents
    assert incident.severity is Severity.HARD and re.search(said, incident.summary)
    assert state(project) == "open"


@pytest.mark.parametrize("factor", [100, 0.01])
def test_so_is_one_in_a_part_of_the_rows(project, shop, factor):
    project.scan(save(shop, scaled(orders(per_day=200), [DAYS - 1], factor, every=5)))
    assert state(project) == "open"


def test_the_spread_that_it_makes_does_not_hide_it_in_a_narrow_column(project, shop):
    rows = orders(per_day=200)
    for row in rows:
        row["amount"] = 1013 + 8 * sin((row["created_at"] - day(0)).days / 3) + row["amount"] / 15
    project.scan(save(shop, scaled(rows, [DAYS - 1], 0.001, every=2)))
    assert state(project) == "open"


@pytest.mark.parametrize("rare", [0, 2, 2500])
def test_more_of_an_ordinary_value_is_not_hard(project, shop, rare):
    rows = orders(per_day=400)
    for row in (*rows[::50], *on(rows, DAYS - 1)[::5]):
        row["amount"] = rare
    project.scan(save(shop, rows))
    assert state(project) == "warning"


@pytest.mark.parametrize(("column", "expected"), [("salary", "open"), ("customer_id", "warning")])
def test_a_private_number_is_a_level_and_an_id_is_not(project, shop, column, expected):
    rows = [row | {"salary": row["amount"] * 40} for row in orders()]
    project.scan(save(shop, scaled(rows, [DAYS - 1], 1000, column)))
    assert state(project) == expected


@pytest.mark.parametrize(("silent", "expected"), [(11, "warning"), (0, "open")])
def test_a_flood_of_rows_is_hard_unless_it_is_the_backlog_of_an_outage(project, shop, silent, expected):
    project.scan(save(shop, [*orders(DAYS - 1 - silent), *orders([DAYS - 1], per_day=480)]))
    assert state(project) == expected


def test_trial_rows_at_the_start_of_a_long_history_leave_nothing_open(project, shop):
    assert not [each for each in project.scan(save(shop, scaled(orders(), [0, 1], 0.001))).incidents if each.is_open]


def test_a_nightly_batch_of_another_size_is_learned(project, shop, clock):
    rows = orders(14, per_day=480)
    for row in (each for each in rows if each["created_at"].hour == 18):
        row["amount"] *= 1000
    configure(project, "tables: {orders: {grain: hour}}")
    clock.to(14)
    assert [
        each for each in anomalies(project.scan(save(shop, rows)).incidents) if each.severity is Severity.HARD
    ] == []


def test_one_wild_value_is_not(project, shop):
    project.scan(save(shop, scaled(orders(per_day=200), [DAYS - 1], 10_000, every=200)))
    assert state(project) == "warning"


@pytest.mark.parametrize(
    ("column", "factor", "hard"), [("weightKg", 2.2046, True), ("weight", 3, False), ("score", 2.2046, False)]
)
def test_a_small_factor_is_hard_only_where_it_converts_the_columns_unit(project, shop, column, factor, hard):
    rows = [{"created_at": row["created_at"], column: row["amount"]} for row in orders(per_day=200)]
    (incident,) = project.scan(save(shop, scaled(rows, [DAYS - 1], factor, column))).incidents
    assert (incident.severity is Severity.HARD, "pounds instead of kilograms" in incident.summary) == (hard, hard)


def test_a_level_that_wanders_about_zero_has_no_ratio(project, shop):
    draw, level, rows = random.Random(3), 4.0, orders(120)
    for number in range(120):
        level = 0.8 * level + draw.gauss(0.6, 2.5)
        for row in on(rows, number):
            row["amount"] = level + draw.gauss(0, 0.5)
    project.scan(save(shop, rows), as_of=day(120))
    assert [each for each in anomalies(project.incidents(all=True)) if each.severity is Severity.HARD] == []


def test_it_never_becomes_normal_and_ends_with_a_repair(project, shop, clock):
    project.scan(save(shop, orders()))
    for days in (DAYS + 10, DAYS + 300):
        save(shop, scaled(orders(days), range(DAYS, days), 100))
        clock.to(days)
        assert (state(project, period=day(days - 1).date()), project.scan().exit_code) == ("open", 1)
    newer = [row | {"amount": row["amount"] * 100} for row in orders([days])]
    assert not project.check(pa.Table.from_pylist(newer), "orders", check=False).passed
    save(shop, orders(days))
    clock.to(days + 0.1)
    assert project.scan(full=True).exit_code == 0 and project.gate("orders").passed


@pytest.mark.parametrize(("clean", "per_day"), [(3, 40), (7, 40), (40, 2)])
def test_nor_does_it_in_a_young_or_sparse_table(project, shop, clock, clean, per_day):
    for days in (clean, clean + 1, clean + 30):
        clock.to(days)
        project.scan(save(shop, scaled(orders(days, per_day), range(clean, days), 100)))
        assert (state(project, period=day(days - 1).date()) == "open") is (days > clean)


def test_nor_in_one_with_no_time_column(project, shop, clock):
    for number in range(14):
        clock.to(DAYS + number)
        prices = [{"sku": n, "price": (20 + n % 37 + number / 10) * (100 if number > 1 else 1)} for n in range(200)]
        assert project.scan(save(shop, prices)).exit_code == (number > 1)


def test_a_day_that_is_restated_does_not_block_the_next(project, shop, clock):
    project.scan(save(shop, orders()))
    clock.to(DAYS + 1)
    project.scan(save(shop, scaled(orders(DAYS + 1), [DAYS - 1], 100)))
    assert [state(project, period=day(DAYS + n).date()) for n in (-1, 0)] == ["open", "closed"]


def test_degrees_that_turn_to_fahrenheit(project, shop):
    rows = [{"created_at": row["created_at"], "temp": row["amount"] / 5} for row in orders()]
    for row in on(rows, DAYS - 1):
        row["temp"] = row["temp"] * 1.8 + 32
    (incident,) = project.scan(save(shop, rows)).incidents
    assert incident.severity is Severity.HARD and "in Fahrenheit instead of Celsius" in incident.summary


def test_a_mark_makes_it_the_new_normal(project, shop, clock):
    (incident,) = project.scan(save(shop, scaled(orders(), [DAYS - 1], 100))).incidents
    project.mark(incident.id, "expected")
    save(shop, scaled(orders(DAYS + 9), range(DAYS - 1, DAYS + 9), 100))
    clock.to(DAYS + 9)
    assert state(project) == "closed"


def test_one_from_weeks_before_the_first_scan_is_open_and_soft_and_hides_no_other(project, shop, clock):
    rows = scaled(orders(61), range(30, 61), 100)
    clock.to(60)
    (incident,) = project.scan(save(shop, rows[: 60 * 40])).incidents
    assert (incident.status, incident.severity, state(project)) == ("open", Severity.SOFT, "warning")
    save(shop, scaled(rows, [60], 100))
    clock.to(61)
    assert state(project) == "open"


@pytest.mark.parametrize("first", [0, 15])
def test_old_rows_that_are_rescaled_after_the_first_scan_are_no_history(project, shop, clock, first):
    project.scan(save(shop, orders()))
    save(shop, scaled(orders(), range(first, DAYS), 100))
    for later in (0.1, 10):
        clock.to(DAYS + later)
        assert any("100 times" in each.summary and each.severity is Severity.HARD for each in project.scan().incidents)


def test_a_total_that_is_still_filling_is_not_hard(project, shop, clock):
    save(shop, orders(DAYS + 1, per_day=200), "raw")
    totals = f"SELECT created_at::DATE AS day, sum(amount) AS revenue FROM raw WHERE created_at < '{day(DAYS + 0.05)}'"
    execute(shop, f"CREATE TABLE orders AS {totals} GROUP BY 1; DROP TABLE raw")
    clock.to(DAYS + 0.1)
    assert project.scan(shop).exit_code == 0


@pytest.mark.parametrize(("kept", "expected"), [(10, "open"), (80, "warning")])
def test_a_day_with_a_twentieth_of_its_rows_blocks(project, shop, clock, kept, expected):
    project.scan(save(shop, orders(per_day=200)))
    save(shop, [*orders(per_day=200), *orders([DAYS], per_day=200)[:: 200 // kept][:kept]])
    clock.to(DAYS + 1.2)
    assert state(project, period=day(DAYS).date()) == expected


@pytest.mark.parametrize(
    ("deleted", "hard"),
    [("order_id % 5 = 0", True), ("order_id BETWEEN 401 AND 640", True), ("order_id BETWEEN 401 AND 420", False)],
)
def test_a_large_loss_of_settled_rows_is_hard(project, shop, clock, deleted, hard):
    project.scan(save(shop, orders()))
    execute(shop, f"DELETE FROM orders WHERE {deleted}")
    clock.to(DAYS + 0.1)
    assert state(project) == ("open" if hard else "warning")


def test_a_share_over_several_buckets_is_of_all_their_rows(project, shop, clock):
    rows = [row for row in orders(DAYS + 1, per_day=300) if row["created_at"] < day(DAYS + 0.1)]
    for row in (*on(rows, DAYS - 1)[::3], *on(rows, DAYS)):
        row["amount"] = None
    clock.to(DAYS + 0.1)
    configure(project, "sources: {shop: shop.duckdb}")
    save(shop, rows)
    (anomaly,) = anomalies(project.scan().incidents, "null_rate")
    its = on(rows, DAYS - 1, DAYS)
    assert anomaly.typical == pytest.approx(sum(row["amount"] is None for row in its) / len(its))
