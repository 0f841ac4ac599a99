"""What a module's author implements, is handed, and returns."""

import inspect
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

from psycopg import Connection
from pydantic import BaseModel, Field, ValidationError

from .._errors import ToolError
from .._models import FailedRecord, Failure, Model, Preview

Input = TypeVar("Input", bound=BaseModel)


class InvalidInput(ToolError):
    """Refuses an input. `field` is a JSON Pointer to the part that is at fault."""

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__("invalid_input", message)
        self.field = field


class Requester(Model):
    """Who is asking, as the gate's signature vouches."""

    tenant_id: str
    organization_id: str | None = None
    user_id: str
    agent_id: str


class Approval(Model):
    action_id: str
    """Also serves as an idempotency key for other systems."""
    approved_by: list[str]


@dataclass(frozen=True)
class Call:
    requester: Requester
    approval: Approval | None = None
    """In `execute`: the action, and who approved it."""
    record_ids: tuple[str, ...] = ()
    """In `execute`: the approved records that are still as they were shown."""
    bound_pointers: tuple[str, ...] = ()
    """In `preview`: places in the input that hold null until a plan fills them in."""
    follows_other_calls: bool = False
    """In `preview`: earlier calls of a batch run first, and may create what this one refers to."""
    connection: Connection[Any] | None = field(default=None, repr=False)

    @property
    def db(self) -> Connection[Any]:
        """The connection, in a transaction that the module ends."""
        if self.connection is None:
            raise RuntimeError("this Module was given no database")
        return self.connection


class Description(Model):
    text: str
    input_schema: dict[str, Any]


class RecordVersion(Model):
    record_id: str
    version: str | None = None


class DomainEvent(Model):
    """Published once the action is confirmed. The subject is your own, such as `catalog.product.updated`."""

    subject: str
    payload: dict[str, Any] = Field(default_factory=dict)


class Receipt(Model):
    """What a write came to."""

    error: Failure | None = None
    """Set if nothing was written. The transaction is then rolled back."""
    written: list[RecordVersion] = Field(default_factory=list)
    """The written records, with their versions afterwards."""
    failed_records: list[FailedRecord] = Field(default_factory=list)
    output: Any = None
    events: list[DomainEvent] = Field(default_factory=list)


class Tool(ABC, Generic[Input]):
    input_model: type[Input]
    revision = ""
    """Change this when the same input comes to mean something else: pending actions are then refused."""

    def describe(self, requester: Requester | None) -> Description:
        """By default, the class's docstring and the input's schema. A check of the configuration has no requester."""
        text = inspect.cleandoc(type(self).__doc__ or "")
        return Description(text=text, input_schema=self.input_model.model_json_schema())


class ReadTool(Tool[Input]):
    @abstractmethod
    def read(self, call: Call, input: Input, /) -> Any:
        """Returns whatever pydantic can write as JSON. The transaction is read-only."""


class WriteTool(Tool[Input]):
    intent: Literal["create", "update", "delete"] = "update"
    skips_records = False
    """`execute` writes only `call.record_ids`. People may then untick records, and a stale one fails alone."""

    @abstractmethod
    def preview(self, call: Call, input: Input, /) -> Preview:
        """Says what would change. The transaction is read-only. A field that a plan binds is None here."""

    def version(self, call: Call, record_id: str, /) -> str | None:
        """A record's version, or None if it doesn't exist. Lock it (`FOR UPDATE`), so that it stays so until the write.

        A tool that only creates needs none. If one that previews versions leaves this out, its records are stale.
        """
        return None

    @abstractmethod
    def execute(self, call: Call, input: Input, /) -> Receipt:
        """Does the write, inside the transaction that holds its receipt. An exception undoes all of it."""


def parse_input(tool: Tool[Input], input_json: str) -> Input:
    try:
        return tool.input_model.model_validate_json(input_json)
    except ValidationError as error:
        first = error.errors()[0]
        pointer = "".join("/" + str(part).replace("~", "~0").replace("/", "~1") for part in first["loc"])
        raise InvalidInput(f"{pointer}: {first['msg']}" if pointer else first["msg"], pointer or None) from error


def current_version(tool: WriteTool[Any], call: Call, record_id: str) -> str | None:
    version = tool.version(call, record_id)
    # A row's counter is untyped, and as an int it would never equal the previewed text.
    return None if version is None else str(version)
