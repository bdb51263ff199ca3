"""Input past the limits in docs/security.md, in a process that is stopped if it takes too much memory or CPU time."""

import asyncio
import gzip
import json
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import fastavro
import pytest
from starlette.responses import Response
from warehouse import DAYS, day, orders, save
from web.conftest import Served

from headwater.web import guard
from headwater.web.tokens import Role, Tokens

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the cap on memory")

MB = 1_000_000
CAPPED = f"""
import resource
for kind, most in ((resource.RLIMIT_DATA, {1500 * MB}), (resource.RLIMIT_CPU, 30), (resource.RLIMIT_CORE, 0)):
    resource.setrlimit(kind, (most, most))
from headwater.cli import main
main()
"""
HEADWATER = (sys.executable, "-c", CAPPED)
CONTRACT = "kind: DataContract\napiVersion: v3.1.0\n"
SCAN = "scan small.csv"
DOUBLED = [f", t{n + 1} as (select *, * from t{n})" for n in range(40)]


@pytest.fixture
def capped(project):
    """Writes the files, and gives a command's exit code and all that it said."""

    def run(command, files):
        for name, content in ({"small.csv": f"id,word\n1,{'a' * 50}!\n"} | files).items():
            path = project.folder / name
            content(path) if callable(content) else path.write_text(content)
        ran = subprocess.run([*HEADWATER, *command.split()], cwd=project.folder, capture_output=True, text=True)
        return ran.returncode, ran.stdout + ran.stderr

    return run


def cases(**named):
    return [pytest.param(*case, id=name) for name, case in named.items()]


def sized(size):
    """A file that takes no room."""

    def write(path):
        with path.open("wb") as file:
            file.truncate(size)

    return write


def bomb(head, megabyte, times=2000):
    return lambda path: path.write_bytes(gzip.compress(head) + gzip.compress(megabyte) * times)


def doubling(twice):
    """Forty lines of YAML that stand for a trillion values."""
    return "tables:\n  t0: &t0 {}\n" + "".join(f"  t{n + 1}: &t{n + 1} {twice.format(n)}\n" for n in range(40))


def repeated(value, times):
    return f"include: [&it {value}{', *it' * (times - 1)}]"


def columns(count):
    return f"{','.join(f'c{n}' for n in range(count))}\n{','.join('1' * count)}\n"


def doubling_avro(path):
    schema = {"type": "record", "name": "r0", "fields": [{"name": "a", "type": "long"}]}
    for n in range(40):
        fields = [{"name": "a", "type": schema}, {"name": "b", "type": f"r{n}"}]
        schema = {"type": "record", "name": f"r{n + 1}", "fields": fields}
    with path.open("wb") as file:
        fastavro.writer(file, schema, [])


@pytest.mark.parametrize(
    ("content", "cause"),
    cases(
        size=(sized(MB + 1), "larger than 1,000,000 bytes"),
        values=(repeated(f"[{'x,' * 999}]", 200), "line 1: more than 200,000 values"),
        characters=(repeated("x" * 100_000, 100), "line 1: more than 10,000,000 characters"),
        lists=(doubling("[*t{0}, *t{0}]"), "more than 200,000 values"),
        merges=(doubling("{{<<: *t{0}, <<: *t{0}}}"), "more than 200,000 values"),
        keys=(doubling("{{[*t{0}, *t{0}]: x}}"), "more than 200,000 values"),
        depth=("tables:\n" + "- " * 100_000, "nested too deeply"),
    ),
)
def test_settings(capped, content, cause):
    code, said = capped("tables", {"headwater.yml": content})
    assert code == 2 and cause in said, said


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    cases(
        yaml_size=("a.yaml", sized(5 * MB + 1), "larger than 5 MB"),
        json_size=("manifest.json", sized(500 * MB + 1), "larger than 500 MB"),
        merges=("a.yaml", CONTRACT + doubling("{{<<: [*t{0}, *t{0}]}}"), "more than 1,000,000 values"),
        characters=("a.yaml", CONTRACT + repeated("x" * 100_000, 500), "more than 50,000,000 characters"),
        yaml_depth=("a.yaml", "- " * 100_000, "nested too deeply"),
        json_depth=("manifest.json", "[" * MB, "nested too deeply"),
    ),
)
def test_imported_rules(capped, name, content, cause):
    code, said = capped(SCAN, {"headwater.yml": f"rules_from: {name}", name: content})
    assert code == 2 and cause in said, said


def test_lineage_names_each_and_reads_the_rest(capped):
    files = {
        "large.sql": (sized(MB + 1), "larger than 1 MB"),
        "brackets.sql": (f"select {'(' * 41}a{')' * 41} from t", "deeper than 40 brackets"),
        "structs.sql": (f"select {'struct(' * 13}a{')' * 13} from t", "or 12 structs"),
        "cases.sql": (f"select {'case when a then ' * 5000}1{' end' * 5000} from t", "cannot be parsed"),
        "backtracking.sql": (f"select * from t{' join t' * 40}", "cannot be parsed"),
        "stars.sql": (f"with t0 as (select 1 a){''.join(DOUBLED)} select * from t40", "cannot be followed"),
        "manifest.json": (sized(500 * MB + 1), "larger than 500 MB"),
        "deep.jsonl": ("[" * MB, "nested too deeply"),
        "packed.jsonl": (bomb(b"", b" " * MB), "not UTF-8 text"),
    }
    settings = "lineage: {sql: ., dbt: manifest.json, openlineage: [deep.jsonl, packed.jsonl]}"
    others = {"headwater.yml": settings, "good.sql": "select id from small"}
    assert capped(SCAN, others | {name: content for name, (content, _) in files.items()})[0] == 2
    code, said = capped("lineage", {})
    warnings = {line.split(":")[1].strip(): line for line in said.splitlines() if line.startswith("warning:")}
    assert [name for name, (_, cause) in files.items() if cause not in warnings.get(name, "")] == []
    assert code == 0 and "good" in said


def test_data_files_are_refused_and_stop_no_other(capped):
    files = {
        "wide.csv": (columns(2001), "2,001 columns, and the limit is 2,000"),
        "widest.csv": (columns(100_000), "100,000 columns, and the limit is 2,000"),
        "long.csv": ("a,b\n" + "1,2\n" * 100 + f"1,{'x' * 2 * MB}\n", "line 102: longer than 2,000,000 characters"),
        "last.csv": ("a,b\n" + "1,2\n" * 100 + f"1,{'x' * 5 * MB}\n ", "line 102: longer than 2,000,000 characters"),
        "packed.csv.gz": (bomb(b"a,b\n" + b"1,2\n" * 100 + b"1,", b"x" * MB, 9), "line 102: longer than"),
        "middle.csv": ("a,b\n" + "1,2\n" * 100 + f"1,{'x' * 5 * MB}\n3,4\n", "line 102: longer than"),
        "endless.csv.gz": (bomb(b"a,b\n", b"x" * MB), "line 2: longer than 2,000,000 characters"),
        "titled.csv": ("title\n" * 41 + "a,b\n" + "1,2\n" * 50, "line 42: 2 fields where the header has 1"),
        "record.jsonl.gz": (bomb(b'{"a": "', b"x" * MB), "a record of over 16 MB"),
        "schema.avro": (doubling_avro, "more than 20,000 fields"),
    }
    code, said = capped("scan .", {name: content for name, (content, _) in files.items()})
    errors = {line.split()[1].rpartition(".")[2]: line for line in said.splitlines() if line.startswith("error:")}
    assert [name for name, (_, cause) in files.items() if cause not in errors.get(name.partition(".")[0], "")] == []
    assert code == 3 and "Scanned 1 table, 1 row" in said


def test_deep_and_wide_json_is_cut(capped):
    files = {
        "deep.jsonl": '{"a":' * 100_000 + "1" + "}" * 100_000,
        "wide.jsonl": json.dumps({"payload": {f"f{n}": 1 for n in range(100_000)}}),
    }
    code, said = capped("scan .", files)
    assert code == 0 and "Scanned 3 tables, 3 rows" in said, said


@pytest.mark.slow
def test_blank_lines_are_not_held(capped):
    code, said = capped("scan blank.csv.gz", {"blank.csv.gz": bomb(b"", b" " * MB + b"\n")})
    assert code == 3 and "it is empty" in said, said


def test_a_pattern_does_not_backtrack(capped):
    code, said = capped(SCAN, {"headwater.yml": "tables: {small: {rules: [{column: word, pattern: '(a+)+'}]}}"})
    assert code == 1 and "1 row broke the rule" in said, said


@pytest.mark.parametrize(
    "rule", [pytest.param("check: {} > 0", marks=pytest.mark.slow), "sql: select * from small where {} < 0"]
)
def test_an_expression_of_too_many_terms(capped, rule):
    rule = rule.format("+".join(["id"] * 20_000))
    code, said = capped(SCAN, {"headwater.yml": f"tables: {{small: {{rules: [{{name: long, {rule}}}]}}}}"})
    assert code in (2, 3) and "expression depth" in said, said


def test_labels_and_comments(capped, project, faulty):
    project.scan(faulty)
    code, said = capped("tune --labels labels.csv", {"labels.csv": "start\n" + "2025-01-26\n" * 10_001})
    assert code == 2 and "more than 10,000 labels" in said, said
    code, said = capped(f"comment 1 {'x' * 10_001}", {})
    assert code == 2 and "longer than 10,000 characters" in said, said


@pytest.fixture
def server(project, shop):
    project.scan(save(shop, orders()), as_of=day(DAYS))
    command = [*HEADWATER, "serve", "--port", "0", "--no-scan", "--json"]
    with subprocess.Popen(command, cwd=project.folder, stdout=subprocess.PIPE) as process:
        try:
            about = json.loads(process.stdout.readline())
            yield Served(project, about["url"], about["link"], json.loads(Path(about["tokens"]).read_text()))
        finally:
            process.terminate()


def test_requests(server):
    def status(path, body, **headers):
        return server.ask(f"/api/v1{path}", "POST", headers=headers, data=body).status_code

    packed = gzip.compress(b" " * (10 * MB + 1))
    assert status("/lineage", b" " * (10 * MB + 1)) == status("/lineage", packed, **{"content-encoding": "gzip"}) == 413
    assert status("/silences", b" " * 200_001) == 413
    assert server.post("/lineage/batch", [{}] * 1001).status_code == 422
    assert server.post("/gate", {"table": "orders", "columns": ["amount"] * 1001}).status_code == 422
    assert server.post("/gate", {"table": "x" * 1001}).status_code == 422
    assert [server.ask(f"/api/v1/incidents?limit={limit}").status_code for limit in (500, 501)] == [200, 422]
    address = urlsplit(server.url)
    with ExitStack() as idle:
        for _ in range(500):
            idle.enter_context(socket.create_connection((address.hostname, address.port)))
        assert server.ask("/api/v1/health").status_code == 503


def test_each_token_has_its_own_rate(tmp_path, monkeypatch):
    clock, tokens = SimpleNamespace(monotonic=lambda: 0.0), Tokens(tmp_path / "tokens.json")
    monkeypatch.setattr(guard, "time", clock)
    guarded = guard.Guard(Response(), tokens, ["localhost"], None)

    async def served(role, times):
        statuses = []

        async def receive():
            return {"type": "http.request"}

        async def send(message):
            statuses.append(message.get("status"))

        headers = [(b"host", b"localhost"), (b"authorization", f"Bearer {tokens.generated[role]}".encode())]
        for _ in range(times):
            scope = {"type": "http", "method": "GET", "path": "/api/v1/inbox", "query_string": b"", "headers": headers}
            await guarded(scope, receive, send)
        assert set(statuses) <= {200, 429, None}
        return statuses.count(200)

    assert asyncio.run(served(Role.FULL, 2100)) == pytest.approx(2000, abs=1)
    assert asyncio.run(served(Role.READ, 1)) == 1
    clock.monotonic = lambda: 1.0
    assert asyncio.run(served(Role.FULL, 300)) == pytest.approx(200, abs=1)
