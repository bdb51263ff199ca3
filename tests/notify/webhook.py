"""A webhook on loopback that keeps what it is sent."""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread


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


@contextmanager
def listening():
    with Hook() as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
