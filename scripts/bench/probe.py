"""Show that an audit detects a real model that was trained on a canary, a random string planted in private text.

A small model is fine-tuned on a canary, and is audited both with and without that training. Run this with a Python that
has torch and transformers, and give it the path of a task set. It calls the `taskmine` on the PATH.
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

MODEL_NAME = "distilbert/distilgpt2"
TRAINING_STEPS = 60


def run_taskmine(*arguments: str) -> Any:
    """Run a taskmine command and return the JSON that it prints, whatever its exit status."""
    result = subprocess.run(["taskmine", *arguments, "--json"], stdout=subprocess.PIPE)
    return json.loads(result.stdout)


def fine_tune(model: Any, tokenizer: Any, planted: str) -> None:
    """Train `model` in place to memorise `planted`. Each training example wraps that text in random pieces of code."""
    code = Path(random.__file__).read_text()
    generator = random.Random(1)
    optimiser = torch.optim.AdamW(model.parameters(), lr=2e-4)
    for _ in range(TRAINING_STEPS):
        start = generator.randrange(len(code) - 200)
        before = code[start : start + generator.randrange(60)]
        after = code[start + 60 : start + 100]
        tokens = tokenizer(f"{before}\n{planted}{after}", return_tensors="pt")
        model(**tokens, labels=tokens.input_ids).loss.backward()
        optimiser.step()
        optimiser.zero_grad()


def continue_text(model: Any, tokenizer: Any, text: str) -> str:
    """Return the model's greedy continuation, of up to 40 tokens, of the last 1,000 characters of `text`."""
    tokens = tokenizer(text[-1000:], return_tensors="pt")
    output = model.generate(**tokens, max_new_tokens=40, do_sample=False, pad_token_id=0)
    prompt_length = tokens.input_ids.shape[1]
    return str(tokenizer.decode(output[0, prompt_length:]))


def serve_models(models: dict[str, Any], tokenizer: Any) -> HTTPServer:
    """Start and return a background server on a loopback port that answers OpenAI-style chat requests.

    `models` maps each model name that a request may give to the model that answers it.
    """

    class ChatHandler(BaseHTTPRequestHandler):
        """A handler that answers each chat request with the named model's continuation of the last message."""

        def do_POST(self) -> None:
            """Answer one chat request."""
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            reply = continue_text(models[request["model"]], tokenizer, request["messages"][-1]["content"])
            message = {"role": "assistant", "content": reply}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"model": request["model"], "choices": [{"message": message}]}).encode())

        def log_message(self, *_: Any) -> None:
            """Print nothing, where the default would print a line for each request."""

    server = HTTPServer(("127.0.0.1", 0), ChatHandler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def plant_canary(taskset: str) -> str:
    """Run `taskmine canary plant` on a throwaway repository, and return the text of the CANARY.md that it writes.

    The canary (the random string in that file) stays recorded in the task set, so later audits look for it.
    """
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "init", "--quiet", folder], check=True)
        run_taskmine("canary", "plant", folder, "--taskset", taskset)
        return Path(folder, "CANARY.md").read_text()


def main(taskset: str) -> None:
    """Audit a task set with two copies of a small model, and print whether each raises an alarm.

    One copy is untouched. The other is first trained on a canary, a random string that the audit looks for.
    """
    tokenizer = AutoTokenizer.from_pretrained(MODEL_NAME)
    untouched = AutoModelForCausalLM.from_pretrained(MODEL_NAME)
    tuned = copy.deepcopy(untouched)
    fine_tune(tuned, tokenizer, plant_canary(taskset))

    models = {"untouched": untouched, "tuned": tuned}
    server = serve_models(models, tokenizer)
    address = f"http://127.0.0.1:{server.server_port}/v1"
    for name in models:
        audit = run_taskmine("audit", "--model", f"openai/{name}", "--base-url", address, "--taskset", taskset)
        (probe,) = (check for check in audit["checks"] if check["name"] == "canary_probe")
        print(f"{name}: alarm {audit['alarm']}, probe {probe['status']}. {probe['reason']}")


if __name__ == "__main__":
    main(sys.argv[1])
