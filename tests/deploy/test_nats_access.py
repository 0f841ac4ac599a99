"""The relay reaches NATS as it is deployed: by nkey, by .creds file, and as a cluster."""

import asyncio
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

import httpx
import nats
import pytest
from callers import Callers
from nats_keys import Key, credentials, operator_mode
from stack import PATH, free_ports, new_stack, wait_for

STREAM = "COUNTERSIGN_ACTIONS"


@pytest.fixture(scope="module")
def stack():
    """Only execution relays here, since there is no sweeper."""
    with new_stack() as stack:
        stack.services["gateway"]["depends_on"] = ["prepare", "execution"]
        stack.up("gateway")
        yield stack


@dataclass
class Server:
    process: subprocess.Popen
    url: str
    monitor: str

    def clients(self):
        """Their languages, or None while it doesn't answer."""
        assert self.process.poll() is None
        with suppress(httpx.TransportError):
            return [one["lang"] for one in httpx.get(f"{self.monitor}/connz", trust_env=False).json()["connections"]]


@contextmanager
def nats_server(folder, settings):
    ports, config = free_ports(["clients", "monitor"]), folder / "nats.conf"
    folder.mkdir(exist_ok=True)
    config.write_text(f"""
        listen: "127.0.0.1:{ports["clients"]}"
        http: "127.0.0.1:{ports["monitor"]}"
        jetstream {{ store_dir: "{folder}" }}
        {settings}
    """)
    with subprocess.Popen(["nats-server", "-c", config], env={"PATH": PATH}) as process:
        try:
            server = Server(process, f"nats://127.0.0.1:{ports['clients']}", f"http://127.0.0.1:{ports['monitor']}")
            wait_for(lambda: server.clients() is not None)
            yield server
        finally:
            process.kill()


def relay_to(stack, url, creds="", nkey=""):
    variables = {"COUNTERSIGN_NATS_URL": url, "COUNTERSIGN_NATS_CREDS": str(creds), "COUNTERSIGN_NATS_NKEY": str(nkey)}
    stack.services["execution"]["environment"] |= variables
    stack.stop("execution")
    stack.start("execution")


def end_an_action(stack):
    """Gives its id once NATS has acknowledged its event."""
    callers = Callers(stack)
    action = callers.stage_product()
    wait_for(lambda: callers.send("person", "POST", f"/actions/{action}/cancel").is_success)
    published = "SELECT 1 FROM ai_action_outbox WHERE action_id = %s AND published_at IS NOT NULL"
    wait_for(lambda: stack.sql(published, [action]))
    return action


def tail(stack, *variables, count=1):
    return stack.run(
        "execution", ["env", *variables, "countersign", "events", "tail", "--all", "--json", f"--count={count}"]
    )


def test_an_nkey(stack, tmp_path):
    user, seed, stranger = Key("U"), tmp_path / "gate.nk", tmp_path / "stranger.nk"
    seed.write_text(f"{user.seed}\n{user.public}\n")
    stranger.write_text(Key("U").seed)
    with nats_server(tmp_path, f"authorization {{ users: [{{ nkey: {user.public} }}] }}") as server:
        relay_to(stack, server.url, nkey=seed)
        assert end_an_action(stack) in tail(stack).stdout
        assert "authorization violation" in tail(stack, f"COUNTERSIGN_NATS_NKEY={stranger}").stderr
        assert (
            "not a NATS credentials file"
            in tail(stack, "COUNTERSIGN_NATS_NKEY=", f"COUNTERSIGN_NATS_CREDS={seed}").stderr
        )
        assert "not both" in tail(stack, f"COUNTERSIGN_NATS_CREDS={seed}").stderr


def test_a_creds_file_in_operator_mode(stack, tmp_path):
    account, own, stranger = Key("A"), tmp_path / "gate.creds", tmp_path / "stranger.creds"
    own.write_text(credentials(account), newline="\r\n")
    stranger.write_text(credentials(Key("A")))
    with nats_server(tmp_path, operator_mode(account)) as server:
        relay_to(stack, server.url, creds=own)
        assert end_an_action(stack) in tail(stack).stdout
        assert "authorization violation" in tail(stack, f"COUNTERSIGN_NATS_CREDS={stranger}").stderr


async def create_replicated_stream(url):
    """False until the cluster has a leader."""
    with suppress(nats.errors.Error):
        async with await nats.connect(url, allow_reconnect=False) as client:
            return await client.jetstream(timeout=1).add_stream(name=STREAM, subjects=["ai.action.*"], num_replicas=3)


def test_a_cluster_loses_the_server_that_the_relay_uses(stack, tmp_path):
    ports = free_ports("abc")
    routes = [f"nats://127.0.0.1:{port}" for port in ports.values()]
    with ExitStack() as running:
        servers = []
        for name, port in ports.items():
            # Without advertising, the relay knows the other servers only from its list.
            cluster = f'cluster {{ name: test, listen: "127.0.0.1:{port}", routes: {routes}, no_advertise: true }}'
            servers.append(running.enter_context(nats_server(tmp_path / name, f"server_name: {name}\n{cluster}")))
        wait_for(lambda: asyncio.run(create_replicated_stream(servers[0].url)))
        relay_to(stack, ", ".join(server.url for server in servers))
        before = end_an_action(stack)
        [used] = [server for server in servers if "rust" in server.clients()]
        used.process.kill()
        after = end_an_action(stack)
        events = wait_for(lambda: tail(stack, count=2).stdout)
        assert (before in events, after in events) == (True, True)
