"""PgBouncer in transaction mode, in front of the target."""

from pathlib import Path

from postgres import Postgres, give, unprivileged_user
from processes import HOST, Port, Process, Server, installed

# The pooler signs in as this role, so that the audit shows which writes came through it.
POOLED_ROLE = "pooled"


def pooler(target: Postgres, folder: Path) -> Server:
    port, user = Port(), unprivileged_user()
    users, settings = folder / "pooler.users", folder / "pooler.ini"
    files = {
        users: f'"postgres" "{target.password}"\n',
        settings: f"""\
[databases]
postgres = host={HOST} port={target.server.port.number} user={POOLED_ROLE} password={target.password}
[pgbouncer]
pool_mode = transaction
listen_addr = {HOST}
listen_port = {port.number}
unix_socket_dir =
auth_type = plain
auth_file = {users}
log_connections = 0
; Fewer than its clients, so that they share.
default_pool_size = 12
; By default it would refuse everyone for 15 seconds after each crash of the target.
server_login_retry = 0.2
""",
    }
    for path, text in files.items():
        path.touch(mode=0o600)
        path.write_text(text)
        give(path, user)
    return Server(Process("pooler", [installed("pgbouncer"), settings], folder, user=user), port, port.accepts)
