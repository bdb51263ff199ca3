import json
import re
import sys
import time
import uuid
from datetime import UTC, datetime, timedelta
from html import unescape

import pytest
from openlineage.client import OpenLineageClient
from openlineage.client.event_v2 import InputDataset, Job, OutputDataset, Run, RunEvent, RunState
from openlineage.client.facet_v2 import error_message_run, sql_job
from openlineage.client.transport.http import HttpConfig, HttpTransport
from prometheus_client.parser import text_string_to_metric_families
from warehouse import configure, orders, save

from headwater import BlockedError, HeadwaterError, Remote, UsageError


def test_every_page_that_is_linked_answers_and_has_a_twin(served):
    seen, waiting = {}, ["/"]
    while waiting:
        if (kind := re.sub(r"(?<=[?&])(last|depth|days|column)=[^&]*", r"\1", path := waiting.pop())) not in seen:
            seen[kind] = answer = served.ask(path)
            assert answer.status_code == 200, path
            assert "<img src=x" not in answer.text or path.startswith("/api/")
            if answer.headers["content-type"].startswith("text/html"):
                assert 'rel="alternate"' in answer.text
                waiting += [unescape(href) for href in re.findall(r'href="(/[^"#]*)', answer.text)]
    assert {"/incidents/2", "/api/v1/incidents/2", "/tables/shop.main.sales", "/lineage", "/alerts"} <= seen.keys()


def test_the_api_gives_what_the_commands_print(served):
    assert served.get("/incidents/2") == json.loads(json.dumps(served.project.explain(2).to_dict()))
    (series,) = served.get("/series?table=orders&column=amount&metric=null_rate&last=2")["series"]
    assert [point["anomalous"] for point in series["points"]] == [False, True]
    inbox = served.get("/inbox")
    assert [each["subject"] for each in inbox["open_breakers"]] == ["shop.main.orders", "shop.main.sales"]
    assert (inbox["coverage"]["broken"], inbox["last_scan"]["tables"]) == (2, 3)
    assert served.get("/tables/orders")["table"]["pillars"]["distribution"] == "broken"


@pytest.mark.parametrize(
    ("path", "key"), [("/incidents?status=all&", "incidents"), ("/tables?", "tables"), ("/lineage?", "edges")]
)
def test_paging(served, path, key):
    found, following = [], f"/api/v1{path}limit=1"
    while following:
        page = served.ask(following).json()
        found, following = found + page[key], page["page"]["next"]
    assert len(found) > 1 and sorted(map(str, found)) == sorted(map(str, served.get(path)[key]))


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/incidents/99", 404),
        (f"/incidents/{10**30}", 404),
        ("/tables/nope", 404),
        ("/tables?limit=0", 422),
        ("/reliability?days=0", 400),
    ],
)
def test_errors(served, path, status):
    assert (served.ask(f"/api/v1{path}").status_code, served.ask(path).status_code) == (status, status)
    assert served.ask(f"/api/v1{path}").json()["error"]["hint"]


def test_openapi_and_prometheus(served):
    assert {"/api/v1/gate", "/api/v1/lineage", "/metrics"} <= served.get("/openapi.json")["paths"].keys()
    families = {
        each.name: each.samples for each in text_string_to_metric_families(served.ask("/metrics", role="read").text)
    }
    assert {each.labels["severity"]: each.value for each in families["headwater_incidents_open"]}["hard"] >= 1
    assert len(families["headwater_table_health"]) == 3


def test_a_worker_with_no_state_asks_the_gate(served, cli, monkeypatch):
    remote = Remote(served.url, served.tokens["ingest"])
    with pytest.raises(BlockedError, match="null") as raised:
        remote.gate("sales")
    assert raised.value.result.to_dict() == served.project.gate("sales", check=False).to_dict()
    assert remote.gate("sales", columns="order_id").passed
    assert remote.gate("orders", period=datetime.now(UTC).date() - timedelta(days=5)).passed
    with pytest.raises(UsageError, match="did you mean orders"):
        remote.gate("ordrs")

    monkeypatch.setenv("HEADWATER_SERVER", served.url)
    monkeypatch.setenv("HEADWATER_TOKEN", served.tokens["ingest"])
    assert cli("gate", "orders").code == 1
    assert cli("run", "export", "--input", "orders", "--", sys.executable, "-c", "").code == 75
    assert cli("run", "export", "--input", "orders.status", "--", sys.executable, "-c", "").code == 0
    assert "export" in [job["name"] for job in served.get("/jobs")["jobs"]]
    monkeypatch.setenv("HEADWATER_TOKEN", served.tokens["read"])
    assert cli("gate", "orders").code == 2


def test_a_failed_run_with_no_end_is_refused_and_not_shown_as_well(served):
    run = {"job": "cut", "id": "1", "started": datetime.now(UTC).isoformat(), "failure": "failed"}
    assert served.post("/runs", run, "ingest").status_code == 400


def test_long_names_can_be_told_apart_in_the_lineage(served):
    folder = [{"namespace": "gs://a-bucket-of-ours", "name": f"exports/daily/{name}.csv"} for name in ("in", "out")]
    job = {"namespace": "etl", "name": "copy"}
    event = {"eventTime": datetime.now(UTC).isoformat(), "job": job, "inputs": folder[:1], "outputs": folder[1:]}
    served.post("/lineage", event, "ingest")
    assert {"in", "out"} <= set(re.findall(r"….*?/(\w+)\.csv</text>", served.ask("/lineage").text))


def test_a_server_that_is_gone_is_no_pass(serve, project):
    with serve(project.folder, "--no-scan") as served:
        pass
    with pytest.raises(HeadwaterError, match="could not be asked") as raised:
        Remote(served.url, "token").gate("orders")
    assert raised.value.exit_code == 3


def test_the_real_openlineage_client(served, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    settings = {
        "url": served.url,
        "compression": "gzip",
        "auth": {"type": "api_key", "apiKey": served.tokens["ingest"]},
    }
    client, run = OpenLineageClient(transport=HttpTransport(HttpConfig.from_dict(settings))), str(uuid.uuid4())
    job = Job("etl", "<b>digest", {"sql": sql_job.SQLJobFacet("SELECT * FROM sales -- hunter2")})

    def event(state, minutes_ago, facets=None, **datasets):
        at = (datetime.now(UTC) - timedelta(minutes=minutes_ago)).isoformat()
        return RunEvent(eventType=state, eventTime=at, run=Run(run, facets or {}), job=job, **datasets)

    error = {"errorMessage": error_message_run.ErrorMessageRunFacet("permission denied for hunter2", "python")}
    start = event(RunState.START, 9, inputs=[InputDataset("duckdb://shop", "main.sales")])
    fail = event(RunState.FAIL, 4, error, outputs=[OutputDataset("s3://reports", "digest")])
    for each in (fail, fail, start, fail, start):
        client.emit(each)
    (its,) = next(each["runs"] for each in served.get("/jobs")["jobs"] if each["name"] == "etl/<b>digest")
    took = datetime.fromisoformat(its["ended"]) - datetime.fromisoformat(its["started"])
    assert (its["failure"], round(took.total_seconds() / 60)) == ("was denied access", 5)
    for edges in (served.get("/lineage?node=sales")["edges"], served.project.lineage("sales").to_dict()["edges"]):
        assert "s3://reports/digest" in [edge["to"]["table"] for edge in edges]
    assert "<b>digest" not in served.ask("/jobs").text + served.ask("/").text
    assert b"hunter2" not in (served.project.folder / ".headwater/state.db").read_bytes()


def test_a_batch_is_answered_event_by_event(served):
    now = datetime.now(UTC)
    good = {"eventType": "COMPLETE", "eventTime": now.isoformat(), "run": {"runId": "1"}}
    good["job"] = {"namespace": "etl", "name": "batched"}
    answer = served.post("/lineage/batch", [{}, good, 5, good | {"eventTime": "2999-01-01T00:00:00Z"}], "ingest")
    told = answer.json()
    assert (answer.status_code, told["status"]) == (200, "partial_success")
    assert told["summary"] == {"received": 4, "successful": 1, "failed": 3, "retriable": 0, "non_retriable": 3}
    assert [(each["index"], each["retriable"]) for each in told["failed_events"]] == [(n, False) for n in (0, 2, 3)]
    assert "in the future" in told["failed_events"][2]["reason"]
    assert "etl/batched" in [job["name"] for job in served.get("/jobs")["jobs"]]
    again = served.post("/lineage/batch", [good], "ingest").json()
    assert (again["status"], again["failed_events"], again["new"]) == ("success", [], 0)
    assert served.post("/lineage", {}, "ingest").status_code == 400


def test_it_scans_on_a_schedule_with_a_token_of_ones_own(serve, project, shop):
    save(shop, orders(3))
    configure(project, "sources: {shop: shop.duckdb}\nserve: {every: 1s}")
    with serve(project.folder, HEADWATER_TOKEN="mine") as served:
        assert "mine" not in served.link and served.ask("/api/v1/scans").status_code == 401
        served.tokens["full"], deadline = "mine", time.monotonic() + 120
        while served.get("/scans")["page"]["total"] < 2:
            assert time.monotonic() < deadline
            time.sleep(0.2)


def test_a_profile_is_only_of_a_scanned_table(served):
    assert ["order_id"] in served.get("/profile?table=orders")["keys"]
    assert served.ask(f"/api/v1/profile?table={served.project.folder}/shop.duckdb").status_code == 404
