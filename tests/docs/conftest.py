"""The places where examples run. Each is the current folder, and gives what stands in for an example's hosts."""

import gzip
import shutil
from pathlib import Path

import pytest
from engines.conftest import mariadb, mariadb_port, postgres, postgres_port  # noqa: F401
from lake import Iceberg
from notify.conftest import hook  # noqa: F401
from warehouse import DAYS, execute, orders, save
from web.conftest import serving

from headwater import Project

MANIFEST = '{"metadata": {"dbt_schema_version": "dbt/manifest/v12.json"}, "nodes": {}}'
NAMED_FILES = {
    "models/revenue.sql": "SELECT sum(amount) AS total FROM orders",
    "target/manifest.json": MANIFEST,
    "analytics/target/manifest.json": MANIFEST,
    "contracts/orders.odcs.yaml": """
kind: DataContract
apiVersion: v3.1.0
schema: [{name: orders, properties: [{name: order_id, primaryKey: true}]}]
""",
}


@pytest.fixture(scope="session")
def built_demo(tmp_path_factory):
    Project.demo(folder := tmp_path_factory.mktemp("demo"))
    return folder


@pytest.fixture
def here(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    return project.folder


@pytest.fixture
def demo(built_demo, here):
    """A copy of it, with the files that examples name."""
    shutil.copytree(built_demo, here, dirs_exist_ok=True)
    (here / "analytics").symlink_to(".")
    (here / "report.sh").write_text("#!/bin/sh\n")
    (here / "report.sh").chmod(0o755)
    sales = orders(10)
    save(here / "warehouse.duckdb", sales, "sales")
    save(here / "warehouse.sqlite", sales, "sales").rename("warehouse.db")
    shutil.copy("warehouse.db", "shop.db")
    save(here / "planes.parquet", sales)
    save(here / "planes.csv", sales[1:])
    return {}


@pytest.fixture
def server(demo, here):
    with serving(here, "--no-scan", HEADWATER_TOKEN="") as served, pytest.MonkeyPatch.context() as patch:
        patch.setenv("HEADWATER_TOKEN", served.tokens["full"])
        hosts = dict.fromkeys(("localhost:8642", "https://headwater.example.com"), served.url)
        yield hosts | {"HEADWATER_TOKEN=...": f"HEADWATER_TOKEN={served.tokens['ingest']}"}


@pytest.fixture
def bucket(s3, here):
    import boto3

    client, name = boto3.Session().client("s3"), s3.removeprefix("s3://")
    client.upload_file(save(Path("orders.csv"), orders(3)), name, "exports/orders.csv")
    client.put_object(Bucket=name, Key="logs/web/a.jsonl.gz", Body=gzip.compress(b'{"path": "/"}\n'))
    return {"s3://bucket": s3}


@pytest.fixture
def lake(project, here, clock):
    """An Iceberg table in a catalogue, with a good day on the branch `staging`."""
    table = Iceberg(here / "catalogue")
    table.append(orders(), DAYS - 0.01)
    table.append(orders([DAYS]), DAYS + 0.5, branch="staging")
    table.configure(project)
    clock.to(DAYS + 1)
    return {"scan lake/orders": "scan"}


@pytest.fixture
def warehouse(here, monkeypatch):
    """Small, so that each example of settings can afford a scan."""
    save(here / "shop.duckdb", orders(10))
    execute(here / "shop.duckdb", (Path(__file__).parent / "warehouse.sql").read_text())
    save(here / "landing" / "web" / "visits.csv", orders(1))
    monkeypatch.setenv("DATA", str(here))
    for name, text in NAMED_FILES.items():
        (here / name).parent.mkdir(parents=True, exist_ok=True)
        (here / name).write_text(text)
