"""The rows of a large table in a server that are older than `retention`, which a scan seldom reads."""

import pytest
from engines.conftest import postgres, postgres_port, watch  # noqa: F401

from headwater.plan import schedule

FILL = """CREATE TABLE events AS SELECT n AS id, TIMESTAMP '2025-01-06' + n * INTERVAL '1 hour' AS created_at,
    5 AS amount FROM generate_series(0, 150 * 24 - 1) AS n"""


@pytest.fixture
def events(postgres, watch, clock, monkeypatch):  # noqa: F811
    monkeypatch.setattr(schedule, "SMALL_IN_A_SERVER", 1000)
    postgres.execute(FILL)
    clock.to(150)
    watch(postgres, "retention: 30d\ntables: {events: {rules: [{not_null: amount}]}}").scan()
    clock.to(150.1)
    return postgres


def test_a_rolling_window_has_the_right_total(project, events):
    events.execute("DELETE FROM events WHERE id < 48; SELECT pg_stat_reset()")
    assert project.scan().tables[0].rows == 148 * 24


def test_rules_reach_them_at_once(project, events):
    events.execute("UPDATE events SET amount = NULL WHERE id = 100")
    assert [project.gate("events", check=False).state for _ in range(2)] == ["open", "open"]
