"""Each service's format and limits, against stand-ins."""

import re
import time
from datetime import UTC, datetime, timedelta
from email.utils import formatdate
from threading import Thread

import apprise
import pytest
import requests
from notify.stand_ins import Services
from notify.stories import soft_then_hard
from warehouse import DAYS, configure, orders, save, spoil

from headwater import Project
from headwater.config.operations import Channel
from headwater.model.incidents import Severity
from headwater.model.runs import Failure, Run
from headwater.notify import routing, senders
from headwater.notify.message import Message
from headwater.workflows.triage import alerts

SLACK, TEAMS = "https://hooks.slack.com/services/T1/B1/key", "workflows://flow.logic.azure.com/flow/key"
WEBHOOK = "{webhook: 'https://hook.example/', secret: hush}"
PAGERS = {
    "pagerduty://routing@key": ("warning", "critical"),
    "splunk://routing@key": ("WARNING", "CRITICAL"),
    "https://alert.victorops.com/integrations/generic/20131114/alert/key/routing": ("WARNING", "CRITICAL"),
    "opsgenie://key/#data?region=eu": ("P3", "P1"),
    "jira://key": ("P3", "P1"),
}


@pytest.fixture
def services(monkeypatch):
    """Every request is turned to the stand-in, below the code that is tested."""
    send = requests.adapters.HTTPAdapter.send

    def turned(adapter, request, **options):
        request.url = re.sub("^https?://", f"http://127.0.0.1:{server.server_port}/", request.url)
        return send(adapter, request, **options | {"proxies": {}})

    def throttle(service, last_io=None, wait=None):
        assert not wait, "a plugin that slept could wake after the test, and reach its real service"

    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", turned)
    monkeypatch.setattr(apprise.URLBase, "throttle", throttle)
    with Services() as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
    assert not server.refusals


def report(project, *jobs, failed=True, at=None):
    """Each job's failure is an incident. Nothing is sent until the next command."""
    at = (at or datetime.now(UTC)).isoformat()
    event = {"eventType": "FAIL" if failed else "COMPLETE", "eventTime": at, "run": {"runId": at}}
    project.receive(*(event | {"job": {"namespace": "etl", "name": job}} for job in jobs))


@pytest.fixture
def live(project):
    """On the real clock."""
    return Project(project.folder)


@pytest.mark.parametrize(("url", "urgencies"), PAGERS.items())
def test_a_pager_has_one_alert_that_follows_the_incident(project, services, load, url, urgencies):
    configure(project, f"alerts: {{pager: '{url}'}}")
    load(DAYS)
    seen = []
    soft_then_hard(load, lambda: seen.extend(services.alerts.values()))
    assert (*seen, *services.alerts.values()) == urgencies
    load(DAYS + 3)
    assert not services.alerts


@pytest.mark.parametrize("url", [*PAGERS, "splunk://routing@key/ours", "opsgenie://key?alias=ours"])
def test_recovery_resolves_only_its_own_alert(live, services, url):
    configure(live, f"alerts: {{pager: '{url}'}}")
    report(live, "a", "b")
    live.send_alerts()
    first, _ = services.alerts
    report(live, "b", failed=False)
    assert (live.send_alerts(), list(services.alerts)) == ([], [first])


def test_a_priority_in_the_url_is_kept(live, services):
    configure(live, "alerts: {pager: 'opsgenie://key?priority=P2'}")
    report(live, "a")
    live.send_alerts()
    assert list(services.alerts.values()) == ["P2"]


def test_a_first_scan_gives_a_pager_an_alert_for_each_incident(project, services, shop):
    configure(project, "alerts: {pager: 'splunk://routing@key'}")
    for table, column in {"a": "amount", "b": "status"}.items():
        save(shop, spoil(orders(), [DAYS - 1], **{column: None}), table)
    assert len(project.scan(shop).incidents) == len(services.alerts) == 2


def test_a_storm_is_one_alert_until_the_last_of_it_ends(live, services):
    configure(live, "alerts: {pager: 'pagerduty://routing@key'}")
    jobs = [f"job{number}" for number in range(12)]
    for some, failed, left in ((jobs, True, 1), (jobs[1:], False, 1), (jobs[:1], False, 0)):
        report(live, *some, failed=failed)
        assert (live.send_alerts(), len(services.alerts)) == ([], left)


def test_slack_gets_a_message_a_second_from_all_channels_and_commands(live, services):
    configure(live, f"alerts: {{a: '{SLACK}', b: '{SLACK}', bot: {WEBHOOK}}}")
    for job in ("a", "b"):
        report(live, job)
        assert not Project(live.folder).send_alerts()
    assert ["attachments" in each for each in services.messages] == [True, False, True, False, True, True]


def test_a_pipeline_is_held_only_so_long_and_nothing_is_lost(live, services, monkeypatch):
    monkeypatch.setattr(alerts, "TIME_LIMIT_IN_A_PIPELINE", timedelta(seconds=0.5))
    configure(live, f"alerts: {{team: '{SLACK}'}}")
    report(live, "a", "b", failed=False)
    report(live, "a", "b")
    live.record(Run("c", "1", now := datetime.now(UTC), now, Failure.FAILED))
    assert len(services.messages) == 1
    assert (live.send_alerts(), len(services.messages)) == ([], 3)


@pytest.mark.parametrize("channel", [WEBHOOK, SLACK, "jira://key"])
def test_a_short_retry_after_is_waited_for(live, services, channel):
    configure(live, f"alerts:\n  team: {channel}")
    services.busy = [(429, "2")]
    report(live, "a")
    assert not live.send_alerts()
    refused, accepted = services.times
    assert accepted - refused >= 2 and len(services.messages) == 1


@pytest.mark.parametrize("channel", [WEBHOOK, TEAMS, "discord://1234567890/token", "pagerduty://routing@key"])
@pytest.mark.parametrize("as_a_date", [False, True])
def test_a_long_retry_after_holds_back_the_whole_channel_and_no_command(project, services, clock, channel, as_a_date):
    configure(project, f"alerts:\n  team: {channel}")
    services.busy = [(503, formatdate(time.time() + 3600, usegmt=True)) if as_a_date else (429, "3600")]
    report(project, "a", at=clock.now)
    assert re.search("asked for a wait of 3,[56].. seconds", project.send_alerts()[0])
    clock.now += timedelta(minutes=58)
    report(project, "b", at=clock.now)
    assert project.send_alerts() and len(services.times) == 1
    clock.now += timedelta(minutes=2)
    assert (project.send_alerts(), len(services.messages)) == ([], 2)


def test_being_asked_to_wait_never_makes_it_give_up(project, services, clock, monkeypatch):
    monkeypatch.setattr(routing, "_PATIENCE", 3)
    configure(project, f"alerts: {{team: {WEBHOOK}}}")
    services.busy = [(429, "600")] * 4 + [(429, "when it suits")]
    report(project, "a", at=clock.now)
    for _ in range(6):
        project.send_alerts()
        clock.now += timedelta(minutes=10)
    assert (len(services.times), len(services.messages)) == (6, 1)


def test_the_requests_of_the_program_around_it_are_left_alone(services):
    assert senders.send(Channel(url=TEAMS), long_message()) is None
    services.busy = [(429, "5")]
    assert requests.post("https://hook.example/", json={}).status_code == 429


def long_message():
    lines, link = ("x" * 400,) * 11, "http://127.0.0.1/the-link"
    return Message("key", "summary", Severity.HARD, "T" * 150, lines, link, threads=("thread",))


@pytest.mark.parametrize(
    ("url", "text_in", "allowed"),
    [
        ("pagerduty://routing@key", lambda body: body["payload"]["summary"], range(1000, 1025)),
        ("discord://1234567890/token", lambda body: body["content"], range(1900, 2001)),
        ("slack://T1/B1/key?blocks=yes", lambda b: b["attachments"][0]["blocks"][1]["text"]["text"], range(2000, 3001)),
        ("slack://T1/B1/key", lambda body: body["attachments"][0]["text"], range(4400, 4500)),
        ("opsgenie://key", lambda body: body["description"], range(4400, 4500)),
        (TEAMS, lambda body: body["attachments"][0]["content"]["body"][1]["text"], range(4400, 4500)),
    ],
)
def test_a_long_message_is_cut_to_what_its_service_takes(services, url, text_in, allowed):
    assert senders.send(Channel(url=url), long_message()) is None
    (body,) = services.messages
    assert len(text_in(body)) in allowed and text_in(body).endswith("link")
    assert ".png" not in str(body)


@pytest.mark.parametrize("url", [TEAMS, "https://flow.logic.azure.com/workflows/a/triggers/manual/paths/invoke?sig=k"])
def test_teams_gets_a_blank_line_between_lines(services, url):
    assert senders.send(Channel(url=f"{url}, discord://1234567890/token"), long_message()) is None
    teams, discord = services.messages
    assert len(teams["attachments"][0]["content"]["body"][1]["text"].split("\n\n")) == 12
    assert "x\n\nx" not in discord["content"]
