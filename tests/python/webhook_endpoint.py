"""A webhook endpoint that verifies what it is sent with the standard's own library."""

import base64
import secrets
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass

from standardwebhooks import Webhook, WebhookVerificationError

from dev_gate import wait_for
from local_http import LocalServer, serving


@dataclass
class Attempt:
    id: str
    message: dict
    status: int
    at: float


class Endpoint(LocalServer):
    def __init__(self):
        super().__init__()
        self.secret = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
        # Many services put a credential in the path.
        self.path = f"/{secrets.token_hex()}"
        self.url = self.origin + self.path
        self.status, self.headers = 204, {}
        # While this is clear, requests get no answer.
        self.answering = threading.Event()
        self.answering.set()
        self.attempts, self.unverified = [], []

    def answer(self, path, headers, body):
        try:
            message = Webhook(self.secret).verify(body, dict(headers))
        except WebhookVerificationError:
            self.unverified.append(body)
            return 401, {}, b""
        answer = self.status, self.headers, b""
        self.attempts.append(Attempt(headers["webhook-id"], message, answer[0], time.monotonic()))
        self.answering.wait()
        return answer

    def attempts_at(self, action):
        assert not self.unverified
        return [attempt for attempt in self.attempts if attempt.message["data"]["pendingActionId"] == action]

    def messages(self, action):
        """Those that it accepted. A message that came again, under the same id, counts once."""
        return list({each.id: each.message for each in self.attempts_at(action) if each.status < 300}.values())

    def types(self, action):
        return [message["type"] for message in self.messages(action)]

    def wait(self, type, action):
        """The data of the first such message."""
        return wait_for(lambda: [message for message in self.messages(action) if message["type"] == type])[0]["data"]


@contextmanager
def running_endpoint():
    with serving(Endpoint()) as endpoint:
        try:
            yield endpoint
        finally:
            endpoint.answering.set()
