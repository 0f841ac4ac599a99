"""A module that updates items and keeps receipts, as docs/write-tools.md asks. Arguments: address, descriptor set."""

import base64
import hashlib
import hmac
import json
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import grpc
import psycopg
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory

import items

SERVICE = "countersign.v1.ToolProviderService"
Json = dict[str, Any]


def describe(request: Json, claims: Json) -> Json:
    return {
        "description": "Updates items.",
        "inputSchemaJson": json.dumps({"type": "object", "required": ["records"]}),
        "intent": "INTENT_KIND_UPDATE",
        "keepsReceipts": True,
        "skipsRecords": True,
    }


def patches(request: Json) -> dict[str, Json]:
    return {str(record["id"]): record["patch"] for record in json.loads(request["inputJson"])["records"]}


def read(connection: items.Connection, claims: Json, ids: list[str], lock: str = "") -> dict[str, Json]:
    rows = connection.execute(f"{items.READ} {lock}", [list(map(int, ids)), claims["requester"]["tenantId"]])
    return {str(row["id"]): {**row, "revision": str(row["revision"])} for row in rows}


def preview(request: Json, claims: Json) -> Json:
    asked = patches(request)
    with items.connected() as connection:
        rows = read(connection, claims, list(asked))
    records = [
        {
            "recordId": record_id,
            "entityType": "item",
            "label": row["revision"],
            "recordVersion": row["revision"],
            "fieldDiff": [
                {"field": name, "beforeJson": json.dumps(row[name]), "afterJson": json.dumps(value)}
                for name, value in asked[record_id].items()
            ],
        }
        for record_id, row in rows.items()
    ]
    return {"records": records}


def get_versions(request: Json, claims: Json) -> Json:
    ids = request.get("recordIds", [])
    with items.connected() as connection:
        rows = read(connection, claims, ids)
    return {"versions": [{"recordId": one, "version": rows.get(one, {}).get("revision")} for one in ids]}


def once(claims: Json, work: Callable[[items.Connection], Json]) -> Json:
    """Gives the action's receipt. If there is none yet, `work` makes it, in the same transaction."""
    action = claims["approval"]["actionId"]
    with items.connected() as connection, connection.transaction():
        if connection.execute("INSERT INTO module_receipts VALUES (%s) ON CONFLICT DO NOTHING", [action]).rowcount:
            receipt = work(connection)
            connection.execute("UPDATE module_receipts SET receipt = %s WHERE id = %s", [json.dumps(receipt), action])
            return receipt
        (kept,) = connection.execute("SELECT receipt FROM module_receipts WHERE id = %s", [action])
        return dict(kept["receipt"])


def execute(request: Json, claims: Json) -> Json:
    asked, shown = patches(request), {record["recordId"]: record["version"] for record in request["records"]}

    def write(connection: items.Connection) -> Json:
        rows = read(connection, claims, list(shown), "FOR NO KEY UPDATE")
        written, failed = [], list[Json]()
        for record_id, version in shown.items():
            if rows[record_id]["revision"] != version:
                failed.append({"recordId": record_id, "error": {"code": "stale_version", "message": "it changed"}})
            elif items.write(connection, claims["requester"]["tenantId"], int(record_id), asked[record_id]):
                written.append({"recordId": record_id, "version": str(int(version) + 1)})
            else:
                failed.append({"recordId": record_id, "error": {"code": "constraint_violation", "message": "refused"}})
        error = None if written else failed[0]["error"]
        return {"written": written, "failedRecords": failed, "error": error, "outputJson": "{}"}

    return once(claims, write)


def settle(request: Json, claims: Json) -> Json:
    return once(claims, lambda _: {"error": request["tombstone"], "outputJson": "null"})


def digest(request: Json) -> str:
    records = [record.get(key, "") for record in request.get("records", []) for key in ("recordId", "version")]
    parts = [part.encode() for part in (request["inputJson"], *records)]
    return hashlib.sha256(b"".join(len(part).to_bytes(8, "big") + part for part in parts)).hexdigest()


def verified_claims(authorization: str, method: str, request: Json) -> Json | None:
    signed, _, signature = authorization.removeprefix("Bearer ").rpartition(".")
    expected = hmac.digest(os.environ["MODULE_SECRET"].encode(), signed.encode(), "sha256")
    if not hmac.compare_digest(base64.urlsafe_b64decode(f"{signature}=="), expected):
        return None
    claims: Json = json.loads(base64.urlsafe_b64decode(f"{signed.partition('.')[2]}=="))
    is_for_this = (claims["aud"], claims["method"]) == (SERVICE, method) and claims["exp"] > time.time()
    return claims if is_for_this and ("inputJson" not in request or claims["digest"] == digest(request)) else None


def handler(method: Any, answer: Callable[[Json, Json], Json]) -> "grpc.RpcMethodHandler[bytes, bytes]":
    asked, answered = map(message_factory.GetMessageClass, (method.input_type, method.output_type))

    def handle(message: bytes, context: grpc.ServicerContext) -> bytes:
        request = json_format.MessageToDict(asked.FromString(message))
        claims = verified_claims(str(dict(context.invocation_metadata()).get("authorization")), method.name, request)
        if not claims:
            context.abort(grpc.StatusCode.UNAUTHENTICATED, "the token is not for this call")
        try:
            return json_format.ParseDict(answer(request, claims), answered()).SerializeToString()
        except (psycopg.OperationalError, psycopg.errors.IdleInTransactionSessionTimeout) as error:
            context.abort(grpc.StatusCode.UNAVAILABLE, str(error))

    return grpc.unary_unary_rpc_method_handler(handle)


def main(address: str, descriptors: str) -> None:
    # Generated code would be in the package `countersign`, which is the SDK's.
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(Path(descriptors).read_bytes()).file:
        pool.Add(file)
    methods = pool.FindServiceByName(SERVICE).methods_by_name
    answers = {
        "Describe": describe,
        "Preview": preview,
        "GetVersions": get_versions,
        "Execute": execute,
        "Settle": settle,
    }
    handlers = {name: handler(methods[name], answer) for name, answer in answers.items()}
    server = grpc.server(ThreadPoolExecutor(16), [grpc.method_handlers_generic_handler(SERVICE, handlers)])
    server.add_insecure_port(address)
    server.start()
    server.wait_for_termination()


if __name__ == "__main__":
    main(*sys.argv[1:])
