"""A small HTTP client for the two gateways. The driver shares its cores with the gate, so it has to be cheap."""

import asyncio
import base64
import hmac
import json
import re
import time
from collections import Counter
from dataclasses import dataclass
from typing import Any

from processes import HOST, PATIENCE_SECONDS

USER = "requester"
ANSWER_SECONDS = 10
Json = dict[str, Any]
Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]


def token(secret: str, **claims: str) -> str:
    def encoded(data: bytes) -> str:
        return base64.urlsafe_b64encode(data).decode().rstrip("=")

    common = {"iss": "chaos", "sub": USER, "tenant": "acme", "features": ["ai_assistant.view"]}
    parts = [{"alg": "HS256", "typ": "JWT"}, {**common, **claims, "exp": int(time.time()) + 86400}]
    signed = ".".join(encoded(json.dumps(part).encode()) for part in parts)
    return f"{signed}.{encoded(hmac.digest(secret.encode(), signed.encode(), 'sha256'))}"


@dataclass
class Answer:
    status: int
    body: Json

    @property
    def code(self) -> str | None:
        return self.body.get("code")

    @property
    def actions(self) -> list[Json]:
        if self.status >= 400:
            return []
        return list(self.body["batch"]["actions"]) if "batch" in self.body else [self.body["pendingAction"]]


class Api:
    def __init__(self, ports: list[int], agent_token: str, person_token: str) -> None:
        self.agent_token, self.person_token = agent_token, person_token
        self.answers: Counter[str] = Counter()
        self._ports = ports
        self._idle: dict[int, list[Connection]] = {port: [] for port in ports}

    async def post(self, gateway: int, bearer: str, path: str, body: Json) -> Answer:
        """Sends the same request to each gateway in turn, until one gives an answer that isn't "try again"."""
        deadline, pause = time.monotonic() + PATIENCE_SECONDS, 0.01
        content = json.dumps(body)
        request = (
            f"POST /api/ai/{path} HTTP/1.1\r\nHost: {HOST}\r\nAuthorization: Bearer {bearer}\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(content)}\r\n\r\n{content}"
        ).encode()
        while time.monotonic() < deadline:
            port = self._ports[gateway % len(self._ports)]
            try:
                answer = await asyncio.wait_for(self._exchange(port, request), ANSWER_SECONDS)
            except (OSError, asyncio.IncompleteReadError, asyncio.TimeoutError):
                self.answers["none"] += 1
            else:
                self.answers[f"{answer.status} {answer.code or ''}".strip()] += 1
                if answer.status < 500:
                    return answer
            await asyncio.sleep(pause)
            gateway, pause = gateway + 1, min(pause * 2, 0.3)
        raise RuntimeError(f"no gateway answered POST {path}; answers so far: {dict(self.answers)}")

    async def _exchange(self, port: int, request: bytes) -> Answer:
        idle = self._idle[port]
        while idle and idle[-1][0].at_eof():
            idle.pop()[1].close()
        reader, writer = idle.pop() if idle else await asyncio.open_connection(HOST, port)
        try:
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            length = re.search(rb"(?i)\r\ncontent-length: (\d+)", head)
            if not length:
                raise RuntimeError(f"an answer has no length: {head!r}")
            answer = Answer(int(head.split()[1]), json.loads(await reader.readexactly(int(length[1]))))
        except BaseException:
            writer.close()
            raise
        idle.append((reader, writer))
        return answer

    def close(self) -> None:
        for idle in self._idle.values():
            for _, writer in idle:
                writer.close()
