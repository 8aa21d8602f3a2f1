"""Starts programs on loopback in a folder of their own, and drives the hivewright binary."""

import json
import os
import secrets
import socket
import subprocess
import time
import urllib.request
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

Row = dict[str, Any]

# Every fixture leaks this somewhere, and Hivewright must never show or store it.
SECRET = "trial-secret"
PATIENCE_SECONDS = 180


def free_address() -> str:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{listener.getsockname()[1]}"


def http(url: str, body: bytes | None = None, token: str = "") -> bytes:
    headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(urllib.request.Request(url, body, headers), timeout=30) as reply:
        return bytes(reply.read())


def eventually(check: Callable[[], object]) -> None:
    """Repeats a check until it raises nothing."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            check()
            return
        except (AssertionError, OSError):
            if time.monotonic() > deadline:
                raise
            time.sleep(1)


def expect(rows: list[Row], expected: dict[str, str]) -> None:
    """Each key starts some row's name, and its value is that row's state, health and part of its reason."""
    found = [(row["name"], row["state"], row["health"], row["reason"]) for row in rows]
    for name, verdict in expected.items():
        state, health, reason = f"{verdict} ".split(" ", 2)
        matches = (row[0].startswith(name) and row[1:3] == (state, health) and reason.strip() in row[3] for row in found)
        assert any(matches), f"no {name} is {verdict!r} among {found}"
    assert SECRET not in json.dumps(rows), f"a secret is shown in {rows}"


def stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(10)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


class Trial(ExitStack):
    """One trial's folder and processes. Leaving it stops them all."""

    def __init__(self, binary: Path, folder: Path, with_server: bool) -> None:
        super().__init__()
        self.binary, self.folder, self.with_server = binary, folder, with_server
        self.address, self.hook_secret = free_address(), secrets.token_hex(16)
        # Nothing else is inherited, so no program finds the user's cluster, credentials or proxy.
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "LC_ALL": "C.UTF-8",
            "DO_NOT_TRACK": "1",
            "CHECKPOINT_DISABLE": "1",
            "KUBECONFIG": str(folder / "kubeconfig"),
            "HIVEWRIGHT_HOME": str(folder / "home"),
            "HIVEWRIGHT_TOKEN": secrets.token_hex(16),
            "TRIAL_HOOK_SECRET": self.hook_secret,
        }

    def run(self, *command: str, status: int = 0) -> str:
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
            check=False,
        )
        assert done.returncode == status, f"{command} exited with {done.returncode}:\n{done.stdout}{done.stderr}"
        return done.stdout

    def start(self, *command: str) -> subprocess.Popen[bytes]:
        """Starts a program that keeps running. Its output goes to PROGRAM.log."""
        with (self.folder / f"{Path(command[0]).name}.log").open("ab") as log:
            process = subprocess.Popen(
                command, cwd=self.folder, env=self.environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        self.callback(stop, process)
        return process

    def write(self, name: str, text: str) -> str:
        (self.folder / name).write_text(text)
        return str(self.folder / name)

    def inspect(self, kind: str, text: str) -> list[Row]:
        path = self.write("inspected", text)
        return list(json.loads(self.run(str(self.binary), "watch", "inspect", kind, path, "--json")))

    def serve(self, settings: str) -> None:
        if self.with_server:
            self.write("hivewright.toml", settings)
            self.start(str(self.binary), "serve", "--listen", self.address)
            eventually(lambda: http(f"http://{self.address}/health"))

    def hook_settings(self, kind: str) -> str:
        return f'[supervisor.secrets]\n{kind} = "TRIAL_HOOK_SECRET"\n'

    def hook_url(self, kind: str) -> str:
        return f"http://{self.address}/hooks/{kind}"

    def expect_status(self, expected: dict[str, str]) -> None:
        """Waits until the server has come to these states, and checks that it has stored no secret."""
        if not self.with_server:
            return
        command = (str(self.binary), "watch", "status", "--json")
        eventually(lambda: expect(json.loads(self.run(*command))["workflows"], expected))
        for path in (self.folder / "home").rglob("*"):
            assert not path.is_file() or SECRET.encode() not in path.read_bytes(), f"a secret is stored in {path}"

    def check(self, kind: str, output: str, expected: dict[str, str]) -> list[Row]:
        """A program's output gives the same states as a file and as a webhook."""
        rows = self.inspect(kind, output)
        expect(rows, expected)
        if self.with_server:
            http(self.hook_url(kind), output.encode(), self.hook_secret)
            self.expect_status(expected)
        return rows
