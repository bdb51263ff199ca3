import json
import random
import sqlite3
import uuid
from contextlib import closing
from datetime import timedelta
from itertools import combinations

import pyarrow as pa
import pytest
from warehouse import configure, execute, orders, save, shared_data

from headwater import UsageError
from headwater.profile import sample


def found(table):
    return {(frozenset(d.determinant), d.column) for d in table.dependencies}, set(map(frozenset, table.keys))


def by_brute_force(rows):
    names = list(rows[0])
    sets = [frozenset(some) for size in range(len(names) + 1) for some in combinations(names, size)]
    groups = {some: len({tuple(row[name] for name in sorted(some)) for row in rows}) for some in sets}
    holding = {(s, to) for s in sets for to in set(names) - s if groups[s] == groups[s | {to}]}
    keys = {some for some in sets if groups[some] == len(rows)}
    return (
        {(s, to) for s, to in holding if not any((s - {name}, to) in holding for name in s)},
        {key for key in keys if not any(key - {name} in keys for name in key)},
    )


@pytest.mark.parametrize("seed", range(8))
def test_the_exhaustive_search_agrees_with_brute_force_however_small_the_sample(project, monkeypatch, seed):
    draw = random.Random(seed)
    if seed % 2:  # then the engine has to refute most of what the sample allows
        monkeypatch.setattr(sample, "_WHOLE_ROWS", 0)
        monkeypatch.setattr(sample, "_ROWS", 8)
        monkeypatch.setattr("headwater.profile.dependencies._SLICE_ROWS", 8)
    sizes = [draw.choice([1, 2, 3, 6, 30]) for _ in range(4)]
    rows = [{f"c{n}": draw.randrange(size) or None for n, size in enumerate(sizes)} for _ in range(40)]
    rows = [{**row, "sum": f"s{(row['c0'] or 0) + (row['c1'] or 0)}", "n": n // 2} for n, row in enumerate(rows)]
    assert found(project.profile(pa.Table.from_pylist(rows), exhaustive=True).tables[0]) == by_brute_force(rows)


def test_the_published_dependencies_of_ten_tables(project):
    for path in sorted(shared_data("metanome").glob("*.csv")):
        truth = json.loads((path.parent / "truth" / f"{path.stem}.json").read_text())
        expected = {(frozenset(by), to) for by, to in truth["fds"]}, set(map(frozenset, truth["uccs"]))
        assert found(project.profile(path, exhaustive=True).tables[0]) == expected, path.name


def test_chinooks_foreign_keys_with_no_constraint_to_go_by(project):
    folder = shared_data("chinook")
    with closing(sqlite3.connect(project.folder / "bare.db")) as bare:
        bare.execute("ATTACH ? AS given", [f"{folder / 'chinook.sqlite'}"])
        for (name,) in bare.execute("SELECT name FROM given.sqlite_master WHERE type = 'table'").fetchall():
            bare.execute(f"CREATE TABLE main.{name} AS SELECT * FROM given.{name}")
    declared = {tuple(each.values()) for each in json.loads((folder / "declared_keys.json").read_text())["foreign"]}
    best = project.profile("bare.db").inclusions[:15]
    assert len(declared & {(i.table[10:], i.column, i.parent_table[10:], i.parent_column) for i in best}) >= 10


def test_the_orphans_in_nycflights(project):
    inclusions = project.profile(shared_data("nycflights13"), "flights").inclusions
    assert {i.column: i.orphans for i in inclusions} == {"carrier": 0, "origin": 0, "dest": 7602, "tailnum": 50094}


def test_references_across_sources(project, shop):
    save(shop, orders())
    save(project.folder / "customers.csv", [{"id": n} for n in range(2, 500)])
    configure(project, "sources: {shop: shop.duckdb, crm: customers.csv}")
    best = project.profile("orders").inclusions[0]
    lacking = sum(row["customer_id"] == 1 for row in orders())
    assert (best.column, best.parent_table, best.orphans) == ("customer_id", "crm.main.customers", lacking)


def test_true_types_domains_and_privacy(project, cli):
    draw = random.Random(0)
    rows = [
        {
            "a": f"person{n}@example.com",
            "b": f"https://example.com/{n}",
            "c": f"+44 20 7946 {n:04}",
            "d": str(uuid.UUID(int=draw.getrandbits(128))),
            "e": f"10.0.{n % 200}.7" if n % 2 else f"2001:db8::{n:x}",
            "f": draw.choice(["DE", "FR", "JP", "BR", "NG"]),
            "g": draw.choice(["EUR", "USD"]),
            "zip": f"0{1000 + n % 50}",
            "salary": 777_000 + n,
            "size": "oops" if n == 5 else f"{n}.5",
            "day": f"{n % 28 + 1}/02/2025",
            "sku": f"AB-{n:03}",
        }
        for n in range(300)
    ]
    path = save(project.folder / "people.csv", rows)
    columns = {each["name"]: each for each in cli("profile", path, "--json").json["columns"]}
    domains = [each["domain"] for each in columns.values()]
    assert domains[:8] == ["email", "URL", "phone", "UUID", "IP address", "country", "currency", "postcode"]
    assert [columns["size"][name] for name in ("true_type", "unreadable", "min", "max")] == ["number", 1, 0.5, 299.5]
    assert sum(share for _, _, share in columns["size"]["histogram"]) == pytest.approx(1)
    assert (columns["day"]["true_type"], columns["day"]["distinct"]) == ("date", 28)
    assert columns["sku"]["patterns"] == [["AA-999", 1]]
    shown = "".join(cli("profile", path, *options).out for options in ([], ["--json"], ["--suggest"]))
    assert not any(secret in shown for secret in ("person1", "7946", "777,", "7770", "db8"))
    assert not (project.folder / ".headwater").exists()


def test_what_holds_across_columns(project):
    draw, rows = random.Random(1), orders()
    for row in rows:
        is_open, zip_ = row["status"] == "open", draw.randrange(30)
        row["shipped_at"] = None if is_open else row["created_at"] + timedelta(hours=draw.randrange(1, 90))
        row |= {"tax": row["amount"] / 5 + draw.random(), "zip": f"Z{zip_}", "city": f"town {zip_ // 3}"}
        row["weight"] = draw.gauss(draw.choice([10, 10, 60]), 2)
    rows[7]["city"], rows[9]["weight"] = "elsewhere", 4000
    (table,) = project.profile(pa.Table.from_pylist(rows)).tables
    assert ("order_id",) in table.keys
    assert (("zip",), "city", 1) in [(d.determinant, d.column, d.violations) for d in table.approximate_dependencies]
    assert {c.columns: c.measure for c in table.correlations} == {
        ("amount", "tax"): "Pearson",
        ("zip", "city"): "Cramér's V",
    }
    assert ((("status", "open"),), ("shipped_at", None), 1) in [
        (a.when, a.then, a.confidence) for a in table.associations
    ]
    assert [(o.lesser, o.greater, o.violations) for o in table.orderings] == [("created_at", "shipped_at", 0)]
    assert [round(dict(c.medians)["weight"], -1) for c in table.clusters] == [10, 60]
    assert [(o.key, o.values) for o in table.outliers] == [(("order_id", "10"), (("weight", 4000),))]


def test_noise_has_no_laws(project):
    draw = random.Random(2)
    rows = [
        {
            "a": draw.gauss(0, 1),
            "b": draw.expovariate(1),
            "c": draw.random(),
            "d": draw.choice("xyz"),
            "e": draw.choice("pq"),
        }
        for _ in range(3000)
    ]
    (table,) = project.profile(pa.Table.from_pylist(rows)).tables
    assert not (table.correlations or table.associations or table.orderings or table.clusters or table.outliers)
    assert not table.approximate_dependencies and not any(each.is_telling for each in table.dependencies)


def test_a_sample_is_confirmed_in_the_whole_table(project):
    count = 120_000
    columns = {"id": range(count), "ref": [*range(count - 1), 0], "zip": [n % 500 for n in range(count)]}
    columns |= {"area": [n % 50 for n in range(count)], "city": [n % 100 + (n == 77_777) for n in range(count)]}
    (table,) = project.profile(pa.table(columns)).tables
    exact, keys = found(table)
    assert table.sampled_rows < count / 2 and keys == {frozenset(["id"])}
    assert (frozenset(["zip"]), "area") in exact and (frozenset(["zip"]), "city") not in exact
    assert (("zip",), "city", 1) in [(d.determinant, d.column, d.violations) for d in table.approximate_dependencies]
    assert table.column("id").distinct == pytest.approx(count, rel=0.02) and table.column("zip").distinct == 500


def test_what_there_was_no_time_for_is_said(project):
    result = project.profile(pa.Table.from_pylist(orders()), budget=timedelta(seconds=-1))
    assert not result.tables[0].keys and "for lack of time" in result.sections()["Not searched"][0]


@pytest.mark.parametrize("count", [0, 1])
def test_a_table_with_next_to_no_rows(project, count):
    (table,) = project.profile(pa.Table.from_pylist(orders()).slice(0, count), suggest=True).tables
    assert (table.rows, len(table.columns), table.suggestions) == (count, 5, ())


def test_a_projects_settings_hold(project, shop):
    save(shop, orders())
    settings = "{where: \"status = 'paid'\", columns: {amount: private, customer_id: ignore}}"
    configure(project, f"sources: {{shop: shop.duckdb}}\ntables: {{orders: {settings}}}")
    (table,) = project.profile("ORDERS").tables
    assert (len(table.columns), table.column("status").distinct, table.column("amount").max) == (4, 1, None)
    with pytest.raises(UsageError, match="did you mean"):
        project.profile("ordrs")


@pytest.mark.parametrize(
    ("column", "table", "key"),
    [
        ("o_custkey", "customer", "c_custkey"),
        ("STOREID", "stores", "id"),
        ("prod_id", "dim_product", "id"),
        ("ship_address_id", "tbl_addresses", "id"),
        ("status_id", "statuses", "id"),
        ("person_id", "people", "id"),
        ("created_by", "users", "id"),
    ],
)
def test_foreign_keys_in_other_naming_styles(project, column, table, key):
    save(project.folder / "data" / "sales.csv", [{column: 1 + n % 30} for n in range(300)])
    save(project.folder / "data" / f"{table}.csv", [{key: n} for n in range(1, 200)])
    save(project.folder / "data" / "decoys.csv", [{"id": n} for n in range(1, 31)])
    best = project.profile("data", "sales").inclusions[0]
    assert (best.parent_table, best.parent_column) == (f"data.main.{table}", key)


def test_small_numbers_kept_as_text_are_within_a_row_number_by_chance(project):
    rows = [{"id": n, "floor": str(n % 4)} for n in range(500)]
    assert not project.profile(pa.Table.from_pylist(rows)).inclusions


def test_an_outlying_row_is_not_named_by_a_private_value(project):
    draw = random.Random(3)
    rows = [{"ref": f"R-{n}", "weight": draw.gauss(10, 1)} for n in range(3000)]
    rows[1234] = {"ref": "ada@example.com", "weight": 9000}
    result = project.profile(pa.Table.from_pylist(rows))
    assert result.tables[0].outliers and "ada@" not in json.dumps(result.to_dict())


def test_tables_of_one_name_are_told_apart(project):
    for source in "ab":
        save(project.folder / source / "items.csv", [{"sku": f"AB-{n}"} for n in range(50)])
    configure(project, "sources: {a: a, b: b}")
    (line,) = project.profile("a.main.items").sections()["Likely foreign keys"]
    assert line.startswith("a.main.items.sku is in b.main.items.sku")


@pytest.mark.parametrize("name", ["t.jsonl", "t.parquet", "t.sqlite"])
def test_a_list_or_a_document_without_fields_is_a_column_too(project, name):
    pack = json.dumps if name == "t.sqlite" else list
    rows = [{"id": n, "tags": pack([f"Hx{n % 3}"]) if n % 2 else None, "extra": "{}"} for n in range(50)]
    (table,) = project.profile(save(project.folder / name, rows)).tables
    assert {each.name: each.nulls for each in table.columns} == {"id": 0, "tags": 25, "extra": 0}
    assert table.column("tags").values == ()


def test_a_column_that_fails_or_is_ignored_is_left_out_with_a_note(project, shop, cli):
    configure(project, "tables: {v: {columns: {customer_id: ignore}}}")
    execute(save(shop, orders(3)), "CREATE VIEW v AS SELECT *, CAST(status AS INT) AS broken FROM orders")
    found = cli("profile", f"{shop}#v", "--json").json
    assert [each["name"] for each in found["columns"]] == ["order_id", "created_at", "status", "amount"]
    assert [note.partition(":")[0] for note in found["notes"]] == [
        "the column customer_id is left out",
        "the column broken is left out",
    ]
    ran = cli("profile", f"{shop}#v")
    assert (ran.code, "the column broken is left out" in ran.out) == (0, True)


def test_every_duckdb_type_is_in_a_profile(project, shop):
    result = project.profile(execute(shop, "CREATE TABLE types AS FROM test_all_types()"))
    listed = {each.name for each in project.scan(shop).tables[0].columns}
    assert {name.partition(".")[0] for name in listed} == {c.name.partition(".")[0] for c in result.tables[0].columns}
    json.dumps(result.to_dict(), allow_nan=False)
