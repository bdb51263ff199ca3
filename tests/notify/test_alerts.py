import hmac
from base64 import b64encode

import pytest
from notify.stories import soft_then_hard
from warehouse import DAYS, configure, day, on, orders, save, spoil

from headwater.notify import senders


def channel(hook, name="", more=""):
    return f"{{webhook: 'http://{hook.host}/{name}', secret: hush, {more}}}"


@pytest.fixture
def watched(project, hook, load):
    configure(project, f"alerts: {{team: {channel(hook)}}}")
    load(DAYS)
    return project


def test_one_message_when_it_opens_and_one_when_it_ends(watched, hook, load):
    for days in (1, 1, 2):
        load(DAYS + days, [DAYS, DAYS + 1])
    (opened,) = hook.taken()
    assert opened["title"] == "Hard: incident 1 in orders"
    assert "amount was null in 100% of rows" in opened["text"] and "Likely cause" in opened["text"]
    assert opened["link"] == "http://127.0.0.1:8642/incidents/1"
    load(DAYS + 3, [DAYS, DAYS + 1])
    load(DAYS + 3.5, rows=orders(DAYS + 3))
    assert hook.events() == ["opened", "ended"]
    assert "have not been repaired" in hook.taken()[1]["text"]
    assert [each.kind for each in watched.explain(1).timeline] == ["opened", "ended", "repaired"]


def test_a_repair_is_told_as_one(watched, hook, load):
    load(DAYS + 1, [DAYS])
    load(DAYS + 1.1, rows=orders(DAYS + 1))
    assert hook.taken()[1]["incidents"][0]["repaired"] and "No bad period is left" in hook.taken()[1]["text"]


def test_a_first_scan_sends_one_summary_and_nothing_of_the_past(project, hook, load):
    configure(project, f"alerts: {{team: {channel(hook)}}}")
    rows = spoil(spoil(orders(), [18], amount=None), [DAYS - 1], amount=0)
    assert len(load(DAYS, rows=spoil(rows, range(DAYS - 3, DAYS), customer_id=None)).incidents) == 3
    (summary,) = hook.taken()
    assert (summary["event"], summary["title"], len(summary["incidents"])) == ("summary", "2 open incidents, 2 hard", 2)
    assert [each.reason for each in project.alerts(1)] == ["it was already over"]


def test_a_fault_that_came_and_went_between_scans_is_told_once(watched, hook, load):
    load(DAYS + 4, [DAYS + 1])
    assert hook.events() == ["opened"] and "have not been repaired" in hook.taken()[0]["text"]
    assert hook.taken()[0]["title"] == "Hard, and now over: incident 1 in orders"


def test_routing_by_severity_table_and_owner(project, hook, load):
    wants = {
        "all": "",
        "hard": "severity: hard",
        "ours": "owners: Finance",
        "theirs": "owners: ads",
        "other": "tables: x*",
    }
    channels = ", ".join(f"{name}: {channel(hook, name, more)}" for name, more in wants.items())
    configure(project, f"alerts: {{{channels}}}\ntables: {{orders: {{owners: finance}}}}")
    load(DAYS)
    soft_then_hard(load)
    both = ["opened", "hardened"]
    assert [hook.events(f"/{name}") for name in wants] == [both, ["hardened"], both, [], []]
    assert {each.reason for each in project.alerts() if each.channel == "theirs"} == {
        "it concerns none of the channel's owners"
    }


def test_the_webhook_is_signed(watched, hook, load):
    load(DAYS + 1, [DAYS])
    ((_, headers, body, _),) = hook.requests
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    assert headers["webhook-signature"] == f"v1,{b64encode(hmac.digest(b'hush', signed, 'sha256')).decode()}"


@pytest.mark.parametrize("status", [302, 429, 503])
def test_a_failure_is_tried_again_with_the_same_key_and_in_order(watched, hook, load, status):
    hook.status = status
    assert load(DAYS + 1, [DAYS]).undelivered == (
        f"alerts to team are waiting to be sent again: it answered with status {status}",
    )
    load(DAYS + 2, [DAYS])
    failed = {headers["webhook-id"] for _, headers, _, _ in hook.requests}
    hook.status = 200
    assert not load(DAYS + 3, [DAYS]).undelivered
    assert hook.events() == ["opened", "ended"] and failed == {hook.taken()[0]["key"]}


def test_a_kill_after_sending_repeats_the_message(watched, hook, load, clock, monkeypatch):
    def killed(*arguments):
        raise KeyboardInterrupt(send(*arguments))

    send = senders.send
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(senders, "send", killed)
        load(DAYS + 1, [DAYS])
    watched.send_alerts()
    assert len(hook.taken()) == 1  # it may still be in the other process's hands
    clock.to(DAYS + 1.01)
    watched.send_alerts()
    assert hook.taken() == hook.taken()[:1] * 2


def test_a_silence_expires(watched, hook, load):
    watched.silence("orders", "migration", "36h")
    load(DAYS + 1, [DAYS])
    assert not hook.requests and "migration" in watched.alerts()[0].reason
    load(DAYS + 2, [DAYS, DAYS + 1])
    assert hook.events() == ["opened"]


def test_what_ends_within_a_silence_is_never_told(watched, hook, load):
    watched.silence("*", "migration", "60h")
    for days in (1, 2, 3):
        load(DAYS + days, [DAYS])
    assert not hook.requests and {each.fate for each in watched.alerts()} == {"skipped"}


def test_a_mark_ends_it_and_a_look_into_the_past_sends_nothing(watched, hook, load):
    load(DAYS + 1, [DAYS, 20])
    sent = len(hook.requests)
    assert watched.scan(as_of=day(21)).incidents and len(hook.requests) == sent
    watched.mark(watched.incidents()[-1].id, "false-alarm")
    assert "false alarm" in hook.taken()[-1]["text"]


@pytest.mark.parametrize(("column", "value"), [("status", "s3cret"), ("amount", 987654)])
def test_values_leave_only_where_they_are_allowed(project, hook, load, column, value):
    configure(project, f"alerts: {{shy: {channel(hook, 'shy')}, open: {channel(hook, 'open', 'values: true')}}}")
    load(DAYS)
    rows = orders(DAYS + 1)
    for n, row in enumerate(on(rows, DAYS)):
        row[column] = value + n / 1000 if column == "amount" else value
    load(DAYS + 1, rows=rows)
    shy, told = (str(hook.taken(path)).replace(",", "") for path in ("/shy", "/open"))
    assert column in shy and str(value) not in shy and "'paid'" not in shy and str(value) in told


def test_email_and_a_name_that_would_add_a_header(project, shop, clock, mailbox):
    configure(project, f"alerts: {{mail: '{mailbox.url}'}}")
    project.scan(save(shop, spoil(orders(), [DAYS - 1], amount=None), "a\r\nBcc: x@example.com <b>"))
    (mail,) = mailbox
    assert mail["subject"].startswith("Hard: incident 1") and not mail["bcc"]
    assert "amount was null" in mail.get_body(["plain"]).get_content()
    assert mail.get_body(["html"]) is None


def test_the_heartbeat_follows_each_scan(project, hook, load):
    configure(project, f"heartbeat: http://{hook.host}/beat")
    load(DAYS)
    project.scan(dry_run=True)
    assert [path for path, *_ in hook.requests] == ["/beat"]


def test_a_channel_that_is_wrong_is_told_without_its_url(project, hook, load, cli):
    configure(project, f"alerts: {{a: 'nosuch://hunter2', b: '${{UNSET}}', c: 'json://{hook.host}/'}}")
    ran = cli("alerts", "--test", "--json")
    assert (ran.code, [name for name, why in ran.json["failures"].items() if why]) == (3, ["a", "b"])
    assert hook.taken()[0]["title"] == "A test from Headwater"
    assert len(load(DAYS, [DAYS - 1]).undelivered) == 2
    assert b"hunter2" not in (project.folder / ".headwater/state.db").read_bytes() + ran.out.encode()


def test_a_silence_does_not_swallow_the_end_of_what_was_told(watched, hook, load):
    soft_then_hard(load, lambda: watched.silence("orders", "known", "5d"))
    load(DAYS + 3, rows=orders(DAYS + 3))
    assert hook.events() == ["opened", "ended"]


def test_what_opened_and_turned_hard_in_a_silence_is_told_once(watched, hook, load, clock):
    watched.silence("orders", "known", "60h")
    soft_then_hard(load)
    clock.to(DAYS + 2.6)
    watched.send_alerts()
    assert [each["title"] for each in hook.taken()] == ["Hard: incident 1 in orders"]


@pytest.fixture
def merge(project, shop, clock):
    """Two tables break one after the other, and then one turns out to be made from the other."""

    def story(alerts, before_merging=lambda: None):
        configure(project, f"alerts: {alerts}")
        for table in ("copy", "orders"):
            save(shop, orders(), table)
        project.scan(shop)
        clock.to(DAYS + 1)
        for table in ("copy", "orders"):
            project.scan(save(shop, spoil(orders(DAYS + 1), [DAYS], amount=None), table), tables=table)
        before_merging()
        configure(project, f"alerts: {alerts}\nlineage: {{edges: [{{from: orders.amount, to: copy.amount}}]}}")
        clock.to(DAYS + 1.1)
        project.scan()
        assert [each.id for each in project.incidents()] == [1]

    return story


def test_a_channel_follows_its_incident_into_a_merge(project, hook, merge):
    merge(f"{{ours: {channel(hook, 'ours', 'tables: orders')}, all: {channel(hook, 'all')}}}")
    project.mark(1, "resolved")
    assert hook.events("/ours") == ["opened", "merged", "opened", "ended"]
    assert hook.events("/all") == ["opened", "opened", "merged", "ended"]


def test_what_merged_while_the_channel_was_down_is_not_called_well(hook, merge):
    hook.status = 503
    merge(f"{{team: {channel(hook)}}}", lambda: setattr(hook, "status", 200))
    assert [each["title"] for each in hook.taken()] == ["Hard: incident 1 in orders and copy"]


def test_looking_in_during_a_scan_does_not_split_its_news(project, shop, hook):
    configure(project, f"alerts: {{team: {channel(hook)}}}")
    for table, column in {"a": "amount", "b": "status", "c": "customer_id"}.items():
        save(shop, spoil(orders(), [DAYS - 1], **{column: None}), table)
    project.scan(shop, progress=lambda *_: project.send_alerts())
    assert len(hook.taken()) == 1


def test_an_incident_that_spreads_is_told_to_the_owners_whom_it_now_reaches(project, hook, load, shop):
    settings = f"alerts: {{ads: {channel(hook, '', 'owners: ads')}}}\ntables: {{copy: {{owners: ads}}}}"
    configure(project, settings + "\nlineage: {edges: [{from: copy, to: elsewhere}]}")
    save(shop, orders(DAYS + 3), "copy")
    load(DAYS)
    load(DAYS + 1, [DAYS])
    assert not hook.requests
    configure(project, settings + "\nlineage: {edges: [{from: orders.amount, to: copy.amount}]}")
    for days in (1.1, 1.2):
        load(DAYS + days, rows=spoil(orders(DAYS + 1), [DAYS], amount=None))
    load(DAYS + 2, [DAYS])
    assert hook.events() == ["opened", "ended"]
    assert hook.taken()[0]["incidents"][0]["owners"] == ["ads"]
