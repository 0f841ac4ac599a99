"""A gated function, and the way between its arguments and a tool's JSON input."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from types import NoneType, UnionType
from typing import Annotated, Any, Optional, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from ._errors import CountersignError, ToolError
from ._io import Io
from ._models import Preview
from ._values import changed_field, factory_made, left_blank

Versions = Mapping[str, str | None]
PreviewFunction = Callable[..., Preview | Awaitable[Preview]]
VersionsFunction = Callable[..., Versions | Awaitable[Versions]]


def invalid_input(location: Iterable[object], fault: str) -> CountersignError:
    field = "".join("/" + str(part).replace("~", "~0").replace("/", "~1") for part in location)
    message = f"{field}: {fault}" if field else fault
    advice = f"The request was refused (invalid_input): {message}. Fix this and call again."
    return CountersignError("invalid_input", message, field, advice)


@contextmanager
def validating() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        raise invalid_input(first["loc"], first["msg"]) from error


class Function(ABC):
    """What runs in this process once a person approves. Each method refuses what doesn't fit as `invalid_input`."""

    description: str | None = None
    preview: PreviewFunction | None = None
    versions: VersionsFunction | None = None
    is_async = False
    needs_framework = False
    """It takes a framework's context, which a worker lacks."""
    refusals: tuple[type[Exception], ...] = ()
    """What its framework has in place of `ToolError`."""

    def set_checks(self, preview: PreviewFunction | None, versions: VersionsFunction | None) -> None:
        if versions and not preview:
            raise TypeError("`versions` needs a `preview`, whose versions it is compared with")
        self.preview = preview
        self.versions = versions

    async def call(self, io: Io, part: Callable[[], Any]) -> Any:
        """Runs its body, its preview or its versions function."""
        try:
            return await io.call(part)
        except self.refusals as error:
            raise ToolError("tool_failed", str(error)) from error

    @abstractmethod
    def input_schema(self) -> dict[str, Any]: ...

    @abstractmethod
    def input(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """As JSON, with the function's defaults, so that the person sees those too."""

    def gave(self, arguments: Mapping[str, Any], input: Mapping[str, Any]) -> bool:
        """Whether `input` could have been made from these arguments."""
        return self.input(arguments) == input

    @abstractmethod
    def arguments(self, input: Mapping[str, Any]) -> dict[str, Any]:
        """With the types that the function's annotations name."""

    @abstractmethod
    def bind(self, input: Mapping[str, Any], context: Any) -> Callable[[], Any]:
        """The run with this input. `context` is the framework's, or None outside one."""


class PlainFunction(Function):
    def __init__(
        self, body: Callable[..., Any], preview: PreviewFunction | None, versions: VersionsFunction | None
    ) -> None:
        if inspect.isgeneratorfunction(body) or inspect.isasyncgenfunction(body):
            raise TypeError("a generator can't be gated: calling it runs none of its code")
        self.set_checks(preview, versions)
        self._body = body
        self.description = inspect.getdoc(body)
        self.is_async = inspect.iscoroutinefunction(body)
        hints, whole = get_type_hints(body, include_extras=True), inspect.signature(body)
        self._runtime_names = [name for name in whole.parameters if _is_tool_runtime(hints.get(name))]
        self.needs_framework = bool(self._runtime_names)
        self.signature = whole.replace(
            parameters=[it for it in whole.parameters.values() if it.name not in self._runtime_names]
        )
        self._model = _model_of(hints, self.signature)

    def input_schema(self) -> dict[str, Any]:
        return self._model.model_json_schema()

    def input(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        given = self._validated(arguments)
        # A model that stands where any value may is not rebuilt, and so needs its blank fields.
        for left_out in (left_blank(given), None):
            input = given.model_dump(mode="json", by_alias=True, exclude=left_out)
            if (changed := changed_field(given, self._validated(input))) is None:
                return input
        [name] = (field.alias for key, field in self._model.model_fields.items() if key == changed)
        raise TypeError(
            f"`{name}` changes on its way through JSON, so the function would not "
            "get what was approved. A secret, an excluded field, or a validator that changes its own result does that."
        )

    def gave(self, arguments: Mapping[str, Any], input: Mapping[str, Any]) -> bool:
        now, then = self._validated(arguments), self._validated(input)
        made = factory_made(now)
        return now.model_dump(mode="json", exclude=made) == then.model_dump(mode="json", exclude=made)

    def arguments(self, input: Mapping[str, Any]) -> dict[str, Any]:
        values = (value for _, value in self._validated(input))
        return dict(zip(self.signature.parameters, values, strict=True))

    def bind(self, input: Mapping[str, Any], context: Any) -> Callable[[], Any]:
        injected = dict.fromkeys(self._runtime_names, getattr(context, "runtime", None))
        return partial(self._body, **self.arguments(input), **injected)

    def _validated(self, values: Mapping[str, Any]) -> BaseModel:
        with validating():
            return self._model.model_validate(dict(values))


def _is_tool_runtime(hint: Any) -> bool:
    """LangGraph's, known by its name because LangGraph may not be installed."""
    kind = get_origin(hint) or hint
    return isinstance(kind, type) and kind.__name__ == "ToolRuntime" and kind.__module__.startswith("langgraph.")


def _takes_none(hint: Any) -> bool:
    if get_origin(hint) is Annotated:
        return _takes_none(get_args(hint)[0])
    if get_origin(hint) in (Union, UnionType):
        return any(map(_takes_none, get_args(hint)))
    return hint in (Any, NoneType)


def _model_of(hints: Mapping[str, Any], signature: inspect.Signature) -> type[BaseModel]:
    fields: dict[str, Any] = {}
    for position, (name, parameter) in enumerate(signature.parameters.items()):
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise TypeError(f"`{parameter}` can't be a field of a tool's input: each parameter must be passed by name")
        default = ... if parameter.default is parameter.empty else parameter.default
        hint = hints.get(name, Any)
        if default is None and not _takes_none(hint):
            hint = Optional[hint]  # noqa: UP045 (not every annotation has `|`)
        # The alias frees parameters to have names that pydantic keeps for itself, such as `schema`.
        fields[f"field_{position}"] = (Annotated[hint, Field(alias=name)], default)
    config = ConfigDict(extra="forbid", allow_inf_nan=False, ser_json_inf_nan="constants")
    return create_model("Input", __config__=config, **fields)
