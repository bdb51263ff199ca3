"""SQLite and DuckDB files, and frames, as a scan meets them."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from warehouse import DAYS, configure, day, execute, orders, quoted, save, values

from headwater import SourceError, UsageError
from headwater.sources import sqlite_file

AWKWARD = [
    "select",
    'a "b"',
    "it's",
    "Größe €",
    "a.b",
    "x; --",
    "b",
    "t",
    "x0",
    "raw1",
    "rowid",
    "{0} :x __x__ %s ?",
    "1",
]


@pytest.fixture(params=["shop.duckdb", "shop.sqlite"])
def database(request, project):
    return project.folder / request.param


def names(result):
    return [table.name.removeprefix("shop.") for table in result.tables]


def test_tables_and_views_are_found_and_dbt_scratch_is_left_out(project, database):
    for table in ("orders", "orders__dbt_tmp", "orders__dbt_backup"):
        save(database, orders(3), table)
    execute(database, "CREATE VIEW paid AS SELECT * FROM orders WHERE status = 'paid'")
    result = project.scan(database)
    assert names(result) == ["main.orders", "main.paid"]
    assert result.tables[1].rows == sum(row["status"] == "paid" for row in orders(3))


@pytest.mark.parametrize(
    ("config", "watched"),
    [
        ("include: ['marts.*']", ["marts.Sales", "marts.sales_old"]),
        ("exclude: ['*_OLD']", ["main.raw", "marts.Sales"]),
        ("include: [sales, raw]\nexclude: raw", ["marts.Sales"]),
        ("sources: {shop: {path: shop.duckdb, exclude: ['marts.*']}}", ["main.raw"]),
    ],
)
def test_include_and_exclude(project, shop, config, watched):
    tables = "; ".join(f"CREATE TABLE {name} AS SELECT 1 AS n" for name in ("raw", "marts.Sales", "marts.sales_old"))
    configure(project, config)
    assert names(project.scan(execute(shop, f"CREATE SCHEMA marts; {tables}"))) == watched


@pytest.mark.parametrize("name", ["shop.duckdb", "shop.sqlite", "t.csv", "t.jsonl", "t.parquet"])
def test_awkward_names(project, name):
    rows = [{"order date": row["created_at"]} | dict.fromkeys(AWKWARD, row["amount"]) for row in orders(3)]
    (table,) = project.scan(save(project.folder / name, rows, 'my "group".by')).tables
    assert [column.name for column in table.columns] == ["order date", *AWKWARD]
    means = {series.column: series.points[0].value for series in project.metrics(table.name, metric="mean")}
    assert means == pytest.approx(dict.fromkeys(AWKWARD, sum(row["b"] for row in rows[:40]) / 40))


def test_sqlite_columns_without_a_name_or_a_type(project):
    path = project.folder / "shop.sqlite"
    execute(path, """CREATE TABLE t ("", n, s); INSERT INTO t VALUES (1, 1.5, 'a'), (2, 2.5, 'b')""")
    execute(path, "CREATE TABLE pairs (a INT PRIMARY KEY, b) WITHOUT ROWID; INSERT INTO pairs VALUES (1, 2)")
    result = project.scan(path)
    assert (result.errors, [table.rows for table in result.tables]) == ((), [1, 2])
    assert values(project, "mean", "n", "t") == {DAYS: 2}


def test_a_large_sqlite_table_is_read_in_windows(project, clock, monkeypatch):
    monkeypatch.setattr(sqlite_file, "_SMALL_CELLS", 0)
    path = project.folder / "shop.sqlite"
    project.scan(save(path, orders(per_day=80)))
    clock.to(DAYS + 1)
    assert project.scan(save(path, orders(DAYS + 1, per_day=80))).exit_code == 0
    assert values(project, "row_count") == dict.fromkeys(range(DAYS + 1), 80)


def test_an_empty_table_is_watched_until_it_fills(project, database):
    execute(save(database, orders(1)), "DELETE FROM orders")
    result = project.scan(database)
    assert (result.exit_code, result.tables[0].rows, list(result.incidents)) == (0, 0, [])
    assert list(project.metrics("orders", metric="mean")) == []
    result = project.scan(save(database, orders()))
    assert (result.tables[0].time_column, list(result.incidents)) == ("created_at", [])
    assert len(values(project, "mean", "amount")) == DAYS


@pytest.mark.parametrize("name", ["shop.duckdb", "shop.sqlite", "wal.sqlite", "orders.csv", "orders.parquet"])
def test_a_scan_leaves_its_source_as_it_was(project, tmp_path, name):
    path = save(tmp_path / "data" / name, orders(3))
    if path.stem == "wal":
        execute(path, "PRAGMA journal_mode = WAL")
    before = {each: (each.read_bytes(), each.stat().st_mtime_ns) for each in path.parent.iterdir()}
    assert project.scan(path).tables[0].rows == 120
    assert {each: (each.read_bytes(), each.stat().st_mtime_ns) for each in path.parent.iterdir()} == before


def test_rows_still_in_a_write_ahead_log_are_seen(project):
    path = save(project.folder / "shop.sqlite", orders(3))
    with closing(sqlite3.connect(path, isolation_level=None)) as writer:
        writer.execute("PRAGMA journal_mode = WAL")
        project.scan(path)
        writer.execute("INSERT INTO orders SELECT * FROM orders")
        assert project.scan().tables[0].rows == 240


def test_a_locked_duckdb_file(project, shop):
    hold = "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
    command = [sys.executable, "-c", hold, save(shop, orders(3))]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        with pytest.raises(SourceError, match="locked by another process"):
            project.scan(shop)
    with duckdb.connect(shop), pytest.raises(SourceError, match="close your own connection"):
        project.scan(shop)


def test_a_duckdb_file_can_be_written_between_its_tables(project, shop):
    def load(table, share):
        if (table, share) == ("refunds", 0.5):
            save(shop, orders(4), "refunds")

    result = project.scan(save(save(shop, orders(3)), orders(3), "refunds"), progress=load)
    assert [table.rows for table in result.tables] == [120, 160]


def test_a_locked_sqlite_file(project, monkeypatch):
    monkeypatch.setattr(sqlite_file, "_LOCK_WAIT_SECONDS", 0)
    path = save(project.folder / "shop.sqlite", orders(3))
    with closing(sqlite3.connect(path, isolation_level=None)) as writer:
        writer.execute("BEGIN EXCLUSIVE")
        with pytest.raises(SourceError, match="locked"):
            project.scan(path)


@pytest.mark.parametrize("name", ["shop.duckdb", "shop.sqlite", "orders.parquet"])
@pytest.mark.parametrize("keep", [0, 10, 200, 0.5])
def test_a_file_that_was_cut_short(project, cli, name, keep):
    path = save(project.folder / name, orders(10))
    whole = path.read_bytes()
    path.write_bytes(whole[: keep if isinstance(keep, int) else int(len(whole) * keep)])
    ran = cli("scan", name)
    assert (ran.code, ran.err.count("error:"), ran.err.count("hint:")) == (3, 1, 1)


def test_a_broken_view_stops_nothing_else(project, database):
    save(save(database, orders()), orders(1), "gone")
    result = project.scan(execute(database, "CREATE VIEW broken AS SELECT * FROM gone; DROP TABLE gone"))
    assert ([table.health for table in result.tables], result.exit_code) == (["unknown", "ok"], 3)
    assert "broken could not be measured" in result.errors[0].message
    assert result.errors[0].hint


def test_a_failing_column_stops_nothing_else_and_comes_back(project, database):
    bad = "CAST(status AS INT)" if database.suffix == ".duckdb" else "CAST(x'ff' AS TEXT)"
    execute(save(database, orders(), "raw"), f"CREATE VIEW orders AS SELECT *, {bad} AS extra FROM raw")
    for _ in range(2):
        result = project.scan(database, tables="orders")
        assert (result.exit_code, result.tables[0].health, list(result.tables[0].unmeasured)) == (
            0,
            "warning",
            ["extra"],
        )
    assert len(values(project, "mean", "amount")) == DAYS
    execute(database, "DROP VIEW orders; CREATE VIEW orders AS SELECT *, 1 AS extra FROM raw")
    assert project.scan(tables="orders").tables[0].unmeasured == {}
    assert len(values(project, "null_rate", "extra")) == DAYS


def test_a_view_is_read_anew_when_only_its_files_change(project, shop, clock):
    path = save(project.folder / "raw.parquet", orders())
    project.scan(execute(shop, f"CREATE VIEW {quoted('orders')} AS FROM '{path}'"))
    save(path, orders(DAYS + 1))
    clock.to(DAYS + 1)
    assert project.scan().tables[0].rows == (DAYS + 1) * 40


@pytest.mark.parametrize(
    "frame",
    [
        lambda rows: pd.DataFrame(rows).set_index("created_at"),
        lambda rows: pd.DataFrame(rows).astype({"status": "category", "customer_id": "Int64"}),
        lambda rows: pd.DataFrame(rows).assign(mixed=[1, "a", None, 2.5] * 30).rename(columns={"amount": 7}),
        lambda rows: pd.DataFrame(rows).assign(month=pd.Period("2025-01"), z=1j, band=pd.cut(range(120), 3)),
        lambda rows: pl.LazyFrame(rows).with_columns(pl.col("status").cast(pl.Categorical)),
        lambda rows: pa.Table.from_pylist(rows).to_reader(),
    ],
    ids=["index", "dtypes", "mixed", "exotic", "lazy", "stream"],
)
def test_frames_as_people_hold_them(project, frame):
    (table,) = project.scan(frame(orders(3)), as_of=day(3)).tables
    assert (table.error, table.name, table.rows, table.time_column) == (None, "frames.main.frame", 120, "created_at")


def test_a_frame_that_is_not_passed_again_has_not_vanished(project):
    project.scan({"orders": pd.DataFrame(orders())})
    project.scan({"other": pd.DataFrame(orders())})
    assert ([table.health for table in project.tables()], list(project.incidents())) == (["ok", "ok"], [])


@pytest.mark.parametrize("source", [42, [{"a": 1}], {}, {"a": [1]}, ""], ids=repr)
def test_what_is_not_a_source_is_refused(project, source):
    with pytest.raises(UsageError):
        project.scan(source)
