"""One request to the gate: its token, its JSON, its refusal and its retries."""

import json
import math
import os
import time
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import quote

import httpx
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from ._errors import CountersignError
from ._io import Io

Token = str | Callable[[], str]

LONG_POLL_SECONDS = 25
REQUEST_TIMEOUT = httpx.Timeout(LONG_POLL_SECONDS + 35, connect=10)
PATIENCE_SECONDS = 60
RETRY_SECONDS = 0.5
REMEMBERED_TOKENS = 1000


def route(*segments: str) -> str:
    return "/".join(quote(segment, safe="") for segment in segments)


def _from_environment(name: str) -> str:
    if not (value := os.environ.get(name)):
        raise ValueError(f"set {name}, or pass its value to the client")
    return value


def _present(fields: Mapping[str, Any] | None) -> dict[str, Any]:
    return {name: value for name, value in (fields or {}).items() if value is not None}


def _plain(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump(by_alias=True)
    return dict(value) if isinstance(value, Mapping) else to_jsonable_python(value)


def to_json(value: Any) -> str:
    return json.dumps(value, allow_nan=False, default=_plain, separators=(",", ":"))


def _refusal(response: httpx.Response) -> CountersignError:
    try:
        body = response.json()
        return CountersignError(body["code"], body["error"], body.get("field"), body.get("modelMessage"))
    except (ValueError, KeyError, TypeError):
        # Not the gate's own answer: a proxy's, perhaps.
        code = "unavailable" if response.status_code in (502, 503, 504) else "internal"
        return CountersignError(code, f"{response.url} answered with status {response.status_code}")


class Connection:
    def __init__(self, io: Io, url: str | None, token: Token | None) -> None:
        self.io = io
        self._url = (_from_environment("COUNTERSIGN_URL") if url is None else url).rstrip("/")
        self._token = _from_environment("COUNTERSIGN_TOKEN") if token is None else token
        self._requesters: dict[str, Mapping[str, Any]] = {}

    def through(self, io: Io) -> "Connection":
        return Connection(io, self._url, self._token)

    def _current_token(self) -> str:
        return (self._token() if callable(self._token) else self._token).strip()

    async def get(self, path: str, query: Mapping[str, Any] | None = None, *, patience: float = 0) -> Any:
        return await self._request("GET", path, patience, params=_present(query))

    async def post(self, path: str, body: Mapping[str, Any], *, patience: float = 0) -> Any:
        return await self._request("POST", path, patience, content=to_json(body))

    async def delete(self, path: str, query: Mapping[str, Any]) -> Any:
        return await self._request("DELETE", path, 0, params=_present(query))

    async def requester(self) -> Mapping[str, Any]:
        """For whom the token acts. Only the gate knows, as an issuer may rename or fix each claim."""
        token = self._current_token()
        if (known := self._requesters.get(token)) is None:
            known = await self._request_once("GET", "requester", token=token)
            if len(self._requesters) >= REMEMBERED_TOKENS:
                self._requesters.clear()
            self._requesters[token] = known
        return known

    async def long_poll(self, path: str, deadline: float, query: Mapping[str, Any] | None = None) -> Any:
        left = max(0, deadline - time.monotonic())
        query = {"waitSeconds": math.ceil(min(left, LONG_POLL_SECONDS)), **(query or {})}
        return await self.get(path, query, patience=min(left, PATIENCE_SECONDS))

    async def _request(self, method: str, path: str, patience: float, **options: Any) -> Any:
        """Tries again for `patience` seconds after the gate is first found unavailable."""
        give_up_at = math.inf
        while True:
            try:
                return await self._request_once(method, path, **options)
            except CountersignError as error:
                give_up_at = min(give_up_at, time.monotonic() + patience)
                if not error.is_transient or time.monotonic() >= give_up_at:
                    raise
            await self.io.sleep(RETRY_SECONDS)

    async def _request_once(self, method: str, path: str, token: str | None = None, **options: Any) -> Any:
        headers = {"Authorization": f"Bearer {token or self._current_token()}", "Content-Type": "application/json"}
        try:
            response = await self.io.send(
                method, f"{self._url}/api/ai/{path}", headers=headers, timeout=REQUEST_TIMEOUT, **options
            )
        except httpx.TransportError as error:
            raise CountersignError("unavailable", f"no answer from {self._url}: {error!r}") from error
        if not response.is_success:
            raise _refusal(response)
        return response.json() if response.content else None
