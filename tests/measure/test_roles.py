import json
import random
import uuid
from datetime import timedelta
from itertools import product
from string import ascii_uppercase

import pytest
from warehouse import DAYS, START, configure, execute, on, orders, save, spoil, values

from headwater.model.tables import MAX_DEPTH, MAX_FIELDS


def roles(table):
    return {column.name: column.role for column in table.columns}


@pytest.mark.parametrize("name", ["shop.duckdb", "shop.sqlite", "orders.csv", "orders.jsonl"])
def test_each_column_gets_its_role(project, name):
    draw = random.Random(0)
    rows = [
        row
        | {
            "uid": str(uuid.UUID(int=draw.getrandbits(128))),
            "quantity": draw.randrange(1, 6),
            "comment": " ".join(draw.choices(["late", "fine", "broken", "box", "again", "thanks"], k=6)),
            "is_gift": draw.random() < 0.3,
            "shipped_at": row["created_at"] + timedelta(days=1),
            "weekday": row["created_at"].weekday(),
            "zip": f"{draw.randrange(9999):05}",
            "unused": None,
        }
        for row in orders(per_day=20)
    ]
    assert roles(project.scan(save(project.folder / name, rows)).tables[0]) == {
        "order_id": "key",
        "created_at": "time",
        "customer_id": "reference",
        "status": "category",
        "amount": "measure",
        "uid": "key",
        "quantity": "measure",
        "comment": "text",
        "is_gift": "flag",
        "shipped_at": "time",
        "weekday": "calendar",
        "zip": "reference",
        "unused": "empty",
    }


def test_a_column_that_is_unique_by_chance_is_no_key(project, shop):
    rows = [{"id": n, "postal_code": f"0{1000 + n * 7}", "manager_id": 900 - n} for n in range(50)]
    assert roles(project.scan(save(shop, rows, "stores")).tables[0]) == {
        "id": "key",
        "postal_code": "reference",
        "manager_id": "reference",
    }


def test_a_short_code_can_be_a_key(project, shop):
    rows = [{"iata": "".join(code), "height": n % 9} for n, code in enumerate(product(ascii_uppercase[:4], repeat=3))]
    assert roles(project.scan(save(shop, rows, "airports")).tables[0])["iata"] == "key"


def test_a_key_stays_one_when_a_load_ran_twice(project, shop):
    rows = orders()
    assert roles(project.scan(save(shop, rows + orders([20, 21]))).tables[0])["order_id"] == "key"
    assert values(project, "duplicate_rate", "order_id")[20] == 0.5


def test_a_fault_does_not_change_a_role(project, shop, clock):
    before = roles(project.scan(save(shop, orders())).tables[0])
    clock.to(DAYS + 3)
    rows = spoil(orders(DAYS + 3), range(DAYS, DAYS + 3), order_id=1, amount=0.0, status=None)
    assert roles(project.scan(save(shop, rows)).tables[0]) == before


def test_overrides_take_effect_on_history(project, shop):
    rows = [row | {"paid_at": row["created_at"] - timedelta(days=1)} for row in orders()]
    project.scan(save(shop, rows))
    configure(
        project,
        "tables: {orders: {time_column: PAID_AT, grain: week, columns: {customer_id: measure, status: ignore}}}",
    )
    result = project.scan()
    (table,) = result.tables
    assert (table.time_column, table.grain, roles(table)["customer_id"]) == ("paid_at", "week", "measure")
    assert "status" not in roles(table)
    assert values(project, "row_count")[0] == 7 * 40
    assert len(values(project, "mean", "customer_id")) == 6


def test_no_time_column_on_request(project, shop):
    configure(project, "tables: {orders: {time_column: none}}")
    (table,) = project.scan(save(shop, orders(5))).tables
    assert (table.whole, table.time_column) == (True, None)


@pytest.mark.parametrize("name", ["shop.duckdb", "shop.sqlite", "orders.csv"])
def test_a_row_filter_reads_values_as_they_are_measured(project, name):
    where = "amount > 99.5 AND Status <> 'open' AND created_at >= '2025-01-08'"
    configure(project, f"tables:\n  orders:\n    where: {where}")
    rows = orders(10)
    kept = [r for r in rows if r["amount"] > 99.5 and r["status"] != "open" and r["created_at"].day >= 8]
    assert project.scan(save(project.folder / name, rows)).tables[0].rows == len(kept)


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ("amout > 0", "did you mean amount"),
        ("amount >", "not a condition"),
        ("1 = 1; DROP TABLE orders", "not a condition"),
        ("amount IN (SELECT 1)", "not a condition"),
        ("no_such_function(amount)", "where"),
        ("status > 5", "where"),
    ],
)
def test_a_bad_row_filter_is_a_configuration_error(project, shop, where, cause):
    configure(project, f"tables:\n  orders:\n    where: {where}")
    (error,) = project.scan(save(shop, orders(3))).errors
    assert (error.exit_code, cause in str(error)) == (2, True)


@pytest.mark.parametrize(
    ("name", "pack"),
    [("shop.duckdb", dict), ("orders.parquet", dict), ("orders.jsonl", dict), ("a.sqlite", json.dumps)],
)
def test_structs_and_json_objects_become_dotted_fields(project, name, pack):
    rows = [
        {"created_at": row["created_at"], "meta": pack({"os": row["status"], "size": {"w/h": n % 4 + 0.5}, "l": [n]})}
        for n, row in enumerate(orders(10))
    ]
    found = roles(project.scan(save(project.folder / name, rows)).tables[0])
    assert (found["meta.os"], found["meta.size.w/h"], found["meta.l"]) == ("category", "measure", "other")
    assert set(values(project, "mean", "meta.size.w/h").values()) == {2}


@pytest.mark.parametrize("pack", [dict, json.dumps])
def test_flattening_stops_at_its_limits_and_says_so(project, shop, pack):
    deep = {"leaf": 1}
    for _ in range(MAX_DEPTH + 3):
        deep = {"a": deep}
    rows = [{"wide": pack({f"k{k}": n for k in range(MAX_FIELDS + 5)}), "deep": pack(deep)} for n in range(4)]
    (table,) = project.scan(save(shop, rows)).tables
    assert sum(name.startswith("wide.") and role != "other" for name, role in roles(table).items()) == MAX_FIELDS
    assert max(name.count(".") for name in roles(table)) == MAX_DEPTH
    assert any(f"{MAX_FIELDS + 5} fields" in note for note in table.notes)


def test_a_json_key_that_turns_up_later_is_watched(project, shop, clock):
    def rows(days):
        return [
            row | {"meta": json.dumps({"a": 1} | ({"b": 2} if row["order_id"] > DAYS * 40 else {}))}
            for row in orders(days)
        ]

    project.scan(save(shop, rows(DAYS)))
    clock.to(DAYS + 1)
    result = project.scan(save(shop, rows(DAYS + 1)))
    assert values(project, "null_rate", "meta.b") == dict.fromkeys(range(DAYS), 1) | {DAYS: 0}
    assert [(a.metric, a.column) for i in result.incidents for a in i.anomalies if a.pillar == "schema"] == [
        ("column_added", "meta.b")
    ]


def test_a_json_field_does_not_hide_a_column_of_the_same_name(project, shop):
    rows = [{"a.b": n + 0.5, "a": json.dumps({"b": 100.5 + n})} for n in range(5)]
    project.scan(save(shop, rows))
    assert values(project, "mean", "a.b") == {DAYS: 2.5}


def test_every_duckdb_type_can_be_measured(project, shop):
    (table,) = project.scan(execute(shop, "CREATE TABLE types AS FROM test_all_types()")).tables
    assert (table.error, table.unmeasured, table.rows) == (None, {}, 3)
    json.dumps(project.metrics("types").to_dict(), allow_nan=False)


@pytest.mark.parametrize(("name", "period", "role"), [("subscription_id", 30, "reference"), ("receipt_id", 999, "key")])
def test_a_large_tables_newest_days_do_not_make_its_main_key(project, shop, monkeypatch, name, period, role):
    monkeypatch.setattr("headwater.plan.inference.spec._RECENT_ROWS", 600)
    monkeypatch.setattr("headwater.plan.inference.spec.may_be_key", lambda field, *_: field.name == name)
    columns = (
        f"'S' || (10000 + range % {period * 30}) AS {name}, DATE '2024-01-01' + to_minutes(48 * range) AS created_at"
    )
    execute(shop, f"CREATE TABLE charges AS SELECT {columns} FROM range(6000)")
    result = project.scan(shop, as_of="2024-07-19")
    assert (result.tables[0].columns[0].role, len(result.incidents)) == (role, 0)


def with_column(name, value, days=DAYS):
    draw = random.Random(1)
    return [row | {name: value(draw, row["created_at"])} for row in orders(days)]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("delivery_day", lambda draw, _: draw.randint(1, 7)),
        ("sales_year", lambda draw, _: round(draw.gauss(60, 10))),
        ("guest_number", lambda draw, _: 1 + int(draw.expovariate(0.3))),
        ("price_zip", lambda draw, _: round(draw.gauss(500, 60))),
        ("cost_per_sku", lambda draw, _: draw.randrange(10, 90)),
        ("water_level", lambda draw, _: round(draw.gauss(80, 10))),
        ("spend_on_ads", lambda draw, _: draw.randrange(35_000, 60_000)),
        ("revenue_day", lambda draw, _: draw.randrange(35_000, 60_000)),
    ],
)
def test_a_quantity_is_watched_whatever_it_is_called(project, shop, name, value):
    rows = with_column(name, value)
    for row in on(rows, DAYS - 1):
        row[name] *= 100
    result = project.scan(save(shop, rows))
    assert roles(result.tables[0])[name] == "measure"
    assert [{each.column for each in incident.anomalies} for incident in result.incidents] == [{name}]


@pytest.mark.parametrize("name", ["Time of day", "city_quarter", "shop_id"])
def test_a_category_is_watched_whatever_it_is_called(project, shop, name):
    rows = with_column(name, lambda draw, _: draw.choice(["north", "south", "east"]))
    (incident,) = project.scan(save(shop, spoil(rows, [DAYS - 1], **{name: "west"}))).incidents
    assert (name, "new_value_rate") in {(each.column, each.metric) for each in incident.anomalies}


@pytest.mark.parametrize("first_scan", [12, 70])
def test_calendar_columns_and_ids_raise_nothing_as_time_passes(project, shop, clock, first_scan):
    draw = random.Random(0)

    def later(at, most):
        return at + timedelta(days=draw.randint(1, most))

    calendar = {
        "year": lambda at: at.year,
        "fiscal_quarter": lambda at: f"Q{(at.month + 3) // 3}",
        "month": lambda at: f"{at:%B}",
        "week": lambda at: at.isocalendar().week,
        "day_of_year": lambda at: at.timetuple().tm_yday,
        "local_hour": lambda at: (at.hour + 5) % 24,
        "ship_day": lambda at: later(at, 8).day,
        "ship_weekday": lambda at: f"{later(at, 3):%a}",
        "due_month": lambda at: later(at, 40).month,
        "billing_month": lambda at: int(f"{later(at, 40):%Y%m}"),
    }
    ids = {
        "user_id": lambda at: int(at.timestamp() / 500 - draw.expovariate(0.01)),
        "basket_no": lambda at: int((at - START).total_seconds() // 9000),
        "batch_id": lambda at: f"B{at:%W}",
    }
    rows = [row | {name: make(row["created_at"]) for name, make in (calendar | ids).items()} for row in orders(70)]
    clock.to(first_scan)
    project.scan(save(shop, on(rows, *range(first_scan))))
    clock.to(70)
    found = roles(project.scan(save(shop, rows)).tables[0])
    assert {name: found[name] for name in calendar | ids} == dict.fromkeys(calendar, "calendar") | dict.fromkeys(
        ids, "reference"
    )
    assert [each.summary for each in project.incidents(all=True)] == []


@pytest.mark.parametrize("name", ["salary", "account_id"])
@pytest.mark.parametrize("factor", [100, 0.01])
def test_a_change_of_unit_is_found_in_numbers_whose_values_are_not_kept(project, shop, name, factor):
    rows = with_column(name, lambda draw, _: draw.randrange(40_000, 90_000))
    for row in on(rows, DAYS - 1):
        row[name] = round(row[name] * factor)
    (incident,) = project.scan(save(shop, rows)).incidents
    (found,) = (each for each in incident.anomalies if each.metric == "magnitude")
    assert (found.column, round(found.expected), round(found.observed)) == (name, 10_000, 10_000 * factor)
    assert "median" not in {series.metric for series in project.metrics("orders", name)}


def test_a_role_that_an_earlier_release_gave_by_name_is_mended(project, shop, clock, monkeypatch):
    rows = with_column("delivery_day", lambda draw, _: draw.randint(1, 7), DAYS + 1)
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr("headwater.plan.inference.roles.counts_in", lambda *_: True)
        earlier_release.setattr("headwater.plan.planner.SPEC_VERSION", 0)
        (before,) = project.scan(save(shop, spoil(rows[:-40], [20], amount=None))).incidents
    assert roles(project.tables("orders")[0])["delivery_day"] == "calendar"
    project.mark(before.id, "acknowledged")
    clock.to(DAYS + 1)
    result = project.scan(save(shop, spoil(rows, [DAYS], delivery_day=400)))
    assert roles(result.tables[0])["delivery_day"] == "measure"
    assert {each.id == before.id: each.anomalies[0].column for each in project.incidents(all=True)} == {
        True: "amount",
        False: "delivery_day",
    }
