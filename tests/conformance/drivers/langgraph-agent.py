"""LangGraph's `create_agent`, with its checkpoints in SQLite."""

import asyncio

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.types import Command

from countersign import AsyncClient
from countersign.langgraph import gated

import app


class ScriptedModel(BaseChatModel):
    _llm_type = "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        calls = messages[-1].additional_kwargs.get("calls", [])
        return ChatResult(generations=[ChatGeneration(message=AIMessage("" if calls else "done", tool_calls=calls))])


async def main():
    gate = AsyncClient()
    tools = gated(gate, [*map(tool, app.WRITES), *await gate.tools()], write_gate="per-write", previews=app.PREVIEWS)

    async def run(input, conversation, **place):
        thread = {"configurable": {"thread_id": conversation}}
        state = await agent.ainvoke(input, {"configurable": {"thread_id": conversation, **place}})
        if pauses := state.get("__interrupt__"):
            checkpoint = (await agent.aget_state(thread)).config["configurable"]["checkpoint_id"]
            return {"state": checkpoint, "cards": [pause.value["approvalUrl"] for pause in pauses]}
        # A later turn's result replaces an earlier one's under the same id.
        return {"results": {it.tool_call_id: it.content for it in state["messages"] if isinstance(it, ToolMessage)}}

    async def ask(conversation, calls):
        return await run({"messages": [{"role": "user", "content": "Please.", "calls": calls}]}, conversation)

    async def resume(conversation, state, approve):
        return await run(Command(resume=approve), conversation, checkpoint_id=state)

    async with AsyncSqliteSaver.from_conn_string(str(app.FOLDER / "checkpoints.db")) as checkpoints:
        agent = create_agent(ScriptedModel(), [*tools, app.opening_hours], checkpointer=checkpoints)
        await app.serve(tools, ask=ask, resume=resume)


asyncio.run(main())
