"""A real HTTP server on loopback that returns scripted replies."""

from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread


def make_reply(body=b"", status=200, length="exact", **headers):
    """`length` is the Content-Length to claim: "exact", a number, or None for none."""
    return (
        status,
        body,
        headers | ({} if length is None else {"Content-Length": len(body) if length == "exact" else length}),
    )


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        request_body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.path, self.headers, request_body))
        replies = self.server.replies.get(self.path, [make_reply(status=404)])
        status, body, headers = replies.pop(0) if len(replies) > 1 else replies[0]
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *arguments):
        pass


@contextmanager
def serve_on_loopback():
    """Set `replies[path]` to a list; its last reply repeats."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.replies, server.requests, server.url = {}, [], f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
