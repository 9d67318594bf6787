"""Scripted stand-ins for the models of real agent clients."""

import http.server
import json


class ScriptedModel:
    """
    Anthropic's Messages API.
    Calls the tools of `script`, a list of (name, arguments), one for each turn, and then says
    "done". `results` has what the client has sent back for them. Give `handle` each connection.
    `seen` has the headers and the body of each request.
    """

    endpoint = "/v1/messages"

    def __init__(self, script):
        self.script = script
        self.results = []
        self.seen = []

    def next_block(self, request):
        # A client also asks for titles and the like, without offering the tools.
        offered = {tool["name"] for tool in request.get("tools", [])}
        if self.script[0][0] not in offered:
            return {"type": "text", "text": "nothing"}
        contents = (message["content"] for message in request["messages"])
        blocks = (block for content in contents if isinstance(content, list) for block in content)
        self.results = [block for block in blocks if block["type"] == "tool_result"]
        turn = len(self.results)
        if turn >= len(self.script):
            return {"type": "text", "text": "done"}
        name, arguments = self.script[turn]
        return {"type": "tool_use", "id": f"toolu_{turn}", "name": name, "input": arguments}

    def events(self, request):
        """One message, as the events of a stream."""
        block = self.next_block(request)
        if block["type"] == "text":
            empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            arguments = json.dumps(block["input"])
            empty, delta = {"input": {}}, {"type": "input_json_delta", "partial_json": arguments}
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{len(self.results)}", "type": "message", "role": "assistant"}
        message |= {"model": request["model"], "content": [], "usage": usage}
        reason = "end_turn" if block["type"] == "text" else "tool_use"
        yield "message_start", {"message": message}
        yield "content_block_start", {"index": 0, "content_block": block | empty}
        yield "content_block_delta", {"index": 0, "delta": delta}
        yield "content_block_stop", {"index": 0}
        yield "message_delta", {"delta": {"stop_reason": reason}, "usage": usage}
        yield "message_stop", {}

    def handle(self, peer):
        model = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                """A client tries again and again after a 501."""
                self.send_error(404)

            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                model.seen.append((self.headers, body.decode(errors="replace")))
                if not self.path.partition("?")[0].endswith(model.endpoint):
                    self.send_error(404)
                    return
                self.send_response(200)
                self.send_header("Content-Type", "text/event-stream")
                self.end_headers()
                for kind, fields in model.events(json.loads(body)):
                    data = json.dumps({"type": kind, **fields})
                    self.wfile.write(f"event: {kind}\ndata: {data}\n\n".encode())

            def log_message(self, *_):
                pass

        Handler(peer, ("", 0), None)


class ScriptedResponses(ScriptedModel):
    """The same behind OpenAI's Responses API. A tool's name may be NAMESPACE.NAME."""

    endpoint = "/responses"

    def next_item(self, request):
        self.results = [
            item for item in request["input"] if item.get("type") == "function_call_output"
        ]
        turn = len(self.results)
        if turn >= len(self.script):
            content = [{"type": "output_text", "text": "done"}]
            return {"type": "message", "role": "assistant", "content": content}
        full_name, arguments = self.script[turn]
        namespace, _, name = full_name.rpartition(".")
        call = {"type": "function_call", "call_id": f"call_{turn}", "name": name}
        return call | {"namespace": namespace or None, "arguments": json.dumps(arguments)}

    def events(self, request):
        item = self.next_item(request)
        response = {"id": f"resp_{len(self.results)}"}
        yield "response.created", {"response": response}
        yield "response.output_item.done", {"item": item}
        yield "response.completed", {"response": response}
