import email
import email.policy
import json
import socket
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from aiosmtpd.controller import Controller
from warehouse import orders, save, spoil


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    """The channels' URLs name real services, so no name is ever looked up and no proxy is asked."""
    look_up = socket.getaddrinfo

    def refusing(host, *arguments, **options):
        if host != "127.0.0.1":
            raise socket.gaierror(f"a test would have reached {host}")
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", refusing)
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def load(project, shop, clock):
    def scan(days, bad=(), rows=None, **fault):
        save(shop, rows or spoil(orders(days), bad, **fault or {"amount": None}))
        clock.to(days)
        return project.scan(shop)

    return scan


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.requests.append((self.path, self.headers, body, self.server.status))
        self.send_response(self.server.status)
        self.send_header("location", "/elsewhere")
        self.send_header("content-length", "0")
        self.end_headers()

    do_GET = do_POST

    def log_message(self, *arguments):
        pass


class Hook(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Receiver)
        self.requests, self.status, self.host = [], 200, f"127.0.0.1:{self.server_port}"

    def taken(self, path="/"):
        """The bodies that it accepted."""
        return [json.loads(body) for at, _, body, status in self.requests if at == path and status == 200]

    def events(self, path="/"):
        return [each["event"] for each in self.taken(path)]


@pytest.fixture
def hook():
    with Hook() as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


class Mailbox(list):
    async def handle_DATA(self, server, session, envelope):
        self.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"


@pytest.fixture
def mailbox():
    with socket.create_server(("127.0.0.1", 0)) as free:
        box, port = Mailbox(), free.getsockname()[1]
    box.url = f"mailto://127.0.0.1:{port}?from=headwater@example.com&to=team@example.com&mode=insecure"
    server = Controller(box, hostname="127.0.0.1", port=port)
    server.start()
    yield box
    server.stop()
