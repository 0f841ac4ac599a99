"""The token with which the gate calls a module."""

import hashlib
from typing import Any

import jwt

from .._models import Model, parse
from ._tools import Approval, Requester
from ._wire import SERVICE

MIN_SECRET_BYTES = 32
CLOCK_SKEW_SECONDS = 60
WRITING_METHODS = ("Execute", "Settle")


class Unauthenticated(Exception):
    pass


class Claims(Model):
    method: str
    tool: str
    requester: Requester | None = None
    approval: Approval | None = None
    digest: str | None = None


def digest(method: str, request: Any) -> str | None:
    if method not in ("RunRead", "Preview", "Execute"):
        return None
    records = request.records if method == "Execute" else ()
    parts = [request.input_json, *(part for record in records for part in (record.record_id, record.version))]
    return hashlib.sha256(b"".join(len(part).to_bytes(8, "big") + part for part in map(str.encode, parts))).hexdigest()


class Verifier:
    def __init__(self, secret: str, read_secret: str | None) -> None:
        self._secrets = [secret] if read_secret is None else [secret, read_secret]
        if any(len(one.encode()) < MIN_SECRET_BYTES for one in self._secrets):
            raise ValueError(f"a secret needs {MIN_SECRET_BYTES} bytes or more. Make one with: openssl rand -hex 32")

    def verify(self, authorization: str, method: str, request: Any) -> Claims:
        """Accepts a token only if the gate made it for this method and this content."""
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer":
            raise Unauthenticated("the call has no bearer token")
        claims = self._decode(token, self._secrets[:1] if method in WRITING_METHODS else self._secrets)
        if (claims.method, claims.digest) != (method, digest(method, request)):
            raise Unauthenticated("the gate signed this token for another call")
        return claims

    @staticmethod
    def _decode(token: str, secrets: list[str]) -> Claims:
        for secret in secrets:
            try:
                payload = jwt.decode(
                    token, secret, ["HS256"], {"require": ["exp"]}, audience=SERVICE, leeway=CLOCK_SKEW_SECONDS
                )
                return parse(Claims, payload)
            except jwt.InvalidSignatureError:
                continue
            except (jwt.PyJWTError, ValueError) as error:
                raise Unauthenticated(f"the call's token can't be used: {error}") from error
        raise Unauthenticated("the call is not signed by the gate")
