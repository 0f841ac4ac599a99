"""A REST API that keeps records by path, notes each request, and misbehaves as a test tells it to."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

BASE = "/v1"


@dataclass
class Request:
    method: str
    target: str
    """After the base."""
    headers: dict
    body: str | None

    @property
    def path(self):
        return self.target.partition("?")[0]


def reply(status, body=None, **headers):
    text = body if isinstance(body, str) else "" if body is None else json.dumps(body)
    return status, headers, text.encode()


def merged(before, patch):
    if not isinstance(patch, dict):
        return patch
    before = before if isinstance(before, dict) else {}
    after = before | {key: merged(before.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in after.items() if key not in patch or patch[key] is not None}


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0))).decode() or None
        headers = {name.lower(): value for name, value in self.headers.items()}
        assert self.path.startswith(BASE)
        answer = self.server.take(Request(self.command, self.path.removeprefix(BASE), headers, body))
        if answer is None:
            return
        status, headers, body = answer
        # The gate hangs up on a reply that is late or too long.
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in ({"content-length": len(body)} | headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *_):
        pass


class ScriptedApi(ThreadingHTTPServer):
    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}{BASE}"
        self.reset()

    def reset(self):
        self.records, self.requests, self.applied, self.replies_by_key = {}, [], [], {}
        # Formats the ETag, if there is to be one.
        self.etag_format = None
        # Each takes the place of `serve` for one write. To answer None is to hang up.
        self.script = []
        self.on_read = self.serve
        self.test_is_over = threading.Event()

    @property
    def writes(self):
        return [request for request in self.requests if request.method != "GET"]

    def etag(self, path):
        return self.etag_format.format(sha256(json.dumps(self.records[path]).encode()).hexdigest()[:12])

    def take(self, request):
        self.requests.append(request)
        if request.method == "GET":
            return self.on_read(request)
        return (self.script.pop(0) if self.script else self.serve)(request)

    def serve(self, request):
        if request.method == "GET":
            if request.path not in self.records:
                return reply(404, {"message": "Not found"})
            etag = {"etag": self.etag(request.path)} if self.etag_format else {}
            return reply(200, self.records[request.path], **etag)
        key = request.headers.get("idempotency-key", object())
        if key not in self.replies_by_key:
            self.replies_by_key[key] = self.write(request)
        return self.replies_by_key[key]

    def write(self, request):
        path, content_type = request.path, request.headers.get("content-type", "")
        if "if-match" in request.headers and request.headers["if-match"] != self.etag(path):
            return reply(412)
        self.applied.append(request)
        body = json.loads(request.body) if "json" in content_type else {}
        if request.method == "DELETE":
            del self.records[path]
            return reply(204)
        if request.method == "POST":
            new = {"id": 100 + len(self.applied)} | body
            self.records[f"{path}/{new['id']}"] = new
            return reply(201, new)
        before = self.records.get(path, {})
        if request.method == "PUT":
            self.records[path] = {key: before[key] for key in ["id", "created"] if key in before} | body
        else:
            self.records[path] = merged(before, body) if "merge-patch" in content_type else before | body
        return reply(200, self.records[path])

    def lose_reply(self, request):
        self.serve(request)

    def lose_request(self, _):
        pass

    def hang(self, _):
        self.test_is_over.wait()
