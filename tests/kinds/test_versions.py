from datetime import timedelta

import duckdb
import pytest
from energy import FIRST_SCAN, FOR_EVER, contracts
from warehouse import configure, day, orders, save


def as_dbt(rows):
    return [
        {
            "id": row["customer_no"],
            "created_at": day(-400 + row["customer_no"] % 300),
            "tariff": row["tariff"],
            "dbt_scd_id": f"{row['customer_no']}{row['began']:%j%H%M%S}",
            "dbt_valid_from": row["began"],
            "dbt_valid_to": row["ceased"],
        }
        for row in rows
    ]


def as_fivetran(rows):
    return [
        {
            "id": row["customer_no"],
            "tariff": row["tariff"],
            "_fivetran_start": row["began"],
            "_fivetran_end": row["ceased"] - timedelta(milliseconds=1) if row["ceased"] else FOR_EVER,
            "_fivetran_active": not row["ceased"],
        }
        for row in rows
    ]


def by_whole_days(rows):
    """The last day is included, and the key has two parts."""
    return [
        {
            "supplier": ["north", "south"][row["customer_no"] % 2],
            "account_id": row["customer_no"] // 2,
            "tariff": row["tariff"],
            "von": row["began"].date(),
            "bis": (row["ceased"] - timedelta(days=1) if row["ceased"] else FOR_EVER).date(),
            "aktuell": "N" if row["ceased"] else "Y",
        }
        for row in rows
    ]


@pytest.fixture
def night(project, shop, clock):
    def scan(number, written=list, fault=None, path=shop):
        rows = contracts(FIRST_SCAN + number)
        for row in (row for row in rows if fault and row["ceased"] and row["ceased"] >= day(FIRST_SCAN)):
            row["ceased"] = fault(row["ceased"])
        clock.to(FIRST_SCAN + number + 0.25)
        return [each for each in project.scan(save(path, written(rows), "contracts")).incidents if each.is_open]

    return scan


@pytest.mark.parametrize(
    ("written", "file", "key", "flags"),
    [
        (list, "contracts.csv", "customer_no and began", 0),
        (as_dbt, "shop.duckdb", "id and dbt_valid_from", 0),
        (as_fivetran, "shop.duckdb", "id and _fivetran_start", 1),
        (by_whole_days, "shop.sqlite", "supplier, account_id and von", 1),
    ],
)
def test_closing_versions_is_ordinary_and_leaving_them_open_is_not(project, night, written, file, key, flags):
    path = project.folder / file
    assert not night(0, written, path=path)
    (table,) = project.tables("contracts")
    held = [each.statement for each in project.tables("contracts").relationships]
    assert (table.kind, table.time_column) == ("versions", key.split()[-1])
    assert [each for each in held if "unique" in each and "together" in each] == [f"{key} together are unique"]
    assert (sum("version" in each for each in held), sum("is set" in each for each in held)) == (4, flags)
    assert not night(2, written, path=path)
    (incident,) = night(3, written, lambda end: None, path)
    assert incident.severity == "hard"
    assert "still open" in " ".join(project.explain(incident.id).findings)


@pytest.mark.parametrize(("hours", "says"), [(5, "began before the last version"), (-5, "began some time after")])
def test_versions_that_overlap_or_leave_a_gap(project, shop, night, hours, says):
    night(0)
    (incident,) = night(1, fault=lambda end: end + timedelta(hours=hours))
    closed = [row for row in contracts(FIRST_SCAN + 1) if row["ceased"] and row["ceased"] >= day(FIRST_SCAN)]
    assert says in incident.summary
    assert f"{len(closed)} rows" in incident.summary
    with duckdb.connect(shop, read_only=True) as database:
        found = database.execute(project.explain(incident.id).sql).fetchall()
    assert {row[0] for row in found} == {row["customer_no"] for row in closed}
    assert not night(2)


def test_versions_that_are_closed_with_no_successor(night):
    night(0)
    (incident,) = night(
        1, lambda rows: [row for row in rows if row["began"] < day(FIRST_SCAN) or row["tariff"] == "green"]
    )
    assert "no_open_version" in {each.metric for each in incident.anomalies}


def test_a_snapshot_s_first_run_does_not_make_its_entity_a_key(project, shop, clock):
    rows = as_dbt(row for row in contracts(FIRST_SCAN) if not row["ceased"])
    rows = [row | {"dbt_valid_from": day(FIRST_SCAN)} for row in rows]
    clock.to(FIRST_SCAN + 0.25)
    project.scan(
        save(shop, [*rows, rows[0] | {"dbt_scd_id": "0", "dbt_valid_to": day(FIRST_SCAN), "id": 1}], "contracts")
    )
    clock.to(FIRST_SCAN + 1.25)
    new = [row | {"dbt_scd_id": f"{n}", "dbt_valid_from": day(FIRST_SCAN + 1)} for n, row in enumerate(rows[:30])]
    closed = [row | {"dbt_valid_to": day(FIRST_SCAN + 1)} for row in rows[:30]]
    assert not project.scan(save(shop, [*closed, *rows[30:], *new], "contracts")).incidents
    assert project.tables("contracts")[0].kind == "versions"


def test_rows_with_a_start_and_an_end_need_not_be_versions(project, shop):
    rows = [
        row | {"start_time": row["created_at"], "end_time": row["created_at"] + timedelta(hours=1)} for row in orders()
    ]
    coupons = [row | {"valid_from": row["created_at"], "valid_to": day(60 + row["order_id"] % 9)} for row in orders(14)]
    save(shop, coupons, "coupons")
    save(shop, [row for row in contracts(FIRST_SCAN) if row["ceased"]], "billed_periods")
    project.scan(save(shop, rows))
    assert {each.kind for each in project.tables()} == {"events"}


def test_versions_that_are_backdated_are_an_overlap_and_no_outage(night):
    def backdated(rows):
        return [row | {"began": row["began"] - timedelta(hours=90 * (row["began"] >= day(FIRST_SCAN)))} for row in rows]

    night(0)
    (incident,) = night(3, backdated)
    assert "began" in incident.root_cause.columns, incident.summary


def test_what_held_in_versions_is_forgotten_when_another_kind_is_set(project, night):
    night(0)
    configure(project, "tables: {contracts: {kind: events}}")
    night(1)
    assert project.tables("contracts")[0].health != "unmeasured"
    assert not [each for each in project.tables("contracts").relationships if "version" in each.statement]
