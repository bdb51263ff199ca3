"""Only a repair or a person lifts a block: not time, a mark that was taken back, or a slip in the settings."""

import json

import pytest
from warehouse import DAYS, configure, day, execute, on, orders, save, spoil

from headwater import ConfigError

SHOP = "sources: {shop: shop.duckdb}\n"
MODEL = "CREATE OR REPLACE TABLE daily AS SELECT created_at::DATE AS day, avg(amount) AS mean FROM orders GROUP BY 1"


def state(project, table="orders", **asked):
    return project.gate(table, check=False, **asked).state


def raised(days, first=DAYS, last=None):
    rows = orders(days)
    for row in on(rows, *range(first, last or days)):
        row["amount"] *= 2
    return rows


def some_nulls(days, bad):
    rows = orders(days)
    for row in on(rows, bad)[::3]:
        row["amount"] = None
    return rows


@pytest.fixture
def build(project, shop, clock):
    """Loads orders, builds a mart from them, and scans."""

    def build(rows, at, mart=True):
        save(shop, rows)
        execute(shop, MODEL * mart)
        clock.to(at)
        return project.scan()

    (project.folder / "models").mkdir()
    (project.folder / "models" / "daily.sql").write_text(MODEL)
    configure(project, SHOP + "lineage: {sql: [models]}")
    build(orders(), DAYS)
    return build


@pytest.fixture
def blocked(project, build):
    """The mart looks healthy, and was built from bad rows."""
    (incident,) = build(some_nulls(DAYS + 1, DAYS), DAYS + 1).incidents
    assert state(project, "daily") == "open"
    return incident


def test_a_soft_change_that_blocks_does_not_become_normal(project, shop, clock):
    configure(project, SHOP + "tables: {orders: {block_on: soft}}")
    project.scan(save(shop, orders()))
    save(shop, raised(DAYS + 40))
    clock.to(DAYS + 40)
    assert [state(project, period=day(DAYS + n).date()) for n in (-1, 1, 39)] == ["closed", "open", "open"]
    (incident,) = project.incidents()
    project.mark(incident.id, "expected")
    assert state(project) == "closed"


def test_nor_does_a_new_column(project, shop, clock):
    configure(project, SHOP + "tables: {orders: {block_on: soft}}")
    project.scan(save(shop, orders()))
    for days in (DAYS + 1, DAYS + 20):
        save(shop, [row | {"currency": "EUR"} for row in orders(days)])
        clock.to(days)
        assert state(project) == "open"


def test_one_that_became_normal_before_the_first_scan_blocks_nothing(project, shop):
    configure(project, SHOP + "tables: {orders: {block_on: soft}}")
    save(shop, raised(DAYS, first=20))
    assert state(project) == "closed"


def test_a_reader_that_blocks_on_soft_is_not_freed_when_its_input_adopts_the_change(project, shop, clock):
    configure(project, SHOP + "tables: {counted: {block_on: soft}}")
    save(shop, orders())
    execute(shop, "CREATE VIEW counted AS SELECT order_id, created_at FROM orders WHERE amount > 0")
    project.scan()
    save(shop, raised(DAYS + 25, last=DAYS + 20))
    clock.to(DAYS + 25)
    assert (state(project), state(project, "counted")) == ("closed", "open")
    assert [state(project, "counted", period=day(DAYS + n).date()) for n in (15, 22)] == ["open", "closed"]


def test_retention_does_not_forget_bad_rows(project, shop, clock):
    configure(project, SHOP + "retention: 30d")
    project.scan(save(shop, orders()))
    for days in (DAYS + 3, DAYS + 150):
        save(shop, spoil(orders(days), [DAYS], amount=None))
        clock.to(days)
        assert (project.scan().exit_code, state(project)) == (0, "open")


def test_a_loss_outlasts_the_counts_that_showed_it(project, shop, clock, monkeypatch):
    for module in ("measure.updates", "detect.revisions"):
        monkeypatch.setattr(f"headwater.{module}.TABLE_COUNTS_KEPT", 3)
    for scan, rows in enumerate([1000, 50, 51, 52, 53, 54, 55, 1000]):
        save(shop, [{"id": n} for n in range(rows)])
        clock.to(DAYS + scan / 24)
        assert project.scan(shop).exit_code == (rows < 1000)


@pytest.mark.parametrize("marking", ["expected", "false-alarm"])
@pytest.mark.parametrize("repaired_first", [True, False])
def test_taking_a_mark_back_restores_the_block_downstream(project, build, blocked, marking, repaired_first):
    steps = [lambda: project.mark(blocked.id, marking), lambda: build(orders(DAYS + 1), DAYS + 1.1, mart=False)]
    for step in reversed(steps) if repaired_first else steps:
        step()
    assert state(project, "daily") == "closed"
    project.mark(blocked.id, "acknowledged")
    assert (state(project), state(project, "daily")) == ("closed", "open")


@pytest.mark.parametrize(
    ("change", "revives"),
    [
        ("ALTER TABLE orders ADD COLUMN currency VARCHAR DEFAULT 'EUR'", False),
        ("UPDATE orders SET status = 'paid' WHERE order_id % 40 = 7", False),
        (f"UPDATE orders SET amount = NULL WHERE created_at::DATE = '{day(20).date()}'", True),
    ],
)
def test_a_fault_from_before_monitoring_blocks_only_once_it_gets_worse(project, shop, clock, change, revives):
    project.scan(save(shop, some_nulls(DAYS, 20)))
    execute(shop, change)
    clock.to(DAYS + 0.1)
    project.scan(full=True)
    assert (state(project) == "open") is revives


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ("lineage: {sql: [modles]}", "modles: does not exist"),
        ("lineage: {sql: [empty]}", "empty: holds no SQL scripts"),
        ("lineage: {dbt: [manifest.json]}", "is not a dbt manifest"),
        ("lineage: {openlineage: [events.jsonl]}", "does not exist"),
        ("lineage: {sql: [models]}\nexclude: [orders]", "leaves out shop.main.orders, whose incident 1 blocks"),
        ("lineage: {sql: [models]}\ntables: {'ordres*': {block_on: soft}}", "matches no table"),
        ("lineage: {sql: [models]}\nrules_from: [contract.json]", "tables that no source has, such as ordres"),
    ],
)
def test_a_slip_in_the_settings_is_an_error_and_lifts_nothing(project, blocked, clock, settings, said):
    (project.folder / "empty").mkdir()
    (project.folder / "manifest.json").write_text("[]")
    schema = [{"name": "ordres", "properties": [{"name": "amount", "required": True}]}]
    (project.folder / "contract.json").write_text(
        json.dumps({"kind": "DataContract", "apiVersion": "v3.0.0", "schema": schema})
    )
    configure(project, SHOP + settings)
    clock.to(DAYS + 1.1)
    for _ in range(2):
        with pytest.raises(ConfigError, match=said):
            project.gate("daily")
    assert project.tables("daily")[0].health == "blocked" and project.lineage().to_dict()["edges"]


def test_nor_does_a_new_name_for_the_source(project, blocked, clock):
    configure(project, "sources: {store: shop.duckdb}")
    clock.to(DAYS + 5)
    with pytest.raises(ConfigError, match="whose incident 1 blocks"):
        project.scan()
    project.mark(blocked.id, "expected")
    assert [each.name for each in project.scan().tables] == ["store.main.daily", "store.main.orders"]


@pytest.mark.parametrize("model", ["", MODEL.replace("orders", "ordres"), None])
def test_nor_does_a_model_that_is_emptied_misspelt_or_left_out(project, blocked, clock, model):
    if model is None:
        configure(project, SHOP)
    else:
        (project.folder / "models" / "daily.sql").write_text(model)
    clock.to(DAYS + 1.1)
    assert (project.scan().exit_code, state(project, "daily"), state(project, columns="status")) == (
        2,
        "open",
        "closed",
    )


def test_nor_does_a_grain_too_coarse_to_show_the_fault(project, blocked, clock):
    configure(project, SHOP + "lineage: {sql: [models]}\ntables: {orders: {grain: month}}")
    clock.to(DAYS + 1.1)
    assert project.scan().exit_code == 2 and project.tables("daily")[0].health == "blocked"
    project.mark(blocked.id, "expected")
    assert project.scan().exit_code == 0 and project.tables("orders")[0].grain == "month"


def test_a_pattern_for_tables_that_are_yet_to_come_is_no_slip(project, build):
    configure(project, SHOP + "lineage: {sql: [models]}\ntables: {'stg_*': {block_on: soft}}")
    assert build(orders(), DAYS + 0.1).exit_code == 0


def test_a_script_that_can_no_longer_be_read_keeps_its_edges(project, blocked, clock):
    (project.folder / "models" / "daily.sql").write_bytes(MODEL.encode("utf-16"))
    clock.to(DAYS + 1.1)
    assert project.scan().exit_code == 2 and project.tables("daily")[0].health == "blocked"


def test_a_model_that_is_deleted_or_an_unreadable_dump_is_no_error(project, build, clock):
    (project.folder / "models" / "daily.sql").unlink()
    (project.folder / "models" / "dump.sql").write_bytes(b"\0")
    assert build(orders(), DAYS + 0.1).exit_code == 0 and not project.lineage().to_dict()["edges"]
