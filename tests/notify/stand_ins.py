"""One server on loopback that answers for each service, and refuses what that service's documentation rules out."""

import json
import re
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

ALERT_APIS = ("api.opsgenie.com/v2/alerts", "api.eu.opsgenie.com/v2/alerts")
ALERT_APIS += ("api.atlassian.com/jsm/ops/integration/v2/alerts",)


class Services(ThreadingHTTPServer):
    """The path of a request begins with the host that it was meant for."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.messages = []  # the bodies that it accepted
        self.alerts = {}  # those that are open, by id, with their urgency
        self.refusals = []  # of requests that broke a rule
        self.busy, self.times = [], []  # the status and Retry-After of its next answers; when each request came
        self.slack_at = -1

    def answer(self, address, query, headers, body):
        self.times.append(time.time())
        if self.busy:
            status, retry_after = self.busy.pop(0)
            return status, {"Retry-After": retry_after}, "{}"
        host = address.partition("/")[0]
        by_host = {
            "hooks.slack.com": self.slack,
            "discord.com": self.discord,
            "events.pagerduty.com": self.pagerduty,
            "alert.victorops.com": self.splunk,
            "flow.logic.azure.com": self.teams,
            "hook.example": lambda *_: (200, {}, ""),
        }
        try:
            found = by_host.get(host, self.alert_api)(address, query, headers, body)
        except (AssertionError, KeyError) as error:
            found = 400, {}, repr(error)
        (self.messages if found[0] < 300 else self.refusals).append(body if found[0] < 300 else found)
        return found

    def slack(self, address, query, headers, body):
        if time.monotonic() - self.slack_at < 1:
            return 429, {"Retry-After": "1"}, "rate_limited"
        self.slack_at = time.monotonic()
        for block in body["attachments"][0].get("blocks", ()):
            assert len(block.get("text", {}).get("text", "")) <= {"header": 150}.get(block["type"], 3000)
        return 200, {}, "ok"

    def discord(self, address, query, headers, body):
        assert len(body["content"]) <= 2000
        return 200, {}, "{}"

    def teams(self, address, query, headers, body):
        (card,) = body["attachments"]
        assert card["contentType"] == "application/vnd.microsoft.card.adaptive" and query["sig"]
        assert int(headers["content-length"]) <= 28_000
        return 202, {}, ""

    def pagerduty(self, address, query, headers, body):
        assert len(body["dedup_key"]) <= 255
        if body["event_action"] == "resolve":
            self.alerts.pop(body["dedup_key"], None)
        else:
            assert body["event_action"] == "trigger" and len(body["payload"]["summary"]) <= 1024
            self.alerts[body["dedup_key"]] = body["payload"]["severity"]
        return 202, {}, "{}"

    def splunk(self, address, query, headers, body):
        assert address.endswith("/alert/key/routing") and len(body["state_message"]) <= 20_480
        if body["message_type"] == "RECOVERY":
            self.alerts.pop(body["entity_id"], None)
        else:
            assert body["message_type"] in ("CRITICAL", "WARNING")
            self.alerts[body["entity_id"]] = body["message_type"]
        return 200, {}, '{"result": "success"}'

    def alert_api(self, address, query, headers, body):
        """Opsgenie's and Jira's. A second alert with the alias of an open one changes nothing."""
        assert headers["authorization"] == "GenieKey key"
        if address in ALERT_APIS:
            assert len(body["message"]) <= 130 and len(body["description"]) <= 15_000 and len(body["alias"]) <= 512
            assert re.fullmatch("P[1-5]", body["priority"])
            self.alerts.setdefault(body["alias"], body["priority"])
        else:
            api, alias, action = address.rsplit("/", 2)
            assert api in ALERT_APIS and (action, query) == ("close", {"identifierType": ["alias"]})
            assert len(body["note"]) <= 25_000
            self.alerts.pop(alias, None)
        return 202, {}, '{"result": "Request will be processed", "requestId": "not the id of the alert"}'


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        url, body = urlsplit(self.path), json.loads(self.rfile.read(int(self.headers["content-length"])))
        status, headers, text = self.server.answer(url.path[1:], parse_qs(url.query), self.headers, body)
        self.send_response(status)
        for name, value in (headers | {"content-length": str(len(text))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *arguments):
        pass
