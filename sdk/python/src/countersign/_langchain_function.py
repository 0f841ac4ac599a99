"""Runs an app's own LangChain tool with the approved input."""

import inspect
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, get_args, get_origin, get_type_hints

from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, InjectedToolArg, ToolException
from langchain_core.tools import tool as make_tool
from langchain_core.utils.function_calling import convert_to_openai_function
from langgraph.prebuilt import ToolNode, ToolRuntime
from langgraph.types import Command
from pydantic import BaseModel

from ._call import current_call
from ._errors import ToolError
from ._toolbox import FrameworkFunction


@dataclass
class Run:
    """One tool call in a graph."""

    runtime: "ToolRuntime[Any, Any] | None"
    call_id: str
    returned: Any = None
    """What the app's tool gave, if it ran here."""

    def result(self, text: str) -> Any:
        """The tool's own answer, with its artifact or its state update, and with `text` as what the model reads."""
        if self.returned is None:
            return text
        if message := message_in(self.returned, self.call_id):
            if isinstance(message.content, list) and any(isinstance(part, dict) for part in message.content):
                message.content = [{"type": "text", "text": text.partition("\nResult: ")[0]}, *message.content]
            else:
                message.content = text
        return self.returned


def message_in(returned: Any, call_id: str) -> ToolMessage | None:
    if isinstance(returned, ToolMessage):
        return returned if returned.tool_call_id == call_id else None
    if isinstance(returned, Command):
        return message_in(returned.update, call_id)
    parts = returned.values() if isinstance(returned, dict) else returned if isinstance(returned, list) else []
    return next((message for part in parts if (message := message_in(part, call_id))), None)


def _belongs_to_graph(hint: Any) -> bool:
    """Whether any part of this annotation is something that only a graph gives or takes."""
    kind = get_origin(hint) or hint
    is_marked = isinstance(kind, InjectedToolArg) or (inspect.isclass(kind) and issubclass(kind, InjectedToolArg))
    return is_marked or kind in (ToolRuntime, RunnableConfig, Command) or any(map(_belongs_to_graph, get_args(hint)))


def _needs_graph(tool: BaseTool) -> bool:
    own = [body for name in ("func", "coroutine") if (body := getattr(tool, name, None))]
    bodies = own or [getattr(tool, name) for name in ("_run", "_arun")]
    hints = [it for of in (*bodies, tool.get_input_schema()) for it in get_type_hints(of, include_extras=True).values()]
    # These are passed by name.
    names = {name for body in bodies for name in inspect.signature(body).parameters}
    takes_run = not names.isdisjoint(("callbacks", "run_manager", "runtime"))
    return takes_run or any(map(_belongs_to_graph, hints)) or tool.response_format == "content_and_artifact"


class LangChainFunction(FrameworkFunction):
    tool: BaseTool
    refusals = (ToolException,)

    def __init__(self, tool: Any, *, is_blocking: bool) -> None:
        tool = tool if isinstance(tool, BaseTool) else make_tool(tool)
        super().__init__(tool)
        self.name, self.description = tool.name, tool.description
        body, coroutine = getattr(tool, "func", None), getattr(tool, "coroutine", None)
        if is_blocking and coroutine and not body:
            raise TypeError(f"{tool.name} is async, and needs an AsyncClient")
        self.is_async = not is_blocking and (coroutine is not None or body is None)
        self.needs_framework = _needs_graph(tool)
        self._schema: dict[str, Any] = convert_to_openai_function(tool).get("parameters", {})
        # The tool's own handlers would turn a failure into an answer, which would be reported as written.
        self._strict = tool.model_copy(update={"handle_tool_error": False, "handle_validation_error": False})
        self._node = ToolNode([self._strict], handle_tool_errors=False)

    def input_schema(self) -> dict[str, Any]:
        return self._schema

    def convert(self, input: dict[str, Any]) -> dict[str, Any]:
        # Only the full schema has the app's validators, but it also asks for what is injected.
        full = self.tool.args_schema
        is_whole = isinstance(full, type) and getattr(full, "model_fields", {}).keys() <= self.tool.args.keys()
        model = full if is_whole else self.tool.tool_call_schema
        if isinstance(model, type) and issubclass(model, BaseModel):
            return dict(model.model_validate(input))
        return input

    def bind(self, input: Mapping[str, Any], context: Run | None) -> Callable[[], Any]:
        self.arguments(input)
        run = context or Run(None, current_call().call_id or "call")
        request: Any = {"type": "tool_call", "name": self.name, "args": dict(input), "id": run.call_id}
        target: Any = self._strict
        if run.runtime and self.needs_framework:
            # A node of its own injects the state, the store and the runtime as the graph's would have.
            target, request = (
                self._node,
                {"__type": "tool_call_with_context", "tool_call": request, "state": run.runtime.state},
            )
        return partial(_run_async if self.is_async else _run, target, request, run)


def _run(target: Any, request: Any, run: Run) -> Any:
    return _output(target.invoke(request), run)


async def _run_async(target: Any, request: Any, run: Run) -> Any:
    return _output(await target.ainvoke(request), run)


def _output(returned: Any, run: Run) -> Any:
    """What the gate keeps as the tool's output."""
    # A node puts its messages under the state's key.
    parts = returned if isinstance(returned, list) else [returned]
    parts = [one for part in parts for one in (part["messages"] if isinstance(part, dict) else [part])]
    run.returned = parts[0] if len(parts) == 1 else parts
    if (message := message_in(run.returned, run.call_id)) is None:
        return None
    if message.status == "error":
        raise ToolError("tool_failed", str(message.content))
    # LangChain has made JSON text of whatever wasn't text.
    if isinstance(message.content, str) and (message.content == "null" or message.content.startswith(("{", "["))):
        try:
            return json.loads(message.content)
        except ValueError:
            pass
    return message.content
