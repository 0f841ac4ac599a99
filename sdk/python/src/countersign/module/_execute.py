"""One approved write: the version check, the write, and what its errors mean."""

import json
import logging
from dataclasses import replace
from typing import Any

import psycopg

from .._errors import ToolError
from .._models import FailedRecord, Failure
from ._database import is_transient, run
from ._tools import Call, Receipt, RecordVersion, WriteTool, current_version, parse_input
from ._wire import json_text

log = logging.getLogger("countersign.module")

STALE = Failure(code="stale_version", message="the record changed since the preview")


def failed(code: str, message: str) -> Receipt:
    return Receipt(error=Failure(code=code, message=message))


def explain(error: Exception) -> str:
    """For the agent and the approver. An exception's own text may hold anything, so only the log gets that."""
    if isinstance(error, psycopg.Error) and error.diag.message_primary:
        return error.diag.message_primary
    return f"the tool raised {type(error).__name__}; the module's log has the details"


def write(
    tool: WriteTool[Any], call: Call, input_json: str, shown: list[RecordVersion], *, repeatable: bool
) -> Receipt:
    """An exception from here is doubt. A write that is known to have failed is a receipt, and is rolled back."""
    if call.connection is None:
        return _attempt(tool, call, input_json, shown, repeatable)
    with call.db.transaction() as savepoint:
        receipt = _attempt(tool, call, input_json, shown, repeatable)
        if receipt.error:
            raise psycopg.Rollback(savepoint)
    return receipt


def _attempt(
    tool: WriteTool[Any], call: Call, input_json: str, shown: list[RecordVersion], repeatable: bool
) -> Receipt:
    has_begun = False
    try:
        input = parse_input(tool, input_json)
        fresh, stale = _check_versions(tool, call, shown)
        if stale and not (fresh and tool.skips_records):
            return Receipt(error=STALE, failed_records=stale)
        has_begun = True
        receipt = tool.execute(replace(call, record_ids=fresh), input)
        if call.connection is not None and not receipt.error:
            # A deferred constraint would otherwise fail the commit, which looks like doubt.
            run(call.db, "SET CONSTRAINTS ALL IMMEDIATE")
        return _completed(receipt, fresh, stale)
    except ToolError as error:
        return failed(error.code, error.message)
    except Exception as error:
        if repeatable and is_transient(error):
            raise
        log.exception("%s failed", type(tool).__name__)
        # The rollback doesn't undo what a tool without receipts did outside the transaction.
        return failed("outcome_unknown" if has_begun and not repeatable else "provider_error", explain(error))


def _check_versions(
    tool: WriteTool[Any], call: Call, shown: list[RecordVersion]
) -> tuple[tuple[str, ...], list[FailedRecord]]:
    fresh, stale = [], []
    # One locking order for all writers rules out deadlocks between them.
    for record in sorted(shown, key=lambda record: record.record_id):
        if record.version is None or current_version(tool, call, record.record_id) == record.version:
            fresh.append(record.record_id)
        else:
            stale.append(FailedRecord(record_id=record.record_id, error=STALE))
    return tuple(fresh), stale


def _completed(receipt: Receipt, fresh: tuple[str, ...], stale: list[FailedRecord]) -> Receipt:
    error, written, failures = receipt.error, receipt.written, [*receipt.failed_records, *stale]
    # The gate reads failed records with none written as a failure, so the receipt must say what the commit does.
    if failures and not written and not error:
        failed_ids = {record.record_id for record in failures}
        written = [RecordVersion(record_id=record_id) for record_id in fresh if record_id not in failed_ids]
        error = None if written else failures[0].error
    if error:
        return Receipt(error=error, failed_records=failures, output=_plain(receipt.output))
    events = [event.model_copy(update={"payload": _plain(event.payload)}) for event in receipt.events]
    return Receipt(written=written, failed_records=failures, output=_plain(receipt.output), events=events)


def _plain(value: Any) -> Any:
    """As JSON values, so that the first answer is the same as one from the stored receipt."""
    return json.loads(json_text(value))
