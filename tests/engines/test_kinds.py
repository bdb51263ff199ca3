from datetime import timedelta

from energy import FIRST_SCAN, contracts, meters, prices, since
from engines.servers import as_table
from warehouse import anomalies, day, orders


def test_what_holds_in_versions_and_panels_is_counted_by_each_engine(engine, watch, clock):
    def night(days, **tables):
        for name, rows in tables.items():
            engine.load(name, as_table(rows))
        clock.to(days + 0.1)
        return project.scan().incidents

    def flagged(rows):
        return [row | {"is_current": row["ceased"] is None} for row in rows]

    def by_day(days):
        return [row for row in orders(days, 150) if 8 <= row["created_at"].hour < 18]

    project, later = watch(engine), FIRST_SCAN + 3
    assert not night(FIRST_SCAN, contracts=flagged(contracts(FIRST_SCAN)), meters=meters(FIRST_SCAN))
    held = [each for name in ("contracts", "meters") for each in project.tables(name).relationships]
    assert len(held) >= 12
    for each in held:
        engine.execute(each.sql)
    versions, readings, calls = contracts(later), meters(later), by_day(later)
    for row in (row for row in versions if row["ceased"] and row["ceased"] >= day(FIRST_SCAN)):
        row["ceased"] = None
    for row in since(readings):
        row["standing_charge"] *= 10 if row["meter_id"] == 507 else 1
        row["kwh_to_date"] -= 50 * (row["meter_id"] == 508)
        row["kwh_to_date"] += 900 * (row["meter_id"] == 509)
    stuck = next(row["kwh_to_date"] for row in since(readings, FIRST_SCAN - 1) if row["meter_id"] == 510)
    for row in since(readings):
        row["kwh_to_date"] = stuck if row["meter_id"] == 510 else row["kwh_to_date"]
        row["standing_charge"] = None if row["meter_id"] == 511 else row["standing_charge"]
    rates = prices(later)
    for row in (row for row in since(rates, FIRST_SCAN - 4) if row["hub"] == "ttf"):
        row["hub"] = "peg"
    readings = [row for row in readings if row["read_on"] < day(FIRST_SCAN).date() or row["meter_id"] > 505]
    for row in calls:
        row["created_at"] -= timedelta(hours=5) * (row["created_at"] >= day(FIRST_SCAN))
    found = night(later, contracts=flagged(versions), meters=readings, calls=calls, prices=rates)
    once = "versions_left_open", "total_fell", "missing_entities", "renamed_entities", "frozen", "clock_shift"
    for metric, count in (dict.fromkeys(once, 1) | {"jump": 2, "value_lost": 1}).items():
        assert [bool(engine.execute(each.probe.sql)) for each in anomalies(found, metric)] == [True] * count, metric
