"""No form of connection string gives its password away. The malformed ones never reach a driver."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from warehouse import DAYS, configure, orders, save

from headwater import Remote, SourceError, UsageError
from headwater.model.credentials import redacted
from headwater.sources.locate import place_of
from headwater.sources.urls import without_secrets

# Each password begins with Hx1 and ends with Zq9, so that a piece of it is noticed too.
REFUSED = (
    "host=127.0.0.1 port=1 user=me password=Hx1Zq9",
    "password=Hx1;&Zq9 host=127.0.0.1",
    r"host=127.0.0.1 password = 'Hx1 \' a=b Zq9' dbname=dw",
    r"host=127.0.0.1 sslpassword=Hx1\ Zq9",
    "jdbc:postgresql://127.0.0.1:1/dw?user=me&password=Hx1Zq9&ssl=true",
    "jdbc:sqlserver://127.0.0.1:1;user=me;password={Hx1;a=}}Zq9};encrypt=true",
    "jdbc:db2://127.0.0.1:1/dw:user=me;password=Hx1Zq9;",
    "jdbc:mysql://(host=127.0.0.1,user=me,password=Hx1Zq9)/dw",
    "jdbc:oracle:thin:me/Hx1/Zq9@127.0.0.1:1:dw",
    "me/Hx1Zq9@//127.0.0.1:1/dw",
    "Driver={ODBC Driver 18};Server=127.0.0.1,1;UID=me;PWD={Hx1; Zq9}",
    "Data Source=127.0.0.1;User ID=me;Password=Hx1 Zq9;Pooling=true",
    'Password="Hx1;a=""Zq9";Server=127.0.0.1',
    "Password=Hx1 Zq9;Server=127.0.0.1",
    "DefaultEndpointsProtocol=https;AccountName=me;AccountKey=Hx1/+Zq9==",
    "me:Hx1@ Zq9@tcp(127.0.0.1:1)/dw",
    "me:Hx1/Zq9@127.0.0.1:1/dw",
    "'postgresql://me:Hx1Zq9@127.0.0.1:1/dw'",
    '"postgresql://me:Hx1 #@/Zq9@127.0.0.1:1/dw"',
    "DATABASE_URL=postgresql://me:Hx1Zq9@127.0.0.1:1/dw",
    "postgresql:/me:Hx1Zq9@127.0.0.1:1/dw",
    "postgresql//me:Hx1Zq9@127.0.0.1:1/dw",
    "postgresql://127.0.0.1:1/dw user=me password=Hx1Zq9",
    "mysql -h 127.0.0.1 -u me -pHx1Zq9",
    "127.0.0.1:5432:dw:me:Hx1:Zq9",
    "user: me, password: Hx1Zq9",
    "md:dw?motherduck_token=Hx1Zq9",
    '{"host": "127.0.0.1", "password": "Hx1 Zq9"}',
    "s3://bucket/orders?X-Amz-Signature=Hx1Zq9",
    "https://Hx1Zq9@127.0.0.1:1/orders.csv",
    "mssql+pyodbc:///?odbc_connect=UID%3Dme%3BPWD%3DHx1Zq9",
)
ONLY_AS_A_SOURCE = ("me/Hx1Zq9@dw.corp", "postgresql://me:Hx1Zq9")  # elsewhere, these could be a path and a port


def leaked(project, *texts):
    files = (path for path in project.folder.rglob("*") if path.is_file())
    everything = " ".join((*texts, *(path.read_bytes().decode("latin-1") for path in files)))
    return [piece for piece in ("Hx1", "Zq9") if piece in everything]


@pytest.mark.parametrize("text", REFUSED + ONLY_AS_A_SOURCE)
def test_a_form_that_is_not_read_is_refused_unquoted(cli, project, monkeypatch, text):
    runs = [cli(*command, "--json") for command in (("scan", text), ("init", text), ("profile", text))]
    runs.append(cli("compare", text, text))
    monkeypatch.setenv("DSN", text)
    configure(project, "sources: {dw: '${DSN}'}")
    runs.append(cli("scan"))
    assert {(ran.code, "hint: write" in ran.err or "not supported" in ran.err) for ran in runs} == {(2, True)}
    assert leaked(project, *(ran.out + ran.err for ran in runs)) == []


@pytest.mark.parametrize("text", REFUSED)
def test_one_that_is_typed_in_the_wrong_place_is_masked(cli, project, text):
    commands = ((text,), ("tables", text), ("incidents", text), ("explain", text), ("--project", text, "tables"))
    runs = [cli(*command, "--json") for command in commands]
    assert {ran.code for ran in runs} == {2}
    assert leaked(project, *(ran.out + ran.err for ran in runs)) == []


@pytest.mark.parametrize("text", REFUSED + ONLY_AS_A_SOURCE)
def test_as_the_store(cli, project, monkeypatch, text):
    monkeypatch.setenv("STORE", text)
    configure(project, "store: ${STORE}")
    ran = cli("tables")
    assert (ran.code, leaked(project, ran.err)) == (2, [])


@pytest.mark.parametrize(
    ("url", "remembered"),
    [
        (" postgresql://me:Hx1Zq9@127.0.0.1/dw\n", "postgresql://me@127.0.0.1/dw"),
        ("postgresql://127.0.0.1/dw?password=Hx1&; Zq9&sslmode=require", "postgresql://127.0.0.1/dw?sslmode=require"),
        ("postgresql://me:Hx1Zq9@127.0.0.1:1,[::1]:2/dw", "postgresql://me@127.0.0.1:1,[::1]:2/dw"),
        ("postgresql:///dw?host=/run&passfile=p&sslkey=k", "postgresql:///dw?host=/run&passfile=p&sslkey=k"),
        ("sc://127.0.0.1:1/;x-api-key=Hx1Zq9;use_ssl=true", "sc://127.0.0.1:1/;use_ssl=true"),
        ("snowflake://me@a/dw?private_key=Hx1Zq9&private_key_file=k", "snowflake://me@a/dw?private_key_file=k"),
    ],
)
def test_what_is_remembered_of_a_url(tmp_path, url, remembered):
    assert without_secrets(place_of(url, tmp_path)) == remembered


@pytest.mark.parametrize(
    "text",
    [
        "/home/kim@corp.example/data/logo@2x.csv does not exist",
        "/lake/token=ETH/host=a/part-0.parquet is empty",
        "`where: token_count = 5` cannot be evaluated",
        "http://127.0.0.1:8642 refused kim@example.org",
        "2025-01-06T10:30:00+01:00:00 is not a time",
        "write a URL such as postgresql://user@host:5432/database",
    ],
)
def test_other_text_is_left_alone(text):
    assert redacted(text) == text


def test_a_folder_may_be_named_like_a_connection_string(project):
    (folder := project.folder / "user=kim token=a").mkdir()
    save(folder / "orders.csv", orders(3))
    configure(project, f"sources: {{files: '{folder.name}'}}")
    assert project.scan().tables[0].rows == 120


def test_a_servers_address_takes_no_password():
    with pytest.raises(UsageError, match="not a server's address"):
        Remote("http://:Hx1Zq9@127.0.0.1:1", "token")


def test_a_traceback_is_masked(project):
    bug = "import os, headwater.cli as cli; cli.app = lambda *_, **__: int(os.environ['DSN']); cli.main()"
    environment = {"HEADWATER_DEBUG": "1", "DSN": REFUSED[0]}
    ran = subprocess.run([sys.executable, "-c", bug], capture_output=True, text=True, env=environment, check=False)
    assert "ValueError" in ran.stderr
    assert leaked(project, ran.stderr) == []


def test_what_an_earlier_release_stored_is_scrubbed(project, shop, clock):
    project.scan(save(shop, orders()))
    shop.unlink()
    clock.to(DAYS + 0.1)
    with pytest.raises(SourceError):
        project.scan()
    project.gate("orders", check=False)
    with closing(sqlite3.connect(project.folder / ".headwater/state.db")) as store, store:
        for table, column in (("tables", "error"), ("scans", "scan"), ("transitions", "transition")):
            store.execute(f"UPDATE {table} SET {column} = replace({column}, 'shop.duckdb', ?)", [REFUSED[0]])
            assert store.execute(f"SELECT 1 FROM {table} WHERE {column} LIKE '%Hx1%'").fetchone()
        store.execute("UPDATE sources SET location = 'sc://127.0.0.1:1/;api_key=Hx1Zq9'")
    shown = json.dumps(project.tables().to_dict())
    assert "password=*** does not exist" in shown
    assert leaked(project, shown) == []
