import json
import random
import shutil

import pytest
from warehouse import DAYS, configure, day, execute, on, orders, save, spoil, utc, values

from headwater import Project, SourceError, UsageError
from headwater.plan import schedule
from headwater.sources.embedded import DuckRelation
from headwater.workflows.runner import steps

FAULTS = [
    lambda rows, days: spoil(rows, days, amount=None),
    lambda rows, days: spoil(rows, days, amount=0.0),
    lambda rows, days: spoil(rows, days, status="void"),
    lambda rows, days: [row for row in rows if row not in on(rows, *days)],
    lambda rows, days: rows + on(rows, *days),
]


def state(project):
    return (project.folder / ".headwater/state.db").read_bytes()


def found(project):
    """Without ids, which follow the order of discovery. An anomaly of a young bucket may since have cleared."""
    incidents = project.incidents(all=True).to_dict()["incidents"]
    text = json.dumps([each | {"id": None} for each in incidents])
    return json.loads(text.replace(str(project.folder), ""))  # the SQL for a file's rows has its path


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 20))])
def test_one_backfill_and_daily_scans_agree(new_project, clock, seed):
    draw, rows = random.Random(seed), orders(seed=seed)
    for first, fault in zip((draw.randrange(16, 21), draw.randrange(27, 33)), draw.sample(FAULTS, 2), strict=True):
        rows = fault(rows, range(first, first + draw.randrange(1, 4)))
    daily, backfill = new_project("daily"), new_project("backfill")
    name, ids = ["shop.duckdb", "shop.sqlite", "orders.csv"][seed % 3], {}
    for now in range(10, DAYS + 1):
        clock.to(now)
        daily.scan(save(daily.folder / name, [row for row in rows if row["created_at"] < day(now)]))
        for incident in daily.incidents(all=True):
            assert ids.setdefault(incident.start, incident.id) == incident.id
    backfill.scan(save(backfill.folder / name, rows))
    assert len(backfill.incidents(all=True)) >= 2
    assert found(daily) == found(backfill)
    points = [
        {
            (each.column, each.name, p.start, n): p[n]
            for each in one.metrics("orders")
            for p in each.points
            for n in (1, 3, 4)
        }
        for one in (daily, backfill)
    ]
    assert points[0] == pytest.approx(points[1])


def test_healthy_data_has_no_incidents(project, shop):
    result = project.scan(save(shop, orders()))
    assert (result.exit_code, list(result.incidents), result.tables[0].health) == (0, [], "ok")


def test_an_incident_keeps_its_id_and_ends_when_the_data_recovers(project, shop, clock):
    save(shop, spoil(orders(DAYS + 2), [DAYS - 2, DAYS - 1], amount=None, customer_id=None))
    seen = []
    for now in range(DAYS - 1, DAYS + 3):
        result = project.scan(shop, as_of=day(now))
        seen.append([(each.id, each.start, each.end) for each in result.incidents] + [result.exit_code])
    assert seen == [[(1, utc(DAYS - 2), None), 1]] * 2 + [[(1, utc(DAYS - 2), utc(DAYS)), 0], [0]]


def test_a_rescan_changes_nothing_and_reads_nothing(project, shop, monkeypatch):
    project.scan(save(shop, spoil(orders(), [20, DAYS - 1], amount=None)))
    before = project.incidents(all=True).to_dict(), project.metrics("orders").to_dict(), project.tables().to_dict()
    project.scan(full=True)
    monkeypatch.setattr(DuckRelation, "query", lambda self, sql: pytest.fail(sql))
    project.scan()
    assert before == (
        project.incidents(all=True).to_dict(),
        project.metrics("orders").to_dict(),
        project.tables().to_dict(),
    )


def test_history_is_verified_a_slice_at_a_time_or_in_full(project, shop, clock, monkeypatch):
    monkeypatch.setattr(schedule, "_VERIFIED_CELLS", 5 * 40 * 5)
    project.scan(save(shop, orders()))
    execute(shop, "UPDATE orders SET amount = 7 WHERE order_id % 40 = 1")  # more would have it measure them all
    updated = []
    for n, full in enumerate((False, False, True), 1):
        clock.to(DAYS + n / 100)
        project.scan(full=full)
        updated.append(list(values(project, "min", "amount").values()).count(7))
    assert 0 < updated[0] < updated[1] < updated[2] == DAYS
    assert project.tables()[0].verified == clock.now


def test_as_of_hides_later_rows(project, shop):
    (table,) = project.scan(save(shop, orders()), as_of="2025-01-16").tables
    assert (table.rows, table.future_rows, max(values(project, "row_count"))) == (400, 0, 9)


def test_an_as_of_before_the_last_scan_saves_nothing(project, shop):
    project.scan(save(shop, spoil(orders(), [24], amount=None)))
    before = state(project)
    result = project.scan(as_of=day(25))
    assert (result.saved, result.exit_code, result.tables[0].rows) == (False, 1, 25 * 40)
    assert state(project) == before


def test_an_as_of_in_the_future_does_not_spoil_later_scans(project, shop, clock):
    project.scan(save(shop, orders()))
    result = project.scan(as_of=day(DAYS + 365))
    assert result.incidents[0].anomalies[0].pillar == "freshness"
    assert (project.scan().exit_code, list(project.incidents(all=True))) == (0, [])


@pytest.mark.parametrize("as_of", ["yesterday", "2025-13-01", "0001-01-01", "", 5])
def test_a_bad_as_of(project, shop, as_of):
    with pytest.raises(UsageError):
        project.scan(save(shop, orders(1)), as_of=as_of)


def test_a_dry_run_gives_sql_and_saves_nothing(project, shop):
    result = project.scan(save(shop, orders()), dry_run=True)
    assert not (project.folder / ".headwater").exists()
    execute(shop, ";".join(result.queries["shop.main.orders"]))
    project.scan(shop)
    before = state(project)
    assert project.scan(dry_run=True).queries == {"shop.main.orders": []}
    assert project.scan(dry_run=True, full=True).queries["shop.main.orders"]
    assert state(project) == before


def test_one_table_by_any_unambiguous_suffix(project, shop):
    execute(save(shop, orders(2)), "CREATE SCHEMA old; CREATE TABLE old.orders AS FROM orders; CREATE TABLE b (n INT)")
    assert [table.name for table in project.scan(shop, tables="OLD.Orders").tables] == ["shop.old.orders"]
    for name, cause in (("orders", "could be"), ("old.order", "did you mean old.orders")):
        with pytest.raises(UsageError, match=cause):
            project.scan(tables=name)
    assert [each.root_cause.kind for each in project.scan().incidents if each.root_cause.kind == "schema_change"] == []


def test_sources_are_remembered_even_when_the_project_moves(project, shop, clock, tmp_path):
    project.scan(save(shop, orders(2)))
    project.scan(save(tmp_path / "elsewhere/shop.sqlite", orders(3)))
    moved = Project(shutil.move(project.folder, tmp_path / "moved"), clock=clock)
    assert {t.name: t.rows for t in moved.scan().tables} == {"shop.main.orders": 80, "shop_2.main.orders": 120}
    assert len(moved.scan("shop_2").tables) == 1


@pytest.mark.parametrize("link", ["shop.duckdb", "orders.csv"])
def test_a_link_that_is_pointed_at_each_new_load_is_one_source(project, clock, link):
    path = project.folder / link
    for days in (DAYS, DAYS + 1):
        path.unlink(missing_ok=True)
        path.symlink_to(save(project.folder / f"load{days}{path.suffix}", orders(days)))
        clock.to(days)
        project.scan(path)
    assert [table.rows for table in project.tables()] == [(DAYS + 1) * 40]


def test_a_remembered_source_keeps_its_history_when_it_is_put_in_the_file(project, shop):
    (incident,) = project.scan(save(shop, spoil(orders(), [DAYS - 1], amount=None))).incidents
    project.init()
    assert [each.id for each in project.scan().incidents] == [incident.id]


@pytest.mark.parametrize("name", ["shop", "SHOP", "shop.duckdb"])
def test_forget(project, shop, name):
    project.scan(save(shop, spoil(orders(), [DAYS - 1], amount=None)))
    assert [table.name for table in project.forget(name)] == ["shop.main.orders"]
    assert (list(project.tables()), list(project.incidents())) == ([], [])
    with pytest.raises(UsageError, match="nothing to scan"):
        project.scan()
    assert [(each.id, each.status) for each in project.scan(shop).incidents] == [(1, "open")]


def test_a_source_that_goes_missing_is_unknown_not_healthy(project, shop):
    other = save(project.folder / "other.csv", orders())
    project.scan(save(shop, orders()), other)
    hidden = shop.rename(project.folder / "hidden")
    result = project.scan()
    assert (result.exit_code, {t.name: t.health for t in project.tables()}["shop.main.orders"]) == (3, "unknown")
    with pytest.raises(SourceError, match="does not exist"):
        project.scan(shop)
    hidden.rename(shop)
    assert (project.scan().exit_code, {table.health for table in project.tables()}) == (0, {"ok"})


def test_exit_codes_take_precedence_in_the_order_2_1_3(project, shop):
    execute(save(shop, orders()), "CREATE VIEW bad AS SELECT error('no') AS n; CREATE TABLE plain (n INT)")
    assert project.scan(shop).exit_code == 3
    assert project.scan(save(shop, spoil(orders(), [DAYS - 1], amount=None))).exit_code == 1
    assert project.scan(tables="plain").exit_code == 0
    configure(project, "tables: {plain: {time_column: when}}")
    assert project.scan().exit_code == 2


def test_a_dry_run_says_why_and_passes_over_a_bad_file(project):
    for number in range(8):
        last = save(project.folder / "orders" / f"{day(number):%Y-%m-%d}.parquet", orders([number]))
    last.write_bytes(last.read_bytes()[:100])
    result = project.scan(project.folder / "orders", as_of=day(8), dry_run=True)
    ((first, *_),) = result.queries.values()
    assert not result.errors and first.startswith("/* Buckets: 7 new or changed. */ SELECT")


def test_a_bug_in_one_table_stops_no_other(project, shop, monkeypatch):
    monkeypatch.delenv("HEADWATER_DEBUG", raising=False)
    real = steps.judge
    monkeypatch.setattr(steps, "judge", lambda its, *rest: 1 / (its.history.ref.name != "a") and real(its, *rest))
    result = project.scan(save(save(shop, orders()), orders(), "a"))
    assert ([table.health for table in result.tables], result.exit_code) == (["unknown", "ok"], 3)
    assert "ZeroDivisionError" in result.errors[0].message


def test_progress_only_rises_and_ends_at_one(project, shop):
    shares = []
    project.scan(save(save(shop, orders()), orders(), "b"), progress=lambda table, share: shares.append(share))
    assert (shares, shares[-1]) == (sorted(shares), 1)
