"""An installation of Hivewright, driven by its command line."""

import csv
import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tasks import REPLY_TOKENS, Row, Task

SETTINGS = """\
model = "openai-compatible/model"
encoder = "none"
calls = {{ timeout_seconds = 3600, concurrency = 1, max_output_tokens = 600 }}
providers.openai-compatible = {{ base_url = "{url}", context_tokens = 8192 }}
[meta]
{meta}
"""
WRITTEN_ONLY = 'forbidden = ["fixed_examples", "nearest_examples", "student", "constraint"]'


@dataclass(frozen=True)
class Hive:
    executable: Path
    folder: Path

    def configure(self, url: str, meta: str) -> None:
        (self.folder / "hivewright.toml").write_text(SETTINGS.format(url=url, meta=meta))

    def run(self, *arguments: str) -> Any:
        command = [str(self.executable.resolve()), *arguments, "--home", "state", "--json"]
        ended = subprocess.run(command, cwd=self.folder, env={"PATH": os.environ["PATH"]}, capture_output=True, check=False)
        if ended.returncode:
            raise RuntimeError(ended.stderr.decode())
        return json.loads(ended.stdout)

    def write_cases(self, file: str, rows: list[Row]) -> None:
        with (self.folder / file).open("w", newline="") as opened:
            csv.writer(opened).writerows([("input", "expected"), *rows])

    def add(self, name: str, task: Task, seed: int) -> None:
        (self.folder / name).mkdir()
        (self.folder / name / "SKILL.md").write_text(f"---\nname: {name}\ndescription: A task.\n---\n{task.prompt}\n")
        (self.folder / name / "skill.toml").write_text(f"max_output_tokens = {REPLY_TOKENS}\n")
        self.write_cases(f"{name}.csv", task.train(seed))
        self.run("skill", "add", name)
        self.run("cases", "import", name, f"{name}.csv")

    def search_calls(self, name: str) -> int:
        rounds = self.run("meta", "archive", name)["rounds"]
        return int(rounds[-1]["spend"]["calls"]) if rounds else 0

    def score_finalist(self, name: str, task: Task, report: Any) -> float:
        """The percentage of the test rows that it gets right, whatever the gate said of it."""
        if report["id"]:
            self.run("candidate", "promote", report["id"], "--override", "to score it on the test rows")
        self.write_cases("test.csv", task.test)
        results = self.run("eval", name, "--cases", "test.csv")["results"]
        return float(100 * sum(result["score"] for result in results) / len(results))
