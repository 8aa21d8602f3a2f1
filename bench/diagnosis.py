#!/usr/bin/env python3
"""Ten staged failures, each diagnosed by a real model through `hivewright watch`.

A diagnosis is right if the Supervisor keeps it and it names the cause, by the pattern beside each failure.
"""

import argparse
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

SETTINGS = """\
model = "openai-compatible/model"
calls = {{ timeout_seconds = 3600, max_output_tokens = 300 }}
providers.openai-compatible.base_url = "{url}"
[supervisor]
use_runbooks = ["ci-rerun", "pod-restart", "rollout-undo"]
workflows.load.depends_on = ["extract"]
"""


@dataclass(frozen=True)
class Failure:
    name: str
    cause: str
    # Jobs that really run, as their names and Python programs.
    jobs: list[tuple[str, str]] = field(default_factory=list)
    # Or what another system would send, and its format.
    payload: tuple[str, Any] | None = None


def pod(state: dict[str, Any]) -> tuple[str, Any]:
    owner = {"kind": "ReplicaSet", "name": "web-5d8f"}
    metadata = {"name": "web-5d8f-x2", "namespace": "shop", "labels": {"pod-template-hash": "5d8f"}, "ownerReferences": [owner]}
    status = {"phase": "Running", "containerStatuses": [{"name": "web", "ready": False, "state": state}]}
    return "kubernetes", {"kind": "Pod", "metadata": metadata, "status": status}


def closed_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return int(listener.getsockname()[1])


def failures() -> list[Failure]:
    steps = [{"name": "Check out", "conclusion": "success"}, {"name": "Run the linter", "conclusion": "failure"}]
    job = {"id": 2, "run_id": 1, "name": "build", "workflow_name": "CI", "head_branch": "main", "conclusion": "failure", "steps": steps}
    silent = {"name": "index", "state": "running", "at": (datetime.now(UTC) - timedelta(hours=5)).isoformat()}
    no_table = "import sqlite3; sqlite3.connect(':memory:').execute('SELECT * FROM orders')"
    return [
        Failure("a full disk", r"space|disk", [("backup", "f = open('/dev/full', 'w'); f.write('x'); f.close()")]),
        Failure("an unset variable", r"DATABASE_URL", [("migrate", "import os; os.environ['DATABASE_URL']")]),
        Failure("a missing package", r"invoicelib", [("invoices", "import invoicelib")]),
        Failure("a server that is down", r"refus", [("sync", f"import socket; socket.create_connection(('127.0.0.1', {closed_port()}))")]),
        Failure("a bad cell", r"N/A|non-numeric|invalid (literal|value)", [("totals", "sum(int(cell) for cell in ['4', 'N/A'])")]),
        Failure("a failure upstream", r"extract.*table|table.*extract", [("extract", no_table), ("load", "open('extracted.csv')")]),
        Failure("too little memory", r"memory|OOM", payload=pod({"terminated": {"reason": "OOMKilled", "exitCode": 137}})),
        Failure("a wrong image tag", r"image", payload=pod({"waiting": {"reason": "ImagePullBackOff", "message": "shop/web:v9 not found"}})),
        Failure("a CI step", r"lint", payload=("github", {"workflow_job": job, "repository": {"full_name": "shop/web"}})),
        Failure("a job that hangs", r"stuck|hung|no news|no progress", payload=("event", silent)),
    ]


def diagnose(executable: Path, url: str, failure: Failure) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "hivewright.toml").write_text(SETTINGS.format(url=url))

        def watch(*arguments: str, stdin: str = "") -> str:
            command = [str(executable.resolve()), "--home", "state", "watch", *arguments]
            environment = {"PATH": os.environ["PATH"]}
            return subprocess.run(command, cwd=folder, env=environment, input=stdin, capture_output=True, text=True, check=False).stdout

        for name, program in failure.jobs:
            watch("exec", "--name", name, "--", sys.executable, "-c", program)
        if failure.payload:
            watch("ingest", failure.payload[0], "-", stdin=json.dumps(failure.payload[1]))
        incidents = json.loads(watch("tick", "--json"))["incidents"]
        return next(dict(incident["diagnosis"]) for incident in incidents if incident["diagnosis"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("executable", type=Path)
    parser.add_argument("--url", required=True, help="of an OpenAI-compatible server")
    arguments = parser.parse_args()
    staged = failures()
    with ThreadPoolExecutor(len(staged)) as threads:
        diagnoses = list(threads.map(lambda failure: diagnose(arguments.executable, arguments.url, failure), staged))
    verdicts = []
    for failure, diagnosis in zip(staged, diagnoses):
        names_cause = re.search(failure.cause, diagnosis["text"], re.IGNORECASE | re.DOTALL)
        verdicts.append("left out" if not diagnosis["citations"] else "right" if names_cause else "wrong")
        print(f"{failure.name}: {verdicts[-1]}, runbook {diagnosis['runbook']}\n{diagnosis['text']}\n")
    print(", ".join(f"{verdicts.count(verdict)} {verdict}" for verdict in ["right", "wrong", "left out"]))


if __name__ == "__main__":
    main()
