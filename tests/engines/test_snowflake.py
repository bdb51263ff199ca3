"""What is particular to Snowflake, against the emulator or a stand-in for the driver."""

import os
import re
from pathlib import Path
from unittest.mock import MagicMock, Mock

import pytest
from engines.servers import as_table
from warehouse import day, orders

from headwater import SourceError
from headwater.sources.servers.limits import EngineLimits
from headwater.sources.servers.server import ErrorKind, Server

connector = pytest.importorskip("snowflake.connector")

NO_PROBES = "SNOWFLAKE_DISABLE_PLATFORM_DETECTION"
TOO_MUCH = connector.ProgrammingError("Information schema query returned too much data.", errno=90030, sqlstate="22000")


def source(url="snowflake://me@account/DW"):
    from headwater.sources.servers.snowflake import Snowflake

    return Snowflake("dw", url, EngineLimits())


@pytest.fixture
def connect(monkeypatch):
    monkeypatch.setenv(NO_PROBES, "true")
    monkeypatch.setattr(connector, "connect", stand_in := Mock())
    return stand_in


def test_options_that_are_flags_reach_the_driver_as_flags(connect):
    source("snowflake://me@account/DW?disable_ocsp_checks=False&network_timeout=9").connect()
    assert connect.call_args.kwargs.items() >= {"disable_ocsp_checks": False, "network_timeout": "9"}.items()


@pytest.mark.parametrize(("before", "at_login"), [(None, "true"), ("", "true"), ("false", "false")])
def test_the_driver_is_told_not_to_probe_before_it_is_called(connect, monkeypatch, before, at_login):
    """Version 5's probes are compiled in, so they are kept from running by standing in for the whole login."""
    monkeypatch.delenv(NO_PROBES) if before is None else monkeypatch.setenv(NO_PROBES, before)
    connect.side_effect = lambda **options: Mock(variable=os.environ.get(NO_PROBES), options=options)
    login = source().connect()
    assert (login.variable, login.options["platform_detection_timeout_seconds"]) == (at_login, 0)
    assert os.environ[NO_PROBES] == at_login  # it is read in the background, perhaps after the login


def test_the_installed_driver_knows_the_variable():
    folder = Path(connector.__file__).parent
    assert any(NO_PROBES.encode() in path.read_bytes() for path in (folder / "constants.py", *folder.glob("_core/*.*")))


def test_version_5_takes_the_options(connect):
    if not hasattr(connector, "ConnectionConfig"):
        pytest.skip("needs version 5 of the connector")
    source("snowflake://me:pw@account/DW?warehouse=W").connect()
    with pytest.warns(DeprecationWarning, match="network_timeout"):
        config = connector.ConnectionConfig.from_kwargs(**connect.call_args.kwargs)
    assert (config.query_timeout, config.warehouse, config.session_parameters["TIMEZONE"]) == (605, "W", "UTC")


def test_a_schema_of_more_tables_than_one_show_gives(connect):
    names = [f"T{n:05}" for n in range(20_000)]

    def answer(sql):
        if "information_schema" in sql:
            raise TOO_MUCH
        if "SHOW SCHEMAS" in sql:
            return [{"name": name} for name in ("BIG", "INFORMATION_SCHEMA", "OTHER")]
        limit, after = re.search(r"LIMIT (\d+)(?: FROM '(.*)')?$", sql).groups("")
        return [{"name": name, "kind": "TABLE", "rows": 1} for name in names if name > after][: int(limit)]

    connect.return_value = MagicMock(database="DW")
    connect.return_value.cursor().__enter__().execute = answer
    assert list(map(str, source("snowflake://me@account/DW/big").tables())) == [f"dw.BIG.{name}" for name in names]


@pytest.mark.slow
@pytest.mark.parametrize("needs", ["table_schema = ", "table_name = "])
def test_a_catalogue_that_is_too_large_is_read_in_parts(snowflake, watch, monkeypatch, clock, needs):
    def refusing(self, connection, sql):
        if "information_schema" in sql and needs not in sql:
            raise TOO_MUCH
        return execute(self, connection, sql)

    snowflake.load("orders", as_table(orders(3)))
    snowflake.execute('CREATE SCHEMA "other"')
    snowflake.execute(f'CREATE TABLE "other".copied AS SELECT * FROM {snowflake.name}.public."orders"')
    project, execute = watch(snowflake), Server.execute
    clock.to(3)
    before = [(each.name, each.rows, each.columns) for each in project.scan().tables]
    monkeypatch.setattr(Server, "execute", refusing)
    result = project.scan(full=True)
    assert [(each.name, each.rows, each.columns) for each in result.tables] == before
    assert (len(before), result.errors, list(result.incidents)) == (2, (), [])


def test_a_database_that_the_role_cannot_use(connect):
    connect.return_value.database = None
    with pytest.raises(SourceError, match="no database DW that its role may use"):
        source().connect()
    assert connect.return_value.close.called


def test_an_error_about_the_warehouse_is_told_and_one_about_a_value_is_not():
    no_warehouse = connector.ProgrammingError("No active warehouse selected", 606, "57P03")
    bad_value = connector.ProgrammingError("Numeric value 'hunter2' is not recognized", 100038, "22018")
    assert source().trouble(no_warehouse) == (ErrorKind.QUERY, "No active warehouse selected")
    assert source().trouble(bad_value) == (ErrorKind.VALUE, "error 100038")


@pytest.mark.slow
def test_views_are_lineage_and_variants_are_flattened(snowflake, watch, monkeypatch):
    def with_the_view(self, connection, sql):  # which Snowflake lists among the tables, and fakesnow does not
        view = ("PUBLIC", "SALES", "VIEW", None, None, None)
        return execute(self, connection, sql) + [view] * ("information_schema.tables" in sql)

    execute = Server.execute
    monkeypatch.setattr(Server, "execute", with_the_view)
    snowflake.load("orders", as_table(orders(3)))
    snowflake.execute("""CREATE TABLE things AS SELECT "created_at", PARSE_JSON('{"size": 1}') AS doc FROM "orders" """)
    snowflake.execute(f'CREATE VIEW sales (gross) AS SELECT "amount" * 2 FROM {snowflake.name}.public."orders"')
    project = watch(snowflake)
    assert project.scan(as_of=day(3)).errors == ()
    assert [edge.source.column for edge in project.lineage("sales.gross").edges] == ["amount"]
    assert "DOC.size" in {column.name for column in project.tables("things")[0].columns}
