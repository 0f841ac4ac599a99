"""A REST API over the target's items, with ETags and idempotency keys, on a bad line. Argument: its address."""

import contextlib
import itertools
import json
import sys
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import psycopg

import items

Json = dict[str, Any]
Reply = tuple[int, Json]
REFUSED: Reply = 422, {"message": "the quantity is refused"}
INSERT = "INSERT INTO items (tenant_id, mark, quantity) VALUES (%(tenant)s, %(mark)s, %(quantity)s) RETURNING *"
# Every fourth write meets one. Those with a key are counted apart, so that a short run has some of both.
MISHAPS = ("reply lost", "request lost", "bad gateway", "reply cut")
TURNS = {keyed: itertools.cycle([one for it in MISHAPS for one in (it, None, None, None)]) for keyed in (False, True)}


def etag(row: Json) -> str:
    return f'"{row["revision"]}"'


def once(connection: items.Connection, key: str, work: Callable[[], Reply]) -> Reply:
    """A request whose key is in use waits for that transaction, and gets its reply."""
    if connection.execute("INSERT INTO api_replies VALUES (%s) ON CONFLICT DO NOTHING", [key]).rowcount:
        reply = work()
        connection.execute("UPDATE api_replies SET reply = %s WHERE key = %s", [json.dumps(reply), key])
        return reply
    (kept,) = connection.execute("UPDATE api_replies SET replays = replays + 1 WHERE key = %s RETURNING reply", [key])
    return kept["reply"][0], kept["reply"][1]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        self._send(self._ask(self._find))

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        key = self.headers["Idempotency-Key"]

        def write(connection: items.Connection) -> Reply:
            with connection.transaction():
                if key:
                    return once(connection, key, lambda: self._write(connection, body))
                return self._write(connection, body)

        mishap = next(TURNS[bool(key)])
        self.close_connection = mishap is not None
        if mishap == "request lost":
            return
        reply = self._ask(write)
        if mishap != "reply lost":
            self._send((502, {}) if mishap == "bad gateway" else reply, is_cut=mishap == "reply cut")

    do_PATCH = do_DELETE = do_POST

    def _ask(self, work: Callable[[items.Connection], Reply]) -> Reply:
        try:
            with items.connected() as connection:
                return work(connection)
        except (psycopg.OperationalError, psycopg.errors.IdleInTransactionSessionTimeout) as error:
            return 503, {"message": str(error)}

    def _find(self, connection: items.Connection, lock: str = "") -> Reply:
        ids = [int(self.path.removeprefix("/items/"))]
        row = connection.execute(f"{items.READ} {lock}", [ids, self.headers["X-Tenant"]]).fetchone()
        return (200, row) if row else (404, {"message": "no such item"})

    def _write(self, connection: items.Connection, body: Json) -> Reply:
        tenant = self.headers["X-Tenant"]
        if self.command == "POST":
            with contextlib.suppress(psycopg.errors.CheckViolation), connection.transaction():
                if created := connection.execute(INSERT, {**body, "tenant": tenant}).fetchone():
                    return 201, created
            return REFUSED
        status, row = self._find(connection, "FOR NO KEY UPDATE")
        if status != 200:
            return status, row
        # Without the header it overwrites, which the audit would show.
        if self.headers.get("If-Match", etag(row)) != etag(row):
            return 412, {"message": "it changed"}
        if self.command == "DELETE":
            connection.execute("DELETE FROM items WHERE id = %s", [row["id"]])
            return 200, {}
        return self._find(connection) if items.write(connection, tenant, row["id"], row | body) else REFUSED

    def _send(self, reply: Reply, is_cut: bool = False) -> None:
        (status, body), text = reply, json.dumps(reply[1])
        head = [f"HTTP/1.1 {status} ", "Content-Type: application/json", f"Content-Length: {len(text)}"]
        head += [f"ETag: {etag(body)}"] if "revision" in body else []
        head += ["Connection: close"] if self.close_connection else []
        self.wfile.write("\r\n".join([*head, "", text[: len(text) // 2] if is_cut else text]).encode())


class Server(ThreadingHTTPServer):
    request_queue_size = 128


if __name__ == "__main__":
    host, port = sys.argv[1].split(":")
    Server((host, int(port)), Handler).serve_forever()
