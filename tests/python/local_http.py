"""An HTTP server on loopback, for what the gate calls."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        status, headers, answer = self.server.answer(self.path, self.headers, body)
        # The caller may have been killed meanwhile.
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in (headers | {"content-length": len(answer)}).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(answer)

    def do_GET(self):
        self.do_POST()

    def log_message(self, *_):
        pass


class LocalServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"

    def answer(self, path, headers, body):
        """The status, headers and body of the answer."""
        raise NotImplementedError


@contextmanager
def serving(server):
    with server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server
        finally:
            server.shutdown()
