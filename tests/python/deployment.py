"""A gate for the shop that an operator runs by hand, on databases that the test chooses."""

import base64
import hmac
import json
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from countersign import Client
from database_servers import SECRET
from dev_gate import BINARY, ENVIRONMENT, free_port, gate_folder, wait_for

HERE = Path(__file__).parent
SHOP = (HERE / "shop.sql").read_text()
TARGET, STORE = "TEST_SHOP_DATABASE_URL", "COUNTERSIGN_DATABASE_URL"
ISSUER_SECRETS = {"agent": "a" * 32, "person": "p" * 32}
ISSUER = """
[issuers.{kind}]
kind = "{kind}"
issuer = "{kind}"
audience = "countersign"
secret_env = "TEST_{KIND}_SECRET"
"""


def token(kind, **claims):
    def encoded(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    claims |= {"iss": kind, "aud": "countersign", "exp": int(time.time()) + 3600}
    claims |= {"sub": "you", "tenant": "acme", "features": ["*"]}
    signed = b".".join(encoded(json.dumps(part).encode()) for part in [{"alg": "HS256", "typ": "JWT"}, claims])
    return (signed + b"." + encoded(hmac.digest(ISSUER_SECRETS[kind].encode(), signed, "sha256"))).decode()


class Deployment:
    """Its folder is also its home, so that nobody's own ~/.pgpass or ~/.postgresql takes part."""

    def __init__(self, folder):
        self.folder, self.config = folder, folder / "countersign.toml"
        self.env = {name: value for name, value in ENVIRONMENT.items() if not name.startswith(("PG", "SSL_CERT_"))}
        self.env["HOME"] = str(folder)
        self.env |= {f"TEST_{kind.upper()}_SECRET": secret for kind, secret in ISSUER_SECRETS.items()}
        issuers = "".join(ISSUER.format(kind=kind, KIND=kind.upper()) for kind in ISSUER_SECRETS)
        self.config.write_text((HERE / "shop.toml").read_text() + issuers)

    def attempt(self, *arguments):
        place = {"cwd": self.folder, "env": self.env, "stdin": subprocess.DEVNULL}
        done = subprocess.run([BINARY, *arguments], capture_output=True, text=True, timeout=60, **place)
        assert SECRET not in done.stdout + done.stderr
        return done

    def run(self, *arguments):
        """Returns its standard output."""
        done = self.attempt(*arguments)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def refusal(self, *arguments):
        done = self.attempt(*arguments)
        assert done.returncode == 1, done.stdout + done.stderr
        return done.stderr

    @contextmanager
    def serving(self):
        """Runs the four services, without NATS. Yields an agent's client and a person's."""
        addresses = {name: f"127.0.0.1:{free_port()}" for name in ["prepare", "execution", "sweeper", "gateway"]}
        env = self.env | {f"COUNTERSIGN_{name.upper()}_URL": f"http://{at}" for name, at in addresses.items()}
        log_file = self.folder / "services.log"
        with ExitStack() as running:
            log = running.enter_context(log_file.open("w"))
            for name, address in addresses.items():
                command = [BINARY, "serve", name, "--listen", address]
                process = subprocess.Popen(command, cwd=self.folder, env=env, stdout=log, stderr=log)
                running.callback(process.wait, 60)
                running.callback(process.terminate)
                wait_for(lambda process=process, address=address: process.poll() is not None or self.is_ready(address))
                assert process.poll() is None, log_file.read_text()
            url = f"http://{addresses['gateway']}"
            with Client(url, token("agent", agent="assistant")) as agent, Client(url, token("person")) as person:
                yield agent, person
        assert SECRET not in log_file.read_text()

    def is_ready(self, address):
        return self.attempt("health", f"http://{address}").returncode == 0

    def create_and_reprice(self):
        """An insert, a read, a cancelled update and a confirmed one. They leave one Kettle, at 12.50."""
        with self.serving() as (agent, person):

            def stage(tool, input):
                return agent.prepare(tool, input, write_gate="per-write").pending_action.id

            created = person.confirm(stage("catalog.create", {"values": {"name": "Kettle"}}))
            assert created.status == "confirmed", created
            [product] = agent.read("catalog.find", {})["records"]
            person.cancel(stage("catalog.update", {"id": product["id"], "patch": {"price": "1"}}))
            repriced = stage("catalog.update", {"id": product["id"], "patch": {"price": "12.50"}})
            person.confirm(repriced)
            assert agent.wait(repriced).status == "confirmed"


@contextmanager
def new_deployment():
    with gate_folder() as folder:
        yield Deployment(folder)
