"""Running a function in this process once it is approved: claim, renew and report."""

import json
import logging
from contextvars import ContextVar
from typing import Any
from uuid import uuid4

from pydantic_core import to_jsonable_python

from ._connection import PATIENCE_SECONDS, Connection, route
from ._errors import CountersignError, ToolError
from ._function import Function, Versions
from ._models import Action, Claim, Outcome, parse

logger = logging.getLogger("countersign")

_idempotency_key: ContextVar[str | None] = ContextVar("idempotency_key", default=None)


def idempotency_key() -> str:
    """Inside a gated function: a key to pass to whatever it calls, so that that too can drop a repeat."""
    if (key := _idempotency_key.get()) is None:
        raise LookupError("no gated function is running")
    return key


async def current_versions(gate: Connection, function: Function, action: Action) -> Versions:
    """Of each record that was previewed with one. A record that is gone has none, which makes it stale."""
    record_ids = [record.record_id for record in action.records if record.record_version is not None]
    if not record_ids:
        return {}
    arguments = function.arguments(action.input)
    versions: Versions = {}
    try:
        if function.versions:
            versions = await gate.io.call(function.versions, arguments)
        elif function.preview:
            preview = await gate.io.call(function.preview, arguments)
            versions = {record.record_id: record.record_version for record in preview.records}
    except ToolError as refusal:
        # It could be previewed then and can't be now, so what the person saw no longer holds.
        logger.info("action %s is stale: %s", action.id, refusal)
    return {record_id: versions.get(record_id) for record_id in record_ids}


async def run_if_granted(gate: Connection, function: Function, action_id: str, versions: Versions) -> Outcome | None:
    """None if another process has the action, or the gate has ended it."""
    claim_id = str(uuid4())

    async def send(step: str, fields: dict[str, Any], patience: float = PATIENCE_SECONDS) -> Any:
        return await gate.post(route("actions", action_id, step), {"claimId": claim_id, **fields}, patience=patience)

    async def renew() -> None:
        try:
            await send("renew", {}, patience=0)
        except Exception as error:
            # The function goes on: even after a lost lease, its result belongs in the history.
            logger.warning("the claim on action %s was not renewed: %s", action_id, error)

    listed = [{"recordId": record_id, "version": version} for record_id, version in versions.items()]
    claim = parse(Claim, await send("claim", {"versions": listed}))
    if not claim.granted:
        return None
    with gate.io.repeating(renew, claim.lease_seconds / 3):
        report = await _run(gate, function, claim)
        try:
            answer = await send("report", report)
        except CountersignError as error:
            if error.code != "limit_exceeded":
                raise
            answer = await send("report", {"output": "The tool ran, but its output was too large to keep."})
    return parse(Outcome, answer)


async def _run(gate: Connection, function: Function, claim: Claim) -> dict[str, Any]:
    try:
        arguments = function.arguments(claim.input)
    except CountersignError as error:
        return _failure(error.code, error.message)
    previous = _idempotency_key.set(claim.idempotency_key)
    try:
        output = await gate.io.call(function.body, arguments)
    except ToolError as error:
        return _failure(error.code, error.message)
    except Exception as error:
        # The exception's text may hold secrets, so it goes to the log and not to the model.
        logger.exception("the function of action %s raised", claim.pending_action.id)
        return _failure("outcome_unknown", f"the tool raised {type(error).__name__}")
    finally:
        _idempotency_key.reset(previous)
    return {"output": _as_json(output)}


def _failure(code: str, message: str) -> dict[str, Any]:
    return {"error": {"code": code, "message": message[:1000].encode(errors="backslashreplace").decode()}}


def _as_json(output: Any) -> Any:
    """The write has happened, so no output may keep it from being reported."""
    try:
        plain = to_jsonable_python(output, inf_nan_mode="strings", serialize_unknown=True)
        return json.loads(json.dumps(plain), parse_constant=str)
    except Exception:
        return ascii(output)
