"""What is particular to PostgreSQL: poolers, tables with no rows to read, and users' own types."""

import pytest
from engines.servers import Cluster, Postgres, as_table, pgbouncer
from warehouse import DAYS, configure, day, orders, spoil

from headwater import Health

SESSION = """SELECT pg_backend_pid(), (SELECT count(*) FROM pg_prepared_statements),
    (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()),
    (SELECT json_object_agg(name, setting) FROM pg_settings WHERE name <> 'application_name')"""


@pytest.fixture
def pooled(postgres):
    with pgbouncer(postgres) as postgres.url:
        yield postgres


def test_a_pooled_session_is_left_as_it_was_found(pooled, watch):
    for n in range(8):
        pooled.load(f"t{n}", as_table(spoil(orders(), [DAYS - 1] * (n == 0), amount=None)))
    before = pooled.execute(SESSION)
    result = watch(pooled).scan(progress=lambda table, share: pooled.execute("CREATE TEMP TABLE t (); DROP TABLE t"))
    assert (result.errors, [each.tables for each in result.incidents]) == ((), [("dw.public.t0",)])
    assert pooled.execute(SESSION) == before


def test_limits_hold_whatever_other_clients_of_a_pool_do(pooled, watch):
    pooled.load("orders", as_table(orders(3)))
    pooled.execute("CREATE SEQUENCE counter; CREATE VIEW slow AS SELECT * FROM orders WHERE pg_sleep(9) IS NOT NULL")
    rule = """tables: {orders: {rules: {sql: "SELECT 1 WHERE nextval('counter') < 0"}}}"""
    project = watch(pooled, rule, "views: true, timeout: 1s")
    written, slow = project.scan(as_of=day(3), progress=lambda table, share: pooled.execute("DISCARD ALL")).errors
    assert "read-only" in written.message and "ran out of time" in slow.message


def test_a_shared_store_behind_a_pooler(pooled, project):
    before = pooled.execute(SESSION)
    configure(project, f"store: {pooled.url}")
    project.migrate()
    tables = {f"t{n}": as_table(spoil(orders(), [DAYS - 1] * (n == 0), amount=None)) for n in range(7)}
    assert len(project.scan(tables).incidents) == 1
    assert pooled.execute(SESSION) == before
    pooled.execute("DISCARD ALL")
    assert len(project.tables()) == 7


def test_a_databases_own_settings_change_no_result(postgres, watch):
    postgres.load("orders", as_table(orders(3)))
    postgres.execute(f"""CREATE DOMAIN public.text AS int; CREATE DOMAIN public.float8 AS bool;
        ALTER DATABASE {postgres.name} SET search_path = public, pg_catalog;
        ALTER DATABASE {postgres.name} SET DateStyle = 'German';
        ALTER DATABASE {postgres.name} SET standard_conforming_strings = off""")
    (table,) = watch(postgres).scan(as_of=day(3)).tables
    assert (table.error, table.unmeasured, table.rows, table.time_column) == (None, {}, len(orders(3)), "created_at")


def test_users_types_that_are_named_like_built_in_ones(postgres, watch):
    postgres.load("orders", as_table(orders(3)))
    postgres.execute("""CREATE SCHEMA own; CREATE TYPE own.money AS (currency text, amount numeric);
        CREATE TYPE own.date AS ENUM ('today', 'tomorrow'); CREATE TYPE own.int4 AS RANGE (subtype = int);
        CREATE DOMAIN own.bool AS text; CREATE DOMAIN own.price AS own.money; CREATE TYPE own.json AS ENUM ('x');
        ALTER TABLE orders ADD fee own.money, ADD due own.date, ADD span own.int4, ADD answer own.bool,
            ADD price own.price, ADD body own.json;
        UPDATE orders SET fee = ROW('EUR', amount), due = 'today', span = '[1,2)', answer = 'maybe',
            price = ROW('USD', amount), body = 'x'""")
    project = watch(postgres)
    (table,) = project.scan(as_of=day(3)).tables
    assert (table.error, table.unmeasured) == (None, {})
    measured = {series.column for series in project.metrics("orders")}
    assert {"fee.amount", "price.amount", "due", "span", "answer", "body"} <= measured
    assert "fee.currency" in {column.name for column in project.profile("orders").tables[0].columns}


def test_a_materialised_view_that_is_not_populated(postgres, watch, clock):
    postgres.load("orders", as_table(orders()))
    postgres.execute("CREATE MATERIALIZED VIEW kept AS SELECT * FROM orders WITH NO DATA")
    project = watch(postgres)
    for n, (refresh, health, gate) in enumerate(
        [("NO", Health.UNKNOWN, "unknown"), ("", Health.OK, "closed"), ("NO", Health.UNKNOWN, "unknown")]
    ):
        postgres.execute(f"REFRESH MATERIALIZED VIEW kept WITH {refresh} DATA")
        clock.to(DAYS + n / 100)
        assert (project.scan().exit_code, project.tables("kept")[0].health) == (0, health)
        assert project.gate("kept", check=False).state == gate
    assert "has not been populated" in project.tables("kept")[0].error
    assert watch(postgres, "tables: {kept: {rules: {unique: order_id}}}").scan().exit_code == 3


def test_unlogged_tables_on_a_replica(project, new_project):
    with Cluster().started() as port:
        primary = Postgres(port)
        primary.load("orders", as_table(orders()))
        primary.execute("""CREATE UNLOGGED TABLE staged AS TABLE orders;
            CREATE TABLE parted (LIKE orders) PARTITION BY LIST (status);
            CREATE UNLOGGED TABLE part PARTITION OF parted DEFAULT; INSERT INTO parted TABLE orders""")
        with Cluster().started(port) as replica_port:
            result = project.scan(primary.url.replace(str(port), str(replica_port)))
        assert {each.health for each in new_project("primary").scan(primary.url).tables} == {Health.OK}
    assert (result.exit_code, [each.health for each in result.tables]) == (0, [Health.OK, *[Health.UNKNOWN] * 2])
    assert "unlogged" in result.tables[2].error


def test_the_tables_of_a_schema_that_is_denied_have_not_vanished(postgres, watch, clock):
    user = f"u_{postgres.name}"
    postgres.load("orders", as_table(orders()))
    postgres.execute(f"CREATE USER {user} PASSWORD 'pw'; GRANT SELECT ON orders TO {user}")
    project = watch(postgres, url=postgres.url.replace("//postgres@", f"//{user}:pw@"))
    project.scan()
    postgres.execute("REVOKE USAGE ON SCHEMA public FROM PUBLIC")
    clock.to(DAYS + 0.01)
    result = project.scan()
    assert (result.exit_code, result.tables[0].error, list(result.incidents)) == (3, "access to it was denied", [])
