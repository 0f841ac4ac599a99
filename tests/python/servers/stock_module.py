"""A module in Python, whose write can be told to go wrong. Argument: the port."""

import os
import sys
import threading
from contextlib import contextmanager
from decimal import Decimal

import psycopg
from psycopg.rows import dict_row
from psycopg_pool import ConnectionPool
from pydantic import BaseModel

from countersign.module import (
    Description,
    DomainEvent,
    FailedRecord,
    Failure,
    FieldDiff,
    InvalidInput,
    Module,
    Preview,
    ReadTool,
    Receipt,
    RecordChange,
    ToolError,
    WriteTool,
)

FIND = "SELECT units, xmin::text AS version FROM stock WHERE tenant_id = %s AND sku = %s"
FAULTS = {
    "busy": "DO $$ BEGIN RAISE serialization_failure; END $$",
    "deferred": "INSERT INTO tags VALUES ('twice'), ('twice')",
}


class Pool(ConnectionPool):
    is_doomed = False

    @contextmanager
    def connection(self, timeout=None):
        with super().connection(timeout) as connection:
            yield connection
        if self.is_doomed:
            os._exit(9)


class Skus(BaseModel):
    skus: list[str]
    fault: str = ""


def find(call, sku, lock=""):
    return call.db.execute(f"{FIND} {lock}", [call.requester.tenant_id, sku]).fetchone()


def add_one(call, sku):
    call.db.execute(
        "UPDATE stock SET units = units + 1 WHERE tenant_id = %s AND sku = %s", [call.requester.tenant_id, sku]
    )


class Count(ReadTool[Skus]):
    input_model = Skus

    def describe(self, requester):
        text = f"Counts the stock of {requester.tenant_id if requester else 'a tenant'}."
        return Description(text=text, input_schema=Skus.model_json_schema())

    def read(self, call, input):
        if input.fault == "write":
            add_one(call, input.skus[0])
        return {sku: find(call, sku)["units"] for sku in input.skus}


class AddOne(WriteTool[Skus]):
    """Adds one unit of each."""

    input_model = Skus

    def preview(self, call, input):
        records = []
        for index, sku in enumerate(input.skus):
            if not sku:
                raise InvalidInput("a SKU can't be empty", f"/skus/{index}")
            if not (row := find(call, sku)):
                raise ToolError("record_not_found", f"there is no {sku}")
            diff = FieldDiff(field="units", before=row["units"], after=row["units"] + 1)
            records.append(RecordChange(record_id=sku, field_diff=[diff], record_version=row["version"]))
        return Preview(records=records)

    def version(self, call, sku):
        row = find(call, sku, "FOR UPDATE")
        return row and row["version"]

    def execute(self, call, input):
        for sku in call.record_ids:
            add_one(call, sku)
        match input.fault:
            case "refuse":
                raise ToolError("out_of_season", "not now")
            case "bug":
                raise KeyError("a password")
            case "none":
                error = Failure(code="recalled", message="recalled")
                return Receipt(failed_records=[FailedRecord(record_id=sku, error=error) for sku in call.record_ids])
            case "kill":
                pool.is_doomed = True
            case fault if fault in FAULTS:
                call.db.execute(FAULTS[fault])
        output = {"big": 2**53 + 1, "price": Decimal("1.10"), "by": call.approval.approved_by}
        return Receipt(output=output, events=[DomainEvent(subject="stock.added", payload={"skus": call.record_ids})])


class AddOneToEach(AddOne):
    skips_records = True


def configure(connection):
    connection.isolation_level = psycopg.IsolationLevel.SERIALIZABLE


# As unlike the module's own pool as an app's may be.
options = {"row_factory": dict_row, "autocommit": True}
with Pool(os.environ["STOCK_DATABASE_URL"], min_size=2, max_size=8, kwargs=options, configure=configure) as pool:
    module = Module(secret=os.environ["STOCK_SECRET"], read_secret=os.environ["STOCK_READ_SECRET"], database=pool)
    module.add("stock.count", Count()).add("stock.add", AddOne()).add("stock.add_each", AddOneToEach())
    with module.running(f"127.0.0.1:{sys.argv[1]}") as port:
        print(port, flush=True)
        threading.Event().wait()
