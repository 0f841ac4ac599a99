"""Running a function in this process once it is approved: check, claim, renew and report."""

import json
import logging
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any
from uuid import uuid4

from pydantic_core import to_jsonable_python

from . import _api
from ._call import call_of, during
from ._connection import PATIENCE_SECONDS, Connection, route, to_json
from ._errors import CountersignError, ToolError
from ._function import Function, Versions
from ._io import Io
from ._models import Action, Claim, Outcome, Preview, parse

logger = logging.getLogger("countersign")

Report = dict[str, Any]


async def run(gate: Connection, function: Function, action: Action, context: Any = None) -> Outcome | None:
    """Ends a claimable action. None if another process has it, or has ended it."""
    try:
        if call_of(action).versions:
            function.arguments(action.input)
    except CountersignError as error:
        # A revision that doesn't fit the function can be neither checked nor run.
        return await refuse(gate, action, error.code, error.message)
    try:
        versions, preview = await _look_again(gate, function, action)
    except Exception:
        # Another process may have run the action meanwhile, and removed what was to be read.
        if (await _api.get(gate, action.id)).claimable:
            raise
        return None
    return await _claim_and_report(gate, action.id, versions, partial(_run, gate, function, context, preview))


async def refuse(gate: Connection, action: Action, code: str, message: str) -> Outcome | None:
    """Fails a claimable action without running it."""

    async def report(_: Claim) -> Report:
        return _failure(code, message)

    return await _claim_and_report(gate, action.id, call_of(action).versions, report)


async def _look_again(gate: Connection, function: Function, action: Action) -> tuple[Versions, Preview | None]:
    """The version of each record that was shown with one, and the second preview if they came from one.

    A record that is gone has none, which makes it stale.
    """
    call = call_of(action)
    if not call.versions:
        return {}, None
    arguments = function.arguments(action.input)
    versions: Versions = {}
    preview = None
    try:
        with during(call):
            if function.versions:
                versions = await gate.io.call(partial(function.versions, **arguments))
            elif function.preview:
                preview = await gate.io.call(partial(function.preview, **arguments))
                versions = {record.record_id: record.record_version for record in preview.records}
    except ToolError as refusal:
        # It could be previewed then and can't be now, so what the person saw no longer holds.
        logger.info("action %s is stale: %s", action.id, refusal)
    return {record_id: versions.get(record_id) for record_id in call.versions}, preview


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


async def _run(gate: Connection, function: Function, context: Any, preview: Preview | None, claim: Claim) -> Report:
    action = claim.pending_action
    with during(replace(call_of(action), record_ids=claim.record_ids, idempotency_key=claim.idempotency_key)):
        try:
            body = function.bind(claim.input, context)
            if function.preview and action.origin and action.origin.input_changes:
                arguments = function.arguments(claim.input)
                preview = preview or await gate.io.call(partial(function.preview, **arguments))
                _check_values(claim, arguments, preview)
            _check_records(action, preview)
        except (CountersignError, ToolError) as error:
            return _failure(error.code, error.message)
        except Exception as error:
            logger.exception("the input of action %s could not be checked", action.id)
            return _failure("provider_error", f"checking the input raised {type(error).__name__}, and nothing ran")
        try:
            return {"output": _as_json(await gate.io.call(body))}
        except ToolError as error:
            return _failure(error.code, error.message)
        except Exception as error:
            # The exception's text may hold secrets, so it goes to the log and not to the model.
            logger.exception("the function of action %s raised", action.id)
            return _failure("outcome_unknown", f"the tool raised {type(error).__name__}")


def _check_records(action: Action, preview: Preview | None) -> None:
    """The gate compares only the records that it showed. A function that skips records writes no others."""
    shown = {record.record_id for record in action.records}
    for record in preview.records if preview and not action.skips_records else []:
        # One without a version is new, and may get another id in each preview.
        if record.record_id not in shown and record.record_version is not None:
            raise ToolError("diff_mismatch", f"the call would now change {record.record_id}, which wasn't shown")


def _check_values(claim: Claim, arguments: Mapping[str, Any], preview: Preview | None) -> None:
    """The gate can't preview a revised input, so its card may promise something else than the function would do."""
    shown = {record.record_id: record for record in claim.pending_action.records}
    for record in preview.records if preview else []:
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
        plain = to_jsonable_python(output, inf_nan_mode="strings", serialize_unknown=True)
        return json.loads(json.dumps(plain), parse_constant=str)
    except Exception:
        return ascii(output)
