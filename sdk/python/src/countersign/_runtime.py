"""Running a function in this process once it is approved: check, claim, renew and report."""

import json
import logging
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from uuid import uuid4

from . import _api
from ._call import call_of, during
from ._connection import PATIENCE_SECONDS, Connection, route, to_json
from ._errors import CountersignError, ToolError
from ._function import Function, Versions
from ._io import Io
from ._models import Action, Claim, Outcome, Preview, parse
from ._values import jsonable

logger = logging.getLogger("countersign")

Report = dict[str, Any]


@dataclass(frozen=True)
class _Check:
    """What is found just before a claim."""

    versions: Versions
    preview: Preview | None = None
    """A second one, which must agree with the card."""
    refusal: CountersignError | ToolError | None = None
    """Why the function must not run."""


async def run(gate: Connection, function: Function, action: Action, context: Any = None) -> Outcome | None:
    """Ends a claimable action. None if another process has it, or has ended it.

    An exception from its preview or its versions function is the caller's, and leaves the action claimable.
    """
    try:
        found = await _check(gate.io, function, action)
    except Exception:
        # Another process may have run the action meanwhile, and removed what was to be read.
        if (await _api.get(gate, action.id)).claimable:
            raise
        return None
    return await _claim_and_report(gate, action.id, found.versions, partial(_run, gate, function, context, found))


async def refuse(gate: Connection, action: Action, code: str, message: str) -> Outcome | None:
    """Fails a claimable action without running it."""

    async def report(_: Claim) -> Report:
        return _failure(code, message)

    return await _claim_and_report(gate, action.id, call_of(action).versions, report)


def _is_revised(action: Action) -> bool:
    return bool(action.origin and action.origin.input_changes)


async def _check(io: Io, function: Function, action: Action) -> _Check:
    """Reads the records' versions, and previews the input again. It raises what may pass, such as an outage."""
    call = call_of(action)
    # Only the claim has a bound input whole, so it is previewed only if the gate needs versions to grant that.
    needs_preview = (_is_revised(action) or not function.versions) and (call.versions or not action.bindings)
    read_versions = function.versions if call.versions else None
    read_preview = function.preview if needs_preview else None
    if not (read_versions or read_preview):
        return _Check(dict.fromkeys(call.versions))
    try:
        arguments = function.arguments(action.input)
    except CountersignError as error:
        # A revision that doesn't fit the function can be neither checked nor run.
        return _Check(call.versions, refusal=error)
    current: Versions = {}
    preview = refusal = None
    try:
        with during(call):
            if read_versions:
                current = await function.call(io, partial(read_versions, **arguments))
            if read_preview:
                preview = await function.call(io, partial(read_preview, **arguments))
    except ToolError as error:
        # It could be previewed then and can't be now, so what the person saw no longer holds.
        logger.info("action %s is stale: %s", action.id, error)
        refusal = error
    if preview and not function.versions:
        current = {record.record_id: record.record_version for record in preview.records}
    # A record that is gone has no version, which makes it stale.
    return _Check({record_id: current.get(record_id) for record_id in call.versions}, preview, refusal)


async def _claim_and_report(
    gate: Connection, action_id: str, versions: Versions, work: Callable[[Claim], Awaitable[Report]]
) -> Outcome | None:
    """A claim that is dropped halfway ends in doubt, so a cancelled caller doesn't stop this."""
    claim_id = str(uuid4())

    async def send(step: str, fields: dict[str, Any]) -> Any:
        body = {"claimId": claim_id, **fields}
        return await gate.post(route("actions", action_id, step), body, patience=PATIENCE_SECONDS)

    async def renew(io: Io) -> None:
        try:
            await gate.through(io).post(route("actions", action_id, "renew"), {"claimId": claim_id})
        except Exception as error:
            # The function goes on: even after a lost lease, its result belongs in the history.
            logger.warning("the claim on action %s was not renewed: %s", action_id, error)

    async def all_steps() -> Outcome | None:
        listed = [{"recordId": record_id, "version": version} for record_id, version in versions.items()]
        claim = parse(Claim, await send("claim", {"versions": listed}))
        if not claim.granted:
            ended = Outcome(pending_action=claim.pending_action, model_message=claim.model_message, ok=False)
            return ended if ended.status == "failed" else None
        with gate.io.repeating(renew, claim.lease_seconds / 3):
            report = await work(claim)
            try:
                answer = await send("report", report)
            except CountersignError as error:
                if error.code != "limit_exceeded":
                    raise
                answer = await send("report", {"output": "The tool ran, but its output was too large to keep."})
        return parse(Outcome, answer)

    return await gate.io.shielded(all_steps())


async def _run(gate: Connection, function: Function, context: Any, found: _Check, claim: Claim) -> Report:
    if found.refusal:
        return _failure(found.refusal.code, found.refusal.message)
    action = claim.pending_action
    with during(replace(call_of(action), record_ids=claim.record_ids, idempotency_key=claim.idempotency_key)):
        try:
            body = function.bind(claim.input, context)
            if found.preview:
                _check_records(claim, found.preview)
                if _is_revised(action):
                    _check_values(claim, function.arguments(claim.input), found.preview)
        except (CountersignError, ToolError) as error:
            return _failure(error.code, error.message)
        except Exception as error:
            logger.exception("the input of action %s could not be checked", action.id)
            return _failure("provider_error", f"checking the input raised {type(error).__name__}, and nothing ran")
        try:
            return {"output": _as_json(await function.call(gate.io, body))}
        except ToolError as error:
            return _failure(error.code, error.message)
        except Exception as error:
            # The exception's text may hold secrets, so it goes to the log and not to the model.
            logger.exception("the function of action %s raised", action.id)
            return _failure("outcome_unknown", f"the tool raised {type(error).__name__}")


def _check_records(claim: Claim, preview: Preview) -> None:
    """The gate compares only the versions that it showed. A record without one is new, and its id may vary."""
    action = claim.pending_action
    unseen = {it.record_id for it in preview.records if it.record_version is not None} - call_of(action).versions.keys()
    if action.skips_records:
        # Its function writes no others.
        unseen &= set(claim.record_ids)
    if unseen:
        raise ToolError("diff_mismatch", f"the call would now change {min(unseen)}, which wasn't shown as existing")


def _check_values(claim: Claim, arguments: Mapping[str, Any], preview: Preview) -> None:
    """The gate can't preview a revised input, so its card may promise something else than the function would do."""
    shown = {record.record_id: record for record in claim.pending_action.records}
    for record in preview.records:
        if record.record_id in shown and record.record_id in claim.record_ids:
            promised: Mapping[str, Any] = {diff.field: diff.after for diff in shown[record.record_id].field_diff}
            for diff in record.field_diff:
                if diff.field not in promised or json.loads(to_json(diff.after)) == promised[diff.field]:
                    continue
                # The card has the value as the person typed it, such as 80 for the decimal "80".
                is_as_typed = diff.field in arguments and claim.input.get(diff.field) == promised[diff.field]
                if not (is_as_typed and diff.after == arguments[diff.field]):
                    message = f"the revised input gives {record.record_id} another {diff.field} than was shown"
                    raise ToolError("diff_mismatch", message)


def _failure(code: str, message: str) -> dict[str, Any]:
    return {"error": {"code": code, "message": message[:1000].encode(errors="backslashreplace").decode()}}


def _as_json(output: Any) -> Any:
    """The write has happened, so no output may keep it from being reported."""
    try:
        return json.loads(json.dumps(jsonable(output)), parse_constant=str)
    except Exception:
        return ascii(output)
