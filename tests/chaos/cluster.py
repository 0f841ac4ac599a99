"""Two replicas of each service, a Postgres for the store and one for the target, and NATS."""

import asyncio
import contextlib
import os
import secrets
import shutil
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path

from api import Api, token
from postgres import Postgres
from processes import HOST, Port, Process, Server
from proxy import Proxy

HERE = Path(__file__).resolve().parent
BINARY = Path(os.environ.get("COUNTERSIGN_BIN", HERE.parents[1] / "target/debug/countersign")).resolve()
SERVICES = ("prepare", "execution", "sweeper", "gateway")
REPLICAS = (0, 1)
CONTENDED_ROWS = range(1, 201)


class Cluster:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.store, self.target = Postgres("store", folder), Postgres("target", folder)
        self.store_proxy, self.target_proxy = Proxy(self.store.server.port), Proxy(self.target.server.port)
        self.nats = nats_server(folder)
        self._secrets = {"AGENT_SECRET": secrets.token_hex(32), "PERSON_SECRET": secrets.token_hex(32)}
        ports = {f"{service}-{replica}": Port() for service in SERVICES for replica in REPLICAS}
        self.services = {name: self._service(name, ports) for name in ports}
        self.servers = {"store": self.store.server, "target": self.target.server, "nats": self.nats, **self.services}
        self.api = Api(
            [ports[f"gateway-{replica}"].number for replica in REPLICAS],
            agent_token=token(self._secrets["AGENT_SECRET"], aud="agents", agent="assistant"),
            person_token=token(self._secrets["PERSON_SECRET"], aud="people"),
        )

    def _variables(self, client: str) -> dict[str, str]:
        return {
            "COUNTERSIGN_CONFIG": str(HERE / "countersign.toml"),
            "COUNTERSIGN_DATABASE_URL": self.store.url(self.store_proxy.port.address, client),
            "COUNTERSIGN_NATS_URL": f"nats://{self.nats.port.address}",
            "TARGET_URL": self.target.url(self.target_proxy.port.address, client),
            # So that an action that is left pending outlasts the run.
            "AI_PENDING_ACTION_TTL_SECONDS": "86400",
            **self._secrets,
        }

    def _service(self, name: str, ports: dict[str, Port]) -> Server:
        service, replica = name.split("-")
        upstreams = {
            f"COUNTERSIGN_{upstream.upper()}_URL": f"http://{ports[f'{upstream}-{replica}'].address}"
            for upstream in ("prepare", "execution", "sweeper")
        }
        command = [str(BINARY), "serve", service, "--listen", ports[name].address]
        process = Process(name, command, self.folder, self._variables(name) | upstreams)
        return Server(process, ports[name], ports[name].accepts)

    async def start(self) -> None:
        await asyncio.gather(self.store.create(), self.target.create(), self.nats.start())
        await asyncio.gather(self.store_proxy.start(), self.target_proxy.start())
        await self.target.query((HERE / "target.sql").read_text())
        await self.add_rows(*CONTENDED_ROWS)
        await self.add_parts(*CONTENDED_ROWS)
        await Process("migrate", [BINARY, "migrate"], self.folder, self._variables("migrate")).run()
        await asyncio.gather(*(service.start() for service in self.services.values()))

    async def stop(self) -> None:
        self.api.close()
        await asyncio.gather(self.store.disconnect(), self.target.disconnect())
        await asyncio.gather(*(server.process.crash() for server in self.servers.values()))
        self.store_proxy.stop()
        self.target_proxy.stop()
        for server in self.servers.values():
            server.port.release()

    async def add_rows(self, *rows: int) -> None:
        await self.target.query("INSERT INTO items (id) SELECT unnest(%s::int[]) ON CONFLICT DO NOTHING", list(rows))

    async def add_parts(self, *rows: int) -> None:
        """One for each of these items, with the item's id."""
        sql = "INSERT INTO parts (id, item_id) SELECT id, id FROM unnest(%s::int[]) id ON CONFLICT DO NOTHING"
        await self.target.query(sql, list(rows))

    async def edit_outside(self, table: str, row: int) -> None:
        """Changes only the revision, which no diff has, so only the gate's version check can notice."""
        await self.target.query(f"UPDATE {table} SET revision = revision + 1 WHERE id = %s", row)


def nats_server(folder: Path) -> Server:
    # Debian puts it in /usr/sbin, which is not on every user's PATH.
    program = shutil.which("nats-server") or shutil.which("/usr/sbin/nats-server")
    if not program:
        raise RuntimeError("nats-server is not installed")
    port = Port()
    command = [program, "--jetstream", "--addr", HOST, "--port", str(port.number), "--store_dir", str(folder / "nats")]
    return Server(Process("nats", command, folder), port, port.accepts)


def scratch_folder() -> Path:
    folder = Path(tempfile.mkdtemp(prefix="countersign-chaos-"))
    # Postgres's user must be able to enter it.
    folder.chmod(0o755)
    return folder


@contextlib.asynccontextmanager
async def running_cluster(folder: Path) -> AsyncIterator[Cluster]:
    cluster = Cluster(folder)
    try:
        await cluster.start()
        yield cluster
    finally:
        await cluster.stop()
