"""What becomes of a function's arguments on their way to JSON and back. Pydantic alone would change some of them."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

_Choice = Callable[[FieldInfo, Any], bool]


def _parts(value: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(value, BaseModel):
        return value
    return value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list | tuple) else ()


def _unset(value: Any, is_chosen: _Choice) -> dict[Any, Any]:
    """The chosen ones among the fields that nobody set, at any depth, in the form of pydantic's `exclude`."""
    fields = type(value).model_fields if isinstance(value, BaseModel) else {}
    return {
        key: True
        if key in fields and key not in value.model_fields_set and is_chosen(fields[key], part)
        else _unset(part, is_chosen)
        for key, part in _parts(value)
    }


def factory_made(arguments: BaseModel) -> dict[Any, Any]:
    """The parts that may differ each time."""
    return _unset(arguments, lambda field, _: field.default_factory is not None)


def left_unset(arguments: BaseModel) -> dict[Any, Any]:
    """The fields of models that must stay unset, or a patch would overwrite what it leaves out.

    An id or a time from a `default_factory` is kept, as the run would make another.
    """
    return {name: _unset(part, lambda field, value: not (field.default_factory and value)) for name, part in arguments}


def is_same(given: Any, parsed: Any) -> bool:
    """Whether a value has come back from JSON as it went, if perhaps as a plainer type."""
    if isinstance(parsed, BaseModel):
        return all(is_same(getattr(given, name, None), part) for name, part in parsed)
    if isinstance(given, dict | list | tuple) and isinstance(parsed, dict | list | tuple):
        pairs = zip(_parts(given), _parts(parsed), strict=False)
        return len(given) == len(parsed) and all(is_same(went, came) for (_, went), (_, came) in pairs)
    # An iterator can't be read twice, and all secrets have the same JSON.
    if given == parsed or isinstance(given, Iterator):
        return True
    return not hasattr(given, "get_secret_value") and _json(given) == _json(parsed)


def _json(value: Any) -> Any:
    return to_jsonable_python(value, inf_nan_mode="strings", serialize_unknown=True)
