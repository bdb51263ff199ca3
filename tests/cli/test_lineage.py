import json

import pytest
from warehouse import configure, orders, save, spoil


@pytest.fixture
def modelled(project, shop):
    save(shop, spoil(orders(), [34], amount=None))
    (project.folder / "revenue.sql").write_text(
        "CREATE TABLE revenue AS SELECT status, sum(amount) AS total FROM orders GROUP BY status; SELEC oops FROM;"
    )
    configure(project, "sources: {shop: shop.duckdb}\nlineage: {sql: [revenue.sql]}")


def test_the_tree_shows_the_health_of_each_column(modelled, cli):
    assert "warning: lineage: revenue.sql:1" in cli("scan", "--as-of", "2025-02-10").out
    assert cli("lineage", "orders.amount").out.splitlines()[1:] == [
        "shop.main.orders.amount  broken",
        "└─ revenue.total",
    ]
    assert "shop.main.orders.status  ok" in cli("lineage", "orders.status", "--downstream").out
    assert "No lineage" in cli("lineage", "revenue", "--downstream").out


def test_it_needs_no_scan_and_exports(modelled, cli, project):
    ran = cli("lineage", "--json")
    value = {"from": {"table": "shop.main.orders", "column": "amount"}, "to": {"table": "revenue", "column": "total"}}
    assert value | {"kind": "value", "jobs": ["revenue.sql"]} in ran.json["edges"]
    assert cli("lineage", "--format", "mermaid").out.startswith("flowchart")
    assert "amount" in cli("lineage", "--format", "dot", "--columns").out
    assert project.lineage().to_arrow().num_rows == len(ran.json["edges"])
    assert not (project.folder / ".headwater").exists()


def test_one_script_needs_no_project(cli, project):
    (project.folder / "top.sql").write_text("select * from db.sales qualify rank() over (order by net) = 1")
    (project.folder / "schema.json").write_text(json.dumps({"db.sales": {"net": "number"}}))
    edges = cli("lineage", "--sql", "top.sql", "--dialect", "snowflake", "--schema", "schema.json", "--json").json[
        "edges"
    ]
    assert {(edge["from"]["table"], edge["to"]["table"], edge["to"]["column"], edge["kind"]) for edge in edges} == {
        ("db.sales", "top", "net", "value"),
        ("db.sales", "top", "net", "filter"),
    }


@pytest.mark.parametrize(
    "arguments", [["nowhere"], ["--dialect", "mysql"], ["--sql", "missing.sql"], ["--format", "png"]]
)
def test_bad_usage_exits_2(modelled, cli, arguments):
    assert cli("lineage", *arguments).code == 2


def test_a_wrong_edge_is_an_error_and_the_scan_still_counts(modelled, cli, project):
    configure(project, "sources: {shop: shop.duckdb}\nlineage: {edges: [{from: orders.amout, to: orders.amount}]}")
    ran = cli("scan", "--as-of", "2025-02-10", "--json")
    assert (ran.code, ran.json["error"]["hint"]) == (2, "did you mean amount?")
    assert sorted(each["root_cause"]["kind"] for each in ran.json["incidents"]) == ["data_change", "job_run"]
