"""The gRPC face of a module: its six methods, and how they refuse."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NoReturn, TypeVar

import grpc
from google.rpc import error_details_pb2, status_pb2  # type: ignore[import-untyped]
from psycopg_pool import ConnectionPool

from .._errors import ToolError
from ._database import LOCK, READ, WRITE, is_transient, record, reserve, transaction
from ._execute import explain, failed, log, write
from ._token import Claims, Unauthenticated, Verifier
from ._tools import Call, ReadTool, Receipt, RecordVersion, Tool, WriteTool, current_version, parse_input
from ._wire import MESSAGES, SERVICE, Fields, json_text, preview_fields, receipt_fields

T = TypeVar("T")
Code = grpc.StatusCode

GRPC_CODES = {
    "unauthenticated": Code.UNAUTHENTICATED,
    "forbidden": Code.PERMISSION_DENIED,
    "record_not_found": Code.NOT_FOUND,
    "route_not_found": Code.UNIMPLEMENTED,
    "no_change": Code.FAILED_PRECONDITION,
    "has_dependents": Code.FAILED_PRECONDITION,
    "constraint_violation": Code.FAILED_PRECONDITION,
    "provider_unavailable": Code.UNAVAILABLE,
    "provider_error": Code.INTERNAL,
}
# A refusal travels in HTTP/2 trailers, escaped and twice over, and peers drop those past 8 KiB.
MAX_MESSAGE_BYTES = 1200


def _clipped(text: str) -> str:
    return text.encode(errors="replace")[:MAX_MESSAGE_BYTES].decode(errors="ignore")


def _refuse(context: grpc.ServicerContext, reason: str, message: str, field: str | None = None) -> NoReturn:
    code, message = GRPC_CODES.get(reason, Code.INVALID_ARGUMENT), _clipped(message)
    metadata = {"field": _clipped(field)} if field else {}
    status = status_pb2.Status(code=code.value[0], message=message)
    status.details.add().Pack(error_details_pb2.ErrorInfo(reason=reason, domain="countersign", metadata=metadata))
    context.set_trailing_metadata((("grpc-status-details-bin", status.SerializeToString()),))
    context.abort(code, message)


def _named(tools: dict[str, T], name: str) -> T:
    if name not in tools:
        raise ToolError("route_not_found", f"this module has no tool {name!r} of that kind")
    return tools[name]


def _call(claims: Claims) -> Call:
    if claims.requester is None:
        raise ToolError("forbidden", "the call names no requester")
    return Call(claims.requester, claims.approval)


def _action_id(claims: Claims) -> str:
    if claims.approval is None:
        raise ToolError("forbidden", "the call carries no approval")
    return claims.approval.action_id


@dataclass
class Service:
    verifier: Verifier
    pool: ConnectionPool[Any] | None
    keeps_receipts: bool
    # Apart, so that a write tool that the gate wrongly declares `read` can't be reached through RunRead.
    writes: dict[str, WriteTool[Any]]
    reads: dict[str, ReadTool[Any]]

    def handler(self) -> grpc.GenericRpcHandler:
        methods = {
            "Describe": self.describe,
            "RunRead": self.run_read,
            "Preview": self.preview,
            "GetVersions": self.get_versions,
            "Execute": self.execute,
            "Settle": self.settle,
        }
        handlers = {name: self._guarded(name, method) for name, method in methods.items()}
        return grpc.method_handlers_generic_handler(SERVICE, handlers)

    def _guarded(self, name: str, method: Callable[[Claims, Any], Fields]) -> "grpc.RpcMethodHandler[Any, Any]":
        request_class, answer_class = MESSAGES[name]

        def handle(request: Any, context: grpc.ServicerContext) -> Any:
            authorization = str(dict(context.invocation_metadata()).get("authorization", ""))
            try:
                return answer_class(**method(self.verifier.verify(authorization, name, request), request))
            except Unauthenticated as error:
                _refuse(context, "unauthenticated", str(error))
            except ToolError as error:
                _refuse(context, error.code, error.message, getattr(error, "field", None))
            except Exception as error:
                log.exception("%s failed", name)
                _refuse(context, "provider_unavailable" if is_transient(error) else "provider_error", explain(error))

        return grpc.unary_unary_rpc_method_handler(handle, request_class.FromString, answer_class.SerializeToString)

    def describe(self, claims: Claims, request: Any) -> Fields:
        tool: Tool[Any] = self.writes.get(claims.tool) or _named(self.reads, claims.tool)
        description = tool.describe(claims.requester)
        fields: Fields = {
            "description": description.text,
            "input_schema_json": json_text(description.input_schema),
            "revision": tool.revision,
            # The gate wants one even of a read.
            "intent": "INTENT_KIND_UPDATE",
        }
        if isinstance(tool, WriteTool):
            intent = f"INTENT_KIND_{tool.intent.upper()}"
            fields.update(intent=intent, keeps_receipts=self.keeps_receipts, skips_records=tool.skips_records)
        return fields

    def run_read(self, claims: Claims, request: Any) -> Fields:
        tool, call = _named(self.reads, claims.tool), _call(claims)
        input = parse_input(tool, request.input_json)
        with transaction(self.pool, READ) as db:
            return {"output_json": json_text(tool.read(replace(call, connection=db), input))}

    def preview(self, claims: Claims, request: Any) -> Fields:
        tool, call = _named(self.writes, claims.tool), _call(claims)
        input = parse_input(tool, request.input_json)
        call = replace(
            call, bound_pointers=tuple(request.bound_pointers), follows_other_calls=request.follows_other_calls
        )
        with transaction(self.pool, READ) as db:
            return preview_fields(tool.preview(replace(call, connection=db), input))

    def get_versions(self, claims: Claims, request: Any) -> Fields:
        tool, call = _named(self.writes, claims.tool), _call(claims)
        versions = []
        for record_id in request.record_ids:
            # The tool locks what it reads. A transaction for each record lets go at once, and is never committed.
            with transaction(self.pool, LOCK) as db:
                version = current_version(tool, replace(call, connection=db), record_id)
            versions.append({"record_id": record_id, "version": version})
        return {"versions": versions}

    def execute(self, claims: Claims, request: Any) -> Fields:
        tool, call = _named(self.writes, claims.tool), _call(claims)
        shown = [
            RecordVersion(record_id=one.record_id, version=one.version if one.HasField("version") else None)
            for one in request.records
        ]
        return self._once(
            _action_id(claims),
            lambda db: write(
                tool, replace(call, connection=db), request.input_json, shown, repeatable=self.keeps_receipts
            ),
        )

    def settle(self, claims: Claims, request: Any) -> Fields:
        if not self.keeps_receipts:
            raise ToolError("route_not_found", "this module keeps no receipts")
        return self._once(_action_id(claims), lambda _: failed(request.tombstone.code, request.tombstone.message))

    def _once(self, action_id: str, make: Callable[[Any], Receipt]) -> Fields:
        """Answers with the action's receipt. If there is none yet, `make` makes it, in the same transaction."""
        with transaction(self.pool, WRITE, commit=True) as db:
            if db is None or not self.keeps_receipts:
                receipt = make(db)
            elif earlier := reserve(db, action_id):
                receipt = earlier
            else:
                receipt = make(db)
                record(db, action_id, receipt)
        return receipt_fields(receipt)
