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


def left_blank(arguments: BaseModel) -> dict[Any, Any]:
    """The fields of models that are unset and hold nothing. Staged, they would make a patch erase what it leaves out.

    Any other default is a value that the person must see.
    """
    return {name: _unset(part, lambda _, value: _is_blank(value)) for name, part in arguments}


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, dict | list | set | tuple) and not value)


def changed_field(given: BaseModel, parsed: BaseModel) -> str | None:
    """The first that was set, and hasn't come back from JSON as it went. Defaults aren't validated until then."""
    went = dict(given)
    set_fields = ((name, came) for name, came in parsed if name in given.model_fields_set)
    return next((name for name, came in set_fields if not _is_same(went[name], came)), None)


def _is_same(given: Any, parsed: Any) -> bool:
    if isinstance(given, BaseModel):
        return changed_field(given, parsed) is None if isinstance(parsed, BaseModel) else _has_same_json(given, parsed)
    if isinstance(given, dict | list | tuple) and isinstance(parsed, dict | list | tuple):
        pairs = zip(_parts(given), _parts(parsed), strict=False)
        return len(given) == len(parsed) and all(_is_same(went, came) for (_, went), (_, came) in pairs)
    if hasattr(given, "get_secret_value"):
        # All secrets have the same JSON.
        return bool(given == parsed)
    # A union, or no annotation, may read the same JSON as another type. An iterator can't be read twice.
    if type(given) is not type(parsed) or isinstance(given, Iterator):
        return True
    return bool(given == parsed or _has_same_json(given, parsed))


def _has_same_json(given: Any, parsed: Any) -> bool:
    return bool(jsonable(given) == jsonable(parsed))


def jsonable(value: Any) -> Any:
    """Of any value, even one that pydantic doesn't know."""
    return to_jsonable_python(value, inf_nan_mode="strings", serialize_unknown=True)
