"""Which files make a table, and the times that their paths give."""

from datetime import date, datetime

import pytest

from headwater.model.errors import SourceError, UsageError
from headwater.model.tables import Column, LogicalType, TableRef
from headwater.sources.base import Window
from headwater.sources.files import Files

UUID = "3f2a9c1e-2020-4b7d-9e11-0a1b2c3d4e5f"


@pytest.fixture
def lake(tmp_path):
    return tmp_path / "lake"


def write(folder, files):
    if not isinstance(files, dict):
        files = {name: f"id\n{number}\n" for number, name in enumerate(files)}
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def names(path):
    return [f"{table.schema}.{table.name}" for table in Files("s", path).tables()]


def only_table(path):
    source = Files("s", path)
    (table,) = source.tables()
    return source.open(table)


def rows(relation, columns, window=None):
    return relation.query(f"SELECT * FROM {relation.rows(columns, window)} ORDER BY ALL")


@pytest.mark.parametrize(
    ("files", "table"),
    [
        (["2020-03-01.csv", "2020-03-02.CSV"], "main.lake"),
        (["orders_20200301.csv", "orders_20200302.csv"], "main.orders"),
        (["2020-03-01_stg__orders.csv", "2020-03-02_stg__orders.csv"], "main.stg__orders"),
        (["eu-2020-03-01-sales.csv", "eu-2020-03-02-sales.csv"], "main.eu_sales"),
        (["sales_2020-03.csv", "sales_2020-04.csv"], "main.sales"),
        ([f"part-0001-{UUID}-c000.csv", f"part-0002-{UUID}-c000.csv"], "main.lake"),
        (["data_0.csv", "data_1.csv"], "main.lake"),
        (["orders_part1.csv", "orders_part2.csv"], "main.orders"),
        (["orders.csv/part-0.csv", "orders.csv/part-1.csv"], "main.orders"),
        (["sales/dt=2020-03-01/a.csv", "sales/dt=2020-03-02/b.csv"], "main.sales"),
        (["eu/sales/2020/03/01/data.csv", "eu/sales/2021/01/01/part-0.csv"], "eu.sales"),
        (["sales/sales_2020-03-01.csv", "sales/sales_2020-03-02.csv"], "main.sales"),
    ],
)
def test_a_table_keeps_its_name_as_files_arrive(lake, files, table):
    write(lake, files[:1])
    assert names(lake) == [table]
    write(lake, files)
    assert names(lake) == [table]
    with only_table(lake) as relation:
        assert rows(relation, ["id"]) == [("0",), ("1",)]


def test_unrelated_files_are_a_table_each_and_names_never_collide(lake):
    write(lake, ["q1.csv", "q2.csv", "a.b.tsv", "orders.csv", "orders.jsonl", "orders_2020-03-01.csv", "eu/orders.csv"])
    expected = ["eu.orders", "main.a_b", "main.orders", "main.orders_csv", "main.orders_json", "main.q1", "main.q2"]
    assert names(lake) == expected


def test_date_folders_may_hold_several_tables(lake):
    write(lake, [f"2020-03-0{day}/{name}.csv" for day in (1, 2) for name in ("orders", "users")])
    assert names(lake) == ["main.orders", "main.users"]


def test_what_is_not_data_is_skipped(lake):
    skipped = [".a.csv", ".git/a.csv", "_SUCCESS", "_temporary/0/a.csv", "node_modules/a.json", "README.md"]
    write(lake, ["kept.csv", "env/pyvenv.cfg", "env/lib/a.csv", *skipped])
    (lake / "loop").symlink_to(lake)
    assert names(lake) == ["main.kept"]
    (lake / "loop").unlink()
    assert names(lake / "**" / "*") == ["main.kept"]


def test_a_glob_is_grouped_like_a_folder(tmp_path):
    folder = tmp_path / "copy [2]"
    write(folder, ["a/x_1.csv", "a/x_2.csv", "a/y.tsv", "z.csv"])
    assert names(folder / "**" / "*.csv") == ["a.x", "main.z"]


def test_one_file_is_named_after_its_stem(lake):
    write(lake, ["orders_2020-03-01.csv"])
    assert Files("s", lake / "orders_2020-03-01.csv").tables() == [TableRef("s", "main", "orders_2020-03-01")]


@pytest.mark.parametrize("path", ["book.xml", "", "*.csv"])
def test_nothing_readable_is_an_error(lake, path):
    write(lake, ["book.xml"])
    with pytest.raises(SourceError, match=r"hint: give CSV"):
        Files("s", lake / path).tables()


LAKES = {"delta": "_delta_log/0.json", "iceberg": "metadata/v1.metadata.json"}


@pytest.fixture
def lake_opened(monkeypatch):
    """Opening a lake table gives its format and location."""
    monkeypatch.setattr("headwater.sources.files.source.open_table", lambda *given: given[:2])


@pytest.mark.parametrize("path", ["", "sales", "sales/{log}", "**/*.parquet", "sales/data/*.parquet"])
@pytest.mark.parametrize("kind", LAKES)
def test_lake_tables_are_never_read_loose(lake, lake_opened, path, kind):
    write(lake / "sales", [LAKES[kind], "data/part-0.parquet"])
    path = lake / path.format(log=LAKES[kind].partition("/")[0])
    assert names(path) == ["main.sales"]
    assert only_table(path) == (kind, str(lake / "sales"))


@pytest.mark.parametrize("file", ["v1.metadata.json", "v1.metadata.json.gz", "v1.gz.metadata.json"])
def test_a_metadata_file_is_its_table(lake, lake_opened, file):
    write(lake / "sales/metadata", [file])
    assert names(lake / "sales/metadata" / file) == ["main.sales"]
    assert only_table(lake / "sales/metadata" / file) == ("iceberg", str(lake / "sales/metadata" / file))


def test_lake_tables_in_dated_folders_stay_apart(lake):
    write(lake, [f"sales/{year}/{LAKES['delta']}" for year in (2020, 2021)] + ["users.csv"])
    assert names(lake) == ["main.users", "sales.2020", "sales.2021"]


@pytest.mark.parametrize("path", ["day=1", "day=1/part-0.parquet"])
@pytest.mark.parametrize("kind", LAKES)
def test_a_piece_of_a_lake_table_is_refused(project, lake, path, kind):
    write(lake / "sales", [LAKES[kind], "day=1/part-0.parquet"])
    with pytest.raises(UsageError, match=f"part of the {kind.title()} table .*\nhint: scan .*sales$"):
        project.scan(lake / "sales" / path)


@pytest.mark.parametrize(
    ("file", "column", "time"),
    [
        ("2020-03-01.csv", "file_date", date(2020, 3, 1)),
        ("x_20200301_0001.csv", "file_date", date(2020, 3, 1)),
        ("x_2020-03.csv", "file_date", date(2020, 3, 1)),
        ("13-03-2020.csv", "file_date", date(2020, 3, 13)),
        ("03-13-2020.csv", "file_date", date(2020, 3, 13)),
        ("x-2020-03-01T05.csv", "file_date", datetime(2020, 3, 1, 5)),
        ("x_20200301_053010.csv", "file_date", datetime(2020, 3, 1, 5, 30, 10)),
        ("2020-03-02/data.csv", "file_date", date(2020, 3, 2)),
        ("2020/03/02/05/data.csv", "file_date", datetime(2020, 3, 2, 5)),
        ("2020/03/02.csv", "file_date", date(2020, 3, 2)),
        ("2020/03/2020-03-02.csv", "file_date", date(2020, 3, 2)),
        ("dt=2020-03-02/a.csv", "dt", date(2020, 3, 2)),
        ("ds=20200302/a.csv", "ds", date(2020, 3, 2)),
        ("at=2020-03-02 05%3A30%3A00/a.csv", "at", datetime(2020, 3, 2, 5, 30)),
        ("dt=2020-03-02/hour=5/a.csv", "file_date", datetime(2020, 3, 2, 5)),
        ("year=2020/month=3/day=2/a.csv", "file_date", date(2020, 3, 2)),
        ("year=2020/month=3/a.csv", "file_date", date(2020, 3, 1)),
        ("region=eu/2020-03-02.csv", "file_date", date(2020, 3, 2)),
    ],
)
def test_the_path_gives_the_time(lake, file, column, time):
    write(lake, [file])
    kind = LogicalType.TIMESTAMP if isinstance(time, datetime) else LogicalType.DATE
    with only_table(lake) as relation:
        assert relation.dated_files.column == column
        assert Column(column, kind.upper(), kind) in relation.columns
        assert [part.time for part in relation.dated_files.files] == [datetime.fromisoformat(time.isoformat())]
        assert rows(relation, [column]) == [(time,)]


@pytest.mark.parametrize("file", ["shop=202003/a.csv", "year=2020/a.csv", "sales_2020.csv", "part-0.csv"])
def test_a_number_is_not_a_time(lake, file):
    write(lake, [file])
    with only_table(lake) as relation:
        assert relation.dated_files is None


def test_one_name_settles_day_or_month_first_for_all(lake):
    write(lake, ["01-03-2020.csv", "02-03-2020.csv"])
    with pytest.raises(SourceError, match=r"day-first or month-first.*\nhint: rename"), only_table(lake):
        pass
    write(lake, ["13-02-2020.csv"])
    with only_table(lake) as relation:
        assert [(part.time.month, part.time.day) for part in relation.dated_files.files] == [(2, 13), (3, 1), (3, 2)]
    write(lake, ["02-14-2020.csv"])
    with pytest.raises(SourceError, match=r"13-02-2020.csv is day-first.*02-14-2020.csv is month"), only_table(lake):
        pass


def test_hive_keys_are_columns(lake):
    null = "__HIVE_DEFAULT_PARTITION__"
    write(
        lake, ["dt=2020-03-01/city=S%C3%A3o%2FP/a.csv", f"dt=2020-03-01/city={null}/a.csv", f"dt={null}/city=x/a.csv"]
    )
    with only_table(lake) as relation:
        day = date(2020, 3, 1)
        assert rows(relation, ["id", "dt", "city"]) == [("0", day, "São/P"), ("1", day, None), ("2", None, "x")]
        assert len(relation.dated_files.files) == 2
        assert relation.notes == ("a.csv: the path gives no time, so dt is null",)


def test_each_part_keeps_its_header_in_the_earliest_spelling(lake):
    write(lake, {"2020-03-01.csv": "Id,file_date\n1,x\n", "2020-03-02.csv": "", "2020-03-03.csv": "new; ID \ny;2\n"})
    with only_table(lake) as relation:
        id_, own, new, time = relation.columns
        assert [column.name for column in relation.columns] == ["Id", "file_date", "new", "file_date_"]
        assert [part.columns for part in relation.dated_files.files] == [(id_, own, time), None, (new, id_, time)]
        assert rows(relation, ["Id", "file_date", "new"]) == [("1", "x", None), ("2", None, "y")]


def test_a_window_reads_only_its_files(lake):
    write(lake, {"2020-03-01.csv": "a,b\n1,2\nragged\n", "2020-03-02.csv": "a,b\n3,4\n", "2020-03-03.csv": "a,b\n5,6"})

    def days(low, high):
        return Window("file_date", ((datetime(2020, 3, low), datetime(2020, 3, high)),))

    with only_table(lake) as relation:
        assert rows(relation, ["a"], days(2, 4)) == [("3",), ("5",)]
        assert rows(relation, ["a"], days(2, 3)) == [("3",)]
        assert rows(relation, ["a", "file_date"], days(8, 9)) == []
        with pytest.raises(SourceError, match=r"2020-03-01.csv, line 3"):
            relation.rows(["a"])


def test_a_sample_takes_some_files_and_every_header_whatever_was_read_before(lake):
    days = [date.fromordinal(date(2020, 1, 1).toordinal() + number) for number in range(200)]
    write(lake, {f"{day}.csv": "n\n" + "".join(f"{number}\n" for number in range(20)) for day in days})
    write(lake, {f"{days[1]}.csv": "rare\n" + "7\n" * 20})
    columns = ["file_date", "n", "rare"]
    with only_table(lake) as relation:
        sample = relation.query(f"SELECT * FROM {relation.sample(columns, 500)}")
    with only_table(lake) as relation:
        relation.rows(columns, Window("file_date", ((datetime(2020, 5, 1), datetime(2021, 1, 1)),)))
        assert relation.query(f"SELECT * FROM {relation.sample(columns, 500)}") == sample
    sampled = {day for day, _, _ in sample}
    assert 400 < len(sample) < 600
    assert len(sampled) < 60
    assert {days[0], days[1], days[-1]} <= sampled
    assert sample == sorted(sample, key=lambda row: (row[0], int(row[1] or 0)))


def test_change_signals_follow_the_files(lake):
    def signals():
        with only_table(lake) as relation:
            return [relation.change_signal, *(part.change_signal for part in relation.dated_files.files)]

    write(lake, ["2020-03-01.csv", "2020-03-02.csv"])
    before = signals()
    assert signals() == before
    write(lake, {"2020-03-02.csv": "id\n1\n2\n"})
    assert [old == new for old, new in zip(before, signals(), strict=True)] == [False, True, False]
