"""Retries, restarts, replicas and TLS. Each test runs `countersign serve notifier` itself, on the shared gate."""

import json
import subprocess
from contextlib import ExitStack
from uuid import uuid4

import pytest

from database_servers import closed_port, make_certificate
from dev_gate import BINARY, ENVIRONMENT, free_port, wait_for
from local_http import serving
from mail_server import LOGIN, PASSWORD, USER, running_mailbox
from slack_stand_in import TOKEN, Slack
from webhook_endpoint import running_endpoint

STAGED, CANCELLED = "countersign.action.staged", "ai.action.cancelled"
FAILURE = "a notification failed"


class Notifiers:
    """One configuration of notifiers for a test's tenant, and the processes that serve it."""

    def __init__(self, gate, tenant, folder, running):
        self.tenant, self.folder, self.running = tenant, folder, running
        self.env = ENVIRONMENT | {"COUNTERSIGN_DATABASE_URL": gate.database_url, "COUNTERSIGN_PUBLIC_URL": gate.url}

    def add(self, kind, variables, **keys):
        """Returns its name. Each of `variables` is a key without its `_env`, and the variable's value."""
        name = f"{kind}_{uuid4().hex}"
        for key, value in variables.items():
            keys[f"{key}_env"] = f"{name}_{key}".upper()
            self.env[keys[f"{key}_env"]] = value
        lines = [
            f"{key} = {json.dumps(value)}\n" for key, value in (keys | {"kind": kind, "tenant": self.tenant}).items()
        ]
        with (self.folder / "countersign.toml").open("a") as config:
            config.writelines([f"[notifiers.{name}]\n", *lines])
        return name

    def webhook(self, url=None):
        hook = self.running.enter_context(running_endpoint())
        hook.name = self.add("webhook", {"url": url or hook.url, "secret": hook.secret})
        return hook

    def email(self, url):
        return self.add("email", {"url": url}, to=["a@example.com"], **{"from": "gate@example.com"})

    def slack(self, token=TOKEN, **keys):
        slack = self.running.enter_context(serving(Slack()))
        slack.name = self.add("slack", {"token": token}, api_url=slack.api_url, channel="C1", **keys)
        return slack

    def run(self, *arguments):
        return subprocess.run([BINARY, *arguments], cwd=self.folder, env=self.env, capture_output=True, text=True)

    def start(self):
        address = f"127.0.0.1:{free_port()}"
        with (self.folder / "log").open("a") as log:
            command = [BINARY, "serve", "notifier", "--listen", address]
            process = subprocess.Popen(command, cwd=self.folder, env=self.env, stdout=log, stderr=log)
        self.running.callback(process.wait, 60)
        self.running.callback(process.kill)
        wait_for(lambda: process.poll() is not None or self.run("health", f"http://{address}").returncode == 0)
        assert process.poll() is None, self.log()
        return process

    def log(self):
        return (self.folder / "log").read_text()

    def wait_for_failure(self, name):
        return wait_for(lambda: [line for line in self.log().splitlines() if FAILURE in line and name in line])[0]

    def refusal(self):
        checked = self.run("check")
        assert checked.returncode == 1, checked.stdout + checked.stderr
        return checked.stdout + checked.stderr


@pytest.fixture
def gate(notified):
    return notified.gate


@pytest.fixture
def notifiers(gate, tenant, tmp_path):
    with ExitStack() as running:
        yield Notifiers(gate, tenant, tmp_path, running)


@pytest.fixture
def stage(agent):
    return lambda: agent.prepare("send", {"to": str(uuid4())}, write_gate="per-write").pending_action.id


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    for authority in ["authority", "stranger"]:
        make_certificate(folder, authority)
    make_certificate(folder, "server", "authority", "DNS:localhost")
    return folder


def test_a_failure_shows_in_the_log_and_in_check_until_a_retry_with_the_same_id_succeeds(notifiers, stage, person):
    hook = notifiers.webhook()
    assert notifiers.run("check").returncode == 0
    hook.status = 500
    notifiers.start()
    action = stage()
    person.cancel(action)
    assert json.loads(notifiers.wait_for_failure(hook.name))["level"] == "WARN"
    wait_for(lambda: notifiers.run("check").returncode != 0)
    said = notifiers.refusal()
    assert hook.name in said
    assert "500" in said

    hook.status = 200
    hook.wait(CANCELLED, action)
    assert hook.types(action) == [STAGED, CANCELLED]
    ids = [attempt.id for attempt in hook.attempts if attempt.message["type"] == STAGED]
    assert len(ids) > len(set(ids)) == 1
    wait_for(lambda: notifiers.run("check").returncode == 0)
    assert not any(secret in said + notifiers.log() for secret in [hook.path, hook.secret])


def test_the_pause_between_tries_doubles_and_is_no_shorter_than_retry_after(notifiers, stage):
    broken, busy = notifiers.webhook(), notifiers.webhook()
    broken.status = 500
    busy.status, busy.headers = 429, {"retry-after": 3}
    notifiers.start()
    stage()
    wait_for(lambda: len(broken.attempts) > 2 and len(busy.attempts) > 1)
    assert broken.attempts[1].at - broken.attempts[0].at >= 1
    assert broken.attempts[2].at - broken.attempts[1].at >= 2
    assert busy.attempts[1].at - busy.attempts[0].at >= 3


def test_a_redirect_is_a_failure_and_is_not_followed(notifiers, stage):
    hook = notifiers.webhook()
    with running_endpoint() as elsewhere:
        hook.status, hook.headers = 307, {"location": elsewhere.url}
        notifiers.start()
        stage()
        assert "307" in notifiers.wait_for_failure(hook.name)
        assert not elsewhere.unverified


def test_what_happens_while_no_notifier_runs_is_told_later(notifiers, stage, person):
    hook = notifiers.webhook()
    before_the_first_start = stage()
    process = notifiers.start()
    hook.wait(STAGED, before_the_first_start)
    process.terminate()
    assert process.wait(60) == 0

    missed = stage()
    for action in [before_the_first_start, missed]:
        person.cancel(action)
    notifiers.start()
    for action in [before_the_first_start, missed]:
        hook.wait(CANCELLED, action)
        assert hook.types(action) == [STAGED, CANCELLED]


def test_two_replicas_send_each_message_once_and_in_order(notifiers, stage, person):
    hook = notifiers.webhook()
    notifiers.start()
    notifiers.start()
    actions = [stage() for _ in range(12)]
    for action in actions:
        person.cancel(action)
    for action in actions:
        hook.wait(CANCELLED, action)
    for action in actions:
        assert [attempt.message["type"] for attempt in hook.attempts_at(action)] == [STAGED, CANCELLED]


def test_a_killed_replica_s_delivery_is_taken_over(notifiers, stage, gate):
    hook = notifiers.webhook()
    hook.answering.clear()
    killed = notifiers.start()
    stage()
    wait_for(lambda: hook.attempts)
    killed.kill()
    killed.wait()
    sent = len(hook.attempts)
    hook.answering.set()
    # As if its lease's 20 s had passed.
    gate.sql("UPDATE ai_notifications SET held_until = held_until - interval '20 s' WHERE notifier = %s", [hook.name])
    notifiers.start()
    wait_for(lambda: len(hook.attempts) > sent)
    assert len({attempt.id for attempt in hook.attempts}) == 1


def test_dead_endpoints_delay_no_other(notifiers, stage):
    with closed_port() as port:
        refusing, silent = notifiers.webhook(f"http://127.0.0.1:{port}/a-credential"), notifiers.webhook()
        silent.answering.clear()
        alive = notifiers.webhook()
        notifiers.start()
        actions = [stage() for _ in range(30)]
        for action in actions:
            alive.wait(STAGED, action)
        # Had they waited for its time-outs, it would have seen them all.
        assert len(silent.attempts) < len(actions)
        notifiers.wait_for_failure(refusing.name)
        said = notifiers.refusal()
    assert refusing.name in said
    assert alive.name not in said
    assert "a-credential" not in said + notifiers.log()


def test_a_missing_variable_or_a_malformed_secret_is_named(notifiers):
    hook = notifiers.webhook()
    variable = f"{hook.name}_secret".upper()
    notifiers.env[variable] = "whsec_not base64!"
    said = notifiers.refusal()
    assert variable in said
    assert "not base64!" not in said
    del notifiers.env[variable]
    assert variable in notifiers.refusal()


def test_slack_s_errors_are_failures_though_their_status_is_200(notifiers, stage):
    slack, revoked = notifiers.slack(), notifiers.slack("xoxb-revoked")
    slack.failures += [(429, {"retry-after": 1}, b""), (200, {}, b'{"ok": false, "error": "internal_error"}')]
    notifiers.start()
    action = stage()
    slack.wait(action, "C1")
    assert "invalid_auth" in notifiers.wait_for_failure(revoked.name)
    said = notifiers.refusal()
    assert "invalid_auth" in said
    assert "xoxb" not in said + notifiers.log()


def test_a_diff_that_slack_refuses_gives_way_to_a_link(notifiers, stage):
    slack = notifiers.slack(show="diff")
    slack.failures.append((200, {}, b'{"ok": false, "error": "msg_blocks_too_long"}'))
    notifiers.start()
    message = slack.wait(stage(), "C1")
    assert "This is not all of it" in message.text
    assert message.buttons.keys() == {"open"}


def test_a_slack_message_that_someone_deleted_is_posted_anew(notifiers, stage, person):
    slack = notifiers.slack()
    notifiers.start()
    action = stage()
    slack.wait(action, "C1")
    slack.messages.clear()
    person.cancel(action)
    [message] = wait_for(lambda: list(slack.messages.values()))
    assert message.text.startswith("Rejected")
    assert [error for error, _ in slack.refused] == ["message_not_found"]


@pytest.mark.parametrize(
    ("tls", "url"), [("starttls", "smtp://{}@localhost:{}?tls=required"), ("implicit", "smtps://{}@localhost:{}")]
)
def test_mail_goes_over_tls_with_a_login_and_only_to_a_trusted_server(notifiers, stage, certificates, tls, url):
    with running_mailbox(tls, certificates / "server.pem") as mailbox:
        name = notifiers.email(url.format(LOGIN, mailbox.port))
        notifiers.env.pop("SSL_CERT_DIR", None)
        notifiers.env["SSL_CERT_FILE"] = str(certificates / "stranger.pem")
        said = notifiers.refusal()
        assert name in said
        assert "hunter2" not in said
        assert mailbox.logins == []

        notifiers.env["SSL_CERT_FILE"] = str(certificates / "authority.pem")
        notifiers.start()
        assert mailbox.wait(stage()).recipients == ["a@example.com"]
        assert set(mailbox.logins) == {(USER, PASSWORD)}


def test_mail_that_requires_tls_is_not_sent_without_it(notifiers, stage):
    with running_mailbox() as mailbox:
        name = notifiers.email(f"smtp://{LOGIN}@localhost:{mailbox.port}?tls=required")
        notifiers.start()
        stage()
        notifiers.wait_for_failure(name)
        assert (mailbox.mails, mailbox.logins) == ([], [])
