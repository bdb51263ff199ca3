import random
import re
from datetime import timedelta

import duckdb
import pyarrow as pa
import pytest
import rentals
from rentals import FIRST_SCAN, since
from warehouse import DAYS, anomalies, configure, day, on, orders, save, utc


def tips_left_out(tables):
    for row in since(tables["rides"], FIRST_SCAN):
        row["charged"] = row["fare"] if row["app"] == "kiosk" else row["charged"]


def rows_of(hire, incident):
    with duckdb.connect(hire.path, read_only=True) as database:
        return database.execute(hire.project.explain(incident.id).sql).fetchall()


def test_the_first_scan_lists_what_holds_with_its_evidence(hire, cli):
    assert set(hire.states("rides")) >= {
        "ride_id is unique",
        "charged = fare + tip",
        "fare = minutes * rate",
        "vat = 0.2 * fare",
        "docked_at is never earlier than started_at",
    }
    assert {"member_id is unique", "town follows from ward"} <= set(hire.states("members"))
    assert "ride_id and leg_no together are unique" in hire.states("legs")
    (table,) = cli("tables", "rides", "--json", "--project", str(hire.project.folder)).json["tables"]
    total = next(each for each in table["relationships"] if each["statement"] == "charged = fare + tip")
    assert (total["state"], total["evidence"]) == ("holds", "held in all 1,800 rows on 5 February 2025")
    assert "charged = fare + tip" in cli("tables", "rides", "--project", str(hire.project.folder)).out


@pytest.mark.parametrize("seed", range(3))
def test_unrelated_columns_suggest_nothing(project, shop, seed):
    draw = random.Random(seed)
    more = {
        "tax": lambda: round(draw.random() * 9, 2),
        "items": lambda: draw.randint(1, 9),
        "shop_id": lambda: draw.randrange(900),
    }
    project.scan(save(shop, [row | {name: value() for name, value in more.items()} for row in orders(seed=seed)]))
    key, copies = (each.statement for each in project.tables("orders").relationships)
    assert (key, copies.startswith("no two values of order_id have the same")) == ("order_id is unique", True)


def test_a_broken_sum_blocks_until_it_is_repaired(hire):
    (incident,) = hire.night(1, tips_left_out)
    wrong = [
        row for row in since(rentals.rides(FIRST_SCAN + 1), FIRST_SCAN) if row["app"] == "kiosk" and row["tip"] > 0.02
    ]
    assert (
        incident.summary
        == f"rides: charged was not fare + tip in {len(wrong)} rows since 5 February, all where app is 'kiosk'"
    )
    assert (incident.severity, incident.root_cause.columns) == ("hard", ("charged", "fare", "tip"))
    assert {row[0] for row in rows_of(hire, incident)} == {row["ride_id"] for row in wrong}
    assert hire.project.gate("rides", check=False).state == "open"
    assert hire.project.gate("rides", columns=["app"], check=False).state != "open"
    assert hire.states("rides")["charged = fare + tip"] == "broken"
    assert not hire.night(2)
    assert hire.project.gate("rides", check=False).state == "closed"


def test_good_rows_end_the_incident_and_its_day_stays_blocked(hire):
    def one_day(tables):
        for row in since(tables["rides"], FIRST_SCAN)[:20]:
            row["docked_at"] = row["started_at"] - timedelta(hours=1)

    (incident,) = hire.night(1, one_day)
    assert "docked_at was earlier than started_at in 20 rows" in " ".join(hire.project.explain(incident.id).findings)
    assert not hire.night(2, one_day)
    assert hire.project.gate("rides", period="2025-02-05", check=False).state == "open"
    assert hire.project.gate("rides", period="2025-02-06", check=False).state != "open"


def test_damage_to_old_rows_stays_open(hire):
    def old(tables):
        for row in tables["rides"][300:480:6]:
            row["tip"], row["fare"] = row["fare"], row["tip"]

    for night in (1, 2):
        (incident,) = hire.night(night, old)
    broken = anomalies([incident], "wrong_product")
    assert [(each.start, each.typical, each.end) for each in broken] == [(utc(5), 30, None)]


def test_one_corrected_row_is_no_incident(hire):
    assert not hire.night(1, lambda tables: tables["rides"][700].update(charged=0.5))


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda t: t["members"].extend(t["members"][:9]), "members: 9 rows repeated the key member_id"),
        (lambda t: t["legs"].extend(t["legs"][-40:]), "legs: 40 rows repeated the key ride_id and leg_no"),
        (
            lambda t: [row.update(town="Hull") for row in [r for r in t["members"] if r["ward"] == "north"][:12]],
            "members: town was not the one that goes with its ward in 12 rows",
        ),
    ],
)
def test_a_table_with_no_time_is_judged_from_its_second_scan(hire, damage, said):
    (incident,) = hire.night(1, damage)
    severity = "soft" if "ward" in said else "hard"  # six wards are too few to be a lookup
    assert (incident.summary.startswith(said), incident.severity) == (True, severity), incident.summary
    assert rows_of(hire, incident)


def test_its_gate_passes_on_the_first_day(hire):
    verdict = hire.project.gate("members", check=False)
    assert verdict.state == "warning"
    assert "only its schema and its relationships are judged" in " ".join(verdict.reasons)


def test_a_false_alarm_drops_it_until_the_mark_is_taken_back(hire):
    (incident,) = hire.night(1, tips_left_out)
    hire.project.mark(incident.id, "false-alarm")
    assert hire.states("rides")["charged = fare + tip"] == "dropped"
    assert not hire.night(2, tips_left_out)
    hire.project.mark(incident.id, "acknowledged")
    assert [each.id for each in hire.project.incidents()] == [incident.id]


@pytest.mark.parametrize("pattern", ["charged = fare + tip", "Charged", "*"])
def test_a_setting_drops_it(hire, pattern):
    configure(hire.project, f"tables: {{rides: {{ignore_relationships: ['{pattern}']}}}}")
    assert not hire.night(1, tips_left_out)
    assert hire.states("rides")["charged = fare + tip"] == "dropped"


def test_expected_repeats_are_news_again_when_there_are_many_more(hire):
    (incident,) = hire.night(1, lambda tables: tables["legs"].extend(tables["legs"][:10]))
    hire.project.mark(incident.id, "expected")
    assert not hire.night(2, lambda tables: tables["legs"].extend(tables["legs"][:10]))
    (again,) = hire.night(3, lambda tables: tables["legs"].extend(tables["legs"][:50]))
    assert "50 rows repeated the key" in again.summary


def test_a_ratio_of_private_columns_is_forgotten(hire):
    def new_rate(tables):
        for row in since(tables["rides"], FIRST_SCAN):
            row["vat"] = round(row["fare"] * 0.21, 2)

    (incident,) = hire.night(1, new_rate)
    assert (incident.severity, "0.2 * fare" in incident.summary) == ("soft", True)
    configure(hire.project, "tables: {rides: {columns: {fare: {private: true}}}}")
    assert "vat = 0.2 * fare" not in hire.states("rides")
    assert not hire.project.incidents(all=True)


def test_rows_that_are_only_unfinished_are_the_usual_lag(project, shop, clock):
    def totalled_two_days_late(days):
        rows = rentals.rides(days)
        return [row | {"charged": row["fare"]} if row["started_at"] >= day(days - 2) else row for row in rows]

    for days in (30, 31, 32):
        clock.to(days)
        project.scan(save(shop, totalled_two_days_late(days), "rides"))
    assert "charged = fare + tip" in {each.statement for each in project.tables("rides").relationships}
    assert not anomalies(project.incidents(all=True), "wrong_sum")


def test_a_frame_is_held_to_them_before_it_is_written(hire):
    tables = rentals.tables(FIRST_SCAN + 1)
    hire.clock.to(FIRST_SCAN + 1.1)
    assert (
        hire.project.check(pa.Table.from_pylist(since(tables["rides"], FIRST_SCAN)), "rides", check=False).state
        != "open"
    )
    tips_left_out(tables)
    verdict = hire.project.check(pa.Table.from_pylist(since(tables["rides"], FIRST_SCAN)), "rides", check=False)
    assert (verdict.state, "charged was not fare + tip" in " ".join(verdict.reasons)) == ("open", True)


def test_one_repeated_row_in_a_very_small_table_matters(project, shop, clock):
    docks = [{"dock_id": n, "stands": 10 + n % 3} for n in range(1, 9)]
    project.scan(save(shop, docks, "docks"))
    assert project.gate("docks", check=False).state == "warning"
    clock.to(36)
    (incident,) = project.scan(save(shop, [*docks, docks[0]], "docks")).incidents
    assert (incident.severity, "1 row repeated the key dock_id" in incident.summary) == ("hard", True)


def test_a_label_that_has_changed_before_is_no_dependency(project, shop):
    rows = [
        row | {"shop_id": row["customer_id"] % 40, "owner": f"group {row['customer_id'] % 40 % 7}"} for row in orders()
    ]
    rows[900]["owner"] = "group 9"
    project.scan(save(shop, rows))
    learned = [each.statement for each in project.tables("orders").relationships]
    assert [each for each in learned if "follows" in each] == ["shop_id follows from customer_id"]


def test_rows_that_are_sent_again_under_new_keys_are_found(hire):
    def retried(tables):
        tables["rides"] += [row | {"ride_id": row["ride_id"] + 60} for row in since(tables["rides"], FIRST_SCAN)[:9]]
        tables["legs"] += [{"ride_id": row["ride_id"], "leg_no": 1, "metres": 500} for row in tables["rides"][-9:]]

    (incident,) = hire.night(1, retried)
    assert incident.summary.startswith("rides: 9 rows were copies of others under a new ride_id since 5 February")
    assert (incident.severity, len(rows_of(hire, incident))) == ("hard", 18)
    assert not hire.night(2)


def test_old_rows_that_are_doubled_a_few_in_each_period_are_found(hire):
    for night in (1, 2):
        (incident,) = hire.night(night, lambda tables: tables["rides"].extend(tables["rides"][:1500:60]))
    assert incident.summary.startswith("rides: 25 rows repeated the key ride_id")
    assert (incident.severity, len(rows_of(hire, incident))) == ("hard", 50)
    assert not hire.night(3)


def test_a_break_that_was_expected_does_not_cover_a_worse_one(hire):
    def worse(tables):
        tips_left_out(tables)
        for row in since(tables["rides"], FIRST_SCAN + 2):
            row["charged"] = row["fare"]

    hire.project.mark(hire.night(1, tips_left_out)[0].id, "expected")
    assert not hire.night(2, worse)
    (incident,) = hire.night(3, worse)
    assert re.match(r"rides: charged was not fare \+ tip in \d\d rows since 7 February", incident.summary)


def test_a_sum_takes_in_a_new_part(hire):
    def with_a_fee(tables):
        for row in tables["rides"]:
            row["fee"] = row["ride_id"] % 3 / 2 if row["started_at"] >= day(FIRST_SCAN) else None
            row["charged"] = round(row["charged"] + (row["fee"] or 0), 2)

    assert [each.severity for each in hire.night(1, with_a_fee)] == ["soft"]  # that a column was added
    assert [each for each in hire.states("rides") if each.startswith("charged")] == ["charged = fare + tip + fee"]


def test_a_lag_that_is_not_seen_again_is_forgotten(project, shop, clock):
    def scan(days, wrong_from):
        rows = rentals.rides(days)
        for row in since(rows, wrong_from):
            row["docked_at"] = row["started_at"] - timedelta(minutes=2)
        clock.to(days + 0.1)
        return anomalies(project.scan(save(shop, rows, "rides")).incidents, "out_of_order")

    assert not scan(FIRST_SCAN, FIRST_SCAN - 1)
    assert not scan(FIRST_SCAN + 9, 99)
    assert [each.typical for each in scan(FIRST_SCAN + 10, FIRST_SCAN + 9)] == [60]


def test_one_that_is_no_longer_ignored_is_counted_at_once(hire):
    configure(hire.project, "tables: {rides: {ignore_relationships: [charged]}}")
    assert not hire.night(1, tips_left_out)
    configure(hire.project, "tables: {}")
    hire.clock.to(FIRST_SCAN + 1.2)
    assert anomalies(hire.project.scan(hire.path).incidents, "wrong_sum")


def bookings(days):
    rows = orders(days)
    for row in rows:
        arrival, nights = (
            row["created_at"].date() + timedelta(days=row["customer_id"] % 50),
            row["customer_id"] % 13 + 1,
        )
        channel, rate = [("agent", 0.15), ("portal", 0.18), ("direct", 0)][row["order_id"] % 3]
        row |= {"arrival": arrival, "departure": arrival + timedelta(days=nights), "nights": nights}
        row |= {"channel": channel, "commission": round(row["amount"] * rate, 2)}
    return rows


@pytest.mark.parametrize(
    ("column", "change", "said"),
    [
        ("departure", lambda x: x - timedelta(days=1), "nights was not the days from arrival to departure in 14 rows"),
        ("commission", lambda x: x + 0.5, "commission was not the share of amount that its channel has in 14 rows"),
    ],
)
def test_a_duration_and_a_rate_for_each_category_are_held(project, shop, clock, column, change, said):
    project.scan(save(shop, bookings(DAYS)))
    rows = bookings(DAYS + 1)
    for row in on(rows, DAYS):
        row[column] = change(row[column]) if row["channel"] == "agent" else row[column]
    clock.to(DAYS + 1.1)
    (incident,) = project.scan(save(shop, rows)).incidents
    assert said in incident.summary
    with duckdb.connect(shop, read_only=True) as database:
        assert len(database.execute(project.explain(incident.id).sql).fetchall()) == 14
    configure(project, "tables: {orders: {columns: {channel: {private: true}}}}")
    assert "agent" not in str([project.tables("orders").to_dict(), project.incidents(all=True).to_dict()])
