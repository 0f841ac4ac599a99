"""The tools that the conformance scenarios expect."""

from wire import serve, text

IMAGE = {"type": "image", "mimeType": "image/png", "data": "iVBORw0KGgo="}
RESOURCE = {"type": "resource", "resource": {"uri": "test://embedded", "mimeType": "text/plain", "text": "Embedded"}}
CONTENT = {
    "test_simple_text": [text("This is a simple text response for testing.")],
    "test_image_content": [IMAGE],
    "test_audio_content": [{"type": "audio", "mimeType": "audio/wav", "data": "UklGRg=="}],
    "test_embedded_resource": [RESOURCE],
    "test_multiple_content_types": [text("Multiple content types test:"), IMAGE, RESOURCE],
    "test_error_handling": [text("This tool intentionally returns an error for testing")],
}
SCHEMA = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "$defs": {"address": {"type": "object", "properties": {"street": {"type": "string"}, "city": {"type": "string"}}}},
    "properties": {"name": {"type": "string"}, "address": {"$ref": "#/$defs/address"}},
    "additionalProperties": False,
}
TOOLS = [{"name": name, "annotations": {"readOnlyHint": True}} for name in CONTENT]
# These two are writes: the gate adds an argument to the one's schema, and reports progress while the other waits.
TOOLS += [{"name": "json_schema_2020_12_tool", "inputSchema": SCHEMA}, {"name": "test_tool_with_progress"}]

serve(
    lambda: TOOLS,
    lambda name: {"content": CONTENT.get(name, [text("Done")]), "isError": name == "test_error_handling"},
)
