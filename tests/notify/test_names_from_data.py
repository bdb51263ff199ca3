"""Data that arrives as a name is a value like any other: only a channel that may quote values is told it."""

import json

import pytest
from warehouse import DAYS, configure, day, orders, save, spoil, utc

WORD = "zebra"  # nothing marks it as private, so it is stored and shown on this machine


def partitions(folder, days, **fault):
    for number in days:
        for seed, shop in enumerate(("north", WORD)):
            rows = orders([number], seed=seed)
            rows = spoil(rows, [number], **fault) if shop == WORD else rows
            save(folder / f"shop={shop}/{day(number):%Y-%m-%d}.csv", rows)


def a_fault_in_one_partition(folder):
    partitions(folder, [DAYS], amount=None)


def the_other_partition_stops(folder):
    save(folder / f"shop={WORD}/{day(DAYS):%Y-%m-%d}.csv", orders([DAYS]))


def a_malformed_file(folder):
    partitions(folder, [DAYS])
    (folder / f"shop={WORD}/{day(DAYS):%Y-%m-%d}.csv").write_bytes(f'order_id,a\n"{WORD}\0\n1,2,3'.encode())


def a_file_with_no_header(folder):
    partitions(folder, [DAYS], status=WORD)
    file = folder / f"shop={WORD}/{day(DAYS):%Y-%m-%d}.csv"
    file.write_text(file.read_text().partition("\n")[2])


def a_job_that_writes_a_partition(folder):
    partitions(folder, [DAYS], amount=None)
    event = {"eventType": "COMPLETE", "eventTime": utc(DAYS).isoformat(), "run": {"runId": "1"}}
    event["job"] = {"namespace": "etl", "name": "export"}
    event["inputs"] = [{"namespace": "file", "name": "orders"}]
    event["outputs"] = [{"namespace": "s3://exports", "name": f"daily/shop={WORD} crossing/part"}]
    (folder.parent / "events/1.json").write_text(json.dumps(event))


@pytest.mark.parametrize("source", ["orders", "{path: orders, landing: true}"])
@pytest.mark.parametrize(
    "fault",
    [
        a_fault_in_one_partition,
        the_other_partition_stops,
        a_malformed_file,
        a_file_with_no_header,
        a_job_that_writes_a_partition,
    ],
)
def test_no_message_quotes_a_partition_or_a_file(project, clock, hook, mailbox, source, fault):
    shy = f"{{webhook: 'http://{hook.host}/shy', secret: hush}}"
    told = f"{{webhook: 'http://{hook.host}/told', secret: hush, values: true}}"
    alerts = f"alerts: {{shy: {shy}, told: {told}, mail: '{mailbox.url}'}}"
    configure(project, f"sources: {{files: {source}}}\nlineage: {{openlineage: [events]}}\n{alerts}")
    (project.folder / "events").mkdir()
    partitions(folder := project.folder / "orders", range(DAYS))
    project.scan()
    fault(folder)
    clock.to(DAYS + 1)
    project.scan()
    assert WORD in str(hook.taken("/told"))
    assert len(hook.taken("/shy")) == len(mailbox) == len(hook.taken("/told"))
    texts = [str(hook.taken("/shy")), *(f"{each['subject']} {each.get_content()}" for each in mailbox)]
    assert not [each for each in texts if WORD in each or "crossing" in each]


@pytest.mark.parametrize("name", ["zq@example.org", "+49 30 5550123", "ssn_219-09-9999"])
def test_a_database_column_with_a_private_name(project, clock, hook, cli, name):
    told = f"{{webhook: 'http://{hook.host}/told', secret: hush, values: true}}"
    configure(project, f"sources: {{shop: shop.duckdb}}\nalerts: {{told: {told}}}")
    rows = [row | {name: row["amount"]} for row in orders(DAYS + 1)]
    save(project.folder / "shop.duckdb", spoil(rows, [DAYS], **{name: None}))
    clock.to(DAYS + 1)
    assert name in project.scan().incidents[0].summary
    report = cli("report", "--json").out + cli("report", "--html", project.folder / "report.html").out
    for text in (str(hook.taken("/told")), report, (project.folder / "report.html").read_text()):
        assert "* was null" in text
        assert name.removeprefix("ssn_") not in text


def test_a_table_that_is_named_after_a_person(project, hook):
    shy = f"{{webhook: 'http://{hook.host}/shy', secret: hush}}"
    configure(project, f"sources: {{s: in}}\nalerts: {{shy: {shy}}}")
    project.scan(save(file := project.folder / "in/maria_gonzalez_test.csv", [{"a": 1, "b": 2}]).parent)
    project.scan(save(file, [{"a": 1}]).parent)
    assert "*_test" in str(hook.taken("/shy"))
    assert "gonzalez" not in str(hook.taken("/shy"))
