"""A gate with notifiers of every kind, and the local servers that they send to."""

from contextlib import ExitStack, contextmanager
from pathlib import Path
from uuid import uuid4

from countersign import BatchCall, Client
from dev_gate import running_gate
from local_http import serving
from mail_server import running_mailbox
from slack_stand_in import SIGNING_SECRET, TOKEN, Slack
from webhook_endpoint import running_endpoint

HERE = Path(__file__).parent


class NotifiedGate:
    def __init__(self, running):
        self.running, self.clients = running, {}
        self.hooks = {name: running.enter_context(running_endpoint()) for name in ["summary", "diff", "filtered"]}
        self.mailboxes = {name: running.enter_context(running_mailbox()) for name in ["summary", "diff"]}
        self.slack = running.enter_context(serving(Slack()))

        env = {"SLACK_TOKEN": TOKEN, "SLACK_SIGNING_SECRET": SIGNING_SECRET}
        for name, hook in self.hooks.items():
            env |= {f"{name.upper()}_URL": hook.url, f"{name.upper()}_SECRET": hook.secret}
        for name, mailbox in self.mailboxes.items():
            env[f"{name.upper()}_SMTP_URL"] = f"smtp://127.0.0.1:{mailbox.port}"
        config = (HERE / "notified.toml").read_text().replace("{slack}", self.slack.api_url)
        self.gate = running.enter_context(running_gate(config, sql=(HERE / "shop.sql").read_text(), env=env))
        # Staged now, so that its time runs out while other tests run.
        self.neglected = self.stage("send_soon", {})

    def client(self, kind, **claims):
        key = (kind, *claims.values())
        if key not in self.clients:
            self.clients[key] = self.running.enter_context(Client(self.gate.url, self.gate.token(kind, **claims)))
        return self.clients[key]

    def person(self, user="you", tenant="acme"):
        return self.client("person", user=user, tenant=tenant)

    def product(self, name="Kettle"):
        """The id of a new product that costs 10."""
        return self.gate.sql("INSERT INTO products (tenant_id, name) VALUES ('acme', %s) RETURNING id", [name])[0][0]

    def price(self, product):
        return str(self.gate.sql("SELECT price FROM products WHERE id = %s", [product])[0][0])

    def reprice(self, product=None, price="12.34"):
        """The input of either update."""
        return {"id": product or self.product(), "patch": {"price": price}}

    def stage(self, tool, input, *, agent="assistant", tenant="acme", **options):
        client = self.client("agent", agent=agent, tenant=tenant)
        # In a conversation of its own, so that it is no repeat of another test's call.
        options |= {"write_gate": "per-write", "conversation_id": str(uuid4())}
        return client.prepare(tool, input, **options).pending_action

    def stage_batch(self, *calls, agent="assistant", title=None):
        """Each call is a tool and its input. Their ids are "0", "1" and so on."""
        calls = [BatchCall(call_id=str(at), tool_name=tool, input=input) for at, (tool, input) in enumerate(calls)]
        client = self.client("agent", agent=agent, tenant="acme")
        return client.prepare_batch(calls, write_gate="per-write", conversation_id=str(uuid4()), title=title).batch


@contextmanager
def running_notified_gate():
    with ExitStack() as running:
        yield NotifiedGate(running)
