"""The model that every arm shares: llama.cpp's server, behind a file of its replies."""

import hashlib
import json
import threading
import urllib.request
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

SLOTS = 3
ASKED = ("messages", "response_format", "max_tokens", "temperature")


class Replies:
    """A request is paid for once, so a run can be resumed and arms share what they have in common."""

    def __init__(self, file: Path) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
        self.file = file
        self.known: dict[str, Any] = dict(json.loads(line) for line in file.read_text().splitlines())
        self.locks: dict[str, threading.Lock] = {}

    def get(self, request: Mapping[str, Any], ask: Callable[[], Any]) -> Any:
        key = hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()
        with self.locks.setdefault(key, threading.Lock()):
            if key not in self.known:
                self.known[key] = ask()
                with self.file.open("a") as file:
                    file.write(json.dumps([key, self.known[key]]) + "\n")
            return self.known[key]


class Model:
    """Each `lane` has slots of its own on the server, so that several can run at once."""

    def __init__(self, url: str, replies: Replies, lane: int) -> None:
        self.url = url
        self.replies = replies
        # The system message that each slot holds, the longest unused first.
        self.slots = OrderedDict((slot, "") for slot in range(lane * SLOTS, (lane + 1) * SLOTS))

    def complete(self, request: Mapping[str, Any], seed: int) -> Any:
        asked = {name: request[name] for name in ASKED if name in request}
        if asked.get("temperature"):
            asked["seed"] = seed

        def ask() -> Any:
            body = json.dumps({**asked, "id_slot": self.slot(asked["messages"][0]["content"])}).encode()
            sent = urllib.request.Request(f"{self.url}/chat/completions", body, {"content-type": "application/json"})
            with urllib.request.urlopen(sent) as response:
                return json.load(response)

        return self.replies.get(asked, ask)

    def slot(self, system: str) -> int:
        """Two versions that take turns would otherwise push each other out of the server's prompt cache."""
        slot = next((slot for slot, held in self.slots.items() if held == system), next(iter(self.slots)))
        self.slots[slot] = system
        self.slots.move_to_end(slot)
        return slot

    def text(self, messages: list[dict[str, str]], most: int, temperature: float = 0.0, seed: int = 0) -> str:
        reply = self.complete({"messages": messages, "max_tokens": most, "temperature": temperature}, seed)
        return str(reply["choices"][0]["message"]["content"])

    @contextmanager
    def served(self, seed: int) -> Iterator[str]:
        """A base URL on loopback, for Hivewright."""
        model = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                request = json.loads(self.rfile.read(int(self.headers["content-length"])))
                reply = json.dumps(model.complete(request, seed)).encode()
                self.send_response(200)
                self.send_header("content-type", "application/json")
                self.send_header("content-length", str(len(reply)))
                self.end_headers()
                self.wfile.write(reply)

            def log_message(self, format: str, *args: Any) -> None:
                """Requests are not worth a line each."""

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            try:
                yield f"http://127.0.0.1:{server.server_port}/v1"
            finally:
                server.shutdown()
