"""A stand-in for an Iceberg REST catalogue on loopback, which keeps its tables in a SQL one."""

import json
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

from pyiceberg.exceptions import CommitFailedException
from pyiceberg.table import CommitTableRequest

SILENCE = "no answer"


def _described(table):
    return {"metadata-location": table.metadata_location, "metadata": json.loads(table.metadata.model_dump_json())}


@contextmanager
def rest_catalog(catalog, token, faults=None):
    """`faults` gives a status, or SILENCE, to the requests that begin so, such as "GET /v1/config". It may change."""
    closed = Event()

    class Handler(BaseHTTPRequestHandler):
        def parse_request(self):
            is_valid = super().parse_request()
            fault = next((its for start, its in (faults or {}).items() if self.requestline.startswith(start)), None)
            if fault == SILENCE:
                closed.wait()
            elif fault:
                self.answer({"error": {"message": HTTPStatus(fault).phrase, "type": "Refused", "code": fault}}, fault)
            return is_valid and not fault

        def do_GET(self):
            match self.path.partition("?")[0].split("/")[2:]:
                case ["config"]:
                    self.answer({"defaults": {}, "overrides": {}})
                case ["namespaces"]:
                    self.answer({"namespaces": [] if "parent" in self.path else catalog.list_namespaces()})
                case ["namespaces", namespace, "tables"]:
                    names = [{"namespace": [namespace], "name": each[-1]} for each in catalog.list_tables(namespace)]
                    self.answer({"identifiers": names})
                case ["namespaces", namespace, "tables", name]:
                    self.answer(_described(catalog.load_table((namespace, name))))

        def do_POST(self):
            request = CommitTableRequest.model_validate_json(self.rfile.read(int(self.headers["Content-Length"])))
            table = catalog.load_table((*request.identifier.namespace.root, request.identifier.name))
            try:
                self.answer(_described(catalog.commit_table(table, request.requirements, request.updates)))
            except CommitFailedException as error:
                self.answer({"error": {"message": str(error), "type": "CommitFailedException", "code": 409}}, 409)

        def answer(self, body, status=200):
            if self.headers["Authorization"] != f"Bearer {token}":
                body, status = {"error": {"message": "Not authorized", "type": "NotAuthorized", "code": 401}}, 401
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        closed.set()
        server.shutdown()
