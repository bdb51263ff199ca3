"""Each sheet of a workbook is a table."""

import sys
import zipfile
from datetime import date, datetime

import boto3
import openpyxl
import pytest
from warehouse import DAYS, anomalies, configure, day, orders, save, values

from headwater.model.errors import SourceError, UsageError
from headwater.sources.files import Files


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in (
            [list(rows[0]), *(list(row.values()) for row in rows)] if rows and isinstance(rows[0], dict) else rows
        ):
            sheet.append(row)
    path.parent.mkdir(exist_ok=True)
    book.save(path)
    return path


def contents(path, encoding="utf-8"):
    source, found = Files("s", path, encoding), {}
    for table in source.tables():
        with source.open(table) as relation:
            names = [column.name for column in relation.columns]
            found[f"{table.schema}.{table.name}"] = [tuple(names), *relation.query(f"FROM {relation.rows(names)}")]
    return found


def test_a_sheet_as_people_lay_it_out(tmp_path):
    rows = [
        [],
        [None, "Sales; by day"],
        [],
        [None, "id", "at", "note", "amount", "paid"],
        [None, 1, date(2020, 3, 1), 'Zoë; "b",\nc', 1.125, True],
        [],
        [None, 20_000_000_000, datetime(2020, 3, 2, 4, 5), "007", "#DIV/0!", False],
        [None, "Total", None, None, 1.125],
    ]
    assert contents(workbook(tmp_path / "sales.xlsx", Data=rows, Empty=[]), "cp1252") == {
        "main.sales": [
            ("id", "at", "note", "amount", "paid"),
            ("1", "2020-03-01", 'Zoë; "b",\nc', "1.125", "true"),
            ("20000000000", "2020-03-02 04:05:00", "007", "#DIV/0!", "false"),
        ]
    }


@pytest.mark.parametrize(
    ("titles", "tables"),
    [
        (["Orders", "Refunds"], ["shop.Orders", "shop.Refunds"]),
        (["Sheet1", "Notes"], ["main.shop", "shop.Notes"]),
        (["Totals", "Maria Gonzalez"], ["shop.Totals", "shop.sheet_2"]),
    ],
)
def test_the_names_of_sheets(tmp_path, titles, tables):
    found = contents(workbook(tmp_path / "shop.xlsm", **{title: [{"n": n}] for n, title in enumerate(titles)}))
    assert found == {table: [("n",), (str(n),)] for n, table in enumerate(tables)}


def test_an_opendocument_workbook(tmp_path):
    spaces = " ".join(f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text"))
    cells = ('office:value-type="string"><text:p>n</text:p>', 'office:value-type="float" office:value="7">')
    rows = "".join(f"<table:table-row><table:table-cell {cell}</table:table-cell></table:table-row>" for cell in cells)
    body = f'<office:body><office:spreadsheet><table:table table:name="A">{rows}</table:table></office:spreadsheet>'
    with zipfile.ZipFile(tmp_path / "t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml", f"<office:document-content {spaces}>{body}</office:body></office:document-content>"
        )
    assert contents(tmp_path / "t.ods") == {"main.t": [("n",), ("7",)]}


def test_dated_workbooks_give_what_csv_files_do_and_a_corrupt_one_is_named(project, new_project):
    for number in range(DAYS - 9, DAYS):
        sheets = {f"Export {number}": orders([number])} | ({"Notes": [{"n": 1}]} if number == DAYS - 2 else {})
        last = workbook(project.folder / f"in/orders_{day(number):%F}.xlsx", **sheets)
        save(project.folder / f"csv/orders_{day(number):%F}.csv", orders([number]))
    assert [(t.name, t.rows) for t in project.scan(last.parent).tables] == [
        ("in.main.orders", 360),
        ("in.orders.Notes", 1),
    ]
    (other := new_project("other")).scan(project.folder / "csv")
    assert values(project, "mean", "amount") == pytest.approx(values(other, "mean", "amount"))
    last.write_bytes(last.read_bytes()[:-100])
    assert {each.detail for each in anomalies(project.scan().incidents, "file_unreadable")} == {last.name}


def test_a_corrupt_workbook_is_an_error_and_its_sheets_have_not_vanished(project):
    save(project.folder / "in/users.csv", [{"n": 1}])
    whole = (path := workbook(project.folder / "in/shop.xlsx", Orders=[{"n": 1}], Refunds=[{"n": 2}])).read_bytes()
    for _ in range(2):
        path.write_bytes(whole[:900])
        result = project.scan(path.parent)
        assert result.exit_code == 3
        assert all("shop.xlsx is corrupt" in error.message for error in result.errors)
        path.write_bytes(whole)
        result = project.scan()
        assert (result.exit_code, [table.rows for table in result.tables]) == (0, [1, 1, 1])


def test_without_the_extra_its_install_command_is_named(project, monkeypatch):
    save(project.folder / "in/users.csv", [{"n": 1}])
    path = workbook(project.folder / "in/shop.xlsx", Orders=[{"n": 1}])
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    (note,) = project.scan(path.parent).skipped
    assert "shop was not read" in note
    assert 'pip install ".[excel]"' in note
    with pytest.raises(UsageError, match=r"\.\[excel\]"):
        project.scan(path)


def test_every_sheet_is_part_of_a_landing_zone(project):
    configure(project, "sources: {landing: {path: in, landing: true}}")
    workbook(project.folder / "in/acme_2025-01-06.xlsx", North=orders(1, 5), South=orders(1, 7))
    save(project.folder / "in/web_2025-01-06.csv", orders(1, 9))
    assert project.scan().tables[0].rows == 21


def test_a_workbook_in_s3(project, s3, tmp_path):
    body = workbook(tmp_path / "a.xlsx", Orders=orders(3), Refunds=orders(1)).read_bytes()
    boto3.Session().client("s3").put_object(Bucket=s3.removeprefix("s3://"), Key="in/a.xlsx", Body=body)
    for _ in range(2):
        assert [table.rows for table in project.scan(f"{s3}/in").tables] == [120, 40]


def test_a_stray_cell_far_from_the_table_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "x"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(SourceError, match="spans too many cells"):
        contents(tmp_path / "t.xlsx")
