"""The protobuf messages of ToolProviderService.

They are built from a descriptor set, which any protobuf runtime reads, in a pool of their own.
So stubs that a user generates from the same files can be loaded beside them.
"""

from importlib.resources import files
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from pydantic_core import to_json

from .._models import Preview
from ._tools import Receipt

SERVICE = "countersign.v1.ToolProviderService"
Fields = dict[str, Any]


def _message_classes() -> dict[str, tuple[Any, Any]]:
    pool = descriptor_pool.DescriptorPool()
    encoded = files(__package__).joinpath("tool_provider.binpb").read_bytes()
    for file in descriptor_pb2.FileDescriptorSet.FromString(encoded).file:
        pool.Add(file)
    build = message_factory.GetMessageClass
    return {
        rpc.name: (build(rpc.input_type), build(rpc.output_type)) for rpc in pool.FindServiceByName(SERVICE).methods
    }


MESSAGES = _message_classes()
"""The request's and the answer's class, by method."""


def json_text(value: Any) -> str:
    """Lenient, since an odd value in an output is no reason to fail a write."""
    return to_json(value, by_alias=True, inf_nan_mode="strings", bytes_mode="base64", fallback=str).decode()


def preview_fields(preview: Preview) -> Fields:
    records = [
        {
            **record.model_dump(include={"record_id", "entity_type", "label", "record_version"}),
            "field_diff": [
                {
                    **diff.model_dump(include={"field", "field_label", "before_display", "after_display"}),
                    "before_json": json_text(diff.before),
                    "after_json": json_text(diff.after),
                }
                for diff in record.field_diff
            ],
        }
        for record in preview.records
    ]
    return {"records": records, "side_effects_summary": preview.side_effects_summary}


def receipt_fields(receipt: Receipt) -> Fields:
    return {
        **receipt.model_dump(include={"error", "written", "failed_records"}),
        "output_json": json_text(receipt.output),
        "events": [{"subject": event.subject, "payload_json": json_text(event.payload)} for event in receipt.events],
    }
