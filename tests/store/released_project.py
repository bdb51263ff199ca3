"""A small, varied project, and the eight mornings that a release spent on it. test_upgrade.py opens what they left.

To make the fixtures in 0.1.0/ again, install commit b2b581f with its `test` extra in an environment of its own. Then,
with PostgreSQL's server installed, run this from the root of today's checkout:

    PYTHONPATH=tests THAT_ENVIRONMENT/bin/python tests/store/released_project.py

Any change to the rows or the settings here needs that. The rows are seeded, and owe nothing to other test code.
"""

import json
import lzma
import os
import random
import sqlite3
import subprocess
import tempfile
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import duckdb
import pyarrow as pa
from engines.servers import Cluster, Postgres
from notify.webhook import listening

from headwater import Project

FIXTURES = Path(__file__).parent / "0.1.0"
START = datetime(2025, 1, 8)  # a Wednesday
FIRST_DAY, LAST_DAY = 28, 35  # of the release's scans
SETTINGS = """
sources: {shop: shop.duckdb, lake: lake}
tables:
  orders:
    segment_by: channel
    metrics: {tax_share: sum(tax) / sum(amount)}
    columns: {note: private}
    rules:
      - not_null: order_id
      - unique: order_id
      - {column: quantity, min: 1, max: 20}
      - {column: channel, values: [web, app]}
      - {column: product_id, references: products.product_id}
      - {check: tax <= amount, severity: soft}
    laws:
      - {column: tax, correlates_with: amount}
      - {column: product_id, references: products.product_id}
    monitors:
      - {metric: row_count, min: 20}
      - {column: amount, metric: mean, model: robust_z}
  clicks: {grain: hour}
  products:
    rules: [{has_columns: {price: number}}]
  shipments: {metadata_only: true}
"""
EDGE = "lineage: {edges: [{from: orders.coupon, to: invoices.coupon}]}\n"


def orders(today):
    for day in range(today):
        draw = random.Random(f"orders {day}")
        for number in range(draw.randint(97, 103) if _is_weekday(day) else draw.randint(58, 62)):
            amount = round(draw.gauss(100, 15), 2)
            row = {
                "order_id": day * 200 + number,
                "created_at": START + timedelta(days=day, seconds=draw.randrange(86400)),
                "product_id": draw.randrange(60),
                "channel": draw.choice(["web", "app"]),
                "coupon": draw.choice(["none", "spring", "friend"]),
                "quantity": draw.randint(1, 9),
                "amount": amount,
                "tax": round(amount * draw.uniform(0.19, 0.21), 2),
                "note": f"ring bell {draw.randrange(10_000)}",
            }
            if day in (20, 21) and row["channel"] == "app":
                row["note"] = None
            if day == 29:
                row["coupon"] = None
            if day == 32 and number < 3:
                row["quantity"] = 50
            if day == LAST_DAY - 1:
                row["channel"] = "WEB" if number % 2 else row["channel"]
            is_late = day == today - 1 and number % 25 == 24
            if not is_late:
                yield row


def invoices(today):
    for day in range(today):
        draw = random.Random(f"invoices {day}")
        is_restated = day == 10 and today >= 33
        for number in range(20 if is_restated else 50):
            yield {
                "invoice_id": day * 50 + number,
                "created_at": START + timedelta(days=day, seconds=draw.randrange(86400)),
                "coupon": None if day == 29 else draw.choice(["none", "spring", "friend"]),
                "fee": round(draw.gauss(20 if day >= 31 else 10, 1), 2),
            }


def clicks(today):
    for hour in range(7 * 24, today * 24):
        draw = random.Random(f"clicks {hour}")
        usual = (24 if 8 <= hour % 24 < 20 else 16) + (4 if _is_weekday(hour // 24) else 0)
        is_slow = 30 * 24 + 10 <= hour < 30 * 24 + 14
        for second in sorted(draw.sample(range(3600), usual + draw.randint(-2, 2))):
            yield {
                "created_at": START + timedelta(hours=hour, seconds=second),
                "latency": round(draw.gauss(400 if is_slow else 200, 20), 1),
            }


def products(today):
    """No time column. A price changes each day, and a column is added on day 31."""
    for number in range(60):
        price = round(random.Random(f"products {number}").uniform(10, 90) + (number < today), 2)
        yield {"product_id": number, "price": price} | ({"aisle": "ABC"[number % 3]} if today >= 31 else {})


def customers(today):
    """Each day some sign up and some are updated, which moves their time."""
    rows = {}
    for day in range(today):
        draw = random.Random(f"customers {day}")
        for number in [*draw.sample(range(day * 40), min(day * 40, 15)), *range(day * 40, day * 40 + 40)]:
            rows[number] = {
                "customer_id": number,
                "updated_at": START + timedelta(days=day, seconds=draw.randrange(86400)),
                "email": f"user{number}@example.com",
                "country": None if day in (33, 34) else draw.choice(["DE", "FR", "US"]),
            }
    return rows.values()


def shipments_commit(day):
    """The actions of a Delta commit. The table is known by its log alone, so it needs no data files."""
    draw, at = random.Random(f"shipments {day}"), int(_utc(day, hours=23).timestamp() * 1000)
    statistics = {
        "numRecords": draw.randint(490, 510),
        "minValues": {"weight": round(draw.uniform(1, 1.2), 2)},
        "maxValues": {"weight": round(draw.uniform(29, 30), 2)},
        "nullCount": {"weight": 300 if day == LAST_DAY - 1 else 0},
    }
    yield {"commitInfo": {"timestamp": at, "operation": "WRITE", "operationParameters": {"mode": "Append"}}}
    if day == 0:
        schema = {"type": "struct", "fields": [{"name": "weight", "type": "double", "nullable": True, "metadata": {}}]}
        table = {"id": "00000000-0000-4000-8000-000000000001", "format": {"provider": "parquet", "options": {}}}
        yield {"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}
        yield {"metaData": table | {"schemaString": json.dumps(schema), "partitionColumns": [], "configuration": {}}}
    file = {"path": f"part-{day}.parquet", "size": 4000, "modificationTime": at, "partitionValues": {}}
    yield {"add": file | {"dataChange": True, "stats": json.dumps(statistics)}}


def _is_weekday(day):
    return (START + timedelta(days=day)).weekday() < 5


def _utc(day, **later):
    return START.replace(tzinfo=UTC) + timedelta(days=day, **later)


class Shop:
    """The project with its sources and its clock. `store` is PostgreSQL's URL, or None for a local store."""

    def __init__(self, folder, hook, store):
        self.folder, self.hook, self.store = folder, hook, store
        self.project = Project(folder, clock=lambda: self.now)

    def lay_out(self, today):
        """The settings and the sources as they are just after that day's midnight."""
        self.now = _utc(today, minutes=5)
        settings = SETTINGS + f"alerts: {{bot: {{webhook: 'http://{self.hook.host}/', secret: shared}}}}\n"
        settings += (EDGE if today >= 31 else "") + (f"store: {self.store}\n" if self.store else "")
        (self.folder / "headwater.yml").write_text(settings, "utf-8")
        with duckdb.connect(self.folder / "shop.duckdb") as shop:
            for table in (orders, invoices, clicks, products, customers):
                shop.register("given", pa.Table.from_pylist(list(table(today))))
                shop.execute(f"CREATE OR REPLACE TABLE {table.__name__} AS FROM given")
            shop.execute("CREATE OR REPLACE VIEW sales AS SELECT created_at, coupon, amount - tax AS net FROM orders")
        (log := self.folder / "lake" / "shipments" / "_delta_log").mkdir(parents=True, exist_ok=True)
        for day in range(today):
            (log / f"{day:020}.json").write_text("\n".join(map(json.dumps, shipments_commit(day))), "utf-8")

    def morning(self, today):
        """The night's load, and then a scan."""
        self.lay_out(today)
        with self.project.job("load", outputs="orders", gate=False) as run:
            run.rows, self.now = 100, self.now + timedelta(minutes=2)
        assert not self.project.scan().errors

    def go_on(self):
        """What a user sees on opening the store as the release left it, and after each scan from there, as JSON."""
        project = self.project
        self.lay_out(LAST_DAY)
        self.now = _utc(LAST_DAY, minutes=20)  # when the unsent alert is due
        self.hook.requests.clear()
        if self.store:
            project.migrate()  # a local store is migrated by any command
        seen = {"opened": self.news() | self.records() | self.metrics()}
        assert not project.scan().errors
        seen["same rows"] = self.news()
        self.morning(LAST_DAY + 1)
        seen["next day"] = self.news() | self.metrics() | self.gates()
        assert not project.scan(full=True).errors
        seen["full scan"] = self.news()
        return json.loads(json.dumps(seen))

    def news(self):
        """The incidents by id, where that of a merged one leads to another, and what was sent since the last look."""
        ids = range(1, max(each.id for each in self.project.incidents(all=True)) + 1)
        sent = self.hook.taken()
        self.hook.requests.clear()
        return {"incidents": {id: self.project.explain(id).to_dict() for id in ids}, "sent": sent}

    def records(self):
        commands = ("tables", "alerts", "breakers", "jobs", "rules", "lineage")
        records = {command: getattr(self.project, command)().to_dict() for command in commands}
        scans = [
            {"started": each["started"], "tables": each["tables"]} for each in self.project.scans().to_dict()["scans"]
        ]
        return records | {"scans": scans, "commits": self.project.commits("shipments").to_dict()}

    def metrics(self):
        """The values of every series. Bands are left out, as they are worked out from these."""
        values = {}
        for table in (*self.project.tables().to_dict()["tables"], {"name": "load (job)"}):
            for series in self.project.metrics(table["name"]).to_dict()["series"]:
                name = json.dumps([table["name"], *(series[key] for key in ("column", "metric", "detail", "segment"))])
                values[name] = {point["start"]: point["value"] for point in series["points"]}
        return {"metrics": values}

    def gates(self):
        """Of a fault, a fault marked as expected, a fault under an override, and a healthy day."""
        asked = (("orders", 34), ("orders", 32), ("customers", 33), ("orders", 35))
        verdicts = (self.project.gate(table, period=str(_utc(day).date()), check=False) for table, day in asked)
        return {"gates": [each.to_dict()["state"] for each in verdicts]}


def live(shop):
    """Eight mornings, with what people did after each."""
    project = shop.project

    def incident(table, column):
        (found,) = (
            each.id
            for each in project.incidents(all=True)
            if any(anomaly.table.endswith(table) and anomaly.column == column for anomaly in each.anomalies)
        )
        return found

    shop.lay_out(FIRST_DAY)
    project.migrate()
    for today in range(FIRST_DAY, LAST_DAY + 1):
        shop.hook.status = 503 if today == LAST_DAY else 200
        shop.morning(today)
        match today:
            case 28:
                project.mark(incident("orders", "note"), "resolved", "the app was fixed", by="ana")
            case 30:
                project.comment(incident("orders", "coupon"), "The coupon service was down.", by="ana")
                project.comment(incident("invoices", "coupon"), "Is this the same as in orders? Grüße", by="ben")
            case 31:
                project.mark(incident("clicks", "latency"), "false-alarm", "a load test", by="ben")
                project.mark(incident("products", "aisle"), "expected", by="ana")
            case 32:
                project.mark(incident("invoices", "fee"), "expected", "the new tariff", by="ana")
            case 33:
                project.mark(incident("orders", "quantity"), "expected", "a wholesale order", by="ben")
            case 34:
                project.mark(incident("customers", "country"), "acknowledged", "asked the CRM team", by="ana")
                project.assign(incident("customers", "country"), "ben", by="ana")
                project.override("customers", "no report reads the country", "7d")
                project.silence("shipments", "the scales are being replaced", "7d", by="ben")
                with suppress(OSError), project.job("export", gate=False):
                    raise OSError("the disk is full")
    shop.hook.status = 200


def dump_sqlite(folder):
    with closing(sqlite3.connect(folder / ".headwater" / "state.db")) as store:
        return "\n".join(store.iterdump())


def dump_postgresql(programs, url):
    """Plain statements, without the comments and the commands that only psql knows."""
    command = [programs / "pg_dump", "--no-owner", "--no-privileges", "--rows-per-insert=1000", url]
    lines = subprocess.check_output(command, encoding="utf-8").splitlines()
    return "\n".join(line for line in lines if not line.startswith(("--", "\\")))


def make_fixtures():
    os.environ["USER"] = os.environ["LOGNAME"] = "etl"
    FIXTURES.mkdir(exist_ok=True)
    cluster = Cluster()
    with cluster.started() as port, listening() as hook:
        for engine, store in {"sqlite": None, "postgresql": Postgres(port).url}.items():
            with tempfile.TemporaryDirectory() as folder:
                shop = Shop(Path(folder), hook, store)
                live(shop)
                dump = dump_postgresql(cluster.programs, store) if store else dump_sqlite(shop.folder)
                seen = json.dumps(shop.go_on())
            for name, text in {f"{engine}.sql.xz": dump, f"{engine}.json.xz": seen}.items():
                assert folder not in text
                (FIXTURES / name).write_bytes(lzma.compress(text.encode()))


if __name__ == "__main__":
    make_fixtures()
