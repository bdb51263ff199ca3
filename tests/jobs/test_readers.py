import json
from datetime import UTC, datetime
from itertools import permutations

import pytest
from warehouse import shared_data

from headwater.jobs.dbt_results import read_dbt_runs
from headwater.jobs.openlineage_runs import read_openlineage_runs
from headwater.lineage.files import Unreadable
from headwater.model.runs import Failure, Run


def at(minute):
    return datetime(2025, 3, 1, 6, minute, tzinfo=UTC)


def node(kind, name, *parents, materialized="table", **more):
    config = {"materialized": materialized}
    return {
        "resource_type": kind,
        "name": name,
        "schema": "s",
        "config": config,
        "depends_on": {"nodes": parents},
    } | more


NODES = {
    "source": node("source", "raw", source_name="shop", identifier="raw_orders"),
    "stage": node("model", "stage", "source", materialized="ephemeral"),
    "fact": node("model", "fact", "stage", alias="orders"),
    "view": node("model", "view", "fact", materialized="view"),
    "of_model": node("test", "a", "source", "fact", materialized="test", attached_node="fact"),
    "of_source": node("test", "b", "fact", "source", test_metadata={"kwargs": {"model": "source('shop', 'raw')"}}),
}


@pytest.fixture
def dbt(tmp_path):
    def read(key, status, which="build", **more):
        timing = [{"started_at": at(n).isoformat(), "completed_at": at(n + 1).isoformat()} for n in (0, 1)]
        result = {"unique_id": key, "status": status, "timing": timing, "adapter_response": {"rows_affected": 7}}
        metadata = {"invocation_id": "i", "dbt_version": "1.11.17", "generated_at": at(9).isoformat()}
        results = {"metadata": metadata, "args": {"which": which}, "results": [result | more, "junk"]}
        (tmp_path / "target").mkdir(exist_ok=True)
        (tmp_path / "target/run_results.json").write_text(json.dumps(results))
        (tmp_path / "target/manifest.json").write_text(json.dumps({"nodes": NODES}))
        return read_dbt_runs(tmp_path)

    return read


def test_a_dbt_model(dbt, tmp_path):
    run = Run("fact", "i", at(0), at(2), rows=7, engine="dbt 1.11.17", inputs=("s.raw_orders",), outputs=("s.orders",))
    assert dbt("fact", "success") == [run]
    for path in ("target", "target/run_results.json", "target/manifest.json"):
        assert read_dbt_runs(tmp_path / path) == [run]
    (tmp_path / "target/manifest.json").unlink()
    assert read_dbt_runs(tmp_path)[0].outputs == ()


def test_a_failed_dbt_model(dbt):
    (run,) = dbt("fact", "error", message="permission denied", timing=[], execution_time=60)
    assert (run.failure, run.rows, run.started, run.ended) == (Failure.DENIED, None, at(8), at(9))


def test_a_count_that_is_not_of_rows_written_is_unknown(dbt):
    assert dbt("view", "success")[0].rows is None
    for response in ({"rows_affected": -1}, {"rows_affected": 1, "code": "SUCCESS"}):
        assert dbt("fact", "success", adapter_response=response)[0].rows is None


def test_a_dbt_test_is_about_the_table_that_it_tests(dbt):
    (failed,), (warned,) = dbt("of_model", "fail"), dbt("of_source", "warn")
    assert (failed.failure, failed.outputs, failed.warns_only) == (Failure.FAILED, ("s.orders",), False)
    assert (warned.failure, warned.outputs, warned.warns_only) == (Failure.FAILED, ("s.raw_orders",), True)


@pytest.mark.parametrize(
    ("key", "status", "outcome"),
    [
        ("fact", "warn", (None, False, 7)),
        ("model.not.in_the_manifest", "warn", (None, False, None)),
        ("snapshot.not.in_the_manifest", "warn", (None, False, None)),
        ("fact", "partial success", (Failure.FAILED, False, None)),
        ("of_model", "pass", (None, False, None)),
        ("of_model", "error", (Failure.FAILED, False, None)),
        ("test.not.in_the_manifest", "warn", (Failure.FAILED, True, None)),
        ("source", "warn", (Failure.FAILED, True, None)),
        ("source", "runtime error", (Failure.FAILED, False, None)),
    ],
)
def test_each_status_of_dbt_core_and_fusion(dbt, key, status, outcome):
    assert [(run.failure, run.warns_only, run.rows) for run in dbt(key, status)] == [outcome]


def test_what_dbt_did_not_run_is_no_run(dbt, tmp_path):
    assert read_dbt_runs(tmp_path) == dbt("fact", "skipped") == dbt("fact", "no-op") == dbt("fact", "reused") == []
    assert dbt("fact", "success", "compile") == dbt("fact", "success", "generate") == []
    (tmp_path / "target/run_results.json").write_text("{")
    with pytest.raises(Unreadable, match="not valid JSON"):
        read_dbt_runs(tmp_path)


def event(state, minute, rows=None, **facets):
    output = {"namespace": "db", "name": "s.orders", "outputFacets": {"outputStatistics": {"rowCount": rows}}}
    return {
        "eventType": state,
        "eventTime": at(minute).isoformat(),
        "job": {"namespace": "etl", "name": "load"},
        "run": {"runId": "r", "facets": facets},
        "inputs": [{"namespace": "s3://lake", "name": "raw"}],
        "outputs": [output],
    }


def runs_of(folder, *events):
    (folder / "events.jsonl").write_text("\n".join(map(json.dumps, events)))
    return read_openlineage_runs([folder], folder)


def test_events_come_in_any_order_and_repeated(tmp_path):
    facets = {
        "processing_engine": {"name": "Airflow", "version": "3.1"},
        "airflow": {"taskInstance": {"try_number": 3}},
    }
    run = Run("etl/load", "r", at(0), at(2), None, 2, 9, "Airflow 3.1", ("s3://lake/raw",), ("s.orders",))
    for events in permutations([event("START", 0, **facets), event("RUNNING", 1, 4), event("COMPLETE", 2, 9)]):
        assert runs_of(tmp_path, *events, *events) == [run]


@pytest.mark.parametrize(
    ("events", "ended", "failure"),
    [
        ([], None, None),
        ([event("ABORT", 1)], at(1), Failure.FAILED),
        ([event("FAIL", 1, errorMessage={"message": "No space left"}), event("COMPLETE", 1)], at(1), Failure.WRITE),
        ([event("FAIL", 1), event("START", 2), event("COMPLETE", 3)], at(3), None),
    ],
)
def test_how_a_run_ended(tmp_path, events, ended, failure):
    (run,) = runs_of(tmp_path, event("START", 0), *events)
    assert (run.ended, run.failure) == (ended, failure)


def test_what_is_not_a_run_event_gives_no_run(tmp_path):
    (tmp_path / "broken.json").write_text("{")
    start = event("START", 0)
    assert runs_of(tmp_path, start | {"run": None}, start | {"eventTime": "soon"}, {}, 5) == []
    assert read_openlineage_runs([tmp_path / "missing.json"], tmp_path) == []


def test_real_events():
    base = shared_data("openlineage_events")
    airflow = read_openlineage_runs([base / "airflow"], base)
    assert len(airflow) == 16
    assert all(run.started <= run.ended and not run.failure and not run.retries for run in airflow)
    (spark,) = read_openlineage_runs([base / "spark_dataproc_simple_producer_test"], base)
    assert (spark.engine, spark.rows, spark.outputs) == ("spark 3.5.1", 2, ("default.t2",))
