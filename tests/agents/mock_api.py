"""What the drivers share: an HTTP server on loopback that stands in for a model's API."""
import json
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]


class ApiHandler(BaseHTTPRequestHandler):
    """A driver adds `do_POST`."""

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def read_json(self) -> Json:
        return json.loads(self.rfile.read(int(self.headers["Content-Length"])))

    def send(self, content_type: str, text: str) -> None:
        body = text.encode()
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def as_event_stream(events: list[Json]) -> str:
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


def start_server(handler: type[ApiHandler]) -> int:
    """Serves until this process ends. Returns the port."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.server_port


def require_no_route_out() -> None:
    with open("/proc/net/route") as routes:
        if len(routes.readlines()) > 1:
            sys.exit(f"{sys.argv[0]}: needs a network namespace with no route out; found {socket.if_nameindex()}")
