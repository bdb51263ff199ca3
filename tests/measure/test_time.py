"""Which column dates a row, how it is read, and the buckets that follow."""

import random
from datetime import UTC, datetime, timedelta, timezone

import pytest
from warehouse import DAYS, START, anomalies, configure, day, execute, orders, save, utc, values

DATES_ONLY = {"dots", "named month", "yyyymmdd"}
SPELLINGS = {
    "iso": lambda t: t.isoformat(),
    "zulu": lambda t: f"{t:%Y-%m-%dT%H:%M:%S}.250Z",
    "offset": lambda t: t.replace(tzinfo=UTC).astimezone(timezone(timedelta(hours=-8))).isoformat(),
    "offset without seconds": lambda t: f"{t + timedelta(hours=9):%Y-%m-%dT%H:%M}+09:00",
    "compact offset": lambda t: f"{t + timedelta(hours=5, minutes=30):%Y-%m-%d %H:%M:%S} +0530",
    "slashes": lambda t: f"{t:%Y/%m/%d %H:%M}",
    "year first with AM and PM": lambda t: f"{t:%Y-%m-%d %I:%M:%S %p}",
    "day first": lambda t: f"{t:%d/%m/%Y %H:%M:%S}",
    "month first": lambda t: f"{t.month}/{t.day}/{t:%y %I:%M %p}",
    "dots": lambda t: f"{t:%d.%m.%Y}",
    "named month": lambda t: f"{t:%b %d, %Y}",
    "mail header": lambda t: f"{t + timedelta(hours=2):%a, %d %b %Y %H:%M:%S} +0200",
    "http header": lambda t: f"{t:%a, %d %b %Y %H:%M:%S} GMT",
    "yyyymmdd": lambda t: int(f"{t:%Y%m%d}"),
    "epoch seconds": lambda t: int(t.replace(tzinfo=UTC).timestamp()),
    "epoch milliseconds": lambda t: int(t.replace(tzinfo=UTC).timestamp()) * 10**3,
    "epoch nanoseconds": lambda t: int(t.replace(tzinfo=UTC).timestamp()) * 10**9,
    "spreadsheet": lambda t: (t - datetime(1899, 12, 30)) / timedelta(days=1),
}


@pytest.mark.parametrize("suffix", [".sqlite", ".csv"])
def test_every_spelling_of_a_time_gives_the_same_buckets(project, suffix):
    rows = orders(14, per_day=8)
    paths = {
        name: save(project.folder / f"t{n}{suffix}", [{"created_at": spell(r["created_at"])} for r in rows], f"t{n}")
        for n, (name, spell) in enumerate(SPELLINGS.items())
    }
    project.scan(*paths.values(), as_of=day(14))
    right = dict.fromkeys(range(14), 8)
    last = rows[-1]["created_at"].replace(tzinfo=UTC)
    updates = {name: project.tables(path.stem)[0].last_update for name, path in paths.items()}
    assert {name for name, time in updates.items() if abs(time - last) > timedelta(minutes=1)} == DATES_ONLY
    assert [name for name, path in paths.items() if values(project, "row_count", table=path.stem) != right] == []


def test_creation_comes_before_updates_birthdays_and_due_dates(project, shop):
    draw = random.Random(0)
    rows = [
        {
            "updated_at": min(row["created_at"] + timedelta(days=draw.randrange(5)), day(DAYS - 0.1)),
            "birthday": day(-draw.randrange(7000, 20000)).date(),
            "due_date": (row["created_at"] + timedelta(days=30)).date(),
            "shipped_at": row["created_at"] + timedelta(hours=1),
            "created_at": row["created_at"],
        }
        for row in orders(per_day=5)
    ]
    choices = {"created_at": "created_at", "shipped_at": "shipped_at", "updated_at": "updated_at", "none": None}
    for table in choices:
        save(shop, rows, table)
        rows = [{name: value for name, value in row.items() if name != table} for row in rows]
    assert {t.name.split(".")[-1]: t.time_column for t in project.scan(shop).tables} == choices


def test_a_backfill_stamp_does_not_hide_the_history(project, shop):
    rows = [{"loaded_at": day(DAYS - 1), "date": row["created_at"].date()} for row in orders(per_day=5)]
    assert project.scan(save(shop, rows)).tables[0].time_column == "date"


def test_a_duration_is_not_a_time(project, shop):
    (table,) = project.scan(save(shop, [{"response_time": 40_000 + n} for n in range(100)])).tables
    assert (table.time_column, table.columns[0].role) == (None, "measure")


def test_dates_that_could_be_either_way_round_are_not_guessed(project, clock):
    clock.to(400)
    path = save(project.folder / "orders.csv", [{"date": f"{n:02}/01/2025", "n": n} for n in range(1, 13)])
    (error,) = project.scan(path).errors
    assert "day first or month first" in error.message
    assert "date_order" in error.hint
    configure(project, "tables: {orders: {date_order: day_first}}")
    assert project.scan().tables[0].last_update == datetime(2025, 1, 12, tzinfo=UTC)


@pytest.mark.parametrize(("step", "grain"), [(1, "day"), (7, "week"), (30, "month")])
def test_the_grain_follows_how_often_rows_come(project, shop, step, grain):
    (table,) = project.scan(save(shop, orders(range(-20 * step, DAYS, step), per_day=3))).tables
    assert table.grain == grain
    starts = [point.start for point in project.metrics("orders", metric="row_count")[0].points]
    assert all({"day": True, "week": start.weekday() == 0, "month": start.day == 1}[grain] for start in starts)
    assert sum(values(project, "row_count").values()) == table.rows


def test_hours_on_request(project, shop):
    configure(project, "tables: {orders: {grain: hour}}")
    project.scan(save(shop, [{"created_at": day(n / 48)} for n in range(96)]), as_of=day(2))
    assert list(values(project, "row_count").values()) == [2] * 48


def test_a_table_too_sparse_for_any_grain_is_watched_as_a_whole(project, shop):
    staff = [{"id": n, "hire_date": day(-n * n * 20).date()} for n in range(1, 9)]
    result = project.scan(save(shop, staff, "staff"))
    assert (result.tables[0].whole, list(result.incidents)) == (True, [])


@pytest.mark.parametrize(
    "spell", [lambda t: t, lambda t: t.isoformat(), lambda t: int(t.timestamp())], ids=["instant", "text", "epoch"]
)
def test_days_begin_in_the_zone_and_follow_daylight_saving(project, shop, spell):
    configure(project, "timezone: Europe/Berlin")
    first = datetime(2025, 3, 27, 23, tzinfo=UTC)
    save(shop, [{"created_at": spell(first + timedelta(hours=n))} for n in range(24 * 5 - 1)])
    project.scan(shop, as_of="2025-03-31")
    project.scan(as_of="2025-04-02")
    points = project.metrics("orders", metric="row_count")[0].points
    assert [point.value for point in points] == [24, 24, 23, 24, 24]
    assert [point.start.isoformat() for point in points[2:4]] == [
        "2025-03-30T00:00:00+01:00",
        "2025-03-31T00:00:00+02:00",
    ]


def test_times_without_a_zone_are_on_the_tables_wall_clock(project, shop):
    configure(project, "timezone: Asia/Tokyo")
    (table,) = project.scan(save(shop, [{"created_at": day(n + 0.875)} for n in range(10)])).tables
    assert table.last_update == utc(9.5)


def test_future_and_undated_rows_are_counted_apart(project, shop):
    rows = orders(per_day=10)
    odd = [None, datetime(1970, 1, 1), datetime(1, 1, 1), day(400), datetime(9999, 12, 31)]
    (table,) = project.scan(save(shop, rows + [rows[0] | {"created_at": time} for time in odd])).tables
    assert (table.rows, table.undated_rows, table.future_rows) == (len(rows) + 5, 3, 2)
    assert table.last_update == rows[-1]["created_at"].replace(tzinfo=UTC)
    assert values(project, "row_count") == dict.fromkeys(range(DAYS), 10)


def test_a_day_that_holds_a_time_and_a_placeholder(project, shop):
    rows = orders(20)
    rows[0]["created_at"], rows[1]["created_at"] = datetime(1969, 12, 31), datetime(1969, 12, 31, 19)
    (table,) = project.scan(save(shop, rows)).tables
    assert table.undated_rows == 1


def test_infinite_times_stop_nothing(project, shop):
    execute(save(shop, orders(per_day=5)), "ALTER TABLE orders ADD valid_to TIMESTAMP DEFAULT 'infinity'")
    execute(shop, "INSERT INTO orders (created_at, valid_to) VALUES ('infinity', '-infinity'), ('-infinity', NULL)")
    result = project.scan(shop)
    assert (result.errors, result.tables[0].unmeasured, result.tables[0].rows) == ((), {}, DAYS * 5 + 2)


def test_a_future_row_joins_its_bucket_when_its_day_comes(project, shop, clock):
    project.scan(save(shop, orders(DAYS + 1, per_day=5)))
    clock.to(DAYS + 1)
    assert project.scan().tables[0].future_rows == 0
    assert values(project, "row_count")[DAYS] == 5


def test_a_time_column_that_is_added_later_is_taken_up(project, shop, clock):
    rows = orders(per_day=5)
    project.scan(save(shop, [{"order_id": row["order_id"]} for row in rows]))
    clock.to(DAYS + 0.5)
    (table,) = project.scan(save(shop, rows)).tables
    assert (table.time_column, table.whole) == ("created_at", False)


def test_a_young_table_grows_into_its_buckets(project, shop, clock):
    for days in (1, 2, 3):
        clock.to(days)
        (table,) = project.scan(save(shop, [{"loaded_at": r["created_at"], "n": 1} for r in orders(days)])).tables
    assert not table.whole
    assert values(project, "row_count") == {0: 40, 1: 40, 2: 40}


def test_dated_files_give_the_time(project):
    for n in range(10):
        save(project.folder / f"lake/orders_{day(n):%Y-%m-%d}.csv", [{"n": k} for k in range(n + 1)])
    (table,) = project.scan("lake", as_of=START + timedelta(days=10)).tables
    assert table.time_column == "file_date"
    assert values(project, "row_count") == {n: n + 1 for n in range(10)}


@pytest.mark.parametrize("type_", ["TIMESTAMP", "TIMESTAMP_NS"])
def test_a_days_last_instant_and_rows_after_the_clock_are_counted_where_they_belong(project, shop, type_):
    times = "SELECT (TIMESTAMP '2025-01-01 00:30' + to_hours(range))::TEXT AS created_at FROM range(480)"
    times += " UNION ALL SELECT '2025-01-10 23:59:59.9999999'"
    execute(shop, f"CREATE TABLE orders AS SELECT created_at::{type_} AS created_at FROM ({times})")
    project.scan(shop, as_of="2025-01-20T06:00")
    (counts,) = project.metrics("orders", metric="row_count")
    assert [point.value for point in counts.points] == [24] * 9 + [25] + [24] * 9 + [6]


def claims():
    """Each is filed some days after the visit, and submitted the day after that."""
    draw = random.Random(0)
    for row in orders(per_day=60):
        filed, submitted = row["created_at"], row["created_at"] + timedelta(days=1)
        visit = (filed - timedelta(days=draw.randint(2, 6))).date()
        yield {"visit_date": visit, "filed_ts": filed, "submitted_ts": submitted if submitted < day(DAYS) else None}


@pytest.mark.parametrize("other", ["visit_date", "submitted_ts"])
def test_a_time_that_is_backdated_or_filled_later_does_not_say_when_rows_arrive(project, shop, other):
    result = project.scan(save(shop, [{name: row[name] for name in (other, "filed_ts")} for row in claims()], "claims"))
    assert (result.tables[0].time_column, len(result.incidents)) == ("filed_ts", 0)


def test_the_date_of_a_customers_last_order_does_not_date_the_row(project, shop):
    latest = {row["customer_id"]: row["created_at"].date() for row in orders()}
    rows = [{"customer_id": customer, "last_order_date": at} for customer, at in latest.items()]
    assert project.scan(save(shop, rows, "customer_totals")).tables[0].time_column is None


def test_a_sync_time_that_moves_with_each_step_does_not_make_the_first_step_look_backdated(project, shop):
    def load(row):
        booked, sent = row["created_at"], row["created_at"] + timedelta(days=1)
        synced = min(booked + timedelta(days=4), day(DAYS))
        return {"sent": sent if row["order_id"] % 40 else None, "booked": booked, "_airbyte_extracted_at": synced}

    result = project.scan(save(shop, [load(row) for row in orders(per_day=60)], "loads"))
    assert result.tables[0].time_column == "booked"


def test_new_rows_may_wait_for_their_time_where_rows_are_updated(project, shop, clock):
    def stops(now, waiting):
        done = [{"arrived_at": row["created_at"], "updated_at": row["created_at"]} for row in orders(now)]
        return done + [{"arrived_at": None, "updated_at": day(now - 0.5)}] * waiting

    project.scan(save(shop, stops(DAYS, 30), "stops"))
    clock.to(DAYS + 1)
    assert not project.scan(save(shop, stops(DAYS + 1, 70), "stops")).incidents
    clock.to(DAYS + 2)
    found = project.scan(save(shop, stops(DAYS + 2, 270), "stops")).incidents
    assert [each.typical for each in anomalies(found, "undated_rows")] == [200]
