"""Reads every message of the actions' stream, in NATS's own text protocol."""

import asyncio
import base64
import contextlib
import json
from dataclasses import dataclass

from api import Json
from processes import HOST

STREAM = "COUNTERSIGN_ACTIONS"
PAGE = 500


@dataclass(frozen=True)
class Event:
    id: str
    action_id: str
    subject: str
    status: str
    tenant: str


async def read_events(port: int) -> list[Event]:
    reader, writer = await asyncio.open_connection(HOST, port)

    async def ask(verb: str, requests: list[Json]) -> list[Json]:
        for request in map(json.dumps, requests):
            writer.write(f"PUB $JS.API.STREAM.{verb}.{STREAM} answers {len(request)}\r\n{request}\r\n".encode())
        answers: list[Json] = []
        while len(answers) < len(requests):
            line = await asyncio.wait_for(reader.readuntil(b"\r\n"), 60)
            if line.startswith(b"MSG"):
                answers.append(json.loads(await reader.readexactly(int(line.split()[-1]) + 2)))
            elif line.startswith(b"PING"):
                writer.write(b"PONG\r\n")
        if errors := [answer["error"] for answer in answers if "error" in answer]:
            raise RuntimeError(f"can't read the stream: {errors[0]}")
        return answers

    with contextlib.closing(writer):
        writer.write(b'CONNECT {"verbose": false}\r\nSUB answers 1\r\n')
        (info,) = await ask("INFO", [{}])
        numbers = range(1, info["state"]["last_seq"] + 1)
        events = []
        for start in range(0, len(numbers), PAGE):
            for answer in await ask("MSG.GET", [{"seq": number} for number in numbers[start : start + PAGE]]):
                subject, body = answer["message"]["subject"], json.loads(base64.b64decode(answer["message"]["data"]))
                events.append(
                    Event(body["eventId"], body["pendingActionId"], subject, body["status"], body["tenantId"])
                )
        return events
