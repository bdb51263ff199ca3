"""A project of very many small tables, in chains of four. One chain in fifty is broken, and one in five once was.

Only the first five chains are scanned. The others are copies of them, in the source and in the store.
"""

import json
import sqlite3
from contextlib import closing
from datetime import timedelta
from functools import partial
from pathlib import Path

import duckdb

from benchmarks import routes
from benchmarks.bench import Bench
from benchmarks.daily import rows
from benchmarks.subject import Subject
from headwater import Project
from headwater.store import histories, stamps
from headwater.store.local import LocalStore

_STEPS = {"stg": "raw", "int": "stg", "mart": "int"}
_FAULTS = ("ago <= 2", "ago = 9", "false", "false", "false")  # of each chain that is scanned
_COMMANDS = (
    "gate {reader}",
    "scan --table {table}",
    "metrics {table} --metric row_count",
    "explain {id}",
    "mark {id} acknowledged",
    "override {table} --reason timing --for 1s",
    "tables {table}",
    "incidents",
    "tables",
    "report",
)
_PAGES = ("/tables/{reader}", "/incidents/{id}", "/", "/tables", "/api/v1/tables")


def run(bench: Bench, size: int) -> None:
    bench.prepare(_write, size)
    subject = Subject.of(bench.folder)
    for line in _COMMANDS:
        command = partial(bench.headwater, *line.format(**vars(subject)).split())
        bench.time(f"headwater {line}", partial(bench.median, command))
    routes.time_some(bench, subject, [("GET", path) for path in _PAGES])
    later = f"{Project(bench.folder).scans(limit=1)[0].started + timedelta(hours=1):%FT%T}"
    for name in ("scan an hour later, with nothing changed", "scan again within that hour"):
        bench.time(name, partial(bench.headwater, "scan", "--as-of", later))


def _write(folder: Path, size: int) -> None:
    chains = range(size // (1 + len(_STEPS)))
    settings = {"sources": {"dw": "dw.sqlite"}, "lineage": {"sql": "models"}}
    (folder / "headwater.yml").write_text(json.dumps(settings | {"tables": {"mart_*": {"rules": [{"unique": "id"}]}}}))
    (folder / "models").mkdir()
    with closing(sqlite3.connect(folder / "dw.sqlite")) as source, source:
        source.execute("BEGIN")
        for chain in chains:
            _write_chain(source, folder, chain)
    Project(folder).scan(tables=[f"{step}_{_name(chain)}" for chain in chains[:5] for step in ("raw", *_STEPS)])
    with closing(sqlite3.connect(folder / ".headwater/state.db")) as store, store:
        _copy_state(store, chains[len(_FAULTS) :])
        store.execute("UPDATE tables SET key = NULL")
    with LocalStore.of(folder, create=False).writing() as connection:
        histories.rebuild_derived(connection)
        stamps.renew(connection, stamps.COLUMNS)
    Project(folder).read_lineage()


def _name(chain: int) -> str:
    return f"orders_{chain:05}"


def _original(chain: int) -> int:
    return 0 if chain % 50 == 0 else chain % len(_FAULTS) or 2


def _write_chain(source: sqlite3.Connection, folder: Path, chain: int) -> None:
    name = _name(chain)
    columns = "id INTEGER, created_at TIMESTAMP, customer_id INTEGER, status TEXT, amount REAL, weight REAL"
    for step in ("raw", *_STEPS):
        source.execute(f"CREATE TABLE {step}_{name} ({columns})")
    if chain < len(_FAULTS):
        made = rows(name, 30, 20, ("amount", "weight"), {"amount": _FAULTS[chain]})
        found = duckdb.sql(f"SELECT * REPLACE (created_at::TEXT AS created_at) FROM ({made})").fetchall()
        source.executemany(f"INSERT INTO raw_{name} VALUES (?, ?, ?, ?, ?, ?)", found)
    else:
        source.execute(f"INSERT INTO raw_{name} SELECT * FROM raw_{_name(_original(chain))}")
    script = [f"INSERT INTO {a}_{name} SELECT * FROM {b}_{name};\n" for a, b in _STEPS.items()]
    (folder / "models" / f"{name}.sql").write_text("".join(script))
    for statement in script:
        source.execute(statement)


def _copy_state(store: sqlite3.Connection, chains: range) -> None:
    """Each row about a scanned chain is copied under the new chain's name, with ids that are moved up."""
    store.execute("CREATE TEMP TABLE copies (step INTEGER, old TEXT, new TEXT)")
    store.executemany(
        "INSERT INTO copies VALUES (?, ?, ?)", [(n * 1000, _name(_original(n)), _name(n)) for n in chains]
    )
    names = [name for (name,) in store.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
    for table in names:
        types = {row[1]: row[2] for row in store.execute(f'PRAGMA table_info("{table}")')}
        if table not in ("tables", "incidents") and "table_id" not in types:
            continue
        owner = {"tables": "t.name", "incidents": "t.root_table"}.get(table)
        owner = owner or "(SELECT name FROM tables WHERE id = t.table_id)"
        store.execute(f"CREATE TEMP TABLE originals AS SELECT t.*, {owner} AS owner FROM {table} AS t")
        values = ", ".join(
            f'"{column}" + step'
            if column in ("id", "table_id", "incident_id")
            else f'replace("{column}", old, new)'
            if type_ == "TEXT"
            else f'"{column}"'
            for column, type_ in types.items()
        )
        store.execute(f"INSERT INTO {table} SELECT {values} FROM copies CROSS JOIN originals ON instr(owner, old)")
        store.execute("DROP TABLE originals")
