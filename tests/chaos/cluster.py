"""Two replicas of each service, the store, the target with its pooler, NATS, a module, an MCP server and an API."""

import asyncio
import contextlib
import os
import secrets
import sys
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path

from api import Api
from callers import TENANTS
from pooler import POOLED_ROLE, pooler
from postgres import Postgres
from processes import HOST, Port, Process, Server, installed
from proxy import Proxy
from store import Store

HERE = Path(__file__).resolve().parent
BINARY = Path(os.environ.get("COUNTERSIGN_BIN", HERE.parents[1] / "target/debug/countersign")).resolve()
SERVICES = ("prepare", "execution", "sweeper", "gateway")
REPLICAS = (0, 1)
# These reach the target through PgBouncer.
POOLED = ("prepare-1", "execution-1")
# The lease_seconds of countersign.toml.
LEASE_SECONDS = 2
CONTENDED_ROWS = {tenant: range(1 + 300 * at, 301 + 300 * at) for at, tenant in enumerate(TENANTS)}


class Cluster:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.store, self.target = Store(folder), Postgres("target", folder)
        self.nats, self.pooler = nats_server(folder), pooler(self.target, folder)
        self.store_proxy = Proxy(lambda _: self.store.primary.server.port)
        self.target_proxy = Proxy(lambda client: (self.pooler if client in POOLED else self.target.server).port)
        self._secrets = {f"{name}_SECRET": secrets.token_hex(32) for name in ("AGENT", "PERSON", "MODULE")}
        self._descriptors = folder / "tool_provider.binpb"
        self.module = self._provider("module", HERE / "grpc_module.py", self._descriptors)
        self.mcp = self._provider("mcp", HERE / "mcp_server.py")
        self.rest = self._provider("api", HERE / "http_api.py")
        ports = {f"{service}-{replica}": Port() for service in SERVICES for replica in REPLICAS}
        self.services = {name: self._service(name, ports) for name in ports}
        gateways = [ports[f"gateway-{replica}"].number for replica in REPLICAS]
        self.api = Api(gateways, self._secrets["AGENT_SECRET"], self._secrets["PERSON_SECRET"])

    @property
    def servers(self) -> dict[str, Server]:
        others = (self.target.server, self.nats, self.pooler, self.module, self.mcp, self.rest, *self.services.values())
        standby = {"standby": self.store.standby.server} if self.store.standby else {}
        return {"store": self.store.primary.server, **standby, **{server.process.name: server for server in others}}

    def target_url(self, client: str) -> str:
        return self.target.url(self.target_proxy.port.address, client)

    def _provider(self, name: str, script: Path, *arguments: Path) -> Server:
        port, variables = Port(), {"TARGET_URL": self.target_url(name), "MODULE_SECRET": self._secrets["MODULE_SECRET"]}
        process = Process(name, [sys.executable, "-B", script, port.address, *arguments], self.folder, variables)
        return Server(process, port, port.accepts)

    def _variables(self, client: str) -> dict[str, str]:
        return {
            "COUNTERSIGN_CONFIG": str(HERE / "countersign.toml"),
            "COUNTERSIGN_DATABASE_URL": self.store.primary.url(self.store_proxy.port.address, client),
            "COUNTERSIGN_NATS_URL": f"nats://{self.nats.port.address}",
            "TARGET_URL": self.target_url(client),
            "MODULE_URL": f"http://{self.module.port.address}",
            "MCP_URL": f"http://{self.mcp.port.address}/mcp",
            "API_URL": f"http://{self.rest.port.address}",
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
        servers = (self.nats, self.pooler, self.mcp, self.rest, self.store_proxy, self.target_proxy)
        starts = [server.start() for server in servers]
        await asyncio.gather(self.store.primary.create(), self._create_target(), self._start_module(), *starts)
        await Process("migrate", [BINARY, "migrate"], self.folder, self._variables("migrate")).run()
        await asyncio.gather(*(service.start() for service in self.services.values()))

    async def _create_target(self) -> None:
        await self.target.create()
        await self.target.query((HERE / "target.sql").read_text())
        await self.target.query(f"CREATE ROLE {POOLED_ROLE} SUPERUSER LOGIN PASSWORD '{self.target.password}'")
        for tenant, rows in CONTENDED_ROWS.items():
            await self.add_rows(tenant, *rows)
            await self.add_parts(tenant, *rows)

    async def _start_module(self) -> None:
        command = [sys.executable, "-m", "grpc_tools.protoc", f"-I{HERE.parents[1] / 'proto'}", "--include_imports"]
        command += [f"--descriptor_set_out={self._descriptors}", "countersign/v1/tool_provider.proto"]
        await Process("protoc", command, self.folder).run()
        await self.module.start()

    async def stop(self) -> None:
        self.api.close()
        await asyncio.gather(*(node.stop() for node in (*self.store.nodes, self.target)))
        await asyncio.gather(*(server.stop() for server in self.servers.values()))
        self.store_proxy.stop()
        self.target_proxy.stop()

    async def add_rows(self, tenant: str, *rows: int) -> None:
        sql = "INSERT INTO items (id, tenant_id, mark) SELECT id, %s, 'item-' || id FROM unnest(%s::int[]) id"
        await self.target.query(f"{sql} ON CONFLICT DO NOTHING", tenant, list(rows))

    async def add_parts(self, tenant: str, *rows: int) -> None:
        """One for each of these items, with the item's id."""
        sql = """
            INSERT INTO parts (id, item_id, tenant_id, mark) SELECT id, id, %s, 'part-' || id FROM unnest(%s::int[]) id
            ON CONFLICT DO NOTHING"""
        await self.target.query(sql, tenant, list(rows))

    async def edit_outside(self, table: str, row: int) -> None:
        """Changes only the revision, which no diff has, so only the gate's version check can notice."""
        await self.target.query(f"UPDATE {table} SET revision = revision + 1 WHERE id = %s", row)


def nats_server(folder: Path) -> Server:
    program, port = installed("nats-server"), Port()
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
