"""What the Python drivers share: the app's own code, and the protocol."""

import asyncio
import json
import os
import sys
import traceback
from pathlib import Path
from uuid import uuid4

from countersign import AsyncClient, FieldDiff, Preview, RecordChange, current_call

FOLDER = Path(sys.argv[1])


def log_run(tool, **input):
    with (FOLDER / "runs.jsonl").open("a") as runs:
        print(json.dumps({"tool": tool, "input": input, "conversation": current_call().conversation_id}), file=runs)


def refund(order: str, amount: int) -> str:
    """Pay part of an order back."""
    log_run("refund", order=order, amount=amount)
    if amount == 13:
        raise RuntimeError("s3cret")
    return f"refunded {amount}"


def preview_refund(order: str, amount: int) -> Preview:
    diff = FieldDiff(field="refunded", before=0, after=amount)
    version = (FOLDER / "orders" / order).read_text()
    record = RecordChange(record_id=order, entity_type="order", field_diff=[diff], record_version=version)
    return Preview(records=[record])


def close_account(account: str) -> str:
    """Close an account for good."""
    log_run("close_account", account=account)
    return "closed"


def send_offer(to: str) -> str:
    """Send today's offer."""
    log_run("send_offer", to=to)
    return "sent"


def opening_hours() -> str:
    """When the shop is open."""
    return "9 to 5"


WRITES = [refund, close_account, send_offer]
PREVIEWS = {"refund": preview_refund}


def save(text, name=None):
    name = name or uuid4().hex
    (FOLDER / name).write_text(text)
    return name


def load(name, default=None):
    return (FOLDER / name).read_text() if (FOLDER / name).exists() else default


async def work(tools):
    heard = []
    async with AsyncClient(token=os.environ["WORKER_TOKEN"]) as client:
        worker = client.worker(tools, on_outcome=lambda outcome: (heard.append(outcome.pending_action), worker.stop()))
        await worker.run()
    return {"actionId": heard[0].id, "status": heard[0].status, "conversation": heard[0].conversation_id}


async def serve(tools, **handlers):
    handlers["work"] = lambda: work(tools)
    while line := await asyncio.to_thread(sys.stdin.readline):
        request = json.loads(line)
        try:
            answer = await handlers[request.pop("op")](**request)
        except Exception:
            answer = {"error": traceback.format_exc()}
        print(json.dumps(answer), flush=True)
