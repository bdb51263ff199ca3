import asyncio
import os
import random
import signal
import subprocess
import sys
from contextlib import suppress
from datetime import timedelta

import numpy as np
import pytest
from warehouse import DAYS, anomalies, configure, orders, save, spoil, utc, values


def nightly(project, clock, day, hour=2.0, minutes=10.0, rows=1000, error=None, **said):
    clock.to(day + hour / 24)
    with suppress(Exception), project.job("load", outputs="orders", gate=False) as run:
        clock.now += timedelta(minutes=minutes)
        vars(run).update(said, rows=rows)
        if error:
            raise error


@pytest.fixture
def ran(project, clock):
    draw = random.Random(1)
    for day in range(DAYS):
        nightly(project, clock, day, 2 + draw.random() / 20, draw.gauss(10, 0.5), draw.randrange(950, 1050))
    assert list(project.incidents(all=True)) == []
    return project


def found(project):
    return {(each.metric, str(each.severity)) for each in anomalies(project.incidents())}


@pytest.mark.parametrize(
    ("odd", "metric"),
    [
        ({"minutes": 90}, "run_seconds"),
        ({"hour": 7}, "start_minute"),
        ({"rows": 0}, "wrote_nothing"),
        ({"retries": 4}, "retries"),
    ],
)
def test_an_odd_run_is_soft(ran, clock, odd, metric):
    nightly(ran, clock, DAYS, **odd)
    assert (metric, "soft") in found(ran)
    assert {severity for _, severity in found(ran)} == {"soft"}


def test_a_job_that_did_not_run_is_found_by_a_scan(ran, clock, shop):
    save(shop, orders(DAYS + 3))
    clock.to(DAYS + 3)
    (incident,) = ran.scan(shop).incidents
    assert "load" in incident.summary
    assert "did not run" in incident.summary


def test_a_failure_is_hard_until_a_retry_succeeds(project, clock):
    nightly(project, clock, 0, error=PermissionError("password hunter2"))
    (incident,) = project.incidents()
    assert (incident.severity, "denied access" in incident.summary) == ("hard", True)
    assert not any(b"hunter2" in file.read_bytes() for file in (project.folder / ".headwater").iterdir())
    nightly(project, clock, 0, hour=3)
    assert list(project.incidents()) == []
    assert [run.failure is None for run in project.jobs()[0].runs] == [False, True]


@pytest.mark.parametrize(("limit", "run"), [("max_retries: 3", {"retries": 4}), ("max_duration: 1h", {"minutes": 61})])
def test_limits(project, clock, limit, run):
    configure(project, f"jobs: {{load: {{{limit}}}}}")
    nightly(project, clock, 0)
    assert not found(project)
    nightly(project, clock, 1, **run)
    assert found(project) == {("run_over_limit", "hard")}


def test_a_decorated_function_is_recorded_each_time_and_still_raises(project):
    @project.job("divide")
    def divide(by):
        return 1 / by

    assert divide(2) == 0.5
    with pytest.raises(ZeroDivisionError):
        divide(0)
    assert sorted(str(run.failure) for run in project.jobs()[0].runs) == ["None", "failed"]


def test_a_failed_run_is_the_cause_of_the_gap_that_it_leaves(project, clock, shop):
    project.scan(save(shop, orders()))
    for day in (DAYS, DAYS + 1):
        nightly(project, clock, day, error=OSError())
    clock.to(DAYS + 2.5)
    (incident,) = project.scan().incidents
    assert (incident.root_cause.kind, incident.root_cause.job) == ("job_run", "load")
    assert "shop.main.orders" in incident.tables


def test_a_new_engine_version_is_a_candidate_cause(project, clock, shop):
    project.scan(save(shop, orders()))
    nightly(project, clock, DAYS, engine="spark 3.5")
    nightly(project, clock, DAYS + 1, engine="spark 4.0")
    save(shop, spoil(orders(DAYS + 2), [DAYS + 1], amount=None))
    clock.to(DAYS + 2)
    (incident,) = project.scan().incidents
    (cause,) = (each for each in incident.causes if each.kind == "engine_change")
    assert "from spark 3.5 to spark 4.0" in cause.evidence[0]


def headwater(project, *arguments):
    command = [sys.executable, "-m", "headwater", "--project", project.folder, *arguments]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_run_passes_on_streams_arguments_and_the_exit_code(project):
    script = "import sys; print(input(), *sys.argv[1:]); print('err', file=sys.stderr); sys.exit(7)"
    process = headwater(project, "run", "echo", "--", sys.executable, "-c", script, "--json", "$HOME")
    assert (*process.communicate("in\n"), process.returncode) == ("in --json $HOME\n", "err\n", 7)


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_run_passes_on_signals(project):
    script = "import time; print(flush=True); time.sleep(60)"
    process = headwater(project, "run", "nap", "--", sys.executable, "-c", script)
    process.stdout.readline()
    process.send_signal(signal.SIGTERM)
    process.communicate()
    assert process.returncode == 128 + signal.SIGTERM
    assert project.jobs()[0].runs[0].failure


def test_a_blocked_command_is_not_started(project, shop, cli):
    save(shop, orders())
    configure(project, "sources: {shop: shop.duckdb}\ntables: {orders: {rules: [{column: amount, max: 1}]}}")
    ran = cli("run", "report", "--input", "orders", "--", sys.executable, "-c", "open('ran', 'w')")
    assert (ran.code, ran.out, "headwater override" in ran.err) == (75, "", True)
    assert not (project.folder / "ran").exists()
    assert cli("run", "other", "--", "no-such-program").code == 127


def test_an_unreachable_source_is_an_incident_until_it_answers(project, shop, clock):
    project.scan(save(shop, orders()))
    shop.write_bytes(b"not a database")
    clock.to(DAYS + 0.1)
    with suppress(Exception):
        project.scan()
    assert [each.start for each in project.incidents() if "scan of shop" in each.summary] == [utc(DAYS + 0.1)]
    shop.unlink()
    save(shop, orders())
    clock.to(DAYS + 0.2)
    project.scan()
    assert list(project.incidents()) == []


def test_a_command_that_cannot_be_run_is_named_without_its_password(cli):
    ran = cli("run", "load", "--", "psql postgresql://me:hunter2@127.0.0.1/shop")
    assert ran.code == 127 and "cannot be run" in ran.err and "hunter2" not in ran.err


def test_counts_may_come_from_numpy(project):
    with project.job("load") as run:
        run.rows, run.retries = np.int64(3), np.int64(1)
    assert [values(project, metric, table="load (job)") for metric in ("rows_written", "retries")] == [
        {DAYS: 3},
        {DAYS: 1},
    ]


def test_an_async_job_is_recorded_when_it_has_run(project):
    @project.job("load")
    async def load():
        raise ValueError

    with pytest.raises(ValueError):
        asyncio.run(load())
    assert found(project) == {("run_failed", "hard")}


def test_a_failed_job_is_listed_before_any_scan(cli):
    assert cli("run", "etl/load.orders", "--", sys.executable, "-c", "raise SystemExit(1)").code == 1
    assert "etl/load.orders (job): it failed" in cli("incidents").out
