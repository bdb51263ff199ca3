"""One bad file is a finding about that file, and the rest of its table is measured."""

import pytest
from warehouse import DAYS, anomalies, configure, day, orders, save, utc, values

from headwater import SourceError

RECENT = range(DAYS - 12, DAYS)
DAMAGE = {
    "csv": lambda data: data + b"7,secret\n" + data[-200:].partition(b"\n")[2],
    "jsonl": lambda data: data + b'{"a": secret}\n',
    "parquet": lambda data: data[:-20],
    "orc": lambda data: data[:-20],
}


def deliver(project, suffix="csv", name="in/orders_{}.{}"):
    return [save(project.folder / name.format(f"{day(n):%F}", suffix), orders([n])) for n in RECENT]


def damage(path):
    whole = path.read_bytes()
    path.write_bytes(DAMAGE[path.suffix[1:]](whole))
    return whole


@pytest.mark.parametrize("suffix", DAMAGE)
def test_it_blocks_until_it_is_repaired(project, clock, suffix):
    configure(project, "sources: {s: in}\ntables: {orders: {rules: [{not_null: [amount]}]}}")
    whole = damage(bad := deliver(project, suffix)[-3])
    for hour in (0, 1):
        clock.to(DAYS + hour / 24)
        result = project.scan()
        assert (result.exit_code, result.errors, result.tables[0].rows) == (1, (), 11 * 40)
        (incident,) = result.incidents
        assert f"the file {bad.name} could not be read" in incident.summary
        assert "secret" not in incident.summary
    assert [rule.state for rule in project.rules()] == ["unevaluated"]
    assert project.gate("orders", check=False).exit_code == 1
    assert project.gate("orders", period=(utc(DAYS - 1), utc(DAYS)), check=False).passed
    bad.write_bytes(whole)
    clock.to(DAYS + 0.1)
    assert project.gate("orders", check=False).passed
    assert not project.incidents()
    assert [rule.state for rule in project.rules()] == ["passing"]
    assert values(project, "row_count")[DAYS - 3] == 40


@pytest.mark.parametrize("name", ["{}_{}.csv", "{}/{}/x.csv"])
def test_in_a_landing_zone_it_clears_when_it_is_removed(project, clock, name):
    configure(project, "sources: {landing: {path: in, landing: true}}")
    for each in ("web", "app"):
        deliver(project, name="in/" + name.format(each, "{}"))
    damage(bad := save(project.folder / "in" / name.format("acme", f"{day(DAYS - 2):%F}"), orders(1)))
    for hour in (0, 1):
        clock.to(DAYS + hour / 24)
        result = project.scan()
        assert (result.exit_code, result.tables[0].rows) == (1, 24 * 40)
        assert "acme" in anomalies(result.incidents, "file_unreadable")[0].detail
    bad.unlink()
    clock.to(DAYS + 0.1)
    assert project.scan().exit_code == 0


def test_damage_behind_a_sound_parquet_footer(project):
    bad = deliver(project, "parquet")[-3]
    whole = bad.read_bytes()
    bad.write_bytes(whole[:4] + b"\xff" * 300 + whole[304:])
    for _ in range(2):
        result = project.scan(bad.parent)
        assert (result.exit_code, result.tables[0].rows, result.tables[0].unmeasured) == (1, 11 * 40, {})
        assert bad.name in result.incidents[0].summary


def test_a_garbled_file_changes_no_schema(project):
    (bad := deliver(project)[-1]).write_text('order_id,a\n"x\0\n1,2,3')
    result = project.scan(bad.parent)
    assert [each.metric for each in anomalies(result.incidents)] == ["file_unreadable"]


def test_an_undated_one_blocks_every_period(project):
    for number in RECENT:
        path = save(project.folder / f"in/part-{number}.csv", orders([number]))
    damage(path)
    assert project.scan(path.parent).tables[0].rows == 11 * 40
    assert not project.gate("in", period=(utc(DAYS - 5), utc(DAYS - 4)), check=False).passed


def test_a_new_setting_may_repair_it(project, clock):
    configure(project, "sources: {s: in}")
    extra = deliver(project)[-1].with_stem(f"orders_{day(DAYS - 1):%F}_2")
    extra.write_bytes("order_id,created_at,customer_id,status,amount\n9999,2025-02-09,1,payé,90\n".encode("cp1252"))
    assert "set `encoding:`" in project.scan().incidents[0].summary
    configure(project, "sources: {s: {path: in, encoding: cp1252}}")
    clock.to(DAYS + 0.1)
    assert project.scan().exit_code == 0
    assert values(project, "row_count")[DAYS - 1] == 41


def test_what_cannot_tell_of_it_refuses_the_table(project):
    damage(bad := deliver(project)[0])
    with pytest.raises(SourceError, match=bad.name):
        project.compare(bad.parent, bad.parent)
    with pytest.raises(SourceError, match=bad.name):
        project.profile(bad.parent)


def test_a_table_with_no_good_file_is_not_measured(project):
    for path in deliver(project):
        damage(path)
    assert project.scan(path.parent).exit_code == 3


def test_a_file_without_its_header_keeps_its_first_row(project, clock):
    last = deliver(project)[-1]
    whole = last.read_text()
    last.write_text(whole.partition("\n")[2])
    result = project.scan(last.parent)
    assert (result.exit_code, result.tables[0].rows) == (1, 12 * 40)
    assert [each.metric for each in anomalies(result.incidents)] == ["header_missing"]
    assert set(values(project, "null_rate", "amount").values()) == {0}
    last.write_text(whole)
    clock.to(DAYS + 0.1)
    result = project.scan()
    assert (result.exit_code, result.tables[0].notes) == (0, ())


def test_what_was_left_out_is_said_wherever_the_file_is_used(project, clock):
    (path := project.folder / "t.csv").write_text("brand,litres\nAral,120\nEsso,80\nTotal,200\n")
    configure(project, "sources: {s: t.csv}\ntables: {t: {rules: [{column: litres, max: 150}]}}")
    note = "t.csv: a totals row at the bottom was left out"
    for hour in (0, 1):
        clock.to(DAYS + hour / 24)
        assert project.scan().tables[0].notes == (note,)
        assert project.gate("t").reasons == [f"t: {note}"]
    assert f"in B, {note}" in str(project.compare(path, path).to_dict())
    path.write_text("brand,litres\nAral,120\nEsso,80\n")
    clock.to(DAYS + 0.1)
    assert project.gate("t").reasons == []


def test_files_that_may_hold_data_are_not_skipped_in_silence(project):
    folder = deliver(project)[0].parent
    for name in ("refunds.xml", "dump", "orders.csv.gpg", "_late.csv", "README.md", "load.py", "orders.csv.md5"):
        (folder / name).write_text("x")
    (folder / "READY").touch()
    assert project.scan(folder).to_dict()["skipped"] == [
        "in: _late.csv was not read: a name that starts with _ marks what a job keeps for itself",
        "in: dump, orders.csv.gpg, refunds.xml were not read: the name gives no format that Headwater reads",
    ]
