"""A Python module as the guide shows it, one with no database, TLS, and mistakes in setting one up."""

import re
import subprocess
import sys

import pytest
from pydantic import BaseModel, field_validator

from countersign import Client, CountersignError
from countersign.module import Module, Preview, Receipt, Tls, WriteTool
from dev_gate import ENVIRONMENT, ROOT, free_port, wait_for

SECRET = "s" * 32
CONFIG = """
[providers]
mail = { kind = "grpc", url_env = "MAIL_URL", secret_env = "MAIL_SECRET" }
stranger = { kind = "grpc", url_env = "STRANGER_URL", secret_env = "MAIL_SECRET" }

[tools]
"mail.send" = { provider = "mail", tier = "write" }
"stranger.send" = { provider = "stranger", tier = "write" }

[agents.assistant]
mutation_policy = "confirm-required"
tools = ["mail.send", "stranger.send"]
"""


class Mail(BaseModel):
    to: str

    @field_validator("to")
    @classmethod
    def is_an_address(cls, to):
        if "@" not in to:
            raise ValueError("this is no address")
        return to


class Send(WriteTool[Mail]):
    """Sends a mail."""

    input_model = Mail
    intent = "create"

    def __init__(self):
        self.sent = []

    def preview(self, call, mail):
        return Preview(side_effects_summary=f"Mails {mail.to}")

    def execute(self, call, mail):
        self.sent.append((call.requester.tenant_id, mail.to))
        if mail.to.startswith("slow@"):
            raise TimeoutError
        return Receipt()


def certify(folder, name, *options):
    tls = Tls(folder / f"{name}.pem", folder / f"{name}.key")
    request = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    files = ["-subj", f"/CN={name}", "-out", tls.certificate, "-keyout", tls.key]
    subprocess.run([*request, *files, *options], check=True, capture_output=True)
    return tls


@pytest.fixture(scope="module")
def send():
    return Send()


@pytest.fixture(scope="module")
def gate(start_gate, send, tmp_path_factory):
    """Reaches one module at two addresses, and trusts the certificate of the first."""
    folder = tmp_path_factory.mktemp("certificates")
    authority = certify(folder, "authority")
    leaf = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
    trusted = certify(folder, "trusted", *leaf, "-CA", authority.certificate, "-CAkey", authority.key)
    module = Module(secret=SECRET, keeps_receipts=False).add("mail.send", send).add("stranger.send", send)
    with (
        module.running("127.0.0.1:0", tls=trusted) as port,
        module.running("127.0.0.1:0", tls=certify(folder, "stranger", *leaf)) as other,
    ):
        urls = {"MAIL_URL": f"https://127.0.0.1:{port}", "STRANGER_URL": f"https://127.0.0.1:{other}"}
        yield start_gate(CONFIG, env=urls | {"MAIL_SECRET": SECRET, "SSL_CERT_FILE": str(authority.certificate)})


def stage(agent, to, tool="mail.send"):
    return agent.prepare(tool, {"to": to}, write_gate="per-write").pending_action


def test_a_module_without_a_database_writes_over_tls(agent, person, send, tenant):
    action = stage(agent, "a@example.com")
    assert action.intent.kind == "create"
    assert action.side_effects_summary.endswith("Mails a@example.com")
    assert person.confirm(action.id).status == "confirmed"
    assert send.sent.count((tenant, "a@example.com")) == 1


def test_an_untrusted_certificate_is_refused(agent):
    with pytest.raises(CountersignError, match="provider_unavailable"):
        stage(agent, "a@example.com", "stranger.send")


def test_without_receipts_an_exception_is_doubt_and_is_not_tried_again(agent, person, send, tenant):
    assert person.confirm(stage(agent, "slow@example.com").id).error.code == "outcome_unknown"
    assert send.sent.count((tenant, "slow@example.com")) == 1


def test_a_validator_refuses_by_field(agent):
    with pytest.raises(CountersignError, match=r"invalid_input.*this is no address") as raised:
        stage(agent, "nobody")
    assert raised.value.field == "/to"


def test_mistakes_are_refused_before_serving():
    class Later(Send):
        async def execute(self, call, mail): ...

    with pytest.raises(ValueError, match="keeps_receipts=False"):
        Module(secret=SECRET)
    with pytest.raises(ValueError, match="32 bytes"):
        Module(secret=SECRET, read_secret="", keeps_receipts=False)
    module = Module(secret=SECRET, keeps_receipts=False).add("send", Send())
    for name, tool, words in [("send", Send(), "already"), ("class", Send, "instance"), ("later", Later(), "async")]:
        with pytest.raises((TypeError, ValueError), match=words):
            module.add(name, tool)
    with module.running("127.0.0.1:0") as port, pytest.raises(RuntimeError, match="Failed to bind"):
        module.serve(f"127.0.0.1:{port}")


def test_the_guide(start_gate, tmp_path):
    port = str(free_port())
    section = (ROOT / "docs/write-tools.md").read_text().split("## A module in Python\n")[1].split("\n## ")[0]
    blocks = dict(re.findall(r"^```(\w+)\n(.*?)^```$", section.replace("7410", port), re.DOTALL | re.MULTILINE))
    (tmp_path / "shop.py").write_text(blocks["python"])
    env = {"SHOP_URL": f"http://127.0.0.1:{port}", "SHOP_SECRET": SECRET}
    stock = "CREATE TABLE stock AS SELECT 'acme' AS tenant_id, 'kettle' AS sku, 2 AS units"
    gate = start_gate(blocks["toml"], sql=stock, env=env)

    with (
        subprocess.Popen(
            [sys.executable, tmp_path / "shop.py"], env=ENVIRONMENT | env | {"DATABASE_URL": gate.database_url}
        ) as module,
        Client(gate.url, gate.token("agent", agent="assistant")) as agent,
        Client(gate.url, gate.token("person")) as person,
    ):
        try:
            wait_for(agent.tools)
            action = agent.prepare("shop.restock", {"sku": "kettle", "units": 3}, write_gate="per-write").pending_action
            assert person.confirm(action.id).status == "confirmed"
        finally:
            module.terminate()
    assert (gate.sql("SELECT units FROM stock"), module.returncode) == ([(5,)], 0)
