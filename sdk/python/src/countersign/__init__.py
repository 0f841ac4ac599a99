"""The client of Countersign, an approval gate for AI agents' writes."""

from ._client import AsyncClient, Client
from ._errors import CountersignError, ToolError
from ._models import (
    Action,
    ActionPage,
    Batch,
    BatchCall,
    BatchOutcome,
    Binding,
    ExecutionResult,
    FailedRecord,
    Failure,
    FieldDiff,
    HttpRequest,
    Intent,
    Outcome,
    Prepared,
    PreparedBatch,
    Preview,
    QueueMode,
    RecordChange,
    RecordGroup,
    Status,
    ToolInfo,
    WriteGate,
)
from ._runtime import idempotency_key
from ._tool import AsyncTool, Tool

__all__ = [
    "Action",
    "ActionPage",
    "AsyncClient",
    "AsyncTool",
    "Batch",
    "BatchCall",
    "BatchOutcome",
    "Binding",
    "Client",
    "CountersignError",
    "ExecutionResult",
    "FailedRecord",
    "Failure",
    "FieldDiff",
    "HttpRequest",
    "Intent",
    "Outcome",
    "Prepared",
    "PreparedBatch",
    "Preview",
    "QueueMode",
    "RecordChange",
    "RecordGroup",
    "Status",
    "Tool",
    "ToolError",
    "ToolInfo",
    "WriteGate",
    "idempotency_key",
]

# Stubs that protoc makes from the gate's protos are in `countersign.v1`, which this package would otherwise hide.
__path__ = __import__("pkgutil").extend_path(__path__, __name__)
