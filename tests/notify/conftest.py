import email
import email.policy
import socket

import pytest
from aiosmtpd.controller import Controller
from notify.webhook import listening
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


@pytest.fixture
def hook():
    with listening() as server:
        yield server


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
