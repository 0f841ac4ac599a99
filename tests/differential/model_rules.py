"""What OpenAI's, Anthropic's and Gemini's APIs require of a function declaration, outside their strict modes.

The sources are OpenAI's `FunctionDefinition`, Gemini's `FunctionDeclaration` and `Schema`, and the errors with which
the three refuse a request. One bad declaration fails the whole request, with every other tool in it.
"""

import re

from jsonschema import Draft202012Validator

# OpenAI's characters, Gemini's first character, and room within 64 for the prefix that MCP clients add.
NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,47}")
# Gemini's rule, which is within Anthropic's.
PARAMETER = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,63}")
NOT_AT_THE_TOP = {"anyOf", "oneOf", "allOf", "enum", "not"}
# Gemini refuses a field that it doesn't know. It takes `additionalProperties` through `parametersJsonSchema`.
KEYWORDS = {"type", "format", "title", "description", "default", "enum", "anyOf", "pattern", "minimum", "maximum"}
KEYWORDS |= {"minLength", "maxLength", "items", "minItems", "maxItems"}
KEYWORDS |= {"properties", "required", "minProperties", "maxProperties", "additionalProperties"}
FORMATS = {"string": {"enum", "date-time"}, "integer": {"int32", "int64"}, "number": {"float", "double"}}


def nodes(schema, path=""):
    yield path, schema
    if not isinstance(schema, dict):
        return
    for name, child in schema.get("properties", {}).items():
        yield from nodes(child, f"{path}/properties/{name}")
    for n, child in enumerate(schema.get("anyOf", [])):
        yield from nodes(child, f"{path}/anyOf/{n}")
    if "items" in schema:
        yield from nodes(schema["items"], f"{path}/items")


def node_problems(node):
    if not isinstance(node, dict):
        yield "Gemini: a schema is an object"
        return
    type = node.get("type")
    types = type if isinstance(type, list) else [type]
    if unknown := node.keys() - KEYWORDS:
        yield f"Gemini: unknown fields {sorted(unknown)}"
    if isinstance(type, list):
        yield "Gemini: the type is one name, not a list"
    if "array" in types and "items" not in node:
        yield "OpenAI, Gemini: an array needs items"
    if "enum" in node and not (type == "string" and node["enum"] and all(isinstance(x, str) for x in node["enum"])):
        yield "Gemini: an enum is of type string, and holds one or more strings"
    if "format" in node and not any(node["format"] in FORMATS.get(each, ()) for each in types):
        yield f"Gemini: no format {node['format']} for {type}"
    if undefined := set(node.get("required", [])) - node.get("properties", {}).keys():
        yield f"Gemini: required, but not defined: {sorted(undefined)}"
    for keyword, owner in {"properties": "object", "required": "object", "items": "array"}.items():
        if keyword in node and owner not in types:
            yield f"Gemini: {keyword} is only for the type {owner}"


def schema_problems(schema):
    for error in Draft202012Validator(Draft202012Validator.META_SCHEMA).iter_errors(schema):
        yield f"Anthropic: not JSON Schema 2020-12: {error.message}"
    if schema.get("type") != "object" or "properties" not in schema:
        yield "all: the top is an object with properties"
    if combinators := schema.keys() & NOT_AT_THE_TOP:
        yield f"OpenAI, Anthropic: {sorted(combinators)} at the top"
    for name in schema.get("properties", {}):
        if not PARAMETER.fullmatch(name):
            yield f"Anthropic, Gemini: the parameter name {name!r}"
    for path, node in nodes(schema):
        yield from (f"{problem}, at {path or '/'}" for problem in node_problems(node))
