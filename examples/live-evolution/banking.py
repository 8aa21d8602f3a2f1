#!/usr/bin/env python3
"""An application behind the gateway, whose skill improves with no person involved.

Usage: banking.py HIVEWRIGHT BANKING77_TRAIN_CSV [STATE_FOLDER]

It sends bank customers' messages through `serve` and rates each answer against the data set's label. Once Queen has
promoted a better version, it forces a bad one into a canary, and waits for the rollback.
"""

import csv
import json
import os
import random
import secrets
import socket
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

INTENTS = 10
SKILL = "/api/v1/skills/banking"
UNDER_WAY = ("proposed", "validated", "canary")


class Application:
    """All that an application needs: a base URL, a token, and one call for feedback."""

    def __init__(self, url: str, token: str, messages: Iterator[dict[str, str]]) -> None:
        self.url, self.token, self.messages = url, token, messages
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        self.sent = 0

    def call(self, path: str, body: dict[str, Any] | None = None) -> Any:
        return json.loads(self.send(path, body))

    def send(self, path: str, body: dict[str, Any] | None = None) -> bytes:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, {"Authorization": f"Bearer {self.token}"})
        with self.opener.open(request) as reply:
            return bytes(reply.read())

    def ask(self) -> tuple[dict[str, str], Any]:
        """The next customer's row, and the reply to it."""
        row = next(self.messages, None) or sys.exit("The messages ran out before there was a decision.")
        self.sent += 1
        message = {"role": "user", "content": row["text"]}
        chat = {"model": "skill/banking", "user": f"customer-{self.sent}", "messages": [message]}
        return row, self.call("/v1/chat/completions", chat)

    def serve_a_customer(self) -> bool:
        row, reply = self.ask()
        right: bool = reply["choices"][0]["message"]["content"].strip() == row["category"]
        self.call(f"/api/v1/tasks/{reply['id']}/feedback", {"score": int(right), "expected": row["category"]})
        return right

    def is_evolving(self) -> bool:
        waiting_for = self.call("/api/v1/loop")["skills"][0]["waiting_for"]
        return waiting_for is None or "under way" in waiting_for


def improve(application: Application) -> None:
    while application.call(SKILL)["version"] == 1:
        # Customers would not wait, but one small model serves both them and the search.
        if application.is_evolving():
            time.sleep(1)
        else:
            application.serve_a_customer()
    print(f"Promoted after {application.sent} messages.", flush=True)


def regress(application: Application, intents: list[str]) -> str:
    """The first prompt with none of what was learned. No replay would pass it, so it takes an override."""
    application.call("/api/v1/loop/pause", {"reason": "one change at a time"})
    before = application.sent
    edit = application.call(f"{SKILL}/candidates", {"files": folder(intents, " Be quick.")})
    candidate = f"/api/v1/candidates/{edit['id']}"
    application.call(f"{candidate}/canary", {"override": "a forced regression"})
    while application.call(candidate)["state"] in UNDER_WAY:
        application.serve_a_customer()
    if application.call(candidate)["state"] != "rolled_back":
        sys.exit("The regression was not rolled back.")
    print(f"Rolled back after {application.sent - before} more messages.", flush=True)
    return str(edit["id"])


def folder(intents: list[str], addition: str = "") -> dict[str, str]:
    prompt = f"Classify the bank customer's message. Reply with only its intent, one of: {', '.join(intents)}."
    return {
        "SKILL.md": f"---\nname: banking\ndescription: Names a bank customer's intent.\n---\n{prompt}{addition}",
        "skill.toml": f"max_output_tokens = 32\n[output]\nlabels = {json.dumps(intents)}",
    }


def draw(train: Path, count: int) -> tuple[list[str], list[dict[str, str]]]:
    with train.open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    chance = random.Random(1)
    intents = chance.sample(sorted({row["category"] for row in rows}), count)
    rows = [row for row in rows if row["category"] in intents]
    chance.shuffle(rows)
    return intents, rows


@contextmanager
def serving(
    binary: str, home: str, files: dict[str, str], rows: list[dict[str, str]]
) -> Iterator[tuple[Application, dict[str, str]]]:
    """An application whose server has the skill, and the variables with which a command finds its store."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{free.getsockname()[1]}"
    application = Application(f"http://{address}", secrets.token_hex(), iter(rows))
    variables = os.environ | {"HIVEWRIGHT_HOME": home, "HIVEWRIGHT_TOKEN": application.token}
    server = subprocess.Popen([binary, "serve", "--listen", address], env=variables)
    try:
        while server.poll() is None:
            try:
                application.call("/health")
                break
            except urllib.error.URLError:
                time.sleep(0.2)
        application.call("/api/v1/skills", {"files": files})
        yield application, variables
    finally:
        server.terminate()
        server.wait()


def main(binary: str, train: str, home: str) -> None:
    intents, rows = draw(Path(train), INTENTS)
    with serving(binary, home, folder(intents), rows) as (application, variables):
        improve(application)
        for candidate in (application.call(SKILL)["candidate"], regress(application, intents)):
            subprocess.run([binary, "candidate", "show", candidate], env=variables, check=True)
        for entry in map(json.loads, application.send("/api/v1/audit/export").splitlines()):
            if entry["action"].startswith(("candidate.", "operation.")):
                print(entry["at"][11:19], entry["actor"], entry["action"], entry["reason"])


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], sys.argv[2], (sys.argv[3:] or [scratch])[0])
