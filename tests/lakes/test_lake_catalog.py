"""An Iceberg REST catalogue that refuses, fails or says nothing."""

import time

import pytest
from lake import arrow
from rest_catalog import SILENCE, rest_catalog
from warehouse import DAYS, configure, orders

from headwater import Health, SourceError

TABLES = "people.staff", "shop.orders", "shop.refunds"


@pytest.fixture
def faults(iceberg, project, clock):
    iceberg.catalog.create_namespace("people")
    with iceberg.at(DAYS - 0.01):
        for name in TABLES:
            iceberg.catalog.create_table(name, arrow(orders(1)).schema).append(arrow(orders()))
    with rest_catalog(iceberg.catalog, "t", faults := {}) as uri:
        configure(
            project, f"sources: {{lake: {{url: 'iceberg://x', timeout: 2s, catalog: {{uri: '{uri}', token: t}}}}}}"
        )
        yield faults


def unmeasured(project):
    return {each.name.removeprefix("lake."): each.error for each in project.tables() if each.error}


@pytest.mark.parametrize(
    ("request_line", "fault", "table", "said"),
    [
        ("GET /v1/namespaces/shop/tables/orders", 403, "shop.orders", "Forbidden"),
        ("GET /v1/namespaces/shop/tables/orders", 503, "shop.orders", "Service Unavailable"),
        ("GET /v1/namespaces/shop/tables/orders", SILENCE, "shop.orders", "did not answer"),
        ("GET /v1/namespaces/people/tables", 403, "people.staff", "Forbidden"),
        ("GET /v1/namespaces/people/tables", 503, "people.staff", "Service Unavailable"),
    ],
)
def test_one_refusal_leaves_one_table_unmeasured(faults, project, clock, request_line, fault, table, said):
    assert project.scan().exit_code == 0
    faults[request_line] = fault
    clock.to(DAYS + 0.01)
    assert project.scan().exit_code == 3
    assert list(unmeasured(project)) == [table] and said in unmeasured(project)[table]
    assert project.tables(table)[0].health is Health.UNKNOWN
    faults.clear()
    clock.to(DAYS + 0.02)
    assert (project.scan().exit_code, unmeasured(project), list(project.incidents(all=True))) == (0, {}, [])


@pytest.mark.parametrize(("status", "exit_code"), [(403, 0), (503, 3)])
def test_a_namespace_that_was_never_listed(faults, project, status, exit_code):
    faults["GET /v1/namespaces/people/tables"] = faults["GET /v1/namespaces?parent=people"] = status
    result = project.scan()
    assert ([each.rows for each in result.tables], result.exit_code) == ([len(orders())] * 2, exit_code)
    assert all("people" in each.message for each in result.errors)


def test_a_table_that_is_dropped_has_vanished_whatever_else_is_denied(faults, iceberg, project, clock):
    project.scan()
    iceberg.catalog.drop_table("shop.refunds")
    faults["GET /v1/namespaces/people/tables"] = 403
    clock.to(DAYS + 0.01)
    assert [list(each.tables) for each in project.scan().incidents] == [["lake.shop.refunds"]]


@pytest.mark.parametrize("request_line", ["GET /v1/config", "GET /v1/namespaces"])
def test_a_silent_catalogue_is_given_up_at_the_timeout(faults, project, request_line):
    faults[request_line], began = SILENCE, time.monotonic()
    with pytest.raises(SourceError, match="did not answer"):
        project.scan()
    assert time.monotonic() - began < 15


def test_a_catalogue_that_falls_silent_is_not_waited_for_at_every_table(faults, project):
    faults["GET /v1/namespaces/shop/tables/"] = faults["GET /v1/namespaces/people/tables/"] = SILENCE
    assert project.scan().exit_code == 3
    assert ["did not answer" in each for each in unmeasured(project).values()] == [True, True, False]


def test_a_commit_that_is_not_answered_may_have_landed(faults, iceberg, project, clock):
    project.scan()
    iceberg.append(orders([DAYS]), DAYS + 0.99, branch="audit")
    clock.to(DAYS + 1)
    faults["POST "] = SILENCE
    with pytest.raises(SourceError, match="did not say whether"):
        project.publish("shop.orders", "audit")
