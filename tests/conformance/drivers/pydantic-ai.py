"""Pydantic AI, with its message history in files."""

import asyncio
import json

from pydantic_ai import (
    Agent,
    DeferredToolRequests,
    DeferredToolResults,
    ModelMessagesTypeAdapter,
    ModelResponse,
    TextPart,
    ToolCallPart,
    UserPromptPart,
)
from pydantic_ai.models.function import FunctionModel

from countersign import AsyncClient
from countersign.pydantic_ai import cards, gated

import app

done = {}


def scripted_model(messages, info):
    parts = [part for message in messages for part in message.parts]
    start = max(index for index, part in enumerate(parts) if isinstance(part, UserPromptPart))
    script, turn = json.loads(parts[start].content), parts[start + 1 :]
    if not turn:
        return ModelResponse([ToolCallPart(call["name"], call["args"], call["id"]) for call in script])
    # The adapter gives a reused id a new one, so results are matched by position.
    told = {part.tool_call_id: str(part.content) for part in turn[len(script) :]}
    done["ids"] = [part.tool_call_id for part in turn[: len(script)]]
    done["results"] = {call["id"]: told[id] for call, id in zip(script, done["ids"], strict=True)}
    return ModelResponse([TextPart("done")])


async def main():
    gate = AsyncClient()
    writes = gated(gate, [*app.WRITES, *await gate.tools()], write_gate="per-write", previews=app.PREVIEWS)
    model = FunctionModel(scripted_model)
    agent = Agent(model, tools=[app.opening_hours], capabilities=[writes], output_type=[str, DeferredToolRequests])

    async def run(prompt, conversation, history, **options):
        done.clear()
        history = ModelMessagesTypeAdapter.validate_json(history)
        result = await agent.run(prompt, conversation_id=conversation, message_history=history, **options)
        messages = result.all_messages_json().decode()
        if isinstance(result.output, DeferredToolRequests):
            state = app.save(json.dumps([messages, [call.tool_call_id for call in result.output.approvals]]))
            return {"state": state, "cards": [card.approval_url for card in cards(result.output)]}
        app.save(messages, conversation)
        return done

    async def ask(conversation, calls):
        return await run(json.dumps(calls), conversation, app.load(conversation, "[]"))

    async def resume(conversation, state, approve):
        history, paused = json.loads(app.load(state))
        decisions = DeferredToolResults(approvals=dict.fromkeys(paused, approve))
        return await run(None, conversation, history, deferred_tool_results=decisions)

    await app.serve(writes.tools, ask=ask, resume=resume)


asyncio.run(main())
