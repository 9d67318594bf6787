"""The tools that the conformance suite expects, as a server on stdio for hutch's gateway."""

import json
import sys
import time

TEXT = {"type": "text", "text": "Some text."}
IMAGE = {"type": "image", "mimeType": "image/gif", "data": "R0lGODlhAQABAAAAACw="}
RESOURCE = {
    "type": "resource",
    "resource": {"uri": "test://a", "mimeType": "text/plain", "text": "a"},
}
CONTENTS = {
    "test_simple_text": [TEXT],
    "test_image_content": [IMAGE],
    "test_audio_content": [{"type": "audio", "mimeType": "audio/wav", "data": "UklGRg=="}],
    "test_embedded_resource": [RESOURCE],
    "test_multiple_content_types": [TEXT, IMAGE, RESOURCE],
    "test_error_handling": [TEXT],
    "test_tool_with_progress": [TEXT],
    "test_streaming_elicitation": [TEXT],
    "test_logging_tool": [TEXT],
    "test_trigger_tool_change": [TEXT],
    "json_schema_2020_12_tool": [TEXT],
}
SCHEMA = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "$defs": {"address": {"$anchor": "addressDef", "type": "object"}},
    "properties": {"address": {"$ref": "#/$defs/address"}},
    "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
    "if": {"required": ["phone"]},
    "then": {"required": ["address"]},
    "else": {"required": ["email"]},
    "additionalProperties": False,
}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def describe(name):
    schema = SCHEMA if name.startswith("json") else {"type": "object"}
    return {"name": name, "description": "For the suite.", "inputSchema": schema}


def call(name, token):
    if name == "test_tool_with_progress" and token is not None:
        for progress in 0, 50, 100:
            params = {"progressToken": token, "progress": progress, "total": 100}
            send(method="notifications/progress", params=params)
            time.sleep(0.05)
    if name == "test_trigger_tool_change":
        CONTENTS[f"test_added_{len(CONTENTS)}"] = [TEXT]
        send(method="notifications/tools/list_changed")
    return {"content": CONTENTS[name], "isError": name == "test_error_handling"}


def answer(method, params):
    if method == "initialize":
        return {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {"listChanged": True}},
            "serverInfo": {"name": "suite", "version": "1"},
        }
    if method == "tools/list":
        return {"tools": [describe(name) for name in CONTENTS]}
    if method == "tools/call":
        return call(params["name"], params.get("_meta", {}).get("progressToken"))
    return {} if method == "ping" else None


for message in map(json.loads, sys.stdin):
    if "id" not in message:
        continue
    result = answer(message["method"], message.get("params", {}))
    if result is None:
        send(id=message["id"], error={"code": -32601, "message": "Method not found"})
    else:
        send(id=message["id"], result=result)
