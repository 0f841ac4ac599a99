"""The `model` of docs/python.md, in each framework."""

REFUND = ["refund", {"order": "A-1", "amount": 30}]


def openai_agents_model():
    from scripted_models import OpenAIModel

    return OpenAIModel([REFUND])


def pydantic_ai_model():
    from scripted_models import pydantic_model

    return pydantic_model([REFUND])


def langgraph_model():
    from langchain_core.language_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage

    class Model(GenericFakeChatModel):
        def bind_tools(self, tools, **options):
            return self

    call = {"id": "call_1", "name": REFUND[0], "args": REFUND[1]}
    return Model(messages=iter([AIMessage("", tool_calls=[call]), "Done."]))
