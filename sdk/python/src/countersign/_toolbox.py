"""The tools that an adapter offers its model, whatever the framework."""

import re
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ._connection import Connection
from ._function import Function, PreviewFunction, VersionsFunction, invalid_input, validating
from ._models import ToolInfo, WriteGate
from ._tool import AsyncTool, Tool
from ._write import Write


class FrameworkFunction(Function):
    """A tool that an app made with its framework. Its input is the model's JSON, which the framework converts."""

    name: str

    def __init__(self, tool: Any) -> None:
        self.tool = tool

    @abstractmethod
    def convert(self, input: dict[str, Any]) -> dict[str, Any]:
        """`arguments`, as the framework makes them. It may raise pydantic's `ValidationError`."""

    def input(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        self.arguments(arguments)
        fields = self.input_schema().get("properties", {}).items()
        # A default of None often stands on a field whose type doesn't take it.
        defaults = {
            name: it["default"] for name, it in fields if isinstance(it, dict) and it.get("default") is not None
        }
        return {**arguments, **{name: value for name, value in defaults.items() if name not in arguments}}

    def arguments(self, input: Mapping[str, Any]) -> dict[str, Any]:
        schema = self.input_schema()
        if "properties" in schema and not schema.get("additionalProperties"):
            # A framework may drop these in silence, after the person has approved them.
            for name in sorted(input.keys() - schema["properties"].keys()):
                raise invalid_input([name], "Extra inputs are not permitted")
        with validating():
            return self.convert(dict(input))


@dataclass(frozen=True)
class Offer:
    """One tool as the model sees it. Without `write`, it is a read that the gate runs."""

    gate: Connection
    gate_name: str
    name: str
    description: str
    schema: dict[str, Any]
    write: Write | None

    @property
    def original(self) -> Any:
        """The app's own tool, if this wraps one."""
        function = self.write and self.write.function
        return function.tool if isinstance(function, FrameworkFunction) else None


def _model_name(gate_name: str) -> str:
    # Model providers accept no dots in a tool's name, and at most 64 characters.
    return re.sub(r"[^A-Za-z0-9_-]", "_", gate_name)[:64]


def offer_of(write: Write) -> Offer:
    if not (function := write.function):
        raise TypeError(f"{write.name} is not a gated function; get it from the client's `tools`")
    name = function.name if isinstance(function, FrameworkFunction) else _model_name(write.name)
    return Offer(write.gate, write.name, name, function.description or name, function.input_schema(), write)


def offers(
    gate: Connection,
    tools: Iterable[Any],
    wrap: Callable[[Any], FrameworkFunction],
    write_gate: WriteGate,
    names: Mapping[str, str] | None = None,
    previews: Mapping[str, PreviewFunction] | None = None,
    versions: Mapping[str, VersionsFunction] | None = None,
) -> list[Offer]:
    """Each of the app's tools is gated whether the gate lists it or not, so none can run for lack of a grant."""
    names, previews, versions = names or {}, previews or {}, versions or {}
    made: dict[str, Offer] = {}
    for tool in tools:
        if isinstance(tool, ToolInfo):
            if tool.runs_in_runtime:
                continue
            write = None if tool.tier == "read" else Write(gate, tool.name, write_gate)
            offer = Offer(gate, tool.name, _model_name(tool.name), tool.description, tool.input_schema, write)
        elif isinstance(tool, Tool | AsyncTool):
            if tool._core.gate is not gate:
                raise ValueError(f"{tool.name} was gated with another client")
            offer = offer_of(tool._core)
        else:
            function = wrap(tool)
            function.set_checks(previews.get(function.name), versions.get(function.name))
            offer = offer_of(Write(gate, names.get(function.name, function.name), write_gate, function))
        if made.setdefault(offer.name, offer) is not offer:
            raise ValueError(f"{offer.gate_name} and another tool would both be called {offer.name}; rename one")
    # A misspelt name would silently turn the stale check off.
    if unknown := {*names, *previews, *versions} - {name for name, offer in made.items() if offer.original}:
        raise ValueError(f"none of the framework's tools here is called {', '.join(sorted(unknown))}")
    return list(made.values())
