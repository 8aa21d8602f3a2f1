"""Running one task through a Hivewright executable, on a model behind llama.cpp."""

import json
import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SETTINGS = """\
model = "openai-compatible/model"
calls.timeout_seconds = {seconds}
worker.seconds = {seconds}
providers.openai-compatible = {{ base_url = "{url}", context_tokens = 8192 }}
"""


@dataclass(frozen=True)
class Run:
    # Empty if the executable had to be stopped.
    task: dict[str, Any]
    seconds: float

    def describe(self) -> str:
        usage = self.task.get("usage", {})
        fresh = usage.get("input_tokens", 0) - usage.get("cached_input_tokens", 0)
        status = self.task.get("status", "stopped") + (" with caveats" if self.task.get("caveats") else "")
        return (
            f"{status}, {self.seconds:.0f} s, {fresh} uncached tokens in and {usage.get('output_tokens', 0)} out, "
            f"{1 + self.task.get('fresh_attempts', 0)} attempts, {self.task.get('repairs', 0)} repairs"
        )


def run(executable: Path, url: str, folder: Path, seconds: int, arguments: list[str]) -> Run:
    """The files go to `out` in `folder`, and the store to `state`. A run that outlasts its time is stopped."""
    (folder / "hivewright.toml").write_text(SETTINGS.format(url=url, seconds=seconds))
    command = [str(executable.resolve()), "run", *arguments, "--out", "out", "--home", "state", "--json"]
    started = time.monotonic()
    with (folder / "log.txt").open("w") as log:
        try:
            environment = {"PATH": os.environ["PATH"]}
            printed = subprocess.run(
                command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=log, timeout=seconds + 2, check=False
            ).stdout
        except subprocess.TimeoutExpired:
            printed = b"{}"
    (folder / "task.json").write_bytes(printed)
    return Run(json.loads(printed), time.monotonic() - started)
