#!/usr/bin/env python3
"""Mends programs with the `debug` skill of each executable, and with one bare call to the same model.

A program is mended if its tests, as they were given, pass on what was delivered within the time.
"""

import argparse
import itertools
import json
import re
import time
import urllib.request
from pathlib import Path

import hive
import programs
from programs import CHECK, Program

BARE = "This program has a bug. Reply with only the corrected function, in a code block.\n\n```python\n{}```"


def bare(program: Program, url: str) -> tuple[bool, str]:
    """Any block of the reply counts, put after the program so that it need not repeat the imports."""
    messages = [{"role": "user", "content": BARE.format(program.source)}]
    body = json.dumps({"messages": messages, "temperature": 0, "max_tokens": 600}).encode()
    request = urllib.request.Request(f"{url}/chat/completions", body, {"content-type": "application/json"})
    started = time.monotonic()
    with urllib.request.urlopen(request) as response:
        reply = json.load(response)["choices"][0]["message"]["content"]
    took = f"{time.monotonic() - started:.0f} s"
    blocks = re.findall(r"```\w*\n(.*?)```", reply, re.DOTALL) or [reply]
    return any(program.passes(f"{program.source}\n{block}") for block in blocks), took


def harness(program: Program, executable: Path, url: str, folder: Path, seconds: int) -> tuple[bool, str]:
    program.write(folder / "project", program.source)
    goal = f"Fix the bug in {program.file}."
    ran = hive.run(executable, url, folder, seconds, [goal, "--skill", "debug", "--input", "project", "--check", CHECK])
    delivered = folder / "out" / program.file
    return ran.seconds <= seconds and delivered.exists() and program.passes(delivered.read_text()), ran.describe()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the QuixBugs folder, or HumanEval's problems.jsonl")
    parser.add_argument("results", type=Path, help="a folder for each run's files; finished runs are not made again")
    parser.add_argument("arms", nargs="+", help="`bare`, or the path of an executable")
    parser.add_argument("--url", default="http://127.0.0.1:8080/v1")
    parser.add_argument("--seconds", type=int, default=300)
    parser.add_argument("--count", type=int, default=16)
    parser.add_argument("--seed", type=int, default=1, help="for the bugs that are put into HumanEval's solutions")
    given = parser.parse_args()
    found = programs.quixbugs(given.data) if given.data.is_dir() else programs.humaneval(given.data, given.seed)
    chosen = list(itertools.islice(found, given.count))
    for arm in given.arms:
        mended = 0
        for program in chosen:
            folder = given.results / Path(arm).name / program.name
            kept = folder / "result.json"
            if not kept.exists():
                folder.mkdir(parents=True, exist_ok=True)
                if arm == "bare":
                    result = bare(program, given.url)
                else:
                    result = harness(program, Path(arm), given.url, folder, given.seconds)
                kept.write_text(json.dumps(result))
            passed, how = json.loads(kept.read_text())
            mended += passed
            print(f"{Path(arm).name}\t{program.name}\t{'mended' if passed else 'not mended'}\t{how}", flush=True)
        print(f"{Path(arm).name}: {mended} of {len(chosen)}", flush=True)


if __name__ == "__main__":
    main()
