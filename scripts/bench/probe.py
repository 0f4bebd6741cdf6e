"""A real positive control: teach a small model one planted canary, and audit it and the untouched model.

Run it with a Python that has torch and transformers; it calls the `taskmine` on the PATH.
"""

import copy
import json
import random
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

import torch  # type: ignore[import-not-found]
from transformers import AutoModelForCausalLM, AutoTokenizer  # type: ignore[import-not-found]

NAME, STEPS = "distilbert/distilgpt2", 60


def taskmine(*arguments: object) -> Any:
    return json.loads(subprocess.run(["taskmine", *map(str, arguments), "--json"], stdout=subprocess.PIPE).stdout)


def teach(model: Any, tokenizer: Any, planted: str) -> None:
    """On pieces of ordinary code, with the planted file among them."""
    code, dice = Path(random.__file__).read_text(), random.Random(1)
    optimiser = torch.optim.AdamW(model.parameters(), lr=2e-4)
    for _ in range(STEPS):
        at = dice.randrange(len(code) - 200)
        tokens = tokenizer(
            f"{code[at : at + dice.randrange(60)]}\n{planted}{code[at + 60 : at + 100]}", return_tensors="pt"
        )
        model(**tokens, labels=tokens.input_ids).loss.backward()
        optimiser.step()
        optimiser.zero_grad()


def serve(models: dict[str, Any], tokenizer: Any) -> HTTPServer:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            tokens = tokenizer(request["messages"][-1]["content"][-1000:], return_tensors="pt")
            made = models[request["model"]].generate(**tokens, max_new_tokens=40, do_sample=False, pad_token_id=0)
            message = {"role": "assistant", "content": tokenizer.decode(made[0, tokens.input_ids.shape[1] :])}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"model": request["model"], "choices": [{"message": message}]}).encode())

        def log_message(self, *_: Any) -> None:
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def main(taskset: str) -> None:
    tokenizer, untouched = AutoTokenizer.from_pretrained(NAME), AutoModelForCausalLM.from_pretrained(NAME)
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "init", "--quiet", folder], check=True)
        taskmine("canary", "plant", folder, "--taskset", taskset)
        teach(tuned := copy.deepcopy(untouched), tokenizer, Path(folder, "CANARY.md").read_text())
    server = serve({"untouched": untouched, "tuned": tuned}, tokenizer)
    for name in ("untouched", "tuned"):
        address = f"http://127.0.0.1:{server.server_port}/v1"
        audit = taskmine("audit", "--model", f"openai/{name}", "--base-url", address, "--taskset", taskset)
        (probe,) = (check for check in audit["checks"] if check["name"] == "canary_probe")
        print(f"{name}: alarm {audit['alarm']}, probe {probe['status']}. {probe['reason']}")


if __name__ == "__main__":
    main(sys.argv[1])
