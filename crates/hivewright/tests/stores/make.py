#!/usr/bin/env python3
"""Writes the store that stands for a release: make.py BINARY FILE.

It uses the binary as a user would, against a scripted model. Run it once for each release, and never again for
that release: the point of the file is that later code did not write it.
"""

import json
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

FRUITS = [("cherry", "red"), ("lime", "green"), ("banana", "yellow")]
TOKEN = "fixture-token"
SETTINGS = """
APP_CANARY_SLICE_RATIO = 0.5
tools.risky = ["read_file"]
loop.min_feedback = 1000
[supervisor]
own_tasks = false
runbooks.clean = { risk = "low", run.command = ["true"], check.command = ["true"] }
"""


def answer(messages: list[Any]) -> dict[str, Any]:
    system, last = messages[0]["content"], messages[-1]
    if system.startswith("You plan work"):
        step = {"id": 1, "goal": "Write it", "depends_on": [], "priority": 3, "tools": ["write_file"], "outputs": ["note.txt"]}
        return {"content": json.dumps({"steps": [step]})}
    if "Build it." in system:
        if last["role"] == "tool":
            return {"content": "Done."}
        call = {"name": "write_file", "arguments": json.dumps({"path": "note.txt", "content": "Grüße ✓\n"})}
        if "Ask first" in messages[1]["content"]:
            call = {"name": "read_file", "arguments": json.dumps({"path": "data.bin"})}
        return {"tool_calls": [{"id": "1", "type": "function", "function": call}]}
    # It knows the colours when it is told to look closely, or is shown examples.
    knows = "closely" in system or len(messages) > 2
    return {"content": next((colour for fruit, colour in FRUITS if knows and fruit in last["content"]), "red")}


class Model(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        choice = {"index": 0, "message": {"role": "assistant", **answer(request["messages"])}, "finish_reason": "stop"}
        usage = {"prompt_tokens": 11, "completion_tokens": 3, "total_tokens": 14}
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"id": "1", "model": "scripted", "choices": [choice], "usage": usage}).encode())

    def log_message(self, *_: Any, **__: Any) -> None:
        pass


class User:
    def __init__(self, binary: Path, folder: Path, model_port: int) -> None:
        self.binary, self.folder, self.url = binary, folder, ""
        self.variables = {
            "HIVEWRIGHT_HOME": "state",
            "HIVEWRIGHT_MODEL": "openai-compatible/scripted",
            "HIVEWRIGHT_BASE_URL": f"http://127.0.0.1:{model_port}/v1",
            "HIVEWRIGHT_ACTOR": "tester",
            "HIVEWRIGHT_TOKEN": TOKEN,
            "PATH": "/usr/bin:/bin",
        }

    def write(self, name: str, text: str) -> None:
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(text)

    def run(self, *words: str, status: int = 0) -> Any:
        command = [str(self.binary), "--json", *words]
        ended = subprocess.run(command, cwd=self.folder, env=self.variables, capture_output=True, check=False)
        assert ended.returncode == status, (words, ended.stderr)
        return json.loads(ended.stdout)

    def serve(self) -> subprocess.Popen[str]:
        command = [str(self.binary), "serve", "--listen", "127.0.0.1:0"]
        server = subprocess.Popen(command, cwd=self.folder, env=self.variables, stderr=subprocess.PIPE, text=True)
        assert server.stderr
        self.url = next(line.split()[-1] for line in server.stderr if "Listening on" in line)
        return server

    def ask(self, path: str, body: object = None, key: str = "") -> Any:
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"authorization": f"Bearer {TOKEN}", "idempotency-key": key}
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(urllib.request.Request(self.url + path, data, headers)) as reply:
            return json.load(reply)

    def wait(self, path: str, field: str, value: str, meanwhile: Callable[[], None] = lambda: None) -> None:
        for _ in range(300):
            if self.ask(path)[field] == value:
                return
            meanwhile()
            time.sleep(0.1)
        raise TimeoutError(f"{path} never had the {field} {value}")


def learn(user: User) -> None:
    """`colour` is evolved and promoted. `shade` has a person's edit in a canary."""
    rows = "".join(f"{n} {FRUITS[n % 3][0]},{FRUITS[n % 3][1]}\n" for n in range(90))
    user.write("cases.csv", "input,expected\n" + rows)
    for skill in ["colour", "shade"]:
        user.run("skill", "new", skill, "--instructions", "Name the colour.")
        user.run("cases", "import", skill, "cases.csv")
    assert user.run("evolve", "colour", "--rounds", "1", "--promote")["verdict"] == "passed"
    edit = "---\nname: shade\ndescription: Colours.\n---\nLook closely."
    user.write("edit/SKILL.md", edit)
    user.write("edit/skill.toml", "model = 'openai-compatible/other'")
    candidate = user.run("skill", "propose", "shade", "edit")["id"]
    assert user.run("candidate", "replay", candidate)["verdict"] == "passed"
    user.run("candidate", "canary", candidate)


def serve(user: User) -> None:
    """Tasks come through the API, which stores no path of this machine."""
    user.write("build/SKILL.md", "---\nname: build\ndescription: Builds.\nallowed-tools: write_file read_file\n---\nBuild it.")
    user.run("skill", "add", "build")
    people = iter(range(1000))

    def rate() -> None:
        person = next(people)
        fruit, colour = FRUITS[person % 3]
        chat = {"model": "skill/shade", "user": f"user-{person}", "messages": [{"role": "user", "content": fruit}]}
        reply = user.ask("/v1/chat/completions", chat)
        is_right = reply["choices"][0]["message"]["content"] == colour
        user.ask(f"/api/v1/tasks/{reply['id']}/feedback", {"score": int(is_right), "expected": colour})

    with user.serve() as server:
        try:
            order = {"skill": "build", "inputs": {"data.bin": user.ask("/api/v1/uploads", bytes(range(256)))["digest"]}}
            done = user.ask("/api/v1/tasks", {**order, "goal": "Write a note", "checks": ["test -f note.txt"]}, "once")
            user.wait(f"/api/v1/tasks/{done['id']}", "status", "succeeded")
            user.ask(f"/api/v1/tasks/{done['id']}/feedback", {"score": 1, "comment": "Just right."})
            asking = user.ask("/api/v1/tasks", {**order, "goal": "Ask first", "plan": False})
            user.wait(f"/api/v1/tasks/{asking['id']}", "status", "awaiting_approval")
            canary = user.ask("/api/v1/candidates?skill=shade")["items"][0]["id"]
            user.wait(f"/api/v1/candidates/{canary}", "state", "awaiting_approval", rate)
            operation = user.ask("/api/v1/skills/colour/eval", {})
            user.wait(f"/api/v1/operations/{operation['id']}", "status", "succeeded")
        finally:
            server.terminate()


def administer(user: User) -> None:
    for name in ["app", "old"]:
        user.run("token", "create", name, "--role", "submitter")
    user.run("token", "revoke", "old")
    user.run("watch", "exec", "--name", "nightly", "--", "sh", "-c", "echo disk full >&2; exit 3", status=3)
    user.run("watch", "runbook", "run", "clean", user.run("watch", "incidents")[0]["id"])
    user.write("event.json", json.dumps({"name": "report", "state": "waiting", "depends_on": ["nightly"]}))
    user.run("watch", "ingest", "event", "event.json")


def main() -> None:
    binary, file = (Path(word).resolve() for word in sys.argv[1:])
    ThreadingHTTPServer.request_queue_size = 64
    model = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=model.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory() as folder:
        user = User(binary, Path(folder), model.server_port)
        user.write("hivewright.toml", SETTINGS)
        for part in [learn, serve, administer]:
            part(user)
        print(user.run("backup", str(file))["rows"])
        assert folder.encode() not in file.read_bytes(), "the store holds a path of this machine"


if __name__ == "__main__":
    main()
