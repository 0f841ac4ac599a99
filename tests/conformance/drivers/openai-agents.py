"""The OpenAI Agents SDK, with its `RunState` in files."""

import asyncio
import json

from agents import Agent, Model, ModelResponse, Runner, RunState, Usage, function_tool, set_tracing_disabled
from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage, ResponseOutputText

from countersign import AsyncClient
from countersign.openai_agents import cards, gated

import app


class ScriptedModel(Model):
    async def get_response(self, system_instructions, input, *args, **options):
        start = max(index for index, item in enumerate(input) if item.get("role") == "user")
        script, turn = json.loads(input[start]["content"]), input[start + 1 :]
        if turn:
            # The adapter gives a reused id a new one, so results are matched by position.
            ids = [item["call_id"] for item in turn if item["type"] == "function_call"]
            told = {item["call_id"]: item["output"] for item in turn if item["type"] == "function_call_output"}
            self.ids = ids
            self.results = {call["id"]: told[id] for call, id in zip(script, ids, strict=True)}
            text = ResponseOutputText(type="output_text", text="done", annotations=[])
            output = [
                ResponseOutputMessage(type="message", id="m", role="assistant", status="completed", content=[text])
            ]
        else:
            calls = [{"call_id": it["id"], "name": it["name"], "arguments": json.dumps(it["args"])} for it in script]
            output = [ResponseFunctionToolCall(type="function_call", **call) for call in calls]
        return ModelResponse(output, Usage(), None)

    def stream_response(self, *args, **options):
        raise NotImplementedError


async def main():
    set_tracing_disabled(True)
    gate = AsyncClient()
    agent = Agent(name="Support", model=ScriptedModel(), tools=[function_tool(app.opening_hours)])
    tools = [*map(function_tool, app.WRITES), *await gate.tools()]
    gated(gate, agent, tools, write_gate="per-write", conversation_id=lambda it: it["chat"], previews=app.PREVIEWS)

    async def answer(result, conversation):
        if result.interruptions:
            links = [card.approval_url for card in await cards(result)]
            return {"state": app.save(result.to_state().to_string()), "cards": links}
        app.save(json.dumps(result.to_input_list()), conversation)
        return {"results": agent.model.results, "ids": agent.model.ids}

    async def ask(conversation, calls):
        history = [*json.loads(app.load(conversation, "[]")), {"role": "user", "content": json.dumps(calls)}]
        return await answer(await Runner.run(agent, history, context={"chat": conversation}), conversation)

    async def resume(conversation, state, approve):
        state = await RunState.from_string(agent, app.load(state))
        for item in state.get_interruptions():
            (state.approve if approve else state.reject)(item)
        return await answer(await Runner.run(agent, state), conversation)

    await app.serve(agent.tools, ask=ask, resume=resume)


asyncio.run(main())
