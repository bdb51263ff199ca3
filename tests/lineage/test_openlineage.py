"""OpenLineage events, real and made up."""

import json
from pathlib import Path

import pytest
from lineage.notation import catalog, expected, found

from headwater.lineage.graph import Graph
from headwater.lineage.openlineage import read_openlineage

REAL = Path(__file__).parents[3] / "shared/data/openlineage_events"
real = pytest.mark.skipif(not REAL.is_dir(), reason="needs ../shared/data/openlineage_events")


def dataset(name, namespace="db", **facets):
    return {"namespace": namespace, "name": name, "facets": facets}


def event(hour, run, inputs=(), outputs=(), **facets):
    return {
        "eventTime": f"2024-01-01T{hour:02}:00:00Z",
        "run": {"runId": run},
        "job": {"namespace": "etl", "name": "load", "facets": facets},
        "inputs": inputs,
        "outputs": outputs,
    }


def field(table, name, *kinds):
    changes = [dict(zip(("type", "subtype"), kind.split(), strict=True)) for kind in kinds]
    return {"namespace": "db", "name": table, "field": name, "transformations": changes}


def read(folder, events, known=None):
    (folder / "events.jsonl").write_text(
        "\n".join(each if isinstance(each, str) else json.dumps(each) for each in events)
    )
    return read_openlineage([folder], folder, known or catalog({}))


def test_facets_accumulate_in_any_order(tmp_path):
    columns = {
        "fields": {
            "x": {"inputFields": [field("a", "p"), field("a", "c", "INDIRECT CONDITIONAL")]},
            "y": {"inputFields": [field("a", "k", "INDIRECT WINDOW")]},
        },
        "dataset": [field("a", "f", "INDIRECT FILTER")],
    }
    events = [
        event(1, "1", [dataset("a"), dataset("b")], sql={"query": "SELECT  1 -- one"}),
        event(2, "1", outputs=[dataset("o", columnLineage=columns, ownership={"owners": [{"name": "ann"}]})]),
        event(3, "1", outputs=[dataset("o")], ownership={"owners": [{"name": "bo"}]}),
    ]
    lineage = read(tmp_path, events)
    assert found(lineage) == expected("o.x: a.p a.c; o.y: ~a.k; o where: a.f; o table: b")
    assert (lineage.jobs[0].name, lineage.jobs[0].definition) == ("etl/load", "select 1")
    assert Graph(lineage).owners(["o"]) == ["ann", "bo"]
    assert read(tmp_path, events[::-1] * 2) == lineage


def test_the_last_run_describes_the_job(tmp_path):
    runs = [event(1, "1", [dataset("a")], [dataset("o")]), event(2, "2", [dataset("b")], [dataset("o")]), event(3, "3")]
    assert found(read(tmp_path, runs)) == expected("o table: b")


def source(name, column=None, *kinds):
    return field(name, column, *kinds) | {"type": "DATASET"}


def target(name, *inputs, **fields):
    return source(name) | {"inputs": inputs, "fields": {key: {"inputs": its} for key, its in fields.items()}}


def job(name=None, **more):
    return {"type": "JOB", **({"namespace": "etl", "name": name} if name else {}), **more}


A_AND_B, O_AND_P = [dataset("a"), dataset("b")], [dataset("o"), dataset("p")]


@pytest.mark.parametrize(
    ("entries", "edges"),
    [
        ([target("o", source("a")), target("p", source("b"))], "o table: a; p table: b"),
        ([target("o", source("a")), target("o", source("c")), target("p")], "o table: a c"),
        ([target("unlisted", source("b"))], "unlisted table: b"),
        (
            [target("o", source("a"), source("b", "f", "INDIRECT FILTER"), x=[source("a", "p", "DIRECT IDENTITY")])],
            "o.x: a.p; o where: b.f",
        ),
        ([target("o", x=[source("a", "p")], y=[source("a")])], "o.x: a.p; o table: a"),
        ([target("o", job()), source("p")], "o table: a b; p table: a b"),
        ([job(inputs=[source("a")])], "o table: a; p table: a"),
        ([target("o", job("first")), job("first", inputs=[source("c"), job("first")])], "o table: c"),
    ],
)
def test_the_lineage_facet_says_which_inputs_feed_which_outputs(tmp_path, entries, edges):
    events = [event(1, "1", lineage={"entries": entries}), event(2, "1", A_AND_B, O_AND_P)]
    lineage = read(tmp_path, events)
    assert (found(lineage), lineage.problems) == (expected(edges), ())


def test_a_job_that_feeds_another_passes_on_its_inputs(tmp_path):
    first = event(1, "0", [dataset("a")]) | {"job": {"namespace": "etl", "name": "first"}}
    second = event(2, "1", outputs=[dataset("o")], lineage={"entries": [job(inputs=[job("first")])]})
    assert found(read(tmp_path, [first, second])) == expected("o table: a")


def test_the_lineage_facet_holds_until_it_is_deleted_or_a_run_differs(tmp_path):
    declared = event(1, "", A_AND_B, O_AND_P, lineage={"entries": [target("o", source("a")), target("p", source("b"))]})
    for later, edges in (
        (event(2, "2", A_AND_B, O_AND_P), "o table: a; p table: b"),
        (event(2, "2", A_AND_B, O_AND_P, lineage={"_deleted": True}), "o table: a b; p table: a b"),
        (event(2, "2", [dataset("c")], O_AND_P), "o table: c; p table: c"),
    ):
        assert found(read(tmp_path, [declared | {"run": None}, later])) == expected(edges)


def test_a_datasets_lineage_facet_supersedes_its_column_lineage(tmp_path):
    old = {"fields": {"x": {"inputFields": [field("b", "old")]}}}
    view = dataset("o", lineage=target("o", x=[source("a", "p")]), columnLineage=old)
    for told in ({"eventTime": "2024-01-01T00:00:00Z", "dataset": view}, event(1, "1", A_AND_B, [view])):
        assert found(read(tmp_path, [told])) == expected("o.x: a.p")


def test_a_connection_string_in_a_name_loses_its_password(tmp_path):
    told = event(1, "1", [dataset("a", "jdbc:sqlserver://db;user=me;password=hunter2"), dataset("a")], [dataset("o")])
    lineage = read(tmp_path, [told])
    assert len(lineage.edges) == 2 and "hunter2" not in repr(lineage)


def test_a_table_in_glue_is_no_path(tmp_path):
    link = {"namespace": "arn:aws:glue:eu-west-1:1", "name": "table/shop/orders", "type": "TABLE"}
    output = dataset("warehouse/1f3a", "s3://b", symlinks={"identifiers": [link]})
    (job,) = read(tmp_path, [event(1, "1", [dataset("a")], [output])], catalog({"lake.shop.orders": "id"})).jobs
    assert job.outputs == ("lake.shop.orders",)


def test_namespaces_and_paths(tmp_path):
    known = catalog({"lake.main.clicks": "id", "crm.public.users": "id"}, {"lake": Path("/lake")})
    inputs = [
        dataset("/lake/clicks", "file"),
        dataset("public.users", "crm"),
        dataset("public.users", "pg://me:pw@old"),
    ]
    (job,) = read(tmp_path, [event(1, "1", inputs, [dataset("k.csv", "s3://b")])], known).jobs
    assert job.inputs == ("crm.public.users", "lake.main.clicks", "pg://old/public.users")
    assert job.outputs == ("s3://b/k.csv",)


def test_a_bad_line_costs_only_itself(tmp_path):
    lineage = read(tmp_path, [event(1, "1", [dataset("a")], [dataset("o")]), "{cut", '{"job": 1}', "7"])
    assert found(lineage) == expected("o table: a")
    assert [problem.line for problem in lineage.problems] == [2, 3, 4]


@real
def test_spark_events_match_through_symlinks():
    lineage = read_openlineage([Path("CLL")], REAL, catalog({"s.default.TBL1": "Ident trans agg"}))
    assert {(source, target) for source, target, kind in found(lineage) if kind == "value"} == {
        ("default.cll_source1.a", "s.default.TBL1.Ident"),
        ("default.cll_source1.b", "s.default.TBL1.trans"),
        ("default.cll_source2.c", "s.default.TBL1.agg"),
    }
    assert ("default.cll_source2.a", "s.default.TBL1.trans", "filter") in found(lineage)


@real
def test_all_real_events():
    lineage = read_openlineage([REAL], REAL, catalog({}))
    graph = Graph(lineage)
    assert not lineage.problems
    assert graph.parents("mock-project.test.upload") == ["gs://mock-bucket/copied.csv", "gs://mock-bucket/test.csv"]
    assert "public.popular_orders_day_of_week" in graph.reach(graph.find("public.menus")).tables
