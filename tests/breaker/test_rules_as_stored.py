"""Rules judge each value as it is stored, in files and embedded databases. tests/engines does the same in servers."""

import json
from datetime import time

import duckdb
import pandas as pd
import pytest
from ruled import INVALID, OF_TEXT, OF_TYPED, TEXT, TYPED, failing_rows, table_of, with_rules
from warehouse import DAYS, configure, day, execute, on, orders, save

from headwater import ConfigError
from headwater.plan import schedule

HEAD = "apiVersion: v3.1.0\nkind: DataContract\nid: x\nversion: 1.0.0\nstatus: active\n"


def with_contract(project, source, *properties, head=HEAD):
    listed = ", ".join(f"{{{each}}}" for each in properties)
    (project.folder / "c.yaml").write_text(f"{head}schema: [{{name: orders, properties: [{listed}]}}]")
    configure(project, f"sources: {{shop: {source}}}\nrules_from: [c.yaml]\ntables: {{orders: {{time_column: none}}}}")


@pytest.mark.parametrize("source", ["orders.csv", "orders.jsonl", "orders.parquet", "shop.sqlite", "shop.duckdb"])
def test_values_in_text(project, source):
    save(project.folder / source, table_of(TEXT))
    configure(project, f"sources: {{shop: {source}}}\n{with_rules(OF_TEXT)}")
    assert failing_rows(project, OF_TEXT) == OF_TEXT


@pytest.mark.parametrize("source", ["orders.parquet", "shop.duckdb"])
def test_values_with_a_type(project, source):
    save(project.folder / source, table_of(TYPED))
    configure(project, f"sources: {{shop: {source}}}\n{with_rules(OF_TYPED)}")
    assert failing_rows(project, OF_TYPED) == OF_TYPED


@pytest.mark.parametrize(
    ("text", "failing"),
    [
        ("id,status\n1,paid\n2, paid\n3,paid \n4,  \n", 2),
        ('id,status\n1,paid\r\n2, paid\n3,paid \n4,  "paid"\n', 2),
        ("id, status\n1, paid\n2, paid\n", 0),
    ],
    ids=["plain", "untidy", "padded throughout"],
)
@pytest.mark.parametrize("landing", [False, True])
def test_spaces_in_a_cell_count_unless_they_are_the_files_layout(project, text, failing, landing):
    (project.folder / "orders" / "app").mkdir(parents=True)
    (project.folder / "orders" / "app" / "part.csv").write_bytes(text.encode())
    rules = {"column: status, values: [paid]": failing, "column: id, min: 1": 0}
    configure(project, f"sources: {{shop: {{path: orders, landing: {landing}}}}}\n{with_rules(rules, '*')}")
    assert failing_rows(project, rules) == rules


def test_the_sql_for_a_file_gives_the_rows_that_were_counted(project):
    save(project.folder / "orders.csv", table_of(TEXT))
    rules = {rule: count for rule, count in OF_TEXT.items() if "min:" in rule or "has_columns" in rule}
    configure(project, f"sources: {{shop: orders.csv}}\n{with_rules(rules)}")
    project.scan()
    given = {each.rule: len(duckdb.sql(each.sql).fetchall()) for each in project.rules() if each.state == "failing"}
    assert given == {rule: count for rule, count in rules.items() if count}


def test_what_only_duckdb_holds(project, shop):
    execute(
        shop,
        """CREATE TABLE orders (code VARCHAR COLLATE NOCASE, until DATE, opens TIME, share FLOAT, big HUGEINT);
        INSERT INTO orders VALUES ('a', 'infinity', '08:00', 0.1, 1), ('A', '-infinity', '18:30', 'NaN', 1),
            ('b', '2025-01-01', NULL, 0, 100000000000000000000000000001)""",
    )
    rules = {
        "unique: code": 0,
        "column: code, values: [a, b]": 1,
        "column: until, min: 0001-01-01, max: 9999-12-31": 2,
        "column: opens, min: '8:00', max: '18:00'": 1,
        "column: share, min: 0": 1,
        "column: share, max: 0.1": 1,
        "check: share + 1 > 0": 1,
        "check: share >= 0 OR isnan(share)": 0,
        "check: share >= 0 OR code = 'A'": 0,
        "column: big, max: 100000000000000000000000000000": 1,
    }
    configure(project, f"sources: {{shop: shop.duckdb}}\n{with_rules(rules)}")
    assert failing_rows(project, rules) == rules


@pytest.mark.parametrize(
    ("values", "rule", "failing"),
    [
        ("TIMESTAMP_NS '2025-03-01'", "column: x, min: 0001-01-01, max: 9999-12-31", 0),
        ("1.5::DECIMAL(38, 18), 0", "column: x, min: 1e-21, max: 1e30", 1),
        ("'v1', 'v1.0', '7.0'", "column: x, references: known.k", 1),
    ],
)
def test_edges_of_a_type(project, shop, values, rule, failing):
    execute(
        shop, f"CREATE TABLE orders AS SELECT unnest([{values}]) x; CREATE TABLE known AS SELECT unnest(['v1', '7']) k"
    )
    configure(project, f"sources: {{shop: shop.duckdb}}\n{with_rules([rule])}")
    assert failing_rows(project, [rule]) == {rule: failing}


def test_an_integer_in_a_file_is_whole_and_has_no_unit(project):
    save(project.folder / "orders.csv", table_of({"qty": ["5", "007", "2.0", "NA", "2.5", "12 kg", "several"]}))
    with_contract(project, "orders.csv", "name: qty, logicalType: integer")
    assert "3 rows broke the rule [qty is integer]" in project.scan().incidents[0].summary


@pytest.mark.parametrize("landing", [False, True])
def test_a_number_in_json_has_no_spelling(project, landing):
    rows = [{"n": n, "inner": {"n": n}, "text": str(n)} for n in (1.0, 2, 2.5, 4.0)]
    save(project.folder / "orders/app/part.jsonl", rows)
    rules = {f"column: {name}, values: [1, 2.0, 2.50]": n for name, n in (("n", 1), ("inner.n", 1), ("text", 4))}
    configure(project, f"sources: {{shop: {{path: orders, landing: {landing}}}}}\n{with_rules(rules, '*')}")
    assert failing_rows(project, rules) == rules


def test_words_for_null_among_numbers_are_no_repeats(project):
    save(project.folder / "orders.csv", [{"n": n} for n in (*range(20), 1, "\\N", "\\N", "NA", "NA")])
    configure(project, f"sources: {{shop: orders.csv}}\n{with_rules(['unique: n'])}")
    assert failing_rows(project, ["unique: n"]) == {"unique: n": 1}


def test_sqlite_holds_anything_in_a_column_of_numbers(project):
    values = "(1, 1), (2, 2.5), ('many', 'much'), (9007199254740993, 1)"
    execute(project.folder / "shop.sqlite", f"CREATE TABLE orders (n INT, x REAL); INSERT INTO orders VALUES {values}")
    rules = {
        "column: n, max: 9007199254740992": 2,
        "column: x, values: [1, 2.50]": 1,
        "has_columns: {n: integer}": 1,
        "has_columns: {x: integer}": 2,
        "check: x > 0": 1,
    }
    configure(project, f"sources: {{shop: shop.sqlite}}\n{with_rules(rules)}")
    assert failing_rows(project, rules) == rules


def test_a_query_over_a_file_fails_on_what_it_cannot_read(project):
    save(project.folder / "orders.csv", table_of(TEXT))
    rules = {"sql: SELECT * FROM orders WHERE amount < 0": 1, "sql: SELECT * FROM orders WHERE big < 0": 0}
    configure(project, f"sources: {{shop: orders.csv}}\n{with_rules(rules)}")
    assert failing_rows(project, rules) == rules


@pytest.mark.parametrize("source", ["orders.csv", "shop.duckdb"])
@pytest.mark.parametrize("setting", INVALID)
def test_an_invalid_expression_is_refused(project, source, setting):
    save(project.folder / source, orders(2))
    configure(project, f"sources: {{shop: {source}}}\ntables:\n  orders:\n    {setting}")
    with pytest.raises(ConfigError):
        project.gate("orders", as_of=day(2))


@pytest.mark.parametrize(
    "rule",
    [
        "column: amount, min: 2025-01-01",
        "column: created_at, min: 5",
        "column: amount, min: soon",
        "column: created_at, min: 2025-02-30",
        "column: amount, min: 1, max: 2025-01-01",
        "metric: row_count, min: 2025-01-01",
    ],
)
def test_a_bound_of_another_type_is_refused(project, shop, rule):
    save(shop, orders(2))
    configure(project, f"sources: {{shop: shop.duckdb}}\ntables: {{orders: {{rules: [{{{rule}}}]}}}}")
    with pytest.raises(ConfigError):
        project.gate("orders")


@pytest.mark.parametrize("bound", ["9007199254740992", "9007199254740993", "0001-01-01", "9999-12-31T23:59:59.999999"])
def test_an_extreme_bound_is_shown_as_it_was_written(project, cli, bound):
    save(project.folder / "orders.csv", [{"x": "none of these"}])
    configure(project, f"sources: {{shop: orders.csv}}\ntables: {{orders: {{rules: [{{column: x, max: {bound}}}]}}}}")
    assert f"x is at most {bound}" in json.dumps(cli("scan", "--json").json)


@pytest.mark.parametrize(
    ("value", "logical", "physical", "passes"),
    [
        ("'x'::BLOB", "string", "varbinary(16)", True),
        ("'x'::BLOB", "string", "varchar", False),
        ("INTERVAL 1 DAY", "string", "interval day to second", True),
        ("INTERVAL 1 DAY", "integer", "int", False),
        ("TIME '08:00'", "date", "time without time zone", True),
        ("TIMESTAMP '2025-01-01'", "time", "time", False),
        ("TIMESTAMP '2025-01-01'", "timestamp", "timestamptz", False),
        ("TIMESTAMPTZ '2025-01-01'", "timestamp", "TIMESTAMP_TZ(9)", True),
        ("5::BIGINT", "integer", "NUMBER(38,0)", True),
        ("5::DECIMAL(10,0)", "integer", "int8", True),
        ("5::BIGINT", "integer", "smallint", True),
        ("50000::BIGINT", "integer", "smallint", False),
        ("1.5::DOUBLE", "number", "decimal(10,2)", False),
        ("1.5::DECIMAL(18,3)", "number", "numeric(10,2)", True),
        ("1.505::DECIMAL(18,3)", "number", "numeric(10,2)", False),
        ("1.5::DECIMAL(18,3)", "number", "float8", False),
        ("'abc'", "string", "character varying(3)", True),
        ("'abcd'", "string", "nvarchar(3)", False),
        ("'12'", "integer", "varchar", True),
        ("'twelve'", "integer", "varchar", False),
        ("'2025-01-01'", "date", "date", False),
        ("uuid()", "string", "uuid", True),
        ("'a-b'", "string", "uuid", False),
        ("[1]", "array", "array<int>", True),
        ("[1]", "integer", "integer", False),
        ("'1'::BIT", "string", "bit", True),
        ("'a'", "string", "keyword", True),
    ],
)
def test_a_contracts_physical_type(project, shop, value, logical, physical, passes):
    execute(shop, f"CREATE TABLE orders AS SELECT {value} AS x FROM range(5)")
    with_contract(project, shop, f"name: x, logicalType: {logical}, physicalType: '{physical}'")
    assert project.scan().exit_code == (0 if passes else 1)


@pytest.mark.parametrize(("version", "code"), [("v3.0.2", 0), ("v3.1.0", 1)])
def test_a_date_has_no_clock_once_the_standard_has_timestamps(project, version, code):
    save(project.folder / "orders.csv", orders(1))
    with_contract(project, "orders.csv", "name: created_at, logicalType: date", head=HEAD.replace("v3.1.0", version))
    assert project.scan().exit_code == code


@pytest.mark.parametrize("source", ["orders.csv", "orders.parquet"])
def test_a_contracts_bounds(project, source):
    rows = [row | {"opens": time(8 + n % 2)} for n, row in enumerate(table_of(TYPED))]
    save(project.folder / source, rows)
    with_contract(
        project,
        source,
        "name: big, logicalTypeOptions: {exclusiveMaximum: 9007199254740993, minimum: -9007199254740993}",
        "name: due, logicalType: date, logicalTypeOptions: {exclusiveMinimum: 0001-01-01, maximum: 9999-12-31}",
        "name: sent, logicalType: timestamp, logicalTypeOptions: {exclusiveMaximum: '2025-03-01T13:00:00+01:00'}",
        "name: opens, logicalType: time, logicalTypeOptions: {exclusiveMinimum: '08:00:00'}",
    )
    found = {each.detail: each.typical for incident in project.scan().incidents for each in incident.anomalies}
    assert found == {
        "big is < 9007199254740993": 1,
        "due is > '0001-01-01'": 1,
        "sent is < '2025-03-01T13:00:00+01:00'": 2,
        "opens is > '08:00:00'": len(rows) / 2,
    }


def test_a_frame_is_judged_by_its_values(project, shop):
    save(shop, orders())
    configure(project, "sources: {shop: shop.duckdb}\ntables: {orders: {rules: {has_columns: {customer_id: integer}}}}")
    project.scan()
    frame = pd.DataFrame(orders([DAYS])).astype({"customer_id": float})
    assert project.check(frame, "orders", check=False).passed
    frame.loc[3, "customer_id"] = 2.5
    assert not project.check(frame, "orders", check=False).passed


@pytest.mark.parametrize("source", ["shop.duckdb", "shop.sqlite", "orders.csv"])
@pytest.mark.parametrize("rule", ["column: amount, min: 0", "metric: min, column: amount, min: 0"])
def test_no_budget_hides_an_old_row_that_is_updated(project, clock, monkeypatch, source, rule):
    monkeypatch.setattr(schedule, "_VERIFIED_CELLS", 0)
    monkeypatch.setattr(schedule, "_MARKED_CELLS", 0)
    configure(project, f"sources: {{shop: {source}}}\ntables: {{orders: {{rules: [{{{rule}}}]}}}}")
    save(project.folder / source, rows := orders())
    assert project.gate("orders").passed
    for number in (3, 4, 5):
        on(rows, number)[0]["amount"] = -1.0
    save(project.folder / source, rows)
    clock.to(DAYS + 0.01)
    assert project.scan().exit_code == 1
    assert [project.gate("orders", period=day(n).date(), check=False).passed for n in (3, 4, 5)] == [False] * 3
    save(project.folder / source, orders())
    clock.to(DAYS + 0.02)
    project.scan()
    assert [each.state for each in project.rules()] == ["passing"]


@pytest.mark.parametrize("partition", ["__HIVE_DEFAULT_PARTITION__", "2031-01-01"])
def test_rules_cover_files_that_are_in_no_period(project, clock, partition):
    def write(name, rows):
        save(project.folder / "orders" / f"dt={name}" / "0.parquet", rows)

    for number in range(5):
        write(day(number).date(), orders([number]))
    configure(project, "sources: {shop: orders}\ntables: {orders: {rules: [{column: amount, min: 0}]}}")
    clock.to(5)
    assert project.gate("orders").passed
    write(partition, [row | {"amount": -1.0} for row in orders([9], per_day=7)])
    for now in (5.01, 5.02):
        clock.to(now)
        assert "7 rows broke the rule" in " ".join(project.gate("orders", check=False).reasons)
        assert project.tables("orders")[0].rows == 207
