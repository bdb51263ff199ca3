"""Files as people save them give the rows of a clean file, or an error that names the line."""

import bz2
import gzip
import io
import lzma
import os
import subprocess
import sys
import tempfile
import zipfile
from datetime import date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from headwater.model.errors import SourceError
from headwater.model.tables import Column, LogicalType
from headwater.sources.base import Window
from headwater.sources.files import Files

HEAD, BODY = "id,name,amount\n", '1,Zoë,1.5\n2,"b, c",20\n3,,3\n'
CSV = HEAD + BODY
JSONL = '{"id":1,"name":"Zoë","amount":1.5}\n{"id":2,"name":"b, c","amount":20}\n{"id":3,"name":null,"amount":3}\n'
CLEAN = (["id", "name", "amount"], [("1", "Zoë", "1.5"), ("2", "b, c", "20"), ("3", None, "3")])


def opened(path, encoding="utf-8"):
    source = Files("s", path, encoding)
    (table,) = source.tables()
    return source.open(table)


def contents(relation):
    names = [column.name for column in relation.columns]
    return names, relation.query(f"SELECT * FROM {relation.rows(names)}")


@pytest.fixture
def save(tmp_path):
    def save(data, name="t.csv"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return tmp_path / name

    return save


@pytest.fixture
def read(save):
    def read(data, name="t.csv", encoding="utf-8"):
        with opened(save(data, name), encoding) as relation:
            return contents(relation)

    return read


def parquet(**columns):
    pq.write_table(pa.table(columns), buffer := io.BytesIO())
    return buffer.getvalue()


def zipped(data, name="inner.csv"):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(name, data)
        archive.writestr(f"__MACOSX/._{name}", "")
    return buffer.getvalue()


PACKERS = {
    "gz": gzip.compress,
    "GZ": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
    "zip": zipped,
}
SAVED = {
    "clean": CSV,
    **{f"separator {each!r}": CSV.replace(",", each).replace(f"{each} c", ", c") for each in ";\t|"},
    "sep line": "sep=;\n" + CSV.replace(",", ";").replace("; c", ", c"),
    "bom": "\ufeff" + CSV,
    "bom and quote": '\ufeff"id",name,amount\n' + BODY,
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "cr cr lf": CSV.replace("\n", "\r\r\n"),
    "mixed line ends": CSV.replace("\n", "\r\n", 2),
    "no last line end": CSV.rstrip(),
    "blank first lines": "\n" * 50 + CSV,
    "title": "Sales report\n\n" + CSV,
    "padded title": "Sales report,,\n,,\n" + CSV,
    "metadata": "Exported,2020-03-01\nBy,Ann\n" + CSV,
    "comments": "# one, two, three\n# four\n" + CSV,
    "two-row header": "Who,,What\n" + CSV,
    "units": HEAD + ",,EUR\n" + BODY,
    "blank rows": CSV.replace("20\n", "20\n\n,,\n") + '"","",""\n',
    "space-only rows": CSV.replace("20\n", "20\n  \n,\n"),
    "trailing separator": CSV.replace("\n", ",\n"),
    "trailing separator in the header": HEAD.replace("\n", ",\n") + BODY,
    "trailing separator in the rows": HEAD + BODY.replace("\n", ",\n"),
    "spaces": 'id , name, amount\n1, Zoë , 1.5\n2, "b, c" , 20\n3, , 3\n',
    "aligned": 'id,  name,  amount\n1,   "Zoë" ,  1.5\n2,   "b, c",  20\n3,   ,  3\n',
    "quote all": '"id","name","amount"\n"1","Zoë","1.5"\n"2","b, c","20"\n"3","","3"\n',
    "totals": CSV + "Total,,24.5\n",
    "short totals": CSV + "Total,24.5\n\n",
    "fence": f"```csv\n{CSV}```\n",
    "nul": CSV.replace("Zoë", "Zoë\0") + "\0\0\0",
    "nfd": CSV.replace("ë", "e\u0308"),
}


@pytest.mark.parametrize("form", SAVED)
def test_csv_as_people_save_it(read, form):
    assert read(SAVED[form]) == CLEAN


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ('a,"b\nc"\r\nx,"y\r\n\r\n""z"""\r\n', ["a", "b\nc"], [("x", 'y\n\n"z"')]),
        ("a,A,,a_2\nw,x,y,z\n", ["a", "A_3", "column_3", "a_2"], [("w", "x", "y", "z")]),
        (",a\n0,x\n1,y\n", ["column_1", "a"], [("0", "x"), ("1", "y")]),
        ("a;b\n1,5;2,5\n", ["a", "b"], [("1,5", "2,5")]),
        ("a\nx|y\nz\nw\n", ["a"], [("x|y",), ("z",), ("w",)]),
        ("```\na\nx\n```\n", ["a"], [("x",)]),
        ('size,n\n5" nail,1\n6" nail,2\n', ["size", "n"], [('5" nail', "1"), ('6" nail', "2")]),
        ("#,n\n#1,2\n", ["#", "n"], [("#1", "2")]),
        ("land,2019,2020\nfr,1,2\n", ["land", "2019", "2020"], [("fr", "1", "2")]),
        ("a,b\n,n/a\n1,2\n", ["a", "b"], [(None, "n/a"), ("1", "2")]),
        ("a,n\nTotal,1\nx,2\nTotal,3\n", ["a", "n"], [("Total", "1"), ("x", "2"), ("Total", "3")]),
        ("1,x\n2,y\n", ["column_1", "column_2"], [("1", "x"), ("2", "y")]),
        ("a,b\n", ["a", "b"], []),
        ("a,b", ["a", "b"], []),
        ("", [], []),
        ("\n \n", [], []),
    ],
)
def test_csv_that_only_looks_untidy_loses_nothing(read, text, names, rows):
    assert read(text) == (names, rows)


def test_what_is_left_out_is_noted(save):
    with opened(save("Report\n\n" + HEAD + ",,EUR\n" + BODY + "Total,,24.5\n")) as relation:
        assert contents(relation) == CLEAN
        assert relation.columns[0] == Column("id", "", LogicalType.TEXT, loose=True)
        assert relation.notes == (
            "t.csv: the lines above the header were skipped",
            "t.csv: a row of units below the header was skipped",
            "t.csv: a totals row at the bottom was left out",
        )


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("t.csv", CSV + "4,secret\n", "line 5: 2 fields where the header has 3"),
        ("t.csv", CSV + "4,secret,x,5\n", "line 5: 4 fields"),
        ("t.csv", CSV + "4,secret, x,\n", "line 5: 4 fields"),
        ("t.csv", 'Title\n\na,b\n1,"x\ny"\n2,z\nsecret\n', "line 7: 1 field "),
        ("t.csv", "a,b\n1,secret,3\n4,5,6\n", "line 2: 3 fields"),
        ("t.csv", "a,b\nx,secret,z\nu,v,w\n", "line 2: 3 fields"),
        ("t.csv", "tags\nx;secret;z\nu;v;w\n", "line 2: 3 fields"),
        ("t.csv", CSV + '4,"secret,5\n6,x,7\n', "line 5: a quote is not closed"),
        ("t.csv", CSV + '4,"a "secret" b",5\n', "line 5: a quote is not closed"),
        ("t.csv", CSV + "secret" * 400_000, "line 5: longer than 2,000,000"),
        ("t.csv", "secret," * 2_001, "line 1: 2,001 columns"),
        ("t.jsonl", JSONL + '\n{"a": secret}\n', "line 5: not valid JSON"),
        ("t.jsonl", JSONL + '{"a": "secret\n' + JSONL, "line 4: not valid JSON"),
        ("t.jsonl", JSONL * 2_000 + '"secret"\n', "line 6001: a record that is not a JSON object"),
        ("t.json", '[{"a": "secret"},\n', "ends before its array is closed"),
        ("t.parquet", "secret", "not Parquet"),
        ("t.csv.gz", "secret", "is corrupt"),
        ("t.zip", "secret", "is corrupt"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_line_is_named_and_never_quoted(read, name, text, cause):
    with pytest.raises(SourceError, match=cause) as caught:
        read(text, name)
    assert name in caught.value.message
    assert caught.value.hint
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize("suffix", PACKERS)
def test_compressed_files(read, suffix):
    pack = PACKERS[suffix]
    assert read(pack(CSV.encode()), f"t.csv.{suffix}") == CLEAN
    assert read(pack(JSONL.encode()), f"t.NDJSON.{suffix}") == CLEAN
    assert read(pack(parquet(a=[1])), f"t.parquet.{suffix}") == (["a"], [(1,)])
    whole = pack(("a\n" + "".join(f"{number}\n" for number in range(60_000))).encode())
    with pytest.raises(SourceError, match="cut short"):
        read(whole[: len(whole) * 3 // 4], f"t.csv.{suffix}")


def test_a_zip_has_the_format_of_its_file_and_no_copy_is_left(read, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    assert read(zipped(JSONL, "inner.jsonl"), "t.zip") == CLEAN
    assert not list(scratch.iterdir())


@pytest.mark.parametrize(("name", "text"), [("t.csv", CSV), ("t.jsonl", JSONL)])
def test_the_encoding_is_given_not_guessed(read, name, text):
    assert read(text.encode("cp1252"), name, "cp1252") == CLEAN
    with pytest.raises(SourceError, match=r"not utf-8 text\nhint: set `encoding:`"):
        read(text.encode("cp1252"), name)


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.jsonl", "t.json", "t.csv.gz"])
@pytest.mark.parametrize(("encoding", "given"), [("utf-16-le", "utf-8"), ("utf-16-be", "cp1252"), ("utf-8", "cp1252")])
def test_a_byte_order_mark_gives_the_encoding(read, name, encoding, given):
    text = {"tsv": SAVED["separator '\\t'"], "jsonl": JSONL, "json": f'{{"data": [{",".join(JSONL.splitlines())}]}}'}
    data = ("\ufeff" + text.get(name[2:], CSV)).encode(encoding)
    assert read(gzip.compress(data) if name.endswith(".gz") else data, name, given) == CLEAN


def test_a_bad_byte_deep_in_a_file(read):
    with pytest.raises(SourceError, match="not utf-8 text"):
        read((HEAD + BODY * 5_000).encode() + b"4,\xff,5\n")


@pytest.mark.parametrize("name", ["a b (2)/t [1].CSV", "*?/it's.csv", "Ünï-数据/表.csv", "a\\b[1].csv", "a=1/t.csv"])
def test_awkward_paths(read, name):
    assert read(CSV, name) == CLEAN


def test_an_ascii_locale(save):
    script = """if True:
        import pathlib, sys
        from headwater.sources.files import Files
        source = Files("s", pathlib.Path(sys.argv[1]))
        with source.open(table := source.tables()[0]) as relation:
            print(ascii([table.name, *relation.query(f"FROM {relation.rows(['name'])}")[0]]))
    """
    env = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    printed = subprocess.check_output([sys.executable, "-c", script, save(CSV, "表.csv")], env=env, text=True)
    assert printed.strip() == ascii(["表", "Zoë"])


@pytest.mark.parametrize(
    "text",
    [
        JSONL,
        "\ufeff" + JSONL.replace("\n", "\r\n"),
        JSONL.replace("\n", "\r"),
        JSONL.replace("\n", "\n  \n") + "\0\0",
        JSONL.replace("\n", ",\n"),
        JSONL.replace(',"', ',\n  "'),
        JSONL.replace("ë", "e\\u0308"),
        JSONL.replace('"name":"b', '" Name":"b').replace('"name":null,', ""),
        f"```json\n// made by hand\n{JSONL}```",
        "[" + ",".join(JSONL.splitlines()) + "]",
        "[\n" + JSONL.replace("\n", ",\n") + "]\n",
    ],
)
def test_json_as_people_save_it(read, text):
    assert read(text, "t.json") == CLEAN


def test_json_values_arrive_as_text(read):
    text = '{"a/b": " x ", "o": {"k": [1, null]}, "n": NaN, "N": -Infinity, "": true, "*": ""}\n{}\n'
    assert read(text, "t.jsonl") == (
        ["a/b", "o", "n", "N_2", "column_5", "*"],
        [(" x ", '{"k":[1,null]}', "NaN", "-Infinity", "true", ""), (None,) * 6],
    )


@pytest.mark.parametrize("text", ["", " \n", "[]"])
def test_empty_json(read, text):
    assert read(text, "t.json") == ([], [])


def test_json_keys_come_from_every_record_and_every_part_has_them_all(save):
    save('{"z": 1, "a": 2}\n' * 30_000 + '{"late": 3}\n', "e/2020-03-01.jsonl")
    with opened(save('{"b": 4}', "e/2020-03-02.jsonl").parent) as relation:
        assert [column.name for column in relation.columns] == ["z", "a", "late", "b", "file_date"]
        assert {part.columns for part in relation.dated_files.files} == {relation.columns}
        assert relation.query(f"SELECT count(*), max(late) FROM {relation.rows(['late'])}") == [(30_002, "3")]


def test_too_many_json_keys_keeps_the_commonest(save):
    text = "".join(f'{{"k{number}": 1}}\n' for number in range(1_200)) + '{"common": 1}\n' * 2
    with opened(save(text, "t.jsonl")) as relation:
        assert [column.name for column in relation.columns] == [*(f"k{number}" for number in range(999)), "common"]
        assert "1,000" in relation.notes[0]


def test_parquet_keeps_its_types_and_flattens_structs(save):
    data = parquet(file_index=[7], at=[datetime(2020, 3, 1)], user=[{"name": " x"}])
    with opened(save(data, "t.parquet.gzip")) as relation:
        assert [column.logical_type for column in relation.columns] == [
            LogicalType.INTEGER,
            LogicalType.TIMESTAMP,
            LogicalType.TEXT,
        ]
        assert contents(relation) == (["file_index", "at", "user.name"], [(7, datetime(2020, 3, 1), " x")])


def test_parquet_files_whose_types_conflict(save):
    save(parquet(a=[1], b=[1], c=[None], d=pa.array([1], pa.int8())), "t/dt=2020-03-01/0.parquet")
    save(b"", "t/dt=2020-03-02/0.parquet")
    path = save(parquet(B=["x"], a=[1.5], c=[True], d=[300], e=[{"f": 2}]), "t/dt=2020-03-03/0.parquet")
    with opened(path.parent.parent) as relation:
        assert [column.type for column in relation.columns] == [
            "DOUBLE",
            "VARCHAR",
            "BOOLEAN",
            "BIGINT",
            "BIGINT",
            "DATE",
        ]
        first, empty, _ = relation.dated_files.files
        assert [column.type for column in first.columns] == ["BIGINT", "BIGINT", "BOOLEAN", "TINYINT", "DATE"]
        assert empty.columns is None
        assert contents(relation) == (
            ["a", "b", "c", "d", "e.f", "dt"],
            [(1.0, "1", None, 1, None, date(2020, 3, 1)), (1.5, "x", True, 300, 2, date(2020, 3, 3))],
        )
        nothing = Window("dt", ((datetime(2021, 1, 1), datetime(2021, 1, 2)),))
        assert relation.query(f"SELECT sum(a) FROM {relation.rows(['a'], nothing)}") == [(None,)]


def test_a_window_on_a_parquet_column_is_pushed_down(save):
    with opened(save(parquet(n=[1, 2, 3], x=["a", "b", "c"]), "t.parquet")) as relation:
        assert relation.query(f"SELECT * FROM {relation.rows(['x'], Window('n', ((2, 3),)))}") == [("b",)]
