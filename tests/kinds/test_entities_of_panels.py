"""Each entity has its own past: revised totals, readings that are too high, and entities that freeze or are renamed."""

import json
import random

import duckdb
import pytest
from energy import FIRST_SCAN, meters, prices, since
from warehouse import anomalies, configure, day, save

from headwater import Project
from headwater.diagnose.wording import without_values

# By day: the district, and how far it falls.
FALLS = {at: (44 + n, 400) for n, at in enumerate((6, 8, 10, 20, 21, 27, 33, 41, 42))} | {44: (59, 30_000)}


@pytest.fixture
def scan(project, shop, clock):
    def at(days, rows, name):
        clock.to(days + 0.25)
        project.scan(save(shop, rows, name))
        return project.incidents(all=True)

    return at


def connections(days):
    """By district, of very different sizes. Each day a few are revised by one or two, and some by much more."""
    rows = []
    for district in range(60):
        draw, total = random.Random(district), 0
        for number in range(days):
            gain = round(draw.uniform(0.5, 1.5) * 1.13**district)
            total += -min(draw.randint(1, 2), total) if draw.random() < 0.05 else gain
            if FALLS.get(number, (None,))[0] == district:
                total -= gain + FALLS[number][1]
            rows.append({"counted_on": day(number).date(), "district": f"D{district}", "cumulative_homes": total})
    return rows


def told(incidents):
    return sorted((each.start, each.metric, each.end, each.examples) for each in anomalies(incidents))


def test_revisions_are_one_incident_and_a_great_fall_is_another(project, scan, shop, tmp_path_factory):
    for days in (40, 46):
        found = scan(days, connections(days), "homes")
    revisions, fall = sorted(found, key=lambda each: each.start)
    named = {(each.start - revisions.start).days + 6: each.examples[0].split("'")[1] for each in revisions.anomalies}
    assert named == {number: f"D{district}" for number, (district, _) in FALLS.items() if number != 44}
    assert "the source revised cumulative_homes in 9 periods from 12 January to 17 February" in revisions.summary
    assert "cumulative_homes, a running total, fell for 1 entity (district 'D59' went from" in fall.summary
    assert (revisions.severity, fall.severity) == ("soft", "soft")
    assert "district 'D49' went from" in json.dumps(found.to_dict())

    backfill = Project(tmp_path_factory.mktemp("backfill"))
    backfill.scan(shop, as_of=day(46.25))
    assert told(backfill.incidents(all=True)) == told(found)

    project.mark(revisions.id, "false-alarm")
    assert [each.id for each in scan(47, connections(47), "homes") if each.is_open] == [fall.id]


def test_a_fall_that_ended_before_the_first_scan_is_history(project, scan):
    rows = meters(FIRST_SCAN)
    for row in (row for row in since(rows, 20) if row["meter_id"] < 505):
        row["kwh_to_date"] -= 300
    (incident,) = scan(FIRST_SCAN, rows, "meters")
    assert (incident.severity, incident.is_open) == ("hard", False)
    assert project.gate("meters", check=False).state == "closed"


def test_a_reading_that_is_too_high_is_the_fault_and_the_fall_its_repair(project, scan):
    def night(number):
        rows = meters(FIRST_SCAN + number)
        for row in (row for row in rows if row["read_on"] == day(FIRST_SCAN).date() and row["meter_id"] < 502):
            row["kwh_to_date"] *= 1.5
        return scan(FIRST_SCAN + number, rows, "meters")

    (incident,) = night(1)
    assert "kwh_to_date was far from its own past for 2 entities" in incident.summary
    assert [(each.id, each.is_open) for each in night(2)] == [(incident.id, False)]
    assert project.gate("meters", check=False, period=day(FIRST_SCAN + 1).date().isoformat()).state == "closed"


def test_a_frozen_and_a_renamed_entity_are_named_unless_they_are_private(project, scan, shop):
    rows = prices(75)
    stuck = next(row["price"] for row in since(rows, 56) if row["hub"] == "psv")
    for row in since(rows, 56):
        row["price"] = stuck if row["hub"] == "psv" else row["price"]
        row["hub"] = "peg" if row["hub"] == "jkm" and row["traded_on"] >= day(70).date() else row["hub"]
    found = scan(75, rows, "prices")
    (frozen,), (renamed,) = anomalies(found, "frozen"), anomalies(found, "renamed_entities")
    assert (frozen.examples, frozen.start.date()) == ((f"hub 'psv' stayed at {stuck:.3g} for 4 rows",), day(57).date())
    assert renamed.examples == ("hub 'jkm' became hub 'peg'",)
    assert not anomalies(found, "missing_entities")
    assert without_values(renamed) == "hub was probably renamed for 1 entity on 17 March"
    with duckdb.connect(shop, read_only=True) as database:
        assert {row[1] for row in database.execute(frozen.probe.sql).fetchall()} == {"psv"}

    configure(project, "tables: {prices: {columns: {hub: {private: true}}}}")
    assert "psv" not in json.dumps(scan(75.1, rows, "prices").to_dict())


def test_one_wild_hour_of_a_signed_reading(scan):
    draw = random.Random(0)
    rows = [
        {"at": day(hour / 24), "site": site, "celsius": round(draw.gauss(n, 2) + 45 * ((hour, n) == (800, 1)), 1)}
        for hour in range(24 * 36)
        for n, site in enumerate("abcd")
    ]
    (jump,) = anomalies(scan(36, rows, "weather"), "jump")
    assert (jump.start.date(), jump.examples[0][:8]) == (day(33).date(), "site 'b'")


def test_an_entity_that_left_at_the_usual_pace_is_no_news_later(scan):
    def staying(days):
        gone = {500: 15, 501: 17, 502: 19, 503: 70}
        return [
            r for r in meters(days) if r["meter_id"] < 540 and r["read_on"] < day(gone.get(r["meter_id"], days)).date()
        ]

    for days in (75, 77, 90):
        assert not anomalies(scan(days, staying(days), "meters"), "missing_entities")


def test_one_store_goes_to_zero_and_another_to_null(scan):
    draw = random.Random(0)
    rows = [
        {"sold_on": day(n).date(), "store": f"S{store}", "revenue": draw.gauss(900, 90) * (0.6 if n % 7 > 4 else 1)}
        for n in range(45)
        for store in range(150)
    ]
    was = rows[150 * 34 + 7]["revenue"]
    rows[150 * 35 + 7]["revenue"] = 0.0
    for row in (row for row in since(rows, 41) if row["store"] == "S9"):
        row["revenue"] = None
    assert [each.summary for each in scan(45, rows, "sales")] == [
        f"sales: revenue was far from its own past for 1 entity (store 'S7' went from {was:.0f} to 0) on 10 February",
        "sales: revenue became null for 1 entity (store 'S9') on 16 February",
    ]
