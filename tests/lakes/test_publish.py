"""Write-audit-publish, and rollback."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from itertools import count
from threading import Event

import pytest
from lake import Iceberg, arrow
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.exceptions import CommitFailedException, ValidationException
from rest_catalog import rest_catalog
from warehouse import configure, orders, spoil, values

from headwater import BlockedError, MovedError, State, UsageError

DAYS = 14
CONFLICTS = CommitFailedException, ValidationException, ValueError  # how pyiceberg tells a writer that it lost


@pytest.fixture
def live(iceberg, clock):
    """Two healthy weeks, and the clock at the end of the next day."""
    iceberg.append(orders(DAYS), DAYS - 0.01)
    clock.to(DAYS + 1)
    return iceberg


def bad_day():
    return spoil(orders([DAYS]), [DAYS], amount=None)


def test_a_good_branch_is_published_once(live, project):
    staged = live.append(orders([DAYS]), DAYS + 0.99, branch="audit")
    result = project.publish("orders", "audit")
    assert (result.published, result.audit.state, live.head) == (True, State.CLOSED, staged)
    assert not project.publish("orders", "audit").published
    assert not project.scan().incidents and project.tables()[0].rows == 15 * 40


@pytest.mark.parametrize("settings", ["{}", "{metadata_only: true}"])
def test_a_bad_branch_never_reaches_main_nor_the_history(iceberg, project, clock, settings):
    iceberg.configure(project, settings)
    main = iceberg.load(DAYS)[DAYS - 1]
    iceberg.append(bad_day(), DAYS + 0.99, branch="audit")
    clock.to(DAYS + 1)
    with pytest.raises(BlockedError, match="amount was null in 100%"):
        project.publish("orders", "audit")
    assert iceberg.head == main and not values(project, "row_count").get(DAYS)
    project.override("orders", "known", "1h")
    assert project.publish("orders", "audit").published


def test_rules_and_deletions_are_audited(live, project, clock):
    live.configure(project, "{rules: [{unique: order_id}]}")
    live.append([*orders([DAYS])[1:], {**orders([DAYS])[0], "order_id": 1}], DAYS + 0.99, branch="twice")
    assert "unique" in project.publish("orders", "twice", check=False).audit.reasons[0]
    clock.to(DAYS + 1.1)
    with pytest.raises(BlockedError, match="deleted"), project.staged("orders") as stage:
        stage.delete("order_id > 100")
    assert len(live.ids()) == DAYS * 40


def test_what_is_wrong_with_main_does_not_hold_back_its_repair(live, project, clock):
    live.append(bad_day(), DAYS + 0.99)
    clock.to(DAYS + 4)
    assert project.gate("orders", check=False).state is State.OPEN
    with project.staged("orders") as stage:
        stage.overwrite(arrow(orders(range(DAYS, DAYS + 4))), overwrite_filter=f"order_id > {DAYS * 40}")
    assert stage.result.published and project.gate("orders").passed


@pytest.mark.parametrize("settings", ["{}", "{rules: [{not_null: amount}]}"])
def test_a_period_that_is_bad_on_main_takes_good_rows_but_no_more_bad_ones(live, project, settings):
    live.configure(project, settings)
    live.append(bad_day()[:20], DAYS + 0.5)
    live.append(bad_day()[20:], DAYS + 0.99, branch="bad")
    live.append(orders([DAYS])[20:], DAYS + 0.99, branch="good")
    assert not project.publish("orders", "bad", check=False).published
    assert project.publish("orders", "good").published
    with project.staged("orders") as stage:  # half a repair
        stage.overwrite(arrow(orders([DAYS])[10:]), overwrite_filter=f"order_id > {DAYS * 40 + 10}")


def test_a_writer_whose_clock_is_ahead_is_still_audited(iceberg, project, clock):
    iceberg.configure(project, "{metadata_only: true}")
    iceberg.load(DAYS)
    iceberg.append(bad_day(), DAYS + 0.901, branch="audit")
    clock.to(DAYS + 0.9)
    assert not project.publish("orders", "audit", check=False).published


@pytest.mark.parametrize("kept", [0, 100])
def test_a_branch_that_deletes_most_rows_is_refused(live, project, kept):
    with pytest.raises(BlockedError, match="deleted"), project.staged("orders") as stage:
        stage.delete(f"order_id > {kept}")


def test_the_context_manager_keeps_only_a_refused_branch(live, project):
    with pytest.raises(ZeroDivisionError), project.staged("orders") as stage:
        stage.append(arrow(orders([DAYS])))
        _ = 1 / 0
    with pytest.raises(BlockedError), project.staged("orders", "bad") as stage:
        stage.append(arrow(bad_day()))
    with project.staged("orders") as stage:
        stage.append(arrow(orders([DAYS])))
        assert len(live.ids()) == DAYS * 40
    assert set(live.table.refs()) == {"main", "bad"} and len(live.ids()) == (DAYS + 1) * 40


def test_a_branch_that_main_has_left_behind_is_refused(live, project):
    live.append(orders([DAYS])[:20], DAYS + 0.5, branch="audit")
    main = live.append(orders([DAYS])[20:], DAYS + 0.9)
    with pytest.raises(MovedError, match="would lose them"):
        project.publish("orders", "audit")
    assert live.head == main


@pytest.mark.parametrize("branch", ["main", "other"])
def test_a_commit_at_the_last_instant_is_never_lost(live, project, monkeypatch, branch):
    """It lands after the catalogue has checked the publication's condition, and before it swaps its pointer."""
    live.append(orders([DAYS])[:39], DAYS + 0.5, branch="audit")
    write = SqlCatalog._write_metadata

    def overtaken(*arguments, **options):
        monkeypatch.setattr(SqlCatalog, "_write_metadata", staticmethod(write))
        live.append(orders([DAYS])[39:], DAYS + 0.9, branch=branch)
        return write(*arguments, **options)

    monkeypatch.setattr(SqlCatalog, "_write_metadata", staticmethod(overtaken))
    with pytest.raises(MovedError) if branch == "main" else nullcontext():
        project.publish("orders", "audit")
    assert len(live.ids()) == DAYS * 40 + (1 if branch == "main" else 39)


def test_a_writer_racing_publish_loses_no_row(live, project, tmp_path):
    live.configure(project, "{shadow: true}")
    stop, rival, template = Event(), Iceberg(tmp_path / "lake"), orders([DAYS])[0]

    def write():
        written = []
        for number in count(10_000):
            with suppress(*CONFLICTS):
                rival.table.append(arrow([{**template, "order_id": number}]))
                written.append(number)
            if stop.wait(0.02 * 2 ** (number % 8)):
                break
        return written

    published, refused = [], 0
    with ThreadPoolExecutor() as pool:
        writer = pool.submit(write)
        try:
            for number in range(20_000, 20_060):
                try:
                    with project.staged("orders") as stage:
                        stage.append(arrow([{**template, "order_id": number}]))
                    published.append(number)
                except (MovedError, *CONFLICTS):
                    refused += 1
                if refused > 2 and len(published) > 1:
                    break
        finally:
            stop.set()
    assert refused and live.ids() == [*range(1, DAYS * 40 + 1), *writer.result(), *published]


def test_a_rest_catalogue(live, project, monkeypatch):
    staged = live.append(orders([DAYS]), DAYS + 0.99, branch="audit")
    with rest_catalog(live.catalog, "s3cret-token") as uri:
        configure(project, f"sources: {{lake: {{url: 'iceberg://prod', catalog: {{uri: '{uri}', token: '${{T}}'}}}}}}")
        monkeypatch.setenv("T", "s3cret-token")
        assert project.publish("lake.shop.orders", "audit").published and live.head == staged
        monkeypatch.setenv("T", "wr0ng-token")
        with pytest.raises(Exception, match="Not authorized") as refusal:
            project.scan()
    assert "wr0ng" not in str(refusal.value)


def test_publish_in_the_terminal(live, cli):
    live.append(bad_day(), DAYS + 0.99, branch="bad")
    live.append(orders([DAYS]), DAYS + 0.99, branch="good")
    assert "did you mean good" in cli("publish", "orders", "--branch", "god").err
    refused = cli("publish", "orders", "--branch", "bad")
    assert refused.code == 1 and "bad was not published" in refused.out and "amount was null" in refused.out
    assert cli("publish", "orders", "--branch", "good", "--json").json["published"]


def test_a_folder_cannot_be_published_to(live, new_project):
    (project := new_project("other")).scan(live.folder)
    with pytest.raises(UsageError, match="not a table of an Iceberg catalogue"):
        project.publish("orders", "audit")


@pytest.mark.parametrize("settings", ["{}", "{metadata_only: true}"])
def test_rollback_shows_its_plan_and_acts_when_confirmed(lake, project, clock, settings):
    lake.configure(project, settings)
    good = lake.load(DAYS)[DAYS - 1]
    clock.to(DAYS)
    assert project.rollback("orders", confirm=True).target is None
    undone = [lake.append(bad_day()[:30], DAYS + 0.5), lake.append(orders([DAYS])[30:], DAYS + 0.6)]
    clock.to(DAYS + 0.9999)
    plan = project.rollback("orders")
    assert (plan.target.id, [each.id for each in plan.undone], plan.done) == (good, undone[::-1], False)
    assert "amount was null" in plan.reasons[0] and len(lake.ids()) == 15 * 40
    assert project.rollback("orders", confirm=True).done and len(lake.ids()) == DAYS * 40
    assert not project.incidents() and project.gate("orders").passed
    assert [each.id for each in project.commits("orders") if each.is_undone] == undone[::-1]


def test_rollback_goes_back_past_the_whole_of_an_overwrite(lake, project, clock):
    good = lake.append(orders(DAYS), DAYS - 0.01)
    clock.to(DAYS)
    project.scan()
    lake.overwrite(orders(DAYS) + bad_day(), DAYS + 0.99)
    clock.to(DAYS + 1)
    assert project.rollback("orders").target.id == good


def test_rollback_goes_back_past_the_whole_of_a_partial_overwrite(live, project, clock):
    good = live.append(orders([DAYS]), DAYS + 0.9)
    project.scan()
    with live.at(DAYS + 1.01):
        live.table.overwrite(arrow(bad_day()[10:]), overwrite_filter=f"order_id > {DAYS * 40 + 10}")
    clock.to(DAYS + 1.02)
    assert project.rollback("orders").target.id == good


def test_rollback_offers_nothing_of_a_table_that_was_dropped(delta, project, clock):
    delta.load(4)
    clock.to(4)
    project.scan()
    shutil.rmtree(delta.folder)
    delta.load([4, 5])
    clock.to(6)
    with pytest.raises(UsageError, match="no commit 2"):
        project.rollback("orders", to=2)
    assert [each.id for each in project.rollback("orders", to=0).undone] == ["1"]


def test_rollback_offers_nothing_that_has_expired(lake, project, clock):
    first = lake.load(1)[0]
    clock.to(1)
    project.scan()
    lake.overwrite(orders(2), 1.99)
    clock.to(2)
    assert project.rollback("orders", to=first).target.id == first
    if isinstance(lake, Iceberg):
        lake.table.maintenance.expire_snapshots().by_id(int(first)).commit()
    else:
        lake.table.vacuum(0, dry_run=False, enforce_retention_duration=False)
    with pytest.raises(UsageError, match="has expired"):
        project.rollback("orders", to=first)


def test_rollback_undoes_nothing_that_it_did_not_show(lake, project, clock):
    first = lake.load(3)[0]
    clock.to(4)
    with pytest.raises(MovedError):
        project.rollback("orders", to=first, confirm=lambda _: bool(lake.load([3])))
    assert len(lake.ids()) == 160


def test_rollback_in_the_terminal(lake, cli):
    first = lake.load(3)[0]
    shown = cli("rollback", "orders", "--to", first)
    assert "would undo 2 commits" in shown.out and "Nothing was changed" in shown.out and len(lake.ids()) == 120
    assert cli("rollback", "orders", "--to", first, "--yes", "--json").json["done"] and len(lake.ids()) == 40


def test_a_bad_backfill_of_an_old_period_is_refused(iceberg, project, clock):
    iceberg.append(orders(28), 27.99)
    clock.to(28)
    late = [{**row, "order_id": row["order_id"] + 5000, "amount": None} for row in orders([20])]
    iceberg.append(late, 28, branch="backfill")
    with pytest.raises(BlockedError, match="amount was null"):
        project.publish("orders", "backfill")


@pytest.mark.parametrize("told", ["argument", "setting"])
def test_a_soft_finding_holds_a_branch_back_unless_told_otherwise(live, project, told):
    live.append([row | {"amount": row["amount"] * 2} for row in orders([DAYS])], DAYS + 0.99, branch="audit")
    refused = project.publish("orders", "audit", check=False)
    assert not refused.published and len(refused.audit.reasons) == 1
    if told == "setting":
        live.configure(project, "{block_on: hard}")
    assert project.publish("orders", "audit", block_on="hard" if told == "argument" else None).published


@pytest.mark.parametrize(
    "settings", ["{}", "{time_column: none, rules: [{not_null: order_id}]}", "{metadata_only: true}"]
)
def test_a_branch_that_loses_rows_is_refused(live, project, settings):
    live.configure(project, settings)
    with pytest.raises(BlockedError, match=r"deleted|lost"), project.staged("orders") as stage:
        stage.delete("order_id > 200 and order_id <= 260")
    assert len(live.ids()) == DAYS * 40


def test_so_is_one_that_hides_a_loss_behind_new_rows_or_has_part_of_a_day(live, project):
    with pytest.raises(BlockedError, match="lost"), project.staged("orders") as stage:
        stage.overwrite(arrow([row for row in orders(DAYS + 1) if row["order_id"] % 40]))
    with pytest.raises(BlockedError, match="row"), project.staged("orders") as stage:
        stage.append(arrow(orders([DAYS])[::10]))
