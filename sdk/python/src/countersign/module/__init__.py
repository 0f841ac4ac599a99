"""Serves your own tools to the gate, over gRPC. Needs the extra `countersign[module]`.

Subclass `WriteTool` for each write. `Module` does the rest: it checks that a call comes from the gate,
keeps the receipt in your transaction, and refuses records that went stale.
"""

from .._errors import ToolError
from .._models import FailedRecord, Failure, FieldDiff, Preview, RecordChange

try:
    from ._server import Module, Tls
except ModuleNotFoundError as error:
    message = f"countersign.module needs {error.name}: pip install 'countersign[module]'"
    raise ModuleNotFoundError(message, name=error.name) from error

from ._tools import (
    Approval,
    Call,
    Description,
    DomainEvent,
    InvalidInput,
    ReadTool,
    Receipt,
    RecordVersion,
    Requester,
    WriteTool,
)

__all__ = [
    "Approval",
    "Call",
    "Description",
    "DomainEvent",
    "FailedRecord",
    "Failure",
    "FieldDiff",
    "InvalidInput",
    "Module",
    "Preview",
    "ReadTool",
    "Receipt",
    "RecordChange",
    "RecordVersion",
    "Requester",
    "Tls",
    "ToolError",
    "WriteTool",
]
