"""A loopback server that speaks OpenAI's and Anthropic's APIs from a script."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class ModelServer:
    """Each of `replies` is a text, or an HTTP status."""

    CUT_OFF = "A long and telling description of several numbers that stops halfway through"

    def __init__(self):
        self.replies, self.requests = [], []
        script = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                script.requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
                reply = script.replies.pop(0)
                body = json.dumps(script._body(self.path, reply)).encode()
                self.send_response(reply if isinstance(reply, int) else 200)
                for header in (
                    ("Content-Type", "application/json"),
                    ("Content-Length", len(body)),
                    ("retry-after-ms", 1),
                ):
                    self.send_header(*map(str, header))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)

    def url(self, provider):
        return f"http://127.0.0.1:{self._server.server_port}" + "/v1" * (provider == "openai")

    def _body(self, path, reply):
        if isinstance(reply, int):
            return {"type": "error", "error": {"type": "scripted", "message": "no"}}
        cut = reply == self.CUT_OFF
        if path == "/v1/messages":
            content = [{"type": "text", "text": reply}]
            return {
                "type": "message",
                "role": "assistant",
                "content": content,
                "stop_reason": "max_tokens" if cut else "end_turn",
            }
        assert path == "/v1/chat/completions"
        return {
            "choices": [
                {"message": {"role": "assistant", "content": reply}, "finish_reason": "length" if cut else "stop"}
            ]
        }

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
