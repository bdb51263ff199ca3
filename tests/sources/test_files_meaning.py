"""Which rows a file holds and what its numbers mean, where that takes more than its syntax."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from warehouse import DAYS, day, orders, save, values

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


def test_a_file_for_each_record_is_not_taken_apart(tmp_path):
    for number in range(2):
        (tmp_path / f"order_{number}.json").write_text(json.dumps({"order_id": number, "items": RECORDS}))
    assert [row["order_id"] for row in read(tmp_path)] == ["0", "1"]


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


def test_files_that_differ_in_their_decimal_mark_get_a_note(project):
    (folder := project.folder / "orders").mkdir()
    for number, row in enumerate(["price,amount\n3.50,990", "price,amount\n3.50,980", "price;amount\n3,50;1.010"]):
        (folder / f"{day(number):%F}.csv").write_text(row)
    assert [note.partition(" may be written with")[0] for note in project.scan(folder).tables[0].notes] == [
        "price",
        "amount",
    ]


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
