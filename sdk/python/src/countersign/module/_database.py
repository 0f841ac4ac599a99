"""The module's transactions, and its receipts: one row for each action, committed with its write.

Each attempt inserts the row before it writes. A second attempt then waits for the first, and either finds its
receipt or takes its place. The table and its JSON are those of the Rust module server.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from typing import Any

import psycopg
from psycopg import Connection
from psycopg.rows import tuple_row
from psycopg_pool import ConnectionPool

from .._models import parse
from ._tools import Receipt
from ._wire import json_text

READ = "SET TRANSACTION READ ONLY"
LOCK = "SET TRANSACTION READ WRITE"
# READ COMMITTED sees a receipt that was committed while it waited. Without the time-out, a module that stalls
# would hold its receipt, and keep every later attempt waiting.
WRITE = "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '60s'"

TRANSIENT_STATES = ("08", "25P03", "40", "53", "55P03", "57", "58")


def is_transient(error: Exception) -> bool:
    """Whether trying again may work: a lost connection, a deadlock, a time-out, a server that is starting or full."""
    if isinstance(error, psycopg.Error) and error.sqlstate:
        return error.sqlstate.startswith(TRANSIENT_STATES)
    return isinstance(error, psycopg.OperationalError)


def run(db: Connection[Any], statement: str, *parameters: str) -> psycopg.Cursor[tuple[Any, ...]]:
    # A user's pool may have other factories for cursors and rows.
    return psycopg.Cursor(db, row_factory=tuple_row).execute(statement, parameters or None, prepare=False)


@contextmanager
def transaction(
    pool: ConnectionPool[Any] | None, mode: str, *, commit: bool = False
) -> Iterator[Connection[Any] | None]:
    if pool is None:
        yield None
        return
    with pool.connection() as db, db.transaction(force_rollback=not commit):
        run(db, mode)
        yield db


def install(db: Connection[Any]) -> None:
    run(db, files(__package__).joinpath("install.sql").read_text())


def reserve(db: Connection[Any], action_id: str) -> Receipt | None:
    """Takes the action's receipt for this transaction, or returns the one that an earlier attempt committed."""
    insert = "INSERT INTO countersign.receipts (action_id) VALUES (%s::uuid) ON CONFLICT DO NOTHING RETURNING true"
    if run(db, insert, action_id).fetchone():
        return None
    [(text,)] = run(db, "SELECT receipt::text FROM countersign.receipts WHERE action_id = %s::uuid", action_id)
    return parse(Receipt, json.loads(text))


def record(db: Connection[Any], action_id: str, receipt: Receipt) -> None:
    """Fills in the receipt that this transaction reserved."""
    update = "UPDATE countersign.receipts SET receipt = %s::json WHERE action_id = %s::uuid"
    run(db, update, json_text(receipt), action_id)
