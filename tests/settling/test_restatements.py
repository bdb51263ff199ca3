import duckdb
import numpy as np
import pandas as pd
import pytest
from claims import between, claims, scanned
from warehouse import DAYS, anomalies, configure, day, execute, on, orders, save, spoil, utc

from headwater.plan import schedule


def scaled(rows, days, factor):
    for row in on(rows, *days):
        row["amount"] = round(row["amount"] * factor, 2)
    return rows


@pytest.fixture
def after(project, shop, clock):
    """Scans these rows some days after the healthy ones, and gives the open incidents."""
    project.scan(save(shop, orders()))

    def scan(rows, days=1):
        clock.to(DAYS + days)
        assert not project.scan(save(shop, rows + orders(range(DAYS, DAYS + int(days))))).errors
        return project.incidents()

    return scan


def test_a_restated_total_is_open_until_it_is_undone(project, shop, after):
    (incident,) = after(scaled(orders(), range(5, 15), 1.1))
    assert incident.summary.startswith("orders: amount is 10% higher for 11 to 20 January (about ")
    assert (incident.severity, incident.root_cause.kind) == ("soft", "history_change")
    with duckdb.connect(shop) as connection:
        assert len(connection.sql(project.explain(incident.id).sql).fetchall()) == 400
    (still,) = after(scaled(orders(), range(12, 15), 1.1), 12)
    assert (still.id, still.start) == (incident.id, utc(12))
    assert list(after(orders(), 13)) == []
    assert [each.id for each in project.incidents(all=True)] == [incident.id]


@pytest.mark.parametrize("name", ["shop.sqlite", "orders.csv"])
def test_nulls_in_old_rows_are_counted_and_hold_their_periods(project, clock, name):
    project.scan(save(project.folder / name, orders()))
    clock.to(DAYS + 1)
    (incident,) = project.scan(
        save(project.folder / name, spoil(orders(DAYS + 1), range(10, 20), status=None))
    ).incidents
    assert incident.summary.startswith("orders: status became null in 400 rows for 16 to 25 January")
    assert (incident.status, incident.severity, incident.root_cause.kind) == ("open", "hard", "history_change")
    states = [project.gate("orders", period=day(n).date(), check=False).state for n in (15, 25)]
    assert states == ["open", "closed"]


def test_deleting_the_rows_that_were_wiped_ends_their_restatement(after):
    rows = orders()
    for row in on(rows, *range(10, 20))[::4]:
        row["amount"] = None
    assert anomalies(after(rows), "null_rate")[0].end is None
    left = anomalies(after([row for row in rows if row["amount"]], 2))
    assert [each.metric for each in left if not each.end and each.column == "amount"] == []


def test_values_that_change_places_are_seen_by_their_checksum(after):
    rows = orders()
    chosen = on(rows, *range(5, 15))
    for one, other in zip(chosen[::2], chosen[1::2], strict=True):
        one["customer_id"], other["customer_id"] = other["customer_id"], one["customer_id"]
    (found,) = anomalies(after(rows))
    assert (found.column, found.metric) == ("customer_id", "values_restated") and 200 < found.observed <= 400
    assert list(after(orders(), 2)) == []


def test_corrections_and_renumbered_rows_are_no_incident(after):
    rows = orders()
    rows[300]["amount"] = 1e6
    for row in rows[::150]:
        row["status"], row["customer_id"] = "refunded", 7
    assert list(after(rows)) == []
    for one, other in zip(rows[::2], rows[1::2], strict=True):
        one["order_id"], other["order_id"] = other["order_id"], one["order_id"]
    assert list(after(rows, 2)) == []


def test_a_value_renamed_throughout_is_a_rename_that_becomes_normal(project, shop, clock):
    def renamed(days):
        return [row | {"status": row["status"].replace("paid", "settled")} for row in orders(days)]

    project.scan(save(shop, orders()))
    clock.to(DAYS + 1)
    (incident,) = project.scan(save(shop, renamed(DAYS + 1))).incidents
    count = sum(row["status"] == "paid" for row in orders())
    assert f"the value 'paid' of status was renamed to 'settled' in {count:,} rows throughout" in incident.summary
    assert incident.severity == "soft"
    clock.to(DAYS + 9)
    project.scan(save(shop, renamed(DAYS + 9)))
    assert [(each.id, each.status) for each in project.incidents(all=True)] == [(incident.id, "resolved")]


def test_a_mark_accepts_a_restatement_but_not_a_larger_one_and_can_be_taken_back(project, after):
    (incident,) = after(scaled(orders(), range(5, 15), 100))
    assert "amount is about 100 times its former size" in incident.summary and incident.severity == "hard"
    project.mark(incident.id, "expected")
    assert list(after(scaled(orders(), range(5, 15), 100), 2)) == []
    project.mark(incident.id, "acknowledged")
    assert [each.id for each in project.incidents()] == [incident.id]
    project.mark(incident.id, "expected")
    assert [each.id for each in after(scaled(orders(), range(5, 25), 100), 3)] == [incident.id]


def test_a_column_that_becomes_private_keeps_no_restated_value(project, after):
    assert after(spoil(orders(), range(5, 15), status="bounced"))
    configure(project, "tables: {orders: {columns: {status: private}}}")
    after(spoil(orders(), range(5, 15), status="bounced"), 2)
    assert not any(b"bounced" in file.read_bytes() for file in (project.folder / ".headwater").glob("state.db*"))


def test_a_column_that_never_settles_raises_nothing_until_it_is_wiped(project):
    def accounts(now):
        frame, rng = claims(now)[["claim_id", "filed_at", "amount"]], np.random.default_rng(now)
        return frame.assign(
            balance=frame.amount * rng.uniform(0.5, 1.5, len(frame)), agent=rng.choice([*"abc"], len(frame))
        )

    for now in (60, 61, 62):
        assert list(scanned(project, accounts(now), now)) == []
    (incident,) = scanned(project, accounts(63).assign(balance=0.0), 63)
    assert "balance became zero in " in incident.summary and incident.severity == "hard"


def test_maturing_rows_do_not_hide_a_restatement_of_the_same_column(project):
    for now in (100, 101):
        scanned(project, claims(now), now)
    frame = claims(102)
    frame.loc[between(frame, 20, 40) & (frame.claim_id % 3 == 0), "outcome"] = "filed"
    (incident,) = scanned(project, frame, 102)
    count = (between(frame, 20, 40) & (frame.outcome == "filed")).sum()
    assert f"outcome changed from 'closed' to 'filed' in {count} rows for 26 January to 14 February" in incident.summary


def test_the_explanation_says_which_tables_have_taken_it_in(project, shop, clock):
    daily = """CREATE OR REPLACE TABLE daily AS
        SELECT created_at::DATE AS day, sum(amount) AS revenue FROM orders GROUP BY 1;"""
    copy = "CREATE OR REPLACE TABLE archive AS SELECT order_id, created_at, amount FROM orders;"
    (project.folder / "models.sql").write_text(daily + copy)
    configure(project, "lineage: {sql: [models.sql]}")
    project.scan(execute(save(shop, orders()), daily + copy))
    clock.to(DAYS + 0.5)
    (incident,) = project.scan(execute(save(shop, scaled(orders(), range(5, 15), 0.8)), daily)).incidents
    told = " ".join(project.explain(incident.id).paragraphs)
    assert "taken in by daily (revenue for 11 to 20 January)" in told


def products(size=200, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {"id": range(300), "price": rng.lognormal(3, 0.5, 300).round(2), "shelf": rng.choice([*"abcde"], 300)}
    )[:size]


def nightly(project, *frames):
    """The incidents that are open after each."""
    scans = (project.scan({"products": frame}, as_of=day(n + 0.25)) for n, frame in enumerate(frames))
    return [[each.summary for each in project.incidents()] for _ in scans]


def test_a_reference_table_that_stood_still_is_restated(project):
    dearer = products(206).assign(price=lambda rows: rows.price.mask(rows.shelf == "a", rows.price * 1.5))
    *healthy, (told,), (still,), undone = nightly(
        project, products(), products(203), dearer, dearer[::-1], products(210)
    )
    assert told == still and told.startswith("products: price is ") and "higher since 8 January" in told
    assert not any(healthy) and not undone


def test_a_reference_table_that_had_only_grown_loses_rows(project):
    *healthy, (told,), back = nightly(project, products(), products(202), products(190), products(204))
    assert told.startswith("products: it lost 12 rows") and not any(healthy) and not back


def test_a_reference_table_whose_figures_always_change_raises_nothing(project):
    assert not any(nightly(project, *(products(200 - 9 * (n % 2), seed=n) for n in range(4))))


def test_a_repair_that_leaves_a_part_of_a_great_change_does_not_end_it(after):
    (incident,) = after(scaled(orders(), range(5, 15), 100))
    (still,) = after(scaled(orders(), range(5, 15), 10), 2)
    assert (still.id, still.start, still.severity) == (incident.id, utc(5), "hard")


def test_a_total_that_a_week_of_scans_saw_stand_still_blocks_when_it_moves(after):
    assert not after(orders(), 1) and not after(orders(), 8)
    (incident,) = after(scaled(orders(), range(5, 15), 1.1), 9)
    assert incident.severity == "hard"


def test_the_details_of_a_few_people_may_be_erased(project, shop, clock):
    rows = [row | {"email": f"buyer{row['order_id']}@example.com"} for row in orders()]
    project.scan(save(shop, rows))
    for row in rows[:120:8]:
        row["email"] = None
    clock.to(DAYS + 0.5)
    assert [each.severity for each in project.scan(save(shop, rows)).incidents] == ["soft"]


def test_rows_may_change_on_their_day_of_the_month(project, shop, clock):
    def loans(now):
        rows = orders(150, per_day=12) + orders(range(150, now), per_day=12)
        for row in rows:
            days = (day(number).day for number in range((row["created_at"] - day(0)).days + 1, now))
            row["amount"] = round(row["amount"] * 0.96 ** sum(each == row["created_at"].day for each in days), 2)
        return rows

    for now in (150, 151, 152, 153):
        clock.to(now + 0.25)
        assert not [each.summary for each in project.scan(save(shop, loans(now), "loans")).incidents if each.is_open]


def test_a_scan_follows_a_restatement_only_as_far_as_its_budget(project, after, monkeypatch):
    monkeypatch.setattr(schedule, "_VERIFIED_CELLS", 0)
    monkeypatch.setattr(schedule, "_REWRITTEN_CELLS", 5 * 40 * 6)
    rows = spoil(orders(), range(15, DAYS - 3), status=None)
    (partial,) = anomalies(after(rows), "null_rate")
    (whole,) = anomalies(project.scan(full=True).incidents, "null_rate")
    assert utc(20) < partial.start and whole.start == utc(15)


@pytest.mark.parametrize("factor", [1.2, 1], ids=["as it was", "repaired"])
def test_a_restatement_outlasts_a_scan_in_the_middle_of_a_reload(project, shop, clock, after, factor):
    assert after(scaled(orders(), range(5, 15), 1.2))
    clock.to(DAYS + 1.1)
    project.scan(execute(shop, "DELETE FROM orders"))
    left = [each.summary[:28] for each in after(scaled(orders(), range(5, 15), factor), 1.2)]
    assert left == ["orders: amount is 20% higher"] * (factor > 1)
