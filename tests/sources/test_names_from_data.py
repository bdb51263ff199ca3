"""A name that comes from the data is a value: it reaches neither the store nor any output."""

import json
import random

import boto3
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from warehouse import DAYS, configure, day, orders, save

from headwater.sources.files import Files

PEOPLE = ["Maria Gonzalez", "John Smith", "Anna Meier", "Zelda Quist", "Peter Olsen"]
HANDLES = [f"zq{a}{b}" for a in "abcdefg" for b in "uvwxyz"]


def everything(project, *sources):
    """All that a scan shows and stores."""
    shown = json.dumps(project.scan(*sources).to_dict()) + json.dumps(project.tables().to_dict())
    stored = b"".join(path.read_bytes() for path in (project.folder / ".headwater").rglob("*") if path.is_file())
    return (shown + stored.decode("latin-1")).lower()


def read(path):
    source = Files("s", path)
    with source.open(*source.tables()) as relation:
        return [each.name for each in relation.columns], relation.query(f"SELECT count(*) FROM {relation.rows([])}")[0][
            0
        ]


@pytest.mark.parametrize(
    "text",
    [
        "Zelda Quist,HIV positive,hunter2pw\nMaria Gonzalez,asthma,pw0.81x\nJohn Smith,asthma,pw0.12x\n",
        "Zelda Quist,Oslo\nOdile Varga,Lyon\nTomasz Wrona,Gdansk\n",
        "Zelda,Quist,gout\nMaria,Gonzalez,flu\nJohn,Smith,gout\n",
        "zelda,zq@example.org\nbo,\nmo,mo@example.org\n",
        "Zelda Quist;;41\nMaria Gonzalez;7;50\nJohn Smith;8;60\n",
        "Zelda Quist,withheld,41\nMaria Gonzalez,7,50\nJohn Smith,8,60\n",
        "AB-10443,open\nAB-10444,shut\nAB-10445,shut\n",
        "Zelda Quist,1984-03-02,41\n",
        "Zelda Quist,HIV positive,hunter2pw\nBo Ek,asthma,abc\nYara Oz,diabetes,qwerty\n",
    ],
)
def test_a_lone_file_without_a_header(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    names, rows = read(tmp_path / "t.csv")
    assert (names[:2], rows) == (["column_1", "column_2"], text.count("\n"))


@pytest.mark.parametrize(
    "text",
    [
        "Full Name,Home Town\nMaria Gonzalez,San Diego\nJohn Smith,New York\n",
        "Fruit,Flavour\nApple,Sweet\nLemon,Sour\n",
        "Account Executive,Territory\nMaria Gonzalez,North\nJohn Smith,South\n",
        "Vorname,Wohnort\nMaria,Ulm\nPeter,Bonn\n",
        "ann_return,ann_vol\n1,2\n3,4\n",
        "Mark Price,Max Temp\n1,2\n3,4\n",
        "wavelength,400,410\n1,0.5,0.6\n2,0.7,0.8\n",
        "land,2020-01-01,2020-01-02\nfr,1,2\nde,3,4\n",
        "col1,col2\nval1,val2\nval3,val4\n",
        "foo,bar\nx,y\nfoo,bar\nz,w\n",
        "pk_customer_order,TotalRevenueLast365DaysUsd\n",
        "iso3166,en\nDE,Germany\nFR,France\n",
        "Make,Model,Body Style\nFord,Focus,Station Wagon\nFiat,Panda,City Car\n",
        "Departure Airport,Arrival Airport\nNew York,San Diego\nLos Angeles,Las Vegas\n",
        "Respondent,Q1a,Q1b\nr1,3-Agree,2-Neutral\nr2,1-No,2-Neutral\n",
        "Head Coach,Club\nJohn Smith,Leeds\nMaria Gonzalez,Roma\n",
        "name,type\nname,text\ntype,text\n",
        "id,mark_px,ann_yield,bid_px,ask_px,open_interest\n1,2,3,4,5,6\n",
        "week,John Lewis,Robert Dyas,Home Bargains\n1,2,3,4\n",
        "model,mAP@0.5.95,precision@k.mean,v1.2.3.4\nx,1,2,3\n",
    ],
)
def test_a_header_that_looks_a_little_like_data(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    assert read(tmp_path / "t.csv")[0] == text.partition("\n")[0].split(",")


def test_the_header_that_pandas_gives_an_array(tmp_path):
    (tmp_path / "t.csv").write_text(",0,1,2\n0,1.5,2.5,3.5\n1,1.5,2.5,3.5\n")
    assert read(tmp_path / "t.csv") == (["column_1", "0", "1", "2"], 2)


@pytest.mark.parametrize(
    ("texts", "names"),
    [
        (["Big Cheese,Club\nJohn Smith,Leeds\n"] * 2, ["Big Cheese", "Club"]),
        (["foo,bar\nx,y\n", "foo,bar,baz\nx,y,z\n", "foo,bar,qux\nx,y,z\n"], ["foo", "bar", "baz", "qux"]),
        (["foo,bar\nx,y\n", "foo,bar\nz,y\n", "uno,dos\nv,y\n", "uno,dos\nw,y\n"], ["foo", "bar", "uno", "dos"]),
        (["Maria Gonzalez,gout\nJohn Smith,flu\n"] * 2, ["column_1", "column_2"]),
        (["id,foo,bar\n" + "1,x,y\n" * 5, "lfd,wer,wo\n" + "2,x,y\n" * 5], ["id", "foo", "bar", "lfd", "wer", "wo"]),
        (["zelda,gout\n", "bo,gout\n", "account_manager,user_name\n"], ["column_1", "column_2"]),
        (["name,reason\nbo,flu\n", "zelda,gout\n", "mo,cold\n"], ["name", "reason"]),
    ],
)
def test_what_the_first_rows_of_several_files_show(tmp_path, texts, names):
    for number, text in enumerate(texts):
        (tmp_path / f"{day(number):%F}.csv").write_text(text)
    assert read(tmp_path)[0] == [*names, "file_date"]


@pytest.mark.parametrize("bad", [[0], [5], [4, 5]])
def test_a_row_that_is_spelt_like_names_but_shares_none_with_the_header(project, bad):
    (project.folder / "t").mkdir()
    for number in range(6):
        first = "zelda,tulip_field,manager" if number in bad else "username,password,role"
        (project.folder / f"t/{day(number):%F}.csv").write_text(f"{first}\nbo,xyz,viewer\n")
    text = everything(project, project.folder / "t")
    assert "without its header" in text
    assert "zelda" not in text and "tulip" not in text
    assert project.tables()[0].rows == 6 + len(bad)


def test_a_second_file_shows_that_new_names_were_a_header(project):
    (project.folder / "t").mkdir()
    for number, header in enumerate(["city,team", "city,team", "comune,squadra", "comune,squadra"], DAYS - 4):
        (project.folder / f"t/{day(number):%F}.csv").write_text(f"{header}\nx{number},y\n")
        result = project.scan(project.folder / "t")
    assert (result.tables[0].rows, list(result.tables[0].warnings)) == (4, [])
    assert "renamed to comune and squadra" in result.incidents[0].summary


@pytest.mark.parametrize("name", ["t.csv", f"t_{day(DAYS - 1):%F}.csv"])
@pytest.mark.parametrize(
    ("text", "header", "names", "rows"),
    [("store,1,2\ns1,5,6\n", True, ["store", "1"], 1), ("red,small\nblue,large\n", False, ["column_1", "column_2"], 2)],
)
def test_a_setting_says_whether_there_is_a_header(project, name, text, header, names, rows):
    (project.folder / "in").mkdir()
    (project.folder / "in" / name).write_text(text)
    configure(project, "sources: {s: in}")
    assert project.scan().tables[0].rows != rows
    configure(project, f"sources: {{s: {{path: in, header: {header}}}}}")
    (table,) = project.scan().tables
    assert {each.name for each in table.columns} >= set(names)
    assert (table.rows, list(table.warnings)) == (rows, [])


@pytest.mark.parametrize("first", ["zelda,gout", "zelda,gout,extra", "zelda,email"])
@pytest.mark.parametrize("others", [1, 3])
def test_the_other_files_show_that_a_row_of_plain_words_is_data(project, s3, first, others):
    client, bucket = boto3.Session().client("s3"), s3.removeprefix("s3://")
    for number in range(others):
        client.put_object(Bucket=bucket, Key=f"t/{day(number):%F}.csv", Body=b"name,reason\nbo,flu\nmo,cold\n")
    client.put_object(Bucket=bucket, Key=f"t/{day(others):%F}.csv", Body=f"{first}\n".encode())
    assert "zelda" not in everything(project, f"{s3}/t")
    assert [each.name for each in project.tables()[0].columns] == ["name", "reason", "file_date"]


@pytest.mark.parametrize("last", [["zelda,pending\nbo,5\n"], ["zelda,gout\n", "zelda,flu\n"]])
def test_a_first_row_that_looks_a_little_like_a_header(tmp_path, last):
    for number, text in enumerate(["name,dose\nmo,1\n", *last]):
        (tmp_path / f"{day(number):%F}.csv").write_text(text)
    assert read(tmp_path) == (["name", "dose", "file_date"], 3)


def test_new_names_above_numbers_are_a_new_header(tmp_path):
    for number, header in enumerate(["alpha,beta", "alpha,beta", "gamma,delta"]):
        (tmp_path / f"{day(number):%F}.csv").write_text(f"{header}\n1,2\n")
    assert read(tmp_path) == (["alpha", "beta", "gamma", "delta", "file_date"], 3)


@pytest.mark.parametrize(
    "keys", [PEOPLE, HANDLES, [f"zq{n}@example.org" for n in range(4)]], ids=["names", "handles", "emails"]
)
@pytest.mark.parametrize("place", ["top", "column", "deeper"])
def test_the_keys_of_a_map(project, keys, place):
    draw, rows = random.Random(0), orders(10)
    for row in rows:
        scores = {key: {"n": 1} for key in draw.sample(keys, 2)}
        row |= scores if place == "top" else {"scores": scores if place == "column" else {"round": 1, "by": scores}}
    text = everything(project, save(project.folder / "orders.jsonl", rows))
    assert not [key for key in keys if key.lower() in text]
    columns = [each.name for each in project.tables()[0].columns]
    assert columns[5:] == {"top": [], "column": ["scores"], "deeper": ["scores", "scores.by", "scores.round"]}[place]


def test_a_pivot_and_a_struct_that_was_made_from_a_map(project):
    save(project.folder / "in/pivot.csv", [{"week": n, **dict.fromkeys(PEOPLE, n)} for n in range(9)])
    pq.write_table(
        pa.table({"by": [{"zelda@example.org": 1}, {"bo@example.org": 2}]}), project.folder / "in/map.parquet"
    )
    assert "zelda" not in everything(project, project.folder / "in")
    assert [table.rows for table in project.tables()] == [2, 9]


@pytest.mark.parametrize("landing", [False, True])
@pytest.mark.parametrize(
    "layout",
    [
        "{email}_{day}.csv",
        "{name} {day}.csv",
        "visits_{slug}_{day}.csv",
        "{name}/{day}.csv",
        "email={email}/dt={day}/a.csv",
        "patient={slug}/{day}.csv",
    ],
)
def test_the_names_of_files_and_partitions(project, landing, layout):
    configure(project, f"sources: {{s: {{path: in, landing: {landing}}}}}")
    for number in range(DAYS - 3, DAYS):
        for name in PEOPLE[1:4]:
            slug = name.lower().replace(" ", "_")
            path = layout.format(name=name, slug=slug, email=f"{slug}@example.org", day=f"{day(number):%F}")
            last = save(project.folder / "in" / path, orders([number], 10))
    last.write_text(last.read_text() + "ragged\n")
    text = everything(project)
    assert "could not be read" in text
    assert "zelda" not in text
    assert [table.rows for table in project.tables()] == [80]


@pytest.mark.parametrize("name", ["zelda@example.de", "zelda@example.de.xml", "john.zelda"])
def test_a_file_that_is_skipped(project, name):
    (save(project.folder / "in/t.csv", orders(1)).parent / name).write_text("x")
    text = everything(project, project.folder / "in")
    assert "* was not read" in text
    assert "zelda" not in text


def test_a_pivot_in_a_frame(project):
    assert "zelda" not in everything(project, {"pivot": pa.table({"week": [1], "zelda@example.org": [2]})})


@pytest.mark.parametrize(
    "files",
    [
        {"sam_entities": "a", "eve_logs": "a", "fx_quotes": "a", "gl_entries": "a"},
        {"john_lewis": "a", "robert_dyas": "a", "home_bargains": "a"},
        {"john_lewis": "a", "peter_jones": "b", "home_bargains": "c"},
        {"Mark Sheet": "a", "Frank Energie": "a"},
    ],
)
def test_files_that_only_seem_to_be_named_after_people(tmp_path, files):
    for name, column in files.items():
        save(tmp_path / f"{name}.csv", [{"id": 1, column: 2}])
    assert {table.name for table in Files("s", tmp_path).tables()} == files.keys()


def test_only_files_with_the_same_columns_are_one_table_of_people(project):
    for name in ("maria_gonzalez", "john_smith", "zelda_quist"):
        save(project.folder / f"in/{name}.csv", [{"id": 1, "a": 2}])
    save(project.folder / "in/fx_quotes.csv", [{"id": 1, "b": 2}])
    assert "keep_names: true" in everything(project, project.folder / "in")
    assert {table.name.rpartition(".")[2]: table.rows for table in project.tables()} == {"in": 3, "fx_quotes": 1}


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl"])
def test_a_setting_keeps_names(project, suffix):
    for name in ("john_lewis", "peter_jones"):
        save(project.folder / f"in/{name}.{suffix}", [{"id": 1, **dict.fromkeys(PEOPLE, 2)}])
    configure(project, "sources: {s: in}")
    assert sum("keep_names: true" in each for each in project.scan().tables[0].warnings) == 2
    configure(project, "sources: {t: {path: in, keep_names: true}}")
    found = {table.name: [each.name for each in table.columns] for table in project.scan().tables}
    assert found["t.main.john_lewis"] == found["t.main.peter_jones"] == ["id", *PEOPLE]


def test_a_number_inside_the_name_of_a_bad_file(project):
    save(project.folder / "in/statement_078-05-1120.csv", [{"a": 1, "b": 2}])
    (project.folder / "in/statement_219-09-9999.csv").write_text("a,b\n1,2,3\n4\n")
    text = everything(project, project.folder / "in")
    assert "could not be read" in text
    assert "219-09" not in text


@pytest.mark.parametrize("place", ["top", "column"])
def test_optional_fields_are_watched(project, place):
    named = "scroll depth referrer coupon rating zoom theme volume bitrate codec latency retries ISO8601 404"
    keys = [*named.split(), *(f"customfield_{10_000 + n}" for n in range(15))]
    rows = [{"plan": "a", key: n} for n, key in enumerate(keys * 5)]
    project.scan(save(project.folder / "t.jsonl", rows if place == "top" else [{"props": row} for row in rows]))
    assert {each.name.removeprefix("props.") for each in project.tables()[0].columns} >= set(keys)


def test_ordinary_names_stay(tmp_path):
    names = ["mark_price", "high_water_mark", "order_items", "Sales Report", "jean_sizes", "pk_customer_orders"]
    for name in names:
        save(tmp_path / f"{name}.csv", [{"n": 1}])
    assert {table.name for table in Files("s", tmp_path).tables()} == set(names)
