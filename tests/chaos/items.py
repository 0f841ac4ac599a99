"""How the module, the MCP server and the API reach the target's items."""

import contextlib
import os
import queue
from collections.abc import Iterator

import psycopg
from psycopg.rows import DictRow, dict_row

Connection = psycopg.Connection[DictRow]
READ = "SELECT * FROM items WHERE id = ANY (%s) AND tenant_id = %s ORDER BY id"
# It checks no version, so a second call shows in the audit.
WRITE = "UPDATE items SET mark = %(mark)s, quantity = %(quantity)s WHERE id = %(id)s AND tenant_id = %(tenant)s"

idle: queue.SimpleQueue[Connection] = queue.SimpleQueue()


@contextlib.contextmanager
def connected() -> Iterator[Connection]:
    try:
        connection = idle.get_nowait()
    except queue.Empty:
        connection = Connection.connect(os.environ["TARGET_URL"], autocommit=True, row_factory=dict_row)
        # A paused process must not keep its locks.
        connection.execute("SET idle_in_transaction_session_timeout = '2s'")
    try:
        yield connection
    finally:
        if not connection.closed:
            idle.put(connection)
        else:
            # The server has probably crashed, and each of the others would cost a call to find that out.
            with contextlib.suppress(queue.Empty):
                while True:
                    idle.get_nowait().close()


def write(connection: Connection, tenant: str, row: int, values: dict[str, object]) -> bool:
    """False if the trigger refused or skipped it. After an error, it may have been written."""
    try:
        with connection.transaction():
            return connection.execute(WRITE, {**values, "id": row, "tenant": tenant}).rowcount == 1
    except psycopg.errors.CheckViolation:
        return False
