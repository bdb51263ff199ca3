"""Which rows a file holds and what its numbers mean, where that takes more than its syntax."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from warehouse import DAYS, configure, day, orders, save, values

from headwater.sources.files import Files


def read(path, text=None):
    if text is not None:
        path.write_text(text, "utf-8")
    source = Files("s", path)
    with source.open(*source.tables()) as relation:
        names = [column.name for column in relation.columns]
        return [dict(zip(names, row, strict=True)) for row in relation.query(f"FROM {relation.rows(names)}")]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("brand,litres,price\nAral,120,1.71\nEsso,80,1.69\nTotal,200,1.70\n", 2),
        ("brand,litres,price\nAral,120,1.71\nEsso,80,1.69\nTotal,200,1.95\n", 3),
        ("brand,litres\nAral,120\nEsso,80\nTotal,201\n", 3),
        ("brand,litres\nAral,0\nEsso,0\nTotal,0\n", 3),
        ("Ware;Betrag\na;1.200,50\nb;(0,25)\nSumme;1.200,25 €\n", 2),
        ('item,cost\na,"$1,000.33"\nb,0.33\nc,0.33\nGrand Total,"1,001.00"\n', 3),
        ("item,cost\na,5\nb,7\nc,9\nTotal:,3\n", 3),
        ("sku,qty,price\nPOST,,\n1,2,3\n4,5,6\n", 3),
        ("sku,qty,price\nM,,\n1,2,3\n4,5,6\n", 3),
        ("sku,qty,price\n,tbc,free\n1,2,3\n4,5,6\n", 3),
        ("day,speed,heat\nYYYY-MM-DD,m/s,°C\n2020-01-01,2,3\n2020-01-02,5,6\n", 2),
        ("id,dose\n,(mmol/litre)\n1,2\n3,4\n", 2),
    ],
)
def test_a_row_is_left_out_only_if_it_adds_up_or_holds_units(tmp_path, text, rows):
    assert len(read(tmp_path / "t.csv", text)) == rows


@pytest.mark.parametrize("untidy", ["", '  "z"\n'])
def test_a_blank_line_in_a_single_column_is_a_null(tmp_path, untidy):
    found = read(tmp_path / "t.csv", f'code\nx\n\n""\ny\n{untidy}\n\n')
    assert [row["code"] for row in found] == ["x", None, None, "y", *"z" * bool(untidy)]


def test_rows_of_nothing_but_separators_are_left_out_with_a_note(project):
    (path := project.folder / "t.csv").write_text("id,n\n1,2\n,\n3,4\n")
    (table,) = project.scan(path).tables
    assert (table.rows, table.notes) == (2, ("t.csv: rows with no value at all were left out",))


RECORDS = [{"id": 1, "n": "x"}, {"id": 2, "n": "y"}, {"id": 3, "n": "z"}]


@pytest.mark.parametrize(
    "document",
    [
        {"data": RECORDS},
        {"meta": {"page": 1, "tags": ["a"]}, "request_id": "r", "orders": RECORDS, "errors": []},
        {"response": {"count": 3, "body": {"docs": RECORDS}}},
        {"links": [{"rel": str(n)} for n in range(9)], "results": RECORDS},
        {"columns": ["id", "n"], "index": [0, 1, 2], "data": [list(each.values()) for each in RECORDS]},
        {"id": {"0": 1, "1": 2, "2": 3}, "n": {"0": "x", "1": "y", "2": "z"}},
        {"fields": [{"name": "id"}, {"name": "n"}], "rows": [list(each.values()) for each in RECORDS]},
        {"range": "A1:B4", "majorDimension": "ROWS", "values": [["id", "n"], ["1", "x"], ["2", "y"], ["3", "z"]]},
        {"majorDimension": "COLUMNS", "values": [["id", 1, 2, 3], ["n", "x", "y", "z"]]},
        {"north": RECORDS[:2], "south": RECORDS[2:], "west": []},
        {"data": [], "orders": RECORDS},
        {"order_count": 3, "orders": RECORDS},
        {"id": [1, 2, 3], "n": ["x", "y", "z"]},
    ],
)
@pytest.mark.parametrize("indent", [None, 2])
def test_records_inside_one_json_object(tmp_path, document, indent):
    found = read(tmp_path / "t.json", json.dumps(document, indent=indent))
    assert found == [each | {"id": str(each["id"])} for each in RECORDS]


@pytest.mark.parametrize("keys", [["a@x.org", "b@x.org", "c@x.org"], ["101", "102", "103"], ["zq", "bo", "mo"]])
def test_the_keys_of_records_are_a_column(tmp_path, keys):
    found = read(tmp_path / "t.json", json.dumps({"users": dict(zip(keys, RECORDS, strict=True))}))
    assert [(row["key"], row["n"]) for row in found] == list(zip(keys, "xyz", strict=True))


def daily(folder, documents):
    for number, document in enumerate(documents):
        (folder / f"{day(number):%F}.json").write_text(document if isinstance(document, str) else json.dumps(document))
    return folder


@pytest.mark.parametrize(
    ("usual", "odd"),
    [
        ({"order_id": 1, "items": RECORDS}, {"items": RECORDS * 50}),
        ({"order_number": "A1", "entries": RECORDS}, {"entries": []}),
        ({"date": "2025-01-01", "revenue": 5, "errors": []}, {"errors": RECORDS * 50}),
        ({"date": "2025-01-01", "status": "ok", "failures": []}, {"failures": RECORDS}),
        ({"date": "2025-01-01", "total": 5}, {"refunds": RECORDS}),
        ({"date": "2025-01-01", "total": 9.5, "items": RECORDS}, {"total": 9}),
        ({"sensor": "a", "values": [1, 2]}, {"values": []}),
        ({"name": "a", "pets": RECORDS}, {"pets": RECORDS * 50}),
        ({"requests": 5, "latency": {name: {"p50": 1} for name in ("api", "db", "web")}}, {}),
    ],
)
@pytest.mark.parametrize(("days", "odd_day"), [(1, None), (2, 1), (7, 0), (7, 6)])
def test_a_file_for_each_record_is_not_taken_apart(tmp_path, usual, odd, days, odd_day):
    found = read(daily(tmp_path, [usual | odd if number == odd_day else usual for number in range(days)]))
    key, value = next(iter(usual.items()))
    assert [row[key] for row in found] == [str(value)] * days


def test_a_day_with_one_line_is_read_as_the_other_days_are(tmp_path):
    line = json.dumps({"kind": "a", "data": RECORDS}) + "\n"
    assert [row["kind"] for row in read(daily(tmp_path, [line * 2, line]))] == ["a"] * 3


def test_a_quiet_day_is_read_as_the_other_days_are(tmp_path):
    days = [{"shop": "a", "orders": orders, "staff": [{"role": "x"}] * 2} for orders in (RECORDS * 4, RECORDS[:1], [])]
    assert [row["n"] for row in read(daily(tmp_path, days))] == [*"xyz" * 4, "x"]


def test_a_range_of_a_sheet_lacks_its_empty_cells(tmp_path):
    document = {"majorDimension": "ROWS", "values": [["id", "n"], ["1"], ["", "y"]]}
    assert read(tmp_path / "t.json", json.dumps(document)) == [{"id": "1", "n": None}, {"id": None, "n": "y"}]


@pytest.mark.parametrize(
    ("document", "state"),
    [
        ({"north": [{"a": 1}, {"a": 2}], "south": [{"a": -3}]}, "failing"),
        ({"data": [], "results": [{"a": -1}]}, "failing"),
        ({"orders": [{"a": 1, "b": 1}] * 2, "refunds": [{"a": -1, "c": 1}]}, "unevaluated"),
        ({"orders": [{"a": 1, "b": 1}] * 2, "staff": [{"c": 1}], "errors": [{"a": -1}]}, "passing"),
    ],
)
def test_no_rule_passes_over_records_that_are_left_out(project, document, state):
    (folder := project.folder / "orders").mkdir()
    daily(folder, [[{"a": 1}], document])
    configure(project, "sources: {shop: orders}\ntables: {orders: {rules: [{column: a, min: 0}]}}")
    project.scan()
    assert [each.state for each in project.rules()] == [state]


def test_a_folder_does_not_hide_another_value_in_its_files(tmp_path):
    (folder := tmp_path / "c=DE" / "shop=007").mkdir(parents=True)
    (folder / "part.csv").write_text("id,c,shop\n1,XX,7\n2,de,8\n3,,7\n")
    assert [(row["c"], row["shop"]) for row in read(tmp_path)] == [("XX", "007"), ("DE", "8"), ("DE", "007")]


def test_a_file_that_only_starts_like_a_document_is_told_of(project):
    save(project.folder / "in/orders.csv", orders(1))
    for name in ("README.txt", "LICENSE", "requirements-dev.txt", "manifest.txt", "license-keys.dat"):
        (project.folder / "in" / name).write_text("x")
    assert "license-keys.dat, manifest.txt were not read" in project.scan(project.folder / "in").skipped[0]


def test_an_empty_answer_has_no_rows_and_an_error_is_a_bad_file(project):
    (folder := project.folder / "in").mkdir()
    for number, document in enumerate(
        [{"orders": RECORDS}, {"orders": [], "page": 1}, {"error": "slow down"}], DAYS - 3
    ):
        (folder / f"{day(number):%F}.json").write_text(json.dumps(document))
    result = project.scan(folder)
    assert result.tables[0].rows == 3
    assert "2025-02-09.json could not be read (it has no records under orders" in result.incidents[0].summary


@pytest.mark.parametrize(
    ("separator", "other", "amounts", "mean", "is_noted"),
    [
        (";", "3,50", ["1.750", "250"], 1000, False),
        ("\t", "3,50", ["1.750", "2.250"], 2000, False),
        (";", "3,50", ["1,750", "2,250"], 2, False),
        (";", "3,50", ["52.5201", "47.4799"], 50, False),
        (";", "3.50", ["1.750", "2.250"], 2, False),
        ("|", "3.50", ["1,750", "2,250"], 2000, False),
        (",", '"1,2"', ["1.750", "2.250"], 2, True),
        (",", '"11,12"', ["1.750", "2.250"], 2, True),
        (",", '"3,05"', ["1.750", "2.250"], 2000, False),
        (";", "1,2", ["1.750", "2.250"], 2, True),
        (";", "3,5", ["1.750", "250"], 1000, True),
        (",", "x", ["1.750", "2.250"], 2, False),
        (";", "x", ["1.750", "2.250"], 2, True),
        (",", "x", ["1.750", "250"], 125.875, True),
    ],
)
def test_the_other_columns_give_the_decimal_mark(project, separator, other, amounts, mean, is_noted):
    rows = [("day", "price", "amount"), *(("2025-01-06", other, amount) for amount in amounts * 20)]
    (path := project.folder / "orders.csv").write_text("".join(separator.join(row) + "\n" for row in rows))
    (table,) = project.scan(path).tables
    assert values(project, "mean", "amount")[0] == pytest.approx(mean)
    assert ["amount could be thousands or decimals" in note for note in table.notes] == [True] * is_noted


def test_whole_numbers_that_later_pass_a_thousand(project, clock):
    (folder := project.folder / "orders").mkdir()
    for number, amount in enumerate(["990"] * 9 + ["1.010"]):
        (folder / f"{day(number):%F}.csv").write_text("price;amount\n" + f"3,50;{amount}\n" * 40)
        if number >= 8:
            clock.to(number + 1)
            project.scan(folder)
    assert values(project, "mean", "amount")[9] == 1010


def test_files_that_differ_in_their_decimal_mark_are_not_misread(project):
    (folder := project.folder / "orders").mkdir()
    for number, row in enumerate(["price,amount\n3.50,990", "price,amount\n3.50,980", "price;amount\n3,50;1.010"]):
        (folder / f"{day(number):%F}.csv").write_text(row)
    assert [note.partition(" may be written with")[0] for note in project.scan(folder).tables[0].notes] == [
        "price",
        "amount",
    ]
    assert values(project, "mean", "amount").get(2) is None


def test_the_decimal_mark_of_an_earlier_release_is_mended(project, clock, monkeypatch):
    (path := project.folder / "orders.csv").write_text("day;price;amount\n" + "2025-01-06;3,50;1.750\n" * 40)
    with monkeypatch.context() as earlier:
        earlier.setattr("headwater.plan.planner.SPEC_VERSION", 0)
        earlier.setattr("headwater.plan.inference.spec.with_one_mark", lambda drafts, *_: drafts)
        project.scan(path)
    assert values(project, "mean", "amount")[0] == 1.75
    project.scan(path)
    assert values(project, "mean", "amount")[0] == 1750


def test_a_number_in_json_has_a_point_whatever_its_text_has(project):
    project.scan(save(project.folder / "orders.jsonl", [row | {"price": "3,50", "amount": 1.125} for row in orders(2)]))
    assert values(project, "mean", "amount")[0] == 1.125


EMPTY = {
    "csv": lambda path: path.write_text("order_id,created_at,customer_id,status,amount\n"),
    "jsonl": lambda path: path.touch(),
    "parquet": lambda path: pq.write_table(pa.table({name: pa.array([], pa.string()) for name in orders(1)[0]}), path),
}


@pytest.mark.parametrize("suffix", EMPTY)
def test_empty_files_change_no_choice(project, new_project, suffix):
    for number in range(DAYS - 12, DAYS - 2):
        path = save(project.folder / f"in/orders_{day(number):%F}.{suffix}", orders([number]))
    (before,) = new_project("before").scan(path.parent).tables
    for number in (DAYS - 2, DAYS - 1):
        EMPTY[suffix](path.with_stem(f"orders_{day(number):%F}"))
    (after,) = project.scan(path.parent).tables
    assert (after.columns, after.grain, after.time_column) == (before.columns, before.grain, before.time_column)
    assert after.columns[0].role == "key"


def test_a_table_that_began_with_many_empty_files_finds_its_key(project, clock):
    (folder := project.folder / "orders").mkdir()
    for number in range(10):
        EMPTY["csv"](folder / f"{day(number):%F}.csv")
    clock.to(10)
    project.scan(folder)
    save(folder / f"{day(10):%F}.csv", orders([10]))
    clock.to(11)
    assert project.scan().tables[0].columns[0].role == "key"


@pytest.mark.parametrize("value", ["__HIVE_DEFAULT_PARTITION__", "", "null", "unknown", "2025-02-30", "0000-00-00"])
def test_a_partition_that_gives_no_time_has_undated_rows(project, value):
    for name in ("2025-02-08", "2025-02-09", value):
        save(project.folder / f"orders/dt={name}/part-0.csv", orders(1))
    (table,) = project.scan(project.folder / "orders").tables
    assert (table.rows, table.undated_rows, table.time_column) == (120, 40, "dt")
