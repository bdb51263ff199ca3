import signal
import subprocess
import sys

import pytest
from engines.servers import as_table, eventually
from warehouse import DAYS, configure, day, orders, save, spoil

from headwater import StoreError, UsageError

SCAN = [sys.executable, "-m", "headwater", "scan"]


def everything(project):
    incidents = [project.explain(each.id).to_dict() for each in project.incidents(all=True)]
    results = (
        project.tables(),
        project.metrics("orders"),
        project.breakers(),
        project.alerts(),
        project.jobs(),
        project.report(),
    )
    return incidents, [each.to_dict() for each in results]


def test_it_is_set_up_and_migrated_only_on_command(postgres, project):
    configure(project, f"store: {postgres.url}")
    with pytest.raises(StoreError, match="headwater migrate"):
        project.tables()
    project.migrate()
    assert not project.tables() and not (project.folder / ".headwater").exists()
    postgres.execute("UPDATE headwater.alembic_version SET version_num = '9999'")
    for command in (project.tables, project.migrate):
        with pytest.raises(StoreError, match="newer"):
            command()


def test_the_migrations_run_on_postgres(postgres):
    from sqlalchemy import create_engine, inspect

    from headwater.store.database import upgrade
    from headwater.store.schema import metadata

    engine = create_engine(postgres.url.replace("://", "+psycopg://"))
    with engine.begin() as connection:
        upgrade(connection)
        assert set(inspect(connection).get_table_names()) == {*metadata.tables, "alembic_version"}
    engine.dispose()


def test_state_is_copied_across_and_back_and_work_goes_on(postgres, project, new_project, shop, clock):
    rows = spoil(spoil(orders(DAYS + 1), [20], status="nul\0"), [DAYS - 1, DAYS], amount=None)
    project.scan(save(shop, [row for row in rows if row["created_at"] < day(DAYS)]))
    project.comment(2, "looking")
    before = everything(project)
    configure(project, f"store: {postgres.url}")
    project.copy_state()
    assert everything(project) == before
    with pytest.raises(UsageError, match="already holds"):
        project.copy_state()

    clock.to(DAYS + 1)
    assert [each.id for each in project.scan(save(shop, spoil(rows, [DAYS], customer_id=0))).incidents] == [2, 3]
    project.mark(2, "expected")
    with project.job("report", inputs="orders.amount"):
        pass
    other = new_project("other")
    configure(other, f"store: {postgres.url}")
    other.copy_state(to_local=True)
    configure(other, "")
    assert everything(other) == everything(project)


def test_scanners_share_the_work_and_take_over_from_one_that_is_killed(postgres, project):
    for n in range(16):
        postgres.load(f"t{n:02}", as_table(spoil(orders(seed=n), [15 + n], amount=None)))
    configure(project, f"store: {postgres.url}\nsources: {{dw: '{postgres.url}'}}")
    project.migrate()
    held = "SELECT holder FROM headwater.headwater_leases WHERE name LIKE 'dw.%'"
    with subprocess.Popen(SCAN, cwd=project.folder) as victim:
        holder = eventually(lambda: postgres.execute(held))[0][0]
        victim.send_signal(signal.SIGKILL)
    postgres.execute("UPDATE headwater.headwater_leases SET until = extract(epoch FROM now()) + 3")
    others = [subprocess.Popen(SCAN, cwd=project.folder, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [each.wait(200) for each in others] == [0, 0]
    assert postgres.execute("SELECT count(*), max(scans) FROM headwater.tables WHERE name LIKE 'dw.%'") == [(16, 1)]
    assert all(scan.queries for scan in project.scans()) and holder not in str(postgres.execute(held))
    nulls = [each.id for each in project.incidents(all=True) if "amount was null" in each.summary]
    assert len(nulls) == 16 and all(len(project.alerts(each)) == 1 for each in nulls)


def test_retention_bounds_it(postgres, project, shop, clock):
    configure(project, f"store: {postgres.url}\nretention: 30d")
    project.migrate()
    rows, sizes = spoil(orders(200, per_day=20), [100, 190], amount=None), []
    for days in (110, 150, 200):
        clock.to(days)
        project.scan(save(shop, [row for row in rows if row["created_at"] < day(days)]))
        sizes.append(postgres.execute("SELECT count(*) FROM headwater.buckets WHERE table_id = 1")[0][0])
        assert [each.start.replace(tzinfo=None) for each in project.incidents(all=True, table="orders")] == {
            110: [day(100)],
            150: [],
            200: [day(190)],
        }[days]
    assert all(61 <= size <= 91 for size in sizes) and project.tables()[0].rows == len(rows)
    assert postgres.execute("SELECT count(*) FROM headwater.activity WHERE incident = 1") == [(0,)]
