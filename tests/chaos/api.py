"""A small HTTP client for the two gateways. The driver shares its cores with the gate, so it has to be cheap."""

import asyncio
import base64
import functools
import hmac
import json
import re
import time
from collections import Counter
from dataclasses import dataclass
from typing import Any

from callers import USER, Agent, Person
from processes import HOST, PATIENCE_SECONDS

ANSWER_SECONDS = 10
Json = dict[str, Any]
Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]


@functools.cache
def token(secret: str, caller: Agent | Person) -> str:
    def encoded(data: bytes) -> str:
        return base64.urlsafe_b64encode(data).decode().rstrip("=")

    # The requester has the rule's feature too, so that only being the requester bars their vote.
    common = {"iss": "chaos", "tenant": caller.tenant, "features": ["ai_assistant.view", "items.approve"]}
    is_agent = isinstance(caller, Agent)
    claims = {"aud": "agents", "sub": USER, "agent": caller.name} if is_agent else {"aud": "people", "sub": caller.name}
    parts = [{"alg": "HS256", "typ": "JWT"}, {**common, **claims, "exp": int(time.time()) + 86400}]
    signed = ".".join(encoded(json.dumps(part).encode()) for part in parts)
    return f"{signed}.{encoded(hmac.digest(secret.encode(), signed.encode(), 'sha256'))}"


@dataclass
class Answer:
    status: int
    body: Json
    # Earlier tries of the request that got no answer or a 5xx, and may have had their effect all the same.
    lost_tries: int = 0

    @property
    def code(self) -> str | None:
        return self.body.get("code")

    @property
    def actions(self) -> list[Json]:
        if not self.body.keys() & {"batch", "pendingAction"}:
            return []
        return list(self.body["batch"]["actions"]) if "batch" in self.body else [self.body["pendingAction"]]


class Api:
    def __init__(self, ports: list[int], agent_secret: str, person_secret: str) -> None:
        self._secrets = {Agent: agent_secret, Person: person_secret}
        self.answers: Counter[str] = Counter()
        self._ports = ports
        self._idle: dict[int, list[Connection]] = {port: [] for port in ports}
        self._busy: Counter[int] = Counter()

    def least_busy(self, preferred: int) -> int:
        """As a balancer would choose, so that one paused replica doesn't hold up every caller."""
        return min(range(len(self._ports)), key=lambda at: (self._busy[self._ports[at]], at != preferred))

    async def post(self, gateway: int, caller: Agent | Person, path: str, body: Json) -> Answer:
        """Sends the same request to each gateway in turn, until one gives an answer that isn't "try again"."""
        deadline, pause, lost_tries = time.monotonic() + PATIENCE_SECONDS, 0.01, 0
        content, bearer = json.dumps(body), token(self._secrets[type(caller)], caller)
        request = (
            f"POST /api/ai/{path} HTTP/1.1\r\nHost: {HOST}\r\nAuthorization: Bearer {bearer}\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(content)}\r\n\r\n{content}"
        ).encode()
        while time.monotonic() < deadline:
            port = self._ports[gateway % len(self._ports)]
            self._busy[port] += 1
            try:
                answer = await asyncio.wait_for(self._exchange(port, request), ANSWER_SECONDS)
            except (OSError, asyncio.IncompleteReadError, asyncio.TimeoutError):
                self.answers["none"] += 1
            else:
                self.answers[f"{answer.status} {answer.code or ''}".strip()] += 1
                if answer.status < 500:
                    answer.lost_tries = lost_tries
                    return answer
            finally:
                self._busy[port] -= 1
            await asyncio.sleep(pause)
            gateway, pause, lost_tries = gateway + 1, min(pause * 2, 0.3), lost_tries + 1
        raise RuntimeError(f"no gateway answered POST {path}; answers so far: {dict(self.answers)}")

    async def _exchange(self, port: int, request: bytes) -> Answer:
        idle = self._idle[port]
        while idle and (idle[-1][0].at_eof() or idle[-1][1].is_closing()):
            idle.pop()[1].close()
        reader, writer = idle.pop() if idle else await asyncio.open_connection(HOST, port)
        try:
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            status, length = int(head.split()[1]), re.search(rb"(?i)\r\ncontent-length: (\d+)", head)
            if not length and status != 204:
                raise RuntimeError(f"an answer has no length: {head!r}")
            answer = Answer(status, json.loads(await reader.readexactly(int(length[1]))) if length else {})
        except BaseException:
            writer.close()
            raise
        idle.append((reader, writer))
        return answer

    def close(self) -> None:
        for idle in self._idle.values():
            for _, writer in idle:
                writer.close()
