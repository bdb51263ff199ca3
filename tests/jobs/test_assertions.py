"""What OpenLineage events say of data's quality and of a job's flows, as the breaker hears it."""

import json

import pytest
from warehouse import DAYS, configure, orders, save, utc


def table(name, *assertions, namespace="duckdb", under="inputFacets"):
    facets = {"dataQualityAssertions": {"assertions": assertions}} if assertions else {}
    return {"namespace": namespace, "name": name, under: facets}


def not_null(success, column="amount", **more):
    return {"assertion": "not_null", "column": column, "success": success, **more}


@pytest.fixture(params=["received", "in a file"])
def tell(request, project, shop, clock):
    """Reports a run that completed, an hour after the last."""
    (project.folder / "events").mkdir()
    configure(project, "lineage: {openlineage: [events]}")
    for name in ("orders", "customers", "order_totals", "customer_totals"):
        save(shop, orders(), name)
    project.scan(shop)
    hours = iter(range(1, 24))

    def tell(*inputs, **more):
        hour = next(hours)
        clock.to(DAYS + hour / 24)
        event = {"eventType": "COMPLETE", "eventTime": utc(DAYS + hour / 24).isoformat(), "inputs": inputs}
        event |= {"job": {"namespace": "etl", "name": "checks"}, "run": {"runId": f"run {hour}"}} | more
        if request.param == "received":
            project.receive(event)
        else:
            (project.folder / f"events/{hour}.json").write_text(json.dumps(event))

    return tell


def state(project, name="orders"):
    return project.gate(name, check=False).state


def test_a_failed_assertion_blocks_its_table_until_it_passes(project, tell):
    tell(table("main.orders", not_null(False, actual="hunter2"), not_null(True, "id")))
    assert (state(project), state(project, "customers")) == ("open", "closed")
    (incident,) = project.incidents()
    assert "assertion not_null(amount) of duckdb/main.orders" in incident.summary
    assert not any(b"hunter2" in each.read_bytes() for each in (project.folder / ".headwater").glob("state.db*"))
    tell(table("main.orders", not_null(True, "id"), not_null(False, status="skip")))
    tell(table("main.orders", not_null(True), namespace="staging"))
    assert state(project) == "open"
    tell(table("main.orders", not_null(True)))
    assert (state(project), list(project.incidents())) == ("closed", [])


@pytest.mark.parametrize(
    ("assertions", "verdict"),
    [
        ([not_null(False, severity="WARN")], "warning"),
        ([not_null(False, severity="error"), not_null(False, severity="warn"), not_null(True)], "open"),
        ([not_null(False, status="error")], "open"),
        ([not_null(False, status="skip")], "closed"),
    ],
)
def test_its_severity_and_status_decide(project, tell, assertions, verdict):
    tell(outputs=[table("main.orders", *assertions, under="facets")])
    assert state(project) == verdict


def test_the_job_that_repairs_the_table_is_not_held_back(project, tell):
    tell(table("main.orders", not_null(False)))
    assert project.gate(job="load", inputs=["customers"], outputs=["orders"], check=False).state == "closed"
    assert project.gate(job="report", inputs=["orders"], check=False).state == "open"


def test_an_assertion_that_was_removed_is_released_by_a_mark(project, tell):
    tell(table("main.orders", not_null(False)))
    assert state(project) == "open"
    project.mark(project.incidents()[0].id, "expected")
    assert state(project) == "closed"


def test_an_input_blocks_only_the_outputs_that_it_feeds(project, tell):
    entries = [
        table(f"main.{name}_totals") | {"type": "DATASET", "inputs": [table(f"main.{name}s") | {"type": "DATASET"}]}
        for name in ("order", "customer")
    ]
    tell(job={"namespace": "etl", "name": "totals", "facets": {"lineage": {"entries": entries}}})
    tell(table("main.orders", not_null(False)))
    assert (state(project, "order_totals"), state(project, "customer_totals")) == ("open", "closed")
