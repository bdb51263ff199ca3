import random
import sqlite3
from contextlib import closing
from datetime import timedelta

import duckdb
import pytest
from energy import FIRST_SCAN, meters, prices, sales, since
from warehouse import anomalies, configure, day, orders, save

from headwater.diagnose.wording import without_values

WEEKDAY = FIRST_SCAN + 2  # a Monday, when the prices go on


@pytest.fixture
def scan(project, shop, clock):
    def at(days, rows, name):
        clock.to(days + 0.25)
        return [each for each in project.scan(save(shop, rows, name)).incidents if each.is_open]

    return at


def rows_of(project, shop, incident):
    with duckdb.connect(shop, read_only=True) as database:
        return database.execute(project.explain(incident.id).sql).fetchall()


def changed(rows, column, change, first=FIRST_SCAN, **entity):
    for row in (row for row in since(rows, first) if all(row[name] in its for name, its in entity.items())):
        row[column] = change(row[column])
    return rows


def test_what_holds_in_a_panel_is_listed(project, scan):
    assert not scan(FIRST_SCAN, meters(FIRST_SCAN), "meters")
    assert project.tables("meters")[0].kind == "panel"
    assert {each.statement for each in project.tables("meters").relationships} >= {
        "meter_id and read_on together are unique",
        "each period differs from the one before",
        "kwh_to_date never falls for any meter_id",
        "standing_charge stays near its own past for each meter_id",
    }
    assert not scan(FIRST_SCAN + 20, meters(FIRST_SCAN + 20), "meters")  # in which twenty more gain a circuit


def test_one_entity_that_jumps_is_named_and_becomes_normal(project, shop, scan):
    def night(number):
        rows = changed(meters(FIRST_SCAN + number), "standing_charge", lambda x: 10 * x, meter_id=[507])
        return scan(FIRST_SCAN + number, rows, "meters")

    night(0)
    (incident,) = night(1)
    was = next(row["standing_charge"] for row in since(meters(FIRST_SCAN + 1)) if row["meter_id"] == 507)
    assert f"meter_id '507' went from {was:g} to {10 * was:g}" in incident.summary
    assert (incident.severity, incident.root_cause.columns) == ("soft", ("standing_charge",))
    assert (
        without_values(incident.anomalies[0]) == "standing_charge was far from its own past for 1 entity on 15 February"
    )
    assert [row[:2] for row in rows_of(project, shop, incident)] == [(day(FIRST_SCAN).date(), 507)]
    assert not night(12)
    assert [each.outcome for each in anomalies(project.incidents(all=True))] == ["adopted"]


def test_totals_that_fall_are_one_incident_until_they_are_repaired(project, shop, scan):
    scan(FIRST_SCAN, meters(FIRST_SCAN), "meters")
    rows = changed(meters(FIRST_SCAN + 2), "kwh_to_date", lambda x: x - 50, meter_id=range(510, 514))
    (incident,) = scan(FIRST_SCAN + 2, rows, "meters")
    assert (incident.severity, incident.root_cause.columns) == ("hard", ("kwh_to_date",))
    assert "kwh_to_date, a running total, fell for 4 entities" in incident.summary
    assert {row[1] for row in rows_of(project, shop, incident)} == {510, 511, 512, 513}
    assert not scan(FIRST_SCAN + 3, meters(FIRST_SCAN + 3), "meters")
    assert project.gate("meters", check=False).state == "closed"


def test_a_total_may_start_again_with_each_month(project, scan):
    def to_date(days):
        return [row | {"kwh_to_date": row["read_on"].day * row["meter_id"] / 7} for row in meters(days)]

    assert not scan(50, to_date(50), "meters")
    held = {each.statement for each in project.tables("meters").relationships}
    assert "kwh_to_date never falls for any meter_id, until a month begins" in held
    assert not scan(57, to_date(57), "meters")


def test_a_snapshot_that_repeats_the_one_before(project, shop, scan):
    scan(FIRST_SCAN, rows := meters(FIRST_SCAN), "meters")
    copy = [row | {"read_on": day(FIRST_SCAN).date()} for row in since(rows, FIRST_SCAN - 1)]
    (incident,) = scan(FIRST_SCAN + 1, rows + copy, "meters")
    assert incident.summary == f"meters: {len(copy)} rows repeated the numbers of the period before since 15 February"
    assert len(rows_of(project, shop, incident)) == len(copy)


def test_a_missing_one_of_a_fixed_set_is_reported_until_it_is_expected(project, shop, scan):
    def night(days, **gone):
        return scan(days, [r for r in prices(days) if r["traded_on"] < day(gone.get(r["hub"], days)).date()], "prices")

    assert not night(WEEKDAY)
    assert not night(WEEKDAY + 1, hh=WEEKDAY)  # it may yet come
    (incident,) = night(WEEKDAY + 2, hh=WEEKDAY)
    assert "hub 'hh' went missing since 17 February" in incident.summary
    assert [row[1] for row in rows_of(project, shop, incident)] == ["hh"]
    assert [each.id for each in night(WEEKDAY + 70, hh=WEEKDAY)] == [incident.id]
    project.mark(incident.id, "expected")
    assert not night(WEEKDAY + 74, hh=WEEKDAY)
    (other,) = night(WEEKDAY + 80, hh=WEEKDAY, psv=WEEKDAY + 77)
    assert "hub 'psv' went missing" in other.summary


def test_an_inverted_rate_of_a_private_entity_is_only_counted(project, scan):
    def night(days):
        return scan(days, changed(prices(days), "price", lambda x: 1 / x, WEEKDAY, hub=["nbp"]), "prices")

    night(WEEKDAY)
    assert "hub 'nbp' went from" in night(WEEKDAY + 1)[0].summary
    configure(project, "tables: {prices: {columns: {hub: {private: true}}}}")
    (incident,) = night(WEEKDAY + 2)
    assert incident.summary == "prices: price was far from its own past for 1 entity on 17 February"
    assert not any(b"nbp" in file.read_bytes() for file in (project.folder / ".headwater").glob("state.db*"))


def test_entities_leave_at_their_usual_pace(scan):
    def staying(days):
        return [row for row in meters(days) if row["read_on"] < day(5 + (row["meter_id"] - 500) * 2).date()]

    scan(FIRST_SCAN, staying(FIRST_SCAN), "meters")
    assert not scan(FIRST_SCAN + 9, staying(FIRST_SCAN + 9), "meters")
    rows = [r for r in staying(FIRST_SCAN + 12) if r["read_on"] < day(FIRST_SCAN + 9).date() or r["meter_id"] < 572]
    assert len(anomalies(scan(FIRST_SCAN + 12, rows, "meters"), "missing_entities")) == 1


def test_a_mart_s_small_regions_and_partial_day_raise_nothing_and_a_tenfold_region_does(project, scan):
    assert not scan(FIRST_SCAN, sales(FIRST_SCAN + 0.05), "sales")
    assert project.tables("sales")[0].kind == "panel"
    assert not scan(FIRST_SCAN + 1, sales(FIRST_SCAN + 0.5), "sales")  # last built at noon
    assert not scan(FIRST_SCAN + 25, sales(FIRST_SCAN + 25.05), "sales")
    rows = changed(sales(FIRST_SCAN + 27.05), "takings", lambda x: 10 * x, FIRST_SCAN + 25, region=["region 1"])
    (incident,) = scan(FIRST_SCAN + 27, rows, "sales")
    assert "region 'region 1' went from" in " ".join(project.explain(incident.id).findings)


def test_a_month_end_snapshot_is_judged_as_soon_as_its_month_is_over(scan):
    def loans(months, factor=1):
        ends = [day(number).date() for number in range(400) if day(number + 1).day == 1][:months]
        rows = [{"as_of": at, "loan_id": n, "owed": n * 0.98**m} for m, at in enumerate(ends) for n in range(50, 99)]
        return changed(rows, "owed", lambda x: factor * x, 340, loan_id=[70])

    assert not scan(330, loans(11), "loans")
    (incident,) = scan(361, loans(12, 10), "loans")
    assert "loan_id '70'" in incident.summary


def test_hourly_readings_and_a_single_series_are_panels(project, shop, clock):
    def tables(days, lost=0):
        hours = [(day(hour / 24), 100.0 + hour - lost * (hour > 24 * days - 9)) for hour in range(24 * days)]
        save(shop, [{"at": at, "site": site, "kwh": kwh} for at, kwh in hours for site in "abc"], "readings")
        return save(shop, [{"on": at.date(), "signups": kwh} for at, kwh in hours[23::24]], "growth")

    clock.to(35)
    assert not project.scan(tables(35)).incidents
    assert {each.kind for each in project.tables()} == {"panel"}
    clock.to(36)
    assert len(anomalies(project.scan(tables(36, lost=30)).incidents, "total_fell")) == 2


def test_dated_events_are_no_panel(project, shop):
    draw = random.Random(0)
    dated = [row | {"created_at": row["created_at"].date()} for row in orders()]
    sparse = [
        {"on": day(n).date(), "cause": draw.choice("abcdef")} for n in range(35) for _ in range(draw.randrange(3))
    ]
    save(shop, [row | {"created_at": row["created_at"] - timedelta(days=1)} for row in dated])
    project.scan(save(shop, sparse, "outages"))
    assert {each.kind for each in project.tables()} == {"events"}


@pytest.mark.parametrize("early", [1, 0, -1], ids=["on the last day", "on the first", "on the second"])
def test_a_total_may_start_again_a_day_to_either_side_of_the_month(scan, early):
    def accrued(days):
        rows = meters(days)
        for row in rows:
            row["kwh_to_date"] = (row["meter_id"] - 490) * ((row["read_on"] + timedelta(days=early)).day - 1)
        return rows

    assert not scan(53, accrued(53), "meters")
    assert not scan(58, accrued(58), "meters")


def test_the_query_for_a_fall_runs_in_sqlite(project, clock):
    path = project.folder / "energy.sqlite"
    for days in (FIRST_SCAN, FIRST_SCAN + 1):
        clock.to(days + 0.25)
        rows = changed(meters(days), "kwh_to_date", lambda x: x - 50, meter_id=[510])
        incidents = project.scan(save(path, rows, "meters")).incidents
    with closing(sqlite3.connect(path)) as database:
        assert [row[1] for row in database.execute(project.explain(incidents[0].id).sql)] == [510]
