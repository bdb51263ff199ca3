import json
import os
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import create_engine, inspect
from warehouse import DAYS, day, execute, orders, save, spoil

from headwater import Project, StoreError
from headwater.store.database import upgrade
from headwater.store.schema import REVISION
from headwater.workflows.runner import steps


@pytest.fixture
def faulty(shop):
    return save(shop, spoil(spoil(orders(), [20, 21], amount=None), [DAYS - 1], customer_id=None))


def state_file(project):
    return project.folder / ".headwater/state.db"


def everything(project):
    assert query(project, "PRAGMA integrity_check") == [("ok",)]
    return project.incidents(all=True).to_dict(), project.metrics("orders", metric="null_rate").to_dict()


def query(project, sql):
    with closing(sqlite3.connect(state_file(project))) as database:
        return database.execute(sql).fetchall()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and SIGKILL")
@pytest.mark.parametrize("scanned_before", [pytest.param(False, marks=pytest.mark.slow), True])
def test_a_kill_at_any_write_loses_and_duplicates_nothing(project, faulty, tmp_path, scanned_before):
    if scanned_before:
        project.scan(faulty, as_of=day(21))
    script = Path(__file__).with_name("kill_at_each_write.py")
    subprocess.run([sys.executable, script, project.folder, tmp_path / "killed", str(day(DAYS))], check=True)
    project.scan(faulty)
    whole, copies = everything(project), [Project(folder) for folder in (tmp_path / "killed").iterdir()]
    assert len(copies) > 10
    assert len(whole[0]["incidents"]) == 2
    for killed in copies:
        assert len(killed.incidents(all=True)) <= 2
        killed.scan("shop.duckdb", as_of=day(DAYS))
        assert everything(killed) == whole


def test_the_very_first_scans_may_run_at_once(project, faulty, new_project):
    command = [
        sys.executable,
        "-m",
        "headwater",
        "scan",
        faulty,
        "--as-of",
        str(day(DAYS)),
        "--project",
        project.folder,
    ]
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda _: subprocess.run(command, capture_output=True, text=True), range(3)))
    assert [(run.returncode, run.stderr) for run in runs] == [(1, "")] * 3
    alone = new_project("alone")
    alone.scan(faulty)
    assert everything(project) == everything(alone)


@pytest.mark.parametrize("scanned_before", [False, True])
@pytest.mark.parametrize("lead", [-0.01, 0, 0.01], ids=["earlier", "same time", "later"])
def test_a_scan_that_is_overtaken_before_it_saves(
    project, faulty, new_project, clock, monkeypatch, scanned_before, lead
):
    if scanned_before:
        project.scan(faulty, as_of=day(21))
    rival, real = Project(project.folder, clock=lambda: clock.now + (day(lead) - day(0))), steps.judge

    def overtaken(*arguments):
        monkeypatch.setattr(steps, "judge", real)
        rival.scan(faulty)
        return real(*arguments)

    monkeypatch.setattr(steps, "judge", overtaken)
    assert project.scan(faulty).exit_code == 1
    alone = new_project("alone")
    alone.scan(faulty)
    assert everything(project) == everything(alone)


def test_the_migrations_give_the_declared_schema(project, shop, tmp_path):
    def described(engine):
        seen = inspect(engine)
        parts = (seen.get_columns, seen.get_indexes, seen.get_foreign_keys, seen.get_unique_constraints)
        tables = [name for name in seen.get_table_names() if name != "alembic_version"]
        with engine.connect() as connection:
            version = connection.exec_driver_sql("SELECT * FROM alembic_version").all()
            counted = connection.exec_driver_sql(
                "SELECT name FROM sqlite_master WHERE sql LIKE '%AUTOINCREMENT%'"
            ).all()
        found = {
            name: [sorted(json.dumps(each, default=str) for each in part(name)) for part in parts] for name in tables
        }
        engine.dispose()
        return found, version, counted

    project.scan(save(shop, orders(1)))
    migrated = create_engine(f"sqlite:///{tmp_path / 'migrated.db'}")
    with migrated.begin() as connection:
        upgrade(connection)
    assert described(migrated) == described(create_engine(f"sqlite:///{state_file(project)}"))
    assert described(migrated)[1] == [(REVISION,)]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: execute(path, "UPDATE alembic_version SET version_num = '9999'"), "newer Headwater"),
        (lambda path: execute(path, "UPDATE alembic_version SET version_num = '0000'"), "move it away"),
        (lambda path: path.write_bytes(b"not a database" * 100), "move it away"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "move it away"),
        (lambda path: execute(path, "UPDATE tables SET version = 9, spec = '{\"fields\": [{'"), "move it away"),
        (lambda path: execute(path, "UPDATE tables SET version = 9, spec = '{\"x\": 1}'"), "move it away"),
        (lambda path: execute(path, "DROP TABLE anomalies; DROP TABLE incidents"), "move it away"),
    ],
    ids=["newer", "unknown format", "garbage", "cut short", "bad JSON", "strange JSON", "tables missing"],
)
def test_a_store_that_cannot_be_used_is_refused_untouched(project, faulty, damage, cause):
    project.scan(faulty)
    damage(state_file(project))
    before = state_file(project).read_bytes()
    for command in (project.scan, project.tables):
        with pytest.raises(StoreError, match=cause):
            command()
    assert state_file(project).read_bytes() == before


def test_state_that_cannot_be_created(project, faulty):
    (project.folder / ".headwater").write_text("a file in the way")
    with pytest.raises(StoreError, match="cannot be written"):
        project.scan(faulty)


def test_reading_leaves_no_state_and_state_stays_out_of_git(project, faulty):
    assert (list(project.tables()), list(project.incidents())) == ([], [])
    assert not state_file(project).parent.exists()
    project.scan(faulty)
    assert state_file(project).with_name(".gitignore").read_text() == "*\n"
