"""Models that make their calls, each `[name, arguments]`, and then say what they got.

Without calls of its own, a model reads them from the user's message, as JSON.
"""

import json
from uuid import uuid4

from agents import Model, ModelResponse, Usage
from openai.types import responses
from pydantic_ai import ModelResponse as PydanticResponse
from pydantic_ai import TextPart, ToolCallPart, UserPromptPart
from pydantic_ai.models.function import FunctionModel


class OpenAIModel(Model):
    def __init__(self, calls=None):
        self._calls = calls

    def _output(self, input):
        start = max(index for index, item in enumerate(input) if item.get("role") == "user")
        if start == len(input) - 1:
            return [
                responses.ResponseFunctionToolCall(
                    type="function_call", call_id=uuid4().hex, name=name, arguments=json.dumps(arguments)
                )
                for name, arguments in self._calls or json.loads(input[start]["content"])
            ]
        told = "\n".join(item["output"] for item in input if item.get("type") == "function_call_output")
        text = responses.ResponseOutputText(type="output_text", text=told, annotations=[])
        message = {"type": "message", "id": uuid4().hex, "role": "assistant", "status": "completed"}
        return [responses.ResponseOutputMessage(**message, content=[text])]

    async def get_response(self, system_instructions, input, *args, **options):
        return ModelResponse(self._output(input), Usage(), None)

    async def stream_response(self, system_instructions, input, *args, **options):
        response = responses.Response.model_construct(id="r", output=self._output(input), status="completed")
        yield responses.ResponseCompletedEvent(type="response.completed", response=response, sequence_number=0)


def pydantic_model(calls=None):
    def answer(messages, info):
        parts = messages[-1].parts
        if isinstance(parts[-1], UserPromptPart):
            return PydanticResponse([ToolCallPart(*call) for call in calls or json.loads(parts[-1].content)])
        return PydanticResponse([TextPart("\n".join(str(part.content) for part in parts))])

    return FunctionModel(answer)
