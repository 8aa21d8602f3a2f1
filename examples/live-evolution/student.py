#!/usr/bin/env python3
"""An application behind the gateway, whose model teaches a student. Nothing is labelled or rated.

Usage: student.py HIVEWRIGHT BANKING77_TRAIN_CSV [STATE_FOLDER]

The model is the one that HIVEWRIGHT_MODEL names. It sends bank customers' messages through `serve`, distills the
answers, and goes on sending until the student's canary has ended.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from banking import UNDER_WAY, Application, draw, folder, serving

INTENTS = 5
BEFORE = 320
AFTER = 40


def report(application: Application, count: int) -> None:
    """The data set's labels are used only for this line."""
    right, seconds = 0, []
    for _ in range(count):
        started = time.perf_counter()
        row, reply = application.ask()
        seconds.append(time.perf_counter() - started)
        right += reply["choices"][0]["message"]["content"].strip() == row["category"]
    print(f"{count} messages: {right} right, in a median of {statistics.median(seconds) * 1000:.0f} ms", flush=True)


def main(binary: str, train: str, home: str) -> None:
    intents, rows = draw(Path(train), INTENTS)
    # With no list of labels in its settings, the model may say what it likes.
    files = folder(intents) | {"skill.toml": "max_output_tokens = 10"}
    with serving(binary, home, files, rows) as (application, variables):

        def run(*arguments: str) -> None:
            subprocess.run([binary, *arguments], env=variables, check=True)

        def state() -> str:
            return str(application.call("/api/v1/candidates")["items"][0]["state"])

        report(application, BEFORE)
        run("distill", "banking", "--agreement", "0.75")
        run("candidate", "canary", "banking")
        while state() in UNDER_WAY:
            application.ask()
        print(f"The canary ended after {application.sent - BEFORE} messages.", flush=True)
        if state() == "awaiting_approval":
            # A student that loses a label needs a person, and this script stands in for one.
            run("approve", application.call("/api/v1/approvals")[0]["id"])
            while state() == "awaiting_approval":
                time.sleep(0.5)
        report(application, AFTER)
        run("candidate", "show", "banking")


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], sys.argv[2], (sys.argv[3:] or [scratch])[0])
