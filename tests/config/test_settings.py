import re
import unicodedata
from datetime import time, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from warehouse import configure, execute, orders, save

from headwater import ConfigError, UsageError
from headwater.config.load import load
from headwater.config.settings import Settings, TableSettings
from headwater.model.names import matches

VALID = "sources:\n  shop: shop.duckdb\ntables:\n  orders:\n    grain: week\n    where: city <> 'Zürich'\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("source:\n  a: b", "line 1: unknown key source\nhint: did you mean sources?"),
        ("tables:\n  orders:\n    time_colum: x", "line 3: unknown key time_colum\nhint: did you mean time_column?"),
        ("tables:\n  orders:\n    grain: daily", "line 3: tables.orders.grain is not valid"),
        ("tables:\n  orders:\n    columns:\n      amount: privat", "line 4"),
        ("tables:\n  orders:\n    columns:\n      amount: privat", "did you mean private?"),
        ("tables:\n  orders:\n    columns:\n      amount:", "line 4"),
        ("tables:\n  orders:\n    ready_by: soon", "line 3"),
        ("tables:\n  orders:\n    ready_by: 6.30", "a time of day, such as 06:30"),
        ("tables:\n  orders:\n    shadow: maybe", "line 3: tables.orders.shadow is not valid\nhint: it should be true"),
        ("tables:\n  orders:\n    max_segments: 2.5", "it should be a whole number"),
        ("tables:\n  order: {grain: day}", "did you mean orders?"),
        ("include: [ordres]", "did you mean orders?"),
        ("exclude: ['*']", "every table is left out"),
        ("timezone: Europe/Berln", "did you mean Europe/Berlin?"),
        ("timezone: Europe", "unknown time zone"),
        ("timezone: [UTC]", "takes one value"),
        ("timezone: UTC\ntimezone: UTC", "line 2: timezone is given twice"),
        ("tables: [orders]", "must be a mapping"),
        ("tables:\n\torders: {}", "line 2: not valid YAML"),
        ("tables:\n\torders: {}", "indent with spaces"),
        ("timezone:\u00a0UTC", "non-breaking space"),
        ("include: *_old", "not valid YAML"),
        ("sources:\n  shop:", "line 2"),
        ("sources:\n  a.b: shop.duckdb", "dot"),
        ("sources: {a: '${HEADWATER_TEST_UNSET}'}", "HEADWATER_TEST_UNSET"),
        ("sources: {a: {path: a.csv, encoding: klingon}}", "unknown encoding"),
        ("sources: {a: {path: a.csv, encoding: hex}}", "unknown encoding"),
        ("tables: &t {a: {<<: *t}}", "line 1"),
        ("tables:\n  [a, b]: {grain: day}", "line 2: a key must be one name"),
        ('tables:\n  "\\ud800": {grain: day}', "line 2: a \\u escape is half a character"),
    ],
)
def test_a_mistake_is_named(project, shop, text, cause):
    configure(project, text)
    with pytest.raises(ConfigError, match=re.escape(cause)):
        project.scan(save(shop, orders(1)))


@pytest.mark.parametrize(
    "saved",
    [
        VALID.replace("\n", "\r\n").encode(),
        VALID.encode("utf-8-sig"),
        VALID.encode("utf-16"),
        unicodedata.normalize("NFD", VALID).encode(),
        f"---\n{VALID.replace('week', 'Week  # shouted')}".encode(),
    ],
    ids=["crlf", "bom", "utf-16", "nfd", "comments"],
)
def test_the_file_as_people_save_it(project, shop, saved):
    save(shop, [row | {"city": "Zürich" if n % 2 else "Oslo"} for n, row in enumerate(orders(1))])
    (project.folder / "headwater.yml").write_bytes(saved)
    (table,) = project.scan().tables
    assert (table.grain, table.rows) == ("week", 20)


def test_names_beat_patterns_and_yaml_words_stay_text(project, shop, monkeypatch):
    monkeypatch.setenv("HEADWATER_TEST_FILE", shop.name)
    save(save(shop, orders(2), "no"), orders(2), "2024")
    tables = "{no: {grain: month, ready_by: 3:00}, '*': {grain: week, timezone: Asia/Tokyo}}"
    configure(project, f"sources: {{s: 'duckdb:///${{HEADWATER_TEST_FILE}}'}}\ntables: {tables}")
    found = {table.name: (table.grain, table.timezone) for table in project.scan().tables}
    assert found == {"s.main.2024": ("week", "Asia/Tokyo"), "s.main.no": ("month", "Asia/Tokyo")}


def test_the_first_of_several_merged_mappings_counts_most(tmp_path):
    (path := tmp_path / "headwater.yml").write_text(
        "tables: {a: &a {grain: day}, b: &b {grain: week, time_column: at}, c: {<<: [*a, *b]}}"
    )
    merged = load(path).table("shop.main.c")
    assert (merged.grain, merged.time_column) == ("day", "at")


def test_values_are_read_in_the_forms_that_people_write(tmp_path):
    (path := tmp_path / "headwater.yml").write_text(
        "tables: {t: {shadow: Yes, combinations: off, max_segments: 5.0, cost_per_hour: .5, ready_by: 6:30}}"
    )
    its = load(path).table("t")
    assert (its.shadow, its.combinations, its.max_segments, its.cost_per_hour) == (True, False, 5, 0.5)
    assert its.ready_by == time(6, 30)


def test_a_users_own_name_is_not_taken_for_a_key(tmp_path):
    (path := tmp_path / "headwater.yml").write_text(
        "sources: {s: {url: 'iceberg://c', catalog: {role: ADMIN, timeout: '30'}}}\n"
        "tables: {metrics: {grain: Day, max_silence: 6h}}"
    )
    settings = load(path)
    assert settings.sources["s"].catalog == {"role": "ADMIN", "timeout": "30"}
    assert (settings.table("metrics").grain, settings.table("metrics").max_silence) == ("day", timedelta(hours=6))


def test_stored_hashes_are_those_of_the_first_release(tmp_path):
    (path := tmp_path / "headwater.yml").write_text(
        "tables: {t: {grain: day, decimal: comma, columns: {a: key, b: private}, rules: {column: a, min: 1}}}"
    )
    its = load(path).table("t")
    assert (its.fingerprint, its.rules[0].key) == ("2e8c635c653acc90", "rule 73ed88506e19")


@given(st.lists(st.text("aAß.*?[]", max_size=4), unique=True), st.text("aAs.[*", max_size=6))
def test_the_entries_for_a_table_are_all_that_match_it(patterns, table):
    found = Settings(tables=dict.fromkeys(patterns, TableSettings())).entries_for(table)
    assert sorted(found) == sorted(pattern for pattern in patterns if matches(table, pattern))


def test_two_escapes_may_spell_one_character(tmp_path):
    (path := tmp_path / "headwater.yml").write_text('include: ["\\ud83d\\ude00"]')
    assert load(path).include == ("😀",)


def test_a_named_column_can_be_taken_out_of_an_ignored_pattern(project, shop):
    configure(project, "tables: {orders: {columns: {'*_id': ignore, order_id: {ignore: false}}}}")
    (table,) = project.scan(save(shop, orders(1))).tables
    assert [column.name for column in table.columns if column.name.endswith("_id")] == ["order_id"]


def test_a_role_for_one_table_does_not_undo_privacy_for_all(project, shop):
    configure(project, "tables: {'*': {columns: {status: private}}, orders: {columns: {status: category}}}")
    (table,) = project.scan(save(shop, orders(1))).tables
    assert [column.name for column in table.columns if column.private] == ["status"]


def test_a_url_that_is_not_supported_never_shows_its_password(project):
    with pytest.raises(UsageError, match="not supported") as raised:
        project.scan("oracle://scott:tiger@example.invalid/db")
    assert "tiger" not in str(raised.value)


def test_the_other_spelling_of_the_file_is_not_silently_ignored(project):
    (project.folder / "headwater.yaml").write_text("")
    with pytest.raises(UsageError, match="rename"):
        project.tables()


def test_init_writes_what_a_scan_would_choose(new_project, tmp_path):
    awkward = [{"when: #1": r["created_at"], "id": r["order_id"], "e-mail, [x]": "a@example.org"} for r in orders(9)]
    path = save(save(tmp_path / "my shop.duckdb", orders(9)), awkward, "null")
    execute(path, "CREATE SCHEMA s; CREATE TABLE s.orders (n INT); CREATE VIEW bad AS SELECT error('no') AS n")
    plain, spelt_out = new_project("plain"), new_project("spelt out")
    text = plain.init(path).read_text("utf-8")
    uncommented = re.sub(r"(?m)^# (?=include:|exclude:|timezone:|tables:|  )", "", text)
    configure(spelt_out, uncommented)
    assert "\ntables:\n" in uncommented
    chosen, written = (
        {t.name: (t.time_column, t.grain, t.columns) for t in p.scan().tables} for p in (plain, spelt_out)
    )
    assert written == chosen
    with pytest.raises(UsageError, match="already exists"):
        plain.init(path)


@pytest.mark.parametrize(
    "text", ["sources: {dw: {url: *S3cr3t}}", "sources: {dw: postgresql://me:pa,S3cr3t@127.0.0.1/x}"]
)
def test_an_error_in_the_file_quotes_no_piece_of_a_password(tmp_path, text):
    (tmp_path / "headwater.yml").write_text(text)
    with pytest.raises(ConfigError) as raised:
        load(tmp_path / "headwater.yml")
    assert "S3cr3t" not in str(raised.value)
