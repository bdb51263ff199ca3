"""Files in S3, as moto emulates it."""

import re
import subprocess
import sys

import boto3
import pytest
from warehouse import DAYS, configure, day, orders, save, values
from werkzeug.serving import WSGIRequestHandler

from headwater import UsageError
from headwater.sources.files import Files

SUFFIXES = ["csv", "jsonl", "parquet", "orc", "avro"]


@pytest.fixture
def put(s3, tmp_path):
    client = boto3.Session().client("s3")

    def upload(key, content):
        body = content if isinstance(content, bytes) else save(tmp_path / "local" / key, content).read_bytes()
        client.put_object(Bucket=s3.removeprefix("s3://"), Key=key, Body=body)

    return upload


@pytest.fixture
def requests(monkeypatch):
    """The method and URL of each request that moto is sent."""
    seen, real = [], WSGIRequestHandler.run_wsgi
    monkeypatch.setattr(
        WSGIRequestHandler, "run_wsgi", lambda self: seen.append((self.command, self.path)) or real(self)
    )
    return seen


def names(result):
    assert not result.errors
    return [str(table.name) for table in result.tables]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_folder_gives_what_it_does_locally_and_old_files_are_not_fetched_again(
    project, new_project, clock, s3, put, requests, tmp_path, suffix
):
    for number in range(DAYS - 10, DAYS):
        put(f"orders/{day(number):%F}.{suffix}", orders([number]))
    assert names(project.scan(f"{s3}/orders/")) == ["orders.main.orders"]
    clock.to(DAYS + 1)
    put(f"orders/{day(DAYS):%F}.{suffix}", orders([DAYS]))
    requests.clear()
    assert not project.scan().errors
    fetched = {found for _, url in requests for found in re.findall(r"\d{4}-\d\d-\d\d", url)}
    assert fetched == {f"{day(DAYS - ago):%F}" for ago in range(8)}  # its keys are sought in the week before
    assert len([url for _, url in requests if f".{suffix}" not in url]) < 10
    local = new_project("local project")
    local.scan(tmp_path / "local" / "orders")
    assert values(project, "mean", "amount") == pytest.approx(values(local, "mean", "amount"))
    assert sum(values(project, "row_count").values()) == 11 * 40


def test_a_replaced_file_is_read_again(project, s3, put):
    put("orders/2025-01-06.csv", b"a\n1\n")
    project.scan(f"{s3}/orders")
    put("orders/2025-01-06.csv", b"b\n2\n")
    project.scan()
    assert values(project, "null_rate", "b")[0] == 0


@pytest.mark.parametrize(
    ("path", "tables"),
    [
        ("/raw", ["raw.eu.sales", "raw.main.a b[1]", "raw.main.users"]),
        ("/raw/users.csv", ["users.main.users"]),
        ("/raw/*.csv", ["raw.main.users"]),
        ("/raw/**/*.parquet", ["raw.eu.sales", "raw.main.a b[1]"]),
        ("/raw/eu/sales/dt=*/*", ["sales.main.sales"]),
        ("", ["{bucket}.raw/eu.sales", "{bucket}.raw.a b[1]", "{bucket}.raw.users"]),
    ],
)
def test_files_globs_and_folders(project, s3, put, path, tables):
    for key in ("users.csv", "a b[1].parquet", "eu/sales/dt=2025-01-06/0.parquet", "_temporary/x.csv"):
        put(f"raw/{key}", orders(1))
    put("raw/", b"")
    put("raw/empty/", b"")
    expected = {name.format(bucket=s3.removeprefix("s3://")) for name in tables}
    assert set(names(project.scan(s3.replace("s3:", "s3a:") + path))) == expected


@pytest.mark.parametrize("path", ["", "/sales", "/sales/{log}", "/sales/*/*.parquet", "/**/*.parquet"])
@pytest.mark.parametrize(("kind", "mark"), [("delta", "_delta_log/0.json"), ("iceberg", "metadata/1.metadata.json")])
def test_lake_tables_are_found(s3, put, monkeypatch, path, kind, mark):
    monkeypatch.setattr("headwater.sources.files.source.open_table", lambda *given: given[:2])
    put(f"sales/{mark}", b"{}")
    put("sales/data/0.parquet", b"")
    source = Files("s", s3 + path.format(log=mark.partition("/")[0]))
    assert [(table.name, source.open(table)) for table in source.tables()] == [("sales", (kind, f"{s3}/sales"))]


def test_a_landing_zone(project, s3, put):
    put("landing/web/2025-01-06.jsonl", orders(1))
    put("landing/app/2025-01-06.parquet", orders(1))
    configure(project, f"sources: {{landing: {{url: '{s3}/landing', landing: true}}}}")
    assert names(project.scan()) == ["landing.main.landing"]
    assert values(project, "row_count", table="landing")[0] == 80


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("{s3}-not/x", r"the bucket bucket-\w+-not does not exist"),
        ("{s3}/nothing", "/nothing does not exist"),
        ("{s3}/*.orc", "matches no files"),
        ("{s3}/sales/0.parquet", "is part of the Delta table s3://.*/sales,"),
        ("s3://me:hunter2@bucket/x", "^an S3 URL must start with the name of a bucket"),
        ("s3://a b/x", "not a valid name for a bucket"),
    ],
)
def test_a_slip_is_named(project, s3, put, url, message):
    put("sales/_delta_log/0.json", b"{}")
    put("sales/0.parquet", b"")
    with pytest.raises(UsageError, match=message):
        project.scan(url.format(s3=s3))


def test_denied_access_shows_neither_credentials_nor_endpoint(cli, s3, put, monkeypatch):
    put("orders.csv", orders(1))
    monkeypatch.setattr("moto.settings.INITIAL_NO_AUTH_ACTION_COUNT", 0)
    ran = cli("scan", s3)
    assert ran.code
    assert "is denied" in ran.err
    assert not re.search(r"moto-|127\.0", ran.out + ran.err)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_file_that_may_be_listed_but_not_read(project, s3, put, suffix):
    put(f"orders.{suffix}", orders(1))
    bucket = s3.removeprefix("s3://")
    rule = f'"Effect": "Deny", "Principal": "*", "Action": "s3:GetObject", "Resource": "arn:aws:s3:::{bucket}/*"'
    boto3.Session().client("s3").put_bucket_policy(Bucket=bucket, Policy=f'{{"Statement": [{{{rule}}}]}}')
    (error,) = project.scan(s3).errors
    assert f"access to {s3}/orders.{suffix} is denied" in error.message


@pytest.mark.parametrize(
    ("variable", "message"), [(None, "no AWS credentials"), ("AWS_PROFILE", "profile was not found")]
)
def test_missing_credentials(project, s3, monkeypatch, variable, message):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    if variable:
        monkeypatch.setenv(variable, "absent")
    with pytest.raises(UsageError, match=message):
        project.scan(s3)


def test_a_missing_extra_is_named(project, s3, monkeypatch):
    monkeypatch.setitem(sys.modules, "s3fs", None)
    with pytest.raises(UsageError, match=r"s3fs is not installed\n.*\[s3\]"):
        project.scan(s3)


def test_a_local_scan_loads_nothing_of_s3(tmp_path):
    save(tmp_path / "orders.parquet", orders(2))
    script = "import sys, headwater; headwater.Project('.').scan('.'); sys.exit('fsspec' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
