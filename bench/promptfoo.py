#!/usr/bin/env python3
"""`hivewright eval` beside promptfoo: the same prompt, cases and assertions, on one scripted model. Linux only.

It fails if any case or assertion is graded differently, and prints each tool's CPU and memory. promptfoo reports its use
even when told not to, so everything after its installation runs in a network namespace that has only loopback.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

VERSION = "0.126.0"
ROOT = Path(__file__).resolve().parent.parent
PROMPT = "Answer the customer's message.\n\n{{message}}"
CONCURRENCY = 8

REPLIES = [
    "billing",
    "Billing",
    "billing.",
    "delivery",
    "Your refund of 42 EUR is on its way.",
    "REFUND refused: the order is 91 days old",
    "Grüße aus Köln, Straße 5",
    '{"queue": "billing", "urgent": true}',
    '{"queue": "delivery"}',
    'Here it is: {"queue": "billing", "urgent": false}. Anything else?',
    '{"queue": "billing",}',
    "[1, 2, 3]",
    "42",
    "I am sorry.\nA refund is not possible.",
]
SCHEMA = {"type": "object", "required": ["queue", "urgent"], "properties": {"urgent": {"type": "boolean"}}}
ASSERTIONS: list[tuple[str, object]] = [
    ("equals", "billing"),
    ("equals", 42),
    ("equals", {"urgent": True, "queue": "billing"}),
    ("contains", "refund"),
    ("contains", 42),
    ("icontains", "Refund"),
    ("icontains", "KÖLN"),
    ("contains-any", ["billing", "sorry"]),
    ("contains-all", ["queue", "billing"]),
    ("icontains-any", "refund, BILLING"),
    ("icontains-all", ["REFUND", "is"]),
    ("starts-with", "bill"),
    ("regex", r"\d{2}\b"),
    ("regex", r"^\w+$"),
    ("regex", r"sorry\.$"),
    ("is-json", None),
    ("is-json", SCHEMA),
    ("contains-json", None),
    ("contains-json", SCHEMA),
]


class Model(BaseHTTPRequestHandler):
    """Replies by the case's number, wherever that stands in the request."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        request = self.rfile.read(int(self.headers["Content-Length"])).decode()
        number = int(re.findall(r"ticket (\d+)", request)[0])
        message = {"role": "assistant", "content": REPLIES[number % len(REPLIES)]}
        usage = {"prompt_tokens": 30, "completion_tokens": 8, "total_tokens": 38}
        body = json.dumps({"choices": [{"index": 0, "message": message, "finish_reason": "stop"}], "usage": usage})
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


def tests(count: int) -> list[dict[str, object]]:
    chance = random.Random(1)

    def assertion() -> dict[str, object]:
        kind, value = chance.choice(ASSERTIONS)
        return {"type": chance.choice(["", "not-"]) + kind} | ({} if value is None else {"value": value})

    def message(number: int) -> str:
        return f"ticket {number}: " + " ".join(f"w{chance.randrange(5000)}" for _ in range(20))

    return [
        {"vars": {"message": message(number)}, "assert": [assertion() for _ in range(chance.randint(1, 3))]}
        for number in range(count)
    ]


@dataclass
class Cost:
    cpu_seconds: float
    peak_mib: float
    seconds: float


def measured(command: list[str], folder: Path, environment: dict[str, str], stdout: str) -> Cost:
    """GNU time is the parent, since a child of this process would be charged with this process's memory."""
    began = time.monotonic()
    with (folder / stdout).open("wb") as output:
        timed = ["/usr/bin/time", "--quiet", "--output", "usage", "--format", "%U %S %M", *command]
        subprocess.run(timed, cwd=folder, env=environment, stdout=output, check=True)
    user, system, kib = map(float, (folder / "usage").read_text().split())
    return Cost(user + system, kib / 1024, time.monotonic() - began)


def differences(ours: list[dict[str, Any]], theirs: list[dict[str, Any]]) -> list[str]:
    by_message = {result["vars"]["message"]: result for result in theirs}
    found = []
    for result in ours:
        other = by_message.pop(result["variables"]["message"])
        parts = [(part["assertion"]["type"], part["pass"]) for part in other["gradingResult"]["componentResults"]]
        own = [(part["name"], part["score"] == 1) for part in result["scores"]]
        if (result["score"] == 1) != other["success"] or sorted(own) != sorted(parts):
            found.append(f"{result['output']!r} by {result['graders']}: {own}, against {parts}")
    return found + [f"{message} is missing" for message in by_message]


def compare(hivewright: Path, promptfoo: Path, count: int, folder: Path) -> int:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/v1"
    provider = {"id": "openai:chat:scripted", "config": {"apiBaseUrl": url, "apiKey": "none"}}
    (folder / "prompt.txt").write_text(PROMPT)
    settings = {"prompts": ["file://prompt.txt"], "providers": [provider], "tests": tests(count)}
    (folder / "promptfooconfig.json").write_text(json.dumps(settings))
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "HIVEWRIGHT_MODEL": "openai-compatible/scripted",
        "HIVEWRIGHT_BASE_URL": url,
        "PROMPTFOO_DISABLE_TELEMETRY": "1",
        "PROMPTFOO_DISABLE_UPDATE": "1",
        "PROMPTFOO_FAILED_TEST_EXIT_CODE": "0",
    }
    command = [str(hivewright), "eval", "prompt.txt", "--cases", "promptfooconfig.json", "--json"]
    ours = measured(command, folder, environment, "ours.json")
    command = [str(promptfoo), "eval", "--no-cache", "--no-table", "--no-progress-bar", "--output", "theirs.json"]
    theirs = measured([*command, "--max-concurrency", str(CONCURRENCY)], folder, environment, "theirs.log")

    results = json.loads((folder / "ours.json").read_bytes())["results"]
    found = differences(results, json.loads((folder / "theirs.json").read_bytes())["results"]["results"])
    print(*found[:20], sep="\n")
    passed = sum(result["score"] == 1 for result in results)
    assertions = sum(len(result["scores"]) for result in results)
    print(f"{len(results)} cases with {assertions} assertions: {passed} pass, and {len(found)} are graded differently.\n")
    print("| | CPU seconds | Peak MiB | Seconds |\n|---|---|---|---|")
    for name, cost in [("Hivewright", ours), (f"promptfoo {VERSION}", theirs)]:
        print(f"| {name} | {cost.cpu_seconds:.2f} | {cost.peak_mib:.0f} | {cost.seconds:.1f} |")
    print(f"| Times less | {theirs.cpu_seconds / ours.cpu_seconds:.0f} | {theirs.peak_mib / ours.peak_mib:.1f} | |")
    return 1 if found else 0


def main() -> int:
    target = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=target / "release/hivewright")
    parser.add_argument("--cases", type=int, default=2000)
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    installed = target / f"promptfoo-{VERSION}"
    promptfoo = installed / "node_modules/.bin/promptfoo"
    if not given.isolated:
        if not promptfoo.exists():
            subprocess.run(["npm", "install", "--silent", "--prefix", installed, f"promptfoo@{VERSION}"], check=True)
        again = [sys.executable, __file__, *sys.argv[1:], "--isolated"]
        return subprocess.run(["unshare", "--net", "--map-root-user", *again], check=False).returncode
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    with tempfile.TemporaryDirectory() as folder:
        return compare(given.binary.resolve(), promptfoo.resolve(), given.cases, Path(folder))


if __name__ == "__main__":
    sys.exit(main())
